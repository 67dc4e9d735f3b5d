"""API routes for releases and the office's documents. The routes for readers are in `reports`."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from raterlens.data import RaterThreshold
from raterlens.presentation import AnalysisFile, render_analysis_file
from raterlens.publication import ReleasePreview
from raterlens_backend.pagination import Listing, paginate_items
from raterlens_backend.publications import institution, releases
from raterlens_backend.publications.release_candidates import ReleaseCandidate
from raterlens_backend.publications.releases import RecordedRelease, ReleaseRequest, ReleaseView
from raterlens_backend.web.dependencies import Id, PagingQuery, Queue, Storage
from raterlens_backend.web.downloads import build_download, declare_file_types

router = APIRouter()


@router.get("/analyses/{analysis_id}/release-preview")
def preview_release(store: Storage, analysis_id: Id, query: Annotated[RaterThreshold, Query()]) -> ReleasePreview:
    """Report what a release would withhold, given the reports that readers have opened. Nothing is stored."""
    return ReleaseCandidate(store, analysis_id, query).build_preview()


@router.post("/analyses/{analysis_id}/releases", status_code=201)
def release_analysis(store: Storage, analysis_id: Id, request: ReleaseRequest) -> ReleaseView:
    """Freeze the results of a usable model, and publish them to teachers and deans immediately."""
    return releases.release_analysis(store, analysis_id, request)


@router.get("/datasets/{dataset_id}/releases")
def list_releases(store: Storage, dataset_id: Id, paging: PagingQuery) -> Listing[ReleaseView]:
    """List the data set's releases."""
    return paginate_items(releases.list_releases(store, dataset_id), paging)


@router.get("/releases/{release_id}")
def get_release(store: Storage, release_id: Id) -> RecordedRelease:
    """Return a release with its record of data, mappings, model, priors, seed and versions."""
    return releases.get_release(store, release_id)


@router.post("/releases/{release_id}/withdraw")
def withdraw_release(store: Storage, release_id: Id) -> ReleaseView:
    """Make a release unreadable. Later releases are still checked against its opened reports."""
    return releases.withdraw_release(store, release_id)


@router.get("/analyses/{analysis_id}/documents/{document}", **declare_file_types(".pdf", ".html", ".xlsx", ".zip"))
def get_analysis_document(
    store: Storage, queue: Queue, analysis_id: Id, document: AnalysisFile, model: str = ""
) -> Response:
    """Download the full report or all tables, for the office. `tables.zip` contains CSV files."""
    context = ReleaseCandidate(store, analysis_id).build_analysis_context(model, queue)
    content = render_analysis_file(document, context, institution.get_letterhead(store))
    return build_download(content, context.origin.title, document)
