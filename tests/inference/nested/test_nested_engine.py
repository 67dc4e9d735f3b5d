"""The nested engine as a whole: its agreement with Stan, its accuracy check and its file."""

from dataclasses import replace

import numpy as np
import pytest

from raterlens.estimates import compute_interval_bounds
from raterlens.inference.nested import fitting, patterns, variances
from raterlens.inference.nested.approximation import Approximation, fit_approximation
from raterlens.inference.nested.engine import NestedEngine, fit_nested, supports_posterior
from raterlens.inference.stan.engine import StanEngine
from raterlens.models.posterior import Posterior
from raterlens.models.simulation import example_ratings
from raterlens.models.specification import MODELS
from tests.inference.nested.nested_data import simulate_posterior


def list_failures(posterior):
    return fit_approximation(posterior, np.random.default_rng(0))[1].failures


@pytest.mark.slow
@pytest.mark.parametrize(("model", "categories"), [("gt-grm", (5, 3, 4)), ("gt-gpcm", (5, 3, 4)), ("gt-grm", (5,))])
def test_posterior_agrees_with_stan(model, categories, tmp_path):
    posterior = simulate_posterior(1, model, categories, offerings=40)
    layout = posterior.layout

    def compute_quantities(draws):
        thresholds = draws.thresholds[:, 0, layout.is_threshold]
        loadings = draws.loadings[:, 0, 1:]
        residual = draws.sd_residual[:, None][:, : int(layout.has_residual)]
        return np.hstack([draws.effects, thresholds, loadings, draws.sd_effects, residual]).T

    expected, actual = (
        engine.refit(posterior, compute_quantities, 4000, 100, np.random.default_rng(2), tmp_path)[0]
        for engine in (StanEngine(), NestedEngine())
    )
    differences = (actual.mean(axis=1) - expected.mean(axis=1)) / expected.std(axis=1)
    actual_widths, expected_widths = (np.ptp(compute_interval_bounds(x.T, 0.9), axis=0) for x in (actual, expected))
    for rows in (
        layout.get_level_slice("target"),
        slice(layout.effect_start[-1]),
        slice(layout.effect_start[-1], None),
    ):
        assert np.sqrt(np.mean(differences[rows] ** 2)) < 0.15
        assert np.median(actual_widths[rows] / expected_widths[rows]) == pytest.approx(1, abs=0.05)


def test_stored_approximation_gives_the_same_draws(tmp_path):
    posterior = simulate_posterior(2)
    approximation, accuracy = fit_approximation(posterior, np.random.default_rng(0))
    approximation.save(tmp_path / "fit.npz")
    original, loaded = (
        each.draw_parameters(posterior, np.random.default_rng(1))
        for each in (approximation, Approximation.load(tmp_path / "fit.npz"))
    )
    assert not accuracy.failures
    np.testing.assert_equal(loaded.to_dict(), original.to_dict())


@pytest.mark.parametrize("model", ["gt-grm", "gt-gpcm"])
@pytest.mark.parametrize("change", ["constant_item", "identical_items", "random_answers", "unused_category"])
def test_degenerate_answers_give_finite_draws(model, change):
    original = simulate_posterior(3, model, (5, 5, 5))
    answers = original.ratings.answers
    changed = {
        "constant_item": np.column_stack([0 * answers[:, 0] + 4, answers[:, 1:]]),
        "identical_items": answers[:, [0, 0, 0]],
        "random_answers": np.random.default_rng(0).integers(5, size=answers.shape),
        "unused_category": np.where(answers == 1, 2, answers),
    }[change]
    posterior = Posterior.from_ratings(
        replace(original.ratings, answers=changed), original.model, design=original.design
    )
    draws, _accuracy = fit_nested(posterior, np.random.default_rng(0))
    assert np.isfinite(draws.effects).all()
    assert np.isfinite(draws.thresholds).all()


def test_check_rejects_few_data():
    assert "few_data" in list_failures(simulate_posterior(1, offerings=6, sheets=5))


def test_check_rejects_skewed_cells():
    """With rare unfavourable answers to one binary item, most cells bound their position on one side only."""
    assert "skewness" in list_failures(simulate_posterior(1, categories=(2,), offerings=12, sheets=12, level=4))


@pytest.mark.parametrize(
    ("module", "changes", "failure"),
    [
        (patterns, {"MAX_GRID_SIZE": 14}, "quadrature"),
        (fitting, {"MAX_ITERATION_COUNT": 1}, "no_fit"),
        (variances, {"MAX_ROUND_COUNT": 1, "MAX_ROUND_SIZE": 10}, "variances"),
    ],
)
def test_check_detects_insufficient_computation(monkeypatch, module, changes, failure):
    posterior = simulate_posterior(2)
    for name, value in changes.items():
        monkeypatch.setattr(module, name, value)
    assert failure in list_failures(posterior)


def test_check_rejects_items_that_the_data_barely_determine():
    """With nearly all answers at the top, the positions' scale is too uncertain for a linear approximation."""
    assert "nonlinearity" in list_failures(simulate_posterior(1, offerings=8, level=6))


def test_linked_raters_are_not_supported():
    assert supports_posterior(simulate_posterior(1))
    assert not supports_posterior(Posterior.from_ratings(example_ratings(), MODELS["gt-grm"]))
