"""Decide which groups get a new mean, given the groups whose means an earlier release of the term has shown."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from raterlens.evaluation.similar_groups import GroupKey
from raterlens.publication.gate.group_selection import select_groups
from raterlens.publication.gate.term_history import TermHistory
from raterlens.publication.term_reports.offering_groups import ShownOfferings, index_groups
from raterlens.publication.terms.contents import CourseReport, OfferingOutline, ScaleResult
from raterlens.publication.terms.disclosure import RESPONSE_RATE


@dataclass(frozen=True)
class OpenedGroups:
    """The offerings of an earlier release whose summaries have been opened."""

    released_at: datetime
    is_complete: bool  # whether every report is still on record, so that its means can be computed again
    settings: dict[str, str]  # by scale
    shown: dict[str, ShownOfferings]  # by figure, with only the groups that had a new mean
    current_ids: dict[str, str]  # by released offering id


def list_opened_groups(
    history: TermHistory, reports: Sequence[CourseReport], figures: Iterable[str]
) -> list[OpenedGroups]:
    """Return the releases of the term whose summaries may have been read, newest first. `reports` are by block index.

    Reading a summary opens every report, so these have no unopened one. Erasure can have removed a few.
    """
    opened = []
    for match in history.same_term:
        first = match.disclosures[0].header
        if match.unopened or not match.is_same_survey or 2 * len(match.disclosures) <= first.report_count:
            continue
        released = [report for disclosure in match.disclosures for report in disclosure.report.offerings]
        groups = index_groups(released)
        shown = {figure: ShownOfferings(released, figure, groups) for figure in figures}
        for disclosure in match.disclosures:
            for figure, key in disclosure.header.withheld_groups:
                if figure in shown:
                    shown[figure].members.pop(key, None)
        current_ids = {each.report.id: reports[block].id for block, each in match.list_opened_reports()}
        opened.append(
            OpenedGroups(
                first.released_at,
                len(match.disclosures) == first.report_count,
                dict(first.settings),
                shown,
                current_ids,
            )
        )
    return opened


class GroupAdmission:
    """The selection of groups for each figure, which is shared between figures that the same offerings show."""

    def __init__(self, opened: Sequence[OpenedGroups]) -> None:
        self._opened = opened
        self._selections: dict[Hashable, list[bool]] = {}

    def admit_groups(self, shown: ShownOfferings) -> set[GroupKey]:
        """Return the groups of `shown` whose means, together with the opened ones, cover at least three teachers."""
        # An offering has a row for each distinct version of its figure.
        rows: dict[Hashable, int] = {}
        teachers: dict[int, set[str]] = defaultdict(set)

        def list_columns(offerings: ShownOfferings, ids: Mapping[str, str], version: int) -> list[tuple[int, ...]]:
            indices = {}
            for offering, reports in offerings.reports.items():
                identity = ids.get(offering, (version, offering)) if version else offering
                values = (
                    frozenset(_get_raw_figure(report, shown.figure) for report in reports) if self._opened else None
                )
                indices[offering] = row = rows.setdefault((identity, values), len(rows))
                teachers[row].update(report.target for report in reports)
            return [tuple(indices[offering] for offering in members) for members in offerings.members.values()]

        columns = list_columns(shown, {}, 0)
        known = dict.fromkeys(
            tuple(sorted(column))
            for version, opened in enumerate(self._opened, 1)
            for column in list_columns(opened.shown[shown.figure], opened.current_ids, version)
        )
        key = (*known, *columns), tuple(map(frozenset, teachers.values())), len(known)
        if key not in self._selections:
            self._selections[key] = select_groups(*key)[len(known) :].tolist()
        return {group for group, is_admitted in zip(shown.members, self._selections[key], strict=True) if is_admitted}


def _get_raw_figure(report: OfferingOutline, figure: str) -> Hashable:
    if figure == RESPONSE_RATE:
        return report.response_rate
    result = report.scales[figure]
    assert isinstance(result, ScaleResult)
    mean = result.raw_mean
    return result.ratings, mean if isinstance(mean, float) else (mean.lower, mean.upper)
