"""The Plotly renderer of the chart descriptions in `rendering.charts`."""

import numpy as np
import plotly.graph_objects as go

from raterlens.language import _
from raterlens.presentation.figures.figure_parts import (
    COLOURS,
    MARKER_SYMBOLS,
    MUTED_COLOUR,
    TEXT_COLOUR,
    build_figure,
    build_interval_trace,
    build_row_figure,
    escape_label,
    format_tick_label,
    orient_axis,
)
from raterlens.presentation.rendering.charts import IntervalChart, StackedBarChart, TrendChart

MIN_LABELLED_SHARE = 0.15  # a narrower segment cannot fit its label
RING_MARKER = {"symbol": "circle-open", "color": TEXT_COLOUR, "size": 12, "line_width": 1.5}


def plot_chart(chart: IntervalChart | StackedBarChart | TrendChart) -> go.Figure:
    """Render a chart description as an interactive figure.

    Parameters
    ----------
    chart
        The description. Its labels are escaped, so they may come from a user's file.

    Returns
    -------
    plotly.graph_objects.Figure
        The figure, with titles and number separators in the current language.
    """
    if isinstance(chart, IntervalChart):
        return _plot_intervals(chart)
    return _plot_stacked_bars(chart) if isinstance(chart, StackedBarChart) else _plot_trend(chart)


def _plot_intervals(chart: IntervalChart) -> go.Figure:
    traces, series_count = [], len(chart.series)
    for index, (name, estimates) in enumerate(chart.series.items()):
        values, lower, upper = np.array([(row.value, row.lower, row.upper) for row in estimates]).T
        trace = build_interval_trace(values, lower, upper, ".0%" if chart.is_share else f".{chart.digits}f")
        offset = 0.7 * ((index + 0.5) / series_count - 0.5)  # so that the intervals of one row do not overlap
        marker = {"color": COLOURS[index], "symbol": MARKER_SYMBOLS[index]}
        y = np.arange(len(values)) + offset
        traces.append(trace.update(name=escape_label(name), y=y, marker=marker, error_x_color=COLOURS[index]))
    figure = build_row_figure(traces, chart.labels, chart.axis_title, row_height=20 + 14 * series_count)
    if chart.is_share:
        figure.update_xaxes(range=[-0.02, 1.02], tickformat=".0%")
    if chart.has_row_colours:
        figure.update_traces(marker_color=COLOURS[: len(chart.labels)], marker_size=12, error_x_color=MUTED_COLOUR)
    figure.update_xaxes(zeroline=chart.has_zero_line, zerolinecolor=MUTED_COLOUR)
    return figure.update_layout(showlegend=series_count > 1, yaxis_showgrid=series_count == 1)


def _plot_stacked_bars(chart: StackedBarChart) -> go.Figure:
    traces = [
        go.Bar(
            x=[shares.get(name) for shares in chart.bars.values()],
            y=list(range(len(chart.bars))),
            name=escape_label(name),
            orientation="h",
            text=[escape_label(name) * (shares.get(name, 0) > MIN_LABELLED_SHARE) for shares in chart.bars.values()],
            textposition="inside",
            insidetextanchor="middle",
            hovertemplate="%{x:.1%}",
        )
        for name in chart.segments
    ]
    figure = build_row_figure(traces, chart.bars, chart.axis_title, row_height=44)
    return figure.update_xaxes(range=[0, 1.02], tickformat=".0%").update_layout(barmode="stack", showlegend=True)


def _plot_trend(chart: TrendChart) -> go.Figure:
    """Plot a trend whose raw means are exact. Only released reports have bounds, and those use no Plotly."""
    positions, axis = list(range(len(chart.labels))), chart.axis
    estimates = [(row.value, row.lower, row.upper) if row else (np.nan,) * 3 for row in chart.adjusted]
    values, lower, upper = np.array(estimates).T
    adjusted = go.Scatter(
        x=positions,
        y=values,
        name=_("Adjusted score"),
        mode="lines+markers",
        marker={"color": COLOURS[0], "size": 9},
        error_y={"array": upper - values, "arrayminus": values - lower, "width": 5, "color": COLOURS[0]},
    )
    raw = go.Scatter(
        x=np.add(positions, 0.07), y=chart.raw_means, name=_("Raw mean"), mode="markers", marker=RING_MARKER
    )
    traces = [adjusted, raw] if any(chart.adjusted) else [raw]
    figure = build_figure(traces, "", _("Mean answer"), height=360, showlegend=True)
    figure.update_traces(hovertemplate="%{y:.2f}")
    labels, margin = list(map(format_tick_label, chart.labels)), 0.03 * (axis.high - axis.low)
    figure.update_xaxes(tickvals=positions, ticktext=labels, range=[-0.5, len(positions) - 0.5], showgrid=False)
    return orient_axis(figure, "y", axis.direction, (axis.low - margin, axis.high + margin))
