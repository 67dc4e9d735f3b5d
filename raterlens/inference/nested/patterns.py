"""The likelihood of each distinct answer pattern, with the residual integrated out on a grid."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from raterlens.arrays import Floats
from raterlens.inference.nested.coordinates import Coordinates, ItemValues
from raterlens.models.responses import build_response_table, compute_category_probabilities, compute_item_information

MAX_GRID_SIZE = 2000  # reached only by degenerate parameters; the accuracy check then shows the error
MIN_PROBABILITY = 1e-280


class Grids(NamedTuple):
    """Two evenly spaced grids."""

    position: Floats  # the knots of the splines
    latent: Floats  # of position + residual; the same as `position` if there is no residual


def build_grids(coordinates: Coordinates, items: ItemValues, positions: Floats, refinement: int = 1) -> Grids:
    """Return grids that cover `positions` and all thresholds, with steps that resolve the narrowest likelihood."""
    thresholds = (items.thresholds / items.loadings[:, None])[coordinates.layout.is_threshold]
    table = build_response_table(coordinates.family.name, items.thresholds)
    probes = np.linspace(thresholds.min(), thresholds.max(), 40)
    # The observed information can exceed the expected one. The lower bound keeps the steps below the distance of the
    # logistic function's poles, which also limits the trapezoid rule.
    information = 1.5 * np.max(compute_item_information(table, np.outer(probes, items.loadings)) @ items.loadings**2)
    information = max(information, items.loadings.max() ** 2)
    sd = float(items.sd_residual) * coordinates.layout.has_residual
    lower, upper = min(positions.min(), thresholds.min()) - 2 - sd, max(positions.max(), thresholds.max()) + 2 + sd
    position = _build_grid(lower, upper, 0.3 * np.sqrt(sd**2 + 1 / information), refinement)
    if not sd:
        return Grids(position, position)
    return Grids(position, _build_grid(lower - 4 * sd, upper + 4 * sd, (information + sd**-2) ** -0.5, refinement))


class PatternTable:
    """The log likelihood of each pattern as a cubic spline in the position."""

    def __init__(self, coordinates: Coordinates, items: ItemValues, indicators: sparse.csr_array, grids: Grids) -> None:
        self._family, self._indicators = coordinates.family, indicators
        self._eta = np.outer(grids.latent, items.loadings)
        table = build_response_table(self._family.name, items.thresholds)
        self._probabilities = compute_category_probabilities(table, self._eta)
        log_probabilities = np.log(np.maximum(self._probabilities, MIN_PROBABILITY)).reshape(len(self._eta), -1)
        likelihood = indicators @ log_probabilities.T
        log_scale = likelihood.max(axis=1, keepdims=True)
        likelihood -= log_scale
        self._likelihood = np.exp(likelihood, out=likelihood)
        self._squares = ((grids.latent[:, None] - grids.position) / items.sd_residual) ** 2
        self._weights = np.eye(len(grids.position))
        if coordinates.layout.has_residual:
            step = grids.latent[1] - grids.latent[0]
            self._weights = np.exp(-self._squares / 2) * step / (np.sqrt(2 * np.pi) * items.sd_residual)
        self._marginal = self._likelihood @ self._weights + MIN_PROBABILITY
        self._filter = _build_spline_filter(len(grids.position))
        self.coefficients: Floats = (np.log(self._marginal) + log_scale) @ self._filter  # (pattern, knot)

    def transform_gradient(self, coefficient_gradient: Floats) -> ItemValues:
        """Return the gradient in the items' parameters of a function with `coefficient_gradient`, by the chain rule."""
        marginal_gradient = coefficient_gradient @ self._filter.T / self._marginal
        pattern_counts = self._likelihood * (marginal_gradient @ self._weights.T)
        counts = (self._indicators.T @ pattern_counts).T.reshape(self._probabilities.shape)
        slopes = self._family.compute_threshold_slopes(np.maximum(self._probabilities, MIN_PROBABILITY), counts)
        weight_gradient = self._likelihood.T @ marginal_gradient
        # The probabilities depend on eta - thresholds, so the slope in eta is minus the sum of these slopes.
        return ItemValues(
            slopes.sum(axis=0),
            -np.einsum("gkj,gk->k", slopes, self._eta),
            np.sum(weight_gradient * self._weights * (self._squares - 1)),
        )


def _build_grid(lower: float, upper: float, step: float, refinement: int) -> Floats:
    return np.linspace(lower, upper, refinement * int(np.clip((upper - lower) / step + 2, 8, MAX_GRID_SIZE)))


def _build_spline_filter(size: int) -> Floats:
    """Return the matrix from values at the knots to B-spline coefficients, whose spline has fourth-order accuracy."""
    matrix = np.eye(size) * 8 / 6 - (np.eye(size, k=1) + np.eye(size, k=-1)) / 6
    matrix[:, [0, -1]] = np.eye(size)[:, [0, -1]]
    return matrix
