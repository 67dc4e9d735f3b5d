"""The pages of a released term for teachers, deans and the office. A page has the same sections as the PDF."""

from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Query, Request, Response

from raterlens import presentation
from raterlens.language import _
from raterlens.presentation import Document, FollowUpStatus
from raterlens.publication import OfferingOutline, TermMetadata
from raterlens_backend.pagination import paginate_items
from raterlens_backend.publications.course_documents import build_attachments
from raterlens_backend.publications.dossier_links import can_share_dossier
from raterlens_backend.publications.dossiers import read_dossier
from raterlens_backend.publications.institution import get_institution
from raterlens_backend.publications.list_annotations import ListAnnotations
from raterlens_backend.publications.offering_lists import select_outlines
from raterlens_backend.publications.openings import ReportNotFoundError
from raterlens_backend.publications.summaries import read_summaries
from raterlens_backend.publications.term_reports import (
    CourseReference,
    TermReports,
    find_current_id,
    open_term_reports,
)
from raterlens_backend.storage.store import Store
from raterlens_backend.web.api.term_reports import CourseQuery, OfferingListQuery, SummaryQuery
from raterlens_backend.web.dependencies import CurrentViewer, Id, Storage
from raterlens_backend.web.rendering import build_redirect, render_page

router = APIRouter()


def open_current_reports(store: Storage, viewer: CurrentViewer, release_id: Id) -> TermReports:
    """Open the release, or its correction, so that a bookmark never leads to superseded figures or to an error."""
    try:
        return open_term_reports(store, viewer, release_id)
    except ReportNotFoundError:
        return open_term_reports(store, viewer, find_current_id(store, release_id))


CurrentTerm = Annotated[TermReports, Depends(open_current_reports)]


def build_course_url(release_id: str, course: CourseReference | OfferingOutline, suffix: str = "") -> str:
    """Return the path and query of a course report's page. With a `suffix` such as ".pdf", it is below the API's."""
    return f"/term-reports/{release_id}/course{suffix}?{format_course_query(course)}"


def format_course_query(course: CourseReference | OfferingOutline) -> str:
    return urlencode({"target": course.target, "course": course.course or ""})


@router.get("/term-reports/{release_id}")
def show_term(released: CurrentTerm) -> Response:
    return build_redirect(f"/term-reports/{released.id}/offerings" if released.can_read_lists else "/reports")


@router.get("/term-reports/{release_id}/course")
def show_course_report(
    request: Request, store: Storage, released: CurrentTerm, query: Annotated[CourseQuery, Query()]
) -> Response:
    view = released.read_course(query.target, query.course)
    document = presentation.build_course_document(view.about, view.report, build_attachments(view))
    return render_document(request, store, "course", document, released=released, view=view)


@router.get("/term-reports/{release_id}/offerings")
def show_offerings(
    request: Request, store: Storage, released: CurrentTerm, query: Annotated[OfferingListQuery, Query()]
) -> Response:
    def build_link(_about: TermMetadata, outline: OfferingOutline) -> str:
        return build_course_url(released.id, outline)

    def get_status(outline: OfferingOutline) -> FollowUpStatus | None:
        return annotations.get_status(outline, f"/term-reports/{released.id}/follow-up?{format_course_query(outline)}")

    about, outlines = released.about, released.list_outlines(query.department)
    annotations = ListAnnotations(store, released, outlines)
    page = paginate_items(select_outlines(outlines, query, annotations.follow_ups), query)
    if query.follow_up:
        table = presentation.build_follow_up_section(about, page.rows, build_link, get_status, annotations.has_reply)
    else:
        table = presentation.build_offerings_section(about, page.rows, build_link, annotations.has_reply)
    sections = [
        presentation.build_department_overview(about, outlines),
        table,
        presentation.build_reading_notes(about),
    ]
    title = released.format_list_name(query.department) or _("Whole institution")
    document = Document(title, about.title, sections, presentation.format_term_footer(about))
    return render_document(request, store, "offerings", document, released=released, query=query, page=page)


@router.get("/term-reports/{release_id}/summaries")
def show_summaries(
    request: Request,
    store: Storage,
    viewer: CurrentViewer,
    released: CurrentTerm,
    query: Annotated[SummaryQuery, Query()],
) -> Response:
    terms = read_summaries(store, viewer, released, query.earlier_terms).list_pairs()
    document = presentation.build_summaries_document(terms)
    return render_document(request, store, "summaries", document, released=released, query=query)


@router.get("/dossiers/{person_id}")
def show_dossier(request: Request, store: Storage, viewer: CurrentViewer, person_id: Id) -> Response:
    dossier = read_dossier(store, viewer, person_id)
    document = presentation.build_dossier_document(
        dossier, lambda about, report: build_course_url(dossier.get_release_id(about), report), dossier.get_reply
    )
    return render_document(
        request, store, "dossier", document, dossier=dossier, can_share=can_share_dossier(viewer, person_id)
    )


def render_document(request: Request, store: Store, page_name: str, document: Document, **context: Any) -> Response:
    return render_page(
        request,
        f"releases/{page_name}.html",
        document=document,
        institution=get_institution(store),
        styles=presentation.STYLES,
        sections_html=presentation.render_sections,
        **context,
    )
