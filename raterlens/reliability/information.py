"""The Fisher information of a questionnaire about a rating's position, and the resulting item error."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from raterlens.arrays import Floats
from raterlens.models.parameters import POSITION, RESIDUAL, Parameters
from raterlens.models.posterior import Posterior
from raterlens.models.responses import build_response_table, compute_item_information

# Quasi-Monte Carlo points for the quantiles of a rating's position, leniency and residual.
_POINT_COUNT = 128
_UNIFORM = qmc.Sobol(3, scramble=False).random(_POINT_COUNT) + 0.5 / _POINT_COUNT
_NORMAL = ndtri(_UNIFORM[:, 1:])


@dataclass(frozen=True)
class FisherInformation:
    """The Fisher information in all answers of a rating, shape (draw, class, quasi-Monte Carlo point)."""

    on_position: Floats
    on_both: Floats
    on_residual: Floats
    shares: Floats  # (draw, class)
    residual_variance: Floats  # (draw,)

    @classmethod
    def from_draws(cls, posterior: Posterior, draws: Parameters) -> "FisherInformation":
        """Return the information over the ratings of all targets."""
        return _compute_information(posterior, draws, posterior.layout.effect_names, [0.0])[0]

    @classmethod
    def compute_information_at_scores(
        cls, posterior: Posterior, draws: Parameters, scores: Sequence[float]
    ) -> list["FisherInformation"]:
        """Return the information over the ratings of a target with each of the latent `scores`."""
        return _compute_information(
            posterior, draws, [n for n in posterior.layout.effect_names if n != "target"], scores
        )

    def compute_item_error(self, length: float = 1.0) -> Floats:
        """Return the item error variance by draw, for a questionnaire that is `length` times as long.

        1 / (residual variance + item error) is the mean precision with which a rating measures its position, if the
        residual loads on the items as the position does.
        """
        information = length * self.on_position
        precision = information / (1 + self.residual_variance[:, None, None] * information)
        return self._invert_mean_precision(precision) - self.residual_variance

    def apply_effective_residual(self, components: dict[str, Floats]) -> dict[str, Floats]:
        """Return `components` with the residual variance reduced to the part that is confounded with position.

        In a mixture model the residual has separate loadings, so the answers partly distinguish it from the position.
        With equal loadings the whole residual is error.
        """
        if "residual" not in components:
            return components
        variance = self.residual_variance[:, None, None]
        precision = self.on_position - variance * self.on_both**2 / (1 + variance * self.on_residual)
        separable = self.residual_variance + self.compute_item_error() - self._invert_mean_precision(precision)
        return components | {"residual": np.maximum(components["residual"] - separable, 0)}

    def _invert_mean_precision(self, precision: Floats) -> Floats:
        """Return the reciprocal of the mean `precision` over points and classes, by draw."""
        return np.asarray(1 / np.maximum(np.sum(self.shares * precision.mean(axis=2), axis=1), 1e-9))


def _compute_information(
    posterior: Posterior, draws: Parameters, effect_names: Sequence[str], scores: Sequence[float]
) -> list[FisherInformation]:
    """Return the information at each of `scores` plus the effects in `effect_names`."""
    layout = posterior.layout
    answered_share = (layout.answers >= 0).mean(axis=0)
    reduced_layout = replace(layout, level=layout.level[[name in effect_names for name in layout.effect_names]])
    ranks = (_UNIFORM[:, POSITION] * layout.size).astype(int)
    sums = np.empty((len(scores), 3, len(draws), draws.class_count, _POINT_COUNT))
    sds_rater = np.sqrt(draws.sd_rater**2 + layout.compute_selection_variance(draws.selection)[:, None])
    for index in range(len(draws)):
        draw = draws[index]
        # Empirical quantiles of the positions: a variance estimated from two observers is dominated by the prior, and
        # normal quantiles with it would lie where the items have little information.
        positions = np.add.outer(scores, np.sort(reduced_layout.compute_positions(draw.effects))[ranks])
        position, residual = draw.loadings[POSITION], draw.loadings[RESIDUAL]
        products = answered_share * [position**2, position * residual, residual**2]
        for c, (thresholds, sd_rater) in enumerate(zip(draw.thresholds, sds_rater[index], strict=True)):
            eta = positions[..., None] * position + _NORMAL * [sd_rater, draw.sd_residual] @ draw.loadings[1:]
            by_item = compute_item_information(build_response_table(posterior.model.family, thresholds), np.vstack(eta))
            sums[:, :, index, c] = products @ by_item.reshape(eta.shape).mT
    residual_variance = draws.sd_residual**2 * layout.has_residual
    return [
        FisherInformation(on_position, on_both, on_residual, draws.shares, residual_variance)
        for on_position, on_both, on_residual in sums
    ]
