"""Stacking over chains, on normal models whose leave-one-out densities are known, and in an analysis."""

import shutil

import numpy as np
import pytest
from scipy.stats import norm

from raterlens.analysis import REPORT_STEP, Workspace, list_next_steps, run_step
from raterlens.analysis.scheduler import list_model_steps
from raterlens.analysis.score_parts import ScorePart
from raterlens.comparison.chain_stacking import compute_chain_stacked_loo
from raterlens.comparison.loo import compute_k_threshold, compute_psis_loo
from raterlens.presentation import format_results
from tests.fit_fixtures import load_outcomes

UNIT_COUNT = 200


def simulate_modes(shifts, seed):
    """Return the (chain, draw, unit) log likelihood, and the exact ELPD of a chain without a shift.

    Each chain samples the mean of normal data under a flat prior, and predicts at that mean plus its shift.
    """
    rng = np.random.default_rng(seed)
    data = rng.normal(size=UNIT_COUNT)
    means = rng.normal(data.mean(), UNIT_COUNT**-0.5, (len(shifts), 250)) + np.array(shifts)[:, None]
    left_out_means = (data.sum() - data) / (UNIT_COUNT - 1)
    exact = norm.logpdf(data, left_out_means, np.sqrt(1 + 1 / (UNIT_COUNT - 1)))
    return norm.logpdf(data, means[..., None]), exact


def test_one_chain_in_the_better_mode_determines_the_elpd():
    log_likelihood, exact = simulate_modes((0, 4, 4, 4), seed=0)
    efficiency = np.ones(UNIT_COUNT)
    stacked = compute_chain_stacked_loo(log_likelihood, efficiency)
    assert stacked.elpd.sum() == pytest.approx(exact.sum(), abs=1)
    assert stacked.p_loo.sum() == pytest.approx(1, abs=0.3)
    assert compute_psis_loo(log_likelihood, efficiency).elpd.sum() < exact.sum() - 100


def test_chains_in_the_same_mode_give_the_exact_elpd():
    log_likelihood, exact = simulate_modes((0, 0, 0, 0), seed=1)
    stacked = compute_chain_stacked_loo(log_likelihood, np.ones(UNIT_COUNT))
    assert np.sqrt(np.mean(((stacked.elpd - exact) / stacked.mcse) ** 2)) < 2
    assert stacked.pareto_k.max() < compute_k_threshold(250)


def test_unit_does_not_choose_its_own_weights():
    log_likelihood = np.full((2, 100, 20), -1.0)
    log_likelihood[1] = -2
    log_likelihood[0, :, 0] = -30  # only this unit would give the second chain any weight
    elpd = compute_chain_stacked_loo(log_likelihood).elpd
    assert elpd[0] < -20
    assert np.all((elpd[1:] > -1.1) & (elpd[1:] < -1 + 1e-9))


def test_analysis_stacks_chains_with_unequal_likelihoods_and_reports_it(linked_fit, tmp_path):
    model, workspace = "mix-grm-2", Workspace(shutil.copytree(linked_fit.root, tmp_path / "analysis"))
    outcomes = load_outcomes(workspace)
    steps = list_model_steps(workspace.options, model, outcomes)
    convergence = outcomes[[step for step in steps if step.kind == "check"][-1].key].convergence
    convergence.max_rhat, convergence.invariant_rhat, convergence.invariant_ess = 1.4, 1.004, 800
    convergence.has_unsupported_class = convergence.has_unequal_likelihoods = True
    parts = (ScorePart.CROSS_VALIDATION, ScorePart.COLLECTION)
    for step in (*(step for step in steps if step.kind == "score" and step.chain in parts), REPORT_STEP):
        del outcomes[step.key]
        shutil.rmtree(workspace.get_step_directory(step))
    while ready := list_next_steps(workspace.options, outcomes):
        (directory := workspace.get_step_directory(ready[0])).mkdir()
        outcomes[ready[0].key] = run_step(workspace, ready[0], directory, lambda _: None)

    results, pooled = workspace.open_results(), linked_fit.open_results().summary.models[model]
    stacked = results.summary.models[model]
    assert 0 < abs(stacked.loo.elpd - pooled.loo.elpd) < 3 * np.hypot(stacked.loo.mcse, pooled.loo.mcse)
    assert stacked.loo.k_threshold == compute_k_threshold(250)
    assert model in results.summary.stacking["all"]
    assert [[note.code for note in fit.notes].count("stacked_chains") for fit in (stacked, pooled)] == [1, 0]
    assert "their best combination" in " ".join(format_results(results).split())
