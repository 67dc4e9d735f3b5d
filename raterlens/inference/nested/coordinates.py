"""The unconstrained coordinates of a nested model's fixed parameters, and their prior.

Their order: contrasts of the items' anchor thresholds, the gaps, contrasts of log loadings, the log of the residual's
standard deviation, the covariates' coefficients, and an intercept. The intercept is added to every position, in place
of the thresholds' common level, so that a shift of the whole scale is exactly linear.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, helmert

from raterlens.arrays import Floats
from raterlens.models.parameters import POSITION, RESIDUAL, Parameters
from raterlens.models.posterior import Posterior


class ItemValues(NamedTuple):
    """The items' parameters, or a gradient in the thresholds and in the logs of the other two."""

    thresholds: Floats  # (item, threshold); past an item's last, infinite, or 0 in a gradient
    loadings: Floats
    sd_residual: Floats  # (); 1 if the model has no residual


class Coordinates:
    """The transform between a vector of coordinates and the parameters of `posterior`."""

    def __init__(self, posterior: Posterior) -> None:
        self.layout = layout = posterior.layout
        self.family, self.priors = posterior.model.response_family, posterior.priors
        contrasts = helmert(layout.item_count).T
        self._loading_basis = contrasts[:, : 0 if posterior.model.equal_loadings else None]
        # A threshold is its item's anchor plus the signed gaps between the two.
        gap_sums = [np.tri(count, count - 1, -1) for count in layout.threshold_counts]
        gap_basis = block_diag(*(sums - sums[anchor] for sums, anchor in zip(gap_sums, layout.anchors, strict=True)))
        self._threshold_basis = np.hstack([np.repeat(contrasts, layout.threshold_counts, axis=0), gap_basis])
        sizes = [contrasts.shape[1], gap_basis.shape[1], self._loading_basis.shape[1], layout.has_residual]
        ends = np.cumsum([*sizes, layout.effect_start[0], 1]).tolist()
        self.gaps, self.loadings, self.residual, self.coefficients, _ = map(slice, ends, ends[1:])
        self.item_size, self.size = ends[3], ends[-1]
        self.linear = slice(self.item_size, self.size)  # the coefficients and the intercept

    def constrain(self, point: Floats) -> ItemValues:
        """Return the items' parameters without the intercept. `point` may have a leading axis of draws."""
        parts = point[..., : self.gaps.stop].copy()
        if self.family.has_ordered_thresholds:
            parts[..., self.gaps] = np.exp(parts[..., self.gaps])
        thresholds = np.full((*point.shape[:-1], *self.layout.is_threshold.shape), np.inf)
        thresholds[..., self.layout.is_threshold] = parts @ self._threshold_basis.T
        loadings = np.exp(point[..., self.loadings] @ self._loading_basis.T)
        return ItemValues(thresholds, loadings, np.exp(point[..., self.residual].sum(axis=-1)))

    def unconstrain(self, parameters: Parameters) -> Floats:
        """Return the coordinates of the thresholds of `parameters`, with equal loadings and all else at zero."""
        thresholds, point = parameters.thresholds[0][self.layout.is_threshold], np.zeros(self.size)
        solution = np.linalg.solve(np.column_stack([self._threshold_basis, -np.ones(len(thresholds))]), thresholds)
        point[: self.gaps.stop], point[-1] = solution[:-1], solution[-1]
        point[self.gaps] = self.family.unconstrain_gaps(point[self.gaps])
        return point

    def transform_gradient(self, point: Floats, gradient: ItemValues) -> Floats:
        """Return the gradient in the coordinates, by the chain rule. Its linear part is zero."""
        result = np.zeros(self.size)
        result[: self.gaps.stop] = gradient.thresholds[self.layout.is_threshold] @ self._threshold_basis
        if self.family.has_ordered_thresholds:
            result[self.gaps] *= np.exp(point[self.gaps])
        result[self.loadings], result[self.residual] = gradient.loadings @ self._loading_basis, gradient.sd_residual
        return result

    def compute_log_prior(self, point: Floats) -> tuple[float, Floats]:
        """Return the log density of stan/priors.stan in these coordinates, up to a constant, and its gradient."""
        priors, counts = self.priors, self.layout.threshold_counts
        thresholds, loadings, sd_residual = self.constrain(point)
        locations = np.mean(thresholds, axis=1, where=self.layout.is_threshold) - loadings * point[-1]
        deviations = (locations - locations.mean()) / priors.item_location_sd
        level = locations.mean() / priors.overall_location_sd
        gaps = (point[self.gaps] - priors.gap_mean) / priors.gap_sd
        log_loadings = np.log(loadings) / priors.log_loading_sd
        coefficients = point[self.coefficients] / priors.coefficient_sd
        squares = sum(np.sum(z**2) for z in (deviations, level, gaps, log_loadings, coefficients))
        residual_density, residual_slope = compute_log_sd_prior(sd_residual, priors.component_sd)
        slopes = -deviations / priors.item_location_sd - level / priors.overall_location_sd / len(counts)
        # The sum of the loadings is the Jacobian of the intercept.
        loading_slopes = loadings * (1 / loadings.sum() - slopes * point[-1]) - log_loadings / priors.log_loading_sd
        threshold_slopes = (slopes / counts)[:, None] * self.layout.is_threshold
        gradient = self.transform_gradient(point, ItemValues(threshold_slopes, loading_slopes, residual_slope))
        gradient[self.gaps] -= gaps / priors.gap_sd
        gradient[self.linear] = [*(-coefficients / priors.coefficient_sd), -slopes @ loadings]
        return float(residual_density + np.log(loadings.sum()) - squares / 2), gradient

    def build_parameters(self, points: Floats, sd_effects: Floats, effects: Floats) -> Parameters:
        """Return draws from `points` of shape (draw, coordinate). The intercept moves into the thresholds."""
        thresholds, item_loadings, sd_residual = self.constrain(points)
        loadings = np.zeros((len(points), 3, self.layout.item_count))
        loadings[:, POSITION], loadings[:, RESIDUAL] = item_loadings, item_loadings * self.layout.has_residual
        return Parameters(
            shares=np.ones((len(points), 1)),
            thresholds=(thresholds - (item_loadings * points[:, -1:])[..., None])[:, None],
            loadings=loadings,
            sd_effects=sd_effects,
            sd_rater=np.ones((len(points), 1)),
            sd_residual=sd_residual,
            effects=effects,
            population_mean=np.zeros(len(points)),
            correlations=np.empty((len(points), 0)),
            regression=np.empty((len(points), 0)),
        )


def compute_log_sd_prior(sds: Floats, scale: float) -> tuple[float, Floats]:
    """Return the log density of log(`sds`) if `sds` are half-normal with `scale`, and its gradient."""
    squares = (sds / scale) ** 2
    return float(np.sum(np.log(sds) - squares / 2)), 1 - squares
