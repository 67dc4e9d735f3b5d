"""PSIS-LOO, stacking and ranking, against R's loo package and optimality conditions."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

from raterlens.comparison.loo import compute_k_threshold, compute_psis_loo, compute_total_and_se
from raterlens.comparison.ranking import rank_models, recommend_model
from raterlens.comparison.stacking import compute_stacking_weights, compute_stacks
from raterlens.presentation.wording.pareto_k import format_k_threshold


@pytest.fixture
def loo_reference(shared):
    return json.loads((shared / "data/loo_reference.json").read_text())


def test_loo_matches_r_package(shared, loo_reference):
    frame = pd.read_csv(shared / "data/loo_example_loglik.csv")
    draws = frame.filter(like="log_lik").to_numpy().reshape(frame["chain"].nunique(), -1, 32)
    loo, expected = compute_psis_loo(draws, np.array(loo_reference["relative_eff"])), loo_reference["loo_with_r_eff"]
    for name, actual in (("elpd_loo", loo.elpd), ("p_loo", loo.p_loo)):
        totals = expected["estimates"]["Estimate"][name], expected["estimates"]["SE"][name]
        np.testing.assert_allclose(compute_total_and_se(actual), totals, atol=1e-6)
        np.testing.assert_allclose(actual, expected["pointwise"][name], atol=1e-6)
    np.testing.assert_allclose(loo.pareto_k, expected["diagnostics"]["pareto_k"], atol=1e-6)
    np.testing.assert_allclose(loo.mcse, expected["pointwise"]["mcse_elpd_loo"], atol=1e-6)
    # The relative efficiencies that raterlens estimates give the same totals.
    assert compute_psis_loo(draws).elpd.sum() == pytest.approx(loo.elpd.sum(), abs=1e-3)


def test_stacking_matches_r_package(shared, loo_reference):
    tables = [pd.read_csv(shared / f"data/loo_stacking_loglik_model{m}.csv").to_numpy() for m in (1, 2, 3)]
    elpd = np.column_stack([compute_psis_loo(table[None], np.full(table.shape[1], 0.9)).elpd for table in tables])
    np.testing.assert_allclose(compute_stacking_weights(elpd), loo_reference["model_weights"]["stacking"], atol=1e-3)


def test_k_threshold_follows_rule_of_r_package():
    thresholds = [compute_k_threshold(draw_count) for draw_count in (100, 1000, 2200, 40_000)]
    assert thresholds == pytest.approx([0.5, 2 / 3, 0.7, 0.7])
    assert [format_k_threshold(threshold) for threshold in thresholds] == ["0.5", "0.67", "0.7", "0.7"]


def test_elpd_of_constant_unit_equals_its_log_likelihood():
    loo = compute_psis_loo(np.full((4, 100, 1), -2.5))
    assert (loo.elpd[0], loo.p_loo[0], loo.pareto_k[0]) == (-2.5, 0, 0)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.integers(1, 6), st.sampled_from([0, -800]))
def test_stacking_weights_satisfy_optimality_conditions(seed, models, offset):
    elpd = np.random.default_rng(seed).normal(size=(60, models)) - np.arange(models) / 3
    weights = compute_stacking_weights(elpd + offset)
    gain = (np.exp(elpd) / (np.exp(elpd) @ weights)[:, None]).mean(axis=0)
    assert weights.sum() == pytest.approx(1)
    assert weights.min() >= 0
    assert gain.max() < 1 + 1e-5


def test_stacks_are_grouped_by_class_count_and_family():
    rng = np.random.default_rng(0)
    actual = compute_stacks({f"mix-{f}-{c}": rng.normal(size=30) for f in ("grm", "gpcm") for c in (1, 2, 3)})
    assert list(actual) == ["all", "1-class", "2-class", "3-class", "grm", "gpcm"]
    assert list(actual["2-class"]) == ["mix-grm-2", "mix-gpcm-2"]
    assert list(actual["gpcm"]) == ["mix-gpcm-1", "mix-gpcm-2", "mix-gpcm-3"]


def test_recommendation_is_smallest_model_within_two_paired_standard_errors():
    shared_noise, alternating_noise = np.random.default_rng(1).normal(0, 10, 400), np.tile([0.1, -0.1], 200)
    # The paired SE is 2 and each model's own about 200, so only the paired SE separates "small" from the best.
    elpd = {
        "large": shared_noise,
        "medium": shared_noise + alternating_noise - 3 / 400,
        "small": shared_noise + alternating_noise - 5 / 400,
    }
    ranking = rank_models(elpd)
    assert [row.model for row in ranking] == ["large", "medium", "small"]
    assert (ranking[2].to_previous, ranking[2].to_best) == pytest.approx((-2, -5))
    assert recommend_model(ranking, {"small": 1, "medium": 2, "large": 3})[0] == "medium"
    assert recommend_model(ranking, {"small": 1, "medium": 2, "large": 2})[0] == "large"


@pytest.mark.parametrize("repeats", [20, 60, 80, 150, 400])
def test_elpd_is_finite_with_tied_tail_ratios(repeats):
    values = np.random.default_rng(1).normal(-5, 0.5, 1000)
    for first in (0, 10, 40, 70):
        stuck = np.sort(values)
        stuck[first : first + repeats] = stuck[first]
        loo = compute_psis_loo(stuck.reshape(4, 250, 1), np.ones(1))
        assert np.isfinite([loo.elpd, loo.p_loo, loo.mcse]).all()
        assert loo.elpd[0] == pytest.approx(-np.log(np.mean(np.exp(-stuck))), abs=0.05)
