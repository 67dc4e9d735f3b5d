"""Search for the cheapest design that reaches a target reliability or agreement."""

import math
from collections.abc import Collection
from dataclasses import asdict
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from raterlens.arrays import Flags, Floats
from raterlens.data.facet_nouns import FacetNouns
from raterlens.data.rater_threshold import RaterThreshold
from raterlens.estimates import Estimate
from raterlens.messages import Message
from raterlens.reliability.dstudy import MAX_FACET_COUNT, DStudy, DStudyPrediction, Plan
from raterlens.reliability.search import find_minima

CountGrid = dict[str, float | Floats]  # counts by facet, as numbers or (design, 1) arrays


class DesignGoal(RaterThreshold):
    """The value that a coefficient must reach, with the costs to minimise."""

    model_config = ConfigDict(extra="forbid")

    value: float = Field(0.8, gt=0, lt=1, description="What the coefficient's posterior median must reach.")
    coefficient: Literal["reliability", "agreement"] = Field("reliability", description="The coefficient of the goal.")
    costs: dict[str, Annotated[float, Field(ge=0, le=1e9)]] = Field(
        {},
        description="Per 'rating', per 'answer', and per rater, occasion, course or item of a target. "
        "Without any, each rating costs 1. The number of items varies only if items or answers have a cost.",
    )


class FacetCount(BaseModel):
    """The number of levels of `facet` within each level of `per`, or in total if `per` is None."""

    facet: str
    count: int
    per: str | None


class SearchOutcome(Message):
    """The outcome of the search for the cheapest design."""

    code: Literal["design_cheapest", "design_unproven", "design_unreleasable", "goal_unreachable"]
    coefficient: Literal["reliability", "agreement"]
    goal: float
    min_raters: FacetCount
    design: list[FacetCount]  # empty if there is no feasible design
    estimate: Estimate  # of the coefficient: for `design`, or else for the largest design that was searched
    target_word: str
    rater_word: str


class CheapestDesign(BaseModel):
    """The cheapest design that reaches a goal."""

    sentence: str  # `outcome` in the language that was active during the search
    outcome: SearchOutcome | None = Field(None, exclude=True)
    prediction: DStudyPrediction | None = None  # None if no design reaches the goal
    cost: float | None = None  # per target
    probability: float | None = None  # posterior probability that the design reaches the goal


def cheapest_design(
    study: DStudy,
    goal: DesignGoal,
    plan: Plan,
    words: FacetNouns | None = None,
    *,
    vary: Collection[str] = (),
    named_raters: bool = False,
) -> CheapestDesign:
    """Return the cheapest design whose posterior median reaches `goal` and that could be released.

    Counts up to MAX_FACET_COUNT are searched; if the search ends early, `outcome.code` is "design_unproven". Ties in
    cost are broken by the fewest answers, and then by the highest coefficient.

    Parameters
    ----------
    study
        The variance components, from `Results.dstudy` or `classical_analysis`.
    goal
        The coefficient, the value that it must reach, and the costs.
    plan
        Its counts and its fixed facets are held constant.
    words
        The nouns for target and rater in `CheapestDesign.sentence`.
    vary
        Facets that are searched although `plan` has a count for them.
    named_raters
        Whether the raters are named observers, to whom `goal.minimum_raters` does not apply.

    Returns
    -------
    CheapestDesign
        Its `prediction`, `cost` and `probability` are None if no design is feasible; `outcome.code` says why.

    Raises
    ------
    InputError
        If a cost or the plan names a facet that cannot be planned.
    """
    words, min_raters = words or FacetNouns(), goal.get_min_raters(named_raters)
    costs = goal.costs if any(goal.costs.values()) else {"rating": 1.0}
    study.require_facets([*plan.counts, *(name for name in costs if name not in ("rating", "answer", *study.held))])
    held = {*plan.counts}.difference(vary).union(study.fixed if plan.fixed is None else plan.fixed)
    held |= set() if costs.get("answer") or costs.get("item") else {"item"}
    counts = study.counts | plan.counts
    start = np.maximum(np.round(np.array([*counts.values()], dtype=float)), 1)
    is_held = np.isin([*counts], [*held])
    lower, upper = np.where(is_held, start, 1), np.where(is_held, start, MAX_FACET_COUNT)

    def to_grid(points: Floats) -> CountGrid:
        return study.add_held_counts(dict(zip(counts, np.atleast_2d(points).T[:, :, None], strict=True)))

    def predict_draws(points: Floats) -> Floats:
        return np.asarray(getattr(study.compute_coefficients(plan, to_grid(points)), goal.coefficient))

    def is_feasible(points: Floats) -> Flags:
        is_releasable = np.ravel(_count_course_raters(study, to_grid(points))) >= min_raters
        return np.asarray(is_releasable & (np.median(predict_draws(points), axis=1) >= goal.value))

    def compute_costs(points: Floats) -> Floats:
        grid = to_grid(points)
        answer_counts = _compute_cost(study, grid, {"answer": 1})
        # Rounded, so that floating-point error does not break a tie.
        return np.column_stack(np.broadcast_arrays(_compute_cost(study, grid, costs), answer_counts)).round(9)

    def build_result(code: str, point: Floats, design: list[FacetCount], **fields: Any) -> CheapestDesign:
        outcome = SearchOutcome(
            code=code,
            coefficient=goal.coefficient,
            goal=goal.value,
            min_raters=FacetCount(facet="rater", count=min_raters, per=_get_release_unit(study)),
            design=design,
            estimate=Estimate.from_draws(np.ravel(predict_draws(point)), study.interval),
            **asdict(words),
        )
        return CheapestDesign(sentence=str(outcome), outcome=outcome, **fields)

    if np.median(predict_draws(upper)) < goal.value:
        return build_result("goal_unreachable", upper, [])
    if not is_feasible(upper[None])[0]:
        return build_result("design_unreleasable", upper, [])

    minima, is_proven = find_minima(lower, upper, np.minimum(start, upper), is_feasible, compute_costs)
    point = minima[np.argmax(np.median(predict_draws(minima), axis=1))]
    prediction = study.predict(plan.with_counts(dict(zip(counts, point.tolist(), strict=True))))
    design = [
        FacetCount(facet=name, count=round(float(count)), per=next(reversed(study.within.get(name, [])), None))
        for name, count in study.add_held_counts(prediction.counts).items()
    ]
    code = "design_cheapest" if is_proven else "design_unproven"
    cost, probability = compute_costs(point)[0, 0], np.mean(predict_draws(point) >= goal.value)
    return build_result(code, point, design, prediction=prediction, cost=cost, probability=probability)


def _count_course_raters(study: DStudy, grid: CountGrid) -> Floats:
    """Return the number of distinct raters of one target in one course and term, as the gate counts them."""
    outer = [name for name in study.within.get("rater", []) if name not in ("course", "term")]
    return np.asarray(grid["rater"] * math.prod(grid[name] for name in outer)).round(6)


def _get_release_unit(study: DStudy) -> str:
    """Return the unit to which the minimum rater count applies: "course", else "term", else "target"."""
    return next((name for name in ("course", "term") if name in study.within), "target")


def _compute_cost(study: DStudy, grid: CountGrid, costs: dict[str, float]) -> Floats:
    """Return the cost per target of each design in `grid`, shape (design, 1)."""
    level_counts = {
        name: count * math.prod(grid[outer] for outer in study.within.get(name, [])) for name, count in grid.items()
    }
    units = level_counts | {"rating": study.count_ratings(grid), "answer": study.count_ratings(grid) * grid["item"]}
    return np.asarray(sum(cost * units[name] for name, cost in costs.items()))
