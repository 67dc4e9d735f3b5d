"""The raters' selection of targets, against dense and simulated computations."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from raterlens.analysis import ModelInput, Options
from raterlens.data.ratings import Item, Ratings
from raterlens.inference.quadrature.adaptive import Quadrature
from raterlens.inference.quadrature.marginals import compute_marginals
from raterlens.inference.quadrature.modes import ModeFinder
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior
from raterlens.models.selection import compute_within_rater_share
from raterlens.models.simulation import draw_ratings
from raterlens.models.specification import MODELS
from raterlens.reliability.collected import CollectedDesign, SelectionDraws
from raterlens.reliability.components import compute_variance_components
from raterlens.research.power import GeneratingModel
from raterlens.results.selection import summarize_selection
from raterlens.scoring.scores import Scorer, compute_raw_means
from tests.reference_model import (
    build_facet,
    compute_category_probabilities,
    compute_class_offsets,
    compute_rating_likelihood,
    draw_random_parameters,
    draw_random_ratings,
)

TARGET_COUNT = 20


def build_posterior(model="mix-grm-2", size=200, raters=80):
    ratings = draw_random_ratings(np.random.default_rng(1), [4, 3, 4], size=size, raters=raters, target=TARGET_COUNT)
    return Posterior.from_ratings(ratings, MODELS[model], with_selection=True)


def draw_point(rng, posterior, slope=0.8, sd=3.0):
    point = draw_random_parameters(rng, posterior)
    selection = rng.normal(slope * point.effects[posterior.layout.get_level_slice("target")], sd)
    return replace(point, selection=selection, selection_coefficients=np.array([slope, sd]))


def compute_expected_means(ratings, selection):
    pairs = pd.DataFrame({"rater": ratings.rater.codes, "target": ratings.target.codes}).drop_duplicates()
    pairs["weight"] = 1 / (1 + pairs.groupby("rater")["target"].transform("size"))
    values = selection[pairs["target"]]
    centred = values - np.average(values, weights=pairs["weight"])
    return (pairs["weight"] * centred).groupby(pairs["rater"]).sum().to_numpy()


def test_leniency_means_count_each_target_once_and_are_kept_by_subsets():
    posterior = build_posterior()
    layout, selection = posterior.layout, np.random.default_rng(2).normal(3, 1, TARGET_COUNT)
    expected = compute_expected_means(posterior.ratings, selection)
    assert layout.selection_weights.nnz < layout.size
    np.testing.assert_allclose(layout.compute_leniency_means(selection), expected, atol=1e-12)
    assert expected.sum() == pytest.approx(0, abs=1e-9)
    rows = np.array([5, 40, 41, 150])
    subset = layout.select_ratings(rows)
    np.testing.assert_allclose(subset.compute_leniency_means(selection)[subset.rater], expected[layout.rater[rows]])


@pytest.mark.parametrize(
    ("targets_by_rater", "has_selection"),
    [
        pytest.param([[r % 20, (r + 1 + r // 20) % 20] for r in range(120)], True, id="electives"),
        pytest.param([[r % 10 * 2 + k for k in range(4)] for r in range(120)], True, id="overlapping cohorts"),
        pytest.param([[r % 5 * 4 + k for k in range(4)] for r in range(120)], False, id="disjoint cohorts"),
        pytest.param([list(range(6))] * 60, False, id="fully crossed"),
        pytest.param([[r % 20, 20 + r % 7][: 1 + (r < 15)] for r in range(300)], False, id="mostly one rating"),
        pytest.param([[r % 20, (r + 1 + r // 20) % 20] for r in range(40)], False, id="few raters"),
    ],
)
def test_selection_is_modelled_only_where_the_design_identifies_it(targets_by_rater, has_selection):
    target = np.concatenate(targets_by_rater)
    rater = np.repeat(np.arange(len(targets_by_rater)), [len(each) for each in targets_by_rater])
    answers = np.random.default_rng(0).integers(2, size=(len(rater), 2))
    ratings = Ratings(answers, (Item("a", (1.0, 2.0)), Item("b", (1.0, 2.0))), build_facet(target), build_facet(rater))
    layout = Posterior.from_ratings(ratings, MODELS["mix-grm-1"], with_selection=True).layout
    assert (layout.has_rater, layout.has_selection) == (True, has_selection)
    assert not Posterior.from_ratings(ratings, MODELS["gt-grm"], with_selection=True).layout.has_selection


def test_within_rater_share_of_a_balanced_design_is_its_efficiency_factor():
    """All pairs of v = 6 targets form a balanced incomplete block design, with efficiency v (k - 1) / k (v - 1)."""
    pairs = np.transpose(np.triu_indices(6, 1))
    assert compute_within_rater_share(np.repeat(np.arange(15), 2), pairs.ravel()) == pytest.approx(6 / 10)


def test_options_stored_before_selection_existed_have_none():
    assert not Options.from_stored({"seed": 3}).selection
    assert Options.from_stored(Options().model_dump()).selection


def test_option_turns_selection_off_and_p_true_ignores_it():
    with_selection = build_posterior()
    without = ModelInput.from_options(with_selection.ratings, Options(selection=False)).build_posterior("mix-grm-2")
    assert not without.layout.has_selection
    assert with_selection.free_parameter_count == without.free_parameter_count
    assert with_selection.structural_parameter_count == without.structural_parameter_count + 2


@pytest.mark.slow
@pytest.mark.parametrize("model", ["mix-grm-2", "mix-gpcm-2"])
def test_marginal_likelihood_and_leniency_match_a_fixed_grid(model):
    rng, posterior = np.random.default_rng(3), build_posterior(model)
    layout = posterior.layout.select_ratings(np.flatnonzero(posterior.layout.rater < 8))
    points, grid = [draw_point(rng, posterior) for _ in range(2)], np.linspace(-7, 7, 71)
    weights = norm.pdf(grid) / norm.pdf(grid).sum()
    log_likelihoods, leniencies = [], []
    for point in points:
        means, joint = compute_expected_means(posterior.ratings, point.selection), np.empty((8, 2, len(grid)))
        leniency = means[:8, None, None] + np.outer(point.sd_rater, grid)
        joint[:] = np.outer(point.shares, weights)
        for n, c in np.ndindex(layout.size, 2):
            factors = point.effects[layout.level[0, n]], leniency[layout.rater[n], c, :, None], grid * point.sd_residual
            parameters = point.thresholds[c], point.loadings
            on_grid = compute_rating_likelihood(posterior.model.family, layout.answers[n], *parameters, *factors)
            joint[layout.rater[n], c] *= on_grid @ weights
        leniency += compute_class_offsets(layout.answers, point)[:, None]
        log_likelihoods.append(np.log(joint.sum(axis=(1, 2))))
        leniencies.append(np.sum(joint * leniency, axis=(1, 2)) / joint.sum(axis=(1, 2)))

    actual = compute_marginals(replace(posterior, layout=layout), Parameters.stack(points), lambda _: None)
    np.testing.assert_allclose(actual.log_likelihood, log_likelihoods, atol=1e-3, rtol=0)
    np.testing.assert_allclose(actual.leniency, np.mean(leniencies, axis=0), atol=3e-3)


@pytest.mark.slow
def test_modes_follow_the_prior_mean_of_raters_without_answers():
    rng, posterior = np.random.default_rng(4), build_posterior("mix-grm-1")
    layout = replace(posterior.layout, answers=np.full_like(posterior.layout.answers, -1))
    find_modes = ModeFinder(layout, "grm", 1e-6)
    for point in (draw_point(rng, posterior) for _ in range(2)):
        [(_, modes)] = find_modes(Parameters.stack([point]))
        expected = compute_expected_means(posterior.ratings, point.selection)
        np.testing.assert_allclose(modes.leniency[:, 0], expected, atol=1e-5)
        np.testing.assert_allclose(Quadrature(layout, posterior.model).evaluate_point(point).by_rater, 0, atol=1e-6)


@pytest.mark.slow
def test_adjusted_score_and_rater_variance_are_those_of_all_raters():
    rng, posterior = np.random.default_rng(5), build_posterior("mix-grm-1", size=2000, raters=800)
    point, levels, size = draw_point(rng, posterior), np.array([-2.0, 2.5]), 200_000
    leniency = rng.normal(rng.choice(compute_expected_means(posterior.ratings, point.selection), size), point.sd_rater)
    noise = np.column_stack([leniency, rng.normal(0, point.sd_residual, size)]) @ point.loadings[1:]
    expected = [
        compute_category_probabilities("grm", np.add.outer(levels * loading, noise[:, k]), thresholds) @ item.scores
        for k, (item, loading, thresholds) in enumerate(
            zip(posterior.ratings.items, point.loadings[0], point.thresholds[0], strict=True)
        )
    ]
    draws = Parameters.stack([point])
    actual = Scorer(posterior).compute_adjusted_scores(draws, levels[None])[0]
    np.testing.assert_allclose(actual, np.mean(expected, axis=(0, 2)), atol=0.01)
    assert compute_variance_components(posterior, draws)["rater"][0] == pytest.approx(leniency.var(), rel=0.01)


@pytest.mark.slow
def test_simulated_raw_means_are_explained_by_who_rated():
    rng, posterior = np.random.default_rng(6), build_posterior("mix-grm-1", size=6000, raters=3000)
    point = draw_point(rng, posterior)
    layout = replace(posterior.layout, answers=draw_ratings(rng, posterior.layout, "grm", point).astype(np.int8))
    ratings = replace(posterior.ratings, answers=layout.answers[np.argsort(layout.row)])
    posterior, draws = replace(posterior, ratings=ratings, layout=layout), Parameters.stack([point] * 2)
    scorer, raw = Scorer(posterior), compute_raw_means(ratings)
    adjusted = scorer.compute_adjusted_scores(draws, scorer.compute_latent_scores(draws))[0]
    predicted = scorer.decompose_scores(draws, compute_marginals(posterior, draws, lambda _: None)).from_own_raters
    assert np.corrcoef(raw - adjusted, point.selection)[0, 1] > 0.9
    assert np.std(raw - predicted) < 0.2 * np.std(raw - adjusted)


@pytest.mark.parametrize(("slope", "sd"), [(0, 0), (0, 1.5), (1.2, 0.1), (-0.7, 0.8)])
def test_reliability_matches_dense_gaussian_posterior(slope, sd):
    posterior = build_posterior("mix-grm-1", size=400, raters=200)
    ratings, identity = posterior.ratings, np.eye(TARGET_COUNT)
    on_target, on_rater = (np.eye(facet.size)[facet.codes] for facet in (ratings.target, ratings.rater))
    on_selection = on_rater @ np.column_stack([compute_expected_means(ratings, unit) for unit in identity])
    on_score = on_target + slope * on_selection
    covariance = 0.7 * on_score @ on_score.T + sd**2 * on_selection @ on_selection.T + 0.6 * on_rater @ on_rater.T
    explained = 0.7 * on_score.T @ np.linalg.solve(covariance + 1.5 * np.eye(ratings.size) + 1e4, on_score)
    expected = np.trace((identity - 1 / TARGET_COUNT) @ explained) / (TARGET_COUNT - 1)

    selection = SelectionDraws(posterior.layout.selection_weights, np.array([[slope, sd]]), np.array([0.3]))
    components = {"target": np.array([0.7]), "rater": np.array([0.9]), "residual": np.array([1.2])}
    actual = CollectedDesign(posterior.effects, set()).compute_coefficients(components, np.array([0.3]), selection)
    assert actual.reliability[0] == pytest.approx(expected, abs=0.001)


@pytest.mark.slow
def test_simulated_study_of_another_size_has_selection():
    rng, posterior = np.random.default_rng(7), build_posterior("mix-grm-1", size=1200, raters=600)
    variances = []
    for sd in (0.01, 4):
        draws = Parameters.stack([draw_point(np.random.default_rng(8), posterior, 0, sd)])
        study = GeneratingModel.from_draws(posterior, draws, (), None).simulate_study(3 * TARGET_COUNT, rng)
        assert study.layout.selection_weights.shape[1] == 3 * TARGET_COUNT
        variances.append(compute_raw_means(study.ratings).var())
    assert variances[1] > 2 * variances[0]


@pytest.mark.parametrize(
    ("slope", "sd", "expected"),
    [(0, 0.3, None), (0, 2, "some_targets"), (1.5, 0.3, "better_targets"), (-1.5, 0.3, "worse_targets")],
)
def test_pattern_is_reported_only_if_selection_is_clear(slope, sd, expected):
    rng, posterior = np.random.default_rng(9), build_posterior()
    draws = Parameters.stack([draw_point(rng, posterior, rng.normal(slope, 0.2), sd) for _ in range(200)])
    assert summarize_selection(posterior, draws, 0.9).pattern == expected
