"""Tests of term identity and order, and of nested and shared occasions."""

import pytest

from raterlens.data import append_ratings
from raterlens.data.effects import derive_effects
from tests.data.identity_samples import IdentitySample


def create_term_sample(directory, terms, known=None, **fields):
    return IdentitySample(directory, "teacher,term", [("T1", term) for term in terms], known, **fields)


def create_lesson_sample(directory, column="lesson", label="L{lesson}", **fields):
    """Return a sample of eight teachers with four lessons each, the last two of them after a training."""
    rows = [
        (f"T{teacher}", label.format(teacher=teacher, lesson=lesson), "after" if lesson > 2 else "before", size)
        for teacher, size in enumerate(range(20, 28))
        for lesson in range(1, 5)
    ]
    fields = {"occasion": column, "covariates": ["size", "phase"]} | fields
    return IdentitySample(directory, f"teacher,{column},phase,size", rows, **fields)


@pytest.mark.parametrize("terms", [["WS2425", "SS25"], ["A"], ["Winter 2024"], ["Q4 2024", "Q1 2025"]])
def test_single_term_or_certain_order_raises_no_question(tmp_path, terms):
    ratings = create_term_sample(tmp_path, [*terms[::-1], ""]).import_ratings()
    assert ratings.terms_in_time_order == ["(not given)", *terms]


@pytest.mark.parametrize("terms", [["Sommer 2024", "Winter 2024"], ["before", "after"], ["A", "B"]])
def test_ambiguous_term_order_offers_most_likely_order_first(tmp_path, terms):
    [problem] = create_term_sample(tmp_path, terms[::-1]).get_problems()
    assert [choice.change["term_order"] for choice in problem.question.choices] == [terms, terms[::-1]]
    for choice in problem.question.choices:
        ratings = create_term_sample(tmp_path, terms, **choice.change).import_ratings()
        assert ratings.terms_in_time_order == list(ratings.term_order) == choice.change["term_order"]


def test_order_question_recurs_only_for_new_term(tmp_path):
    known = create_term_sample(tmp_path, "AB", term_order=["B", "A"]).import_ratings()
    assert create_term_sample(tmp_path, "A", known).import_ratings().term_order == ("B", "A")
    sample = create_term_sample(tmp_path, "C", known)
    orders = ["".join(choice.change["term_order"]) for choice in sample.get_problems()[0].question.choices]
    assert orders == ["BAC", "BCA", "CBA"]
    added = sample.answer_question("B → C → A").import_ratings()
    assert append_ratings(known, added).ratings.terms_in_time_order == list("BCA")


@pytest.mark.parametrize("seasons", [("Winter", "Sommer"), ("Sommer", "Winter")])
def test_stated_season_order_applies_to_next_year(tmp_path, seasons):
    terms = [f"{season} {year}" for year in (2024, 2025) for season in seasons]
    known = create_term_sample(tmp_path, terms[:2], term_order=terms[:2]).import_ratings()
    assert list(create_term_sample(tmp_path, terms[2:], known).import_ratings().term_order) == terms


def test_stated_order_contradicting_names_raises_question_for_new_term(tmp_path):
    fiscal = ["Q3 2025", "Q1 2025"]
    known = create_term_sample(tmp_path, fiscal, term_order=fiscal).import_ratings()
    assert "leave their order open" in create_term_sample(tmp_path, ["Q3 2026"], known).get_problems()[0].message


def test_equivalent_term_spellings_map_to_known_or_most_frequent(tmp_path):
    sample = create_term_sample(tmp_path, ["WS2425", "WS 24/25", "WS 24/25"])
    assert set(sample.get_labels("term")) == {"WS 24/25"}
    assert create_term_sample(tmp_path, ["WiSe 2024/25"], sample.import_ratings()).get_labels("term") == ["WS 24/25"]


@pytest.mark.parametrize("spelling", ["Winter 2024", "WiSe 24", "Fall 2024", "20242", "2024W"])
def test_ambiguous_spelling_of_known_term_raises_question(tmp_path, spelling):
    known = create_term_sample(tmp_path, ["WS 24/25"]).import_ratings()
    assert create_term_sample(tmp_path, [spelling], known).answer_question("The same").get_labels("term") == [
        "WS 24/25"
    ]
    distinct = create_term_sample(tmp_path, [spelling], known, term_order=[spelling, "WS 24/25"])
    assert distinct.answer_question("A different").get_labels("term") == [spelling]


@pytest.mark.parametrize(("column", "label"), [("lesson", "L{lesson}"), ("Besuch", "{lesson}")])
def test_nested_occasions_match_design_with_per_target_labels(tmp_path, column, label):
    expected = create_lesson_sample(tmp_path, label="T{teacher}-L{lesson}").import_ratings()
    nested = create_lesson_sample(tmp_path, column, label).answer_question("Each has their own").import_ratings()
    assert nested.occasion.codes.tolist() == expected.occasion.codes.tolist()
    assert [(effect.name, effect.size) for effect in derive_effects(nested).included] == [
        ("target", 8),
        ("occasion", 32),
    ]
    assert (
        create_lesson_sample(tmp_path, column, label).answer_question("All share").import_ratings().occasion.size == 4
    )
    assert (
        create_lesson_sample(tmp_path, column, label, known=nested).import_ratings().occasion.labels
        == nested.occasion.labels
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"column": "task"},
        {"label": "2025-03-0{lesson}"},
        {"covariates": ["size"]},
        {"covariates": ["lesson"]},
        {"covariates": []},
    ],
    ids=str,
)
def test_shared_occasions_or_independent_covariates_raise_no_question(tmp_path, settings):
    assert create_lesson_sample(tmp_path, **settings).import_ratings().occasion.size == 4


def test_covariate_mostly_explained_by_occasions_raises_question(tmp_path):
    rows = [
        (f"T{teacher}", lesson, "after" if lesson > 2 + (teacher < 2) else "before")
        for teacher in range(12)
        for lesson in range(1, 5)
    ]
    sample = IdentitySample(tmp_path, "teacher,lesson,phase", rows, occasion="lesson", covariates=["phase"])
    assert sample.answer_question("Each has their own").import_ratings().occasion.size == 48


def test_aliased_term_maps_to_known_spelling(tmp_path):
    known = create_term_sample(tmp_path, ["WS2425"]).import_ratings()
    sample = create_term_sample(tmp_path, ["Winter 2024"], known, term_aliases={"Winter 2024": "WS 24/25"})
    assert sample.get_labels("term") == ["WS2425"]
