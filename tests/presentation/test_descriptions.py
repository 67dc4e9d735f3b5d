"""One description gives the same labels and numbers in Plotly, HTML and PDF."""

import html

import numpy as np
import pandas as pd
import pytest

from raterlens.presentation.descriptions.fits import build_invariance_table
from raterlens.presentation.figures.renderer import plot_chart
from raterlens.presentation.rendering.blocks import Badge, Document, Label, Letterhead, Section, TableBlock
from raterlens.presentation.rendering.charts import (
    ChartAxis,
    IntervalChart,
    IntervalEstimate,
    StackedBarChart,
    TrendChart,
)
from raterlens.presentation.rendering.html import render_table
from raterlens.presentation.rendering.pdf import render_pdf
from raterlens.presentation.wording.words import Words
from tests.presentation.outputs import extract_pdf_text
from tests.presentation.sample_reports import get_page_text

MARKUP = "<b>#A</b>"
ESCAPED_MARKUP = html.escape(MARKUP)


def assert_documents_contain(expected, *blocks):
    document = Document("Title", "", [Section("Heading", list(blocks))], "")
    assert expected in get_page_text(document)
    assert expected in extract_pdf_text(render_pdf(document, Letterhead()))


def test_interval_chart_has_same_values_in_every_renderer():
    estimates = [IntervalEstimate(0.25, 0.1, 0.3), IntervalEstimate(0.75, 0.7, 0.9)]
    chart = IntervalChart("Class", "Share", [MARKUP, "007"], {MARKUP: estimates}, is_share=True)
    figure, table = plot_chart(chart), chart.build_table({"Count": ["3", "9"]}, has_marks=True)
    (trace,) = figure.data
    np.testing.assert_allclose(np.column_stack([trace.x, trace.customdata]), estimates)
    assert (trace.name, figure.layout.yaxis.ticktext) == (ESCAPED_MARKUP, (ESCAPED_MARKUP, "007"))
    assert [(row[2].dot, row[2].start, row[2].end) for row in table.rows] == estimates
    assert_documents_contain(f"{MARKUP} 25% (10% to 30%) 3 007 75% (70% to 90%) 9", table)


def test_stacked_bar_chart_leaves_missing_segments_empty():
    chart = StackedBarChart("Set", "Weight", {"All": {"c": 0.2, MARKUP: 0.8}, "Some": {"c": 1.0}})
    assert [(trace.name, trace.x) for trace in plot_chart(chart).data] == [
        (ESCAPED_MARKUP, (0.8, None)),
        ("c", (0.2, 1.0)),
    ]
    assert_documents_contain("All 80.0% 20.0% Some \N{EN DASH} 100.0%", chart.build_table())
    assert_documents_contain(f"c 20.0% {MARKUP} 80.0% Some Weight c 100.0%", *chart.build_bar_tables())


@pytest.mark.parametrize("direction", [1, -1])
def test_trend_chart_has_same_orientation_in_plotly_and_documents(direction):
    axis = ChartAxis.from_scale([1, 5], direction)
    chart = TrendChart(axis, ["a", "b"], [IntervalEstimate(2, 1.5, 3), None], [2.5, 4])
    figure, (first, second) = plot_chart(chart), chart.build_block("Trend").points
    bottom, top = figure.layout.yaxis.range
    assert np.sign(top - bottom) == direction
    np.testing.assert_array_equal(figure.data[0].y, [2, np.nan])
    assert (first.mark.dot, second.mark.dot) == (0.25 if direction > 0 else 0.75, None)


def test_dashboard_table_escapes_every_text():
    label = Label(MARKUP, MARKUP, link=f'/?"{MARKUP}', badges=[Badge(MARKUP)])
    markup = render_table(TableBlock([MARKUP], [[label]]), MARKUP)
    assert "<b>" not in markup
    assert markup.count(ESCAPED_MARKUP) == 6


def test_invariance_table_names_flagged_difference():
    test = {"item": "Pace", "group": MARKUP, "facet": "rater", "ratings": 48, "flagged": True, "p_adjusted": 1e-5}
    tests = pd.DataFrame([test | {"gap": -0.5, "lower": -0.7, "upper": -0.3}])
    expected = f"Pace Flagged {MARKUP} Rater 48 worse by 0.50 worse by 0.30 to 0.70 < 0.001"
    assert_documents_contain(expected, build_invariance_table(tests, Words(), has_marks=True))
