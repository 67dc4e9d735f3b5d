"""Record the figures that opened reports have disclosed."""

from collections.abc import Collection, Sequence

from sqlalchemy import ColumnElement, bindparam, select, true
from sqlalchemy.orm import InstrumentedAttribute, Session

from raterlens.data import load_ratings
from raterlens.errors import InputError
from raterlens.language import _
from raterlens.publication import Disclosure, ReleaseFile, TermDisclosure
from raterlens_backend.errors import NotFoundError
from raterlens_backend.storage.bulk import insert_rows
from raterlens_backend.storage.data_directory import DataDirectory
from raterlens_backend.storage.people import get_person_ids
from raterlens_backend.storage.people_tables import SharedReport
from raterlens_backend.storage.release_tables import OpenedReport, Release, ReleaseTarget
from raterlens_backend.storage.tables import Dataset

MAX_FILTER_LABEL_COUNT = 500  # for more labels, reading all rows of a release is as fast
ALL_OPENED_QUERY = select(OpenedReport.target).filter_by(release_id=bindparam("release_id"))
OPENED_LABELS_QUERY = ALL_OPENED_QUERY.where(OpenedReport.target.in_(bindparam("labels")))


def get_opened_targets(session: Session, release_id: str, labels: Collection[str]) -> set[str]:
    """Return those of `labels` whose report in the release has been opened."""
    query = OPENED_LABELS_QUERY if len(labels) <= MAX_FILTER_LABEL_COUNT else ALL_OPENED_QUERY
    return set(session.scalars(query, {"release_id": release_id, "labels": list(labels)})).intersection(labels)


def record_disclosures(session: Session, release: Release, disclosures: Sequence[Disclosure | TermDisclosure]) -> None:
    """Insert the `disclosures` that are not yet recorded. The transaction must hold the data set's lock."""
    opened = get_opened_targets(session, release.id, [disclosure.report.name for disclosure in disclosures])
    added = {disclosure.report.name: disclosure for disclosure in disclosures if disclosure.report.name not in opened}
    if not added:
        return
    person_ids: dict[str, str] = {}
    for table in (SharedReport, ReleaseTarget):
        links = select(table.label, table.person_id).filter_by(release_id=release.id)
        person_ids |= dict(session.execute(links.where(_narrow_to_labels(table.label, added))).all())
    if release.awaits_links:
        names = {target: disclosure.report.display_name for target, disclosure in added.items()}
        person_ids = get_person_ids(session, release.dataset_id, names)
    if not person_ids.keys() >= added.keys():  # a person was erased after the caller had read the file
        raise NotFoundError(_("There is no such report for you. It may have been withdrawn."))
    common = {"release_id": release.id, "dataset_id": release.dataset_id}
    rows = [
        common | {"target": target, "person_id": person_ids[target], "disclosure": disclosure.model_dump_json()}
        for target, disclosure in added.items()
    ]
    insert_rows(session, OpenedReport, rows)


def record_migrated_releases(session: Session, directory: DataDirectory) -> list[Exception]:
    """Record all reports of format 1 releases as opened, because that format did not track access.

    Errors from unreadable release files are returned instead of raised, so that the server can still start.
    """
    errors: list[Exception] = []
    for release in session.scalars(select(Release).where(Release.awaits_record)).all():
        dataset = session.get_one(Dataset, release.dataset_id, with_for_update=True)
        try:
            ratings = load_ratings(directory.get_ratings_path(dataset.id, dataset.ratings_version))
            disclosures = ReleaseFile(directory.get_release_path(release)).read_all_disclosures(ratings)
        except (InputError, OSError) as error:
            errors.append(error)
        else:
            record_disclosures(session, release, disclosures)
            release.awaits_record = False
    return errors


def _narrow_to_labels(column: InstrumentedAttribute[str], labels: Collection[str]) -> ColumnElement[bool]:
    """Return a condition that holds at least for the rows whose `column` is one of `labels`."""
    return column.in_(list(labels)) if len(labels) <= MAX_FILTER_LABEL_COUNT else true()
