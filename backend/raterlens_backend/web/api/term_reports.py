"""API routes for the reports of released terms. Labels are user input, so they are query parameters."""

from collections.abc import Callable
from typing import Annotated, Literal

import pandas as pd
from fastapi import APIRouter, Depends, Query, Response
from pydantic import BaseModel, Field

from raterlens import presentation
from raterlens.language import get_language
from raterlens.presentation import Document
from raterlens_backend.pagination import Listing, ListPaging, paginate_items
from raterlens_backend.publications import term_reports
from raterlens_backend.publications.course_documents import build_attachments, render_teacher_pdfs
from raterlens_backend.publications.dossiers import PersonDossier, read_dossier
from raterlens_backend.publications.institution import get_letterhead
from raterlens_backend.publications.list_annotations import ListAnnotations, ListedOffering
from raterlens_backend.publications.offering_lists import OfferingFilter, select_outlines
from raterlens_backend.publications.summaries import SummaryReport, read_summaries
from raterlens_backend.publications.term_reports import CourseReportView, TermReports, TermReportsView
from raterlens_backend.storage.store import Store
from raterlens_backend.web.dependencies import CurrentViewer, FormQuery, Id, PagingQuery, Storage
from raterlens_backend.web.downloads import build_download, declare_file_types

router = APIRouter()

FileType = Literal["pdf", "xlsx", "zip"]  # the ZIP file holds CSV files
REPORT_FILES = declare_file_types(".pdf", ".xlsx", ".zip")


class CourseQuery(FormQuery):
    target: str = Field(description="The teacher's id")
    course: str | None = Field(None, description="The course code; omitted if the ratings have no courses")


class OfferingFileQuery(FormQuery, OfferingFilter):
    pass


class OfferingListQuery(OfferingFileQuery, ListPaging):
    pass


class SummaryQuery(BaseModel):
    earlier_terms: bool = Field(False, description="Also the data set's earlier terms that you may read")


def open_term_reports(store: Storage, viewer: CurrentViewer, release_id: Id) -> TermReports:
    return term_reports.open_term_reports(store, viewer, release_id)


ReleasedTerm = Annotated[TermReports, Depends(open_term_reports)]


@router.get("/term-reports")
def list_term_reports(store: Storage, viewer: CurrentViewer, paging: PagingQuery) -> Listing[TermReportsView]:
    """List the released terms with reports that you may read now, the latest first. This opens no report."""
    return paginate_items([each.build_view() for each in term_reports.list_term_reports(store, viewer)], paging)


@router.get("/term-reports/{release_id}")
def get_term_reports(released: ReleasedTerm) -> TermReportsView:
    """Return a released term, with your courses and departments."""
    return released.build_view()


@router.get("/term-reports/{release_id}/course")
def get_course_report(released: ReleasedTerm, query: Annotated[CourseQuery, Query()]) -> CourseReportView:
    """Return one teacher's report on one offering, with the comments that you may read."""
    return released.read_course(query.target, query.course)


@router.get("/term-reports/{release_id}/course.{file_type}", **REPORT_FILES)
def get_course_file(
    store: Storage, released: ReleasedTerm, file_type: FileType, query: Annotated[CourseQuery, Query()]
) -> Response:
    """Download a course report. `file_type` is `pdf`, `xlsx`, or `zip` for CSV files."""
    view = released.read_course(query.target, query.course)
    return _build_file(
        store,
        file_type,
        [view.report.display_name, view.report.course, view.about.term],
        lambda: presentation.build_course_document(view.about, view.report, build_attachments(view)),
        lambda: presentation.build_course_tables(view.about, [view.report]),
    )


@router.get("/term-reports/{release_id}/offerings")
def list_released_offerings(
    store: Storage, released: ReleasedTerm, query: Annotated[OfferingListQuery, Query()]
) -> Listing[ListedOffering]:
    """List the offerings of a department's teachers, one row per teacher. For deans and the office."""
    outlines = released.list_outlines(query.department)
    annotations = ListAnnotations(store, released, outlines)
    page = paginate_items(select_outlines(outlines, query, annotations.follow_ups), query)
    return Listing(**dict(page) | {"rows": list(map(annotations.build_row, page.rows))})


