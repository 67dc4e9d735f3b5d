"""A summary of what a term's release would show and withhold, for the office to check beforehand."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, Field

from raterlens.publication.contents import Withheld, WithholdingReason
from raterlens.publication.terms.contents import (
    CategoryAnswers,
    CourseReport,
    GroupSummary,
    SummaryKind,
    TeacherReport,
    TermMetadata,
)


class WithheldResult(BaseModel):
    target: str
    display_name: str
    course: str | None
    title: str | None
    kind: Literal["offering", "question"]
    name: str = Field("", description="The name of the question")
    reason: WithholdingReason
    stands: bool = Field(False, description="Whether the figure of an earlier report is shown instead")


class WithheldSummary(BaseModel):
    kind: SummaryKind
    name: str
    scales: list[str]


class TermPreview(BaseModel):
    """The counts of a term's course reports, and every result that is withheld or retained."""

    term: str | None
    minimum_raters: int
    is_correction: bool
    teachers: int
    shown: int = Field(description="The course reports with results, one per offering and teacher")
    too_few_answers: int = Field(description="The course reports that are listed without results for that reason")
    bounded: int = Field(description="The course reports in which a raw mean is given as bounds")
    follow_up: int = Field(description="The course reports on the follow-up list")
    changed_targets: list[str] = Field(description="The teachers whose reports are new or have changed")
    withheld: list[WithheldResult]
    withheld_summaries: list[WithheldSummary]


def summarize_term(
    about: TermMetadata, teachers: Sequence[TeacherReport], summaries: Sequence[GroupSummary]
) -> TermPreview:
    """Return the preview of a release with these contents."""
    reports = [report for teacher in teachers for report in teacher.offerings]
    return TermPreview(
        term=about.term,
        minimum_raters=about.minimum_raters,
        is_correction=about.is_correction,
        teachers=len(teachers),
        shown=sum(not report.withheld for report in reports),
        too_few_answers=sum(report.withheld == "few_raters" for report in reports),
        bounded=sum(
            any(isinstance(result, CategoryAnswers) and result.unfavourable for result in report.questions.values())
            for report in reports
        ),
        follow_up=sum(bool(report.follow_up) for report in reports),
        changed_targets=[teacher.name for teacher in teachers if teacher.change != "unchanged"],
        withheld=[result for report in reports for result in _list_withheld_results(report)],
        withheld_summaries=[
            WithheldSummary(kind=summary.kind, name=summary.name, scales=scales)
            for summary in summaries
            if (scales := [name for name, score in summary.scales.items() if isinstance(score, Withheld)])
        ],
    )


def _list_withheld_results(report: CourseReport) -> list[WithheldResult]:
    """Return one entry if `report` is withheld or retained as a whole, or else one for each such question."""

    def build_result(
        kind: Literal["offering", "question"], name: str, reason: WithholdingReason | None
    ) -> WithheldResult:
        return WithheldResult(
            target=report.target,
            display_name=report.display_name,
            course=report.course,
            title=report.title,
            kind=kind,
            name=name,
            reason=reason or "earlier_release",
            stands=reason is None,
        )

    if report.withheld or report.stands_since:
        return [build_result("offering", "", report.withheld)]
    return [
        build_result("question", name, result.withheld if isinstance(result, Withheld) else None)
        for name, result in report.questions.items()
        if isinstance(result, Withheld) or result.stands_since
    ]
