from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from raterlens.errors import FitError
from raterlens.inference.quadrature.adaptive import Quadrature
from raterlens.inference.quadrature.marginals import compute_marginals
from raterlens.models.families import FAMILIES
from raterlens.models.kernels import allocate_aligned, approximate_exp, approximate_log
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior
from raterlens.models.specification import MODELS
from tests.reference_model import (
    compute_class_offsets,
    compute_rating_likelihood,
    draw_random_parameters,
    draw_random_ratings,
)

DESIGNS = {
    "survey": ({"categories": [5] * 12}, 1.2),
    "ragged with gaps": ({"categories": [2, 5, 3, 11], "missing": 0.3}, 1.0),
    "one item": ({"categories": [5]}, 1.0),
    "unlinked": ({"categories": [4] * 6, "raters": 0, "course": 5}, 1.5),
    "long, with a huge residual": ({"categories": [5] * 40, "raters": 0}, 6.0),
}


def compute_grid_likelihood(posterior, draw):
    """Return likelihoods on a fixed grid, shape (rating, class, leniency), with the grid's weights and nodes."""
    layout, family = posterior.layout, posterior.model.family
    outer = np.linspace(-7, 7, 141) if layout.has_rater else np.zeros(1)
    inner = np.linspace(-7, 7, 141 if layout.has_rater else 4001) if layout.has_residual else np.zeros(1)
    position = draw.effects[layout.level].sum(axis=0)
    likelihood = np.empty((layout.size, draw.class_count, len(outer)))
    for n, c in np.ndindex(layout.size, draw.class_count):
        effects = position[n], outer[:, None] * draw.sd_rater[c], inner * draw.sd_residual
        on_grid = compute_rating_likelihood(family, layout.answers[n], draw.thresholds[c], draw.loadings, *effects)
        likelihood[n, c] = on_grid @ norm.pdf(inner) / norm.pdf(inner).sum()
    return likelihood, np.outer(draw.shares, norm.pdf(outer) / norm.pdf(outer).sum()), outer


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("model", [f"mix-{family}-2" for family in FAMILIES])
def test_marginals_match_a_fixed_grid_within_tolerance(model, design):
    rng = np.random.default_rng(8)
    arguments, sd_residual = DESIGNS[design]
    ratings = draw_random_ratings(rng, **{"size": 16, "raters": 7} | arguments)
    # Raters who choose the top or the bottom category throughout have the most skewed integrands.
    unit = ratings.rater.codes if ratings.rater else np.arange(ratings.size)
    ratings.answers[unit < 2] = np.array(arguments["categories"]) - 1
    ratings.answers[unit == 2] = 0
    posterior = Posterior.from_ratings(ratings, MODELS[model])
    layout, draw = posterior.layout, draw_random_parameters(rng, posterior, sd_residual)

    likelihood, weights, outer = compute_grid_likelihood(posterior, draw)
    joint = np.array([weights * likelihood[layout.rater == r].prod(axis=0) for r in range(layout.rater_count)])
    by_rater, by_class = joint.sum(axis=(1, 2)), joint.sum(axis=2)
    others = [(layout.rater == layout.rater[n]) & (np.arange(layout.size) != n) for n in range(layout.size)]
    leave_one_out = np.array([np.sum(weights * likelihood[rest].prod(axis=0)) for rest in others])

    for by_rating in (False, True):
        quadrature = Quadrature(layout, posterior.model, by_rating=by_rating, nodes=(3, 5))
        quadrature.refine_rules(Parameters.stack([draw]))
        result = quadrature.evaluate_point(draw)
        np.testing.assert_allclose(result.by_rater, np.log(by_rater), atol=1e-3, rtol=0)
        np.testing.assert_allclose(result.class_probabilities, by_class / by_rater[:, None], atol=1e-3)
    np.testing.assert_allclose(result.by_rating, np.log(by_rater[layout.rater] / leave_one_out), atol=1e-3, rtol=0)
    leniency = np.sum(joint @ outer * draw.sd_rater, axis=1) / by_rater
    np.testing.assert_allclose(np.sum(result.leniency * result.class_probabilities, axis=1), leniency, atol=3e-3)


@pytest.mark.slow
@pytest.mark.parametrize("model", [f"mix-{family}-2" for family in FAMILIES])
def test_marginal_likelihood_of_every_draw_of_wide_posterior_matches_grid(model):
    """The draws span several batches, and a few have a far larger residual sd than the others."""
    rng = np.random.default_rng(3)
    ratings = draw_random_ratings(rng, [4] * 5, size=16, raters=0, course=5)
    ratings.answers[:3] = 3
    posterior = Posterior.from_ratings(ratings, MODELS[model])
    sds = np.where(np.arange(300) % 101 == 3, 9, rng.uniform(0.05, 2, 300))
    draws = [draw_random_parameters(rng, posterior, sd) for sd in sds]

    result = compute_marginals(posterior, Parameters.stack(draws), lambda _: None)
    by_class = np.array(
        [
            likelihood[..., 0] * weights.T
            for likelihood, weights, _ in (compute_grid_likelihood(posterior, d) for d in draws)
        ]
    )
    np.testing.assert_allclose(result.log_likelihood, np.log(by_class.sum(axis=2)), atol=1e-3, rtol=0)
    probabilities = by_class / by_class.sum(axis=2, keepdims=True)
    np.testing.assert_allclose(result.class_probabilities, probabilities.mean(axis=0), atol=1e-3)


