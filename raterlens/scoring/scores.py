"""Each target's expected score from the whole rater population, and its decomposed difference from the raw mean."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from raterlens.arrays import Floats, Ints
from raterlens.data.ratings import Ratings
from raterlens.estimates import compute_interval_bounds
from raterlens.inference.quadrature.marginals import Marginals
from raterlens.models.parameters import POSITION, RATER, Parameters
from raterlens.models.posterior import Posterior
from raterlens.scoring.answer_curves import build_item_curves, compute_mean_answers
from raterlens.scoring.comparisons import compare_with_average
from raterlens.scoring.departments import build_department_columns
from raterlens.scoring.level_shares import compute_level_shares
from raterlens.scoring.variance_roles import get_variance_role

DECOMPOSITION_DRAW_COUNT = 40


def compute_raw_means(ratings: Ratings, groups: Ints | None = None) -> Floats:
    """Return the mean of all answers by target, or by `groups`, which has a code for each rating."""
    scores, groups = ratings.compute_scores(), ratings.target.codes if groups is None else groups
    return np.bincount(groups, np.nansum(scores, axis=1)) / np.bincount(groups, np.isfinite(scores).sum(axis=1))


class ScoreDecomposition(NamedTuple):
    """The intermediate scores between each target's raw mean and its adjusted score, shape (target,)."""

    from_own_raters: Floats
    at_average_covariates: Floats | None  # None unless scores remove a covariate


@dataclass(frozen=True)
class Scorer:
    """A calculator of latent and adjusted scores from the draws of one model."""

    posterior: Posterior
    fixed_facets: Sequence[str] = ()
    removed_covariates: Sequence[str] = ()  # held at their average

    def compute_latent_scores(self, draws: Parameters) -> Floats:
        """Return the latent scores, shape (draw, target).

        They include each target's mean interaction with the fixed facets, and the covariates that are not removed.
        """
        layout, target = self.posterior.layout, self.posterior.ratings.target.codes
        parts = [
            compute_level_shares(target, effect.codes) @ draws.effects[:, layout.get_level_slice(effect.name)].T
            for effect in self.posterior.effects
            if self.roles.get(effect.name) == "score"
        ]
        return np.asarray(np.transpose(sum(parts)) + self.compute_covariate_means(draws, target))

    def compute_covariate_means(self, draws: Parameters, groups: Ints) -> Floats:
        """Return the mean effect of the retained covariates in each of `groups`, shape (draw, group)."""
        means = compute_level_shares(groups, np.arange(len(groups))) @ self._retained_covariates
        return np.asarray(draws.effects[:, self.posterior.layout.coefficients] @ means.T)

    def compute_fixed_level(self, draws: Parameters) -> Floats:
        """Return the mean over all ratings of the effects whose variance role is "none", shape (draw,)."""
        layout = self.posterior.layout
        levels = layout.level[[self.roles[name] == "none" for name in layout.effect_names]]
        return np.asarray(draws.effects @ np.bincount(levels.ravel(), minlength=layout.effect_start[-1]) / layout.size)

    def compute_adjusted_scores(self, draws: Parameters, latent: Floats, conditioned_on: Sequence[str] = ()) -> Floats:
        """Return the expected mean answer at each `latent` score, shape (draw, target).

        The expectation is over the populations of raters, occasions and courses, except for the effects named in
        `conditioned_on`, which `latent` already includes.
        """
        layout = self.posterior.layout
        is_error = np.array(
            [
                self.roles[name] in ("relative", "absolute") and name not in conditioned_on
                for name in layout.effect_names
            ]
        )
        latent = latent + self.compute_fixed_level(draws)[:, None]
        error_variance = np.sum(draws.sd_effects[:, is_error] ** 2, axis=1)
        return compute_mean_answers(self.posterior, draws, latent.T, error_variance).T

    def decompose_scores(self, draws: Parameters, marginals: Marginals) -> ScoreDecomposition:
        """Return the predicted raw means at the observed covariates, and with `removed_covariates` at their mean."""
        predicted = self.predict_raw_means(draws, marginals, self.posterior.predictors.matrix)
        if not self.removed_covariates:
            return ScoreDecomposition(predicted, None)
        return ScoreDecomposition(predicted, self.predict_raw_means(draws, marginals, self._retained_covariates))

    def predict_raw_means(self, draws: Parameters, marginals: Marginals, covariates: Floats) -> Floats:
        """Return each target's expected mean answer, given its actual raters, items, courses and `covariates`.

        Interactions with the rater are treated as noise, so their sampling error counts towards "how_few".
        """
        layout, target = self.posterior.layout, self.posterior.ratings.target.codes[self.posterior.layout.row]
        answered, total, point = layout.answers >= 0, np.zeros(layout.size), draws.average_draws()
        is_noise = np.array(
            [self.roles[name] == "relative" and {"rater"} < set(name.split(":")) for name in layout.effect_names]
        )
        # At the posterior mean, with the uncertainty about position and leniency added to the noise.
        thinned_effects = draws.thin_draws(DECOMPOSITION_DRAW_COUNT).effects
        conditional_layout = replace(layout, level=layout.level[~is_noise], covariates=covariates[layout.row])
        position = conditional_layout.compute_positions(point.effects)
        variance = np.mean(
            [np.var(conditional_layout.compute_positions(effects) - position) for effects in thinned_effects]
        )
        variance += np.sum(point.sd_effects[is_noise] ** 2)
        noise = np.array([variance, 0, point.sd_residual**2]) @ point.loadings**2
        memberships = marginals.class_probabilities if layout.has_rater else np.tile(point.shares, (layout.size, 1))
        for c, probability in enumerate(memberships.T):
            for sign in (-1, 1):
                leniency = marginals.class_leniency[:, c] + sign * marginals.class_leniency_sd[:, c]
                eta = np.column_stack([position, leniency[layout.rater]]) @ point.loadings[[POSITION, RATER]]
                means = self._compute_item_means(point, c, eta, noise)
                total += probability[layout.rater] * np.sum(means, axis=1, where=answered) / 2
        return np.bincount(target, total) / np.bincount(target, answered.sum(axis=1))

    @cached_property
    def roles(self) -> dict[str, str]:
        """The variance role of each modelled effect."""
        fixed = set(self.fixed_facets)
        effects = (effect for effect in self.posterior.effects if effect.name in self.posterior.layout.effect_names)
        return {effect.name: get_variance_role(effect.name, effect.facets, fixed) for effect in effects}

    @property
    def _retained_covariates(self) -> Floats:
        predictors = self.posterior.predictors
        return predictors.matrix * [c.covariate not in self.removed_covariates for c in predictors.columns]

    def _compute_item_means(self, draw: Parameters, c: int, eta: Floats, noise_variance: Floats) -> Floats:
        """Return the expected answers in class `c` at `eta`, shape (row, item), plus noise of shape (item,)."""
        family, items = self.posterior.model.family, self.posterior.ratings.items
        curves = map(partial(build_item_curves, family), items, draw.thresholds[c][:, None], noise_variance[:, None])
        return np.hstack([curve.evaluate(eta[:, [index]]) for index, curve in enumerate(curves)])


