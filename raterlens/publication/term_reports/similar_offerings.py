"""Compare each course report with similar offerings, using shown figures only."""

import math
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from itertools import product
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from raterlens.evaluation.similar_groups import (
    MIN_OTHER_TEACHER_COUNT,
    WHOLE_TERM,
    ComparedResult,
    GroupKey,
    SimilarGroups,
)
from raterlens.publication.contents import MIN_TARGET_COUNT, Bounds, Interval, Withheld
from raterlens.publication.gate.term_answers import TOO_SMALL_CHANGE
from raterlens.publication.groups import TOO_FEW_TARGETS
from raterlens.publication.term_reports.offering_groups import ShownOfferings, list_comparison_groups
from raterlens.publication.term_reports.score_changes import MIN_NOISE
from raterlens.publication.terms.contents import CourseReport, ReleasedScale, ScaleResult, SimilarOfferings
from raterlens.publication.terms.disclosure import TermDisclosure
from raterlens.scoring.standing import SCORE_DIGITS, classify_standing

MAX_REFRESHED_GROUP_COUNT = 5  # per teacher; the test of their growth is exponential in it


class _GroupMean(NamedTuple):
    key: GroupKey
    mean: float
    teacher_count: int
    released_at: datetime | None = None  # None for a new mean


class ScaleComparisons:
    """The comparisons on one `scale`, with the `admitted` groups of `shown`.

    `rows` has the evaluation's scores by offering, target and scale.
    """

    def __init__(
        self,
        scale: ReleasedScale,
        shown: ShownOfferings,
        admitted: Collection[GroupKey],
        rows: Mapping[tuple[int, str, str], Mapping[str, Any]],
    ) -> None:
        self._scale, self._rows = scale, rows
        pairs = [
            pair
            for offering, reports in shown.reports.items()
            for pair in zip(reports, shown.get_results(offering), strict=True)
        ]
        results = [
            ComparedResult(report.id, report.target, list_comparison_groups(report), result.is_team_result)
            for report, result in pairs
        ]
        self._groups = SimilarGroups(results, admitted)
        scores = np.array([_get_score(result) for _report, result in pairs], dtype=float)
        means = self._groups.compute_means(scores[:, None])[:, 0].tolist()
        self._means = {
            (result.offering, result.target): _GroupMean(group.key, mean, group.teacher_count)
            for result, group, mean in zip(results, self._groups.selected, means, strict=True)
            if group
        }

    def add_comparisons(self, reports: Sequence[CourseReport], opened: Sequence[TermDisclosure]) -> None:
        """Set `similar` in the `reports` of one teacher.

        The means in `opened`, the teacher's opened reports of this term with the same settings, stand until enough
        further teachers have joined the groups. Otherwise the difference would reveal a colleague's correction.
        """
        own = [
            (report, result, list_comparison_groups(report))
            for report in reports
            if type(result := report.scales.get(self._scale.name)) is ScaleResult and result.adjusted
        ]
        if not own:
            return
        means = [self._means.get((report.id, report.target)) for report, _result, _groups in own]
        released = self._list_released_means(opened)
        is_retained = bool(released) and not _have_groups_grown(released, {each.key: each for each in means if each})
        for (report, result, groups), new in zip(own, means, strict=True):
            # A team's report counts fewer other teachers in the same group.
            retained = self._list_released_means(opened, report) if is_retained else {}
            mean = next((retained[key] for key in groups.values() if key in retained), None) if is_retained else new
            if mean is None:
                is_small = self._groups.count_other_teachers(report.id, WHOLE_TERM) < MIN_OTHER_TEACHER_COUNT
                reason = TOO_SMALL_CHANGE if is_retained else Withheld(withheld="subtraction")
                result.similar = TOO_FEW_TARGETS if is_small else reason
                continue
            if new and mean[::2] == new[::2] and abs(mean.mean - new.mean) <= MIN_NOISE:
                mean = mean._replace(released_at=None)
            level = next(level for level, key in groups.items() if key == mean.key)
            difference = self._find_opened_difference(result, mean.mean, opened) or self._compute_difference(
                report, result, mean.mean
            )
            result.similar = SimilarOfferings(
                level=level,
                is_widened=level != next(iter(groups)),
                teachers=mean.teacher_count,
                mean=mean.mean,
                difference=difference,
                standing=classify_standing(difference.lower, difference.upper, self._scale.direction),
                stands_since=mean.released_at,
            )

    def _find_opened_difference(
        self, result: ScaleResult, mean: float, opened: Sequence[TermDisclosure]
    ) -> Interval | None:
        """Return the difference that an opened report gave for the same score and `mean`, or None."""
        for report in (report for disclosure in opened for report in disclosure.report.offerings):
            released = report.scales.get(self._scale.name)
            if (
                isinstance(released, ScaleResult)
                and isinstance(similar := released.similar, SimilarOfferings)
                and (released.adjusted, similar.mean) == (result.adjusted, mean)
            ):
                return similar.difference
        return None

    def _compute_difference(self, report: CourseReport, result: ScaleResult, mean: float) -> Interval:
        """Return the shown score minus `mean`, with the evaluation's interval of the difference recentred on it."""
        adjusted = result.adjusted
        assert adjusted is not None
        row = self._rows.get((int(report.id), report.target, self._scale.name))
        below, above = adjusted.lower - adjusted.value, adjusted.upper - adjusted.value
        # The width of a new interval depends on a small correction that a retained score hides.
        if row and not result.stands_since and not math.isnan(centre := row["similar_difference"]):
            below, above = row["similar_difference_lower"] - centre, row["similar_difference_upper"] - centre
        value = adjusted.value - round(mean, SCORE_DIGITS)
        return Interval(value=value, lower=value + below, upper=value + above)

    def _list_released_means(
        self, opened: Sequence[TermDisclosure], preferred: CourseReport | None = None
    ) -> dict[GroupKey, _GroupMean]:
        """Return the means in the newest of `opened` that has any, with the teacher counts of `preferred`'s course."""
        for disclosure in opened:
            means, course = {}, preferred and preferred.course
            for report in sorted(disclosure.report.offerings, key=lambda each: each.course == course):
                if isinstance(
                    similar := getattr(report.scales.get(self._scale.name), "similar", None), SimilarOfferings
                ):
                    key = list_comparison_groups(report)[similar.level]
                    released_at = similar.stands_since or disclosure.released_at
                    means[key] = _GroupMean(key, similar.mean, similar.teachers, released_at)
            if means:
                return means
        return {}


def _get_score(result: ScaleResult) -> float:
    """Return the adjusted score, or else the raw mean: without the offering, its group would be an unchecked one."""
    if result.adjusted:
        return result.adjusted.value
    return (
        (result.raw_mean.lower + result.raw_mean.upper) / 2 if isinstance(result.raw_mean, Bounds) else result.raw_mean
    )


def _have_groups_grown(released: Mapping[GroupKey, _GroupMean], current: Mapping[GroupKey, _GroupMean]) -> bool:
    """Return whether enough teachers have joined each of a reader's groups, and each difference between them."""
    if released.keys() != current.keys():  # so every current group must outgrow all released ones
        largest = max(mean.teacher_count for mean in released.values())
        return bool(current) and all(mean.teacher_count >= 2 * largest + MIN_TARGET_COUNT for mean in current.values())
    growths = [current[key].teacher_count - mean.teacher_count for key, mean in released.items()]
    if len(growths) > MAX_REFRESHED_GROUP_COUNT:
        return False
    are_disjoint = len({key[0] for key in released}) == 1
    signs = product((0, 1) if are_disjoint else (-1, 0, 1), repeat=len(growths))
    return all(abs(sum(map(mul, each, growths))) >= MIN_TARGET_COUNT for each in signs if any(each))
