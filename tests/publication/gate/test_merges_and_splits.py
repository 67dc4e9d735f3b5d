"""Releases before and after sheets move between people must together isolate no small group of sheets."""

from itertools import combinations

import numpy as np
import pytest

from raterlens.publication import Withheld
from tests.publication.gating import SimulatedRelease, build_ratings

TERMS = np.array(["Spring 2025", "Autumn 2025"])


def draw_answers(generator, size):
    return generator.integers(2, 5, (size, 2))


def list_sums(release, targets, courses, terms):
    """Return a mask over the sheets for each newly shown figure of `release`, from the coverage that it states."""
    sums = []
    for label, report in release.reports.items():
        if report.stands_since or isinstance(report.result, Withheld):
            continue
        is_included = targets == label
        for offering in report.left_out:
            is_included &= (courses != offering.course) | (terms != offering.term)
        assert is_included.sum() == report.result.ratings
        sums.append(is_included)
        for labels, parts in ((courses, report.courses), (terms, report.terms)):
            sums += [
                is_included & (labels == part.name) & np.isin(terms, part.covered_terms or TERMS)
                for part in parts
                if not (isinstance(part.result, Withheld) or part.stands_since)
            ]
    return sums


def isolates_small_group(sums, minimum=5):
    """Return whether a linear combination of `sums` is nonzero on only 1 to `minimum` - 1 sheets."""
    if not sums:
        return False
    matrix, sizes = np.unique(np.array(sums, dtype=float), axis=1, return_counts=True)
    rank, small = np.linalg.matrix_rank(matrix), np.flatnonzero(sizes < minimum)
    groups = (list(group) for count in range(1, minimum) for group in combinations(small, count))
    return any(
        np.linalg.matrix_rank(matrix * ~np.isin(np.arange(len(sizes)), group)) < rank
        for group in groups
        if sizes[group].sum() < minimum
    )


def draw_change(generator, operation):
    """Return the course and term of each sheet, and its target before and after a random merge or split."""
    offering_count = generator.integers(3, 8)
    sizes = np.where(generator.random(offering_count) < 0.4, generator.integers(1, 5), generator.integers(5, 12))
    sizes = sizes + (sizes > 4) * generator.integers(0, 6, offering_count)
    courses, terms = generator.choice(list("WXYZ"), offering_count), generator.choice(TERMS, offering_count)
    before = generator.choice(["A", "B"], offering_count, p=[1, 0] if operation == "split" else [0.6, 0.4])
    is_moved = (before == "A") & ((generator.random(offering_count) < 0.5) | (operation == "merge"))
    return [np.repeat(values, sizes) for values in (courses, terms, before, np.where(is_moved, "B", before))]


@pytest.mark.slow
@pytest.mark.parametrize("operation", ["merge", "split", "split to an existing person"])
def test_releases_before_and_after_a_change_isolate_no_small_group(operation):
    generator = np.random.default_rng(17)
    unchecked_leak_count = shown_count = unchecked_count = 0
    for _ in range(100):
        courses, terms, before, after = draw_change(generator, operation)
        answers = draw_answers(generator, len(courses))
        first = SimulatedRelease(build_ratings(answers, target=before, course=courses, term=terms))
        ratings = build_ratings(answers, target=after, course=courses, term=terms)
        links = {"successors": {"A": ["B"]}, "shared_reports": [] if operation == "merge" else ["A"]}
        second = SimulatedRelease(ratings, first, is_same_dataset=True, **links)
        known, added = list_sums(first, before, courses, terms), list_sums(second, after, courses, terms)
        assert not isolates_small_group(known + added)
        unchecked = list_sums(SimulatedRelease(ratings), after, courses, terms)
        unchecked_leak_count += isolates_small_group(known + unchecked)
        shown_count, unchecked_count = shown_count + len(added), unchecked_count + len(unchecked)
    # The search detects leaks, and the gate does not pass trivially by withholding every figure.
    assert unchecked_leak_count > 10
    assert shown_count > unchecked_count / 3
