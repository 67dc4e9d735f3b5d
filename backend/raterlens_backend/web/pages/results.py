"""The overview of an analysis's results, and the tabs on raters and downloads."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from raterlens.presentation import (
    build_rater_findings,
    build_score_findings,
    plot_adjusted_vs_raw,
    plot_severity_histogram,
    plot_severity_intervals,
)
from raterlens_backend import table_pages
from raterlens_backend.analyses import fits
from raterlens_backend.table_pages import TablePaging
from raterlens_backend.web.api.fits import RaterQuery
from raterlens_backend.web.pages.result_page import ResultTab
from raterlens_backend.web.rendering import build_redirect

router = APIRouter()

MAX_PLOTTED_RATERS = 25  # above this, a histogram replaces the row per rater
MAX_DISPLAYED_PAIRS = 20


@router.get("/analyses/{analysis_id}/overview")
def show_overview(page: ResultTab) -> Response:
    if not page.model:
        return build_redirect(f"/analyses/{page.analysis_id}/models")  # that tab shows each model's error
    scores = page.fit.build_target_table()
    return page.render(
        "overview",
        findings=build_score_findings(page.fit.summary, scores, page.words, page.summary.record.interval),
        figure=plot_adjusted_vs_raw(scores, page.summary.direction),
        withheld=len(page.withholding.target_reasons),
    )


@router.get("/analyses/{analysis_id}/raters")
def show_raters(page: ResultTab, query: Annotated[RaterQuery, Query()]) -> Response:
    raters, pairs = page.fit.build_rater_table(), page.fit.get_unusual_pairs()
    if raters is None or pairs is None:
        return page.render("raters", page=None)
    if len(raters) <= MAX_PLOTTED_RATERS:
        figure = plot_severity_intervals(
            table_pages.paginate_table(raters, "rater", TablePaging(size=MAX_PLOTTED_RATERS)).to_frame()
        )
    else:
        figure = plot_severity_histogram(raters, page.words.raters)
    return page.render(
        "raters",
        findings=build_rater_findings(page.fit.summary, raters, page.words, page.summary.record.interval),
        figure=figure,
        query=query,
        page=table_pages.paginate_table(fits.select_rater_group(raters, query.group), "rater", query),
        pairs=pairs[:MAX_DISPLAYED_PAIRS].to_dict("records"),
        pair_count=len(pairs),
    )


@router.get("/analyses/{analysis_id}/downloads")
def show_downloads(page: ResultTab) -> Response:
    return page.render("downloads", files=page.results.list_files())
