"""Reports of departments and the institution, computed from shown figures only.

Withheld targets are excluded, so subtracting the shown targets from a department, or the departments from the
institution, leaves no remainder. A target counts in one department, with all its ratings.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from raterlens.arrays import Floats, Ints
from raterlens.estimates import compute_interval_bounds
from raterlens.publication.contents import (
    MIN_TARGET_COUNT as MIN_TARGET_COUNT,
    BoundedDistribution,
    Bounds,
    ExactDistribution,
    GroupComparison,
    GroupReport,
    Interval,
    ItemResult,
    ReleasedItem,
    ReleaseMetadata,
    Score,
    TargetReport,
    Withheld,
)
from raterlens.publication.gate.masking import round_bounds_outward
from raterlens.scoring.standing import classify_standing

TOO_FEW_TARGETS = Withheld(withheld="few_targets")


@dataclass(frozen=True)
class _Group:
    report: GroupReport
    members: list[int]  # the indices of the shown targets
    draws: Floats | None  # of their mean adjusted score; None with fewer than MIN_TARGET_COUNT


def build_group_reports(about: ReleaseMetadata, targets: list[TargetReport], adjusted: Floats) -> list[GroupReport]:
    """Return the reports of the institution and then the departments, and add comparisons to `targets`.

    `adjusted` has draws of the adjusted scores, shape (draw, target). `targets` are modified in place.
    """
    members: dict[str | None, list[int]] = {None: []}
    adjusted = adjusted.astype(float)
    for index, target in enumerate(targets):
        members.setdefault(target.department, [])
        if isinstance(target.result, Score):
            for name in {None, target.department}:
                members[name].append(index)
            if target.stands_since:  # recentred on the retained score, or a group's mean would reveal the new one
                adjusted[:, index] += target.result.adjusted.value - adjusted[:, index].mean()
    groups = {name: _build_group(about, name, department, targets, adjusted) for name, department in members.items()}
    institution = groups[None]
    for index in institution.members:
        indices = groups[targets[index].department]
        _add_comparison(about, targets[index], adjusted[:, index], institution if indices.draws is None else indices)
    for group in groups.values():
        if group.draws is not None and len(institution.members) - len(group.members) >= MIN_TARGET_COUNT:
            _add_comparison(about, group.report, group.draws, institution)
    return [group.report for group in groups.values()]


def _build_group(
    about: ReleaseMetadata, name: str | None, members: list[int], targets: list[TargetReport], adjusted: Floats
) -> _Group:
    if len(members) < MIN_TARGET_COUNT:
        return _Group(GroupReport(name=name, result=TOO_FEW_TARGETS), members, None)
    shown = [targets[index] for index in members]
    scores = [target.result for target in shown if isinstance(target.result, Score)]
    draws = adjusted[:, members].mean(axis=1, dtype=float)
    result = Score(
        ratings=sum(score.ratings for score in scores),
        raw_mean=average_means([score.raw_mean for score in scores], [1] * len(scores)),
        adjusted=_compute_interval(draws, about),
    )
    covered = dict.fromkeys(term for target in shown for term in target.covered_terms)
    # Retained figures may cover terms that this analysis lacks.
    terms = [term for term in covered if term not in about.terms] + [term for term in about.terms if term in covered]
    report = GroupReport(name=name, result=result, items=_pool_items(about, shown), covered_terms=terms)
    return _Group(report, members, draws)


def _pool_items(about: ReleaseMetadata, targets: list[TargetReport]) -> list[ItemResult]:
    """Pool each item's shown distributions, or withhold it if fewer than MIN_TARGET_COUNT `targets` show it."""
    shown = defaultdict(list)
    for item in (item for target in targets for item in target.items):
        if not isinstance(item.result, Withheld):
            shown[item.name].append(item.result)
    return [
        ItemResult(
            name=question.name,
            result=TOO_FEW_TARGETS
            if len(distributions) < MIN_TARGET_COUNT
            else _pool_distributions(distributions, question),
        )
        for question in about.questions
        if (distributions := shown[question.name])
    ]


def _pool_distributions(
    results: list[ExactDistribution | BoundedDistribution], question: ReleasedItem
) -> ExactDistribution | BoundedDistribution:
    """Return the sum of the distributions `results` of `question`, which is bounded if any of them is."""

    def sum_counts(count_lists: Sequence[list[int] | None]) -> Ints:
        return np.asarray(np.sum([counts or [0] * len(question.scores) for counts in [None, *count_lists]], axis=0))

    counts = sum_counts([result.counts for result in results if isinstance(result, ExactDistribution)])
    mean = float(counts @ question.scores / max(counts.sum(), 1))
    if not (bounded := [result for result in results if isinstance(result, BoundedDistribution)]):
        return ExactDistribution(counts=counts.tolist(), mean=mean)
    sizes = [int(counts.sum()), *(result.answers for result in bounded)]
    unmasked_counts = counts + sum_counts([result.other_counts for result in bounded])
    return BoundedDistribution(
        answers=sum(sizes),
        unfavourable=[],
        other_counts=unmasked_counts.tolist() if unmasked_counts.any() else None,
        mean=average_means([mean, *(result.mean for result in bounded)], sizes),
    )


def average_means(means: Sequence[float | Bounds], weights: Sequence[float]) -> float | Bounds:
    """Return the weighted mean of `means`, as bounds if any of them is bounded."""
    bounds = [(mean.lower, mean.upper) if isinstance(mean, Bounds) else (mean, mean) for mean in means]
    lower, upper = np.average(bounds, axis=0, weights=weights).tolist()
    return round_bounds_outward(lower, upper) if any(isinstance(mean, Bounds) for mean in means) else float(lower)


def _add_comparison(about: ReleaseMetadata, report: TargetReport | GroupReport, draws: Floats, group: _Group) -> None:
    """Set the difference from `group` and the group's item means on `report`, if both have a score."""
    if group.draws is None or not isinstance(report.result, Score):
        return
    difference = _compute_interval(draws - group.draws, about)
    kind: Literal["department", "institution"] = "institution" if group.report.name is None else "department"
    report.result.comparison = GroupComparison(
        group=kind,
        mean=group.draws.mean(),
        difference=difference,
        standing=classify_standing(difference.lower, difference.upper, about.direction),
    )
    means = {item.name: item.result.mean for item in group.report.items if not isinstance(item.result, Withheld)}
    for item in report.items:
        if not isinstance(item.result, Withheld):
            item.result.group_mean = means.get(item.name)


def _compute_interval(draws: Floats, about: ReleaseMetadata) -> Interval:
    lower, upper = compute_interval_bounds(draws, about.interval)
    return Interval(value=draws.mean(), lower=lower, upper=upper)
