"""Tests of reading and counting bipolar, choice, number and background questions."""

import numpy as np
import pandas as pd
import pytest

from raterlens.analysis import ModelInput, Options
from raterlens.data import (
    ImportFailed,
    Mapping,
    check_design,
    compute_question_distributions,
    find_identifying_covariates,
    format_bad_cells,
    ratings_from_frame,
    read_ratings,
    select_items,
)
from raterlens.errors import InputError
from raterlens.reliability import classical_analysis
from tests.data.samples import ITEMS, make_sheets, to_plain_dict, write_frame

KINDS = {"pace": "bipolar", "room": "choice", "hours": "number", "interest": "background", "remark": "comment"}
QUESTIONS = {name: {"kind": kind} for name, kind in KINDS.items()}
WIDE = Mapping(target="teacher", items=ITEMS, questions=QUESTIONS)
LONG = Mapping(target="teacher", response_id="id", item_column="variable", score_column="value", questions=QUESTIONS)


def make_questionnaire(seed=0):
    """Return sheets with every kind of question. A fifth of the cells are blank, and some rows answer no item."""
    rng = np.random.default_rng(seed)
    frame = make_sheets(seed).drop(columns="student")
    size = len(frame)
    frame = frame.assign(
        pace=rng.integers(1, 6, size),
        room=rng.choice(["Hall", "Lab", "Online"], size),
        hours=rng.integers(0, 25, size) / 2,
        interest=rng.integers(1, 6, size),
        remark=rng.choice(["Fine", "Too fast; sorry", "3"], size),
    ).astype(object)
    is_blank = rng.random(frame.shape) < 0.2
    is_blank[:, 0], is_blank[5::7, 1:4], is_blank[5::7, -1] = False, True, False
    return frame.mask(is_blank).assign(id=range(size))


def assert_distributions_match(distributions, frame):
    for name in [*ITEMS, "pace", "interest", "hours"]:
        values, actual = frame[name].dropna().astype(float), distributions[name]
        assert actual.answer_count == len(values)
        assert (actual.mean, actual.standard_deviation) == pytest.approx((values.mean(), values.std()))
        if name == "hours":
            assert list(vars(actual.summary).values()) == pytest.approx(list(values.quantile([0, 0.25, 0.5, 0.75, 1])))
        else:
            assert {n: c for n, c in zip(actual.numbers, actual.counts, strict=True) if c} == dict(
                values.value_counts()
            )
    room = distributions["room"]
    assert {a: c for a, c in zip(room.labels, room.counts, strict=True) if c} == dict(frame.room.value_counts())


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("layout", ["wide", "long", "long with columns"])
def test_distributions_match_pandas(tmp_path, seed, layout):
    frame = make_questionnaire(seed)
    columns = ["teacher", "id", *(["hours", "remark"] if layout == "long with columns" else [])]
    table = frame if layout == "wide" else frame.melt(columns).sort_values("id", kind="stable")
    mapping = WIDE if layout == "wide" else LONG
    imported = read_ratings(write_frame(tmp_path, table), mapping)
    ratings = imported.ratings
    assert imported.report.sheets == ratings.count_sheets() == len(frame)
    assert [comment.text for comment in imported.comments] == list(frame.remark.dropna())
    assert_distributions_match(compute_question_distributions(ratings, None, mapping.questions), frame)
    is_selected = ratings.target.codes < 2
    subset = compute_question_distributions(ratings, is_selected, mapping.questions)
    assert_distributions_match(subset, frame[frame.teacher < "T2"])


@pytest.mark.parametrize(("low_is_best", "best"), [(False, ["highest", "lowest"]), (True, ["lowest", "highest"])])
def test_reversed_item_is_counted_in_the_numbers_of_the_file(low_is_best, best):
    frame = make_sheets().assign(Q2=lambda sheets: 6 - sheets.Q2)
    mapping = Mapping(target="teacher", items=ITEMS, reverse=["Q2"], low_is_best=low_is_best, scale_range=(1, 5))
    distributions = compute_question_distributions(ratings_from_frame(frame, mapping).ratings)
    assert [distributions[name].best for name in ("Q1", "Q2")] == best
    for name in ITEMS:
        assert list(distributions[name].counts) == [(frame[name] == number).sum() for number in range(1, 6)]


