"""The Gaussian approximation of raters' leniencies and residuals, given a class and all other parameters.

It locates the quadrature's nodes, and whitens these effects for the sampler. The compiled code takes a batch of
draws along the last axis of its arrays: all draws take the same branches, so the loops vectorise.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from raterlens.arrays import Floats, Ints
from raterlens.models.kernels import allocate_aligned, approximate_exp, approximate_log, compile_inline, compile_kernel
from raterlens.models.layout import RatingLayout
from raterlens.models.parameters import POSITION, RATER, RESIDUAL, Parameters
from raterlens.models.responses import (
    AnswerExpansion,
    ResponseTable,
    allocate_expansion,
    build_response_table,
    compute_derivatives,
    expand_response,
)

MAX_NEWTON_STEPS = 200
MAX_BATCH_CELLS = 1_500_000  # ratings times draws; bounds memory, subject to a minimum of 16 draws per batch


class ClassInputs(NamedTuple):
    """The data, and one class's parameters in a batch of draws."""

    answers: Ints
    rater_start: Ints
    table: ResponseTable
    position: Floats  # (rating, draw)
    leniency_mean: Floats  # (rater, draw): the prior mean
    loadings: Floats  # (factor, item, draw)
    rater_prior: Floats  # this and `residual_prior` are precisions
    residual_prior: Floats


class Modes(NamedTuple):
    """Modes and precisions.

    Given leniency R, a residual is approximately N(residual - coupling * (R - leniency), 1 / residual_precision).
    """

    leniency: Floats  # including its prior mean
    leniency_precision: Floats  # with the residuals integrated out
    residual: Floats
    residual_precision: Floats
    coupling: Floats

    def select_draw(self, index: int) -> "Modes":
        return Modes(*(values[:, index] for values in self))


@dataclass(frozen=True)
class LikelihoodExpansion:
    """One class's log likelihood in one draw, around the modes of leniency and residual."""

    thresholds: Floats
    loadings: Floats
    modes: Modes
    eta: Floats  # (rating, item), as are slope and curvature
    slope: Floats
    curvature: Floats

    def compute_hessian(self, first: int, second: int) -> Floats:
        """Return, by rating, minus the second derivative of the log likelihood in the factors `first` and `second`."""
        return np.asarray(self.curvature @ (self.loadings[first] * self.loadings[second]))


@dataclass(frozen=True)
class _WarmStart:
    """The mean modes of one batch, and their linear response to changes in positions and prior means."""

    position: Floats  # (rating, 1), as are `residual` and `by_residual`
    leniency_mean: Floats
    leniency: Floats
    residual: Floats
    prior_share: Floats  # (rater, 1): the prior's share of leniency's precision
    by_leniency: sparse.csr_array  # (rater, rating): the fraction of a change that leniency absorbs
    by_residual: Floats  # the fraction of the remainder that the residual absorbs

    @classmethod
    def from_modes(cls, layout: RatingLayout, inputs: ClassInputs, modes: Modes) -> "_WarmStart":
        by_residual = 1 - inputs.residual_prior[0] / modes.residual_precision[:, 0]
        weight = by_residual + 1e-9
        prior_share = inputs.rater_prior[0] / modes.leniency_precision[:, :1]
        fraction = (1 - prior_share[:, 0]) / layout.sum_by_rater(weight)
        by_leniency = sparse.csr_array((weight * fraction[layout.rater], np.arange(layout.size), layout.rater_start))
        position, leniency_mean, leniency, residual = (
            values.mean(axis=1, keepdims=True)
            for values in (inputs.position, inputs.leniency_mean, modes.leniency, modes.residual)
        )
        return cls(position, leniency_mean, leniency, residual, prior_share, by_leniency, by_residual[:, None])

    def predict_modes(self, layout: RatingLayout, inputs: ClassInputs, modes: Modes) -> None:
        position_change = inputs.position - self.position
        absorbed = self.by_leniency @ position_change - self.prior_share * (inputs.leniency_mean - self.leniency_mean)
        modes.leniency[:] = self.leniency - absorbed
        modes.residual[:] = self.residual - self.by_residual * (position_change - absorbed[layout.rater])


