"""API routes for uploads and their import."""

from typing import Annotated

from fastapi import APIRouter, Query, UploadFile

from raterlens.data import RatingsPreview
from raterlens_backend.datasets import uploads
from raterlens_backend.datasets.management import DatasetView
from raterlens_backend.datasets.uploads import ReadOptions, UploadView
from raterlens_backend.imports import importing
from raterlens_backend.imports.importing import DryRun, ImportRequest, SavedMapping
from raterlens_backend.pagination import Listing, paginate_items
from raterlens_backend.web.dependencies import Id, PagingQuery, Storage

router = APIRouter(prefix="/uploads")


class PreviewReply(RatingsPreview):
    saved_mappings: list[SavedMapping]


@router.post("", status_code=201)
def upload_file(store: Storage, file: UploadFile) -> UploadView:
    """Upload one table of up to 200 MB, for a preview and an import."""
    return uploads.receive_upload(store, file.filename, file.file)


@router.get("")
def list_uploads(store: Storage, paging: PagingQuery) -> Listing[UploadView]:
    """List the uploaded files that are still kept."""
    return paginate_items(uploads.list_uploads(store), paging)


@router.get("/{upload_id}/preview")
def preview_upload(store: Storage, upload_id: Id, reading: Annotated[ReadOptions, Query()]) -> PreviewReply:
    """Return the first rows, a proposed mapping, and the saved mappings that match this file."""
    preview = uploads.preview_upload(store, upload_id, reading)
    return PreviewReply(saved_mappings=importing.list_saved_mappings(store, preview), **dict(preview))


@router.post("/{upload_id}/dry-run", name="dry_run")
def check_import(store: Storage, upload_id: Id, request: ImportRequest) -> DryRun:
    """Return every problem of an import or, if there is none, its report. Nothing is stored."""
    return importing.dry_run_import(store, upload_id, request)


@router.post("/{upload_id}/import", status_code=201)
def import_upload(store: Storage, upload_id: Id, request: ImportRequest) -> DatasetView:
    """Create a data set from the file, or append it to `dataset_id`.

    If offerings recur and `recurring` does not settle it, the status is 409 with a question. Repeating a data
    set's last import changes nothing.
    """
    return importing.import_upload(store, upload_id, request)


@router.delete("/{upload_id}", status_code=204)
def delete_upload(store: Storage, upload_id: Id) -> None:
    """Delete the uploaded file. Data sets imported from it are retained."""
    uploads.delete_upload(store, upload_id)
