"""Pages for previewing and making a release, and for each release. Readers' pages are in `reports`."""

from functools import partial
from typing import Annotated

import pandas as pd
from fastapi import APIRouter, Form, Query, Request, Response

from raterlens.data import RaterThreshold, format_list
from raterlens.presentation import build_record_rows, describe_withholding, find_unrenderable_words
from raterlens.publication import TermRecord, WithheldFigure, find_release_blocker
from raterlens_backend.publications import releases
from raterlens_backend.publications.release_candidates import ReleaseCandidate
from raterlens_backend.publications.releases import ReleaseRequest
from raterlens_backend.table_pages import TablePaging, paginate_table
from raterlens_backend.web.dependencies import FormQuery, Id, Storage
from raterlens_backend.web.pages.result_page import ResultTab
from raterlens_backend.web.pages.term_releases import render_term_release
from raterlens_backend.web.rendering import build_redirect, render_page

router = APIRouter()


class PreviewQuery(FormQuery, RaterThreshold, TablePaging):
    title: str = ""  # as typed before the preview was updated


@router.get("/analyses/{analysis_id}/release")
def show_release_preview(page: ResultTab, query: Annotated[PreviewQuery, Query()]) -> Response:
    candidate = ReleaseCandidate(page.store, page.analysis_id, query)
    preview = candidate.build_preview()
    withheld = pd.DataFrame(map(dict, preview.withheld), columns=list(WithheldFigure.model_fields))
    names = candidate.build_gate().ratings.target.display_names
    return page.render(
        "release",
        obstacle=find_release_blocker(candidate.workspace.ratings, page.summary),
        query=query,
        preview=preview,
        page=paginate_table(withheld, "display_name", query),
        bounded_names=format_list(names[target] for target in preview.bounded),
        why=partial(describe_withholding, minimum=preview.minimum_raters, words=page.words),
        releases=releases.list_releases(page.store, page.dataset.id),
        title=candidate.build_release_source(query.title).title,
        without_font=find_unrenderable_words(" ".join(names.values())),
    )


@router.post("/analyses/{analysis_id}/release")
def release_analysis(store: Storage, analysis_id: Id, form: Annotated[ReleaseRequest, Form()]) -> Response:
    return build_redirect(f"/releases/{releases.release_analysis(store, analysis_id, form).id}")


@router.get("/releases/{release_id}")
def show_release(request: Request, store: Storage, release_id: Id) -> Response:
    release = releases.get_release(store, release_id)
    if isinstance(release.record, TermRecord):
        return render_term_release(request, store, release)
    return render_page(request, "releases/release.html", release=release, record=build_record_rows(release.record))


@router.post("/releases/{release_id}/withdraw")
def withdraw_release(store: Storage, release_id: Id) -> Response:
    return build_redirect(f"/releases/{releases.withdraw_release(store, release_id).id}")