def compute_local_reliability(latent: Floats) -> Floats:
    """Return one minus each score's posterior variance over the scores' total variance, shape (row,).

    `latent` has shape (draw, row). A common shift of all scores is no error. The mean of the result is the expected
    squared correlation of the posterior means with the true scores.
    """
    contrasts = latent - latent.mean(axis=1, keepdims=True)
    uncertainty = contrasts.var(axis=0)
    return np.asarray(1 - uncertainty / (uncertainty.mean() + contrasts.mean(axis=0).var()))


def build_targets_table(
    ratings: Ratings,
    latent: Floats,
    adjusted: Floats,
    decomposition: ScoreDecomposition,
    interval: float,
    which_courses: Floats | float = 0.0,
) -> pd.DataFrame:
    """Return the scores with their intervals, adjustment steps and comparisons, with one row per target.

    `latent` and `adjusted` have shape (draw, target). `which_courses` is from `compute_subject_adjustment`.
    """
    raw, adjusted_mean = compute_raw_means(ratings), adjusted.mean(axis=0)
    predicted_raw, at_average = decomposition
    who_rated = adjusted_mean - which_courses - (predicted_raw if at_average is None else at_average)
    # Without raters, sources and unanswered items, this step holds only the error of `from_own_raters`.
    missing_count = np.bincount(ratings.target.codes, np.sum(ratings.answers < 0, axis=1))
    numerical_error = who_rated * (missing_count == 0) * (not (ratings.rater or ratings.source))
    lower, upper = compute_interval_bounds(latent, interval)
    adjusted_lower, adjusted_upper = compute_interval_bounds(adjusted, interval)
    table = pd.DataFrame(
        {
            "target": ratings.target.labels,
            "ratings": ratings.target.counts,
            "raw_mean": raw,
            "adjusted_mean": adjusted_mean,
            "score": latent.mean(axis=0),
            "lower": lower,
            "upper": upper,
            "adjusted_lower": adjusted_lower,
            "adjusted_upper": adjusted_upper,
            "who_rated": who_rated - numerical_error,
            "how_few": predicted_raw - raw + numerical_error,
            "which_courses": which_courses,
            **({} if at_average is None else {"circumstances": at_average - predicted_raw}),
            "local_reliability": np.maximum(compute_local_reliability(latent), 0),
        }
    ).join(compare_with_average(adjusted, ratings.items[0].direction, interval))
    return table.join(build_department_columns(ratings, adjusted, interval)) if ratings.department else table
