"""Category probabilities and their derivatives, in one form for all response families.

The inverse of an answer's probability is a finite power series in exp(eta):

    1 / P(y | eta) = sum_j coefficient[j] * exp((j - pivot) * eta)

The normalised summands are a distribution over j. Its mean gives the slope of the log probability and its variance
the curvature, so the kernels do not depend on the family.
"""

from typing import NamedTuple

import numpy as np

from raterlens.arrays import Floats, Ints
from raterlens.models.families import get_family
from raterlens.models.kernels import MAX_EXPONENT, allocate_aligned, compile_inline, compile_kernel

MAX_SUMMAND = 1e300


class ResponseTable(NamedTuple):
    """The power series of each item's categories."""

    coefficient: Floats  # (item, category, j, draw)
    pivot: Ints  # (category,)


class AnswerExpansion(NamedTuple):
    """One answer's probability and derivatives at many values of eta, which run along the last axis."""

    summand: Floats  # (j, value)
    probability: Floats
    slope: Floats  # of the log probability
    curvature: Floats  # minus its second derivative


def build_response_table(family: str, thresholds: Floats) -> ResponseTable:
    """Tabulate the power series of `family` for `thresholds` of shape (item, threshold) or (draw, item, threshold).

    A category that an item lacks gets infinite coefficients. An unknown `family` raises ValueError.
    """
    thresholds = np.moveaxis(thresholds.reshape(-1, *thresholds.shape[-2:]), 0, -1)
    # Infinite thresholds give inf - inf in the cells of categories that do not exist.
    with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
        coefficient, pivot = get_family(family).compute_series(thresholds)
    return ResponseTable(np.ascontiguousarray(np.where(np.isnan(coefficient), np.inf, coefficient)), pivot)


@compile_kernel
def compute_category_probabilities(table: ResponseTable, eta: Floats) -> Floats:
    """Return probabilities of shape (rating, item, category) at `eta` of shape (rating, item)."""
    probabilities = np.empty((len(eta), eta.shape[1], len(table.pivot)))
    e, coefficient, expansion = _allocate_item_buffers(table, eta)
    for cell in range(eta.shape[1] * len(table.pivot)):
        k, y = _expand_cell(table, eta, cell, e, coefficient, expansion)
        for n in range(len(eta)):
            probabilities[n, k, y] = expansion.probability[n]
    return probabilities


@compile_kernel
def compute_item_information(table: ResponseTable, eta: Floats) -> Floats:
    """Return the Fisher information about eta at `eta` of shape (rating, item)."""
    information = np.zeros(eta.shape)
    e, coefficient, expansion = _allocate_item_buffers(table, eta)
    for cell in range(eta.shape[1] * len(table.pivot)):
        k, _ = _expand_cell(table, eta, cell, e, coefficient, expansion)
        for n in range(len(eta)):
            information[n, k] += expansion.probability[n] * expansion.curvature[n]
    return information


@compile_kernel
def compute_derivatives(table: ResponseTable, eta: Floats, answers: Ints) -> tuple[Floats, Floats]:
    """Return the first and minus the second derivative in eta of each answer's log probability; 0 if it is missing."""
    slope, curvature = np.zeros(eta.shape), np.zeros(eta.shape)
    e, coefficient, expansion = _allocate_item_buffers(table, eta)
    for cell in range(eta.shape[1] * len(table.pivot)):
        k, y = _expand_cell(table, eta, cell, e, coefficient, expansion)
        for n in range(len(eta)):
            if answers[n, k] == y:
                slope[n, k], curvature[n, k] = expansion.slope[n], expansion.curvature[n]
    return slope, curvature


@compile_kernel
def allocate_expansion(table: ResponseTable, value_count: int) -> AnswerExpansion:
    summand = allocate_aligned((table.coefficient.shape[2], value_count))
    return AnswerExpansion(
        summand, allocate_aligned((value_count,)), allocate_aligned((value_count,)), allocate_aligned((value_count,))
    )


@compile_inline
def expand_response(coefficient: Floats, pivot: int, e: Floats, expansion: AnswerExpansion) -> None:
    """Fill `expansion` at e = exp(eta), from the answer's `coefficient` of shape (j, value)."""
    summand, probability, slope, curvature = expansion
    if len(summand) == 3 and pivot == 1:  # every GRM answer, in a single pass
        for i in range(len(e)):
            below, middle, above = coefficient[0, i] / e[i], coefficient[1, i], coefficient[2, i] * e[i]
            summand[0, i], summand[1, i], summand[2, i] = below, middle, above
            probability[i], slope[i], curvature[i] = _compute_probability_and_derivatives(
                below + middle + above, above - below, above + below
            )
        return
    # The outputs first hold the sum, and its summands times their power and its square.
    for i in range(len(e)):
        summand[pivot, i], probability[i], slope[i], curvature[i] = 1.0, 0.0, 0.0, 0.0
    for j in range(pivot + 1, len(summand)):
        for i in range(len(e)):
            summand[j, i] = min(summand[j - 1, i] * e[i], MAX_SUMMAND)
    for j in range(pivot - 1, -1, -1):
        for i in range(len(e)):
            summand[j, i] = min(summand[j + 1, i] / e[i], MAX_SUMMAND)
    for j in range(len(summand)):
        power = float(j - pivot)
        for i in range(len(e)):
            value = summand[j, i] = min(coefficient[j, i] * summand[j, i], MAX_SUMMAND)
            probability[i] += value
            slope[i] += power * value
            curvature[i] += power * power * value
    for i in range(len(e)):
        probability[i], slope[i], curvature[i] = _compute_probability_and_derivatives(
            probability[i], slope[i], curvature[i]
        )


@compile_inline
def _compute_probability_and_derivatives(
    total: float, first_moment: float, second_moment: float
) -> tuple[float, float, float]:
    probability = 1 / total
    mean = first_moment * probability
    return probability, -mean, max(second_moment * probability - mean * mean, 0.0)


@compile_kernel
def _allocate_item_buffers(table: ResponseTable, eta: Floats) -> tuple[Floats, Floats, AnswerExpansion]:
    expansion = allocate_expansion(table, len(eta))
    return np.empty(len(eta)), np.empty_like(expansion.summand), expansion


@compile_inline
def _expand_cell(
    table: ResponseTable, eta: Floats, cell: int, e: Floats, coefficient: Floats, expansion: AnswerExpansion
) -> tuple[int, int]:
    """Fill `expansion` for the flat (item, category) index `cell` at all rows of `eta`, and return that pair.

    `table` must have one draw, and cells must be visited in order, since `e` is updated at each item's first
    category. This is not a generator because Numba's generators leak their arrays and cannot be cached.
    """
    k, y = divmod(cell, len(table.pivot))
    for n in range(len(eta) if y == 0 else 0):
        e[n] = np.exp(min(max(eta[n, k], -MAX_EXPONENT), MAX_EXPONENT))
    if np.isinf(table.coefficient[k, y, table.pivot[y], 0]):
        expansion.probability[:], expansion.slope[:], expansion.curvature[:] = 0, 0, 0
    else:
        for j in range(len(coefficient)):
            coefficient[j] = table.coefficient[k, y, j, 0]
        expand_response(coefficient, table.pivot[y], e, expansion)
    return k, y
