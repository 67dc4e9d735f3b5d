"""Reliability and agreement of the data as collected, for any unbalanced design.

Reliability is one minus the ratio of the targets' posterior to their prior variance (equation 5 of Glas, Jorgensen and
ten Hove), in a Gaussian approximation for each draw.
"""

from collections.abc import Set
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import helmert
from scipy.sparse.linalg import LinearOperator, cg

from raterlens.arrays import Floats
from raterlens.data.effects import Effect
from raterlens.models.layout import RatingLayout
from raterlens.models.parameters import Parameters
from raterlens.scoring.level_shares import build_indicator_matrix, compute_level_shares
from raterlens.scoring.variance_roles import Coefficients, VarianceRole, compute_coefficients, get_variance_role

MAX_EXACT_TARGET_COUNT = 40  # with more, a few random contrasts estimate the mean variance to about 0.1%


@dataclass(frozen=True)
class SelectionDraws:
    """The part of the raters' effects that is due to their selection of targets."""

    weights: sparse.csr_array  # (rater, target)
    coefficients: Floats  # (draw, 2): slope and sd
    variance: Floats  # (draw,), which the rater's variance component includes

    @classmethod
    def from_draws(cls, layout: RatingLayout, draws: Parameters) -> "SelectionDraws | None":
        """Return the selection in `draws`, or None if `layout` has none."""
        if not layout.has_selection:
            return None
        variance = layout.compute_selection_variance(draws.selection)
        return cls(layout.selection_weights, draws.selection_coefficients, variance)


class CollectedDesign:
    """The observed design as a linear mixed model with the random `effects` and the `fixed` facets."""

    def __init__(self, effects: list[Effect], fixed: Set[str]) -> None:
        self._effects = effects
        self._roles = {effect.name: get_variance_role(effect.name, effect.facets, fixed) for effect in effects}
        target = next(effect.codes for effect in effects if effect.name == "target")
        shares = {effect.name: compute_level_shares(target, effect.codes) for effect in effects}
        # The reciprocal of the effective number of an effect's levels in the mean of all ratings.
        self._inverse_counts = {
            effect.name: np.sum((np.bincount(effect.codes) / len(target)) ** 2) for effect in effects
        }
        self._score_weights = {name: share.power(2).sum() / share.shape[0] for name, share in shares.items()}

        # The last column is the intercept, which has a flat prior.
        incidence = sparse.hstack(
            [*(build_indicator_matrix(effect.codes).T for effect in effects), np.ones((len(target), 1))]
        )
        self._gram_matrix = sparse.csr_array(incidence.T @ incidence)
        # Contrasts, because a common shift of all scores does not contribute to the relative error.
        target_count = int(target.max()) + 1
        if target_count <= MAX_EXACT_TARGET_COUNT:
            contrasts = helmert(target_count).T
        else:
            contrast_count = int(np.clip(4000 / target_count, 4, 32))
            contrasts = np.random.default_rng(0).choice([-1.0, 1.0], (target_count, contrast_count))
            contrasts -= contrasts.mean(axis=0)
        score_contrasts = [share.T @ contrasts * (self._roles[name] == "score") for name, share in shares.items()]
        self._contrasts = np.vstack([*score_contrasts, np.zeros(contrasts.shape[1])])
        self._contrast_squares = np.sum(self._contrasts[:-1] ** 2, axis=1)

    def compute_coefficients(
        self, components: dict[str, Floats], item_error: Floats, selection: SelectionDraws | None = None
    ) -> Coefficients:
        """Return reliability and agreement by draw, from variance `components` and `item_error`, shape (draw,).

        Agreement adds the error that all scores share; reliability already includes the error of individual scores.
        Without `selection`, the raters' effects are independent of the targets that they rated.
        """
        noise = np.maximum(components.get("residual", 0) + item_error, 1e-6)
        variances = np.column_stack([components[effect.name] for effect in self._effects])
        by_draw = [self._compute_reliability(variances[d], noise[d], selection, d) for d in range(len(noise))]
        reliability = np.maximum(by_draw, 1e-9)
        score = sum(
            components[name] * self._score_weights[name] for name, role in self._roles.items() if role == "score"
        )
        parts: list[tuple[VarianceRole, Floats]] = [("score", np.asarray(score))]
        parts += [("relative", score * (1 / reliability - 1))]
        parts += [
            (role, components[name] * self._inverse_counts[name])
            for name, role in self._roles.items()
            if role == "absolute"
        ]
        return compute_coefficients(parts)

    def _compute_reliability(
        self, variances: Floats, noise: float, selection: SelectionDraws | None, draw_index: int
    ) -> float:
        """Return the reliability for one draw of the effects' `variances` and the residual variance `noise`."""
        prior = np.repeat(variances, [effect.size for effect in self._effects])
        precision, prior_precision, contrasts = self._gram_matrix / noise, np.append(1 / prior, 0), self._contrasts
        deviations = sparse.csr_array((0, len(contrasts)))
        if selection:
            # The raters' prior is `deviations.T @ deviations`, and selection's standardised remainders are appended.
            raters, target_count = self._get_level_slice("rater"), selection.weights.shape[1]
            sd_rater = np.sqrt(prior[raters.start] - selection.variance[draw_index])
            deviations = self._build_rater_deviations(selection.weights, *selection.coefficients[draw_index]) / sd_rater
            prior_precision[raters] = 0
            prior_precision = np.append(prior_precision, np.ones(target_count))
            contrasts = np.pad(contrasts, [(0, target_count), (0, 0)])
            precision.resize(len(contrasts), len(contrasts))
        precision = precision + sparse.diags_array(prior_precision)
        # Jacobi preconditioning: scale to a unit diagonal.
        scale = (precision.diagonal() + deviations.power(2).sum(axis=0)) ** -0.5
        precision.data *= np.repeat(scale, np.diff(precision.indptr)) * scale[precision.indices]
        deviations.data *= scale[deviations.indices]
        transposed, scaled_contrasts = deviations.T, np.ravel(contrasts * scale[:, None])

        def multiply_by_precision(flat: Floats) -> Floats:
            vectors = flat.reshape(contrasts.shape)
            product = precision @ vectors
            return np.ravel(product + transposed @ (deviations @ vectors) if selection else product)

        # Conjugate gradients, since crossed effects cause fill-in in a factorisation. All contrasts form one system.
        # The error of their variances is of the order of the tolerance squared.
        operator = LinearOperator((contrasts.size,) * 2, multiply_by_precision, dtype=float)
        posterior_variance = scaled_contrasts @ cg(operator, scaled_contrasts, rtol=3e-3)[0]
        return float(1 - posterior_variance / (prior @ self._contrast_squares))

    def _build_rater_deviations(self, weights: sparse.csr_array, slope: float, sd: float) -> sparse.csr_array:
        """Return the map from all levels, the intercept and selection's remainders to leniency minus its prior mean.

        Selection is not centred here, which would make the map dense and affects only one of its dimensions.
        """
        (rater_count, target_count), level_count = weights.shape, len(self._contrasts)
        size = level_count + target_count
        rater_effects = sparse.eye_array(rater_count, size, k=self._get_level_slice("rater").start)
        target_effects = sparse.eye_array(target_count, size, k=self._get_level_slice("target").start)
        remainders = sparse.eye_array(target_count, size, k=level_count)
        return sparse.csr_array(rater_effects - weights @ (slope * target_effects + sd * remainders))

    def _get_level_slice(self, name: str) -> slice:
        index = [effect.name for effect in self._effects].index(name)
        start = sum(effect.size for effect in self._effects[:index])
        return slice(start, start + self._effects[index].size)
