"""The Plotly figure of a power analysis."""

import numpy as np
import plotly.graph_objects as go

from raterlens.language import _
from raterlens.nouns import capitalize_first_letter
from raterlens.number_formats import format_number
from raterlens.presentation.figures.figure_parts import (
    COLOURS,
    MARKER_SYMBOLS,
    REFERENCE_LINE,
    build_figure,
    escape_label,
)
from raterlens.presentation.findings.power_findings import REQUIRED_POWER, PowerCurve
from raterlens.presentation.wording.words import Words


def plot_power_curve(curve: PowerCurve, words: Words) -> go.Figure:
    """Plot power and its Monte Carlo interval against the target count, with one line per requested reliability."""
    lines: dict[float | None, list[tuple[float, ...]]] = {}
    for scenario, effect in curve.points:
        point = (scenario.targets, scenario.reliability, effect.power, effect.lower, effect.upper)
        lines.setdefault(scenario.wanted_reliability, []).append(point)
    sizes = sorted({scenario.targets for scenario, _effect in curve.points})
    x_offset = 0.012 * (sizes[-1] - sizes[0] or sizes[0])  # so that the intervals at one size do not overlap
    traces = []
    for index, points in enumerate(lines.values()):
        x, reliability, power, lower, upper = np.array(points).T
        trace = go.Scatter(
            x=x + x_offset * (index - (len(lines) - 1) / 2),
            y=power,
            error_y={"array": upper - power, "arrayminus": power - lower, "width": 0},
            name=_("Reliability {value}").format(value=format_number(reliability[0], 2)),
            marker={"symbol": MARKER_SYMBOLS[index % len(MARKER_SYMBOLS)], "color": COLOURS[index % len(COLOURS)]},
        )
        traces.append(trace.update(mode="lines+markers", marker_size=9, cliponaxis=False, hovertemplate="%{y:.0%}"))
    x_title = escape_label(capitalize_first_letter(words.targets))
    figure = build_figure(traces, x_title, _("Power"), height=340, showlegend=True)
    figure.add_hline(REQUIRED_POWER, line=REFERENCE_LINE)
    return figure.update_xaxes(tickvals=sizes).update_yaxes(range=[0, 1.04], tickformat=".0%")