def test_empty_subset_has_no_answers():
    ratings = ratings_from_frame(make_questionnaire(), WIDE).ratings
    distributions = compute_question_distributions(ratings, np.zeros(ratings.size, bool), WIDE.questions)
    assert {(entry.answer_count, entry.mean) for entry in distributions.values()} == {(0, None)}


def test_sheets_without_a_scored_answer_reach_no_model():
    frame = make_questionnaire()
    ratings = ratings_from_frame(frame, WIDE).ratings
    plain = ratings_from_frame(frame, Mapping(target="teacher", items=ITEMS)).ratings
    assert ratings.size > plain.size
    for scored in (select_items(ratings, ITEMS), ModelInput.from_options(ratings, Options()).ratings):
        assert (to_plain_dict(scored), scored.unscored) == (to_plain_dict(plain), ())
    assert check_design(ratings) == check_design(plain)
    assert classical_analysis(ratings) == classical_analysis(plain)


@pytest.mark.parametrize(
    ("name", "text"), [("pace", "9"), ("pace", "2.5"), ("pace", "fast"), ("hours", "lots"), ("interest", "99")]
)
def test_bad_cell_is_listed_and_can_be_read_as_missing(name, text):
    frame = make_questionnaire()
    frame.loc[[3, 10], name] = text
    with pytest.raises(ImportFailed) as failure:
        ratings_from_frame(frame, WIDE)
    [problem] = failure.value.problems
    assert [(cell.row, cell.column, cell.value) for cell in problem.cells] == [(5, name, text), (12, name, text)]
    assert format_bad_cells([problem]).count(b"\n") == 3
    ratings = ratings_from_frame(frame, WIDE.changed(problem.question.choices[0].change)).ratings
    frame.loc[[3, 10], name] = None
    assert_distributions_match(compute_question_distributions(ratings, None, WIDE.questions), frame)


def test_bipolar_question_may_have_a_wider_range_than_the_items():
    frame = make_questionnaire()
    frame.loc[3, "pace"] = 7
    with pytest.raises(ImportFailed) as failure:
        ratings_from_frame(frame, WIDE)
    mapping = WIDE.changed(failure.value.problems[0].question.choices[1].change)
    pace = compute_question_distributions(ratings_from_frame(frame, mapping).ratings, None, mapping.questions)["pace"]
    assert (pace.kind, pace.numbers, pace.counts[-2:]) == ("bipolar", (1, 2, 3, 4, 5, 6, 7), (0, 1))


def test_labelled_answers_are_read_by_label_or_number():
    frame = make_sheets().assign(pace=["Too slow", "2", "just right", "3 - Too fast", "n/a", "-"] * 10)
    frame = frame.assign(room=["1", "2", "lab", "Lab", "Don't know", ""] * 10)
    questions = {
        "pace": {"kind": "bipolar", "labels": ["Too slow", "Just right", "Too fast"]},
        "room": {"kind": "choice", "labels": ["Hall", "Lab", "Online", "Don't know"]},
    }
    mapping = Mapping(target="teacher", items=ITEMS, questions=questions)
    actual = compute_question_distributions(ratings_from_frame(frame, mapping).ratings, None, mapping.questions)
    assert (actual["pace"].counts, actual["room"].counts) == ((10, 20, 10), (10, 30, 0, 10))
    assert actual["room"].labels == ("Hall", "Lab", "Online", "Don't know")


def test_no_answer_code_zero_is_a_valid_number():
    frame = make_sheets().assign(pace=[0, 3] * 30, hours=[0, 9, -99] * 20, interest=[0, 2] * 30, room=[0, 1] * 30)
    mapping = WIDE.changed({"missing": ["0", "-99"], "covariates": ["interest"]})
    imported = ratings_from_frame(frame.assign(remark=0), mapping)
    summaries = imported.report.unscored
    assert [summaries[name].missing for name in ("pace", "room", "interest", "hours")] == [30, 30, 30, 20]
    assert (summaries["hours"].mean, imported.comments) == (4.5, ())
    assert imported.report.covariates["interest"] == summaries["interest"]


