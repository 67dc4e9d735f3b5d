"""The gate's entry point for a term: all scales and questions of an evaluation in one release."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime
from functools import cache

from threadpoolctl import threadpool_limits

from raterlens.data.terms.term_order import get_natural_sort_key
from raterlens.errors import InputError
from raterlens.evaluation import Evaluation
from raterlens.evaluation.similar_groups import GroupKey
from raterlens.publication.eligibility import find_source_blocker
from raterlens.publication.garbage_collection import suspend_garbage_collection
from raterlens.publication.gate.disclosure import EarlierRelease
from raterlens.publication.gate.term_cells import TermCells
from raterlens.publication.gate.term_history import TermHistory
from raterlens.publication.gate.term_plan import TermPlan
from raterlens.publication.term_reports.course_reports import CourseReportBuilder
from raterlens.publication.term_reports.group_admission import GroupAdmission, list_opened_groups
from raterlens.publication.term_reports.metadata import build_metadata, list_question_formats
from raterlens.publication.term_reports.offering_groups import ShownOfferings, index_groups
from raterlens.publication.term_reports.report_changes import mark_changes
from raterlens.publication.term_reports.score_changes import ScoreChanges
from raterlens.publication.term_reports.similar_offerings import ScaleComparisons
from raterlens.publication.term_reports.summaries import build_summaries
from raterlens.publication.term_reports.teacher_scales import TeacherScaleBuilder
from raterlens.publication.terms.contents import CourseReport, FollowUpRule, GroupSummary, TeacherReport
from raterlens.publication.terms.disclosure import RESPONSE_RATE, DisclosureHeader, list_item_counts, parse_formats
from raterlens.publication.terms.preview import TermPreview, summarize_term


class TermGate:
    """The contents of a term's release, as far as the gate admits them. The constructor does all the work.

    Parameters
    ----------
    evaluation
        A finished evaluation, whose minimum number of raters applies.
    earlier
        The earlier releases of terms and of single analyses.
    unopened
        The (release key, target) of the reports in `earlier` that nobody has read. They cause no withholding.
    follow_up
        The thresholds of the follow-up list; by default those of `FollowUpRule`.
    lead_scale
        The name of the scale that they apply to. If it is None, or the term lacks it, the evaluation's applies.

    Raises
    ------
    InputError
        If the ratings are from several sources, or the follow-up level is outside the lead scale.
    """

    @suspend_garbage_collection()
    def __init__(
        self,
        evaluation: Evaluation,
        earlier: Iterable[EarlierRelease] = (),
        unopened: Collection[tuple[str, str]] = (),
        follow_up: FollowUpRule | None = None,
        lead_scale: str | None = None,
    ) -> None:
        if blocker := find_source_blocker(evaluation.ratings):
            raise InputError(str(blocker))
        self.evaluation, earlier = evaluation, list(earlier)
        self.about = about = build_metadata(evaluation, follow_up or FollowUpRule(), lead_scale)
        self.min_raters = about.minimum_raters
        with threadpool_limits(1):  # for small matrices, BLAS thread synchronisation outweighs the speed-up
            window = [TermCells(evaluation, about.questions, term) for term in [*about.terms[:-1], about.term]]
            self._history = history = TermHistory(window, earlier, unopened)
            self._plan = TermPlan(evaluation.ratings, window[-1], history, earlier, unopened)
            self._changes = ScoreChanges(about, history, window[:-1], self._plan)
            builder = CourseReportBuilder(evaluation, about, self._changes)
            reports = list(map(builder.build_report, self._plan.blocks))
            self.teachers = self._build_teachers(reports)
            self.summaries = self._add_groups(reports, builder)
        about.is_correction = bool(history.same_term)
        for teacher in self.teachers if about.is_correction else ():
            mark_changes(teacher, history.latest_reports.get(teacher.name))

    def build_preview(self) -> TermPreview:
        return summarize_term(self.about, self.teachers, self.summaries)

    def find_superseded_reports(self) -> set[tuple[str, str]]:
        """Return the (release key, target) of each unopened report that must be closed on publishing this release."""
        return self._history.superseded | self._plan.superseded

    def list_disclosure_headers(self, released_at: datetime) -> list[DisclosureHeader | None]:
        """Return the header of each of `teachers`, or None for one whose report has no figure."""
        about, formats = self.about, list_question_formats(self.about)
        has_figures = [
            bool(each.scales) or not all(report.withheld for report in each.offerings) for each in self.teachers
        ]
        report_count, settings = sum(has_figures), list(self._changes.settings.items())

        @cache
        def dump_formats(names: frozenset[str]) -> str:
            return json.dumps({name: each for name, each in formats.items() if name in names})

        def build_header(teacher: TeacherReport) -> DisclosureHeader:
            formats_json = dump_formats(frozenset(name for report in teacher.offerings for name in report.questions))
            return DisclosureHeader(
                name=teacher.name,
                display_name=teacher.display_name,
                released_at=released_at,
                minimum_raters=about.minimum_raters,
                interval=about.interval,
                follow_up_level=about.follow_up.level,
                term=about.term,
                report_count=report_count,
                formats_json=formats_json,
                settings=settings,
                history=list(self._changes.sheet_counts.get(teacher.name, {}).items()),
                withheld_groups=self._withheld_groups.get(teacher.name, []),
                item_counts=list_item_counts(teacher.offerings, parse_formats(formats_json)),
            )

        return [build_header(each) if flag else None for each, flag in zip(self.teachers, has_figures, strict=True)]

    def _build_teachers(self, reports: list[CourseReport]) -> list[TeacherReport]:
        """Return the reports by teacher, sorted by name. `reports` are by block index."""
        offerings: dict[str, list[CourseReport]] = defaultdict(list)
        departments: dict[str, dict[str | None, int]] = defaultdict(lambda: defaultdict(int))
        for report, plan in zip(reports, self._plan.blocks, strict=True):
            offerings[report.target].append(report)
            departments[report.target][report.department] += plan.block.sheet_count
        builder = TeacherScaleBuilder(self.evaluation, self.about, self._history, self._changes)
        teachers = [
            TeacherReport(
                name=target,
                display_name=own[0].display_name,
                department=max(departments[target], key=departments[target].__getitem__),
                offerings=sorted(own, key=lambda report: get_natural_sort_key(report.course or "")),
                scales=builder.build_scales(target),
            )
            for target, own in offerings.items()
        ]
        return sorted(teachers, key=lambda teacher: (get_natural_sort_key(teacher.display_name), teacher.name))

    def _add_groups(self, reports: list[CourseReport], builder: CourseReportBuilder) -> list[GroupSummary]:
        """Add the comparisons with similar offerings to `reports`, and return the summaries."""
        settings, groups = self._changes.settings, index_groups(reports)
        shown = {figure: ShownOfferings(reports, figure, groups) for figure in (*settings, RESPONSE_RATE)}
        opened = list_opened_groups(self._history, reports, shown)
        admission = GroupAdmission(opened)
        admitted = {figure: admission.admit_groups(offerings) for figure, offerings in shown.items()}
        self._withheld_groups: dict[str, list[tuple[str, GroupKey]]] = defaultdict(list)
        for figure, offerings in shown.items():
            for key in offerings.members.keys() - admitted[figure]:
                for target in {report.target for each in offerings.members[key] for report in offerings.reports[each]}:
                    self._withheld_groups[target].append((figure, key))
        for scale in self.about.scales:
            comparisons = ScaleComparisons(scale, shown[scale.name], admitted[scale.name], builder.rows)
            for teacher in self.teachers:
                disclosures = [
                    disclosure
                    for disclosure, is_same_term in self._history.opened_teachers.get(teacher.name, ())
                    if is_same_term and disclosure.settings.get(scale.name) == settings[scale.name]
                ]
                comparisons.add_comparisons(teacher.offerings, disclosures)
        return build_summaries(reports, shown, admitted, opened, settings)
