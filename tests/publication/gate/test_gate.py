"""The gate's decisions on one release, and a brute-force search for small groups that released sums determine."""

from itertools import combinations

import numpy as np
import pytest

from raterlens.data import MISSING, select_items
from raterlens.publication import Gate
from raterlens.publication.contents import OfferingKey
from tests.publication.gating import SimulatedRelease, build_ratings


def build_cell_ratings(*sizes, items=2):
    """Return one target's ratings with the given (course, term, sheet count) cells."""
    course, term = np.repeat([size[:2] for size in sizes], [size[2] for size in sizes], axis=0).T
    return build_ratings(np.full((len(course), items), 3), course=course, term=term)


def get_gate_outcomes(*sizes, **options):
    return SimulatedRelease(build_cell_ratings(*sizes), **options).get_outcomes()


def test_report_with_fewer_raters_than_minimum_is_withheld():
    assert get_gate_outcomes(("A", "S1", 5)) == {}
    assert get_gate_outcomes(("A", "S1", 4)) == {"overall": "few_raters"}
    assert Gate(build_cell_ratings(("A", "S1", 4))).withheld_targets == {"T": "few_raters"}
    assert get_gate_outcomes(("A", "S1", 1), minimum=1) == {}


def test_linked_rater_counts_once_towards_minimum():
    released = SimulatedRelease(build_ratings(np.full((12, 2), 3), rater=np.arange(12) % 4))
    assert released.get_retained_or_withheld_targets() == released.gate.withheld_targets == {"T": "few_raters"}


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ([("A", "S1", 30), ("B", "S1", 8), ("C", "S1", 4), ("D", "S1", 12)], {"B": "subtraction", "C": "few_raters"}),
        ([("A", "S1", 30), ("B", "S1", 3), ("C", "S1", 4)], {"B": "few_raters", "C": "few_raters"}),
        ([("A", "S1", 10), ("A", "S2", 3), ("B", "S2", 10)], {"A": "subtraction", "B": "subtraction"}),
        ([("A", "S1", 10), ("A", "S2", 3), ("B", "S1", 9), ("B", "S2", 10)], {}),
        ([("A", "S1", 6), ("B", "S1", 20), ("C", "S2", 4), ("D", "S2", 30)], {"C": "few_raters", "D": "subtraction"}),
        ([("A", "S1", 3), ("A", "S2", 3)], {"S1": "few_raters", "S2": "few_raters"}),
    ],
    ids=[
        "the smallest other course covers a small one",
        "two small courses cover each other",
        "a course minus a term",
        "a small cell that no subtraction reaches",
        "a small course does not withhold a term",
        "two small terms together",
    ],
)
def test_gate_withholds_only_figures_that_reveal_a_small_cell(sizes, expected):
    assert get_gate_outcomes(*sizes) == expected


def test_small_earlier_term_is_excluded_from_totals():
    released = SimulatedRelease(build_cell_ratings(("A", "S1", 3), ("A", "S2", 20)))
    report = released.reports["T"]
    assert released.get_outcomes() == {"S1": "few_raters"}
    assert (report.result.ratings, report.covered_terms) == (20, ["S2"])
    assert report.left_out == [OfferingKey(course="A", term="S1")]
    assert (report.courses[0].covered_terms, report.courses[0].result.adjusted) == (["S2"], None)
    assert report.result.how_few is None


def test_small_earlier_course_does_not_withhold_latest_course():
    released = SimulatedRelease(build_cell_ratings(("A", "S1", 3), ("B", "S1", 20), ("A", "S2", 20), ("C", "S2", 10)))
    assert released.get_outcomes() == {"B": "subtraction"}
    course = released.reports["T"].courses[0]
    assert (course.name, course.covered_terms, course.result.ratings) == ("A", ["S2"], 20)


def test_missing_answers_in_small_course_withhold_nothing():
    ratings = build_cell_ratings(("A", "S1", 5), ("B", "S1", 20), items=4)
    ratings.answers[range(4), range(4)] = MISSING
    assert SimulatedRelease(ratings).get_outcomes() == {}


def test_item_with_few_answers_withholds_a_second_item():
    ratings = build_cell_ratings(("A", "S1", 20), items=4)
    ratings.answers[4:, 0] = ratings.answers[15:, 2] = MISSING
    assert SimulatedRelease(ratings).get_outcomes() == {"Q1": "few_raters", "Q3": "subtraction"}


