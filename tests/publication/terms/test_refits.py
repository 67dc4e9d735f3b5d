"""A correction leaves the reports of unaffected teachers as they were."""

import pytest

from raterlens.publication.contents import Interval
from raterlens.publication.term_reports.score_changes import is_within_noise
from tests.publication.terms.small_faculty import build_colleagues, build_sheets, evaluate_sheets


@pytest.mark.parametrize(("value", "upper", "expected"), [(2.80, 3.07, True), (2.85, 3.07, False), (2.80, 3.13, False)])
def test_bound_may_move_twice_as_far_as_the_estimate(value, upper, expected):
    released = Interval(value=2.79, lower=2.56, upper=3.02)
    assert is_within_noise(released, Interval(value=value, lower=2.58, upper=upper)) == expected


def test_retained_comparison_keeps_the_teacher_count_of_each_course(release):
    sheets = build_colleagues(), build_sheets("Alone", "T", 9), build_sheets("Team", "TU", 9)
    first = release(evaluate_sheets(*sheets))
    second = release(evaluate_sheets(*sheets, build_sheets("V-course", "V", 1, first_sheet=50)), first)
    counts = [second.reports["T", course].scales["teaching"].similar.teachers for course in ("Alone", "Team")]
    assert counts == [6, 5]
    assert second.teachers["T"].offerings == [
        report.model_copy(update={"change": "unchanged"}) for report in first.teachers["T"].offerings
    ]
