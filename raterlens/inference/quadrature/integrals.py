"""The compiled sums of the quadrature, for one class. Draws run along the last axis of every array."""

from typing import NamedTuple

import numpy as np

from raterlens.arrays import Floats, Ints
from raterlens.inference.quadrature.modes import ClassInputs, Modes, expand_answer
from raterlens.models.kernels import allocate_aligned, approximate_exp, approximate_log, compile_inline, compile_kernel
from raterlens.models.parameters import RATER, RESIDUAL
from raterlens.models.responses import AnswerExpansion, allocate_expansion

SKIP = -1  # a rule index that excludes the rater


class QuadratureRules(NamedTuple):
    """Gauss-Hermite rules, each with an odd number of nodes that are symmetric around zero."""

    size: Ints
    node: Floats  # (rule, node)
    log_weight: Floats  # divided by the standard normal density that the rule assumes


class _Grid(NamedTuple):
    """A rater's rules: the outer one over leniency, and the inner one over each residual."""

    outer: Floats
    inner: Floats
    inner_log_weight: Floats


class _Buffers(NamedTuple):
    """Work arrays for one rating. A cell is a pair of an outer and an inner node."""

    expansion: AnswerExpansion
    e: Floats
    conditional_sd: Floats  # (2, draw): of leniency, and of the residual given leniency
    eta_slope: Floats  # (2, draw): the derivative of eta in an outer node, and in an inner one
    growth_factors: Floats  # (2, node, draw): the factor on exp(eta) at an outer node, and at an inner one
    inverse: Floats  # (cell, draw): the likelihood at the modes, over that at the cell
    sums: Floats  # (2, draw)
    at_modes: Floats  # the log likelihood


@compile_kernel
def integrate_likelihood(
    inputs: ClassInputs, modes: Modes, rules: QuadratureRules, rule_indices: Ints, leave_out: bool
) -> tuple[Floats, Floats, Floats, Floats]:
    """Return log likelihoods by rater and, if `leave_out`, without each rating; and the mean and sd of leniency.

    `rule_indices` holds each rater's outer and inner rule, shape (rater, 2).
    """
    outer, inner = rule_indices[:, 0], rule_indices[:, 1]
    shape, draw_count = modes.leniency.shape, len(inputs.rater_prior)
    by_rater, mean, sd = np.zeros(shape), np.zeros(shape), np.zeros(shape)
    leave_one_out = np.zeros((len(inputs.answers) if leave_out else 0, draw_count))
    outer_count, inner_count = rules.size[max(outer.max(), 0)], rules.size[max(inner.max(), 0)]
    cell_count = (rules.size[np.maximum(outer, 0)] * rules.size[np.maximum(inner, 0)]).max()
    buffers = _Buffers(
        allocate_expansion(inputs.table, draw_count),
        allocate_aligned((draw_count,)),
        allocate_aligned((2, draw_count)),
        allocate_aligned((2, draw_count)),
        allocate_aligned((2, max(outer_count, inner_count), draw_count)),
        allocate_aligned((cell_count, draw_count)),
        allocate_aligned((2, draw_count)),
        allocate_aligned((draw_count,)),
    )
    by_rating = allocate_aligned((np.diff(inputs.rater_start).max() if leave_out else 1, outer_count, draw_count))
    total, others = allocate_aligned((outer_count, draw_count)), allocate_aligned((outer_count, draw_count))
    conditional_sd = buffers.conditional_sd[0]
    for r in range(len(by_rater)):
        if outer[r] == SKIP:
            continue
        start, end = inputs.rater_start[r], inputs.rater_start[r + 1]
        outer_count, inner_count = rules.size[outer[r]], rules.size[inner[r]]
        grid = _Grid(rules.node[outer[r], :outer_count], rules.node[inner[r], :inner_count], rules.log_weight[inner[r]])
        for d in range(draw_count):
            conditional_sd[d] = 1 / np.sqrt(modes.leniency_precision[r, d])
            by_rater[r, d] = 0.5 * approximate_log(inputs.rater_prior[d] * conditional_sd[d] ** 2)
        for a in range(outer_count):
            node, log_weight = grid.outer[a], rules.log_weight[outer[r], a]
            for d in range(draw_count):
                deviation = modes.leniency[r, d] - inputs.leniency_mean[r, d] + conditional_sd[d] * node
                total[a, d] = by_rater[r, d] + log_weight - 0.5 * inputs.rater_prior[d] * deviation**2
        for n in range(start, end):
            rating_values = by_rating[(n - start) * leave_out]
            _integrate_residual(inputs, modes, r, n, grid, buffers, rating_values)
            for a in range(outer_count):
                for d in range(draw_count):
                    total[a, d] += rating_values[a, d]
        for n in range(start, end if leave_out else start):
            for a in range(outer_count):
                for d in range(draw_count):
                    others[a, d] = total[a, d] - by_rating[n - start, a, d]
            _sum_over_nodes(others, grid.outer, buffers.e, leave_one_out[n], mean[r], sd[r])
        _sum_over_nodes(total, grid.outer, buffers.e, by_rater[r], mean[r], sd[r])
        for d in range(draw_count):
            mean[r, d], sd[r, d] = modes.leniency[r, d] + conditional_sd[d] * mean[r, d], conditional_sd[d] * sd[r, d]
    return by_rater, leave_one_out, mean, sd


