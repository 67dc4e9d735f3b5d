"""Plotly figures of scores and raters."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from raterlens.language import _
from raterlens.nouns import capitalize_first_letter
from raterlens.presentation.figures.figure_parts import COLOURS, REFERENCE_LINE, build_figure, escape_label, orient_axis
from raterlens.presentation.figures.renderer import plot_chart
from raterlens.presentation.rendering.charts import IntervalChart, IntervalEstimate


def plot_raw_means(raw_means: Iterable[float], targets_word: str, direction: int = 1) -> go.Figure:
    """Plot a histogram of the targets' raw means. `direction` is 1 where higher is better, else -1."""
    means = list(raw_means)
    bars = go.Histogram(x=means, nbinsx=min(30, 5 + len(means) // 4), hovertemplate="%{x}: %{y}<extra></extra>")
    figure = build_figure(
        [bars], _("Raw mean"), escape_label(capitalize_first_letter(targets_word)), height=440, bargap=0.08
    )
    return orient_axis(figure, "x", direction)


def plot_adjusted_vs_raw(targets: pd.DataFrame, direction: int) -> go.Figure:
    """Plot each target's adjusted score against its raw mean, with the identity line."""
    ends = [targets["raw_mean"].min(), targets["raw_mean"].max()][::direction]
    diagonal = go.Scatter(x=ends, y=ends, mode="lines", line=REFERENCE_LINE)
    hover = _("Raw mean {raw}, adjusted {adjusted}<br>Ratings: {count}").format(
        raw="%{x:.2f}", adjusted="%{y:.2f}", count="%{customdata:,}"
    )
    points = go.Scatter(
        x=targets["raw_mean"],
        y=targets["adjusted_mean"],
        text=[escape_label(name) for name in targets["name"]],
        customdata=targets["ratings"],
        mode="markers",
        marker={"color": COLOURS[0], "opacity": 0.55, "size": 8 if len(targets) < 200 else 5},
        hovertemplate=f"%{{text}}<br>{hover}<extra></extra>",
    )
    figure = build_figure([diagonal.update(hoverinfo="skip"), points], _("Raw mean"), _("Adjusted score"), height=440)
    return orient_axis(orient_axis(figure, "x", direction), "y", direction)


def plot_severity_intervals(raters: pd.DataFrame) -> go.Figure:
    """Plot each rater's severity with its interval, in the order of `raters`."""
    estimates = map(IntervalEstimate, raters["severity"], raters["severity_lower"], raters["severity_upper"])
    chart = IntervalChart(
        "", _get_severity_axis_title(), list(raters["rater"]), {"": list(estimates)}, has_zero_line=True
    )
    return plot_chart(chart).update_xaxes(autorange="reversed")


def plot_severity_histogram(raters: pd.DataFrame, raters_word: str) -> go.Figure:
    """Plot a histogram of severity, binned here so that the page size is independent of the rater count."""
    counts, edges = np.histogram(raters["severity"], 25)
    bars = go.Bar(x=(edges[1:] + edges[:-1]) / 2, y=counts, hovertemplate="≈ %{x:.1f}: %{y}<extra></extra>")
    figure = build_figure(
        [bars], _get_severity_axis_title(), escape_label(capitalize_first_letter(raters_word)), height=280, bargap=0.08
    )
    return figure.update_xaxes(autorange="reversed")


def _get_severity_axis_title() -> str:
    """Return the title of the severity axis, which is reversed so that better ratings are to the right."""
    return _("← harsher · Severity · kinder →")
