"""API routes with which the office releases a term. The routes for readers are in `term_reports`."""

from fastapi import APIRouter, Response

from raterlens.language import get_language
from raterlens.presentation import stream_zip
from raterlens_backend.publications import pdf_exports, stages, term_releases
from raterlens_backend.publications.pdf_exports import PdfExport
from raterlens_backend.publications.release_states import TermReleaseState
from raterlens_backend.publications.releases import get_release
from raterlens_backend.publications.stages import StageTimes
from raterlens_backend.publications.term_candidates import TermCandidate, TermReleasePreview
from raterlens_backend.publications.term_releases import TermReleaseRequest, TermReleaseView
from raterlens_backend.web.dependencies import Id, Queue, Storage
from raterlens_backend.web.downloads import build_download, declare_file_types

router = APIRouter()


@router.get("/evaluations/{evaluation_id}/release-preview")
def preview_term_release(store: Storage, evaluation_id: Id) -> TermReleasePreview:
    """Report what a release of the term would show and withhold, and whom it would reach. Nothing is stored."""
    return TermCandidate(store, evaluation_id).build_preview()


@router.post("/evaluations/{evaluation_id}/releases", status_code=201)
def release_term(store: Storage, evaluation_id: Id, request: TermReleaseRequest) -> TermReleaseView:
    """Freeze the term's reports and open them in stages. This supersedes the term's current release."""
    return term_releases.release_term(store, evaluation_id, request)


@router.put("/releases/{release_id}/stages")
def reschedule_stages(store: Storage, release_id: Id, request: StageTimes) -> TermReleaseState:
    """Change the times of the stages that have not opened."""
    return stages.reschedule_stages(store, release_id, request)


@router.post("/releases/{release_id}/course-pdfs", status_code=202)
def start_pdf_export(queue: Queue, release_id: Id) -> PdfExport:
    """Have the workers render every course report in the request's language. This opens all reports."""
    return pdf_exports.start_export(queue, release_id, get_language())


@router.get("/releases/{release_id}/course-pdfs")
def get_pdf_export(store: Storage, release_id: Id) -> PdfExport:
    """Return the progress of rendering the course reports."""
    return pdf_exports.get_export(store, release_id)


@router.get("/releases/{release_id}/course-pdfs.zip", **declare_file_types(".zip"))
def download_pdf_export(store: Storage, release_id: Id) -> Response:
    """Download the rendered course reports as a ZIP file."""
    pdfs = pdf_exports.read_export(store, release_id)
    return build_download(stream_zip(pdfs), get_release(store, release_id).title, "course-reports.zip")
