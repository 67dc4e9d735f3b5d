"""Decide whether a report has changed since the latest earlier release of its term, so that its reader is told."""

from raterlens.data.cells import normalize_name
from raterlens.publication.contents import Withheld
from raterlens.publication.term_reports.score_changes import MIN_NOISE, is_within_noise
from raterlens.publication.term_reports.teacher_scales import have_same_scores
from raterlens.publication.terms.contents import (
    CourseReport,
    ScaleResult,
    SimilarOfferings,
    TeacherReport,
    TeacherScale,
)


def mark_changes(teacher: TeacherReport, earlier: TeacherReport | None) -> None:
    """Set `change` on `teacher` and its offerings, in a correction. `earlier` is None if it showed no figure."""
    offerings = {normalize_name(each.course or ""): each for each in earlier.offerings} if earlier else {}
    for report in teacher.offerings:
        if (previous := offerings.pop(normalize_name(report.course or ""), None)) is not None:
            report.change = "unchanged" if _have_same_figures(previous, report) else "changed"
        elif report.withheld:
            report.change = "unchanged"
    is_unchanged = not offerings and all(report.change == "unchanged" for report in teacher.offerings)
    if earlier is None:
        teacher.change = "unchanged" if is_unchanged else "new"
        return
    is_unchanged = is_unchanged and all(
        have_same_scores(first, second)
        for name, first in earlier.scales.items()
        if isinstance(first, TeacherScale) and isinstance(second := teacher.scales.get(name), TeacherScale)
    )
    teacher.change = "unchanged" if is_unchanged else "changed"


def _have_same_figures(first: CourseReport, second: CourseReport) -> bool:
    def list_figures(report: CourseReport) -> list[object]:
        questions = {name: vars(each) | {"stands_since": None} for name, each in report.questions.items()}
        return [report.withheld, report.responses, report.response_rate, report.scales.keys(), questions]

    return list_figures(first) == list_figures(second) and all(
        _have_same_result(result, second.scales[name]) for name, result in first.scales.items()
    )


def _have_same_result(first: ScaleResult | Withheld, second: ScaleResult | Withheld) -> bool:
    if isinstance(first, Withheld) or isinstance(second, Withheld):
        return first == second
    if isinstance(first.similar, SimilarOfferings) and isinstance(second.similar, SimilarOfferings):
        is_same_group = abs(first.similar.mean - second.similar.mean) <= MIN_NOISE
    else:
        is_same_group = first.similar == second.similar
    return is_same_group and first.raw_mean == second.raw_mean and is_within_noise(first.adjusted, second.adjusted)