@compile_inline
def _sum_over_nodes(
    log_values: Floats, nodes: Floats, maximum: Floats, log_sum: Floats, mean: Floats, sd: Floats
) -> None:
    """Write logsumexp over the nodes of `log_values`, shape (node, draw), and the weighted mean and sd of `nodes`."""
    for d in range(len(maximum)):
        maximum[d], log_sum[d], mean[d], sd[d] = -np.inf, 0.0, 0.0, 0.0
    for a in range(len(nodes)):
        for d in range(len(maximum)):
            maximum[d] = max(maximum[d], log_values[a, d])
    for a, node in enumerate(nodes):
        for d in range(len(maximum)):
            weight = approximate_exp(log_values[a, d] - maximum[d])
            log_sum[d] += weight
            mean[d] += weight * node
            sd[d] += weight * node * node
    for d in range(len(maximum)):
        mean[d] /= log_sum[d]
        sd[d] = np.sqrt(max(sd[d] / log_sum[d] - mean[d] ** 2, 0.0))
        log_sum[d] = maximum[d] + approximate_log(log_sum[d])


@compile_inline
def _integrate_residual(
    inputs: ClassInputs, modes: Modes, r: int, n: int, grid: _Grid, buffers: _Buffers, log_likelihood: Floats
) -> None:
    """Write to `log_likelihood`, shape (node, draw), that of rating `n` at each leniency node of rater `r`."""
    draw_count, outer_count, inner_count = len(buffers.e), len(grid.outer), len(grid.inner)
    sd, eta_slope, at_modes, prior = buffers.conditional_sd, buffers.eta_slope, buffers.at_modes, inputs.residual_prior
    for d in range(draw_count):
        sd[1, d] = 1 / np.sqrt(modes.residual_precision[n, d])
        at_modes[d] = 0.5 * (approximate_log(prior[d] * sd[1, d] ** 2) - prior[d] * modes.residual[n, d] ** 2)
    buffers.inverse[: outer_count * inner_count] = 1.0
    for k in range(inputs.answers.shape[1]):
        if inputs.answers[n, k] < 0:
            continue
        expand_answer(inputs, modes, r, n, k, buffers.e, buffers.expansion)
        for d in range(draw_count):
            residual_loading = inputs.loadings[RESIDUAL, k, d]
            eta_slope[0, d] = (inputs.loadings[RATER, k, d] - residual_loading * modes.coupling[n, d]) * sd[0, d]
            eta_slope[1, d] = residual_loading * sd[1, d]
            at_modes[d] += approximate_log(buffers.expansion.probability[d])
        _exponentiate_nodes(eta_slope[0], grid.outer, buffers.growth_factors[0])
        _exponentiate_nodes(eta_slope[1], grid.inner, buffers.growth_factors[1])
        _multiply_by_answer(inputs.table.pivot[inputs.answers[n, k]], outer_count, inner_count, buffers)
    for a in range(outer_count):
        mass = log_likelihood[a]
        mass[:] = 1e-300
        for b in range(inner_count):
            outer, inner, log_weight = grid.outer[a], grid.inner[b], grid.inner_log_weight[b]
            for d in range(draw_count):
                step = sd[1, d] * inner - modes.coupling[n, d] * sd[0, d] * outer
                log_prior = -prior[d] * step * (modes.residual[n, d] + 0.5 * step)
                mass[d] += approximate_exp(log_weight + log_prior) / buffers.inverse[a * inner_count + b, d]
        for d in range(draw_count):
            mass[d] = at_modes[d] + approximate_log(mass[d])


