"""Exact leave-one-out ELPD by refitting, for units whose importance sampling is unreliable."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from arviz_stats.base import array_stats

from raterlens.arrays import Floats
from raterlens.data.ratings import MISSING
from raterlens.inference.engine import Engine
from raterlens.inference.quadrature.marginals import compute_marginals, get_loo_unit
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior

REFIT_DRAW_COUNT, MIN_REFIT_ESS = 2000, 400


@dataclass(frozen=True)
class ExactElpd:
    """The ELPD of one unit from a refit, with its Monte Carlo standard error."""

    elpd: float
    mcse: float


def compute_exact_elpd(
    engine: Engine, posterior: Posterior, unit: int, rng: np.random.Generator, temporary_directory: Path
) -> ExactElpd | None:
    """Refit `posterior` without `unit`, and return that unit's ELPD, or None if the refit does not converge.

    `unit` is the index of a rater, or of a rating in the layout's order.
    """
    layout = posterior.layout
    is_by_rater = get_loo_unit(posterior) == "rater"
    rater_rows = np.flatnonzero(layout.rater == (unit if is_by_rater else layout.rater[unit]))
    # Setting answers to missing keeps every effect in the model, so an effect with data from only this unit is drawn
    # from its prior.
    answers = layout.answers.copy()
    answers[rater_rows if is_by_rater else unit] = MISSING
    training = replace(posterior, layout=replace(layout, answers=answers))
    held_out = replace(posterior, layout=layout.select_ratings(rater_rows))
    column = 0 if is_by_rater else unit - rater_rows[0]

    def compute_log_likelihood(draws: Parameters) -> Floats:
        return compute_marginals(held_out, draws, lambda _: None).log_likelihood[None, :, column].astype(float)

    log_likelihood, _ = engine.refit(
        training, compute_log_likelihood, REFIT_DRAW_COUNT, MIN_REFIT_ESS, rng, temporary_directory
    )
    if log_likelihood is None:
        return None
    likelihood = np.exp(log_likelihood - log_likelihood.max())
    mcse = array_stats.mcse(likelihood, method="mean") / likelihood.mean()
    return ExactElpd(float(log_likelihood.max() + np.log(likelihood.mean())), float(mcse))
