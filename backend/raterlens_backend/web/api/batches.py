"""API routes for uploads of several files."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response, UploadFile
from pydantic import BaseModel, ConfigDict, Field

from raterlens.batches import BatchAnswers
from raterlens.data import format_bad_cells
from raterlens_backend.batches import lifecycle, listing
from raterlens_backend.batches.documents import BatchDestination
from raterlens_backend.batches.lifecycle import BatchView
from raterlens_backend.batches.listing import BatchSummary
from raterlens_backend.pagination import Listing, paginate_items
from raterlens_backend.storage.tables import ID_PATTERN
from raterlens_backend.web.dependencies import Id, PagingQuery, Queue, Storage
from raterlens_backend.web.downloads import build_download, declare_file_types
from raterlens_backend.web.middleware.auditing import add_audit_event

router = APIRouter(prefix="/batches")

DatasetQuery = Annotated[str | None, Query(pattern=ID_PATTERN, description="By default the standing data set.")]


class AnswersRequest(BatchAnswers):
    destination: BatchDestination | None = Field(None, description="None keeps the destination.")


class ConfirmationRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    revision: str | None = Field(None, description="Import only if this is still the batch's revision.")
    answers: BatchAnswers | None = Field(
        None, description="They replace the earlier answers. If they leave something open, the state stays `open`."
    )


@router.post("", status_code=201)
def create_batch(request: Request, queue: Queue, files: list[UploadFile], dataset_id: DatasetQuery = None) -> BatchView:
    """Upload exports, staff lists and course lists, or ZIP files of them. Poll while the state is `reviewing`."""
    destination = BatchDestination(dataset_id=dataset_id) if dataset_id else None
    batch_id = lifecycle.create_batch(queue, [(file.filename, file.file) for file in files], destination)
    add_audit_event(request, "upload", batch=batch_id)
    return lifecycle.get_batch(queue.store, batch_id)


@router.get("")
def list_batches(store: Storage, paging: PagingQuery) -> Listing[BatchSummary]:
    """Return the batches that have not been imported, newest first."""
    return paginate_items(listing.list_open_batches(store), paging)


@router.get("/{batch_id}")
def get_batch(store: Storage, batch_id: Id) -> BatchView:
    """Return the state of a batch, and its review with the open questions."""
    return lifecycle.get_batch(store, batch_id)


@router.post("/{batch_id}/files")
def add_batch_files(request: Request, queue: Queue, batch_id: Id, files: list[UploadFile]) -> BatchView:
    """Add files to the batch, and review it again."""
    lifecycle.add_files(queue, batch_id, [(file.filename, file.file) for file in files])
    add_audit_event(request, "upload", batch=batch_id)
    return lifecycle.get_batch(queue.store, batch_id)


@router.put("/{batch_id}/answers")
def answer_batch(queue: Queue, batch_id: Id, body: AnswersRequest) -> BatchView:
    """Replace all answers, and review the batch again. The review is in the language of this request."""
    answers = BatchAnswers(**{name: getattr(body, name) for name in BatchAnswers.model_fields})
    lifecycle.start_review(queue, batch_id, answers, body.destination)
    return lifecycle.get_batch(queue.store, batch_id)


@router.post("/{batch_id}/import")
def import_batch(request: Request, queue: Queue, batch_id: Id, body: ConfirmationRequest | None = None) -> BatchView:
    """Import the reviewed batch, once. Poll while the state is `importing`."""
    lifecycle.confirm_batch(queue, batch_id, **dict(body or ConfirmationRequest()))
    batch = lifecycle.get_batch(queue.store, batch_id)
    audit_confirmation(request, batch)
    return batch


@router.post("/{batch_id}/cancel")
def cancel_batch_job(store: Storage, batch_id: Id) -> BatchView:
    """Cancel the running review or import. The files and answers are retained."""
    lifecycle.cancel_batch_job(store, batch_id)
    return lifecycle.get_batch(store, batch_id)


@router.get("/{batch_id}/bad-cells", **declare_file_types(".csv"))
def download_batch_bad_cells(store: Storage, batch_id: Id, file: str) -> Response:
    """Download every cell that the review reports as a problem of the file with the id `file`."""
    filename, problems = lifecycle.find_file_problems(store, batch_id, file)
    return build_download(format_bad_cells(problems), filename, "bad-cells.csv")


@router.delete("/{batch_id}", status_code=204)
def delete_batch(store: Storage, batch_id: Id) -> None:
    """Delete the batch and its files. What has been imported from it is retained."""
    lifecycle.delete_batch(store, batch_id)


def audit_confirmation(request: Request, batch: BatchView) -> None:
    """Log an import if `batch` is imported or being imported, and otherwise a change."""
    if batch.state == "imported" and not batch.dataset_id:  # it had only lists
        add_audit_event(request, "import", batch=batch.id)
    elif batch.state in ("importing", "imported"):
        # A data set that the import creates has the batch's id.
        add_audit_event(request, "import", batch=batch.id, dataset=batch.dataset_id or batch.id)
    else:
        add_audit_event(request, "change", batch=batch.id)