@router.get("/term-reports/{release_id}/offerings.{file_type}", **REPORT_FILES)
def get_offerings_file(
    store: Storage, released: ReleasedTerm, file_type: FileType, query: Annotated[OfferingFileQuery, Query()]
) -> Response:
    """Download the list. The tables have the rows that match the query, and the PDF has all of the department."""
    about, outlines = released.about, released.list_outlines(query.department)
    name, annotations = released.format_list_name(query.department), ListAnnotations(store, released, outlines)
    get_status, has_reply = annotations.get_status, annotations.has_reply
    return _build_file(
        store,
        file_type,
        [name, about.term],
        lambda: presentation.build_department_document(about, name, outlines, get_status, has_reply=has_reply),
        lambda: presentation.build_department_tables(
            about, select_outlines(outlines, query, annotations.follow_ups), get_status, has_reply
        ),
    )


@router.get("/term-reports/{release_id}/course-pdfs.zip", **declare_file_types(".zip"))
def get_department_pdfs(store: Storage, released: ReleasedTerm, department: str) -> Response:
    """Stream a ZIP file with the PDF of each course report of a department's teachers."""
    pdfs = render_teacher_pdfs(released, released.list_labels(department), get_letterhead(store), get_language())
    return build_download(presentation.stream_zip(pdfs), f"{department} {released.about.title}", "course-reports.zip")


@router.get("/term-reports/{release_id}/summaries")
def get_summaries(
    store: Storage, viewer: CurrentViewer, released: ReleasedTerm, query: Annotated[SummaryQuery, Query()]
) -> SummaryReport:
    """Return the summaries by term, course type and programme. For deans and the office."""
    return read_summaries(store, viewer, released, query.earlier_terms)


@router.get("/term-reports/{release_id}/summaries.{file_type}", **REPORT_FILES)
def get_summaries_file(
    store: Storage,
    viewer: CurrentViewer,
    released: ReleasedTerm,
    file_type: FileType,
    query: Annotated[SummaryQuery, Query()],
) -> Response:
    """Download the summaries as a PDF or as tables."""
    terms = read_summaries(store, viewer, released, query.earlier_terms).list_pairs()
    return _build_file(
        store,
        file_type,
        [released.about.title],
        lambda: presentation.build_summaries_document(terms),
        lambda: presentation.build_summary_tables(terms),
    )


@router.get("/dossiers/{person_id}")
def get_dossier(store: Storage, viewer: CurrentViewer, person_id: Id) -> PersonDossier:
    """Return the person's reports of all terms, as far as you may read them."""
    return read_dossier(store, viewer, person_id)


@router.get("/dossiers/{person_id}/dossier.{file_type}", **REPORT_FILES)
def get_dossier_file(store: Storage, viewer: CurrentViewer, person_id: Id, file_type: FileType) -> Response:
    """Download a dossier as a PDF or as tables."""
    dossier = read_dossier(store, viewer, person_id)
    return _build_file(
        store,
        file_type,
        [dossier.display_name],
        lambda: presentation.build_dossier_document(dossier, get_reply=dossier.get_reply),
        lambda: presentation.build_dossier_tables(dossier),
    )


def _build_file(
    store: Store,
    file_type: FileType,
    title_parts: list[str | None],
    build_document: Callable[[], Document],
    build_tables: Callable[[], dict[str, pd.DataFrame]],
) -> Response:
    title = " ".join(filter(None, title_parts))
    if file_type == "pdf":
        return build_download(presentation.render_pdf(build_document(), get_letterhead(store)), title, "report.pdf")
    name: presentation.TablesFile = "tables.xlsx" if file_type == "xlsx" else "tables.zip"
    return build_download(presentation.render_tables_file(name, build_tables()), title, name)
