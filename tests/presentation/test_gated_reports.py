"""Reports rendered from the output of the release gate."""

import numpy as np
import pytest

from raterlens.presentation.released_reports.group_report import build_group_document
from raterlens.presentation.released_reports.released_tables import build_released_tables
from raterlens.presentation.released_reports.target_report import build_target_document
from raterlens.presentation.rendering.html import render_sections
from tests.presentation.sample_reports import get_page_text
from tests.publication.gating import SimulatedRelease, build_ratings

MIXED_ANSWERS = [[4], [3], [3], [2], [4], [1]]


def get_report_text(release, target="T"):
    return get_page_text(build_target_document(release.about, release.reports[target]))


@pytest.mark.parametrize("last_answer", [1, 2, 4])
def test_output_is_identical_for_all_and_all_but_one_unfavourable(last_answer):
    outputs = []
    for answer in (0, last_answer):
        answers = [[0]] * 4 + [[answer]] + MIXED_ANSWERS
        release = SimulatedRelease(build_ratings(answers, course=["A"] * 5 + ["B"] * 6))
        report = release.reports["T"]
        for score in (report.result, report.courses[0].result):  # without a fit, these are the raw means
            score.adjusted = report.courses[1].result.adjusted
        tables = build_released_tables(release.about, [report], [])
        documents = (
            build_target_document(release.about, report),
            build_group_document(release.about, release.institution, [report]),
        )
        outputs.append(
            [
                *(str(render_sections(entry.sections)) for entry in documents),
                *(entry.to_csv() for entry in tables.values()),
            ]
        )
    assert outputs[0] == outputs[1]
    assert "A: All, or all but one, of 5 answers were worse than the midpoint." in outputs[0][0]


def test_report_separates_last_term_from_pooled_mean():
    spring, autumn = "Spring 2026", "Autumn 2026"
    answers = np.vstack([MIXED_ANSWERS, [[2], [2], [1], [1], [2], [1]], MIXED_ANSWERS])
    terms = np.repeat([spring, autumn, spring], 6)
    release = SimulatedRelease(build_ratings(answers, target=["T"] * 12 + ["U"] * 6, term=terms))
    assert f"pool {spring} and {autumn}. In {autumn} alone, the raw mean is 2.50." in get_report_text(release)
    assert get_report_text(release, "U").startswith(f"Result This report has no ratings from {autumn}")


def test_one_added_sheet_retains_earlier_figures_with_notice():
    first = SimulatedRelease(build_ratings(MIXED_ANSWERS, term="Spring 2026"))
    second = SimulatedRelease(build_ratings([*MIXED_ANSWERS, [0]], term="Spring 2026"), first, is_same_dataset=True)
    text = get_report_text(second)
    assert "These are the figures released on 1 January 2026." in text
    assert "Raw mean 3.83 6 ratings" in text
