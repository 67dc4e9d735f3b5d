"""The access rule: which reports of a release a viewer may read."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from raterlens_backend.storage.department_tree import select_department_tree
from raterlens_backend.storage.record_tables import Department
from raterlens_backend.storage.release_tables import ReleaseTarget
from raterlens_backend.viewers import Viewer

OWN_TARGETS_QUERY = select(ReleaseTarget.release_id, ReleaseTarget.label).filter_by(person_id=bindparam("person_id"))


@dataclass(frozen=True)
class ReportScope:
    """The labels that one viewer may read in one release."""

    is_office: bool
    own_targets: frozenset[str]  # several if people were merged after the release's analysis
    departments: frozenset[str]

    def can_read_department(self, department: str | None) -> bool:
        return self.is_office or department in self.departments

    def filter_targets(self, departments: dict[str, str | None]) -> dict[str, str | None]:
        """Return the readable entries of `departments`, which holds the department of each target label."""
        if self.is_office:
            return departments
        if not self.departments and len(self.own_targets) <= 1:  # most readers; this avoids a scan of all targets
            return {label: departments[label] for label in self.own_targets if label in departments}
        return {
            label: department
            for label, department in departments.items()
            if label in self.own_targets or department in self.departments
        }


def find_report_scopes(session: Session, viewer: Viewer, release_ids: Sequence[str]) -> dict[str, ReportScope]:
    """Return the scope of `viewer` in each release.

    It has the labels that are linked to the viewer's person, and the names and spellings of the viewer's departments
    and their descendants.
    """
    if not release_ids:
        return {}
    own_targets: defaultdict[str, set[str]] = defaultdict(set)
    if viewer.person_id:
        for link in session.execute(OWN_TARGETS_QUERY, {"person_id": viewer.person_id}):
            own_targets[link.release_id].add(link.label)
    departments: set[str] = set()
    if viewer.department_ids:
        is_readable = Department.id.in_(select_department_tree(viewer.department_ids))
        for department in session.scalars(select(Department).where(is_readable)):
            departments.update([department.name, *department.spellings])
    return {
        release_id: ReportScope(viewer.is_office, frozenset(own_targets[release_id]), frozenset(departments))
        for release_id in release_ids
    }
