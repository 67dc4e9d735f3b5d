"""Classical generalizability theory and intraclass correlations (ICCs) of the observed scores, without a model fit."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, Field

from raterlens.arrays import Floats, Ints
from raterlens.data.effects import Effect, compute_joint_codes, derive_effects, has_linked_raters
from raterlens.data.ratings import Ratings
from raterlens.reliability.dstudy import DStudy, Plan, VarianceComponent
from raterlens.reliability.henderson import AnswerGrouping, HendersonEstimator
from raterlens.reliability.limitations import MAX_INTERVAL_WIDTH, Limitation, find_single_level_limitations

# The number of bootstrap samples falls with the number of answers, which bounds the run time.
BOOTSTRAP_ANSWER_COUNT, MIN_SAMPLE_COUNT, MAX_SAMPLE_COUNT = 2_000_000, 20, 200
TAIL_PROBABILITY = 0.05
MIN_REPLICATED_TARGETS = 20  # with fewer, the variance between a target's courses has a relative error above 1/3
ZERO_VARIANCE = 1e-12  # smaller estimates are rounding error


class ClassicalSummary(BaseModel):
    """Variance components and coefficients of the raw means."""

    variance_components: dict[str, float] = Field(description="Negative estimates count as 0.")
    undetermined_components: list[str] = Field(description="Truncated at 0, or confounded with another.")
    reliability: float | None = Field(description="Null if the target's variance is undetermined.")
    agreement: float | None
    reliability_range: tuple[float, float] | None = Field(description="The central 90% bootstrap interval.")
    limitations: list[Limitation]
    icc: dict[str, float]  # of the ratings' means: ICC1 to ICC3, and ICC1k and so on for a target's mean

    @property
    def is_determined(self) -> bool:
        """Whether `reliability_range` is set and at most MAX_INTERVAL_WIDTH wide."""
        bounds = self.reliability_range
        return bounds is not None and bounds[1] - bounds[0] <= MAX_INTERVAL_WIDTH


class ClassicalAnalysis(ClassicalSummary):
    """A `ClassicalSummary` with the D-study of its variance components."""

    dstudy: DStudy | None  # None without a reliability


def classical_analysis(ratings: Ratings, fixed: Sequence[str] = ()) -> ClassicalAnalysis | None:
    """Estimate variance components by Henderson's method I, and derive reliability, agreement and ICCs.

    Parameters
    ----------
    ratings
        The ratings of one scale.
    fixed
        The facets whose levels are all the levels of interest. Items are a facet here, so "item" is allowed.

    Returns
    -------
    ClassicalAnalysis or None
        None if the design confounds targets with error. `reliability`, `agreement` and `dstudy` are None if the
        target's variance is undetermined, and `limitations` then has the cause.

    Raises
    ------
    InputError
        If `fixed` names a facet that the data lack or that cannot be fixed.
    """
    ratings = ratings.select_scored()
    scores, effects = ratings.compute_scores(), derive_effects(ratings).included
    groupings, supported = _build_groupings(ratings, effects), [effect.name for effect in effects]
    has_contrasts = ratings.target.size > 1 and any(grouping.name == "target" for grouping in groupings)
    estimator = HendersonEstimator.from_design(np.isfinite(scores), groupings) if has_contrasts else None
    if estimator is None:
        return None
    estimates = estimator.estimate_variances(scores)
    variances = np.where(estimates > ZERO_VARIANCE, estimates, 0)
    sample_count = int(np.clip(BOOTSTRAP_ANSWER_COUNT / scores.size, MIN_SAMPLE_COUNT, MAX_SAMPLE_COUNT))
    samples = estimator.simulate_estimates(variances, sample_count, np.random.default_rng(0))

    def list_components(draws: Floats) -> list[VarianceComponent]:
        pairs = zip(groupings, np.maximum(draws, 0).T.tolist(), strict=True)
        return [
            VarianceComponent(name=grouping.name, facets=sorted(grouping.facets), variance=values)
            for grouping, values in pairs
        ]

    study = DStudy.from_design(ratings, list_components(variances[None]), fixed, supported, corrected=False)
    study.require_facets(fixed)
    resampled = DStudy(**dict(study) | {"components": list_components(samples)}).predict(Plan()).reliability
    collected = study.predict(Plan())
    limitation, undetermined = _check_separation(ratings, groupings, variances, samples, fixed)
    has_reliability = "target" not in undetermined
    limitations = [limitation] if limitation else []
    if has_reliability:
        limitations += find_single_level_limitations(study)
    return ClassicalAnalysis(
        variance_components={grouping.name: value for grouping, value in zip(groupings, variances, strict=True)},
        undetermined_components=undetermined,
        reliability=collected.reliability.mean if has_reliability else None,
        agreement=collected.agreement.mean if has_reliability else None,
        reliability_range=(resampled.lower, resampled.upper) if has_reliability else None,
        limitations=limitations,
        icc=_compute_iccs(ratings, scores),
        dstudy=study if has_reliability else None,
    )


def _check_separation(
    ratings: Ratings, groupings: list[AnswerGrouping], variances: Floats, samples: Floats, fixed: Sequence[str]
) -> tuple[Limitation | None, list[str]]:
    """Return the limitation of the target's variance estimate, if any, and the undetermined components.

    `variances` are truncated at zero; their bootstrap `samples`, shape (sample, grouping), are not.
    """
    names = [grouping.name for grouping in groupings]
    truncated = [name for name, variance in zip(names, variances, strict=True) if not variance]
    target = names.index("target")
    # Courses, occasions or terms nested in the target, whose variance may be confounded with the target's.
    nested = {
        index: min(facets)
        for index, grouping in enumerate(groupings)
        if "target" in grouping.facets
        and grouping.facets.isdisjoint({"rater", "rating", "item"})
        and (facets := set(grouping.name.split(":")).difference(["target", *fixed]))
    }
    limitation = None
    if nested:
        index = max(nested, key=lambda index: variances[index])
        cells = compute_joint_codes([ratings.target.codes, groupings[index].codes])
        first_rows = np.unique(cells, return_index=True)[1]
        replicated_count = int(np.sum(np.bincount(ratings.target.codes[first_rows]) > 1))
        has_few_replicates = replicated_count < min(MIN_REPLICATED_TARGETS, ratings.target.size / 2)
        parameters = {"facet": nested[index], "replicated_count": replicated_count if has_few_replicates else None}
        target_lower, sum_lower = (
            np.quantile(samples[:, columns].sum(axis=1), TAIL_PROBABILITY) for columns in ([target], [target, index])
        )
        if sum_lower > 0 and ("target" in truncated or (has_few_replicates and target_lower <= 0)):
            undetermined = list(dict.fromkeys(["target", names[index], *truncated]))
            return Limitation(cause="confounded", **parameters), undetermined
        limitation = Limitation(cause="few_replicates", **parameters) if has_few_replicates else None
    return Limitation(cause="no_variance") if "target" in truncated else limitation, truncated


def _build_groupings(ratings: Ratings, effects: list[Effect]) -> list[AnswerGrouping]:
    """Return one grouping per variance component: the effects, their interactions with items, and the residual."""
    groupings = [
        AnswerGrouping(effect.name, effect.facets, effect.codes) for effect in effects if effect.size < ratings.size
    ]
    rating = AnswerGrouping("rating", frozenset({"target", "rating"}), np.arange(ratings.size))
    if len(ratings.items) == 1:
        return [*groupings, AnswerGrouping("residual", rating.facets, rating.codes)]
    with_item = [AnswerGrouping(f"{g.name}:item", g.facets | {"item"}, g.codes, by_item=True) for g in groupings]
    if ratings.target.size == ratings.size:
        rating = AnswerGrouping("target", frozenset({"target"}), rating.codes)
    item = AnswerGrouping("item", frozenset({"item"}), np.zeros(ratings.size, dtype=np.int64), by_item=True)
    residual = AnswerGrouping("residual", frozenset({"target", "rating", "item"}), rating.codes, by_item=True)
    return [*groupings, rating, item, *with_item, residual]


def _compute_iccs(ratings: Ratings, scores: Floats) -> dict[str, float]:
    """Return the ICCs of Shrout and Fleiss, which can be negative. Without linked raters only ICC1 applies."""
    target, means = ratings.target.codes, np.nanmean(scores, axis=1)
    rater = ratings.rater.codes if ratings.rater and has_linked_raters(ratings) else None
    if ratings.target.size == ratings.size:  # one rating per target: the items are treated as the raters of the ICC
        row, rater = np.nonzero(np.isfinite(scores))
        target, means = target[row], scores[row, rater]
    if rater is not None:  # the ICC needs one score per rater and target
        pair = compute_joint_codes([target, rater])
        first_rows = np.unique(pair, return_index=True)[1]
        target, rater, means = target[first_rows], rater[first_rows], np.bincount(pair, means) / np.bincount(pair)
    groupings = {"target": target, "residual": np.arange(len(means))}
    errors = {}
    if one_way := _estimate_components(means, groupings):
        errors["ICC1"] = one_way["target"], one_way["residual"]
    if rater is not None and (two_way := _estimate_components(means, groupings | {"rater": rater})):
        errors["ICC2"] = two_way["target"], two_way["residual"] + two_way["rater"]
        errors["ICC3"] = two_way["target"], two_way["residual"]
    judge_count = 1 / np.mean(1 / np.bincount(target))
    return {
        name + suffix: variance / (variance + error / count)
        for suffix, count in (("", 1), ("k", judge_count))
        for name, (variance, error) in errors.items()
        if variance + error / count > 0
    }


def _estimate_components(values: Floats, codes_by_name: dict[str, Ints]) -> dict[str, float] | None:
    """Return the variance of `values` for each grouping, or None if the design does not identify them."""
    groupings = [AnswerGrouping(name, frozenset(), codes) for name, codes in codes_by_name.items()]
    estimator = HendersonEstimator.from_design(np.ones((len(values), 1), dtype=bool), groupings)
    if estimator is None:
        return None
    return dict(zip(codes_by_name, estimator.estimate_variances(values[:, None]).tolist(), strict=True))
