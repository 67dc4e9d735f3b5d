"""The office's evaluation and the readers' release compare an offering with the same similar offerings."""

import pytest

from raterlens.publication import TermGate
from tests.publication.terms.small_faculty import build_colleagues, build_sheets, evaluate_sheets


def compare_office_with_readers(*sheets) -> dict:
    """Return the office's row and the reader's comparison, by target, course and scale."""
    evaluation = evaluate_sheets(*sheets)
    reports = {(each.target, each.course): each for own in TermGate(evaluation).teachers for each in own.offerings}
    return {
        (row.target, row.course, row.scale): (row, reports[row.target, row.course].scales[row.scale].similar)
        for row in evaluation.offering_scores.itertuples()
    }


def test_release_repeats_the_evaluations_comparisons():
    pairs = compare_office_with_readers(
        build_colleagues("ABCDE"),
        build_sheets("Team", "AB", 12),
        build_colleagues("FGH", type="Seminar"),
        build_sheets("Second seminar", "I", 12, type="Seminar", department="E"),
        build_colleagues("JK", type="Seminar", department="E"),
        build_sheets("Other seminar", "C", 12, type="Seminar", department="E"),
    )
    for key, (row, similar) in pairs.items():
        expected = row.similar_group, row.similar_is_widened, row.similar_teachers
        assert (similar.level, similar.is_widened, similar.teachers) == expected, key
        assert similar.mean == pytest.approx(row.similar_mean, abs=0.0101), key  # a mean of rounded scores, rounded
    assert {similar.level for _row, similar in pairs.values()} == {"type_and_department", "course_type"}


def test_release_widens_only_a_group_that_would_reveal_a_colleague():
    pairs = compare_office_with_readers(build_colleagues("ABCDE"), build_colleagues("F", type="Seminar"))
    row, similar = pairs["A", "A-course", "teaching"]
    assert (row.similar_group, row.similar_teachers) == ("type_and_department", 4)
    assert (similar.level, similar.teachers, similar.is_widened) == ("department", 5, True)
