"""Decide whom a person's earlier reports belong to after a split."""

from collections.abc import Mapping, Sequence
from typing import Literal

from sqlalchemy import delete, update
from sqlalchemy.orm import Session

from raterlens_backend.people.footprints import Footprint, ReportRow
from raterlens_backend.people.report_coverage import OfferingLabels, read_coverage
from raterlens_backend.storage.people_tables import SharedReport
from raterlens_backend.storage.release_tables import OpenedReport, ReleaseTarget
from raterlens_backend.storage.store import Store

# A report includes none of the moved offerings, only moved ones, or possibly both kinds.
ReportOutcome = Literal["retained", "moved", "shared"]


def classify_reports(
    store: Store,
    session: Session,
    footprint: Footprint,
    offerings: Sequence[OfferingLabels],
    moved: Sequence[OfferingLabels],
) -> dict[ReportRow, ReportOutcome]:
    """Return the outcome of each report about the first person, who has `offerings`, of which `moved` are moved.

    A report that these offerings do not fully explain is shared, because it may have a moved one under another label.
    The report of a deleted release is compared with all data sets, since its sheets may have been imported again.
    """
    outcomes: dict[ReportRow, ReportOutcome] = {}
    for report in (row for row in footprint.reports if footprint.people[0].id in row.person_ids):
        release, coverage = footprint.releases.get(report.release_id), read_coverage(store, session, report)
        candidates = [row for row in offerings if release is None or row.dataset_id == release.dataset_id]
        is_moved = {row in moved for row in candidates if coverage.can_include(row)}
        if not any(row in moved for row in candidates):
            outcomes[report] = "retained"
        elif len(is_moved) == 1 and coverage.is_explained_by(candidates):
            outcomes[report] = "moved" if is_moved.pop() else "retained"
        else:
            outcomes[report] = "shared" if release or True in is_moved else "retained"
    return outcomes


def reassign_reports(
    session: Session, outcomes: Mapping[ReportRow, ReportOutcome], person_id: str, other_id: str
) -> None:
    """Link the moved reports of `person_id` to `other_id`, and the shared ones to both, without access for either."""
    for report, outcome in outcomes.items():
        key = {"release_id": report.release_id, "label": report.label}
        if outcome == "moved" and not report.shared_ids:
            session.execute(update(ReleaseTarget).filter_by(**key).values(person_id=other_id))
            opened = update(OpenedReport).filter_by(release_id=report.release_id, target=report.label)
            session.execute(opened.values(person_id=other_id))
        elif outcome != "retained":
            session.execute(delete(ReleaseTarget).filter_by(**key))
            added_ids = {person_id, other_id}.difference(report.shared_ids)
            session.add_all(SharedReport(**key, person_id=added_id) for added_id in added_ids)
