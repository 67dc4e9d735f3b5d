"""The tabs on targets and departments, and the page of one target."""

from itertools import takewhile
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import Field

from raterlens.data import get_natural_sort_key
from raterlens.number_formats import format_compact
from raterlens.presentation import (
    IntervalMark,
    describe_steps,
    format_subject_facets,
    get_standing_badges,
    render_mark,
    round_steps,
)
from raterlens_backend.dashboard import targets
from raterlens_backend.dashboard.trends import TrendPoint
from raterlens_backend.table_pages import TablePaging
from raterlens_backend.web.api.fits import TargetQuery
from raterlens_backend.web.formatting import format_day
from raterlens_backend.web.pages.result_page import ResultPage, ResultTab

router = APIRouter()


class DepartmentQuery(TablePaging):
    size: int = Field(100, ge=1, le=1000)


@router.get("/analyses/{analysis_id}/targets")
def list_targets(page: ResultTab, query: Annotated[TargetQuery, Query()]) -> Response:
    departments, table_page = page.fit.get_departments(), targets.list_targets(page.fit, page.withholding, query)
    other_name = _get_display_name(page, query.other) if query.other else ""
    references = {"p_better_than_cut": format_compact(query.cut), "p_better_than_other": other_name}
    references = {column: name for column, name in references.items() if any(column in row for row in table_page.rows)}
    table = page.scores.build_target_table(
        table_page.rows, lambda target: page.build_url("target", name=target), departments is not None, references
    )
    return _render_scores(
        page,
        "targets",
        page=table_page,
        table=table,
        query=query,
        subject_facets=format_subject_facets(page.words, page.fit.summary.facets),
        other_name=other_name,
        has_references=bool(references),
        departments=[] if departments is None else sorted(departments["department"], key=get_natural_sort_key),
    )


# A name can contain slashes and dots, so it is a query parameter and not a path segment.
@router.get("/analyses/{analysis_id}/target")
def show_target(page: ResultTab, name: str) -> Response:
    detail = targets.build_target_detail(page.store, page.fit, page.withholding, name)
    datasets = [
        dict(point, note=point.covered_terms or format_day(point.created_at), covered_terms="")
        for point in detail.analyses
    ]
    facets = page.fit.summary.facets
    steps = describe_steps(page.words, "rater" in facets, facets, page.summary.record.removed_covariates)
    return _render_scores(
        page,
        "targets",
        template="target",
        steps=steps,
        step_sizes=round_steps(detail.score, steps),
        subject_facets=format_subject_facets(page.words, facets),
        detail=detail,
        datasets=datasets,
        dataset_labels=build_trend_labels(detail.analyses),
    )


@router.get("/analyses/{analysis_id}/departments")
def list_departments(page: ResultTab, query: Annotated[DepartmentQuery, Query()]) -> Response:
    table_page = targets.list_departments(page.fit, page.withholding, query)
    rows = table_page.rows if table_page else []
    table = page.scores.build_department_table(rows, lambda name: page.build_url("targets", department=name))
    return _render_scores(page, "departments", page=table_page, table=table, query=query)


def _render_scores(page: ResultPage, tab: str, /, **context: Any) -> Response:
    """Render a template that uses the macros of results/scores.html."""
    context |= {"render_mark": render_mark, "IntervalMark": IntervalMark}
    return page.render(tab, score_tables=page.scores, standing_badges=get_standing_badges(), **context)


def _get_display_name(page: ResultPage, id_or_name: str) -> str:
    """Resolve a target's id or name to its display name."""
    return page.fit.ratings.target.display_names[page.results.find_target(page.model, id_or_name)]


def build_trend_labels(points: list[TrendPoint]) -> list[str]:
    """Return the x labels of a trend: the terms if unique, else the data set names if unique, else the dates.

    The names' common leading words are dropped, because the chart truncates long labels.
    """
    terms = [point.covered_terms for point in points]
    if all(terms) and len(set(terms)) == len(terms):
        return terms
    names = [point.dataset_name.split() for point in points]
    if len(set(map(tuple, names))) < len(names):  # as when each term's export has the same file name
        return [format_day(point.created_at) for point in points]
    prefix_length = sum(1 for _ in takewhile(lambda words: len(set(words)) == 1, zip(*names, strict=False)))
    return [" ".join(words[prefix_length:] or words) for words in names]
