"""Regression tests on reference files for merged targets, split targets and nested occasions."""

import pytest

from raterlens.data import ImportFailed, Mapping, append_ratings, read_ratings
from raterlens.data.mapping.identity_mapping import IDENTITY_FIELDS

SURVEY = {"target": "teacher", "items": ["Q1", "Q2", "Q3", "Q4"]}


def read_with_first_choice(path, fields, known=None):
    """Import with the first choice of the first question, if any. Return the ratings, mapping and question message."""
    mapping, message = Mapping.parse(fields), None
    try:
        read_ratings(path, mapping, known=known)
    except ImportFailed as failure:
        problem = failure.problems[0]
        mapping, message = mapping.changed(problem.question.choices[0].change), problem.message
    return read_ratings(path, mapping, known=known).ratings, mapping, message


@pytest.mark.parametrize(
    ("name", "fields", "expected"),
    [
        ("names_accents", {}, "5 spellings"),
        ("same_name", {"department": "department"}, "'Kim Lund' occurs"),
        ("names_with_ids", {"department": "department"}, "'Anna Müller' has the ids 'T03', 'T07'"),
        ("names_with_ids", {"target": "Staff ID", "target_name": "Teacher"}, "'Anna Müller' has the ids"),
    ],
)
def test_reference_file_resolves_to_twelve_targets_after_one_question(shared, name, fields, expected):
    ratings, _, message = read_with_first_choice(shared / f"cases/import/{name}.csv", SURVEY | fields)
    assert expected in message
    assert ratings.target.size == len(set(ratings.target.display_names.values())) == 12


def test_nested_occasions_match_explicitly_labelled_file(shared):
    fields = {"target": "teacher", "rater": "observer", "occasion": "lesson", "items": ["q1", "q2"]}
    (nested, _, message), (explicit, _, no_message) = (
        read_with_first_choice(shared / f"cases/results/{name}.csv", fields | {"covariates": ["Phase"]})
        for name in ("training", "training_own_lessons")
    )
    assert ("'Phase' changes" in message, no_message) == (True, None)
    assert nested.occasion.codes.tolist() == explicit.occasion.codes.tolist()


@pytest.mark.slow
def test_faculty_terms_raise_one_namesake_and_one_name_change_question(shared):
    fields = {"target": ["Vorname", "Nachname"], "course": "Kennung", "term": "Periode"}
    fields |= {"department": "Teilbereich", "items": ["I learned a lot."], "missing": ["0"]}
    known, messages = None, []
    for path in sorted((shared / "cases/faculty").glob("term?_[ls]*.csv")):
        ratings, mapping, message = read_with_first_choice(path, fields, known)
        known = append_ratings(known, ratings).ratings if known else ratings
        fields |= mapping.model_dump(include=set(IDENTITY_FIELDS))
        messages += [message] if message else []
    assert ["Thomas Müller" in messages[0], "Anna Sommer" in messages[1], len(messages)] == [True, True, 2]
    names = known.target.display_names
    assert (len(names), names["Anna Becker"]) == (30, "Anna Sommer")
    assert {"Thomas Müller", "Thomas Müller (Economics)"} <= names.keys()