@compile_inline
def _exponentiate_nodes(slope: Floats, nodes: Floats, factors: Floats) -> None:
    """Write exp(slope * node) to `factors`, shape (node, draw), with one exp per symmetric pair of nodes."""
    half = len(nodes) // 2
    factors[half] = 1.0
    for a in range(half):
        node, factor, mirrored = nodes[a], factors[a], factors[len(nodes) - 1 - a]
        for d in range(len(slope)):
            value = approximate_exp(slope[d] * node)
            factor[d], mirrored[d] = value, 1 / value


@compile_inline
def _multiply_by_answer(pivot: int, outer_count: int, inner_count: int, buffers: _Buffers) -> None:
    """Multiply `buffers.inverse` by probability * sum_j summand[j] * up^(j - pivot), which is 1 in the middle cell.

    exp(eta) factorises over the two nodes, and its factor at a cell is the inverse of that at the mirrored cell.
    """
    summand, draw_count, last = buffers.expansion.summand, len(buffers.e), outer_count * inner_count - 1
    for j in range(len(summand)):
        for d in range(draw_count):
            summand[j, d] *= buffers.expansion.probability[d]
    for cell in range(last // 2):
        a, b = divmod(cell, inner_count)
        up = buffers.growth_factors[0, a], buffers.growth_factors[1, b]
        down = buffers.growth_factors[0, outer_count - 1 - a], buffers.growth_factors[1, inner_count - 1 - b]
        inverse, mirrored = buffers.inverse[cell], buffers.inverse[last - cell]
        if len(summand) == 3 and pivot == 1:  # every GRM answer, in a single pass
            for d in range(draw_count):
                rise, fall = up[0][d] * up[1][d], down[0][d] * down[1][d]
                below, middle, above = summand[0, d], summand[1, d], summand[2, d]
                inverse[d] *= middle + above * rise + below * fall
                mirrored[d] *= middle + above * fall + below * rise
        else:
            _multiply_by_sum(inverse, summand, pivot, up, down, buffers.sums)
            _multiply_by_sum(mirrored, summand, pivot, down, up, buffers.sums)


@compile_inline
def _multiply_by_sum(
    product: Floats, summand: Floats, pivot: int, up: tuple[Floats, Floats], down: tuple[Floats, Floats], sums: Floats
) -> None:
    """Multiply `product` by sum_j summand[j] * up^(j - pivot), with Horner's rule on each side of `pivot`.

    In this form, only cells of negligible likelihood can overflow.
    """
    high, low = sums[0], sums[1]
    sums[:] = 0.0
    for j in range(len(summand) - 1, pivot, -1):
        for d in range(len(product)):
            high[d] = (high[d] + summand[j, d]) * (up[0][d] * up[1][d])
    for j in range(pivot):
        for d in range(len(product)):
            low[d] = (low[d] + summand[j, d]) * (down[0][d] * down[1][d])
    for d in range(len(product)):
        product[d] *= summand[pivot, d] + high[d] + low[d]
