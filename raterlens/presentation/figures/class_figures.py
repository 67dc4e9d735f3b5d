"""Plotly figures of the response-style classes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from raterlens.language import _
from raterlens.nouns import capitalize_first_letter
from raterlens.presentation.figures.figure_parts import COLOURS, build_figure, escape_label
from raterlens.presentation.findings.class_findings import ClassProfile
from raterlens.presentation.wording.scope import format_categories
from raterlens.results.summary import Summary

CERTAINTY_EDGES = np.linspace(0.3, 1, 8)
FILL_PATTERNS = ("", "/", ".")  # so that the classes are distinguishable without colour


class CategoryUse(NamedTuple):
    """Each class's category shares over the items that have the same category numbers and direction."""

    items: list[str]
    labels: list[str]  # of the categories, from the worst to the best
    shares: list[list[float]]  # (class, category): the mean over the items


def list_category_uses(frequencies: pd.DataFrame, summary: Summary) -> list[CategoryUse]:
    """Return one entry per response scale, from the stored table `category_frequencies`."""
    uses = []
    for numbers, items in summary.items_by_categories.items():
        shares = frequencies[frequencies["item"].isin(items)].groupby(["class", "position"])["observed"].mean()
        by_class = shares.to_numpy().reshape(-1, len(numbers)).tolist()
        uses.append(CategoryUse(items, format_categories(numbers), by_class))
    return uses


def plot_category_use(use: CategoryUse, profiles: Sequence[ClassProfile]) -> go.Figure:
    """Plot the category shares as grouped bars, with one series per non-empty class."""
    positions = list(range(len(use.labels)))
    bars = [
        _build_bar_trace(profile.number - 1, profile.label, positions, shares, "%{y:.0%}")
        for profile, shares in zip(profiles, use.shares, strict=True)
        if not profile.empty
    ]
    figure = build_figure(bars, _("Answer"), _("Share of answers"), height=300, showlegend=len(bars) > 1)
    figure.update_xaxes(tickvals=positions, ticktext=use.labels, showgrid=False)
    return figure.update_yaxes(tickformat=".0%")


def count_raters_by_certainty(raters: pd.DataFrame, class_count: int) -> pd.DataFrame:
    """Return a histogram of the raters' highest class probability, with one count column per class number.

    Bins below 1 / `class_count` are always empty and are dropped.
    """
    counts = {
        number: np.histogram(raters.loc[raters["class"] == number, f"p_class_{number}"].clip(upper=1), CERTAINTY_EDGES)[
            0
        ]
        for number in range(1, class_count + 1)
    }
    table = pd.DataFrame({"lower": CERTAINTY_EDGES[:-1], "upper": CERTAINTY_EDGES[1:]}).join(pd.DataFrame(counts))
    return table[table["upper"] > 1 / class_count + 1e-9]


def plot_class_certainty(counts: pd.DataFrame, profiles: Sequence[ClassProfile], raters_word: str) -> go.Figure:
    """Plot the result of `count_raters_by_certainty` as stacked bars."""
    centres = (counts["lower"] + counts["upper"]) / 2
    bars = [
        _build_bar_trace(profile.number - 1, profile.label, centres, counts[profile.number], "%{y}")
        for profile in profiles
    ]
    titles = _("Probability of the assigned class"), escape_label(capitalize_first_letter(raters_word))
    figure = build_figure(bars, *titles, height=280, showlegend=True, barmode="stack", bargap=0.08)
    return figure.update_xaxes(tickformat=".0%", dtick=0.1, showgrid=False, range=[counts["lower"].min() - 0.01, 1.01])


def _build_bar_trace(class_index: int, label: str, x: object, y: object, hover: str) -> go.Bar:
    marker = {
        "color": COLOURS[class_index],
        "pattern": {"shape": FILL_PATTERNS[class_index], "fgcolor": "white", "fillmode": "overlay", "solidity": 0.12},
    }
    return go.Bar(x=x, y=y, name=label, marker=marker, hovertemplate=hover)
