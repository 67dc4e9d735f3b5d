"""Reliability and agreement of planned and collected designs, against closed forms."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from raterlens.data.effects import derive_effects
from raterlens.data.ratings import Item, Ratings
from raterlens.errors import InputError
from raterlens.reliability.cheapest import DesignGoal, cheapest_design
from raterlens.reliability.collected import CollectedDesign
from raterlens.reliability.dstudy import DStudy, Plan, VarianceComponent
from tests.reference_model import build_facet, draw_random_ratings

VARIANCES = {
    **{"target": 1.0, "rater": 0.2, "occasion": 0.1, "target:rater": 0.25},
    **{"target:occasion": 0.4, "rater:occasion": 0.05, "residual": 0.5},
}
ITEMS = (Item("a", (0.0, 1.0)), Item("b", (0.0, 1.0)))


def build_crossed_ratings(targets=10, raters=4, occasions=6):
    target, rater, occasion = (axis.ravel() for axis in np.indices((targets, raters, occasions)))
    return Ratings(
        np.zeros((len(target), 2), int), ITEMS, build_facet(target), build_facet(rater), occasion=build_facet(occasion)
    )


def build_dstudy(ratings, variances=VARIANCES):
    facets = {effect.name: sorted(effect.facets) for effect in derive_effects(ratings).included}
    facets["residual"] = ["target", "rating"]
    components = [VarianceComponent(name=name, facets=facets[name], variance=[v]) for name, v in variances.items()]
    # An item error of 0.6 / items.
    error = {"item_counts": [1.0, 200.0], "item_error": [[0.6], [0.003]]}
    return DStudy.from_design(ratings, components, [], facets).model_copy(update=error)


def compute_expected_errors(raters, occasions, items=2):
    relative = 0.25 / raters + 0.4 / occasions + (0.5 + 0.6 / items) / (raters * occasions)
    return relative, relative + 0.2 / raters + 0.1 / occasions + 0.05 / (raters * occasions)


def predict_coefficients(study, **plan):
    actual = study.predict(Plan(**plan))
    return pytest.approx((actual.reliability.mean, actual.agreement.mean))


def test_crossed_d_study_matches_closed_form():
    study = build_dstudy(build_crossed_ratings())
    assert predict_coefficients(study) == tuple(1 / (1 + error) for error in compute_expected_errors(4, 6))
    counts = {"rater": 2, "occasion": 3, "item": 7}
    assert predict_coefficients(study, counts=counts) == tuple(
        1 / (1 + error) for error in compute_expected_errors(2, 3, 7)
    )


def test_nested_main_effect_is_relative_error():
    relative, absolute = compute_expected_errors(4, 6)
    expected = 1 / (1 + relative + 0.2 / 4 + 0.05 / 24), 1 / (1 + absolute)
    assert predict_coefficients(build_dstudy(build_crossed_ratings()), nested=["rater"]) == expected


def test_fixed_facet_interaction_is_score_variance():
    relative, absolute = compute_expected_errors(4, 6)
    score = 1 + 0.4 / 6
    expected = score / (1 + relative), score / (1 + absolute - 0.1 / 6)
    assert predict_coefficients(build_dstudy(build_crossed_ratings()), fixed=["occasion"]) == expected


def test_anonymous_raters_are_counted_per_course():
    target, course, _ = (axis.ravel() for axis in np.indices((8, 2, 5)))
    ratings = Ratings(np.zeros((80, 2), int), ITEMS, build_facet(target), course=build_facet(2 * target + course))
    study = build_dstudy(ratings, {"target": 1.0, "course": 0.5, "residual": 2.5})
    assert study.counts == pytest.approx({"course": 2, "rater": 5, "item": 2})
    assert predict_coefficients(study, counts={"course": 3, "rater": 20}) == (1 / (1 + 0.5 / 3 + 2.8 / 60),) * 2


@pytest.mark.parametrize("fixed", [[], ["occasion"]])
@pytest.mark.parametrize("targets", [10, 60])
def test_balanced_collected_design_matches_d_study(targets, fixed):
    ratings = build_crossed_ratings(targets)
    design = CollectedDesign(derive_effects(ratings).included, set(fixed))
    actual = design.compute_coefficients({name: np.array([v]) for name, v in VARIANCES.items()}, np.array([0.3]))
    expected = build_dstudy(ratings).predict(Plan(fixed=fixed))
    assert np.ravel(actual) == pytest.approx([expected.reliability.mean, expected.agreement.mean], abs=1e-4)


@pytest.mark.parametrize("targets", [15, 120])
def test_unbalanced_design_matches_dense_gaussian_posterior(targets):
    ratings = draw_random_ratings(np.random.default_rng(2), [3, 3], size=500, raters=150, target=targets)
    on_target, on_rater = (np.eye(f.size)[f.codes] for f in (ratings.target, ratings.rater))
    covariance = 0.7 * on_target @ on_target.T + 0.9 * on_rater @ on_rater.T + 1.5 * np.eye(500) + 1e4
    explained = 0.7 * on_target.T @ np.linalg.solve(covariance, on_target)
    size = ratings.target.size
    expected = np.trace((np.eye(size) - 1 / size) @ explained) / (size - 1)
    design = CollectedDesign(derive_effects(ratings, ["rater"]).included, set())
    components = {"target": np.array([0.7]), "rater": np.array([0.9]), "residual": np.array([1.2])}
    assert design.compute_coefficients(components, np.array([0.3])).reliability[0] == pytest.approx(expected, abs=0.003)


@pytest.mark.parametrize("costs", [{}, {"rater": 10, "rating": 1}, {"occasion": 5, "answer": 0.1}])
def test_cheapest_design_matches_exhaustive_search(costs):
    def compute_cost(raters, occasions, items):
        units = {"rater": raters, "occasion": occasions, "rating": raters * occasions}
        units["answer"] = units["rating"] * items
        return sum(units[name] * price for name, price in (costs or {"rating": 1}).items())

    designs = itertools.product(range(1, 80), range(1, 25), range(1, 41) if "answer" in costs else [2])
    expected = min(compute_cost(*design) for design in designs if 1 / (1 + compute_expected_errors(*design)[0]) >= 0.81)
    actual = cheapest_design(
        build_dstudy(build_crossed_ratings()), DesignGoal(value=0.81, costs=costs), Plan(), named_raters=True
    )
    assert actual.cost == pytest.approx(expected)
    assert actual.sentence.startswith("The cheapest design for a reliability of 0.81 has ")


def test_unreachable_goal_is_reported():
    actual = cheapest_design(build_dstudy(build_crossed_ratings()), DesignGoal(value=0.9), Plan(counts={"occasion": 1}))
    assert actual.prediction is None
    assert "the best gives 0.71" in actual.sentence


def test_unknown_facet_error_names_facet():
    with pytest.raises(InputError, match=r"no facet 'lesson'.*occasion, rater, item"):
        build_dstudy(build_crossed_ratings()).predict(Plan(counts={"lesson": 2}))


def build_design_ratings(target, **codes):
    return Ratings(
        np.zeros((len(target), 2), int), ITEMS, build_facet(target), **{n: build_facet(c) for n, c in codes.items()}
    )


def compute_collected_coefficients(ratings, variances, fixed=()):
    design = CollectedDesign(derive_effects(ratings).included, set(fixed))
    return np.ravel(
        design.compute_coefficients({name: np.array([v]) for name, v in variances.items()}, np.array([0.3]))
    )


def test_rater_count_cannot_vary_with_one_rater_per_occasion():
    target, lesson = (axis.ravel() for axis in np.indices((60, 3)))
    ratings = build_design_ratings(target, occasion=3 * target + lesson, rater=(target + lesson) % 6)
    study = build_dstudy(ratings, {"target": 1.0, "rater": 0.2, "residual": 1.0})
    with pytest.raises(InputError, match="only one per occasion"):
        study.predict(Plan(counts={"rater": 7}))
    assert "has 1 rater per occasion, 6 occasions and" in cheapest_design(study, DesignGoal(), Plan()).sentence


def test_course_count_cannot_vary_with_one_course_per_target():
    target = np.arange(200) % 20
    study = build_dstudy(build_design_ratings(target, course=target), {"target": 1.0, "residual": 2.0})
    assert (list(study.counts), list(study.held)) == (["rater", "item"], ["course"])


def test_count_of_unmodelled_facet_cannot_vary():
    study = build_dstudy(build_crossed_ratings(), {"target": 1.0, "rater": 0.2, "residual": 1.0})
    assert list(study.held) == ["occasion"]


@pytest.mark.parametrize("fixed", [[], ["course"]])
def test_one_co_taught_course_has_negligible_effect(fixed):
    target, course, _ = (axis.ravel() for axis in np.indices((60, 2, 8)))
    course_codes, variances = 2 * target + course, {"target": 1.0, "course": 0.5, "residual": 2.0}
    co_taught = build_design_ratings(target, course=np.where(course_codes == 2, 0, course_codes))
    expected = compute_collected_coefficients(build_design_ratings(target, course=course_codes), variances, fixed)
    assert compute_collected_coefficients(co_taught, variances, fixed) == pytest.approx(expected, abs=0.005)
    assert predict_coefficients(build_dstudy(co_taught, variances), fixed=fixed).expected == pytest.approx(
        expected, abs=0.005
    )


def test_dstudy_treats_small_observer_pool_as_crossed():
    target, rater_slot, lesson = (axis.ravel() for axis in np.indices((60, 2, 3)))
    ratings = build_design_ratings(target, rater=(target + rater_slot * (1 + target // 6 % 5)) % 6, occasion=lesson)
    variances = VARIANCES | {"rater": 1.0}
    expected = compute_collected_coefficients(ratings, variances)[0]
    assert build_dstudy(ratings, variances).predict(Plan()).reliability.mean == pytest.approx(expected, abs=0.02)


def test_course_equal_to_target_does_not_affect_fixed_facet():
    plain = build_crossed_ratings()
    with_course = replace(plain, course=plain.target)
    assert compute_collected_coefficients(with_course, VARIANCES, ["occasion"]) == pytest.approx(
        compute_collected_coefficients(plain, VARIANCES, ["occasion"])
    )


def test_nested_raters_cannot_be_fixed():
    target, rater_slot, lesson = (axis.ravel() for axis in np.indices((20, 2, 3)))
    study = build_dstudy(
        build_design_ratings(target, rater=2 * target + rater_slot, occasion=lesson), {"target": 1.0, "residual": 1.0}
    )
    with pytest.raises(InputError, match="leniency would count"):
        study.predict(Plan(fixed=["rater"]))


def test_linked_raters_contribute_only_uncorrected_error():
    target = np.random.default_rng(3).permuted(np.tile(np.arange(60), (12, 1)), axis=1).ravel()
    ratings, variances = (
        build_design_ratings(target, rater=np.arange(720) // 4),
        {"target": 1.0, "rater": 2.0, "residual": 1.0},
    )
    reliability, agreement = compute_collected_coefficients(ratings, variances)
    assert agreement == pytest.approx(reliability, abs=0.01)
    assert build_dstudy(ratings, variances).predict(Plan()).reliability.mean == pytest.approx(reliability, abs=0.015)
