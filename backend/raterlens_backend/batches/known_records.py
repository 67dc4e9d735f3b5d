"""Load the records that a batch is reviewed against, and detect when they have changed."""

import hashlib
from dataclasses import dataclass

from pydantic_core import to_json
from sqlalchemy.orm import Session

from raterlens.batches import KnownRecords
from raterlens_backend.batches.documents import BatchDestination
from raterlens_backend.batches.listing import select_standing_dataset_id
from raterlens_backend.directory.staff_lists import load_staff
from raterlens_backend.imports.records import list_term_names, load_identity_decisions
from raterlens_backend.questionnaires.storage import load_catalog
from raterlens_backend.storage.store import find_row
from raterlens_backend.storage.tables import Dataset


@dataclass(frozen=True)
class RecordsSnapshot:
    dataset_id: str | None  # None for a data set that the import will create
    ratings_version: str | None
    records: KnownRecords  # without the ratings

    @property
    def fingerprint(self) -> str:
        """A hash that changes whenever the review of the same files and answers may change."""
        records = self.records
        content = [self.dataset_id, self.ratings_version, records.catalog, records.staff, records.terms]
        return hashlib.sha256(to_json([*content, records.decisions])).hexdigest()


def resolve_destination(session: Session, destination: BatchDestination | None) -> str | None:
    """Return the id of the data set that `destination` selects, or None for a new one."""
    return (destination.dataset_id or None) if destination else session.scalar(select_standing_dataset_id())


def load_snapshot(session: Session, dataset_id: str | None) -> RecordsSnapshot:
    version = find_row(session, Dataset, dataset_id).ratings_version if dataset_id else None
    records = KnownRecords(
        catalog=load_catalog(session, dataset_id),
        staff=load_staff(session, dataset_id),
        terms=list_term_names(session, dataset_id),
        decisions=load_identity_decisions(session, dataset_id),
    )
    return RecordsSnapshot(dataset_id, version, records)


def is_directory_unchanged(session: Session, snapshot: RecordsSnapshot, destination: BatchDestination | None) -> bool:
    """Return whether the staff, the terms and the data set that `destination` selects are those of `snapshot`."""
    return (
        resolve_destination(session, destination) == snapshot.dataset_id
        and load_staff(session, snapshot.dataset_id) == snapshot.records.staff
        and list_term_names(session, snapshot.dataset_id) == snapshot.records.terms
    )