class ModeFinder:
    """A Newton solver for successive batches of draws, each warm-started from the previous batch's modes."""

    def __init__(self, layout: RatingLayout, family: str, tolerance: float) -> None:
        self.layout, self.family, self.tolerance = layout, family, tolerance
        self._starts: dict[int, _WarmStart] = {}

    def __call__(self, batch: Parameters) -> Iterator[tuple[ClassInputs, Modes]]:
        """Yield the inputs and the modes of each class."""
        layout = self.layout
        position = layout.compute_positions(batch.effects.T)
        leniency_mean = layout.compute_leniency_means(batch.selection.T)
        loadings = np.ascontiguousarray(np.moveaxis(batch.loadings, 0, -1))
        for c in range(batch.class_count):
            table, priors = (
                build_response_table(self.family, batch.thresholds[:, c]),
                (batch.sd_rater[:, c], batch.sd_residual),
            )
            inputs = ClassInputs(
                layout.answers, layout.rater_start, table, position, leniency_mean, loadings, *np.power(priors, -2.0)
            )
            modes = Modes(*np.zeros((2, layout.rater_count, len(batch))), *np.zeros((3, layout.size, len(batch))))
            if c in self._starts:
                self._starts[c].predict_modes(layout, inputs, modes)
            _move_to_modes(inputs, modes, self.tolerance)
            self._starts[c] = _WarmStart.from_modes(layout, inputs, modes)
            yield inputs, modes


