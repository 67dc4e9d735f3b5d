"""The estimands of a research question, as linear combinations of a model's coefficients."""

from collections.abc import Iterator, Sequence

import numpy as np

from raterlens.arrays import Floats
from raterlens.models.layout import RatingLayout
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior
from raterlens.models.predictors import PredictorColumn, Predictors
from raterlens.models.pupil_design import PupilDesign
from raterlens.research.answers import Estimand, round_to_preferred_number
from raterlens.research.questions import Contrast
from raterlens.research.reference_levels import require_levels


def compute_effect_draws(
    posterior: Posterior, draws: Parameters, contrasts: Sequence[Contrast]
) -> dict[Estimand, Floats]:
    """Return the draws of each covariate effect on the latent score, then of each effect on the pupils' outcome."""
    on_outcome = compute_pupil_draws(posterior.layout, posterior.pupils, draws) if posterior.pupils else {}
    return compute_covariate_draws(posterior, draws, contrasts) | on_outcome


def compute_covariate_draws(
    posterior: Posterior, draws: Parameters, contrasts: Sequence[Contrast]
) -> dict[Estimand, Floats]:
    coefficients = draws.effects[:, posterior.layout.coefficients]
    return {
        estimand: coefficients @ weights for estimand, weights in list_contrast_weights(posterior.predictors, contrasts)
    }


def compute_pupil_draws(layout: RatingLayout, pupils: PupilDesign, draws: Parameters) -> dict[Estimand, Floats]:
    """Return the draws of each effect on the pupils' outcome, in the outcome's units."""
    # Slopes are per standard deviation of the sampled targets, as for sum scores. The posterior of the population
    # standard deviation is right-skewed, which would add a few percent to every slope.
    sample_sd = draws.effects[:, layout.get_level_slice("target")].std(axis=1, ddof=1)
    sd_ratio = sample_sd / draws.sd_effects[:, layout.target_effect_indices[0]]
    regression = draws.regression[:, :-2].copy()
    regression[:, pupils.fixed.shape[1] :] *= sd_ratio[:, None]
    return compute_outcome_draws(pupils, regression)


def compute_outcome_draws(pupils: PupilDesign, coefficients: Floats) -> dict[Estimand, Floats]:
    """Return the draws of each estimand of the pupils' regression.

    `coefficients` has shape (draw, coefficient), with the design's fixed columns and then its moderators.
    """
    main, slope, interactions = np.split(
        pupils.unit * coefficients[:, 1:], len(pupils.predictors.columns) + np.arange(2), axis=1
    )
    effects = {Estimand(outcome=pupils.name, times_score=True): slope[:, 0]}
    for estimand, weights in list_contrast_weights(pupils.predictors):
        effects[estimand.model_copy(update={"outcome": pupils.name})] = main @ weights
        if weights[pupils.moderator_indices].any():
            interaction = estimand.model_copy(update={"outcome": pupils.name, "times_score": True})
            effects[interaction] = interactions @ weights[pupils.moderator_indices]
    return effects


def list_contrast_weights(
    predictors: Predictors, contrasts: Sequence[Contrast] = ()
) -> Iterator[tuple[Estimand, Floats]]:
    """Yield each estimand with its weights on the columns of `predictors`.

    For a categorical covariate without an entry in `contrasts`, each level is compared with the first.
    """
    levels_by_covariate = {covariate.name: covariate.levels for covariate in predictors.covariates}
    for contrast in contrasts:
        require_levels(
            contrast.covariate, contrast.plus + contrast.minus, levels_by_covariate.get(contrast.covariate, ())
        )
    for name, levels in levels_by_covariate.items():
        if not levels:
            slope = [(c.covariate == name) / c.unit for c in predictors.columns]
            yield Estimand(covariate=name), np.array(slope)
        default_contrasts = [Contrast(covariate=name, plus=(level,), minus=levels[:1]) for level in levels[1:]]
        for contrast in [each for each in contrasts if each.covariate == name] or default_contrasts:
            weights = [_compute_contrast_weight(contrast, column) for column in predictors.columns]
            yield Estimand(**contrast.model_dump()), np.array(weights)


def get_covariate_step(predictors: Predictors, estimand: Estimand) -> float:
    """Return the standard deviation of a numeric covariate, or 1 for any other estimand."""
    return next((column.unit for column in predictors.columns if column.covariate == estimand.covariate), 1.0)


def choose_compared_values(predictors: Predictors, estimand: Estimand) -> tuple[float, float] | None:
    """Return two values of the covariate of `estimand` near its mean, about one sd apart; None unless it is numeric.

    Their distance is at least the smallest gap between observed values, so a covariate coded 0 and 1 gives 0 and 1.
    """
    covariate = next((each for each in predictors.covariates if each.name == estimand.covariate), None)
    if covariate is None or covariate.levels:
        return None
    values = covariate.values[~np.isnan(covariate.values)]
    step = max(round_to_preferred_number(values.std()), np.diff(np.unique(values)).min())
    lower = np.clip(np.floor(values.mean() / step) * step, values.min(), values.max() - step)
    return float(lower), float(lower + step)


def _compute_contrast_weight(contrast: Contrast, column: PredictorColumn) -> float:
    if column.covariate != contrast.covariate:
        return 0.0
    return (column.level in contrast.plus) / len(contrast.plus) - (column.level in contrast.minus) / len(contrast.minus)
