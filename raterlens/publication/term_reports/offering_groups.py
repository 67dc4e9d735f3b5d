"""The groups of offerings that summaries and comparisons are about."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import get_args

from raterlens.evaluation.similar_groups import WHOLE_TERM, ComparisonLevel, GroupKey, build_group_keys
from raterlens.publication.terms.contents import OfferingOutline, ScaleResult, SummaryKind
from raterlens.publication.terms.disclosure import RESPONSE_RATE

GROUP_PRIORITY = (*get_args(SummaryKind), "type_and_department", "department")


def list_summary_groups(report: OfferingOutline) -> list[GroupKey]:
    types = [("course_type", report.course_type)] if report.course_type else []
    return [WHOLE_TERM, *types, *(("programme", name) for name in dict.fromkeys(report.programmes))]


def list_comparison_groups(report: OfferingOutline) -> dict[ComparisonLevel, GroupKey]:
    """Return the group at each level whose attributes `report` has, narrowest first."""
    return build_group_keys(report.course_type, report.department)


def list_groups(report: OfferingOutline) -> list[GroupKey]:
    return list(dict.fromkeys([*list_summary_groups(report), *list_comparison_groups(report).values()]))


def has_figure(report: OfferingOutline, figure: str) -> bool:
    """Return whether `report` shows `figure`, which is a scale's name or RESPONSE_RATE."""
    return (
        report.response_rate is not None if figure == RESPONSE_RATE else type(report.scales.get(figure)) is ScaleResult
    )


class ShownOfferings:
    """The `reports` that show `figure`, by offering, and the offerings by group, in the order of their priority."""

    def __init__(
        self, reports: Iterable[OfferingOutline], figure: str, groups: Mapping[str, Collection[GroupKey]]
    ) -> None:
        self.figure = figure
        self.reports: dict[str, list[OfferingOutline]] = defaultdict(list)
        for report in reports:
            if has_figure(report, figure):
                self.reports[report.id].append(report)
        members = defaultdict(list)
        for offering in self.reports:
            for key in groups[offering]:
                members[key].append(offering)
        keys = sorted(members, key=lambda key: (GROUP_PRIORITY.index(key[0]), -len(members[key]), key))
        self.members: dict[GroupKey, list[str]] = {key: members[key] for key in keys}

    def get_results(self, offering: str) -> Sequence[ScaleResult]:
        return [
            result for each in self.reports[offering] if isinstance(result := each.scales[self.figure], ScaleResult)
        ]


def index_groups(reports: Iterable[OfferingOutline]) -> dict[str, list[GroupKey]]:
    """Return the groups by offering id."""
    return {report.id: list_groups(report) for report in reports}
