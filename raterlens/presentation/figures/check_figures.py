"""Plotly figures of convergence diagnostics, predictive checks and item invariance."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from raterlens.inference.convergence import MAX_RHAT, MIN_ESS
from raterlens.language import _
from raterlens.presentation.figures.figure_parts import (
    COLOURS,
    MUTED_COLOUR,
    REFERENCE_LINE,
    build_figure,
    build_interval_trace,
    build_row_figure,
    escape_label,
    format_tick_label,
    orient_axis,
)
from raterlens.presentation.wording.differences import format_difference, format_difference_interval
from raterlens.presentation.wording.scope import format_categories

MAX_POINT_COUNT = 600


def plot_trace(traces: pd.DataFrame, parameter: str) -> go.Figure:
    """Plot the draws of `parameter`, with one line per chain."""
    lines = [
        go.Scatter(
            x=draws["draw"],
            y=draws[parameter],
            name=_("Chain {number}").format(number=chain),
            line_width=1,
            opacity=0.8,
            hovertemplate="%{y:.3f}",
        )
        for chain, draws in traces.groupby("chain")
    ]
    return build_figure(lines, _("Draw"), None, height=320, showlegend=True)


def plot_rhat_vs_ess(parameters: pd.DataFrame) -> go.Figure:
    """Plot R-hat against ESS with the convergence limits, for the worst `MAX_POINT_COUNT // 2` parameters by each."""
    worst_index = parameters.nlargest(MAX_POINT_COUNT // 2, "rhat").index.union(
        parameters.nsmallest(MAX_POINT_COUNT // 2, "ess").index
    )
    points = parameters.loc[worst_index]
    dots = go.Scatter(
        x=points["ess"],
        y=points["rhat"],
        text=[escape_label(name) for name in points["parameter"]],
        mode="markers",
        marker={"color": COLOURS[0], "opacity": 0.55, "size": 7},
        hovertemplate="%{text}<br>%{x:,.0f}; %{y:.3f}<extra></extra>",
    )
    top, right = max(points["rhat"].max(), MAX_RHAT + 0.002), max(points["ess"].max(), 2 * MIN_ESS)
    limits = go.Scatter(
        x=[MIN_ESS, MIN_ESS, right],
        y=[min(points["rhat"].min(), 1), MAX_RHAT, MAX_RHAT],
        mode="lines",
        line=REFERENCE_LINE | {"width": 1.5},
        hoverinfo="skip",
    )
    figure = build_figure([limits, dots], _("Effective sample size"), _("R-hat"), height=320)
    figure.update_xaxes(rangemode="tozero", tickformat=",.0f")
    return figure.update_yaxes(tickformat=".3f", autorangeoptions_include=top)


def plot_category_frequencies(rows: pd.DataFrame) -> go.Figure:
    """Plot the observed and expected share of each category. `rows` are those of one item in one class."""
    figure = _plot_observed_vs_expected(rows, "position", _("Answer"), _("Share of answers"), ".0%")
    figure.update_xaxes(tickvals=rows["position"], ticktext=format_categories(rows["category"].tolist()))
    return figure.update_yaxes(tickformat=".0%", rangemode="tozero")


def plot_item_levels(rows: pd.DataFrame, categories: Sequence[float]) -> go.Figure:
    """Plot one item's observed and expected mean answer by quintile. `categories` run from worst to best."""
    figure = _plot_observed_vs_expected(rows, "fifth", _("Fifth, weak to strong"), _("Mean answer"), ".2f")
    return orient_axis(figure, "y", 1 if categories[-1] > categories[0] else -1)


def plot_invariance(rows: pd.DataFrame) -> go.Figure:
    """Plot one facet's invariance tests, with a row per item and a marker per group. Flagged ones get intervals."""
    row, items = pd.factorize(rows["item"])
    traces = []
    for is_flagged, name in ((False, _("Not flagged")), (True, _("Flagged"))):
        mask = (rows["flagged"] == is_flagged).to_numpy()
        subset = rows[mask]
        dots = build_interval_trace(subset["gap"], subset["lower"], subset["upper"])
        dots.update(name=name, y=row[mask], text=[format_tick_label(group) for group in subset["group"]])
        gaps = [
            f"{format_difference(gap, 1)} ({format_difference_interval(lower, upper, 1)})"
            for gap, lower, upper in subset[["gap", "lower", "upper"]].to_numpy().tolist()
        ]
        traces.append(dots.update(customdata=gaps, hovertemplate="%{text}: %{customdata}<extra></extra>"))
    traces[0].update(marker={"color": MUTED_COLOUR, "opacity": 0.6, "size": 8}, error_x_visible=False)
    traces[1].update(marker={"color": COLOURS[1], "symbol": "diamond", "size": 11}, error_x_color=COLOURS[1])
    if len(traces[1].x) and np.bincount(traces[1].y).max() <= 2:  # more names in a row would overlap
        traces[1].update(mode="markers+text", textposition="top center", cliponaxis=False)
    figure = orient_axis(build_row_figure(traces, items, _("Difference in points"), row_height=38), "x", 1)
    limit = 1.25 * max(
        rows["gap"].abs().max(), rows.loc[rows["flagged"], ["lower", "upper"]].abs().to_numpy().max(initial=0.4)
    )
    figure.update_xaxes(zeroline=True, zerolinecolor=MUTED_COLOUR, range=[-limit, limit])
    return figure.update_layout(showlegend=bool(rows["flagged"].any()))


def _plot_observed_vs_expected(rows: pd.DataFrame, x: str, x_title: str, y_title: str, number_format: str) -> go.Figure:
    """Plot observed values and expected intervals against column `x`. `number_format` is a d3 format."""
    errors = {"array": rows["upper"] - rows["expected"], "arrayminus": rows["expected"] - rows["lower"]}
    shared = {"x": rows[x], "hovertemplate": f"%{{y:{number_format}}}"}
    expected = go.Scatter(
        y=rows["expected"],
        name=_("Expected"),
        mode="lines",
        line={"color": COLOURS[0], "width": 1.5},
        error_y=errors | {"color": COLOURS[0], "width": 5},
        **shared,
    )
    marker = {"color": COLOURS[1], "symbol": "diamond", "size": 10}
    observed = go.Scatter(y=rows["observed"], name=_("Observed"), mode="markers", marker=marker, **shared)
    figure = build_figure([expected, observed], x_title, y_title, height=320, showlegend=True, hovermode="x unified")
    return figure.update_xaxes(dtick=1, showgrid=False)
