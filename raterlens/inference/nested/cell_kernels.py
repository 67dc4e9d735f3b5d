"""Numba kernels for the integral over each cell's position.

The integrand is the cell's normal cavity distribution times the likelihood of its ratings. A rating's log likelihood is
its pattern's cubic B-spline, at the position plus the rating's offset.
"""

from typing import NamedTuple

import numpy as np

from raterlens.arrays import Floats, Ints
from raterlens.models.kernels import compile_inline, compile_kernel

MAX_NEWTON_STEPS = 60


class Splines(NamedTuple):
    """The ratings' log likelihoods. A rating's knot index at a position is position * density + offset."""

    start: Ints  # as in `Cells`
    multiplicity: Floats
    pattern: Ints
    offset: Floats  # per rating, in knots
    density: float  # knots per unit of position
    coefficients: Floats  # (pattern, knot)


@compile_kernel
def find_modes(splines: Splines, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """Return each integrand's mode, and the standard deviation that its curvature implies there."""
    start, count, pattern, offset, density, table = splines
    modes, sds = mean.copy(), mean.copy()
    for cell in range(len(mean)):
        mode, limit, step, curvature = mean[cell], 2.0, 0.0, 1.0
        for _ in range(MAX_NEWTON_STEPS):
            first = second = 0.0
            for n in range(start[cell], start[cell + 1]):
                i, f = _locate_knot(mode * density + offset[n], table.shape[1])
                rating_first, rating_second = _compute_derivatives(table, pattern[n], i, f)
                first += count[n] * rating_first
                second += count[n] * rating_second
            slope = first * density - (mode - mean[cell]) / variance[cell]
            curvature = max(-second * density**2, 0.0) + 1 / variance[cell]
            if slope * step < 0:  # Newton's method can oscillate between the linear tails
                limit = abs(step) / 2
            step = min(max(slope / curvature, -limit), limit)
            mode += step
            if step**2 * curvature < 0.01:
                break
        modes[cell], sds[cell] = mode, curvature**-0.5
    return modes, sds


@compile_kernel
def integrate_cells(splines: Splines, nodes: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Integrate at `nodes` of shape (cell, node), and replace the log `weights` by the normalised posterior weights.

    Return each cell's log integral, and the gradient of their sum in the coefficients and in the offsets.
    """
    start, count, pattern, offset, density, table = splines
    log_integrals, table_gradient, offset_gradient = np.zeros(len(nodes)), np.zeros(table.shape), np.zeros(len(offset))
    for cell in range(len(nodes)):
        largest, total = -np.inf, 0.0
        for q in range(nodes.shape[1]):
            value = weights[cell, q]
            for n in range(start[cell], start[cell + 1]):
                i, f = _locate_knot(nodes[cell, q] * density + offset[n], table.shape[1])
                p, (a, b, c, d) = pattern[n], _compute_basis(f)
                value += count[n] * (a * table[p, i - 1] + b * table[p, i] + c * table[p, i + 1] + d * table[p, i + 2])
            weights[cell, q], largest = value, max(largest, value)
        for q in range(nodes.shape[1]):
            weights[cell, q] = np.exp(weights[cell, q] - largest)
            total += weights[cell, q]
        log_integrals[cell] = largest + np.log(total)
        for q in range(nodes.shape[1]):
            weights[cell, q] /= total
            for n in range(start[cell], start[cell + 1]):
                weight = weights[cell, q] * count[n]
                i, f = _locate_knot(nodes[cell, q] * density + offset[n], table.shape[1])
                p, (a, b, c, d) = pattern[n], _compute_basis(f)
                table_gradient[p, i - 1] += weight * a
                table_gradient[p, i] += weight * b
                table_gradient[p, i + 1] += weight * c
                table_gradient[p, i + 2] += weight * d
                offset_gradient[n] += weight * _compute_derivatives(table, p, i, f)[0]
    return log_integrals, table_gradient, offset_gradient


@compile_inline
def _locate_knot(index: float, knot_count: int) -> tuple[int, float]:
    """Split `index` into an inner knot and a fraction. The clamp also maps NaN into the table."""
    index = min(index if index > 1.0 else 1.0, knot_count - 2.000001)
    knot = int(index)
    return knot, index - knot


@compile_inline
def _compute_basis(f: float) -> tuple[float, float, float, float]:
    """Return the four cubic B-splines that are nonzero at the fraction `f` between two knots."""
    g = 1 - f
    return g * g * g * (1 / 6), 2 / 3 - f * f * (1 - 0.5 * f), 2 / 3 - g * g * (1 - 0.5 * g), f * f * f * (1 / 6)


@compile_inline
def _compute_derivatives(table: Floats, p: int, i: int, f: float) -> tuple[float, float]:
    """Return the first two derivatives of pattern `p`'s spline in the knot index, at `i` + `f`."""
    a, b, c = table[p, i] - table[p, i - 1], table[p, i + 1] - table[p, i], table[p, i + 2] - table[p, i + 1]
    third = c - 2 * b + a
    return (a + b) / 2 + f * (b - a + f * third / 2), b - a + f * third