def split_batches(layout: RatingLayout, draws: Parameters) -> Iterator[Parameters]:
    """Split `draws` into batches of 16 to 128 draws, within MAX_BATCH_CELLS where possible; the last may be smaller."""
    size = int(np.clip(MAX_BATCH_CELLS // layout.size // 8 * 8, 16, 128))
    return (draws[start : start + size] for start in range(0, len(draws), size))


def expand_likelihood_at_modes(layout: RatingLayout, family: str, point: Parameters) -> list[LikelihoodExpansion]:
    """Return, for each class, the second-order expansion of the log likelihood at the modes under `point`."""
    expansions = []
    by_class = ModeFinder(layout, family, 0.01)(Parameters.stack([point]))
    for (inputs, batch_modes), thresholds in zip(by_class, point.thresholds, strict=True):
        modes = batch_modes.select_draw(0)
        factors = np.column_stack([inputs.position, modes.leniency[layout.rater], modes.residual])
        eta = factors @ point.loadings
        slope, curvature = compute_derivatives(inputs.table, eta, layout.answers)
        expansions.append(LikelihoodExpansion(thresholds, point.loadings, modes, eta, slope, curvature))
    return expansions


@compile_inline
def expand_answer(
    inputs: ClassInputs, modes: Modes, r: int, n: int, k: int, e: Floats, expansion: AnswerExpansion
) -> None:
    """Fill `expansion` for rater r's answer to item k in rating n, at `modes`. `e` is a buffer for exp(eta)."""
    loadings, answer = inputs.loadings, inputs.answers[n, k]
    for d in range(len(e)):
        e[d] = approximate_exp(
            loadings[POSITION, k, d] * inputs.position[n, d]
            + loadings[RATER, k, d] * modes.leniency[r, d]
            + loadings[RESIDUAL, k, d] * modes.residual[n, d]
        )
    expand_response(inputs.table.coefficient[k, answer], inputs.table.pivot[answer], e, expansion)


@compile_kernel
def _move_to_modes(inputs: ClassInputs, modes: Modes, tolerance: float) -> None:
    """Update `modes` in place by damped Newton steps, until each rater's step is at most `tolerance` sds.

    A rater gets at most MAX_NEWTON_STEPS steps.
    """
    draw_count = len(inputs.rater_prior)
    expansion, e = allocate_expansion(inputs.table, draw_count), allocate_aligned((draw_count,))
    steps = allocate_aligned((np.diff(inputs.rater_start).max(), draw_count))  # of the rater's residuals
    step, squared_length = allocate_aligned((draw_count,)), allocate_aligned((draw_count,))
    bound = allocate_aligned((draw_count,))  # on the change in log curvature along the step
    # Along a step that moves eta by 1, curvature changes at most exp(degree)-fold.
    degree = inputs.table.coefficient.shape[2] - 1
    rater_bound, residual_bound = (degree * inputs.loadings[RATER].max(), degree * inputs.loadings[RESIDUAL].max())
    for r in range(len(modes.leniency)):
        start, end = inputs.rater_start[r], inputs.rater_start[r + 1]
        leniency, precision = modes.leniency[r], modes.leniency_precision[r]
        for _step in range(MAX_NEWTON_STEPS):
            for d in range(draw_count):
                precision[d] = inputs.rater_prior[d]
                step[d] = (inputs.leniency_mean[r, d] - leniency[d]) * inputs.rater_prior[d]
            for n in range(start, end):
                _accumulate_rating_derivatives(inputs, modes, r, n, step, steps[n - start], e, expansion)
            for d in range(draw_count):
                step[d] /= precision[d]
                squared_length[d], bound[d] = step[d] ** 2 * precision[d], 1e-9
            for n in range(start, end):
                residual_step = steps[n - start]
                for d in range(draw_count):
                    squared_length[d] = max(squared_length[d], residual_step[d] ** 2 * modes.residual_precision[n, d])
                    residual_step[d] -= modes.coupling[n, d] * step[d]
                    bound[d] = max(bound[d], abs(step[d]) * rater_bound + abs(residual_step[d]) * residual_bound)
            damping, unconverged_count = bound, 0
            for d in range(draw_count):
                damping[d] = approximate_log(1 + bound[d]) / bound[d]  # the damped step never overshoots
                leniency[d] += damping[d] * step[d]
                unconverged_count += squared_length[d] > tolerance**2
            for n in range(start, end):
                for d in range(draw_count):
                    modes.residual[n, d] += damping[d] * steps[n - start, d]
            if not unconverged_count:
                break


@compile_inline
def _accumulate_rating_derivatives(
    inputs: ClassInputs,
    modes: Modes,
    r: int,
    n: int,
    gradient: Floats,
    step: Floats,
    e: Floats,
    expansion: AnswerExpansion,
) -> None:
    """Add rating n to leniency's gradient and precision, and write the residual's Newton step at fixed leniency."""
    precision, coupling = modes.leniency_precision[r], modes.coupling[n]
    residual_precision = modes.residual_precision[n]
    # Until the last loop, `step` holds the residual's gradient, and `coupling` the mixed second derivative.
    for d in range(len(e)):
        residual_precision[d], coupling[d] = inputs.residual_prior[d], 0.0
        step[d] = -modes.residual[n, d] * inputs.residual_prior[d]
    for k in range(inputs.answers.shape[1]):
        if inputs.answers[n, k] >= 0:
            expand_answer(inputs, modes, r, n, k, e, expansion)
            for d in range(len(e)):
                rater_loading, residual_loading = inputs.loadings[RATER, k, d], inputs.loadings[RESIDUAL, k, d]
                slope, curvature = expansion.slope[d], expansion.curvature[d]
                gradient[d] += slope * rater_loading
                step[d] += slope * residual_loading
                precision[d] += curvature * rater_loading * rater_loading
                coupling[d] += curvature * rater_loading * residual_loading
                residual_precision[d] += curvature * residual_loading * residual_loading
    for d in range(len(e)):
        mixed, variance = coupling[d], 1 / residual_precision[d]
        gradient[d] -= mixed * step[d] * variance
        precision[d] -= mixed * mixed * variance
        coupling[d], step[d] = mixed * variance, step[d] * variance
