"""Authorized access to the releases of analyses, used by every page, API response and download that shows them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy.orm import Session

from raterlens.presentation import Document, build_group_document, list_caveats
from raterlens.publication import GroupReport, ReleaseFile, ReleaseMetadata, TargetReport, Withheld
from raterlens_backend.publications.comparisons import GroupMean, find_revealing_means, remove_means
from raterlens_backend.publications.earlier_releases import find_releases, open_analysis_file
from raterlens_backend.publications.openings import ReportNotFoundError, record_opening
from raterlens_backend.publications.release_states import IS_ANALYSIS_RELEASE, IS_CURRENT
from raterlens_backend.publications.report_scopes import ReportScope, find_report_scopes
from raterlens_backend.storage.release_tables import Release
from raterlens_backend.storage.store import Store
from raterlens_backend.viewers import Viewer

SUPERSEDED_RESULT = Withheld(withheld="later_release")


class ReportsView(ReleaseMetadata):
    id: str
    targets: int  # number of targets that the viewer may read
    own_targets: list[str]  # the ids of the reports about the viewer
    departments: list[str]
    notes: list[str]  # caveats to show with every figure


@dataclass(frozen=True)
class ReleaseReports:
    """One viewer's access to one release. Unauthorized reports raise the same NotFoundError as missing ones.

    Every method that returns figures first records their reports as opened.
    """

    id: str
    _store: Store
    _release_file: ReleaseFile
    _scope: ReportScope

    @property
    def metadata(self) -> ReleaseMetadata:
        return self._release_file.about

    @cached_property
    def target_departments(self) -> dict[str, str | None]:
        """The department of each target that the viewer may read."""
        return self._scope.filter_targets(self._release_file.target_departments)

    @property
    def display_names(self) -> dict[str, str]:
        return {name: self._release_file.display_names[name] for name in self.target_departments}

    @cached_property
    def groups(self) -> list[str | None]:
        """The departments that the viewer may read. None is the whole institution."""
        return list(filter(self._scope.can_read_department, dict.fromkeys([None, *self.target_departments.values()])))

    @property
    def own_targets(self) -> list[str]:
        """The labels of the reports about the viewer."""
        return [name for name in self.target_departments if name in self._scope.own_targets]

    def build_view(self) -> ReportsView:
        departments = sorted(filter(None, self.groups))
        return ReportsView(
            **dict(self.metadata),
            id=self.id,
            targets=len(self.target_departments),
            own_targets=self.own_targets,
            departments=departments,
            notes=list_caveats(self.metadata),
        )

    def list_target_ids(self, department: str | None = None) -> list[str]:
        if department is not None and department not in self.groups:
            raise ReportNotFoundError
        return [name for name, group in self.target_departments.items() if department in (None, group)]

    def read_targets(self, names: list[str]) -> Iterator[TargetReport]:
        if not self.target_departments.keys() >= set(names):
            raise ReportNotFoundError
        closed = self._record_target_disclosures(names)
        return (
            TargetReport(
                name=report.name,
                display_name=report.display_name,
                department=report.department,
                result=SUPERSEDED_RESULT,
            )
            if report.name in closed
            else remove_means(report, self._revealing_means)
            for report in self._release_file.read_targets(names)
        )

    def list_outlines(self, department: str | None) -> list[TargetReport]:
        """Return the reports of `department` without items and courses, omitting closed reports.

        None selects all readable targets. For many targets, this is faster than `read_targets`.
        """
        names = self.list_target_ids(department)
        closed = self._record_target_disclosures(names)
        return [
            remove_means(self._release_file.outlines[name], self._revealing_means)
            for name in names
            if name not in closed
        ]

    def read_target(self, name: str) -> TargetReport:
        (target,) = self.read_targets([name])
        return target

    def read_group(self, department: str | None) -> GroupReport:
        if department not in self.groups:
            raise ReportNotFoundError
        return self._record_group_disclosures(group for group in self._release_file.groups if group.name == department)[
            0
        ]

    def read_departments(self, department: str | None = None) -> list[GroupReport]:
        readable = [name for name in self.groups if name is not None and department in (None, name)]
        return self._record_group_disclosures(group for group in self._release_file.groups if group.name in readable)

    def build_group_document(self, department: str | None) -> Document:
        group, targets = self.read_group(department), list(self.read_targets(self.list_target_ids(department)))
        departments = self.read_departments() if department is None else []
        return build_group_document(self.metadata, group, targets, departments)

    @cached_property
    def _revealing_means(self) -> frozenset[GroupMean]:
        readable = frozenset(self.target_departments)
        is_protected = self._scope.is_office or len(readable) == 1  # the release's minimum covers a single report
        return frozenset() if is_protected else find_revealing_means(self._release_file, readable)

    def _record_group_disclosures(self, groups: Iterable[GroupReport]) -> list[GroupReport]:
        """Record the disclosures of all targets in the non-withheld `groups`, and return the groups.

        A group that contains a closed target is returned as withheld, because a target's counts can be derived by
        subtracting those of all other targets from its group's counts.
        """
        groups = list(groups)
        shown_groups = {group.name for group in groups if not isinstance(group.result, Withheld)}
        departments = self._release_file.target_departments
        closed = self._record_target_disclosures(
            [name for name, group in departments.items() if shown_groups & {None, group}]
        )
        affected = {group for name in closed for group in (None, departments[name])}
        return [
            GroupReport(name=group.name, result=SUPERSEDED_RESULT)
            if group.name in affected
            else remove_means(group, self._revealing_means)
            for group in groups
        ]

    def _record_target_disclosures(self, names: list[str]) -> set[str]:
        return record_opening(self._store, self.id, self._release_file, names)


def list_reports(store: Store, viewer: Viewer) -> list[ReleaseReports]:
    """Return the active releases in which `viewer` may read a target, newest first."""
    with store.transaction() as session:
        releases = find_releases(session, IS_CURRENT, IS_ANALYSIS_RELEASE)
        return _build_readable_reports(store, session, viewer, releases)


def open_reports(store: Store, viewer: Viewer, release_id: str) -> ReleaseReports:
    with store.transaction() as session:
        releases = find_releases(session, Release.id == release_id, IS_CURRENT, IS_ANALYSIS_RELEASE)
        readable = _build_readable_reports(store, session, viewer, releases)
    if not readable:
        raise ReportNotFoundError
    return readable[0]


def _build_readable_reports(
    store: Store, session: Session, viewer: Viewer, releases: list[Release]
) -> list[ReleaseReports]:
    scopes = find_report_scopes(session, viewer, [release.id for release in releases])
    candidates = (ReleaseReports(row.id, store, open_analysis_file(store, row), scopes[row.id]) for row in releases)
    return [reports for reports in candidates if reports.target_departments]
