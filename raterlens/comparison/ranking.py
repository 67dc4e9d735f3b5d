"""Rank usable models by ELPD and recommend one."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Literal

from pydantic import BaseModel

from raterlens.arrays import Floats
from raterlens.comparison.loo import compute_total_and_se
from raterlens.messages import Message


class Recommendation(Message):
    """The reason for recommending `model`. `best` has the highest ELPD, if the models were compared.

    The codes are stored; "converged" in them means usable.
    """

    code: Literal[
        "not_yet_compared",
        "no_converged_model",
        "simplest_without_comparison",
        "only_converged_model",
        "simplest_near_best",
        "best_and_simplest",
        "clearly_best",
    ]
    model: str | None = None
    best: str | None = None


class RankedModel(BaseModel):
    """A model's paired differences in ELPD, with their standard errors; None for the best model."""

    model: str
    to_previous: float | None = None
    to_previous_se: float | None = None
    to_best: float | None = None
    to_best_se: float | None = None

    @property
    def is_within_two_se_of_best(self) -> bool:
        return self.to_best is None or self.to_best_se is None or -self.to_best <= 2 * self.to_best_se


def rank_models(elpd: Mapping[str, Floats]) -> list[RankedModel]:
    """Rank the models by total ELPD, best first. `elpd` has each model's pointwise values for the same units."""
    names = sorted(elpd, key=lambda name: -elpd[name].sum())
    ranking = [RankedModel(model=names[0])]
    for previous, name in pairwise(names):
        step, step_se = compute_total_and_se(elpd[name] - elpd[previous])
        gap, gap_se = compute_total_and_se(elpd[name] - elpd[names[0]])
        ranking.append(
            RankedModel(model=name, to_previous=step, to_previous_se=step_se, to_best=gap, to_best_se=gap_se)
        )
    return ranking


def recommend_model(ranking: list[RankedModel], p_true: Mapping[str, int]) -> tuple[str, Recommendation]:
    """Return the model with the fewest parameters within two standard errors of the best, and the reason.

    `p_true` has each model's number of free parameters. Ties are broken by the higher ELPD.
    """
    best = ranking[0].model
    candidates = [row.model for row in ranking if row.is_within_two_se_of_best]
    model = min(candidates, key=lambda name: p_true[name])
    if len(ranking) == 1:
        return model, Recommendation(code="only_converged_model", model=model, best=best)
    if model != best:
        return model, Recommendation(code="simplest_near_best", model=model, best=best)
    code: Literal["best_and_simplest", "clearly_best"] = "best_and_simplest" if len(candidates) > 1 else "clearly_best"
    return model, Recommendation(code=code, model=model, best=best)
