"""The finding on the raters' selection of targets."""

import pytest

from raterlens.presentation.findings.score_findings import build_reliability_findings
from raterlens.presentation.wording.words import Words
from raterlens.results.selection import SelectionSummary
from raterlens.results.summary import ModelSummary
from tests.presentation.test_findings import make_estimate


@pytest.mark.parametrize(
    ("pattern", "headlines"),
    [
        (None, []),
        ("some_targets", ["Some teachers drew kinder raters than others did."]),
        ("better_targets", ["Better rated teachers also drew kinder raters."]),
        ("worse_targets", ["Better rated teachers drew harsher raters."]),
    ],
)
def test_finding_names_the_pattern_and_qualifies_plans(pattern, headlines):
    estimate = make_estimate(0.3, 0.1)
    selection = SelectionSummary(slope=estimate, sd=estimate, leniency_share=estimate, pattern=pattern)
    findings = build_reliability_findings(ModelSummary(converged=True, selection=selection), Words(), 0.9)
    assert [finding.headline for finding in findings] == headlines
    assert all("30% (20% to 40%)" in each.detail and "assigned by chance" in each.aside for each in findings)
