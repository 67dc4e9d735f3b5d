"""Report pages for teachers and deans. A page has the same sections as the PDF."""

from functools import partial
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response

from raterlens.presentation import (
    STYLES,
    build_closing_sections,
    build_opening_sections,
    build_target_document,
    build_targets_section,
    format_footer,
    format_terms,
    get_group_title,
    render_sections,
)
from raterlens.publication import Score
from raterlens_backend.publications import reports
from raterlens_backend.publications.institution import get_institution
from raterlens_backend.publications.later_releases import find_later_releases
from raterlens_backend.publications.term_reports import list_term_reports
from raterlens_backend.web.api.reports import ReleasedReports, TargetReportQuery, list_target_reports
from raterlens_backend.web.dependencies import CurrentViewer, Storage
from raterlens_backend.web.pages.term_reports import build_course_url
from raterlens_backend.web.rendering import render_page

router = APIRouter()


@router.get("/reports")
def show_reports(request: Request, store: Storage, viewer: CurrentViewer) -> Response:
    """List the viewer's releases. No figure may be read here, because that would record reports as opened."""
    releases = reports.list_reports(store, viewer)
    return render_page(
        request,
        "releases/reports.html",
        releases=releases,
        terms=list_term_reports(store, viewer),
        later_releases=find_later_releases(store, releases),
        viewer=viewer,
        format_terms=format_terms,
        build_course_url=build_course_url,
    )


@router.get("/reports/{release_id}/target")
def show_target_report(
    request: Request, store: Storage, viewer: CurrentViewer, released: ReleasedReports, target: str
) -> Response:
    report = released.read_target(target)
    document = build_target_document(released.metadata, report)
    context = {"target": report, "document": document, "sections": document.sections}
    return _render_report(request, store, viewer, released, "target", **context)


@router.get("/reports/{release_id}/department")
def show_department_report(
    request: Request,
    store: Storage,
    viewer: CurrentViewer,
    released: ReleasedReports,
    query: Annotated[TargetReportQuery, Query()],
) -> Response:
    metadata, group = released.metadata, released.read_group(query.department)
    page = list_target_reports(released, query)

    def build_url(kind: str, name: str) -> str:
        return f"/reports/{released.id}/{kind}?{urlencode({kind: name})}"

    departments = released.read_departments() if group.name is None else []
    # Only the members' reports show what a group's figures omit and, in format 1, its terms.
    needs_members = isinstance(group.result, Score) or metadata.format_version == 1
    targets = released.list_outlines(group.name) if needs_members else page.rows
    build_department_url, build_target_url = partial(build_url, "department"), partial(build_url, "target")
    context = {
        "opening_sections": build_opening_sections(metadata, group, targets, departments, build_department_url),
        "targets_section": build_targets_section(metadata, page.rows, build_target_url),
        "closing_sections": build_closing_sections(metadata, group),
        "title": get_group_title(group),
    }
    return _render_report(request, store, viewer, released, "department", query=query, page=page, **context)


def _render_report(
    request: Request, store: Storage, viewer: CurrentViewer, released: ReleasedReports, page_name: str, **context: Any
) -> Response:
    return render_page(
        request,
        f"releases/{page_name}.html",
        released=released,
        later_release=find_later_releases(store, reports.list_reports(store, viewer)).get(released.id),
        institution=get_institution(store),
        footer=format_footer(released.metadata),
        styles=STYLES,
        sections_html=render_sections,
        **context,
    )
