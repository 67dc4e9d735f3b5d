"""The Gaussian approximation for selection, and selection's part in that of the target effects.

Selection is `slope * target effect + remainder`. The Stan program draws the remainder with the target effects
integrated out, and then each target effect given its own remainder.
"""

from dataclasses import dataclass

import numpy as np

from raterlens.arrays import Floats, Ints
from raterlens.inference.quadrature.modes import LikelihoodExpansion
from raterlens.models.layout import RatingLayout
from raterlens.models.parameters import POSITION, RATER, RESIDUAL, Parameters


@dataclass(frozen=True)
class SelectionExpansion:
    """The marginal log likelihood's derivatives in selection at `point`, by target. Targets count as independent."""

    layout: RatingLayout
    point: Parameters
    gradient: Floats
    precision: Floats  # minus the second derivative
    by_position: Floats  # minus the mixed second derivative in the position of the target's ratings

    @classmethod
    def from_classes(
        cls, layout: RatingLayout, point: Parameters, expansions: list[LikelihoodExpansion], probabilities: Floats
    ) -> "SelectionExpansion":
        """Average over the classes' `expansions`, with `probabilities` of shape (class, rater)."""
        expected_leniency, weights = layout.compute_leniency_means(point.selection), layout.selection_weights
        gradient, precision, by_position = np.zeros(layout.rater_count), np.zeros(layout.rater_count), 0 * layout.rater
        for expansion, probability, sd in zip(expansions, probabilities, point.sd_rater, strict=True):
            modes = expansion.modes
            prior_share = sd**-2 / modes.leniency_precision
            gradient += probability * (modes.leniency - expected_leniency) / sd**2
            precision += probability * (1 - prior_share) / sd**2
            with_residual = expansion.compute_hessian(POSITION, RESIDUAL) * modes.coupling
            with_rater = expansion.compute_hessian(POSITION, RATER) - with_residual
            by_position = by_position + (probability * prior_share)[layout.rater] * with_rater
        target, gradient = _get_rated_targets(layout), weights.T @ gradient
        return cls(
            layout,
            point,
            gradient - layout.selection_centre * gradient.sum(),
            weights.power(2).T @ precision,
            np.bincount(target, weights[layout.rater, target] * by_position, weights.shape[1]).astype(float),
        )

    def build_approximation(
        self, effect_data: dict[str, np.ndarray], score: Floats, weight: Floats
    ) -> dict[str, np.ndarray]:
        """Return the Stan data for selection, and the arrays of `effect_data` that selection changes.

        `score` and `weight` are the slope and the curvature of each rating's log likelihood in its position.
        """
        point, levels = self.point, self.layout.get_level_slice("target")
        slope, effects = point.selection_coefficients[0], point.effects[levels]
        remainder = point.selection - slope * effects
        level_precision = effect_data["level_precision"].copy()
        precision_times_mean = effect_data["level_precision_times_mean"].copy()
        # The target's precision has the finer effects integrated out, so the other derivatives need the same.
        total_weight = self._sum_by_target(weight)
        retained = level_precision[levels] / total_weight
        by_position = retained * self.by_position
        precision = np.maximum(self.precision - (1 - retained) * self.by_position**2 / total_weight, 1e-6)
        coupling = by_position + slope * precision
        added = np.maximum(slope * (by_position + coupling), -0.5 * level_precision[levels])
        level_precision[levels] += added
        precision_times_mean[levels] += slope * self.gradient + added * effects + coupling * remainder

        prior_precision = point.sd_effects[self.layout.effect_names.index("target")] ** -2
        target_precision = level_precision[levels] + prior_precision
        target_gradient = retained * self._sum_by_target(score) + slope * self.gradient - prior_precision * effects
        marginal = np.maximum(precision - coupling**2 / target_precision, 0.01 * precision)
        return {
            "selection_precision": marginal,
            "selection_precision_times_mean": (
                marginal * remainder + self.gradient - coupling * target_gradient / target_precision
            ),
            "target_by_selection": coupling,
            "level_precision": level_precision,
            "level_precision_times_mean": precision_times_mean,
        }

    def _sum_by_target(self, values: Floats) -> Floats:
        return np.bincount(_get_rated_targets(self.layout), values, len(self.gradient)).astype(float)


def _get_rated_targets(layout: RatingLayout) -> Ints:
    """Return each rating's target, counted from 0."""
    return np.asarray(layout.level[layout.effect_names.index("target")] - layout.get_level_slice("target").start)
