"""API routes for released results. Names are user input, so they are query parameters, never path segments."""

from typing import Annotated

import pandas as pd
from fastapi import APIRouter, Depends, Query, Response
from pydantic import Field

from raterlens.language import get_language
from raterlens.presentation import (
    TablesFile,
    build_released_tables,
    build_target_document,
    render_pdf,
    render_tables_file,
    render_target_pdfs,
    stream_zip,
)
from raterlens.publication import GroupReport, TargetReport
from raterlens_backend.pagination import Listing, paginate_items
from raterlens_backend.publications import reports
from raterlens_backend.publications.institution import get_letterhead
from raterlens_backend.publications.reports import ReleaseReports, ReportsView
from raterlens_backend.table_pages import TablePaging, paginate_table
from raterlens_backend.web.dependencies import CurrentViewer, FormQuery, Id, PagingQuery, Storage
from raterlens_backend.web.downloads import build_download, declare_file_types

router = APIRouter()


class TargetReportQuery(FormQuery, TablePaging):
    department: str | None = Field(None, description="By default, all targets that you may read")


def open_reports(store: Storage, viewer: CurrentViewer, release_id: Id) -> ReleaseReports:
    return reports.open_reports(store, viewer, release_id)


ReleasedReports = Annotated[ReleaseReports, Depends(open_reports)]


@router.get("/reports")
def list_reports(store: Storage, viewer: CurrentViewer, paging: PagingQuery) -> Listing[ReportsView]:
    """List the releases with reports that you may read, newest first."""
    return paginate_items([release.build_view() for release in reports.list_reports(store, viewer)], paging)


@router.get("/reports/{release_id}")
def get_reports(released: ReleasedReports) -> ReportsView:
    """Return the release of an analysis, as far as you may read it."""
    return released.build_view()


@router.get("/reports/{release_id}/targets")
def list_target_reports(
    released: ReleasedReports, query: Annotated[TargetReportQuery, Query()]
) -> Listing[TargetReport]:
    """List the targets' reports that you may read."""
    names, display_names = released.list_target_ids(query.department), released.display_names
    table = pd.DataFrame({"target": names, "name": [display_names[name] for name in names]})
    page = paginate_table(table, "name", query)
    rows = list(released.read_targets([row["target"] for row in page.rows]))
    return Listing(total=page.total, page=page.page, pages=page.pages, rows=rows)


@router.get("/reports/{release_id}/target")
def get_target_report(released: ReleasedReports, target: str) -> TargetReport:
    """Return one target's report. A withheld result is `{"withheld": reason}`."""
    return released.read_target(target)


@router.get("/reports/{release_id}/target.pdf", **declare_file_types(".pdf"))
def get_target_pdf(store: Storage, released: ReleasedReports, target: str) -> Response:
    """Download one target's report as a PDF."""
    document = build_target_document(released.metadata, released.read_target(target))
    return build_download(render_pdf(document, get_letterhead(store)), document.title, "report.pdf")


@router.get("/reports/{release_id}/department")
def get_department_report(released: ReleasedReports, department: str | None = None) -> GroupReport:
    """Return a department's report or, without `department`, the institution's, which only the office may read."""
    return released.read_group(department)


@router.get("/reports/{release_id}/department.pdf", **declare_file_types(".pdf"))
def get_department_pdf(store: Storage, released: ReleasedReports, department: str | None = None) -> Response:
    """Download a department's report, or the institution's, as a PDF."""
    document = released.build_group_document(department)
    return build_download(render_pdf(document, get_letterhead(store)), document.title, "report.pdf")


@router.get("/reports/{release_id}/targets.zip", **declare_file_types(".zip"))
def get_target_pdfs(store: Storage, released: ReleasedReports, department: str | None = None) -> Response:
    """Stream a ZIP file with a PDF for each target that you may read."""
    targets = released.read_targets(released.list_target_ids(department))
    pdfs = render_target_pdfs(released.metadata, targets, get_letterhead(store), get_language())
    return build_download(stream_zip(pdfs), department or released.metadata.title, "reports.zip")


@router.get("/reports/{release_id}/tables.xlsx", **declare_file_types(".xlsx"))
def get_released_workbook(released: ReleasedReports, department: str | None = None) -> Response:
    """Download the released tables that you may read as an Excel workbook."""
    return _build_tables_download(released, department, "tables.xlsx")


@router.get("/reports/{release_id}/tables.zip", **declare_file_types(".zip"))
def get_released_csv_files(released: ReleasedReports, department: str | None = None) -> Response:
    """Download the released tables that you may read as zipped CSV files."""
    return _build_tables_download(released, department, "tables.zip")


def _build_tables_download(released: ReleaseReports, department: str | None, name: TablesFile) -> Response:
    targets = released.read_targets(released.list_target_ids(department))
    tables = build_released_tables(released.metadata, targets, released.read_departments(department))
    return build_download(render_tables_file(name, tables), department or released.metadata.title, name)
