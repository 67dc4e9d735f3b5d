"""Masking of groups in which all, or all but one, answered worse than the midpoint."""

from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
import pytest

from raterlens.publication.contents import Bounds, ExactDistribution, UnfavourableGroup
from tests.publication.gating import SimulatedRelease, build_ratings

OTHER_ANSWERS = np.array([[4, 4], [3, 4], [4, 2], [2, 3], [4, 4], [3, 3]])


def list_unfavourable_answers(categories):
    """Return the combinations of four category indices below the midpoint of `categories`, and any fifth index."""
    worse = combinations_with_replacement(range(categories // 2), 4)
    return [[*answers, last] for answers in worse for last in range(categories)]


def get_raw_figures(released, target="T"):
    """Return the report as JSON, without the adjusted scores, which these tests derive from raw means."""
    scores = {"result": {"adjusted", "comparison"}}
    parts = {"courses": {"__all__": scores}, "terms": {"__all__": scores}}
    return released.reports[target].model_dump_json(exclude=scores | parts)


def test_unfavourable_group_is_shown_as_bounds():
    report = SimulatedRelease(build_ratings(np.zeros((5, 2), dtype=int))).reports["T"]
    item = report.items[0].result
    assert (item.unfavourable, item.other_counts) == ([UnfavourableGroup(answers=5)], None)
    assert item.mean == report.result.raw_mean == Bounds(lower=1, upper=(4 * 2 + 5) / 5)
    assert report.result.how_few is None


@pytest.mark.slow
@pytest.mark.parametrize("categories", [2, 4, 5, 7])
@pytest.mark.parametrize("other_count", [0, 2, 6])
def test_released_figures_are_independent_of_masked_answers(categories, other_count):
    outputs = set()
    for group in list_unfavourable_answers(categories):
        others = np.maximum(OTHER_ANSWERS[:other_count] + categories - 5, categories // 2)
        answers = np.vstack([np.column_stack([group, [categories - 1] * 5]), others])
        released = SimulatedRelease(build_ratings(answers, categories, course=["A"] * 5 + ["B"] * other_count))
        outputs.add(get_raw_figures(released))
        score = released.reports["T"].result
        assert score.raw_mean.lower <= answers[: score.ratings].mean() + 1 <= score.raw_mean.upper
    assert len(outputs) == 1


def test_two_midpoint_answers_prevent_masking():
    report = SimulatedRelease(build_ratings([[0], [0], [0], [2], [2]])).reports["T"]
    assert report.items[0].result == ExactDistribution(counts=[3, 0, 2, 0, 0], mean=1.8)


def test_unmasked_course_has_exact_figures():
    answers = np.vstack([np.zeros((5, 2), dtype=int), OTHER_ANSWERS])
    report = SimulatedRelease(build_ratings(answers, course=["A"] * 5 + ["B"] * 6)).reports["T"]
    assert report.items[0].result.other_counts == [0, 0, 1, 2, 3]
    assert [course.result.raw_mean for course in report.courses] == [Bounds(lower=1, upper=2.6), 4.33]


def test_union_of_small_courses_is_masked():
    answers = np.vstack([np.zeros((6, 2), dtype=int), OTHER_ANSWERS])
    report = SimulatedRelease(build_ratings(answers, course=["A", "B"] * 3 + ["C"] * 6)).reports["T"]
    assert report.items[0].result.unfavourable == [UnfavourableGroup(answers=6, extent="small_offerings")]


def test_bounds_are_mirrored_if_low_is_best():
    ratings = build_ratings(np.zeros((5, 1), dtype=int))
    ratings = replace(ratings, items=(replace(ratings.items[0], scores=(5.0, 4.0, 3.0, 2.0, 1.0)),))
    assert SimulatedRelease(ratings).reports["T"].result.raw_mean == Bounds(lower=3.4, upper=5)


def test_named_raters_are_not_masked():
    assert SimulatedRelease(build_ratings(np.zeros((5, 1), dtype=int)), minimum=1).reports["T"].result.raw_mean == 1


def test_institution_report_is_independent_of_masked_answers():
    outputs = set()
    for group in list_unfavourable_answers(5):
        answers = np.vstack([np.column_stack([group, [4] * 5]), OTHER_ANSWERS, OTHER_ANSWERS])
        released = SimulatedRelease(build_ratings(answers, target=["T"] * 5 + ["U"] * 6 + ["V"] * 6))
        outputs.add(released.institution.model_dump_json(exclude={"result": {"adjusted"}}))
        mean = released.institution.items[0].result.mean
        assert mean.lower <= answers[:, 0].mean() + 1 <= mean.upper
    assert len(outputs) == 1


def test_added_unfavourable_sheets_are_masked():
    before, outputs = SimulatedRelease(build_ratings(OTHER_ANSWERS, term="Spring 2026")), set()
    for group in list_unfavourable_answers(5):
        answers = np.vstack([OTHER_ANSWERS, np.column_stack([group, [4] * 5])])
        released = SimulatedRelease(build_ratings(answers, term="Spring 2026"), before)
        outputs.add(get_raw_figures(released))
    assert len(outputs) == 1
    assert released.reports["T"].items[0].result.unfavourable[0].extent == "added"
    again = SimulatedRelease(build_ratings(answers, term="Spring 2026"), before, released)
    assert get_raw_figures(again) in outputs


def test_added_sheet_with_masked_group_retains_report():
    answers = np.vstack([np.zeros((5, 2), dtype=int), OTHER_ANSWERS, [[4, 4]]])
    courses = ["A"] * 5 + ["B"] * 6
    before = SimulatedRelease(build_ratings(answers[:11], course=courses, term="Spring 2026"))
    for course in "AB":
        later = build_ratings(answers, course=[*courses, course], term="Spring 2026")
        assert SimulatedRelease(later, before).get_outcomes() == {"overall": "retained"}


@pytest.mark.parametrize(("minimum", "roles"), [(10, {"course": ["A"] * 5 + ["B"] * 6}), (5, {})])
def test_mask_persists_with_higher_minimum_or_without_courses(minimum, roles):
    answers = np.vstack([np.zeros((5, 2), dtype=int), OTHER_ANSWERS])
    before = SimulatedRelease(build_ratings(answers, course=["A"] * 5 + ["B"] * 6, term="Spring 2026"))
    later = SimulatedRelease(build_ratings(answers, term="Spring 2026", **roles), before, minimum=minimum)
    assert later.reports["T"].items[0].result.other_counts == [0, 0, 1, 2, 3]
    assert later.reports["T"].result.raw_mean == before.reports["T"].result.raw_mean


def test_removal_of_unfavourable_group_withholds_report():
    before = SimulatedRelease(
        build_ratings(np.vstack([np.zeros((5, 2), dtype=int), OTHER_ANSWERS]), term="Spring 2026")
    )
    assert SimulatedRelease(build_ratings(OTHER_ANSWERS, term="Spring 2026"), before).get_outcomes() == {
        "overall": "earlier_release"
    }


def test_edit_that_removes_a_mask_retains_report():
    before, later = (
        build_ratings(np.column_stack([[0, 1, 1, last, 4], OTHER_ANSWERS[:5]]), term="Spring 2026") for last in (1, 2)
    )
    assert SimulatedRelease(later, SimulatedRelease(before)).get_outcomes() == {"overall": "retained"}
