"""Pages for uploads of several files: their progress, and their one review screen."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Request, Response, UploadFile

from raterlens.language import get_language
from raterlens_backend.batches import lifecycle, listing
from raterlens_backend.batches.documents import BatchDestination
from raterlens_backend.batches.lifecycle import BatchView
from raterlens_backend.batches.processing import BatchChangedError
from raterlens_backend.web.api.batches import DatasetQuery, audit_confirmation
from raterlens_backend.web.dependencies import Id, Queue, Storage
from raterlens_backend.web.forms.batch_form import group_remarks, parse_batch_answers, parse_destination
from raterlens_backend.web.middleware.auditing import add_audit_event
from raterlens_backend.web.rendering import build_redirect, render_page

router = APIRouter(prefix="/batches")

MAX_FIELD_COUNT = 20_000


async def _read_fields(request: Request) -> dict[str, str]:
    return {name: str(value) for name, value in (await request.form()).items()}


@router.post("")
def upload_files(request: Request, queue: Queue, files: list[UploadFile], dataset_id: DatasetQuery = None) -> Response:
    destination = BatchDestination(dataset_id=dataset_id) if dataset_id else None
    batch_id = lifecycle.create_batch(queue, [(file.filename, file.file) for file in files], destination)
    add_audit_event(request, "upload", batch=batch_id)
    return build_redirect(f"/batches/{batch_id}")


@router.get("/{batch_id}")
def show_batch(request: Request, queue: Queue, batch_id: Id) -> Response:
    batch = lifecycle.get_batch(queue.store, batch_id)
    if batch.review and (batch.is_outdated or batch.language != get_language()):
        with suppress(BatchChangedError):  # another request has begun a review
            lifecycle.start_review(queue, batch_id, revision=batch.revision)
        batch = lifecycle.get_batch(queue.store, batch_id)
    if batch.state == "imported":
        return build_redirect(_get_result_path(batch))
    if batch.review is None:
        return render_page(request, "batches/progress.html", batch=batch)
    return render_page(
        request,
        "batches/review.html",
        batch=batch,
        review=batch.review,
        remarks=group_remarks(batch.review),
        destinations=listing.list_destinations(queue.store),
    )


@router.post("/{batch_id}", form_limits={"max_fields": MAX_FIELD_COUNT})
def submit_review(
    request: Request,
    queue: Queue,
    batch_id: Id,
    fields: Annotated[dict[str, str], Depends(_read_fields)],
    revision: Annotated[str | None, Form()] = None,
) -> Response:
    """Review the batch again with the form's answers, and import it if the form's action says so."""
    batch = lifecycle.get_batch(queue.store, batch_id)
    if batch.state not in ("importing", "imported"):
        answers = parse_batch_answers(fields, batch.review, batch.answers) if batch.review and revision else None
        should_import = bool(answers) and fields.get("action") == "import"
        lifecycle.start_review(queue, batch_id, answers, parse_destination(fields, batch), revision, should_import)
        audit_confirmation(request, lifecycle.get_batch(queue.store, batch_id))
    return build_redirect(f"/batches/{batch_id}")


@router.post("/{batch_id}/files")
def add_files(request: Request, queue: Queue, batch_id: Id, files: list[UploadFile]) -> Response:
    lifecycle.add_files(queue, batch_id, [(file.filename, file.file) for file in files])
    add_audit_event(request, "upload", batch=batch_id)
    return build_redirect(f"/batches/{batch_id}")


@router.post("/{batch_id}/cancel")
def cancel_job(store: Storage, batch_id: Id) -> Response:
    lifecycle.cancel_batch_job(store, batch_id)
    return build_redirect(f"/batches/{batch_id}")


@router.post("/{batch_id}/delete")
def delete_batch(store: Storage, batch_id: Id) -> Response:
    lifecycle.delete_batch(store, batch_id)
    return build_redirect("/")


def _get_result_path(batch: BatchView) -> str:
    if batch.term_id:
        return f"/terms/{batch.term_id}"
    return f"/datasets/{batch.dataset_id}" if batch.dataset_id else "/people"
