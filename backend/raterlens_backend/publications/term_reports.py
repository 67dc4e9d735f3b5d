"""Authorized access to the releases of terms, used by every page, API response and download that shows them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, bindparam, select

from raterlens.publication import (
    CourseReport,
    GroupFigure,
    GroupSummary,
    OfferingOutline,
    TeacherReport,
    TermMetadata,
    TermReleaseFile,
    find_revealing_groups,
    hide_terms,
    remove_comparisons,
    remove_summaries,
)
from raterlens_backend.comments.settings import read_comment_settings
from raterlens_backend.publications.corrections import CourseKey, get_course_key
from raterlens_backend.publications.earlier_releases import open_term_file
from raterlens_backend.publications.openings import ReportNotFoundError, record_opening
from raterlens_backend.publications.release_states import (
    IS_CURRENT,
    ClosedTerms,
    TermReleaseState,
    find_closed_terms,
    get_term_release_state,
    list_release_states,
)
from raterlens_backend.publications.released_comments import ReleasedComment, read_comments
from raterlens_backend.publications.report_annotations import ReplyView, read_replies
from raterlens_backend.publications.report_scopes import ReportScope, find_report_scopes
from raterlens_backend.storage.release_tables import CorrectedReport, Release, ReleaseTarget, TermRelease
from raterlens_backend.storage.store import Store
from raterlens_backend.viewers import Viewer

# Built once, because constructing them takes longer than executing them.
RELEASES_QUERY = select(Release).where(Release.id.in_(bindparam("release_ids")))
PEOPLE_QUERY = select(ReleaseTarget.label, ReleaseTarget.person_id).where(
    ReleaseTarget.release_id == bindparam("release_id"), ReleaseTarget.label.in_(bindparam("labels"))
)
CORRECTIONS_QUERY = select(CorrectedReport).where(
    CorrectedReport.release_id == bindparam("release_id"), CorrectedReport.label.in_(bindparam("labels"))
)

_find_revealing_groups = lru_cache(maxsize=256)(find_revealing_groups)


class CourseReference(BaseModel):
    """What identifies a course report. It has no figure, so reading it opens nothing."""

    target: str
    course: str | None
    title: str | None


class CourseReportView(BaseModel):
    release_id: str
    person_id: str | None = Field(description="The teacher; None if a split has left the report without one")
    about: TermMetadata
    report: CourseReport
    comments: list[ReleasedComment] | None = Field(
        description="None if you may not read them, or the report is withheld"
    )
    corrected_at: datetime | None = Field(description="The latest correction that changed this report")
    reply: ReplyView | None = Field(description="The teacher's reply")


class TermReportsView(BaseModel):
    id: str
    about: TermMetadata
    own_courses: list[CourseReference]
    departments: list[str] = Field(description="Those whose lists you may read")


@dataclass(frozen=True)
class TermReports:
    """One viewer's access to one term's release. Unauthorized and missing reports raise the same ReportNotFoundError.

    Every method that returns figures first records their teachers' reports as opened.
    """

    state: TermReleaseState
    _store: Store
    _release_file: TermReleaseFile
    _final_scope: ReportScope  # once all stages are open

    @property
    def id(self) -> str:
        return self.state.release_id

    @property
    def about(self) -> TermMetadata:
        return self._release_file.about

    @property
    def is_office(self) -> bool:
        return self._final_scope.is_office

    @cached_property
    def target_departments(self) -> dict[str, str | None]:
        """The department of each teacher whom the viewer may read now."""
        return self._scope.filter_targets(self._release_file.target_departments)

    @cached_property
    def departments(self) -> list[str]:
        """The departments whose lists the viewer may read now, sorted."""
        return sorted(filter(self._scope.can_read_department, set(filter(None, self.target_departments.values()))))

    @property
    def can_read_lists(self) -> bool:
        return self.is_office or bool(self.departments)

    def is_own_report(self, label: str) -> bool:
        return label in self._scope.own_targets

    def can_follow_up(self, label: str) -> bool:
        """Return whether the teacher `label` is in a list that the viewer may read now."""
        return label in self.target_departments and self._scope.can_read_department(self.target_departments[label])

    def get_teacher_index(self, label: str) -> int:
        """Return the index of the teacher `label` in the office's `list_labels`."""
        return list(self._release_file.target_departments).index(label)

    def list_own_courses(self) -> list[CourseReference]:
        labels = sorted(self._scope.own_targets & self.target_departments.keys())
        return [course for label in labels for course in _list_courses(self._release_file, label)]

    def build_view(self) -> TermReportsView:
        return TermReportsView(
            id=self.id, about=self.about, own_courses=self.list_own_courses(), departments=self.departments
        )

    def list_labels(self, department: str | None = None) -> list[str]:
        """Return the teachers of `department`, or for None those of all departments that the viewer may read."""
        if not self.can_read_lists or department not in (None, *self.departments):
            raise ReportNotFoundError
        return [
            label
            for label, group in self.target_departments.items()
            if department in (None, group) and self._scope.can_read_department(group)
        ]

    def format_list_name(self, department: str | None) -> str | None:
        """Return the names of the departments that `list_labels` covers, or None for the whole institution."""
        return department or (None if self.is_office else ", ".join(self.departments))

    def read_teachers(self, labels: Sequence[str]) -> Iterator[TeacherReport]:
        """Return an iterator over the reports of the teachers `labels`, omitting those that a later release closed."""
        if not self.target_departments.keys() >= set(labels):
            raise ReportNotFoundError
        closed = record_opening(self._store, self.id, self._release_file, labels)
        teachers = self._release_file.read_targets(label for label in labels if label not in closed)
        return (
            hide_terms(remove_comparisons(teacher, self._revealing_groups), self._get_hidden_terms(teacher.name))
            for teacher in teachers
        )

    def read_course(self, label: str, course: str | None) -> CourseReportView:
        """Return the report of the teacher `label` on `course`, which is None for ratings without courses."""
        if label not in self.target_departments or all(
            each.course != course for each in _list_courses(self._release_file, label)
        ):
            raise ReportNotFoundError
        reports = [each for teacher in self.read_teachers([label]) for each in teacher.offerings]
        if not (views := self.build_course_views([report for report in reports if report.course == course])):
            raise ReportNotFoundError
        return views[0]

    def build_course_views(self, reports: Sequence[CourseReport]) -> list[CourseReportView]:
        """Add the readable comments, the reply and the time of correction to `reports` from `read_teachers`."""
        labels = {report.target for report in reports}
        with self._store.transaction() as session:
            may_read_all = self.is_office or (self.can_read_lists and read_comment_settings(session).deans_may_read)
            commented = {
                get_course_key(report)
                for report in reports
                if not report.withheld and (may_read_all or report.target in self._scope.own_targets)
            }
            comments = read_comments(session, self.id, commented)
            replies = read_replies(session, self.id, labels)
            parameters = {"release_id": self.id, "labels": list(labels)}
            person_ids = dict(session.execute(PEOPLE_QUERY, parameters).all())
            marks = session.scalars(CORRECTIONS_QUERY, parameters)
            times = {(mark.label, mark.course): mark.corrected_at for mark in marks}
        return [
            CourseReportView(
                release_id=self.id,
                person_id=person_ids.get(report.target),
                about=self.about,
                report=report,
                comments=comments.get(get_course_key(report)),
                corrected_at=times.get(get_course_key(report)),
                reply=replies.get(get_course_key(report)),
            )
            for report in reports
        ]

    def list_outlines(self, department: str | None) -> list[OfferingOutline]:
        """Return the offerings of the teachers of `list_labels`, by teacher and course, omitting closed reports."""
        labels = self.list_labels(department)
        closed = record_opening(self._store, self.id, self._release_file, labels)
        shown, hidden = set(labels) - closed, self._revealing_groups
        return [
            hide_terms(remove_comparisons(outline, hidden), self._get_hidden_terms(outline.target))
            for outline in self._release_file.outlines
            if outline.target in shown
        ]

    def count_courses(self) -> dict[str, int]:
        """Return the number of course reports of each teacher of `list_labels`, without opening any."""
        counts = Counter(outline.target for outline in self._release_file.outlines)
        return {label: counts[label] for label in self.list_labels()}

    def read_summaries(self) -> list[GroupSummary]:
        """Return the summaries, or none if a report is closed, because its figures could be derived from them."""
        if not self.can_read_lists:
            raise ReportNotFoundError
        if record_opening(self._store, self.id, self._release_file, ()) or record_opening(
            self._store, self.id, self._release_file, self._release_file.target_departments
        ):
            return []
        return remove_summaries(self._release_file.summaries, self._revealing_groups)

    def get_correction_times(self) -> dict[CourseKey, datetime]:
        """Return the time of the latest correction of each corrected report that the viewer may read."""
        if not self.about.is_correction:
            return {}
        query = select(CorrectedReport.label, CorrectedReport.course, CorrectedReport.corrected_at)
        with self._store.transaction() as session:
            rows = session.execute(query.filter_by(release_id=self.id))
            return {(label, course): time for label, course, time in rows if label in self.target_departments}

    def _get_hidden_terms(self, label: str) -> frozenset[str]:
        """Return the terms whose figures the report of the teacher `label` must not show to the viewer."""
        closed = self._closed_terms
        return closed.office if self.is_office else closed.teachers if self.is_own_report(label) else closed.deans

    @cached_property
    def _closed_terms(self) -> ClosedTerms:
        with self._store.transaction() as session:
            return find_closed_terms(session, self.state.dataset_id)

    @cached_property
    def _scope(self) -> ReportScope:
        scope, state = self._final_scope, self.state
        return ReportScope(
            scope.is_office,
            scope.own_targets if state.is_open_to_teachers else frozenset(),
            scope.departments if state.is_open_to_deans else frozenset(),
        )

    @cached_property
    def _revealing_groups(self) -> frozenset[GroupFigure]:
        # By the final scope, because a dean who teaches can keep their own report until the deans' stage opens.
        readable = frozenset(self._final_scope.filter_targets(self._release_file.target_departments))
        is_protected = self.is_office or (len(readable) == 1 and not self._final_scope.departments)
        return frozenset() if is_protected else _find_revealing_groups(self._release_file, readable)


