"""Each kind of research question, fitted to simulated data. benchmarks/evidence.py repeats them many times."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.special import softmax

from raterlens.analysis import ModelInput, Options
from raterlens.data.ratings import Covariate
from raterlens.errors import InputError
from raterlens.models.parameters import Parameters
from raterlens.models.simulation import build_numbered_facet, draw_answers, simulate_survey
from raterlens.research.answers import Estimand
from raterlens.research.examples import (
    EXAMPLE_SOURCES,
    SOURCE_CORRELATIONS,
    simulate_pupil_study,
    simulate_source_study,
    simulate_training_study,
)
from raterlens.research.power import GeneratingModel, estimate_power
from raterlens.research.sum_scores import regress_on_sum_scores
from raterlens.scoring.scores import compute_raw_means
from tests.fit_cache import analyze_with_cache
from tests.reference_model import draw_random_parameters


def assert_within_three_sds(estimate, truth):
    assert abs(estimate.mean - truth) < 3 * estimate.sd


def test_training_effect_is_recovered_and_power_rises_with_reliability(tmp_path):
    study = simulate_training_study(np.random.default_rng(1), teachers=12, observers=2, items=4, effect=1.2)
    contrast = {"covariate": "Phase", "plus": ["before"], "minus": ["after"]}
    power = {"reliabilities": [0.15, 0.9], "replications": 5}
    options = Options(covariates=["Phase"], contrasts=[contrast], power=power, loo=False)
    results = analyze_with_cache(study.ratings, tmp_path, options)

    (effect,) = results.load_answers("gt-gpcm").covariates
    assert results.summary.models["gt-gpcm"].converged
    assert_within_three_sds(effect.estimate, -1.2)
    assert effect.estimate.upper < 0
    means = compute_raw_means(study.ratings, study.ratings.covariates[0].values.astype(int))
    assert effect.on_scale.mean == pytest.approx(means[0] - means[1], abs=0.15)

    noisy, precise = results.load_power().scenarios
    assert (noisy.reliability, precise.reliability) == pytest.approx((0.15, 0.9), abs=0.01)
    assert noisy.replications + noisy.unsettled == 5
    assert precise.effects[0].assumed == pytest.approx(effect.estimate.mean)
    assert precise.effects[0].mean_width < noisy.effects[0].mean_width / 2
    assert precise.effects[0].power > noisy.effects[0].power
    assert (tmp_path / "power.json").exists()


def test_survey_scores_remove_a_covariate_only_if_requested(tmp_path):
    rng = np.random.default_rng(2)
    design = simulate_survey(rng, targets=30, raters=150, items=("a", "b", "c")).ratings
    target, scores, is_compulsory = design.target.codes, rng.normal(0, 0.6, 30), np.arange(30) % 2
    level = (scores - 2 * is_compulsory)[target] + rng.normal(0, 0.7, 150)[design.rater.codes]
    level += rng.normal(0, 0.7, len(level))
    answers = draw_answers(rng, "grm", np.tile([-4.0, -2, 0, 2], (3, 1)), np.tile(level[:, None], 3))
    kind = Covariate("Kind", 1.0 * is_compulsory[target], ("elective", "compulsory"))
    ratings = replace(design, answers=answers, covariates=(kind,))

    def fit_scores(**options):
        results = analyze_with_cache(ratings, tmp_path, Options(covariates=["Kind"], loo=False, **options))
        assert_within_three_sds(results.load_answers("mix-grm-1").covariates[0].estimate, -2)
        table = results.targets("mix-grm-1")
        return table, np.diff(table.groupby(is_compulsory)["adjusted_mean"].mean())[0]

    (retained, retained_gap), (removed, removed_gap) = fit_scores(), fit_scores(removed_covariates=["Kind"])
    assert retained_gap == pytest.approx(np.diff(retained.groupby(is_compulsory)["raw_mean"].mean())[0], abs=0.15)
    assert retained_gap < -0.5
    assert abs(removed_gap) < 0.05
    assert np.corrcoef(removed["score"], scores)[0, 1] > 0.7
    assert "circumstances" not in retained
    parts = removed[["raw_mean", "who_rated", "how_few", "circumstances", "which_courses"]].sum(axis=1)
    np.testing.assert_allclose(parts, removed["adjusted_mean"])
    assert np.all(np.sign(removed["circumstances"]) == 2 * is_compulsory - 1)
    np.testing.assert_allclose(removed["who_rated"], retained["who_rated"], atol=0.1)


def test_joint_model_recovers_pupil_effects_and_its_slope_exceeds_sum_score_slope(tmp_path):
    study = simulate_pupil_study(np.random.default_rng(3), items=4)
    results = analyze_with_cache(
        study.ratings, tmp_path, Options(interactions=["Support"], loo=False), pupils=study.pupils
    )
    regression = results.load_answers("gt-gpcm").pupils
    assert results.summary.models["gt-gpcm"].converged
    for effect, truth in zip(regression.effects, [4, 0.7, -3, 2], strict=True):
        assert_within_three_sds(effect.estimate, truth)
    assert_within_three_sds(regression.icc, 4 / 40)
    assert regression.effects[0].estimate.mean > 1.1 * regression.effects[0].from_sum_scores.mean


def test_source_comparison_detects_separate_item_parameters(tmp_path):
    study = simulate_source_study(np.random.default_rng(4), teachers=20, students=4, lessons=2, items=4)
    separate, shared = models = ["sources-correlated-separate", "sources-correlated-shared"]
    results = analyze_with_cache(study.ratings, tmp_path, Options(models=models))
    assert results.summary.recommended == separate
    comparison, other = results.load_answers(separate).sources, results.load_answers(shared).sources
    assert comparison.dic.dic < other.dic.dic - 20
    # Both estimate the same out-of-sample deviance.
    assert comparison.dic.dic == pytest.approx(-2 * results.summary.models[separate].loo.elpd, rel=0.02)
    for pair in comparison.pairs:
        assert_within_three_sds(
            pair.correlation, SOURCE_CORRELATIONS[EXAMPLE_SOURCES.index(pair.first), EXAMPLE_SOURCES.index(pair.second)]
        )
    assert [source.ratings for source in comparison.sources] == [160, 120, 40]
    assert comparison.sources[0].reliability.mean > comparison.sources[2].reliability.mean
    assert not results.has_scores
    with pytest.raises(InputError, match="no scores"):
        results.targets(separate)


@pytest.mark.parametrize("best_is_low", [False, True])
def test_sum_score_regression_matches_grid_integration(best_is_low):
    study = simulate_pupil_study(np.random.default_rng(5), teachers=30, pupils=90)
    means, ratings = compute_raw_means(study.ratings), study.ratings
    if best_is_low:
        ratings = replace(ratings, items=tuple(replace(item, scores=item.scores[::-1]) for item in ratings.items))
    design = ModelInput.from_options(ratings, Options(), study.pupils).build_posterior("gt-gpcm").pupils
    columns = np.column_stack([design.fixed, ((means - means.mean()) / means.std(ddof=1))[design.target]])

    # Flat priors on the coefficients, the ratio of the standard deviations and the log of the within-class sd.
    log_weights, means, variances = [], [], []
    for ratio, within in product(np.linspace(0.025, 1.975, 40), np.geomspace(0.3, 1.2, 30)):
        covariance = within**2 * (ratio**2 * np.equal.outer(design.target, design.target) + np.eye(90))
        weighted = np.linalg.solve(covariance, columns).T
        variance = np.linalg.inv(weighted @ columns)
        mean = variance @ weighted @ design.outcome
        residuals = design.outcome - columns @ mean
        determinants = np.linalg.slogdet(variance)[1] - np.linalg.slogdet(covariance)[1]
        log_weights.append((determinants - residuals @ np.linalg.solve(covariance, residuals)) / 2)
        means.append(mean)
        variances.append(np.diag(variance))
    weights = softmax(log_weights)
    mean = weights @ means
    sd = np.sqrt(weights @ (variances + (means - mean) ** 2))
    draws = regress_on_sum_scores(ratings, design, np.random.default_rng(0))
    assert np.all(np.abs(draws.mean(axis=0) - mean) < 4 * sd / np.sqrt(len(draws)))
    np.testing.assert_allclose(draws.std(axis=0), sd, rtol=0.05)


def test_resized_study_replicates_students_and_pupils_but_not_observers():
    rng = np.random.default_rng(6)
    study = simulate_pupil_study(rng, teachers=12, pupils=60)
    students = build_numbered_facet("S", study.ratings.target.codes * 2 + study.ratings.rater.codes)
    for rater, expected in ((study.ratings.rater, 2), (students, 60)):
        posterior = ModelInput.from_options(
            replace(study.ratings, rater=rater), Options(), study.pupils
        ).build_posterior("gt-gpcm")
        point = replace(draw_random_parameters(rng, posterior), regression=np.array([0, 0, 0, 3, 0.1, 0.1]))
        larger = GeneratingModel.from_draws(posterior, Parameters.stack([point]), (), None).simulate_study(30, rng)
        assert (larger.ratings.target.size, larger.ratings.rater.size) == (30, expected)
        assert (larger.ratings.size, len(larger.pupils.target)) == (30 * 6, 30 * 5)
        assert larger.layout.effect_names == posterior.layout.effect_names
        outcomes = np.bincount(larger.pupils.target, larger.pupils.outcome)
        assert np.corrcoef(outcomes, compute_raw_means(larger.ratings))[0, 1] > 0.4


@pytest.mark.parametrize("detected_count", [0, 7, 20])
def test_power_counts_only_intervals_with_the_assumed_sign(detected_count):
    bounds = np.array([[-2, -1]] * detected_count + [[1, 2], [-1, 1]] * 10)[:20]
    power = estimate_power(Estimand(), -1.5, bounds, 0.9)
    assert power.power == detected_count / 20
    assert power.lower <= power.power <= power.upper
    assert power.mcse > 0.04
