"""Withhold the group means from which a reader of several teachers' reports could derive a colleague's results.

The release admits its groups for a reader of one report. A dean can subtract a whole department from them.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import TypeVar

from threadpoolctl import threadpool_limits

from raterlens.evaluation.similar_groups import GroupKey
from raterlens.publication.contents import Withheld
from raterlens.publication.garbage_collection import suspend_garbage_collection
from raterlens.publication.gate.group_selection import select_groups
from raterlens.publication.term_reports.offering_groups import (
    ShownOfferings,
    index_groups,
    list_comparison_groups,
)
from raterlens.publication.terms.contents import (
    GroupSummary,
    OfferingOutline,
    ScaleResult,
    SimilarOfferings,
    SummaryScore,
    TeacherReport,
)
from raterlens.publication.terms.disclosure import RESPONSE_RATE
from raterlens.publication.terms.term_file import TermReleaseFile

GroupFigure = tuple[str, GroupKey]  # a scale's name or RESPONSE_RATE, and a group
Report = TypeVar("Report", bound=OfferingOutline | TeacherReport)
HIDDEN = Withheld(withheld="subtraction")


@suspend_garbage_collection()
def find_revealing_groups(release_file: TermReleaseFile, readable: Collection[str]) -> frozenset[GroupFigure]:
    """Return the means to withhold from the reader of the targets `readable`, who also reads the summaries.

    No combination of the other means and the readable reports is then about only one or two other teachers. An
    erased teacher, whom the means still include, is such another teacher for every reader.
    """
    visible: dict[str, set[GroupKey]] = defaultdict(set)
    for summary in release_file.summaries:
        figures = [name for name, score in summary.scales.items() if isinstance(score, SummaryScore)]
        for figure in figures + [RESPONSE_RATE] * (summary.response_rate is not None):
            visible[figure].add((summary.kind, summary.name))
    known = set()  # the offerings' figures that all their teachers share
    for report in (each for each in release_file.outlines if each.target in readable):
        known.add((report.id, RESPONSE_RATE))
        for name, result in report.scales.items():
            if isinstance(result, ScaleResult):
                known.update([(report.id, name)] * result.is_team_result)
                if isinstance(result.similar, SimilarOfferings):
                    visible[name].add(list_comparison_groups(report)[result.similar.level])
    others = [report for report in release_file.outlines if report.target not in readable]
    groups, hidden = index_groups(others), set[GroupFigure]()
    incomplete_groups = _find_incomplete_groups(release_file)
    for figure, keys in visible.items():
        shown = ShownOfferings((report for report in others if (report.id, figure) not in known), figure, groups)
        rows = {offering: row for row, offering in enumerate(shown.reports)}
        columns = {key: [rows[each] for each in members] for key, members in shown.members.items() if key in keys}
        teachers = [[report.target for report in reports] for reports in shown.reports.values()]
        excluded = _find_excluded_groups(columns, teachers)
        if incomplete := sorted((keys & incomplete_groups[figure]) - excluded):
            # The erased offerings are unknown, so each group gets its own row, and all rows have one teacher.
            columns = {key: members for key, members in columns.items() if key not in excluded}
            for row, key in enumerate(incomplete, len(teachers)):
                columns[key] = [*columns.get(key, ()), row]
            excluded |= _find_excluded_groups(columns, [*teachers, *[[None]] * len(incomplete)])
        hidden.update((figure, key) for key in excluded)
    return frozenset(hidden)


def _find_excluded_groups(
    columns: Mapping[GroupKey, list[int]], teachers: Sequence[Sequence[Hashable]]
) -> set[GroupKey]:
    """Return the keys that `select_groups` excludes. `columns` has the row indices of each group."""
    with threadpool_limits(1):
        is_admitted = select_groups(list(columns.values()), teachers)
    return {key for key, flag in zip(columns, is_admitted, strict=True) if not flag}


@lru_cache(maxsize=8)  # it is the same for all readers
def _find_incomplete_groups(release_file: TermReleaseFile) -> dict[str, set[GroupKey]]:
    """Return, by figure, the groups whose means include a teacher whose report has been erased from the file."""
    outlines, groups = release_file.outlines, index_groups(release_file.outlines)
    offering_counts = Counter(key for keys in groups.values() for key in keys)
    summaries: dict[GroupKey, GroupSummary] = {(each.kind, each.name): each for each in release_file.summaries}
    incomplete = {RESPONSE_RATE: {key for key, each in summaries.items() if each.offerings > offering_counts[key]}}
    for scale in release_file.about.scales_by_name:
        shown = ShownOfferings(outlines, scale, groups)
        teacher_counts = Counter(
            {
                key: len({report.target for offering in members for report in shown.reports[offering]})
                for key, members in shown.members.items()
            }
        )
        released_counts = [
            (key, score.teachers)
            for key, summary in summaries.items()
            if isinstance(score := summary.scales.get(scale), SummaryScore)
        ]
        released_counts += [
            (list_comparison_groups(report)[similar.level], similar.teachers + len(team))
            for team in shown.reports.values()
            for report in team
            if isinstance(similar := getattr(report.scales[scale], "similar", None), SimilarOfferings)
        ]
        incomplete[scale] = {key for key, count in released_counts if count > teacher_counts[key]}
    return incomplete


def remove_comparisons(report: Report, hidden: Collection[GroupFigure]) -> Report:
    """Return `report`, an offering or a teacher's report, with its comparisons to `hidden` withheld, as a copy."""
    if not hidden:
        return report
    if isinstance(report, TeacherReport):
        offerings = [remove_comparisons(offering, hidden) for offering in report.offerings]
        return report.model_copy(update={"offerings": offerings})
    groups, scales = list_comparison_groups(report), dict(report.scales)
    for name, result in scales.items():
        if (
            isinstance(similar := getattr(result, "similar", None), SimilarOfferings)
            and (name, groups[similar.level]) in hidden
        ):
            scales[name] = result.model_copy(update={"similar": HIDDEN})
    return report.model_copy(update={"scales": scales})


def remove_summaries(summaries: Iterable[GroupSummary], hidden: Collection[GroupFigure]) -> list[GroupSummary]:
    """Return copies of `summaries` in which the `hidden` means are withheld."""
    return [
        GroupSummary(
            kind=summary.kind,
            name=summary.name,
            offerings=summary.offerings,
            response_rate=None if (RESPONSE_RATE, (summary.kind, summary.name)) in hidden else summary.response_rate,
            scales={
                name: HIDDEN if (name, (summary.kind, summary.name)) in hidden else score
                for name, score in summary.scales.items()
            },
        )
        for summary in summaries
    ]