def test_choice_with_too_many_answers_is_rejected_without_quoting_them():
    with pytest.raises(ImportFailed, match="60 different answers") as failure:
        ratings_from_frame(make_questionnaire().assign(room=[f"secret {n}" for n in range(60)]), WIDE)
    assert "secret" not in str(failure.value)


def test_number_question_that_identifies_raters_is_reported():
    frame = make_sheets().assign(hours=lambda sheets: sheets.student.str[1:].astype(int) + 4_000_100)
    mapping = Mapping(target="teacher", rater="student", items=ITEMS, questions={"hours": {"kind": "number"}})
    assert len(find_identifying_covariates(ratings_from_frame(frame, mapping).ratings)) == 1


@pytest.mark.parametrize(
    "change",
    [
        {"questions": {"Q1": {"kind": "bipolar"}}},
        {"questions": {"teacher": {"kind": "choice"}}},
        {"covariates": ["Remark"]},
        {"course_attributes": ["remark"]},
        {"scales": {"all": ["Q1", "pace"]}},
    ],
)
def test_question_with_a_second_role_is_rejected(change):
    with pytest.raises(InputError, match="used twice"):
        WIDE.changed(change)


@pytest.mark.parametrize("mapping", [WIDE, LONG])
def test_only_a_saved_mapping_tolerates_an_absent_question(mapping):
    frame = make_questionnaire().drop(columns="pace")
    table = frame if mapping is WIDE else frame.melt(["teacher", "id"])
    with pytest.raises(ImportFailed, match=r"There is no (column|item) 'pace'"):
        ratings_from_frame(table, mapping)
    report = ratings_from_frame(table, mapping.changed({"is_saved": True})).report
    assert list(report.unscored) == ["room", "hours", "interest"]


def test_swapped_headers_are_read_as_their_questions():
    frame = make_questionnaire()
    swapped = frame.rename(columns={"pace": "hours", "hours": "pace", "remark": "note"})
    mapping = WIDE.changed({"merged_columns": {"pace": ["hours"], "hours": ["pace"], "remark": ["note"]}})
    imported = ratings_from_frame(swapped, mapping)
    assert_distributions_match(compute_question_distributions(imported.ratings, None, WIDE.questions), frame)
    assert imported.report.comments == {"remark": frame.remark.count()}


@pytest.mark.parametrize("term", [1, 2, 3])
@pytest.mark.parametrize("questionnaire", ["lecture", "seminar", "team"])
def test_faculty_counts_and_means_match_pandas(shared, term, questionnaire):
    path = shared / f"cases/faculty/term{term}_{questionnaire}.csv"
    frame = pd.read_csv(path, sep=";", encoding="cp1252")
    *items, pace, hours, interest, comment = frame.columns[14:]
    kinds = {pace: "bipolar", hours: "number", interest: "background", comment: "comment"}
    questions = {name: {"kind": kind} for name, kind in kinds.items()}
    mapping = Mapping(target=["Vorname", "Nachname"], course="Kennung", items=items, questions=questions)
    imported = read_ratings(path, mapping.changed({"low_is_best": True}))
    answers = frame.melt([], [*items, pace, hours, interest])
    answers = answers[(answers.value > 0) | (answers.variable == hours)]
    expected = answers.groupby(answers.variable.str.replace(r"^\[Teacher \d\] ", "", regex=True)).value
    actual = compute_question_distributions(imported.ratings, None, mapping.questions)
    assert {name: entry.answer_count for name, entry in actual.items()} == dict(expected.count())
    assert {name: entry.mean for name, entry in actual.items()} == pytest.approx(dict(expected.mean()))
    assert ([entry.text for entry in imported.comments], imported.report.sheets) == (
        list(frame[comment].dropna()),
        len(frame),
    )
