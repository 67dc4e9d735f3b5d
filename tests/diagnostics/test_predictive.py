"""The predictive checks, on answers that are simulated from known parameters."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from raterlens.data.ratings import Item
from raterlens.diagnostics import predictive
from raterlens.diagnostics.augmentation import DrawAugmenter
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior
from raterlens.models.specification import MODELS
from tests.reference_model import (
    build_facet,
    compute_category_probabilities,
    compute_rating_likelihood,
    draw_random_parameters,
    draw_random_ratings,
)


@pytest.fixture(autouse=True)
def limit_predictive_draws(monkeypatch):
    monkeypatch.setattr(predictive, "MAX_PREDICTIVE_DRAWS", predictive.MIN_PREDICTIVE_DRAWS)


def simulate_posterior(seed, model="mix-grm-2", size=900, change=lambda eta, ratings, rng: None, sd=1.0):
    """Return a posterior and its true parameters. `change` modifies eta in place, to simulate misfit."""
    rng = np.random.default_rng(seed)
    ratings = draw_random_ratings(rng, [5, 5, 3, 5, 5, 2], size, size // 3, missing=0.1, target=30)
    ratings = replace(ratings, department=build_facet(ratings.target.codes % 3, "D"))
    posterior = Posterior.from_ratings(ratings, MODELS[model], requested_effects=["rater"])
    truth, layout, rater = draw_random_parameters(rng, posterior, sd), posterior.layout, ratings.rater.codes
    classes = rng.choice(truth.class_count, ratings.rater.size, p=truth.shares)
    position = layout.compute_positions(truth.effects)[np.argsort(layout.row)]
    eta = np.column_stack([position, rng.normal(0, truth.sd_rater[classes])[rater], rng.normal(0, sd, size)])
    eta = eta @ truth.loadings
    change(eta, ratings, rng)
    answers = ratings.answers.copy()
    for c, k in np.ndindex(truth.class_count, layout.item_count):
        is_selected = (classes[rater] == c) & (answers[:, k] >= 0)
        cumulative = compute_category_probabilities(
            posterior.model.family, eta[is_selected, k], truth.thresholds[c, k]
        ).cumsum(axis=1)
        answers[is_selected, k] = np.sum(rng.random((is_selected.sum(), 1)) > cumulative[:, :-1], axis=1)
    return Posterior.from_ratings(
        replace(ratings, answers=answers), posterior.model, requested_effects=["rater"]
    ), truth


def run_checks_at_true_parameters(posterior, truth):
    return predictive.run_predictive_checks(posterior, Parameters.stack([truth]), np.random.default_rng(0), 0.9)


def list_flagged_items(table):
    return table.loc[table["flagged"], "item"].unique().tolist()


@pytest.mark.slow
@pytest.mark.parametrize("model", ["mix-grm-2", "mix-gpcm-2"])
def test_augmented_draws_match_expected_answers_from_grid_integration(model):
    posterior, truth = simulate_posterior(1, model, size=60)
    layout, family, augment = (
        posterior.layout,
        posterior.model.family,
        DrawAugmenter(posterior, np.random.default_rng(2)),
    )
    actual = np.mean([draw.expected[:, 0] for draw in augment(Parameters.stack([truth] * 1500))], axis=0)

    grid, position = np.linspace(-7, 7, 71), layout.compute_positions(truth.effects)
    leniency, residual = np.meshgrid(grid, grid, indexing="ij")
    mass, total = np.zeros((2, layout.size))
    for share, thresholds, sd in zip(truth.shares, truth.thresholds, truth.sd_rater, strict=True):
        for n in range(layout.size):
            rater_rows = np.flatnonzero(layout.rater == layout.rater[n])
            given = {
                m: norm.pdf(residual)
                * compute_rating_likelihood(
                    family, layout.answers[m], thresholds, truth.loadings, position[m], leniency, residual
                )
                for m in rater_rows
            }
            others = np.prod([np.ones(71), *(given[m].sum(axis=1) for m in rater_rows if m != n)], axis=0)
            weight = share * (norm.pdf(grid, 0, sd) * others)[:, None] * given[n]
            eta = np.tensordot(truth.loadings[:, 0], [position[n] + 0 * leniency, leniency, residual], 1)
            mass[n] += weight.sum()
            total[n] += np.sum(weight * (compute_category_probabilities(family, eta, thresholds[0]) @ np.arange(5)))
    errors = (actual - total / mass)[layout.answers[:, 0] >= 0]
    assert np.sqrt(np.mean(errors**2)) < 0.02  # the Monte Carlo error is about 0.012


@pytest.mark.slow
def test_well_fitting_items_are_rarely_flagged():
    tables = [
        run_checks_at_true_parameters(*simulate_posterior(seed, ("mix-grm-2", "gt-gpcm")[seed % 2]))
        for seed in range(30)
    ]
    for name in ("item_fit", "category_frequencies", "invariance"):
        assert sum(by_name[name]["flagged"].any() for by_name in tables) <= 4, name  # 5% of 30, plus sampling error
    gaps = np.concatenate([by_name["invariance"].eval("lower < 0 < upper") for by_name in tables])
    assert 0.85 < gaps.mean() < 0.97


@pytest.mark.slow
def test_p_values_are_valid_with_floor_and_ceiling_effects():
    fit = run_checks_at_true_parameters(*simulate_posterior(1, "gt-gpcm", size=15_000, sd=3.0))["item_fit"]
    assert fit[["gap_p_adjusted", "infit_p_adjusted"]].min(axis=None) > 0.005


def test_saturating_item_is_flagged():
    def cap_item(eta, ratings, rng):
        eta[:, 3] = np.minimum(eta[:, 3], 0)

    tables = run_checks_at_true_parameters(*simulate_posterior(1, "gt-gpcm", change=cap_item))
    assert tables["item_fit"].set_index("item")["largest_gap"].idxmax() == "q3"
    assert "q3" in list_flagged_items(tables["item_fit"])
    assert "q3" in list_flagged_items(tables["category_frequencies"])
    best = tables["item_levels"].query("item == 'q3' and fifth == 5").iloc[0]
    assert best["observed"] < best["lower"]


def test_noisy_item_has_high_infit():
    def add_item_noise(eta, ratings, rng):
        eta[:, 0] += rng.normal(0, 1.5, len(eta))

    fit = run_checks_at_true_parameters(*simulate_posterior(2, "gt-gpcm", change=add_item_noise))["item_fit"].set_index(
        "item"
    )
    assert fit["infit"].idxmax() == "q0"
    assert fit.loc["q0", "infit_p_adjusted"] < 0.001


@pytest.mark.parametrize("low_is_best", [False, True])
def test_invariance_check_flags_only_shifted_item_and_recovers_its_gap(low_is_best):
    def shift_item(eta, ratings, rng):
        eta[:, 1] += 1.2 * (ratings.department.codes == 2)

    posterior, truth = simulate_posterior(3, size=6000, change=shift_item)
    if low_is_best:
        items = tuple(Item(item.name, item.scores[::-1]) for item in posterior.ratings.items)
        posterior = replace(posterior, ratings=replace(posterior.ratings, items=items))
    table = run_checks_at_true_parameters(posterior, truth)["invariance"]
    assert list_flagged_items(table) == ["q1"]
    strongest, answers = table.loc[table["gap"].idxmax()], posterior.ratings.answers[:, 1]
    unshifted = simulate_posterior(3, size=6000)[0].ratings.answers[:, 1]
    true_gap = np.mean((answers - unshifted)[(posterior.ratings.department.codes == 2) & (answers >= 0)])
    assert (strongest["group"], strongest["gap"]) == ("D2", pytest.approx(true_gap, abs=0.12))


def test_uniform_department_shift_is_not_flagged_as_non_invariance():
    def shift_department(eta, ratings, rng):
        eta += 0.5 * (ratings.department.codes == 0)[:, None]

    assert not list_flagged_items(
        run_checks_at_true_parameters(*simulate_posterior(4, size=3000, change=shift_department))["invariance"]
    )


@pytest.mark.slow
def test_target_item_interactions_are_not_attributed_to_departments():
    def add_target_item_effects(eta, ratings, rng):
        eta += rng.normal(0, 0.7, (30, 6))[ratings.target.codes]

    tables = [
        run_checks_at_true_parameters(*simulate_posterior(seed, "gt-grm", 2400, add_target_item_effects))["invariance"]
        for seed in range(10)
    ]
    assert sum(table["flagged"].any() for table in tables) <= 2


def test_invariance_check_is_skipped_for_at_most_two_items_or_small_groups():
    rng = np.random.default_rng(5)
    for categories, size in (([5, 5], 200), ([5, 5, 5], 18), ([5], 40)):
        posterior = Posterior.from_ratings(
            draw_random_ratings(rng, categories, size, raters=0, department=2), MODELS["gt-grm"]
        )
        tables = run_checks_at_true_parameters(posterior, draw_random_parameters(rng, posterior))
        assert "invariance" not in tables
        assert tables["item_fit"].notna().all(axis=None)
