"""Item error from Fisher information, against simulated scores."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from raterlens.data.ratings import Item, Ratings
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior
from raterlens.models.specification import MODELS
from raterlens.reliability.dstudy import Plan
from raterlens.reliability.fitted import compute_reliability
from raterlens.reliability.information import FisherInformation
from tests.reference_model import build_facet

ITEM_COUNT, TARGET_COUNT, SHEET_COUNT = 12, 30, 4
EQUAL_LOADINGS, UNEQUAL_LOADINGS = np.ones(ITEM_COUNT), np.tile([0.5, 2.0], ITEM_COUNT // 2)


def simulate_binary_survey(residual_loadings, rng):
    """Return the posterior of an anonymous survey, and one draw with known parameters."""
    target = np.repeat(np.arange(TARGET_COUNT), SHEET_COUNT)
    items = tuple(Item(f"q{k}", (0.0, 1.0)) for k in range(ITEM_COUNT))
    posterior = Posterior.from_ratings(
        Ratings(np.zeros((len(target), ITEM_COUNT), int), items, build_facet(target)), MODELS["mix-grm-1"]
    )
    scores = rng.normal(size=TARGET_COUNT)
    point = Parameters(
        shares=np.ones(1),
        thresholds=np.zeros((1, ITEM_COUNT, 1)),
        loadings=np.array([EQUAL_LOADINGS, 0 * EQUAL_LOADINGS, residual_loadings]),
        sd_effects=np.ones(1),
        sd_rater=np.ones(1),
        sd_residual=np.array(1.3),
        effects=(scores - scores.mean()) / scores.std(),
        population_mean=np.array(0.0),
    )
    return posterior, Parameters.stack([point])


def simulate_squared_correlation(residual_loadings, rng, targets=3000):
    """Return the squared correlation of simulated scores with their posterior means from grid integration."""
    true = rng.normal(size=targets)
    eta = true[:, None, None] + rng.normal(0, 1.3, (targets, SHEET_COUNT, 1)) * residual_loadings
    answers = rng.random(eta.shape) < expit(eta)
    grid = np.linspace(-4, 4, 25)
    weights = np.exp(-(grid**2) / 2)
    at_grid = grid[:, None, None] + 1.3 * grid[:, None] * residual_loadings  # (score, residual, item)
    log_likelihood = np.tensordot(answers, at_grid, (2, 2)) - np.logaddexp(0, at_grid).sum(axis=2)
    posterior = weights * np.prod(np.exp(log_likelihood) @ weights, axis=1)
    return np.corrcoef(true, posterior @ grid / posterior.sum(axis=1))[0, 1] ** 2


@pytest.mark.slow
@pytest.mark.parametrize("loadings", [EQUAL_LOADINGS, UNEQUAL_LOADINGS])
def test_reliability_predicts_squared_correlation(loadings):
    rng = np.random.default_rng(0)
    actual = compute_reliability(*simulate_binary_survey(loadings, rng), [], 0.9)
    assert actual.headline.reliability[0] == pytest.approx(simulate_squared_correlation(loadings, rng), abs=0.025)


@pytest.mark.parametrize("loadings", [EQUAL_LOADINGS, UNEQUAL_LOADINGS])
def test_reliability_rises_with_items_and_peaks_mid_scale(loadings):
    actual = compute_reliability(*simulate_binary_survey(loadings, np.random.default_rng(0)), [], 0.9)
    curve = [actual.dstudy.predict(Plan(counts={"item": n})).reliability.mean for n in (6, ITEM_COUNT, 24, 200)]
    assert np.all(np.diff([*curve, actual.latent.reliability[0]]) > 0)
    assert curve[1] == pytest.approx(actual.headline.reliability[0], abs=1e-4)
    local = [coefficients.reliability[0] for coefficients in actual.local]
    assert local[0] < local[3] > local[-1]


def test_equal_loadings_attribute_entire_residual_to_error():
    posterior, draws = simulate_binary_survey(UNEQUAL_LOADINGS, np.random.default_rng(0))
    draws = replace(draws, loadings=draws.loadings[:, [2, 1, 2]])
    components = FisherInformation.from_draws(posterior, draws).apply_effective_residual({"residual": np.array([1.69])})
    assert components["residual"] == pytest.approx(1.69)