def test_earlier_release_with_lower_minimum_does_not_withhold_overall_result():
    ratings = build_cell_ratings(("A", "S1", 20), ("B", "S1", 3))
    released = SimulatedRelease(ratings, SimulatedRelease(ratings, minimum=3))
    assert released.get_outcomes() == {"A": "subtraction", "B": "few_raters"}


def draw_ratings(generator, is_linked):
    size = generator.integers(8, 40 if is_linked else 15)
    answers = generator.integers(2, 5, (size, 3))
    answers[generator.random((size, 3)) < generator.uniform(0, 0.6, 3)] = MISSING
    answers[(answers[:, :2] == MISSING).all(axis=1), 0] = 3
    roles = {role: generator.choice(3, size, p=generator.dirichlet([1.5] * 3)) for role in ("course", "term")}
    return build_ratings(answers, **roles | ({"rater": generator.integers(0, 10, size)} if is_linked else {}))


def list_equations(ratings, rating_count, items, report, minimum=0):
    """Return a row per shown figure and a column per answer, from the coverage that `report` states.

    With a `minimum`, return the rows of every figure with that many raters, as a plain threshold would show them.
    """
    row, item = np.nonzero(ratings.answers != MISSING)
    course, term = (np.array(facet.labels)[facet.codes[row]] for facet in (ratings.course, ratings.term))
    names = np.array([each.name for each in ratings.items])[item]
    is_included = (row < rating_count) & np.isin(names, items)
    if minimum:
        raters = ratings.rater.codes[row] if ratings.rater else row
        sums = [
            is_included,
            *(is_included & (values == name) for values in (names, course, term) for name in set(values)),
        ]
        return [is_covered for is_covered in sums if len(set(raters[is_covered])) >= minimum]
    if report.stands_since or hasattr(report.result, "withheld"):
        return []
    for offering in report.left_out:
        is_included &= (course != offering.course) | (term != offering.term)
    sums = [is_included]
    for labels, figures in ((names, report.items), (course, report.courses), (term, report.terms)):
        for figure in figures:
            if not hasattr(figure.result, "withheld") and not getattr(figure, "stands_since", None):
                terms = getattr(figure, "covered_terms", None) or term
                sums.append(is_included & (labels == figure.name) & np.isin(term, terms))
                assert labels is names or len(set(row[sums[-1]])) == figure.result.ratings
    return sums


def is_group_determined(ratings, system, minimum):
    """Return whether the rank of `system` drops without the answers of a group smaller than `minimum`."""
    if not system:
        return False
    rows = np.argwhere(ratings.answers != MISSING)[:, 0]
    rater = ratings.rater.codes[rows] if ratings.rater else rows
    raters, matrix = np.unique(rater), np.array(system, dtype=float)
    groups = combinations(raters, min(minimum - 1, len(raters)))
    reduced = np.array([matrix * ~np.isin(rater, group) for group in groups])
    return np.linalg.matrix_rank(reduced).min() < np.linalg.matrix_rank(matrix)


@pytest.mark.slow
@pytest.mark.parametrize("is_linked", [False, True])
def test_sums_of_three_releases_determine_no_group_below_minimum(is_linked):
    generator = np.random.default_rng(5)
    shown_count = offered_count = threshold_leak_count = 0
    for _ in range(60):
        ratings, minimum = draw_ratings(generator, is_linked), int(generator.integers(2, 6))
        earlier, system, plain = [], [], []
        for share in generator.permutation([generator.uniform(0.4, 1), generator.uniform(0.7, 1), 1]):
            items, size = ["Q1", "Q2", "Q3"][: generator.choice([2, 3, 3])], round(share * ratings.size)
            part = select_items(ratings.subset(np.arange(size)), items)
            earlier.append(SimulatedRelease(part, *earlier, minimum=minimum, is_same_dataset=True))
            system += list_equations(ratings, size, items, earlier[-1].reports["T"])
            plain += list_equations(ratings, size, items, None, minimum)
        assert not is_group_determined(ratings, system, minimum)
        threshold_leak_count += is_group_determined(ratings, plain, minimum)
        shown_count, offered_count = shown_count + len(system), offered_count + len(plain)
    # The search detects leaks, and the gate does not pass trivially by withholding every figure.
    assert threshold_leak_count > 30
    assert shown_count > offered_count / 4
