"""Evaluations of changed data: what must not affect the results, and the designs that offices have."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from raterlens import evaluate
from raterlens.analysis import evaluation_steps
from raterlens.data import Comment
from raterlens.evaluation import EVALUATION_EXPORTS, EvaluationOptions
from tests.evaluation.faculty import CIRCUMSTANCES, ITEMS, SCALES, TERMS, evaluate_sheets, read_sheets, simulate_faculty

pytestmark = pytest.mark.slow

SHEETS = simulate_faculty().sheets
TERM = TERMS[2]
TEACHING = {"teaching": SCALES["teaching"]}
TEAM_COURSE = "C048"  # of T000 and T001


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    return evaluate_sheets(SHEETS, tmp_path_factory.mktemp("baseline"), TEACHING, removed_circumstances=CIRCUMSTANCES)


def list_codes(evaluation, scale="teaching") -> list[str]:
    return [note.code for note in evaluation.summary.get_scale(scale).notes]


def test_later_terms_change_nothing(baseline, tmp_path):
    later = simulate_faculty(seed=2, teacher_count=30, term_count=1).sheets
    later = later.assign(term=TERMS[3], compulsory="at times", type="Lab", teacher="A" + later["teacher"])
    sheets = pd.concat([later, SHEETS])
    evaluation = evaluate_sheets(sheets, tmp_path, TEACHING, removed_circumstances=CIRCUMSTANCES, term=TERM.upper())
    for name in EVALUATION_EXPORTS:
        assert evaluation.read_file(name) == baseline.read_file(name)
    assert evaluation.ratings.terms_in_time_order == TERMS[:3]


def test_window_has_five_earlier_terms(tmp_path):
    sheets = simulate_faculty(teacher_count=8, term_count=7).sheets
    evaluation = evaluate_sheets(sheets, tmp_path, TEACHING)
    assert evaluation.summary.terms == TERMS[1:]
    assert set(evaluation.teacher_scores["term"]) == {None, *TERMS[1:]}
    assert evaluation.ratings.size == (sheets["term"] != TERMS[0]).sum()


def test_small_cells_change_no_other_figure(baseline, tmp_path):
    small = SHEETS.head(4).assign(clear=1, responsive=1, size=900, compulsory="unknown", sheet=range(4))
    added = [small.assign(term=term, course="A1", teacher=name) for term in TERMS[1:3] for name in ("A", "T005")]
    added = [part.assign(course=part["course"] + part["teacher"]) for part in added]
    evaluation = evaluate_sheets(pd.concat([*added, SHEETS]), tmp_path, TEACHING, removed_circumstances=CIRCUMSTANCES)
    assert evaluation.read_file("teacher_scores.csv") == baseline.read_file("teacher_scores.csv")
    lines, earlier_lines = (set(each.read_file("course_scores.csv").splitlines()) for each in (evaluation, baseline))
    assert earlier_lines < lines
    assert [b"few_raters" in line for line in lines - earlier_lines] == [True, True]


def test_low_is_best_mirrors_means_but_not_scores(baseline, tmp_path):
    sheets = SHEETS.assign(**{item: 6 - SHEETS[item] for item in ITEMS})
    mirrored = evaluate_sheets(sheets, tmp_path, TEACHING, {"low_is_best": True}, removed_circumstances=CIRCUMSTANCES)
    assert mirrored.summary.scales[0].direction == -1
    actual, expected = mirrored.offering_scores, baseline.offering_scores
    for columns, values in (
        (["score", "lower", "p_above_similar", "p_above_previous"],) * 2,
        (["raw_mean", "adjusted_lower", "similar_mean"], 6 - expected[["raw_mean", "adjusted_upper", "similar_mean"]]),
        (["circumstances", "previous_difference"], -expected[["circumstances", "previous_difference"]]),
    ):
        np.testing.assert_allclose(actual[columns], expected[values] if values is columns else values, atol=2e-3)
    np.testing.assert_allclose(mirrored.compute_probability_worse(2), baseline.compute_probability_worse(4), atol=2e-3)


def test_first_term_has_scores_and_says_so(tmp_path):
    evaluation = evaluate_sheets(SHEETS, tmp_path, TEACHING, term=TERMS[0])
    assert "evaluation_single_term" in list_codes(evaluation)
    assert evaluation.teacher_scores["score"].notna().all()
    assert set(evaluation.teacher_scores["term"]) == {None, TERMS[0]}
    assert evaluation.offering_scores["previous_term"].isna().all()


def test_new_teacher_who_takes_over_a_course(tmp_path):
    is_taken_over = (SHEETS["course"] == "C002") & (SHEETS["term"] == TERM)
    evaluation = evaluate_sheets(SHEETS.assign(teacher=SHEETS["teacher"].mask(is_taken_over, "N")), tmp_path, TEACHING)
    row = evaluation.offering_scores.set_index("target").loc["N"]
    assert (row["previous_targets"], row["previous_is_own"], row["is_inseparable"]) == (("T001",), False, False)
    long_run = evaluation.teacher_scores.query("term.isna()").set_index("target").eval("upper - lower")
    assert long_run["N"] > long_run["T001"]


def test_teachers_with_one_course_each_are_inseparable_from_it(tmp_path):
    sheets = SHEETS[SHEETS["course"].isin([f"C{number:03d}" for number in range(0, 48, 2)])]
    evaluation = evaluate_sheets(sheets, tmp_path, TEACHING)
    assert "evaluation_inseparable" in list_codes(evaluation)
    assert evaluation.teacher_scores["is_inseparable"].all()
    assert evaluation.summary.scales[0].fit.reliability > 0.5


def test_teacher_with_one_exclusive_course_is_flagged(baseline):
    used = SHEETS[SHEETS.groupby(["teacher", "course", "term"])["sheet"].transform("size") >= 5]
    expected = used.groupby("teacher")["course"].nunique() == 1
    flags = baseline.teacher_scores.query("term.isna()").set_index("target")["is_inseparable"]
    assert flags.to_dict() == expected.to_dict()
    assert "evaluation_some_inseparable" in list_codes(baseline)


def test_mixed_scale_never_shows_a_colleagues_block(tmp_path):
    is_colleague = (SHEETS["course"] == TEAM_COURSE) & (SHEETS["teacher"] == "T001") & (SHEETS["term"] == TERM)
    items = [*SCALES["teaching"], *SCALES["content"]]
    sheets = SHEETS.assign(**{item: SHEETS[item].mask(is_colleague, 1) for item in SCALES["teaching"]})
    evaluation = evaluate_sheets(sheets, tmp_path, {"all": items})
    rows = evaluation.offering_scores.query("course == @TEAM_COURSE").set_index("target")
    for teacher, block in sheets.query("course == @TEAM_COURSE and term == @TERM").groupby("teacher"):
        assert rows.loc[teacher, "raw_mean"] == pytest.approx(np.nanmean(block[items].astype(float)))
        assert rows.loc[teacher, "ratings"] == len(block)
        assert rows.loc[teacher, "adjusted_mean"] == pytest.approx(rows.loc[teacher, "raw_mean"], abs=0.4)
    assert set(rows["team_part"]) == {"block_and_course"}
    assert "evaluation_mixed_team_scale" in list_codes(evaluation, "all")
    assert set(evaluation.teacher_scores["target"]) <= set(SHEETS["teacher"])


def test_question_that_only_lectures_have_does_not_count_against_them(tmp_path):
    sheets = SHEETS.assign(legible=(SHEETS["legible"] - 2).clip(1))
    evaluation = evaluate_sheets(sheets, tmp_path, {"all": ["clear", "responsive", "legible"]})
    scores = evaluation.offering_scores.join(evaluation.offerings["course_type"], on="offering")
    parts = scores.dropna(subset="ratings").groupby("course_type")["which_questions"]
    assert parts.max()["Seminar"] < -0.1 < 0.1 < parts.min()["Lecture"]


def test_small_group_is_widened_only_for_its_offering(tmp_path):
    sheets = SHEETS.assign(type=SHEETS["type"].mask(SHEETS["course"] == TEAM_COURSE, "Lab"))
    scores = evaluate_sheets(sheets, tmp_path, TEACHING).offering_scores.query("target == 'T001'")
    assert len(scores) > 1
    is_lab = scores["course"] == TEAM_COURSE
    assert scores["similar_group"].tolist() == ["department" if each else "type_and_department" for each in is_lab]
    assert scores["similar_is_widened"].tolist() == is_lab.tolist()


def test_three_teachers_have_no_comparison_group(tmp_path):
    evaluation = evaluate_sheets(SHEETS.query("teacher in ('T000', 'T001', 'T004')"), tmp_path, TEACHING)
    assert evaluation.offering_scores["adjusted_mean"].notna().any()
    assert evaluation.offering_scores[["similar_group", "similar_mean", "p_above_similar"]].isna().all(axis=None)


def test_ratings_without_terms_and_courses_have_one_offering_per_teacher(tmp_path):
    mapping = dict.fromkeys(("term", "course", "response_id", "enrolment", "course_type")) | {"course_attributes": []}
    evaluation = evaluate_sheets(SHEETS, tmp_path, TEACHING, mapping)
    for table in (evaluation.offering_scores, evaluation.teacher_scores):
        assert table["target"].tolist() == sorted(set(SHEETS["teacher"]))
        assert table["term"].isna().all()
    assert "evaluation_inseparable" in list_codes(evaluation)


def test_unusable_circumstances_are_left_out_with_a_note(tmp_path):
    sheets = SHEETS.assign(constant="x", copy=SHEETS["compulsory"], interest=SHEETS["interest"].head(3))
    removed = ("compulsory", "constant", "copy", "interest")
    mapping = {"course_attributes": list(removed[:3])}
    scale = evaluate_sheets(sheets, tmp_path, TEACHING, mapping, removed_circumstances=removed).summary.scales[0]
    assert scale.removed_circumstances == ["compulsory"]
    assert {note.circumstance: note.code for note in scale.notes if note.code.startswith("circumstance")} == {
        "constant": "circumstance_constant",
        "copy": "circumstance_collinear",
        "interest": "circumstance_missing",
    }


def test_scale_without_a_fit_keeps_raw_figures_and_stops_no_other(tmp_path, monkeypatch):
    score_scale = evaluation_steps.score_scale
    monkeypatch.setattr(
        evaluation_steps,
        "score_scale",
        lambda data, *rest: score_scale(data, *rest) if data.scale.name == "good" else 0,
    )
    sheets = SHEETS.assign(learning=SHEETS["learning"].where(SHEETS["sheet"] < 3))
    sheets["structure"] = sheets["structure"].where(sheets["teacher"] == "T004")
    scales = {"good": ["clear"], "crash": ["responsive"], "few": ["learning"], "one": ["structure"]}
    evaluation = evaluate_sheets(sheets, tmp_path, scales)
    assert {scale.name: scale.failure and scale.failure.code for scale in evaluation.summary.scales} == {
        "good": None,
        "crash": "evaluation_step_failed",
        "few": "evaluation_all_withheld",
        "one": "single_target",
    }
    counts = evaluation.offering_scores.groupby("scale")[["raw_mean", "adjusted_mean"]].count() > 0
    assert counts.loc[list(scales)].to_numpy().tolist() == [[True, True], [True, False], [False, False], [True, False]]


def test_too_few_data_are_handed_over_to_stan(tmp_path):
    sheets = SHEETS.query("teacher in ('T000', 'T001', 'T004') and term == @TERM and sheet < 6")
    evaluation = evaluate_sheets(sheets, tmp_path, TEACHING, engine="auto")
    scale = evaluation.summary.scales[0]
    assert (scale.engine, scale.failure, scale.accuracy.failures[0]) == ("stan", None, "few_data")
    assert "evaluation_handed_over" in list_codes(evaluation)
    assert evaluation.teacher_scores.eval("adjusted_lower < adjusted_mean < adjusted_upper").all()


def test_all_withheld_replaces_earlier_results_and_keeps_the_terms_comments(tmp_path):
    comments = [Comment("Comments", term, 1, term, "C000", ("T000",)) for term in TERMS[:3]]
    data = replace(read_sheets(SHEETS), comments=comments)
    for term in TERMS[:2]:
        evaluation = evaluate(data, tmp_path, EvaluationOptions(term=term, minimum_raters=1000))
    assert evaluation.comments == comments[1:2]
    assert pd.read_csv(tmp_path / "teacher_scores.csv").empty
    assert pd.read_csv(tmp_path / "course_scores.csv")["withheld"].notna().all()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["course_scores.csv", "evaluation", "teacher_scores.csv"]
