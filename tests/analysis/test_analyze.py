"""End-to-end analyses of small simulated data, with real CmdStan."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from raterlens.analysis import Options, analyze
from raterlens.data.ratings import Item, Ratings
from raterlens.errors import FitError, InputError
from raterlens.inference.stan import engine, steps
from raterlens.models.simulation import build_numbered_facet, draw_answers, simulate_survey
from raterlens.reliability.dstudy import Plan
from tests.fit_cache import analyze_with_cache
from tests.reference_model import build_facet


def simulate_small_survey(seed, items=5, **settings):
    names = tuple(f"q{k}" for k in range(items))
    settings = {"targets": 15, "raters": 60, "widths": (1.5,)} | settings
    return simulate_survey(np.random.default_rng(seed), items=names, **settings)


def simulate_observations(seed, shift=0.0):
    """Simulate a severe observer 1, an inconsistent observer 2, and an outlying pair of observer 3 and target 1."""
    rng = np.random.default_rng(seed)
    target, rater, occasion = (axis.ravel() for axis in np.indices((24, 4, 3)))
    scores = rng.normal(size=24)
    theta = shift + scores[target] - 1.5 * (rater == 0) + rng.normal(0, np.where(rater == 1, 1.2, 0.4))
    theta -= 3.5 * np.sign(scores[0]) * ((rater == 2) & (target == 0))
    thresholds = np.linspace(-0.5, 0.5, 6)[:, None] + np.array([-1.5, 0, 1.5])
    answers = draw_answers(rng, "gpcm", thresholds, np.outer(theta, np.geomspace(0.5, 2, 6)))
    items = tuple(Item(f"q{k}", (1.0, 2.0, 3.0, 4.0)) for k in range(6))
    return Ratings(
        answers,
        items,
        build_numbered_facet("T", target),
        build_numbered_facet("O", rater),
        occasion=build_facet(occasion),
    ), scores


def assert_scores_recovered(results, model, scores):
    fit, targets = results.summary.models[model], results.targets(model)
    assert fit.converged, fit.error or fit.notes
    assert np.corrcoef(targets["score"], scores)[0, 1] > 0.7
    assert pd.Series(scores).between(targets["lower"], targets["upper"]).mean() > 0.65
    np.testing.assert_allclose(targets.eval("raw_mean + who_rated + which_courses + how_few"), targets["adjusted_mean"])
    assert targets.eval("adjusted_lower < adjusted_mean < adjusted_upper").all()
    assert fit.quadrature_error < 1e-3
    assert 0 < fit.agreement.mean <= fit.reliability.mean <= (fit.latent_reliability or fit.reliability).mean < 1
    assert "residual" in fit.variance_shares


def test_two_response_styles_are_detected_and_recommended(tmp_path):
    truth = simulate_small_survey(1, items=8, raters=130, widths=(0.8, 2.4))
    results = analyze_with_cache(truth.ratings, tmp_path, Options(models=["mix-grm-1", "mix-grm-2"]))
    summary, raters = results.summary, results.raters("mix-grm-2")
    assert_scores_recovered(results, "mix-grm-2", truth.scores)
    assert summary.recommended == "mix-grm-2"
    assert summary.stacking["all"]["mix-grm-2"] > 0.8
    fit = summary.models["mix-grm-2"]
    assert "extreme responders" in fit.classes[0].label.en.lower()
    assert np.mean(raters["class"] == truth.classes + 1) > 0.85
    # Targets, thresholds of two classes, a share, four standard deviations, three sets of loadings.
    assert (fit.loo.unit, fit.loo.p_true) == ("rater", 15 + 2 * 32 + 1 + 4 + 3 * 7)
    # A bound on the cost that is independent of timing; the fit takes about 50.
    assert fit.gradients / fit.min_ess < 200


def add_irregularities(ratings):
    """Add missing answers, a binary item, an unused middle and an unused top category, and a constant item."""
    answers, items = ratings.answers.copy(), list(ratings.items)
    answers[:, 0], items[0] = answers[:, 0] > 2, Item("binary", (0.0, 1.0))
    answers[answers[:, 1] == 2, 1] = 3
    answers[:, 2], answers[:, 3] = np.minimum(answers[:, 2], 3), 4
    answers[:, :-1][np.random.default_rng(0).random((ratings.size, len(items) - 1)) < 0.25] = -1
    return replace(ratings, answers=answers, items=tuple(items))


def replace_raters_with_courses(ratings):
    course = build_facet(2 * ratings.target.codes + np.arange(ratings.size) % 2)
    return replace(ratings, rater=None, course=course)


@pytest.mark.parametrize(
    ("model", "settings", "transform"),
    [
        ("mix-grm-1", {"items": 8}, add_irregularities),
        ("mix-gpcm-1", {"items": 8, "family": "gpcm"}, add_irregularities),
        ("mix-grm-1", {"items": 1, "raters": 200}, None),
        ("mix-gpcm-1", {"items": 45, "family": "gpcm", "raters": 40, "targets": 10}, None),
        ("mix-grm-1", {"raters": 100}, replace_raters_with_courses),
        ("gt-grm", {}, None),
    ],
    ids=["irregular grm", "irregular gpcm", "one item", "45 items", "anonymous with courses", "linked gt"],
)
def test_fit_to_irregular_data_converges_and_recovers_scores(model, settings, transform, tmp_path):
    truth = simulate_small_survey(2, **settings)
    ratings = transform(truth.ratings) if transform else truth.ratings
    results = analyze_with_cache(ratings, tmp_path, Options(models=[model], loo=False))
    assert_scores_recovered(results, model, truth.scores)
    components = results.summary.models[model].variance_components
    assert ("residual" in components) == (len(ratings.items) > 1)
    assert ("course" in components) == (ratings.course is not None)
    assert (results.raters(model) is None) == (ratings.rater is None)
    assert (results.targets(model)["who_rated"].abs().max() < 0.02) == (ratings.rater is None)


@pytest.fixture(scope="module")
def observation_analysis(tmp_path_factory):
    ratings, scores = simulate_observations(3)
    return analyze_with_cache(
        ratings, tmp_path_factory.mktemp("observed"), Options(models=["gt-gpcm", "gt-pcm"])
    ), scores


def test_gt_irt_models_are_compared_by_rating(observation_analysis):
    results, scores = observation_analysis
    assert_scores_recovered(results, "gt-gpcm", scores)
    fit = results.summary.models["gt-gpcm"]
    assert results.summary.recommended == "gt-gpcm"
    assert set(results.summary.stacking) == {"all"}
    assert (fit.loo.unit, fit.loo.units, fit.variance_components["target"].median) == ("rating", 288, 1)
    assert results.dstudy("gt-gpcm").predict(Plan()).reliability.mean == pytest.approx(fit.reliability.mean, abs=1e-3)
    local = [level.reliability.median for level in fit.local]
    assert local[0] < local[3] > local[-1]


def test_rater_tables_recover_the_simulated_effects(observation_analysis):
    raters, pairs = (
        observation_analysis[0].raters("gt-gpcm").set_index("rater"),
        observation_analysis[0].unusual_pairs("gt-gpcm"),
    )
    assert raters.index[raters["leniency_upper"] < 0].tolist() == ["O1"]
    assert raters["inconsistency"].idxmax() == "O2"
    assert pairs[["rater", "target"]].to_numpy().tolist()[0] == ["O3", "T01"]


def test_exceedance_probabilities_match_score_intervals_and_ranks(observation_analysis):
    results = observation_analysis[0]
    targets = results.targets("gt-gpcm").set_index("target")
    above = results.probability_better_than_cut("gt-gpcm", targets.loc["T02", "adjusted_lower"])
    assert above["T02"] == pytest.approx(0.95, abs=0.01)
    best, worst = targets["score"].idxmax(), targets["score"].idxmin()
    assert results.probability_better_than_target("gt-gpcm", worst)[best] > 0.99


@pytest.mark.parametrize("use", ["fixed", "prior"])
def test_calibration_preserves_latent_scale_across_terms(observation_analysis, use, tmp_path):
    calibration = observation_analysis[0].calibration("gt-gpcm")
    later, _ = simulate_observations(3, shift=0.8)
    # The latent level refers to these observers and lessons, not to their populations.
    settings = {"fixed_facets": ["rater", "occasion"], "loo": False}
    results = analyze_with_cache(later, tmp_path, Options(calibration=calibration, calibration_use=use, **settings))
    fit = results.summary.models["gt-gpcm"]
    assert fit.converged
    assert fit.population_mean.sd < 0.5
    gain = results.targets("gt-gpcm")["score"] - observation_analysis[0].targets("gt-gpcm")["score"]
    assert gain.mean() == pytest.approx(0.8, abs=0.2)
    thresholds = [estimate.mean for estimate in fit.items[0].thresholds[0]]
    assert thresholds == pytest.approx(calibration.items[0].thresholds, abs=1e-5 if use == "fixed" else 0.4)


def test_calibration_of_other_items_or_another_model_is_rejected(observation_analysis, tmp_path):
    calibration = observation_analysis[0].calibration("gt-gpcm")
    with pytest.raises(InputError, match="5 categories here and 4 in the calibration"):
        analyze(simulate_small_survey(1, items=6).ratings, tmp_path / "out", Options(calibration=calibration))
    with pytest.raises(InputError, match="cannot be used for gt-grm"):
        analyze(simulate_observations(3)[0], tmp_path / "out", Options(calibration=calibration, models=["gt-grm"]))
    assert not (tmp_path / "out").exists()


def test_result_is_independent_of_core_count_and_of_a_failed_model(tmp_path, monkeypatch):
    def run_or_fail_chain(context, tuner):
        if (context.step.model, context.step.chain) == ("mix-gpcm-1", 2):
            raise FitError("The disk is full.")
        steps.run_chain_step(context, tuner)

    ratings = simulate_small_survey(4, items=3, raters=30, targets=8).ratings
    single_model = analyze(ratings, tmp_path / "alone", Options(models=["mix-grm-1"], seed=9), cores=1)
    monkeypatch.setitem(engine.SAMPLING_STEPS, "chain", run_or_fail_chain)
    two_models = analyze(ratings, tmp_path / "both", Options(models=["mix-gpcm-1", "mix-grm-1"], seed=9), cores=2)
    assert two_models.summary.models["mix-gpcm-1"].error.en == "The fit failed. The disk is full."
    assert two_models.summary.recommended == "mix-grm-1"
    assert two_models.list_files() == single_model.list_files()
    assert two_models.read_file("mix-grm-1/targets.csv") == single_model.read_file("mix-grm-1/targets.csv")


def test_refits_replace_elpd_of_ratings_with_highest_pareto_k(tmp_path):
    rng = np.random.default_rng(1)
    target = np.append(np.repeat(np.arange(12), 5), [12, 13, 14])
    theta = rng.normal(0, 2, 15)[target] + rng.normal(0, 0.2, len(target))
    answers = draw_answers(rng, "grm", np.tile([-2.0, 0, 2], (10, 1)), np.outer(theta, np.ones(10)))
    items = tuple(Item(f"q{k}", (1.0, 2.0, 3.0, 4.0)) for k in range(10))
    ratings = Ratings(answers, items, build_numbered_facet("T", target))
    tables = []
    for refits in (0, 2):
        results = analyze_with_cache(ratings, tmp_path, Options(models=["gt-grm"], refits=refits))
        tables.append(results.table("gt-grm", "pointwise_loo"))

    (smoothed, exact), fit = tables, results.summary.models["gt-grm"]
    worst = smoothed.nlargest(2, "pareto_k")
    assert fit.loo.refitted == worst["unit"].tolist()
    assert set(exact.index[exact["elpd"] != smoothed["elpd"]]) == set(worst.index)
    assert fit.loo.elpd == pytest.approx(exact["elpd"].sum())
    np.testing.assert_allclose(exact.eval("elpd + p_loo"), smoothed.eval("elpd + p_loo"))
    assert any("Refits have replaced the ELPD of 2" in note.en for note in fit.notes)
