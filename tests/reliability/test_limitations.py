"""A truncated or undetermined variance is never reported as a reliability."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from raterlens.data.ratings import Item, Ratings
from raterlens.estimates import Estimate
from raterlens.presentation.findings.classical_findings import describe_classical_analysis, describe_limitations
from raterlens.presentation.findings.score_findings import describe_undetermined_reliability
from raterlens.presentation.wording.words import Words
from raterlens.reliability.classical import classical_analysis
from raterlens.results.summary import ModelSummary
from tests.reference_model import build_facet

ITEMS = tuple(Item(name, tuple(np.arange(1.0, 12))) for name in "abc")
CONFOUNDED = "cannot separate teacher from course"


def simulate_term(seed, replicated_count, target_sd=0.7, course_sd=1.0, target_count=24):
    """Return eight sheets per course. The first `replicated_count` targets have two courses, the others one."""
    rng = np.random.default_rng(seed)
    target_of_course = np.append(np.arange(target_count), np.arange(replicated_count))
    course = np.repeat(np.arange(len(target_of_course)), 8)
    means = rng.normal(0, target_sd, target_count)[target_of_course] + rng.normal(0, course_sd, len(target_of_course))
    scores = 5 + (means[course] + rng.normal(0, 1, len(course)))[:, None] + rng.normal(0, 1, (len(course), 3))
    answers = np.clip(scores.round(), 0, 10).astype(int)
    return Ratings(answers, ITEMS, build_facet(target_of_course[course]), course=build_facet(course))


def make_confounded_term():
    """Return ratings with a negative target variance estimate: six targets have two very unequal courses."""
    ratings = simulate_term(0, 6)
    ratings.answers[:48] = np.minimum(ratings.answers[:48] + 3, 10)
    ratings.answers[-48:] = np.maximum(ratings.answers[-48:] - 3, 0)
    return ratings


@pytest.mark.parametrize("role", ["course", "occasion"])
def test_truncated_variance_names_confounded_facet(role):
    ratings = make_confounded_term()
    actual = classical_analysis(replace(ratings, **{"course": None, role: ratings.course}))
    assert (actual.variance_components["target"], actual.reliability, actual.dstudy) == (0, None, None)
    printed = "\n".join(describe_classical_analysis(actual))
    assert f"cannot separate teacher from {role}. Only 6 of the teachers" in printed
    assert f"target not determined, {role} not determined" in printed


@pytest.mark.slow
def test_few_replicated_courses_always_add_reliability_limitation():
    for seed in range(15):
        actual = classical_analysis(simulate_term(seed, 6))
        assert "separate teacher from course" in " ".join(describe_limitations(actual, Words()))
        assert actual.reliability is None or actual.reliability > 0.2  # the true value is 0.33


def test_replicated_courses_give_reliability_without_note():
    actual = [classical_analysis(simulate_term(seed, 60, 1, 0.5, target_count=60)) for seed in range(8)]
    assert all(result.is_determined and not describe_limitations(result, Words()) for result in actual)
    expected = 1 / (1 + 0.25 / 2 + (1 + (1 + 1 / 12) / 3) / 16)
    assert np.mean([result.reliability for result in actual]) == pytest.approx(expected, abs=0.04)


def test_bootstrap_range_matches_f_distribution():
    ratings = replace(simulate_term(0, 0), course=None)
    actual = classical_analysis(replace(ratings, answers=ratings.answers[:, :1], items=ITEMS[:1]))
    expected = 1 - (1 - actual.reliability) / stats.f.ppf([0.05, 0.95], 23, 24 * 7)
    assert actual.reliability_range == pytest.approx(expected, abs=0.015)


def test_one_course_per_target_adds_limitation():
    actual = classical_analysis(simulate_term(0, 0))
    assert actual.is_determined
    assert CONFOUNDED in describe_limitations(actual, Words())[0]


def test_equal_target_means_report_no_variance_as_cause():
    ratings = simulate_term(0, 24)
    actual = classical_analysis(replace(ratings, answers=np.tile(ratings.answers[:8], (48, 1))))
    assert actual.reliability is None
    assert [limitation.cause for limitation in actual.limitations] == ["no_variance"]


@pytest.mark.parametrize(
    ("bounds", "course_bounds", "expected"),
    [
        ((0.0, 0.45), (0.2, 0.5), "hardly separate teacher from course"),
        ((0.2, 0.9), (0.0, 0.05), "leave the reliability open: 0.20 to 0.90"),
        ((0.6, 0.8), (0.2, 0.5), None),
    ],
)
def test_undetermined_fitted_reliability_is_reported_as_interval(bounds, course_bounds, expected):
    def make_estimate(lower, upper):
        return Estimate.from_draws(np.array([lower, upper]), 1)

    shares = {"target": make_estimate(0, 0.3), "course": make_estimate(*course_bounds)}
    fit = ModelSummary(converged=True, reliability=make_estimate(*bounds), variance_shares=shares)
    headline = describe_undetermined_reliability(fit, Words())
    assert headline is None if expected is None else expected in headline
