"""Plotly figures of reliability and agreement."""

from collections.abc import Mapping, Sequence

import plotly.graph_objects as go

from raterlens.language import _
from raterlens.presentation.figures.figure_parts import (
    COLOURS,
    REFERENCE_LINE,
    TEXT_COLOUR,
    build_figure,
    escape_label,
    orient_axis,
)
from raterlens.presentation.wording.words import format_span
from raterlens.reliability.dstudy import DStudyPrediction
from raterlens.results.summary import LocalCoefficients

LINE_STYLES = {"reliability": {"color": COLOURS[0]}, "agreement": {"color": COLOURS[1], "dash": "dash"}}


def plot_local_coefficients(local: Sequence[LocalCoefficients]) -> go.Figure:
    """Plot reliability and agreement against the adjusted score, with better scores to the right."""
    figure = _plot_coefficient_bands([level.adjusted_mean for level in local], local, _("Adjusted score"))
    worst, *_inner, best = sorted(local, key=lambda level: level.score)
    direction = 1 if best.adjusted_mean >= worst.adjusted_mean else -1
    return orient_axis(figure, "x", direction).update_xaxes(hoverformat=".2f")


def plot_dstudy_curves(
    curves: Mapping[str, Sequence[DStudyPrediction]],
    planned: DStudyPrediction,
    goal: float | None,
    titles: Mapping[str, str],
) -> dict[str, go.Figure]:
    """Plot the coefficients against the count of each facet in `titles`. Only the first figure has the legend."""
    return {
        facet: _plot_dstudy_curve(facet, curves[facet], planned, goal, title).update_layout(showlegend=index == 0)
        for index, (facet, title) in enumerate(titles.items())
    }


def _plot_dstudy_curve(
    facet: str, curve: Sequence[DStudyPrediction], planned: DStudyPrediction, goal: float | None, x_title: str
) -> go.Figure:
    """Plot the coefficients against the count of `facet`, and mark the `planned` design and the `goal`."""
    counts = [point.counts[facet] for point in curve]
    figure = _plot_coefficient_bands(counts, curve, escape_label(x_title))
    figure.add_scatter(
        x=[planned.counts[facet]] * len(LINE_STYLES),
        y=[getattr(planned, name).median for name in LINE_STYLES],
        name=_("Your plan"),
        mode="markers",
        marker={"color": TEXT_COLOUR, "size": 8},
        hoverinfo="skip",
    )
    if goal is not None:
        ends = [counts[0], counts[-1]]
        figure.add_scatter(x=ends, y=[goal] * 2, name=_("Goal"), mode="lines", line=REFERENCE_LINE, hoverinfo="skip")
    return figure


def _plot_coefficient_bands(
    x: list[float], points: Sequence[DStudyPrediction | LocalCoefficients], x_title: str
) -> go.Figure:
    """Plot the median of reliability and of agreement as lines, with their intervals as bands."""
    bands, lines = [], []
    titles = {"reliability": _("Reliability"), "agreement": _("Agreement")}
    # With raters nested in targets the two are equal, and one line would hide the other.
    are_equal = all(point.reliability == point.agreement for point in points)
    for name, line in list(LINE_STYLES.items())[: 1 if are_equal else None]:
        estimates = [getattr(point, name) for point in points]
        lower, upper = [estimate.lower for estimate in estimates], [estimate.upper for estimate in estimates]
        bands.append(
            go.Scatter(
                x=x + x[::-1],
                y=upper + lower[::-1],
                mode="none",
                fill="toself",
                fillcolor=line["color"],
                opacity=0.14,
                showlegend=False,
                hoverinfo="skip",
            )
        )
        lines.append(
            go.Scatter(
                x=x,
                y=[estimate.median for estimate in estimates],
                customdata=list(zip(lower, upper, strict=True)),
                name=_("Reliability and agreement") if are_equal else titles[name],
                mode="lines",
                line=line,
                hovertemplate="%{y:.2f} (" + format_span("%{customdata[0]:.2f}", "%{customdata[1]:.2f}") + ")",
            )
        )
    figure = build_figure(bands + lines, x_title, None, height=330, showlegend=True, hovermode="x unified")
    return figure.update_yaxes(range=[0, 1.01], tickformat=".1f", dtick=0.2)
