"""The likelihood of the cells under normal cavity distributions, and its Gaussian approximation.

A cell's *cavity* is the distribution of its position given all other cells. Its *tilted* distribution is the cavity
times its own likelihood, and its *site* is the Gaussian that can replace this likelihood (expectation propagation).
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from raterlens.arrays import Floats, Ints
from raterlens.inference.nested.cell_kernels import Splines, find_modes, integrate_cells
from raterlens.inference.nested.cells import Cells
from raterlens.inference.nested.coordinates import Coordinates
from raterlens.inference.nested.patterns import PatternTable, build_grids

NODE_COUNT = 5
DIFFERENCE_STEP = 1e-5
# A cell whose answers are all at one end can have almost no curvature, which would make its site's mean unbounded.
MIN_SITE_PRECISION = 1e-3


class Normals(NamedTuple):
    """A normal distribution per cell."""

    mean: Floats
    variance: Floats


class Tilted(NamedTuple):
    """The cells' tilted distributions."""

    mean: Floats
    variance: Floats
    skewness: Floats
    log_likelihood: float  # of all cells, each integrated over its cavity
    gradient: Floats  # of `log_likelihood` in the coordinates, at fixed cavities

    def compute_sites(self, cavities: Normals) -> Normals:
        """Return the sites whose products with `cavities` have these means and variances."""
        precision = np.maximum(1 / self.variance - 1 / cavities.variance, MIN_SITE_PRECISION)
        return Normals(self.mean + (self.mean - cavities.mean) / (cavities.variance * precision), 1 / precision)


class Sensitivity(NamedTuple):
    """The second-order dependence of the likelihood on the coordinates."""

    slopes: Floats  # (cell, coordinate), of the sites' means
    precision: Floats  # of the coordinates, from the prior and from the differences within cells


class CellIntegrals:
    """The quadrature over residuals and positions. Its grids and nodes are adapted to `point` and `cavities`."""

    def __init__(
        self, cells: Cells, coordinates: Coordinates, point: Floats, cavities: Normals, refinement: int = 1
    ) -> None:
        self._cells, self._coordinates, self._point, self._cavities = cells, coordinates, point, cavities
        self._varying = coordinates.coefficients.start + cells.varying_columns
        margin = 5 * np.sqrt(cavities.variance) + np.abs(cells.covariate_deviations @ point[self._varying]).max()
        positions = np.append(cavities.mean - margin, cavities.mean + margin)
        self._grids = build_grids(coordinates, coordinates.constrain(point), positions, refinement)
        table, splines = self._build_splines(point)
        modes, sds = find_modes(splines, *cavities)
        nodes, log_weights = _get_hermite_rule(NODE_COUNT * refinement)
        self._nodes = modes[:, None] + sds[:, None] * nodes
        squares = (self._nodes - cavities.mean[:, None]) ** 2 / cavities.variance[:, None]
        self._log_weights = log_weights + np.log(sds / np.sqrt(cavities.variance))[:, None] - squares / 2
        self.tilted = self._integrate(point, table, splines)

    def compute_sensitivity(self) -> Sensitivity:
        """Differentiate the analytic gradient and the tilted means, with one quadrature per nonlinear coordinate."""
        coordinates, point, tilted = self._coordinates, self._point, self.tilted

        def compute_derivatives(point: Floats) -> Floats:
            shifted = self._integrate(point, *self._build_splines(point))
            return np.append(shifted.gradient, shifted.mean)

        nonlinear = np.append(np.arange(coordinates.item_size), self._varying)
        hessian, mean_slopes = np.split(compute_jacobian(compute_derivatives, point, nonlinear), [len(point)])
        hessian += compute_jacobian(lambda x: coordinates.compute_log_prior(x)[1], point, np.arange(len(point)))
        site_variance = tilted.compute_sites(self._cavities).variance
        slopes = mean_slopes * (site_variance / tilted.variance)[:, None]
        # The cells' means contribute to the Hessian through the sites, so that part is removed here.
        between = slopes.T @ (slopes / (site_variance**2 / (site_variance - tilted.variance))[:, None])
        return Sensitivity(slopes, make_positive_definite(-hessian - between))

    def _build_splines(self, point: Floats) -> tuple[PatternTable, Splines]:
        cells, knots = self._cells, self._grids.position
        table = PatternTable(self._coordinates, self._coordinates.constrain(point), cells.indicators, self._grids)
        density = 1 / (knots[1] - knots[0])
        offsets = (cells.covariate_deviations @ point[self._varying] - knots[0]) * density
        return table, Splines(cells.start, cells.multiplicity, cells.pattern, offsets, density, table.coefficients)

    def _integrate(self, point: Floats, table: PatternTable, splines: Splines) -> Tilted:
        weights = self._log_weights.copy()
        log_integrals, coefficient_gradient, offset_gradient = integrate_cells(splines, self._nodes, weights)
        gradient = self._coordinates.transform_gradient(point, table.transform_gradient(coefficient_gradient))
        gradient[self._varying] = offset_gradient @ self._cells.covariate_deviations * splines.density
        mean = np.einsum("cq,cq->c", weights, self._nodes)
        deviations = self._nodes - mean[:, None]
        weights *= deviations * deviations
        variance = np.einsum("cq->c", weights)
        skewness = np.einsum("cq,cq->c", weights, deviations) / variance**1.5
        return Tilted(mean, variance, skewness, log_integrals.sum(), gradient)


def compute_jacobian(function: Callable[[Floats], Floats], point: Floats, columns: Ints) -> Floats:
    """Return the forward differences of `function` at `point`, shape (output, input); zero outside `columns`."""
    value = function(point)
    jacobian = np.zeros((len(value), len(point)))
    for column in columns:
        shifted = point.copy()
        shifted[column] += DIFFERENCE_STEP
        jacobian[:, column] = (function(shifted) - value) / DIFFERENCE_STEP
    return jacobian


def make_positive_definite(matrix: Floats) -> Floats:
    """Return the symmetric part of `matrix` with positive eigenvalues, which a Hessian may lack away from a mode."""
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
    return np.asarray(vectors * np.maximum(np.abs(values), 1e-3) @ vectors.T)


@cache
def _get_hermite_rule(node_count: int) -> tuple[Floats, Floats]:
    """Return the Gauss-Hermite nodes, and their log weights times exp(node² / 2), for a standard normal."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(node_count)
    return nodes, np.log(weights / weights.sum()) + nodes**2 / 2
