"""Hierarchical stacking on simulated units with known weights."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit, softmax
from scipy.stats import norm

from raterlens.comparison import stacking_model
from raterlens.comparison.hierarchical_stacking import fit_hierarchical_stacking
from raterlens.comparison.stacking_model import StackingModel
from raterlens.comparison.unit_covariates import UnitCovariate, build_unit_covariates
from raterlens.data.ratings import Covariate
from raterlens.errors import InputError
from raterlens.models.posterior import Posterior
from raterlens.models.specification import MODELS
from raterlens.presentation.findings.model_findings import build_stacking_finding
from raterlens.presentation.findings.stacking_findings import fit_labelled_stacking, format_unit_group
from raterlens.presentation.wording.words import Words
from tests.fit_fixtures import simulate_linked_survey

CENTRES = {"low": -1.0, "high": 1.0, "far": 3.0}


def simulate_elpd(rng, share_high):
    """Return the ELPD under three normal models of units drawn from the first two, offset as for raters."""
    values = rng.normal(np.where(rng.random(len(share_high)) < share_high, 1, -1))
    return {model: norm.logpdf(values, centre) - 900 for model, centre in CENTRES.items()}


def run_stacking(rng, share_high, *covariates):
    return fit_hierarchical_stacking(simulate_elpd(rng, share_high), covariates, "rater", 0.9, rng, format_unit_group)


def build_categorical_covariate(name, codes):
    return UnitCovariate(name=name, values=codes.tolist(), levels=[f"{name}{n}" for n in range(codes.max() + 1)])


@pytest.mark.slow
def test_posterior_draws_agree_with_importance_weighted_prior_draws():
    rng = np.random.default_rng(1)
    group = np.repeat([0, 1, 2], [30, 20, 4])
    density = np.exp(np.column_stack(list(simulate_elpd(rng, np.array([0.1, 0.9, 0.5])[group]).values())) + 900)
    size = 300_000
    logits = rng.normal(0, 2, (size, 1, 3)) + np.abs(rng.normal(size=(size, 1, 1))) * rng.normal(size=(size, 3, 3))
    prior = softmax(logits, axis=2)
    mixed = np.column_stack([prior[:, code] @ unit for code, unit in zip(group, density, strict=True)])
    probabilities = softmax(np.log(mixed).sum(axis=1))
    expected = prior[rng.choice(size, 20_000, p=probabilities)]

    model = StackingModel(np.log(density), group[:, None])
    draws, convergence = model.draw_coefficients(rng)
    assert convergence.converged
    actual = np.stack([weights for _units, weights in model.iterate_weights(draws)], axis=1)
    np.testing.assert_allclose(actual.mean(axis=0), expected.mean(axis=0), atol=0.03)
    bounds = [np.quantile(weights, [0.05, 0.95], axis=0) for weights in (actual, expected)]
    np.testing.assert_allclose(*bounds, atol=0.06)
    # Without unit 0, the prior's draws are weighted by the other units alone.
    loo_density = softmax(np.log(mixed[:, 1:]).sum(axis=1)) @ mixed[:, 0]
    assert model.compute_loo_density(draws)[0] * density[0].max() == pytest.approx(loo_density, rel=0.03)


@pytest.mark.slow
def test_weights_follow_stated_prior_if_all_models_predict_alike():
    rng, size = np.random.default_rng(4), 200_000
    model = StackingModel(np.zeros((6, 2)), np.indices((2, 3)).reshape(2, -1).T)
    draws, _ = model.draw_coefficients(rng)
    actual = np.column_stack([logit(weights[:, 0]) for _units, weights in model.iterate_weights(draws)])
    group_sd = np.abs(rng.normal(size=(size, 1, 1, 1)))
    logits = rng.normal(0, 2, (size, 1, 1, 2))
    logits = logits + group_sd * (rng.normal(size=(size, 2, 1, 2)) + rng.normal(size=(size, 1, 3, 2)))
    expected = np.diff(logits).reshape(size, -1)
    # One cell, and its differences to cells that differ in the second covariate, the first, and both.
    spreads = [np.abs(np.c_[each[:, 0], each[:, [1, 3, 4]] - each[:, [0]]]).mean(axis=0) for each in (actual, expected)]
    np.testing.assert_allclose(*spreads, rtol=0.1)


@pytest.mark.slow
def test_unconverged_chains_are_repeated_and_then_reported(monkeypatch):
    codes = np.arange(200) % 2
    arguments = np.where(codes, 0.95, 0.05), build_categorical_covariate("P", codes)
    short_run = {"iter_warmup": 50, "iter_sampling": 30}
    monkeypatch.setattr(stacking_model, "SAMPLER_SETTINGS", (short_run, *stacking_model.SAMPLER_SETTINGS))
    repeated = run_stacking(np.random.default_rng(5), *arguments)
    assert (repeated.convergence.converged, repeated.helps) == (True, True)
    monkeypatch.setattr(stacking_model, "SAMPLER_SETTINGS", (short_run,))
    unconverged = run_stacking(np.random.default_rng(5), *arguments)
    assert (unconverged.convergence.converged, unconverged.helps) == (False, False)
    assert unconverged.gain > 4
    assert "have not converged" in build_stacking_finding(unconverged, Words()).headline


@pytest.mark.slow
def test_simulated_group_is_detected_among_irrelevant_covariates():
    rng = np.random.default_rng(2)
    relevant, irrelevant = rng.integers(3, size=400), rng.integers(5, size=400)
    actual = run_stacking(
        rng,
        np.where(relevant == 1, 0.95, 0.2),
        build_categorical_covariate("P", relevant),
        build_categorical_covariate("O", irrelevant),
    )
    assert actual.helps
    detected = [group.group for group in actual.groups if group.against_others["high"].lower > 0.2]
    assert detected == ["P1"]
    assert actual.groups[1].weights["high"].mean == pytest.approx(0.95, abs=0.12)


@pytest.mark.slow
def test_null_data_give_no_gain_and_intervals_cover_true_weight():
    actual = []
    for rng in map(np.random.default_rng, range(12)):
        actual.append(run_stacking(rng, np.full(300, 0.4), build_categorical_covariate("G", rng.integers(4, size=300))))
    assert not any(result.helps for result in actual)
    weights = [group.weights["low"] for result in actual for group in result.groups]
    assert np.mean([weight.lower < 0.6 < weight.upper for weight in weights]) > 0.8


@pytest.mark.slow
def test_numeric_covariate_is_cut_at_quartiles_without_dropping_units():
    rng = np.random.default_rng(3)
    age = UnitCovariate(name="Age", values=[None] * 5 + list(range(1, 40)) + [1e9])
    attendance = UnitCovariate(name="Attendance", values=[0.5, 1, 2, 3, 4, 5] + [9] * 39)
    town = build_categorical_covariate("Town", np.arange(45) % 15)
    actual = run_stacking(rng, np.full(45, 0.5), age, attendance, town)
    groups = [(group.group, group.units) for group in actual.groups]
    assert groups[:7] == [
        *(("1 to 10", 10), ("11 to 20", 10), ("21 to 30", 10), ("31 to 1,000,000,000", 10), ("no value", 5)),
        *(("0.50 to 5", 6), ("9", 39)),
    ]
    assert groups[-2:] == [("Town9", 3), ("all others", 15)]
    assert actual.missing == {"Age": 5, "Attendance": 0, "Town": 0}


def test_covariate_must_be_constant_within_unit():
    ratings = simulate_linked_survey()
    once = np.where(np.arange(ratings.size) % 3, np.nan, ratings.rater.codes)
    covariates = Covariate("Stated once", once), Covariate("Grade", np.arange(ratings.size) % 4.0)
    ratings = replace(ratings, covariates=covariates)
    by_rater, by_rating = (
        build_unit_covariates(Posterior.from_ratings(ratings, MODELS[name])) for name in ("mix-grm-1", "gt-grm")
    )
    assert (by_rater.covariates[0].values, by_rater.unusable) == (list(range(70)), ["Grade"])
    assert (by_rating.covariates[1].values[:5], by_rating.unusable) == ([0, 1, 2, 3, 0], [])


@pytest.mark.slow
def test_stored_stacking_is_deterministic_and_validates_covariates(linked_fit, observation_fit):
    results = linked_fit.open_results()
    actual = fit_labelled_stacking(results, ["Age", "Programme"])
    assert actual == fit_labelled_stacking(results, ["Programme", "Age"])
    assert (actual.units, actual.missing) == (70, {"Programme": 0, "Age": 4})
    assert actual.plain_weights == pytest.approx(results.summary.stacking["all"])
    with pytest.raises(InputError, match=r"cannot vary with 'Shoe size'\. They can with: Programme, Age"):
        fit_labelled_stacking(results, ["Shoe size"])
    with pytest.raises(InputError, match="Choose from 1 to 4"):
        fit_labelled_stacking(results, [])
    with pytest.raises(InputError, match="two or more converged models"):
        fit_labelled_stacking(observation_fit.open_results(), ["Age"])
