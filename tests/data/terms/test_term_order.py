"""Tests of the chronological sorting and comparison of term names."""

import random
from datetime import date, timedelta

import pytest

from raterlens.data.terms.term_order import has_certain_order, is_same_term, parse_term_start, sort_terms

CERTAIN_ORDERS = [
    ["WS2425", "SS25", "WS2526"],
    ["WS1920", "SS20", "WS2021", "SS21", "WS2122"],
    ["SS 24", "WS 24/25", "SoSe 2025", "WiSe 2025/26", "Sommersemester 2026", "Winter 2026/27"],
    ["SoSe 24", "WiSe 24", "SoSe 25"],
    ["Winter 2024", "Sommer 2025"],
    ["2024W", "2025S"],
    ["2024/25 Autumn", "2024/25 Spring", "2025-2026 Autumn"],
    ["SS 1999", "WS 99/00", "SS 2000"],
    ["Spring 2025-02", "Fall 2025-09", "Spring 2026-02"],
    ["Spring '24", "Fall '24", "Spring '25"],
    ["HS23", "FS24", "HS24"],
    ["Summer I 2025", "Summer II 2025"],
    ["20241", "20242", "20251"],
    ["202410", "202420", "202510"],
    ["2024-1", "2024-2", "2025-1"],
    ["2/2024", "1/2025"],
    ["Q4 2024", "Q1 2025", "Q2 2025"],
    ["Q4 24", "Q1 25"],
    ["Semester II 2024", "Semester I 2025"],
    ["2024/25 Term 2", "2025/26 Term 1"],
    ["Oct 2024", "Feb 2025", "März 2025"],
    ["15.10.2024", "01.04.2025"],
    ["10/15/2024", "04/01/2025", "04/02/2025"],
    ["Term 2", "Term 9", "Term 10"],
    ["W9", "W10"],
    ["first term", "2nd term"],
]
LIKELIEST_AMBIGUOUS_ORDERS = [
    ["Sommer 2024", "Winter 2024"],
    ["2024S", "2024W", "2025S"],
    ["Fall 2024", "Winter 2025", "Spring 2025", "Summer 2025", "2025 autumn"],
    ["03/04/2025", "04/03/2025"],
    ["before", "after"],
    ["pre", "mid", "post", "follow-up"],
    ["A", "B"],
    ["Fall", "Spring"],
    ["March 25", "April 14"],
    ["Year 1 term 2", "Year 2 term 1"],
]


@pytest.mark.parametrize("terms", CERTAIN_ORDERS + LIKELIEST_AMBIGUOUS_ORDERS, ids=",".join)
def test_terms_sort_chronologically_and_ambiguity_is_detected(terms):
    for seed in range(5):
        assert sort_terms(random.Random(seed).sample(terms, len(terms))) == terms
    assert has_certain_order(terms) == (terms in CERTAIN_ORDERS)


@pytest.mark.parametrize("pattern", ["%Y-%m-%d", "%d.%m.%Y", "%d.%m.%y", "%m/%d/%Y", "%d/%m/%Y", "%d %B %Y"])
def test_random_dates_sort_chronologically(pattern):
    offsets = sorted(random.Random(1).sample(range(3000), 60))
    terms = [(date(2020, 1, 1) + timedelta(offset)).strftime(pattern) for offset in offsets]
    assert sort_terms(terms[::-1]) == terms


def test_stated_order_is_preserved_and_selects_winter_convention():
    assert sort_terms("ABC", ["C", "X", "A", "B"]) == ["C", "A", "B"]
    terms = ["Winter 2024", "Summer 2024", "Winter 2025", "Summer 2025"]
    assert sort_terms(terms[::-1], terms[:2]) == terms


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("WS 24/25", "WiSe 2024/25", True),
        ("WS2425", "Wintersemester 2024/2025", True),
        ("Fall 2024", "Autumn '24", True),
        ("2025-03-01", "01.03.2025", True),
        ("Term 1", "term1", True),
        ("WS 24/25", "WS 25/26", False),
        ("WiSe 24", "WiSe 25", False),
        ("Spring 2026", "Autumn 2026", False),
        ("Fall 2024", "Winter 2024/25", False),
        ("Term 1", "Term 2", False),
        ("20221", "WS 24/25", False),
        ("Winter 2024", "WS 24/25", None),
        ("Winter 2025", "WS 24/25", None),
        ("Fall 2024", "WS 24/25", None),
        ("Spring 2025", "SoSe 25", None),
        ("Spring 2025", "Spring 2025 (late)", None),
        ("20242", "WS 24/25", None),
        ("A", "B", None),
        ("A", "A+", None),
    ],
)
def test_term_comparison_returns_same_different_or_undetermined(first, second, expected):
    assert is_same_term(first, second) is is_same_term(second, first) is expected


def test_term_start_is_parsed_only_if_unambiguous():
    assert parse_term_start("WS2425") == parse_term_start("WiSe 2024/25") == (2024, 10)
    assert parse_term_start("Spring 2024/25") == (2025, 2)
    assert set(map(parse_term_start, ["Winter 2024", "Term 1", "Spring", "Spring 2025 B"])) == {None}