def list_term_reports(store: Store, viewer: Viewer, *conditions: ColumnElement[bool]) -> list[TermReports]:
    """Return the current releases that satisfy `conditions` and have a report for `viewer` now, latest term first."""
    with store.transaction() as session:
        states = list_release_states(session, IS_CURRENT, *conditions)
        ids = [state.release_id for state in states]
        releases = {release.id: release for release in session.scalars(RELEASES_QUERY, {"release_ids": ids})}
        scopes = find_report_scopes(session, viewer, ids)
    candidates = (
        TermReports(state, store, open_term_file(store, releases[state.release_id]), scopes[state.release_id])
        for state in states
        if state.release_id in releases
    )
    return [reports for reports in candidates if reports.target_departments]


def open_term_reports(store: Store, viewer: Viewer, release_id: str) -> TermReports:
    if not (readable := list_term_reports(store, viewer, Release.id == release_id)):
        raise ReportNotFoundError
    return readable[0]


def find_current_id(store: Store, release_id: str) -> str:
    """Return the id of the current release of the term if a correction has superseded `release_id`, else that id."""
    with store.transaction() as session:
        for state in list_release_states(session, Release.id == release_id, TermRelease.is_superseded.is_(True)):
            if current := get_term_release_state(session, state.dataset_id, state.term_id):
                return current.release_id
    return release_id


def read_course_report(
    store: Store, viewer: Viewer, release_id: str, target: str, course: str | None
) -> CourseReportView:
    """Return a course report as `viewer` may read it, and record it as opened."""
    return open_term_reports(store, viewer, release_id).read_course(target, course)


@lru_cache(maxsize=32_768)
def _list_courses(release_file: TermReleaseFile, label: str) -> list[CourseReference]:
    return [CourseReference.model_validate(each, from_attributes=True) for each in release_file.read_outlines([label])]
