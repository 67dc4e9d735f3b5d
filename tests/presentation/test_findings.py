"""Findings whose wording depends on the estimates."""

import numpy as np
import pytest

from raterlens.estimates import Estimate
from raterlens.presentation.findings.check_findings import build_loading_finding
from raterlens.presentation.findings.score_findings import build_reliability_findings, label_stacks
from raterlens.presentation.wording.words import Words
from raterlens.results.summary import ItemSummary, ModelSummary


def make_estimate(centre, half_width):
    return Estimate.from_draws(centre + half_width * np.linspace(-1, 1, 21) / 0.9, 0.9)


@pytest.mark.parametrize(
    ("target", "pairing", "residual", "headlines"),
    [
        (0.6, 0.1, 0.3, []),
        (0.5, 0.3, 0.2, ["Much of a single rating depends on the pairing of coach and observer."]),
        (0.3, 0.5, 0.2, ["says more about the pairing of coach and observer than about the coach."]),
        (0.3, 0.1, 0.6, ["says more about one observer's own impression than about the coach."]),
        (0.38, 0.1, 0.384, ["Much of a single rating depends on one observer's own impression."]),
        (0.36, 0.44, 0.2, ["Much of a single rating depends on the pairing of coach and observer."]),
        (0.6, 0.22, 0.18, []),
    ],
)
def test_interaction_finding_depends_on_interval_overlap(target, pairing, residual, headlines):
    shares = {"target": target, "target:rater": pairing, "residual": residual}
    estimates = {name: make_estimate(share, 0.05) for name, share in shares.items()}
    fit = ModelSummary(converged=True, variance_shares=estimates)
    findings = build_reliability_findings(fit, Words("coach", "observer"), 0.9)
    assert [finding.headline.removeprefix("A single rating ") for finding in findings] == headlines


@pytest.mark.parametrize(
    ("half_widths", "headline"),
    [
        ((0.3, 0.3, 0.3), "No item clearly tells teachers apart better than another."),
        ((0.05, 0.05, 0.05), "“c” tells teachers apart better than “a” does."),
        ((0.05, 0.05, 0.5), "“b” tells teachers apart better than “a” does."),
    ],
)
def test_loading_finding_compares_only_disjoint_intervals(half_widths, headline):
    items = [
        ItemSummary(name=name, loadings={"all": make_estimate(loading, half_width)}, thresholds=[])
        for name, loading, half_width in zip("abc", (0.8, 1.1, 1.15), half_widths, strict=True)
    ]
    finding = build_loading_finding(ModelSummary(converged=True, items=items), False, Words())
    assert finding.headline == headline
    assert "0.80 to 1.15" in finding.detail


def test_stack_of_all_models_is_labelled_by_model_kind():
    stacking = {"all": {"gt-grm": 0.5, "gt-pcm": 0.5}, "all-mix": {"mix-grm-1": 0.1, "mix-grm-2": 0.9}}
    assert list(label_stacks(stacking)) == ["All GT-IRT models", "All mixture models"]
