"""Remove a person's reports from release files and from the record of opened reports."""

from collections.abc import Mapping
from contextlib import ExitStack

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from raterlens.publication import open_release, parse_disclosure, redact_release_file
from raterlens_backend.datasets.erasure import schedule_file_deletion
from raterlens_backend.errors import is_commit_uncertain
from raterlens_backend.people.footprints import Footprint, ReportRow
from raterlens_backend.people.stored_mappings import Redaction
from raterlens_backend.storage.data_directory import sync_file
from raterlens_backend.storage.disk_space import guard_disk_space
from raterlens_backend.storage.people_tables import SharedReport
from raterlens_backend.storage.record_tables import Person
from raterlens_backend.storage.release_tables import CorrectedReport, OpenedReport, Release, ReleaseTarget
from raterlens_backend.storage.report_links import select_report_people
from raterlens_backend.storage.sharing_tables import SHARING_TABLES
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import generate_id

ReportKey = tuple[str, str]  # release id and label


def find_moved_reports(
    session: Session, footprint: Footprint, redactions: Mapping[str, Redaction]
) -> dict[ReportKey, str]:
    """Return a new label for each report that has the person's label, but belongs to somebody else since a split."""
    labels = {label for redaction in redactions.values() for label in redaction.labels}
    reports, own_keys = select_report_people(), {(report.release_id, report.label) for report in footprint.reports}
    query = select(reports.c.release_id, reports.c.label, Person.name).where(
        Person.id == reports.c.person_id, reports.c.label.in_(labels)
    )
    return {
        (release_id, label): f"{name} ({generate_id()[:6]})"
        for release_id, label, name in session.execute(query)
        if (release_id, label) not in own_keys
        and (not (release := footprint.releases.get(release_id)) or label in redactions[release.dataset_id].labels)
    }


def redact_release(
    store: Store,
    session: Session,
    release: Release,
    replacements: Mapping[str, str | None],
    redaction: Redaction,
    rollback: ExitStack,
) -> None:
    """Replace the file of `release` with one that has redacted mappings and the `replacements` of its labels.

    A replacement of None removes the report. The new file has a new path, because other processes cache a file's index
    by its path. Its removal is added to `rollback`.
    """
    old_path = store.directory.get_release_path(release)
    mappings = open_release(old_path).read_record().mappings
    redacted = list(map(redaction.redact_mapping, mappings))
    if not replacements and redacted == mappings:
        return
    content = redact_release_file(old_path, replacements, release.closed_targets, redacted)
    release.file_id = generate_id()
    release.closed_targets = list(filter(None, (replacements.get(label, label) for label in release.closed_targets)))
    path = store.directory.get_release_path(release)

    @rollback.push
    def remove_new_file(_type: object, error: BaseException | None, _traceback: object) -> None:
        if not is_commit_uncertain(error):
            path.unlink(missing_ok=True)

    with guard_disk_space(store, len(content)):
        path.write_bytes(content)
        sync_file(path)
    schedule_file_deletion(store, session, old_path)


def erase_disclosure(session: Session, report: ReportRow, person_id: str) -> None:
    """Delete the record of `report`, or give it a random label if it also has another person's results.

    The gate needs that record to protect the other person's raters.
    """
    for table in (CorrectedReport, *SHARING_TABLES):
        session.execute(delete(table).filter_by(release_id=report.release_id, label=report.label))
    shared = delete(SharedReport).filter_by(release_id=report.release_id, label=report.label)
    opened = session.get(OpenedReport, (report.release_id, report.label))
    if opened and (remaining_ids := [key for key in report.shared_ids if key != person_id]):
        session.execute(shared.filter_by(person_id=person_id))
        opened.person_id = remaining_ids[0]
        relabel_report_rows(session, (report.release_id, report.label), generate_id())
        return
    session.execute(shared)
    if opened:
        session.delete(opened)


def relabel_report_rows(session: Session, key: ReportKey, label: str) -> None:
    """Make `label` the label and the display name of the report `key` in the database."""
    for table in (ReleaseTarget, SharedReport, CorrectedReport, *SHARING_TABLES):
        session.execute(update(table).filter_by(release_id=key[0], label=key[1]).values(label=label))
    if opened := session.get(OpenedReport, key):
        disclosure = parse_disclosure(opened.disclosure)
        disclosure.report.rename(label)
        opened.target, opened.disclosure = label, disclosure.model_dump_json()
