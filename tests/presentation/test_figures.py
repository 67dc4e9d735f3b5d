"""Plotly figures: escaping, axis ranges and localization."""

import json

import pandas as pd

from raterlens.language import speaking
from raterlens.presentation.descriptions.scores import ScoreTables
from raterlens.presentation.figures import score_figures
from raterlens.presentation.figures.renderer import plot_chart
from raterlens.presentation.rendering.charts import ChartAxis
from raterlens.presentation.wording.words import Words

NAMES = ["<b>A</b>", "007", "7"]
ESCAPED_NAMES = ("&lt;b&gt;A&lt;/b&gt;", "007", "7")
SCORES = pd.DataFrame(
    {"name": NAMES, "ratings": 9, "raw_mean": 3.0, "adjusted_mean": 3.0, "adjusted_lower": 2.5, "adjusted_upper": 3.25}
)


def build_trend_figure(table):
    scores = ScoreTables(None, Words(), ChartAxis.from_scale([1, 5], 1), average=3)
    return plot_chart(scores.build_trend_chart(list(table["name"]), table.to_dict("records")))


def test_tick_labels_are_escaped_and_distinct():
    assert build_trend_figure(SCORES).layout.xaxis.ticktext == ESCAPED_NAMES
    assert score_figures.plot_adjusted_vs_raw(SCORES, 1).data[1].text == ESCAPED_NAMES


def test_trend_axis_covers_whole_scale():
    figure = build_trend_figure(SCORES[:1])
    bars, (low, high) = figure.data[0].error_y, figure.layout.yaxis.range
    assert (list(bars.arrayminus), list(bars.array)) == ([0.5], [0.25])
    assert (low < 1, high > 5) == (True, True)


def test_trend_without_adjusted_scores_has_only_raw_means():
    with speaking("de"):
        figure = json.loads(build_trend_figure(SCORES.assign(adjusted_mean=float("nan"))).to_json())
    assert [trace["name"] for trace in figure["data"]] == ["Rohmittelwert"]
    assert figure["layout"]["separators"] == ",."
