"""Statistics and notes of a summary, from synthetic draws with known expected values."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from raterlens.analysis.notes import list_fit_notes
from raterlens.analysis.report import _compute_score_shifts
from raterlens.analysis.score_tables import compute_max_mcse
from raterlens.data.ratings import Item, Ratings
from raterlens.inference.initialization import build_initial_parameters
from raterlens.inference.stan.steps import compute_mode_gap
from raterlens.models.posterior import Posterior
from raterlens.models.simulation import build_numbered_facet, simulate_survey
from raterlens.models.specification import MODELS
from raterlens.tables import write_table
from tests.fit_fixtures import load_outcomes


def test_score_shifts_and_changed_standings_are_relative_to_the_recommended_model(tmp_path):
    scores = {"other": [3.4, 3.2, 4.0, 4.4], "best": [3.0, 4.0, 4.0, 4.5]}
    # The standings are below, unclear, unclear, above in one model and below, above, unclear, unclear in the other.
    centres = {"other": [-0.2, 0.05, 0, 0.2], "best": [-0.5, 0.2, -0.05, 0.104]}
    for name in scores:
        (tmp_path / name).mkdir()
        table = pd.DataFrame({"adjusted_mean": scores[name], "average_difference": centres[name]})
        table["average_difference_lower"] = table["average_difference"] - 0.1
        table["average_difference_upper"] = table["average_difference"] + 0.1
        write_table(table, tmp_path / name / "targets.table")
    shifts = _compute_score_shifts(tmp_path, list(scores), "best", {"best": 0.75, "other": 0.25}, 1)
    # The stacked average is 3.1, 3.8, 4.0 and 4.475.
    assert shifts["largest_score_shift"] == pytest.approx({"best": 0, "other": 0.8, "stacked": 0.2})
    assert shifts["typical_score_shift"] == pytest.approx({"best": 0, "other": 0.25, "stacked": 0.0625})
    assert shifts["changed_standings"] == {"best": 0, "other": 2}


def test_max_mcse_accounts_for_autocorrelation():
    """Compare with the standard error 1 / (1 - 0.8) / sqrt(n) of the mean of an AR(1) series with coefficient 0.8."""
    noise = np.random.default_rng(1).normal(size=(2, 40_000))
    wide, autocorrelated = 3 * noise[0], lfilter([1], [1, -0.8], noise[1])
    assert compute_max_mcse(np.column_stack([wide, autocorrelated])) == pytest.approx(5 / 200, rel=0.1)
    assert compute_max_mcse(wide[:, None]) == pytest.approx(3 / 200, rel=0.1)


@pytest.mark.parametrize("family", ["grm", "gpcm"])
def test_free_parameter_count_matches_bee_and_koch(family):
    rng, rating = np.random.default_rng(1), np.arange(4113)
    items = tuple(Item(f"q{k}", (1.0, 2.0, 3.0, 4.0, 5.0)) for k in range(12))
    ratings = Ratings(
        rng.integers(5, size=(4113, 12)),
        items,
        build_numbered_facet("T", rating % 286),
        build_numbered_facet("S", rating % 1783),
    )
    posteriors = [Posterior.from_ratings(ratings, MODELS[f"mix-{family}-{classes}"]) for classes in (1, 2, 3)]
    assert [each.free_parameter_count for each in posteriors] == [370, 420, 470]


def test_mode_note_appears_for_different_partitions_but_not_for_permuted_labels():
    rng = np.random.default_rng(1)
    ratings = simulate_survey(rng, targets=10, raters=80, items=tuple("abcdefgh")).ratings
    posterior = Posterior.from_ratings(ratings, MODELS["mix-grm-2"])
    start = build_initial_parameters(posterior, 0, rng)

    def build_pilot(log_likelihood, widths, levels=(-1.5, -1.5)):
        by_class = np.array(levels)[:, None] + np.outer(widths, np.linspace(-1.5, 1.5, 4))
        point = replace(start, shares=np.full(2, 0.5), thresholds=np.repeat(by_class[:, None], 8, axis=1))
        return SimpleNamespace(pilot=SimpleNamespace(point=point), log_likelihood=log_likelihood)

    def get_note_text(*pilots):
        return " ".join(map(str, list_fit_notes(posterior, compute_mode_gap(posterior, list(pilots)), None)))

    by_style, swapped = build_pilot(-100, (1.0, 2.2)), build_pilot(-103, (2.2, 1.0))
    by_leniency = build_pilot(-142, (1.6, 1.6), levels=(-3, 0))
    assert "different classes" not in get_note_text(by_style, swapped)
    assert "led by 42 in log likelihood" in get_note_text(by_leniency, swapped, by_style)


@pytest.mark.parametrize("model", ["mix-grm-1", "mix-grm-2"])
def test_approximate_elpd_of_a_check_is_near_that_of_loo(linked_fit, model):
    loo = linked_fit.open_results().summary.models[model].loo
    assert loo.p_loo > 20  # so an estimate without the penalty, which is half of this, would fail
    assert load_outcomes(linked_fit)[f"{model}.check.0.0"].approximate_elpd == pytest.approx(loo.elpd, abs=8)
