"""The tabs that check one fit: response styles, items and diagnostics."""

from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Query, Response
from pydantic import Field

from raterlens.errors import InputError
from raterlens.language import _
from raterlens.presentation import (
    build_class_share_chart,
    build_class_table,
    build_invariance_table,
    build_record_rows,
    count_raters_by_certainty,
    describe_priors,
    format_p_value,
    list_category_uses,
    plot_category_curves,
    plot_category_frequencies,
    plot_category_use,
    plot_class_certainty,
    plot_information_curves,
    plot_invariance,
    plot_item_levels,
    plot_rhat_vs_ess,
    plot_trace,
)
from raterlens_backend.analyses.diagnostics import FitDiagnostics, paginate_by_rhat
from raterlens_backend.table_pages import TablePaging, paginate_table
from raterlens_backend.web.dependencies import FormQuery
from raterlens_backend.web.pages.result_page import ResultPage, ResultTab

router = APIRouter()
Entry = TypeVar("Entry")

MAX_INVARIANCE_ROWS = 200  # the download contains every row


class ClassQuery(FormQuery, TablePaging):
    style: int | None = None


class DiagnosticsQuery(TablePaging):
    """Paging, and 1-based indices of the selections, since names from a user's file may not be URL-safe."""

    size: int = Field(10, ge=1, le=1000)
    trace: int = 1
    item: int = 1
    style: int = 1


@router.get("/analyses/{analysis_id}/classes")
def show_classes(page: ResultTab, query: Annotated[ClassQuery, Query()]) -> Response:
    checks = _create_fit_diagnostics(page)
    profiles, raters = checks.build_class_profiles(), page.fit.build_rater_table()
    findings = checks.list_class_findings(profiles)
    if not profiles:
        return page.render("classes", profiles=profiles, findings=findings)
    uses = list_category_uses(checks.get_table("category_frequencies"), page.summary)
    assignments: dict[str, Any] = {"page": None}
    if raters is not None and len(profiles) > 1:
        counts = count_raters_by_certainty(raters, len(profiles))
        filtered = raters[raters["class"] == query.style] if query.style else raters
        assignments = {
            "page": paginate_table(filtered, "rater", query),
            "counts": counts.to_dict("records"),
            "certainty": plot_class_certainty(counts, profiles, page.words.raters),
        }
    return page.render(
        "classes",
        query=query,
        profiles=profiles,
        findings=findings,
        shares=build_class_share_chart(page.fit.summary),
        class_table=build_class_table(page.fit.summary, profiles),
        category_uses=[(use, plot_category_use(use, profiles)) for use in uses],
        **assignments,
    )


@router.get("/analyses/{analysis_id}/items")
def show_items(page: ResultTab, item: int = 1, style: int = 1, facet: str = "") -> Response:
    """Show the item checks, with the curves of the 1-based `item` in the 1-based class `style`."""
    checks, item_name = _create_fit_diagnostics(page), _select_entry(page.fit.summary.items, item).name
    levels = checks.get_table("item_levels")
    levels = levels[levels["item"] == item_name]
    return page.render(
        "items",
        findings=checks.list_item_findings(),
        format_p_value=format_p_value,
        item=item,
        style=style,
        **_build_curve_context(page, item, style),
        levels=levels.to_dict("records"),
        level_figure=plot_item_levels(levels, page.summary.categories[item_name]),
        item_fit=checks.get_table("item_fit").to_dict("records"),
        invariance=_build_invariance_context(checks, facet),
        has_calibration=f"{page.model}/calibration.json" in page.results.list_files(),
    )


@router.get("/analyses/{analysis_id}/diagnostics")
def show_diagnostics(page: ResultTab, query: Annotated[DiagnosticsQuery, Query()]) -> Response:
    checks = _create_fit_diagnostics(page)
    parameters, traces = map(checks.get_table, ("parameters", "traces"))
    traced = list(traces.columns.drop(["chain", "draw"]))
    parameter = _select_entry(traced, query.trace)
    return page.render(
        "diagnostics",
        query=query,
        findings=checks.list_findings(),
        record_rows=build_record_rows(page.summary.record),
        traced=traced,
        trace=plot_trace(traces, parameter),
        trace_summary=traces.groupby("chain")[parameter].agg(["mean", "std", "min", "max"]).to_dict("index"),
        mixing=plot_rhat_vs_ess(parameters),
        page=paginate_by_rhat(parameters, query),
        chains=checks.get_table("chains").to_dict("records"),
        priors=describe_priors(page.summary, page.model),
        **_build_frequency_context(checks, query),
    )


def _build_curve_context(page: ResultPage, item: int, style: int) -> dict[str, Any]:
    """Return the template variables of the item's curves in the class `style`; none for uninterpreted classes."""
    if not page.fit.summary.classes_interpreted:
        return {}
    curves = page.fit.compute_item_curves()
    class_curves = _select_entry(curves.classes, style)
    item_curve = _select_entry(class_curves.items, item)
    return {
        "curves": curves,
        "categories": plot_category_curves(curves, item_curve),
        "information": plot_information_curves(curves, class_curves, item_curve),
    }


def _build_frequency_context(checks: FitDiagnostics, query: DiagnosticsQuery) -> dict[str, Any]:
    """Return the template variables of the predictive check, if the fit has one to show."""
    if (table := checks.get_frequencies()) is None:
        return {"frequencies": None}
    item = _select_entry(checks.fit.summary.items, query.item)
    _select_entry(checks.fit.summary.classes, query.style)
    rows = table[(table["item"] == item.name) & (table["class"] == query.style)]
    return {"frequencies": rows.to_dict("records"), "frequency_figure": plot_category_frequencies(rows)}


def _create_fit_diagnostics(page: ResultPage) -> FitDiagnostics:
    return FitDiagnostics(page.results, page.fit, page.words)


def _build_invariance_context(checks: FitDiagnostics, facet: str) -> dict[str, Any] | None:
    """Return the template variables of the invariance tests of `facet`, or None if the fit has no such tests.

    `facet=""` selects the first facet with a flagged test, or else the first facet.
    """
    if (table := checks.get_invariance()) is None:
        return None
    flags = table.groupby("facet", sort=False)["flagged"].any()
    facet = facet or str(flags.idxmax())
    if facet not in flags:
        raise InputError(_("Choose one of: {names}.").format(names=", ".join(flags.index)))
    rows = table[table["facet"] == facet]
    top_rows = rows.sort_values(["flagged", "p_adjusted"], ascending=[False, True]).head(MAX_INVARIANCE_ROWS)
    return {
        "flags": flags.to_dict(),
        "facet": facet,
        "figure": plot_invariance(rows),
        "table": build_invariance_table(top_rows, checks.words),
    }


def _select_entry(entries: Sequence[Entry], number: int) -> Entry:
    """Return the entry at the 1-based `number`, or raise InputError if it is out of range."""
    if not 1 <= number <= len(entries):
        raise InputError(
            _("There is no entry {number}. Choose from 1 to {count}.").format(number=number, count=len(entries))
        )
    return entries[number - 1]
