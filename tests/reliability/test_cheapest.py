"""The search for the cheapest design: its optimum against brute force, its constraints and its messages."""

import itertools

import numpy as np
import pytest

from raterlens.language import speaking
from raterlens.reliability import search
from raterlens.reliability.cheapest import CheapestDesign, DesignGoal, cheapest_design
from raterlens.reliability.dstudy import Plan
from tests.reliability.test_coefficients import build_crossed_ratings, build_design_ratings, build_dstudy

VARIANCES = {"target": 1.0, "course": 2.0, "residual": 4.0}


def make_survey_dstudy(variances=VARIANCES):
    target, course, _ = np.indices((10, 2, 6)).reshape(3, -1)
    return build_dstudy(build_design_ratings(target, course=2 * target + course), variances)


@pytest.mark.parametrize("seed", range(30))
def test_cheapest_design_matches_brute_force_and_respects_minimum(seed):
    rng = np.random.default_rng(seed)
    course, residual = rng.uniform(0.05, 2, (2, 9))
    study = make_survey_dstudy()
    for component, variance in zip(study.components, (np.ones(9), course, residual), strict=True):
        component.variance = variance.tolist()
    costs = {name: int(rng.integers(1, 30)) for name in ("course", "item", "answer") if rng.random() < 0.5}
    goal = DesignGoal(value=rng.uniform(0.5, 0.96), costs=costs | {"rating": 1}, minimum_raters=rng.integers(2, 9))
    named_raters = seed % 3 == 0
    minimum = 1 if named_raters else goal.minimum_raters
    actual = cheapest_design(study, goal, Plan(), named_raters=named_raters)

    item_counts = range(1, 9) if costs.keys() & {"item", "answer"} else [2]
    courses, raters, items = np.array([*itertools.product(range(1, 121), range(minimum, 41), item_counts)]).T
    ratings = courses * raters
    error = course[:, None] / courses + (residual[:, None] + 0.6 / items) / ratings
    is_sufficient = np.median(1 / (1 + error), axis=0) >= goal.value
    units = {"course": courses, "item": items, "answer": ratings * items, "rating": ratings}
    cost = sum(price * units[name] for name, price in goal.costs.items())
    assert actual.cost == pytest.approx(cost[is_sufficient].min())
    assert actual.prediction.counts["rater"] >= minimum
    assert actual.prediction.reliability.median >= goal.value
    assert actual.sentence.startswith("The cheapest design")


def test_cheapest_design_costs_no_more_than_feasible_large_plan():
    study = make_survey_dstudy(VARIANCES | {"course": 0.6, "residual": 80.0})
    plan, goal = Plan(counts={"course": 40, "rater": 60}), DesignGoal(value=0.95)
    assert study.predict(plan).reliability.median > 0.95
    actual = cheapest_design(study, goal, plan, vary=["course", "rater"])
    assert actual.cost <= 40 * 60
    assert "at least 5 raters per course" in actual.sentence


def test_truncated_search_returns_plan_as_unproven(monkeypatch):
    monkeypatch.setattr(search, "MAX_BOX_COUNT", 1)
    plan = Plan(counts={"course": 12, "rater": 6})
    actual = cheapest_design(make_survey_dstudy(), DesignGoal(), plan, vary=["course", "rater"])
    assert actual.cost == 72
    assert actual.outcome.code == "design_unproven"
    assert "A cheaper one may exist" in actual.sentence


def test_undetermined_variance_adds_warning():
    assert "too little to plan by" not in cheapest_design(make_survey_dstudy(), DesignGoal(), Plan()).sentence
    study = make_survey_dstudy()
    study.components[0].variance = [0.001, 0.2, 1.0]
    assert "too little to plan by" in cheapest_design(study, DesignGoal(), Plan()).sentence


def test_fixed_rater_count_below_minimum_is_infeasible_unless_raters_are_named():
    study, plan = build_dstudy(build_crossed_ratings()), Plan(counts={"rater": 2})
    actual = cheapest_design(study, DesignGoal(), plan)
    assert actual.prediction is None
    assert actual.outcome.code == "design_unreleasable"
    assert set(actual.model_dump()) == {"sentence", "prediction", "cost", "probability"}
    assert "at least 5 raters per teacher" in actual.sentence
    assert cheapest_design(study, DesignGoal(), plan, named_raters=True).prediction.counts["rater"] == 2


def test_anonymous_raters_of_several_occasions_count_towards_minimum():
    target, occasion, _ = np.indices((10, 3, 4)).reshape(3, -1)
    study = build_dstudy(build_design_ratings(target, occasion=3 * target + occasion), {"target": 1.0, "occasion": 0.3})
    counts = cheapest_design(study, DesignGoal(value=0.5), Plan()).prediction.counts
    assert (counts["occasion"], counts["rater"]) == (5, 1)


def test_facet_without_cost_gets_smallest_sufficient_count():
    actual = cheapest_design(make_survey_dstudy(), DesignGoal(costs={"course": 1}), Plan())
    # 2 / 9 + 4.3 / (9 * raters) <= 0.25 first holds for 18 raters, and no number suffices for 8 courses.
    assert actual.prediction.counts == {"course": 9, "rater": 18, "item": 2}


def test_result_keeps_its_language_and_round_trips_through_json():
    with speaking("de"):
        result = cheapest_design(make_survey_dstudy(), DesignGoal(), Plan())
        expected_sentence = str(result.outcome)
    restored = CheapestDesign.model_validate_json(result.model_dump_json())
    assert restored.sentence == expected_sentence != str(result.outcome)
    assert (restored.cost, restored.prediction) == (result.cost, result.prediction)
