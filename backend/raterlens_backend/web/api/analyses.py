"""API routes for analyses and their results."""

import mimetypes
from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from raterlens.analysis import Options
from raterlens.results import Summary
from raterlens_backend.analyses import lifecycle
from raterlens_backend.analyses.lifecycle import AnalysisView
from raterlens_backend.analyses.preliminary import open_current_results
from raterlens_backend.pagination import Listing, paginate_items
from raterlens_backend.web.api.fits import Preliminary
from raterlens_backend.web.dependencies import Id, PagingQuery, Queue, Storage

router = APIRouter()


@router.post("/datasets/{dataset_id}/analyses", status_code=202)
def start_analysis(queue: Queue, dataset_id: Id, options: Options, scale: str | None = None) -> AnalysisView:
    """Start an analysis. `scale` is required if the data set has several scales."""
    return lifecycle.start_analysis(queue, dataset_id, options, scale)


@router.get("/datasets/{dataset_id}/analyses")
def list_analyses(store: Storage, dataset_id: Id, paging: PagingQuery) -> Listing[AnalysisView]:
    """List the data set's analyses, newest first."""
    return paginate_items(lifecycle.list_analyses(store, dataset_id), paging)


@router.get("/analyses/{analysis_id}")
def get_analysis(store: Storage, analysis_id: Id) -> AnalysisView:
    """Return the state of an analysis, the progress of each model and the remaining time.

    An analysis is `finished` even if some models failed or did not converge.
    """
    return lifecycle.get_analysis(store, analysis_id)


@router.post("/analyses/{analysis_id}/cancel")
def cancel_analysis(store: Storage, analysis_id: Id) -> AnalysisView:
    """Cancel an analysis, and end its running jobs."""
    return lifecycle.cancel_analysis(store, analysis_id)


@router.get("/analyses/{analysis_id}/results")
def get_results(store: Storage, analysis_id: Id, preliminary: Preliminary = False) -> Summary:
    """Return the contents of results.json."""
    _workspace, results = open_current_results(store, analysis_id, preliminary)
    return results.summary


@router.get("/analyses/{analysis_id}/files")
def list_files(store: Storage, analysis_id: Id, paging: PagingQuery) -> Listing[str]:
    """List the names of the result files."""
    return paginate_items(lifecycle.open_results(store, analysis_id).list_files(), paging)


@router.get("/analyses/{analysis_id}/files/{name:path}", response_class=Response)
def download_file(store: Storage, analysis_id: Id, name: str) -> Response:
    """Download a result file, such as `MODEL/targets.csv`."""
    content, filename = lifecycle.get_result_file(store, analysis_id, name), name.replace("/", "-")
    if isinstance(content, Path):
        return FileResponse(content, filename=filename)
    headers = {"Content-Disposition": f'attachment; filename="{filename}"'}
    return Response(content, media_type=mimetypes.guess_type(name)[0], headers=headers)
