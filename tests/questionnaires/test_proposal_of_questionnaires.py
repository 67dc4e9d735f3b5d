"""The questionnaire that the first file proposes."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from raterlens.data import compute_question_distributions, preview, read_ratings
from raterlens.language import speaking
from raterlens.questionnaires import Catalog, QuestionEdit, QuestionnaireAnswers, propose_questionnaire, recognise_file
from tests.questionnaires.exports import (
    BASE_ITEMS,
    EXPLAINS,
    GOALS,
    ROW_COUNT,
    STRUCTURE,
    list_open_kinds,
    make_export,
    recognise_path,
    write_export,
)


def repeat_values(*values):
    return np.resize(np.array(values, dtype=object), ROW_COUNT)


@pytest.mark.parametrize(
    ("header", "values", "expected_kind"),
    [
        ("Overall, I rate this course", (1, 2, 3, 4, 5), "single_rating"),
        ("Gesamtnote der Veranstaltung", (1, 2, 3, 4, 5), "single_rating"),
        ("The pace is (1 too slow, 5 too fast)", (2, 3, 3, 4, 3), "bipolar"),
        ("Das Tempo ist", ("zu langsam", "genau richtig", "zu schnell"), "bipolar"),
        ("The pace was", ("too slow", "about right", "about right"), "choice"),
        ("Workload in hours per week", (0, 2, 3.5, 8, 12), "number"),
        ("Wie viele Stunden pro Woche haben Sie gearbeitet?", (1, 2, 3), "number"),
        ("Preparation time", (10, 30, 45, 60, 90, 120), "number"),
        ("My prior interest was high.", (1, 2, 3, 4, 5), "background"),
        ("Geschlecht", ("w", "m", "d"), "background"),
        ("Which format do you prefer?", ("Online", "On campus", "Hybrid"), "choice"),
        ("Comments", ("", "", "Good."), "comment"),
        ("Comments", ("",), "comment"),
        ("Was hat Ihnen gefallen?", ("Alles", "", "Nichts"), "comment"),
        ("Tell us more", [f"I liked session number {number} most" for number in range(ROW_COUNT)], "comment"),
    ],
)
def test_column_gets_its_kind_and_all_its_answers_are_read(tmp_path, header, values, expected_kind):
    frame = make_export(BASE_ITEMS).assign(**{header: repeat_values(*values)})
    path = write_export(tmp_path, frame)
    mapping = recognise_path(path).mapping
    assert mapping.questions[header].kind == expected_kind
    imported = read_ratings(path, mapping)
    distributions = compute_question_distributions(imported.ratings, questions=mapping.questions)
    count = len(imported.comments) if expected_kind == "comment" else distributions[header].answer_count
    assert count == (frame[header] != "").sum()


def test_bipolar_labels_come_from_the_header_or_the_answers(tmp_path):
    columns = {"Pace (1 = too slow, 5 = too fast)": repeat_values(2, 3, 4)}
    columns["Difficulty"] = repeat_values("too hard", "just right", "too easy")
    questions = recognise_path(write_export(tmp_path, make_export(BASE_ITEMS).assign(**columns))).mapping.questions
    assert [questions[name].labels for name in columns] == [
        ["too slow", "", "", "", "too fast"],
        ["too easy", "just right", "too hard"],
    ]


@pytest.mark.parametrize(
    ("header", "pattern"),
    [
        ("E-Mail", "s{}@example.org"),
        ("Contact", "s{}@example.org"),
        ("Matrikelnummer", "70{}"),
        ("Who", "Ada Roth{}"),
        ("Your name (optional)", "ada {}"),
    ],
)
def test_identifying_column_is_left_out_with_a_reason(tmp_path, header, pattern):
    frame = make_export(BASE_ITEMS).assign(**{header: [pattern.format(index) for index in range(ROW_COUNT)]})
    recognition = recognise_path(write_export(tmp_path, frame))
    assert header not in recognition.mapping.columns
    assert "identify a rater" in recognition.questions[-1].exclusion


@pytest.mark.parametrize(
    ("headers", "expected_names"),
    [
        (["1.1 Clear", "1.2 Fair", "2.1 Useful", "2.2 Lively", "3.1 Good"], ["Question group 1", "Question group 2"]),
        (["1.1", "1.2", "2.1", "2.3", "3.1"], ["Question group 1", "Question group 2"]),
        (["G01Q01", "G01Q02", "G02Q03", "G02Q04", "G03Q05"], ["Question group G01", "Question group G02"]),
        (["Q3_1", "Q3_2", "Q4_1", "Q4_2", "Q5"], ["Question group Q3", "Question group Q4"]),
        (["structure_1", "structure_2", "rapport_1", "rapport_2", "overall"], ["structure", "rapport"]),
        (["Aufbau [klar]", "Aufbau [logisch]", "Klima [offen]", "Klima [fair]", "Gesamt"], ["Aufbau", "Klima"]),
    ],
)
def test_question_groups_become_scales(tmp_path, headers, expected_names):
    path = write_export(tmp_path, make_export(headers))
    expected = dict(zip(expected_names, (headers[:2], headers[2:4]), strict=True))
    for mapping in (recognise_path(path).mapping, preview(path).mapping_with_scales):
        assert (mapping.scales, mapping.questions[headers[4]].kind) == (expected, "single_rating")
    assert preview(path).mapping.scales == {}


@pytest.mark.parametrize("headers", [BASE_ITEMS, ["Q1", "Q2", "Q3"], ["item_1", "item_2"], ["1. Clear", "2. Fair"]])
def test_items_without_groups_form_one_named_scale(tmp_path, headers):
    path = write_export(tmp_path, make_export(headers))
    assert recognise_path(path).mapping.scales == {"Teaching quality": headers}
    with speaking("de"):
        assert propose_questionnaire(preview(path)).mapping.scales == {"Lehrqualität": headers}


def test_subject_follows_the_wording_and_defaults_to_the_teacher(tmp_path):
    expected = {STRUCTURE: "course", EXPLAINS: "teacher", "Die Dozentin ist fair.": "teacher", "Q9": "teacher"}
    questions = recognise_path(write_export(tmp_path, make_export(list(expected)))).mapping.questions
    assert {name: options.about for name, options in questions.items()} == expected


def test_rows_of_one_response_are_joined_and_only_equal_answers_are_about_the_course(tmp_path):
    first = make_export([STRUCTURE, GOALS, EXPLAINS]).assign(**{"Response ID": range(ROW_COUNT)}, Comments="Fine")
    second = first.assign(Teacher="U" + first.Teacher, **{GOALS: 6 - first[GOALS]}, Comments="")
    path = write_export(tmp_path, pd.concat([first, second]).sort_index())
    mapping = recognise_path(path).mapping
    assert [options.about for options in mapping.questions.values()] == ["course", "teacher", "teacher", "teacher"]
    imported = read_ratings(path, mapping)
    assert imported.report.sheets == ROW_COUNT
    assert {comment.targets for comment in imported.comments} == {(teacher,) for teacher in first.Teacher}


def test_course_columns_need_one_value_per_offering(tmp_path):
    frame = make_export(BASE_ITEMS).rename(columns={"Course": "Course code"})
    details = {"Course name": "Title of " + frame.Teacher, "Course type": "Lab", "Credits": 5}
    frame = frame.assign(**details, Programme=repeat_values("BSc", "MSc", "BA", "MA", "PhD"))
    mapping = recognise_path(write_export(tmp_path, frame[["Course name", *frame.columns.drop("Course name")]])).mapping
    assert (mapping.course, mapping.course_title, mapping.course_type) == ("Course code", "Course name", "Course type")
    assert (mapping.course_attributes, mapping.programme, mapping.questionnaire) == (["Credits"], None, "Lab")
    assert mapping.questions["Programme"].kind == "choice"


def test_direction_is_asked_unless_the_file_states_it(tmp_path):
    assert list_open_kinds(propose_questionnaire(preview(write_export(tmp_path, make_export(BASE_ITEMS))))) == [
        "direction"
    ]
    stated = make_export([f"{name} (1 = very good, 5 = very poor)" for name in ("Clarity", "Fairness")])
    recognition = propose_questionnaire(preview(write_export(tmp_path, stated)))
    assert (recognition.differences, recognition.mapping.low_is_best, recognition.mapping.reverse) == ([], True, [])


@pytest.mark.parametrize("has_words", [False, True])
def test_questionnaire_in_the_other_direction_keeps_its_best_answers_best(tmp_path, has_words):
    catalog = recognise_path(write_export(tmp_path, make_export(BASE_ITEMS)), direction="The lowest").catalog
    frame = make_export(["Safe equipment", "Helpful staff"])
    words = dict(enumerate(["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"], start=1))
    path = write_export(tmp_path, frame.replace(words) if has_words else frame)
    ratings = read_ratings(path, recognise_path(path, catalog, direction="The highest").mapping).ratings
    assert {item.direction for item in ratings.items} == {-1}
    assert (ratings.answers == frame.iloc[:, 3:].to_numpy() - 1).all()


def test_edits_change_the_proposal(tmp_path):
    file = preview(write_export(tmp_path, make_export([*BASE_ITEMS, "Prior interest", "Noise"])))
    edits = {
        STRUCTURE: QuestionEdit(scale="Structure", about="teacher", is_negative=True),
        GOALS: QuestionEdit(kind="single_rating"),
        "Prior interest": QuestionEdit(is_covariate=True),
        "Noise": QuestionEdit(kind="left_out"),
    }
    answers = QuestionnaireAnswers(names={propose_questionnaire(file).key: "Standard"}, questions=edits)
    recognition = propose_questionnaire(file, answers=answers)
    mapping = recognition.mapping
    assert mapping.scales == {"Structure": [STRUCTURE], "Teaching quality": BASE_ITEMS[2:]}
    assert (mapping.questionnaire, mapping.reverse, mapping.covariates) == ("Standard", [STRUCTURE], ["Prior interest"])
    assert (mapping.items, mapping.questions[STRUCTURE].about) == (BASE_ITEMS, "teacher")
    recognition.catalog.low_is_best = False
    later = recognise_file(file, recognition.catalog)
    assert (later.differences, later.mapping.columns, later.mapping.reverse) == ([], mapping.columns, [STRUCTURE])


def test_unrecognised_target_column_is_asked_for(tmp_path):
    path = write_export(tmp_path, make_export(BASE_ITEMS).rename(columns={"Teacher": "Who"}))
    assert recognise_path(path).mapping is None
    first = recognise_path(path, target="Who")
    assert (first.mapping.target, list(first.mapping.questions)) == (["Who"], BASE_ITEMS)
    assert recognise_path(path, first.catalog).differences == []


def test_file_without_items_has_a_problem(tmp_path):
    recognition = recognise_path(write_export(tmp_path, make_export(["x"]).assign(x="", Comments="Fine")))
    assert (recognition.mapping, "No column holds ratings" in recognition.problem) == (None, True)


def test_faculty_case_has_three_questionnaires_with_shared_questions(shared):
    catalog, asked = Catalog(), {}
    for path in sorted((shared / "cases/faculty").glob("term*.csv")):
        recognition = recognise_path(path, catalog, direction="The lowest")
        catalog, asked[path.stem] = recognition.catalog, [difference.key for difference in recognition.differences]
    assert asked == {name: ["direction"] if name.startswith("term1") else [] for name in asked}
    sizes = {entry.name: [len(version.questions) for version in entry.versions] for entry in catalog.questionnaires}
    assert (sizes, len(catalog.questions)) == ({"Lecture": [13], "Seminar": [13], "Team teaching": [11]}, 15)
    assert [question.kind for question in catalog.questions.values() if question.kind != "scale_item"] == [
        *("single_rating", "bipolar", "number", "background", "comment")
    ]


@pytest.mark.slow
def test_simulated_faculty_gets_its_five_scales(shared, tmp_path):
    path = tmp_path / "faculty.csv"
    subprocess.run([sys.executable, shared / "simulate_faculty.py", path, "--teachers", "30"], check=True)
    assert recognise_path(path).mapping.scales == json.loads(path.with_suffix(".mapping.json").read_text())["scales"]


def test_answers_that_begin_after_the_leading_rows_are_proposed(tmp_path):
    seminar = make_export(["Lively debate", "Fair grading"]).assign(**{"Hours per week": 3})
    path = write_export(tmp_path, pd.concat([*[make_export(BASE_ITEMS)] * 3, seminar]).convert_dtypes())
    mapping = recognise_path(path).mapping
    assert (mapping.items[4:], mapping.questions["Hours per week"].kind) == (
        ["Lively debate", "Fair grading"],
        "number",
    )
