"""The API route that downloads the invalid cells of an upload."""

from fastapi import APIRouter, Response

from raterlens.data import format_bad_cells
from raterlens_backend.datasets import uploads
from raterlens_backend.imports import importing
from raterlens_backend.imports.importing import ImportRequest
from raterlens_backend.web.dependencies import Id, Storage
from raterlens_backend.web.downloads import build_download, declare_file_types

router = APIRouter(prefix="/uploads")


@router.post("/{upload_id}/bad-cells", **declare_file_types(".csv"))
def download_bad_cells(store: Storage, upload_id: Id, request: ImportRequest) -> Response:
    """Download every cell that a dry run reports as a problem: row, column, value and problem."""
    problems = importing.dry_run_import(store, upload_id, request).problems
    filename = uploads.open_upload(store, upload_id)[0].filename
    return build_download(format_bad_cells(problems), filename, "bad-cells.csv")
