"""An affine map from the sampler's space to the coordinates, estimated from draws and their gradients.

For a Gaussian posterior the gradients' covariance is the inverse of the draws'. Using both gives accurate scales
from far fewer draws than the draws alone do.
"""

from dataclasses import dataclass

import numpy as np

from raterlens.arrays import Floats

MAX_DIRECTION_COUNT = 100
SHRINKAGE, STRUCTURAL_SHRINKAGE = 0.15, 0.01
MIN_DRAWS_PER_STRUCTURAL_COORDINATE = 3  # for STRUCTURAL_SHRINKAGE
MIN_VARIANCE_RATIO = 1.3  # a direction nearer to unit variance than this is not rescaled


@dataclass(frozen=True)
class Preconditioner:
    """The map `centre + spread * raw`, after scaling `raw` by `1 + direction_scale_minus_one` per `direction`."""

    centre: Floats
    spread: Floats
    direction: Floats  # (leading coordinate, direction), orthonormal
    direction_scale_minus_one: Floats

    @classmethod
    def from_diagonal(cls, centre: Floats, spread: Floats) -> "Preconditioner":
        return cls(centre, spread, np.empty((0, 0)), np.empty(0))

    def to_coordinates(self, raw: Floats) -> Floats:
        return self.centre + self.spread * self._scale_directions(raw, 1)

    def to_raw(self, coordinates: Floats) -> Floats:
        return self._scale_directions((coordinates - self.centre) / self.spread, -1)

    def transform_gradients(self, raw_gradients: Floats) -> Floats:
        """Convert gradients with respect to `raw` to gradients with respect to the coordinates."""
        return self._scale_directions(raw_gradients, -1) / self.spread

    def _scale_directions(self, x: Floats, power: int) -> Floats:
        scaled, leading = x.copy(), (..., slice(len(self.direction)))
        projection = x[leading] @ self.direction * ((1 + self.direction_scale_minus_one) ** power - 1)
        scaled[leading] += projection @ self.direction.T
        return scaled


def estimate_matched_scales(coordinates: Floats, gradients: Floats) -> Floats:
    """Return a scale per column that equalises the variances of `coordinates` and `gradients` over rows."""
    # In double precision, identical single-precision draws have a standard deviation of exactly 0.
    return np.asarray(np.sqrt(coordinates.std(axis=0, dtype=float) / gradients.std(axis=0)))


def estimate_marginal_scales(coordinates: Floats, gradients: Floats) -> Floats:
    """Estimate each coordinate's standard deviation, with a third to a half of the sample estimate's error.

    Under any distribution a coordinate's covariance with its gradient is -1. An overdispersed sample has a larger
    magnitude, so the sample covariance serves as a control variate.
    """
    spread = coordinates.std(axis=0)
    covariance = np.clip(np.mean((coordinates.mean(axis=0) - coordinates) * gradients, axis=0), 0.25, 4)
    squared_correlation = np.minimum(covariance / (spread * gradients.std(axis=0)), 1) ** 2
    return np.asarray(spread * covariance ** (-squared_correlation / (1 + squared_correlation)))


def estimate_preconditioner(
    coordinates: Floats, gradients: Floats, leading_count: int, structural_count: int = 0
) -> Preconditioner:
    """Estimate scales for all coordinates, and correlations for the first `leading_count`.

    The sampling noise of thousands of effects would otherwise dominate the correlations. Those of the first
    `structural_count` coordinates, which can be very strong, are hardly shrunk if there are enough draws.
    """
    centre, spread = (
        coordinates.mean(axis=0, dtype=float),
        estimate_marginal_scales(coordinates, gradients).astype(float),
    )
    x, g = coordinates[:, :leading_count].astype(float), gradients[:, :leading_count].astype(float)
    matched = estimate_matched_scales(x, g)
    x, g = (x - x.mean(axis=0)) / matched, (g - g.mean(axis=0)) * matched
    # Work in the span of the draws and gradients, which is the smaller space when there are very many items.
    basis = np.linalg.qr(np.vstack([x, g]).T)[0]
    prior = np.eye(basis.shape[1])
    if 0 < structural_count <= len(x) / MIN_DRAWS_PER_STRUCTURAL_COORDINATE:
        block, identity = slice(structural_count), np.eye(structural_count)
        structural = _estimate_matched_covariance(x[:, block], g[:, block], identity, STRUCTURAL_SHRINKAGE)
        prior += basis[block].T @ (structural - identity) @ basis[block]
    variance, vectors = np.linalg.eigh(_estimate_matched_covariance(x @ basis, g @ basis, prior, SHRINKAGE))
    distance = np.abs(np.log(variance))
    selected = np.argsort(-distance)[: min(MAX_DIRECTION_COUNT, np.sum(distance > np.log(MIN_VARIANCE_RATIO)))]
    direction = basis @ vectors[:, selected]
    # Gradients also depend on the leniencies and residuals, over which the draws marginalise, so the matched scales are
    # too small. So are the marginal ones where the chains moved slowly. The larger of the two is the better estimate.
    marginal = spread[:leading_count] / np.sqrt(1 + direction**2 @ (variance[selected] - 1))
    spread[:leading_count] = np.maximum(marginal, matched)
    return Preconditioner(centre, spread, direction, np.sqrt(variance[selected]) - 1)


def _estimate_matched_covariance(draws: Floats, gradients: Floats, prior: Floats, shrinkage: float) -> Floats:
    """Return the geometric mean of the covariance of `draws` and the inverse of that of `gradients`.

    Shrinking towards the covariance `prior` avoids extreme estimates in directions that few draws cover.
    """
    draw_covariance = np.cov(draws, rowvar=False) + shrinkage * prior
    gradient_covariance = np.cov(gradients, rowvar=False) + shrinkage * np.linalg.inv(prior)
    root, inverse_root = (_compute_matrix_power(gradient_covariance, power) for power in (0.5, -0.5))
    return np.asarray(inverse_root @ _compute_matrix_power(root @ draw_covariance @ root, 0.5) @ inverse_root)


def _compute_matrix_power(symmetric: Floats, power: float) -> Floats:
    values, vectors = np.linalg.eigh(symmetric)
    return np.asarray(vectors * values**power @ vectors.T)