@pytest.mark.parametrize("direction", [1, -1])
def test_extreme_class_is_lenient_where_answers_are_high_and_harsh_where_they_are_low(direction):
    rng = np.random.default_rng(6)
    ratings = draw_random_ratings(rng, [5] * 4, size=600, raters=200)
    # The extreme class has narrower thresholds, and an easiness that alone would suggest the opposite sign.
    centres, widths = -direction * np.array([3.2, 3.6]), np.array([1.5, 2.7])
    thresholds = np.repeat((centres[:, None] + np.outer(widths, np.linspace(-1.5, 1.5, 4)))[:, None], 4, axis=1)
    classes = np.arange(ratings.rater.size) % 2
    eta = rng.normal(size=(ratings.size, 1)) + rng.logistic(size=(ratings.size, 4))
    answers = np.sum(eta[..., None] > thresholds[classes[ratings.rater.codes]], axis=2)
    posterior = Posterior.from_ratings(replace(ratings, answers=answers), MODELS["mix-grm-2"])
    point = draw_random_parameters(rng, posterior)
    point = replace(point, thresholds=thresholds, effects=0 * point.effects, sd_rater=np.full(2, 0.3))

    leniency = compute_marginals(posterior, Parameters.stack([point] * 3), lambda _: None).leniency
    mean_answers = [answers[classes[ratings.rater.codes] == index].mean() for index in (0, 1)]
    assert direction * (mean_answers[0] - mean_answers[1]) > 0
    assert direction * (leniency[classes == 0].mean() - leniency[classes == 1].mean()) > 0.1


def test_leniency_includes_the_offset_of_the_raters_class():
    rng = np.random.default_rng(4)
    posterior = Posterior.from_ratings(draw_random_ratings(rng, [4] * 3, size=16, raters=7), MODELS["mix-grm-2"])
    draws, moments = [draw_random_parameters(rng, posterior) for _ in range(3)], []
    for draw in draws:
        draw.thresholds[1] += 1
        likelihood, weights, outer = compute_grid_likelihood(posterior, draw)
        joint = np.array(
            [
                weights * likelihood[posterior.layout.rater == r].prod(axis=0)
                for r in range(posterior.layout.rater_count)
            ]
        )
        leniency = np.outer(draw.sd_rater, outer) + compute_class_offsets(posterior.layout.answers, draw)[:, None]
        moments.append([np.sum(joint * leniency**p, axis=(1, 2)) / joint.sum(axis=(1, 2)) for p in (1, 2)])
    mean, square = np.mean(moments, axis=0)

    result = compute_marginals(posterior, Parameters.stack(draws), lambda _: None)
    np.testing.assert_allclose(result.leniency, mean, atol=3e-3)
    np.testing.assert_allclose(result.leniency_sd, np.sqrt(square - mean**2), atol=3e-3)


def test_approximate_exp_and_log_meet_their_error_bounds():
    x = np.random.default_rng(1).uniform(-150, 150, 2000)
    np.testing.assert_allclose([approximate_exp(value) for value in x], np.exp(x), rtol=1e-8)
    np.testing.assert_allclose([approximate_log(value) for value in np.exp(4 * x)], 4 * x, atol=1e-10, rtol=0)
    assert np.isnan([approximate_exp(np.nan), approximate_log(np.nan), approximate_log(np.inf)]).all()


def test_aligned_arrays_start_on_a_cache_line():
    arrays = [allocate_aligned((rows, 5)) for rows in range(1, 20)]
    assert [(value.shape, value.ctypes.data % 64) for value in arrays] == [((rows, 5), 0) for rows in range(1, 20)]


@pytest.mark.parametrize("count", [40, 300])
def test_rules_are_refined_and_checked_on_disjoint_draws(monkeypatch, count):
    rng = np.random.default_rng(6)
    posterior = Posterior.from_ratings(draw_random_ratings(rng, [4] * 3, size=16, raters=7), MODELS["mix-grm-1"])
    draws = Parameters.stack([draw_random_parameters(rng, posterior, sd) for sd in np.linspace(0.5, 1, count)])
    batches = []
    monkeypatch.setattr(Quadrature, "refine_rules", lambda _, batch: batches.append(set(batch.sd_residual)))
    monkeypatch.setattr(Quadrature, "check_rules", lambda _, batch: batches.append(set(batch.sd_residual)) or 0.0)
    compute_marginals(posterior, draws, lambda _: None)
    refined, checked = batches
    assert len(checked) >= 4
    assert not refined & checked


def test_non_finite_likelihood_raises_fit_error():
    rng = np.random.default_rng(7)
    posterior = Posterior.from_ratings(draw_random_ratings(rng, [4] * 3, size=16, raters=7), MODELS["mix-grm-1"])
    draws = Parameters.stack([draw_random_parameters(rng, posterior) for _ in range(600)])
    draws.effects[599] = np.nan
    with pytest.raises(FitError, match="could not be computed for every draw"):
        compute_marginals(posterior, draws, lambda _: None)


def test_integrand_unresolved_by_the_finest_rule_raises_after_two_checks(monkeypatch):
    rng = np.random.default_rng(5)
    ratings = draw_random_ratings(rng, [2] * 3, size=16, raters=0, course=5)
    ratings.answers[:3] = 1
    posterior = Posterior.from_ratings(ratings, MODELS["mix-grm-1"])
    draws = Parameters.stack([draw_random_parameters(rng, posterior, sd=300) for _ in range(4)])
    checks, check = [], Quadrature.check_rules
    monkeypatch.setattr(Quadrature, "check_rules", lambda *arguments: checks.append(1) or check(*arguments))
    with pytest.raises(FitError, match="could not be computed"):
        compute_marginals(posterior, draws, lambda _: None)
    assert len(checks) == 2
