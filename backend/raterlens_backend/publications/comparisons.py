"""Withhold a comparison group's mean from a viewer who could derive a colleague's figure from it.

A release shows a mean only for three or more targets, which protects them from a reader of one report. A dean, a
teacher who is also a dean, and a person with merged labels read several reports, and can subtract all of them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import TypeVar

from raterlens.publication import GroupReport, ReleaseFile, Score, TargetReport, Withheld

Figure = str | None  # an item's name, or None for the score
GroupMean = tuple[str | None, Figure]  # of a department, or of the institution if the first element is None
Report = TypeVar("Report", TargetReport, GroupReport)
MIN_UNREADABLE_COUNT = 2


@lru_cache(maxsize=256)
def find_revealing_means(release_file: ReleaseFile, readable: frozenset[str]) -> frozenset[GroupMean]:
    """Return the means from which subtracting the `readable` targets and the other means leaves exactly one target."""
    departments = release_file.target_departments
    compared = {departments[name] for name in readable} - {None}
    unreadable = defaultdict(list)
    for name, department in departments.items():
        if name not in readable:
            unreadable[department if department in compared else None].append(name)
    figures: list[Figure] = [None, *(question.name for question in release_file.about.questions)]
    counts = {group: _count_shown(release_file.read_targets(names), figures) for group, names in unreadable.items()}
    remainder = counts.pop(None, Counter())
    revealing = {(group, figure) for group in counts for figure in figures if counts[group][figure] == 1}
    # Without its department's mean, a target is part of the institution's remainder.
    remainder.update(figure for _group, figure in revealing)
    return frozenset(revealing | {(None, figure) for figure in figures if remainder[figure] == 1})


def remove_means(report: Report, means: frozenset[GroupMean]) -> Report:
    """Return `report` without its comparisons with `means`. `report` itself is not modified."""
    if not (means and isinstance(report.result, Score) and report.result.comparison):
        return report
    is_department = report.result.comparison.group == "department"
    group = report.department if is_department and isinstance(report, TargetReport) else None
    report = report.model_copy(deep=True)
    if (group, None) in means and isinstance(report.result, Score):
        report.result.comparison = None
    for item in report.items:
        if means & {(group, None), (group, item.name)} and not isinstance(item.result, Withheld):
            item.result.group_mean = None
    return report


def _count_shown(reports: Iterable[TargetReport], figures: list[Figure]) -> Counter[Figure]:
    """Count the `reports` that show each figure, stopping once all counts have reached MIN_UNREADABLE_COUNT."""
    counts: Counter[Figure] = Counter()
    for report in reports:
        if isinstance(report.result, Score):
            counts.update([None, *(item.name for item in report.items if not isinstance(item.result, Withheld))])
        if all(counts[figure] >= MIN_UNREADABLE_COUNT for figure in figures):
            break
    return counts
