"""List the batches, and find the standing data set."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import Select, select
from sqlalchemy.orm import Session, selectinload

from raterlens.language import _
from raterlens_backend.datasets.uploads import UploadView
from raterlens_backend.storage.record_tables import DatasetTerm
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import UNFINISHED_STATES, Batch, Dataset

REVIEW_JOB, IMPORT_JOB = "review-batch", "import-batch"
BatchStatus = Literal["reviewing", "open", "importing", "imported"]


class BatchSummary(BaseModel):
    id: str
    state: BatchStatus = Field(description="A job is queued or running while this is `reviewing` or `importing`.")
    progress: float | None = Field(description="The fraction of the running job that is done; None while it is queued.")
    error: str | None = Field(description="The reason why the last review or import failed.")
    dataset_id: str | None = Field(description="The destination; None for a data set that the import will create.")
    term_id: str | None = Field(description="The latest of the imported terms.")
    uploads: list[UploadView] = Field(description="The files of an open batch, with every ZIP expanded.")
    created_at: datetime
    expires_at: datetime

    @property
    def is_unfinished(self) -> bool:
        return self.state in ("reviewing", "importing")


def list_open_batches(store: Store) -> list[BatchSummary]:
    """Return the batches that have not been imported, newest first."""
    query = select(Batch).filter_by(state="open").order_by(Batch.created_at.desc())
    with store.transaction() as session:
        batches = session.scalars(query.options(selectinload(Batch.uploads), selectinload(Batch.job)))
        return [build_batch_summary(session, batch) for batch in batches]


def list_destinations(store: Store) -> list[tuple[str, str]]:
    """Return the id and name of each data set that a batch can be imported into, newest first."""
    query = select(Dataset.id, Dataset.name).where(~Dataset.simulated).order_by(Dataset.created_at.desc())
    with store.transaction() as session:
        return [(row.id, row.name) for row in session.execute(query)]


def find_standing_dataset_id(store: Store) -> str | None:
    """Return the id of the data set that the last batch was imported into, or None if there is none."""
    with store.transaction() as session:
        return session.scalar(select_standing_dataset_id())


def select_standing_dataset_id() -> Select[str]:
    return select(Dataset.id).where(Dataset.last_batch_at.is_not(None)).order_by(Dataset.last_batch_at.desc()).limit(1)


def build_batch_summary(session: Session, batch: Batch) -> BatchSummary:
    job = batch.job if batch.state == "open" else None
    state: BatchStatus = batch.state
    if job and job.state in UNFINISHED_STATES:
        state = "importing" if job.key == IMPORT_JOB else "reviewing"
    error = job.outcome.get("error") if job and job.outcome else None
    term = session.get(DatasetTerm, (batch.dataset_id, batch.term_label)) if batch.term_label else None
    return BatchSummary(
        id=batch.id,
        state=state,
        progress=job.fraction if job and job.state == "running" else None,
        error=error and _(error),
        dataset_id=batch.dataset_id,
        term_id=term.term_id if term else None,
        uploads=[UploadView.model_validate(upload) for upload in batch.uploads],
        created_at=batch.created_at,
        expires_at=batch.expires_at,
    )
