"""The latent score as an outcome of covariates, and as a predictor of pupils' outcomes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from raterlens.arrays import Floats
from raterlens.estimates import Estimate
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior
from raterlens.models.pupil_design import PupilDesign
from raterlens.research.answers import EffectEstimate, PupilRegression, scale_estimate
from raterlens.research.effects import (
    choose_compared_values,
    compute_covariate_draws,
    compute_outcome_draws,
    compute_pupil_draws,
    get_covariate_step,
)
from raterlens.research.questions import Contrast
from raterlens.research.sum_scores import regress_on_sum_scores
from raterlens.scoring.scores import Scorer


def estimate_covariate_effects(
    scorer: Scorer, draws: Parameters, contrasts: Sequence[Contrast], interval: float
) -> list[EffectEstimate]:
    """Summarize each covariate's effect on the latent score, and on the mean answer of an average target."""
    posterior, layout = scorer.posterior, scorer.posterior.layout
    sd_target = draws.sd_effects[:, layout.effect_names.index("target")]
    effect_draws = compute_covariate_draws(posterior, draws, contrasts)
    if not effect_draws:
        return []
    values = np.column_stack(list(effect_draws.values()))
    steps = np.array([get_covariate_step(posterior.predictors, quantity) for quantity in effect_draws])
    # The change in an average target's mean answer over a typical step, centred on that target.
    # It uses every draw, so that its interval excludes zero exactly when the latent one does.
    half_change = values * steps / 2
    higher, lower = np.split(scorer.compute_adjusted_scores(draws, np.hstack([half_change, -half_change])), 2, axis=1)
    on_scale = [Estimate.from_draws(points, interval) for points in ((higher - lower) / steps).T]
    return [
        EffectEstimate(
            quantity=quantity,
            step=step,
            compared_values=choose_compared_values(posterior.predictors, quantity),
            on_scale=points,
            better_by=scale_estimate(points, posterior.ratings.items[0].direction),
            **_summarize_effect(column, sd_target, interval),
        )
        for quantity, step, column, points in zip(effect_draws, steps, values.T, on_scale, strict=True)
    ]


def summarize_pupil_regression(
    posterior: Posterior, pupils: PupilDesign, draws: Parameters, interval: float, rng: np.random.Generator
) -> PupilRegression:
    """Summarize the joint regression of the pupils' outcome, and the same regression on sum scores."""
    naive = compute_outcome_draws(pupils, regress_on_sum_scores(posterior.ratings, pupils, rng))
    joint = compute_pupil_draws(posterior.layout, pupils, draws)
    between, within = pupils.unit * draws.regression[:, -2:].T
    slope = next(iter(joint.values()))
    return PupilRegression(
        outcome=pupils.name,
        pupils=len(pupils.target),
        targets=len(set(pupils.target)),
        effects=[
            EffectEstimate(
                quantity=quantity,
                step=get_covariate_step(pupils.predictors, quantity),
                compared_values=choose_compared_values(pupils.predictors, quantity),
                from_sum_scores=Estimate.from_draws(naive[quantity], interval),
                **_summarize_effect(values, pupils.unit, interval),
            )
            for quantity, values in joint.items()
        ],
        sd_between=Estimate.from_draws(between, interval),
        sd_within=Estimate.from_draws(within, interval),
        icc=Estimate.from_draws(between**2 / (between**2 + within**2), interval),
        explained_between=Estimate.from_draws(slope**2 / (slope**2 + between**2), interval),
    )


def _summarize_effect(values: Floats, sd: Floats | float, interval: float) -> dict[str, Any]:
    return {
        "estimate": Estimate.from_draws(values, interval),
        "standardised": Estimate.from_draws(values / sd, interval),
        "p_positive": np.mean(values > 0),
    }
