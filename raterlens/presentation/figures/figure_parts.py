"""Shared styles and Plotly helpers. Labels from a user's file must pass through `escape_label`."""

import html
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import plotly.graph_objects as go
from babel.numbers import get_decimal_symbol, get_group_symbol

from raterlens.language import _, get_language
from raterlens.presentation.wording.words import format_span

# The Okabe-Ito palette, which is distinguishable under all common colour vision deficiencies.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#1c2733")
TEXT_COLOUR, MUTED_COLOUR, GRID_COLOUR = "#1c2733", "#66727f", "#e6eaee"
REFERENCE_LINE = {"color": MUTED_COLOUR, "width": 1, "dash": "dot"}
MARKER_SYMBOLS = ("circle", "diamond", "square", "triangle-up", "cross", "star")
MAX_LABEL_LENGTH = 22


def build_interval_trace(centre: Any, lower: Any, upper: Any, number_format: str = ".2f") -> go.Scatter:
    """Return markers at x = `centre` with horizontal error bars, one per row. `number_format` is a d3 format."""
    # Where the lowest answer is best, the bounds may come in either order.
    lower, upper = np.minimum(lower, upper), np.maximum(lower, upper)
    numbers = [f"%{{{field}:{number_format}}}" for field in ("x", "customdata[0]", "customdata[1]")]
    return go.Scatter(
        x=centre,
        y=list(range(len(centre))),
        customdata=np.column_stack([lower, upper]),
        mode="markers",
        marker={"color": COLOURS[0], "size": 9},
        error_x={"array": upper - centre, "arrayminus": centre - lower, "width": 0, "color": COLOURS[0]},
        hovertemplate=f"{numbers[0]} ({format_span(*numbers[1:])})<extra></extra>",
    )


def build_row_figure(traces: list[Any], labels: Iterable[str], x_title: str, row_height: int) -> go.Figure:
    """Return a figure with one row of `row_height` pixels per label, the first at the top.

    The y axis is numeric with text ticks, so that Plotly does not merge ids such as 007 and 7.
    """
    ticks = list(map(format_tick_label, labels))
    figure = build_figure(traces, x_title, None, height=110 + row_height * len(ticks))
    positions = list(range(len(ticks)))
    return figure.update_yaxes(tickvals=positions, ticktext=ticks, range=[len(ticks) - 0.5, -0.5])


def build_figure(traces: list[Any], x_title: str, y_title: str | None, **layout: Any) -> go.Figure:
    """Return a figure of `traces` with the default layout and the current locale. `layout` overrides keys."""
    # With fixed ranges, a touch gesture scrolls the page instead of panning the chart.
    axis = {
        "automargin": True,
        "fixedrange": True,
        "gridcolor": GRID_COLOUR,
        "zeroline": False,
        "title_standoff": 12,
        "ticklabelstandoff": 6,
    }
    defaults = {
        "template": "none",
        "separators": get_decimal_symbol(get_language()) + get_group_symbol(get_language()),
        "colorway": COLOURS,
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": TEXT_COLOUR},
        "margin": {"l": 8, "r": 16, "t": 8, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "traceorder": "normal"},
        "showlegend": False,
        "xaxis": axis | {"title_text": x_title},
        "yaxis": axis | {"title_text": y_title},
    }
    return go.Figure(traces, defaults | layout)


def orient_axis(
    figure: go.Figure, axis: Literal["x", "y"], direction: int, limits: tuple[float, float] | None = None
) -> go.Figure:
    """Orient `axis` so that better values are to the right or at the top, and add arrows to its title.

    `direction` is 1 where a higher value is better, else -1. `limits` are the lowest and highest value shown.
    """
    layout = figure.layout[f"{axis}axis"]
    # The title of a y axis is rotated, so that its right end is at the top.
    layout.title.text = " · ".join(["← " + _("worse"), layout.title.text, _("better") + " →"])
    layout.title.font.size = 13  # the longer title must fit a small chart, also in German
    if limits:
        layout.range = limits[::direction]
    elif direction < 0:
        layout.autorange = "reversed"
    return figure


def format_tick_label(label: str) -> str:
    """Truncate `label` to `MAX_LABEL_LENGTH` characters and escape it."""
    return escape_label(label if len(label) <= MAX_LABEL_LENGTH else label[: MAX_LABEL_LENGTH - 1] + "…")


def escape_label(text: str) -> str:
    """Escape `text`, because Plotly parses labels as HTML, including links."""
    return html.escape(text, quote=False)
