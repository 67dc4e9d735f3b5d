"""Plotly figures of item response curves."""

import plotly.graph_objects as go
from plotly.colors import sample_colorscale

from raterlens.language import _
from raterlens.presentation.figures.figure_parts import (
    COLOURS,
    MUTED_COLOUR,
    build_figure,
    format_tick_label,
    orient_axis,
)
from raterlens.presentation.wording.scope import format_categories
from raterlens.results.item_curves import ClassCurves, ItemCurve, ItemCurves


def plot_category_curves(curves: ItemCurves, item: ItemCurve) -> go.Figure:
    """Plot the probability of each of `item`'s categories against the latent level."""
    count, names = len(item.probabilities), format_categories(item.categories)
    colours = sample_colorscale("Viridis", count, high=0.85)  # the yellow end has too little contrast on white
    lines = [
        go.Scatter(x=curves.levels, y=y, name=name, line_color=colour, hovertemplate="%{y:.0%}")
        for y, name, colour in zip(item.probabilities, names, colours, strict=True)
    ]
    return _build_level_figure(curves, lines, _("Chance of the answer")).update_yaxes(range=[0, 1], tickformat=".0%")


def plot_information_curves(curves: ItemCurves, response_class: ClassCurves, item: ItemCurve) -> go.Figure:
    """Plot the test information and the information of `item` against the latent level."""
    lines = [
        go.Scatter(x=curves.levels, y=y, name=name, line_color=colour, hovertemplate="%{y:.2f}")
        for y, name, colour in (
            (response_class.test_information, _("All items"), COLOURS[0]),
            (item.information, format_tick_label(item.name), COLOURS[1]),
        )
    ]
    return _build_level_figure(curves, lines, _("Information")).update_yaxes(rangemode="tozero")


def _build_level_figure(curves: ItemCurves, lines: list[go.Scatter], y_title: str) -> go.Figure:
    """Return `lines` over the latent level, with the range `curves.usual_levels` shaded."""
    figure = build_figure(lines, _("Latent level"), y_title, height=320, showlegend=True, hovermode="x unified")
    band = dict(zip(("x0", "x1"), curves.usual_levels, strict=True)) | {"y0": 0, "y1": 1, "yref": "paper"}
    figure.add_shape(type="rect", fillcolor=MUTED_COLOUR, opacity=0.1, line_width=0, layer="below", **band)
    return orient_axis(figure, "x", 1).update_xaxes(hoverformat=".1f")
