"""The tables of one evaluation, against an independent computation and the simulated truth."""

import numpy as np
import pandas as pd
import pytest

from raterlens.evaluation import open_evaluation
from tests.evaluation.faculty import (
    CIRCUMSTANCES,
    COURSE_QUESTIONS,
    SCALES,
    TERMS,
    evaluate_sheets,
    simulate_faculty,
)

pytestmark = pytest.mark.slow

FACULTY = simulate_faculty(teacher_count=150, team_count=6)
TERM, MINIMUM = TERMS[2], 5
ALL_SCALES = SCALES | {"overall": ["overall"]}
BLOCK = ["target", "course", "term"]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    path = tmp_path_factory.mktemp("evaluation")
    evaluate_sheets(FACULTY.sheets, path, removed_circumstances=CIRCUMSTANCES)
    return path


@pytest.fixture(scope="module")
def evaluation(directory):
    return open_evaluation(directory)


def list_answers() -> pd.DataFrame:
    """Return a row per answer, with its scale and whether its cell reaches the minimum."""
    sheets = FACULTY.sheets.rename(columns={"teacher": "target"})
    sheets["is_team"] = sheets.groupby(["course", "term"])["target"].transform("nunique") > 1
    scales = {item: scale for scale, items in ALL_SCALES.items() for item in items}
    answers = sheets.melt([*BLOCK, "sheet", "is_team"], list(scales), "item").dropna().astype({"value": float})
    is_used = answers.groupby([*BLOCK, "item"])["value"].transform("size") >= MINIMUM
    return answers.assign(scale=answers["item"].map(scales), is_used=is_used)


def test_course_scores_match_pandas(directory):
    actual = pd.read_csv(directory / "course_scores.csv")
    assert list(actual)[:10] == [
        *("target", "course", "term", "scale", "ratings", "raw_mean"),
        *("adjusted_mean", "adjusted_lower", "adjusted_upper", "withheld"),
    ]
    answers, keys = list_answers().query("term == @TERM"), [*BLOCK, "scale"]
    used = answers.query("is_used").groupby(keys).agg(ratings=("sheet", "nunique"), raw_mean=("value", "mean"))
    expected = used.reindex(answers.groupby(keys).size().index)
    actual = actual.set_index(keys).sort_index()
    pd.testing.assert_frame_equal(actual[["ratings", "raw_mean"]], expected, check_dtype=False, check_index_type=False)
    is_withheld = expected["ratings"].isna().to_numpy()
    assert 20 < is_withheld.sum() < len(expected) / 3
    assert (actual["withheld"].notna() == is_withheld).all()
    assert actual[is_withheld].select_dtypes("number").isna().all(axis=None)
    assert actual[~is_withheld].eval("1 < adjusted_lower < adjusted_mean < adjusted_upper < 5").all()


def test_teacher_scores_match_pandas_and_omit_the_course_questions_of_teams(directory):
    actual = pd.read_csv(directory / "teacher_scores.csv").fillna({"term": ""})
    assert list(actual)[:11] == [
        *("target", "term", "scale", "ratings", "raw_mean", "adjusted_mean", "adjusted_lower", "adjusted_upper"),
        *("score", "lower", "upper"),
    ]
    answers, keys = list_answers().query("is_used"), ["target", "term", "scale"]
    answers = answers[~(answers["is_team"] & answers["item"].isin(COURSE_QUESTIONS))]
    answers["sheet"] = answers.groupby([*BLOCK, "sheet"]).ngroup()
    groups = pd.concat([answers.query("term == @TERM"), answers.assign(term="")]).groupby(keys)
    expected = groups.agg(ratings=("sheet", "nunique"), raw_mean=("value", "mean"))
    actual = actual.set_index(keys).sort_index()
    pd.testing.assert_frame_equal(actual[["ratings", "raw_mean"]], expected, check_index_type=False)
    assert actual.eval("lower < score < upper").all()


def test_scores_recover_the_truth_and_reliability_is_the_squared_correlation(evaluation):
    scores = evaluation.teacher_scores.merge(FACULTY.truth).query("term == @TERM")
    gaps = []
    for scale in evaluation.summary.scales:
        rows = scores[scores["scale"] == scale.name]
        squared_correlation = rows["score"].corr(rows["truth"]) ** 2
        assert squared_correlation > rows["raw_mean"].corr(rows["truth"]) ** 2 + 0.05
        gaps.append(scale.fit.reliability - squared_correlation)
    # The standard error of a squared correlation of 0.7 among 140 teachers is 0.045.
    assert abs(np.mean(gaps)) < 0.09
    centred = scores["truth"] - scores["truth"].mean() + scores["score"].mean()
    assert 0.83 < centred.between(scores["lower"], scores["upper"]).mean() < 0.97


def test_circumstance_effects_recover_the_truth(evaluation):
    effects = {each.circumstance: each for each in evaluation.summary.get_scale("teaching").fit.circumstance_effects}
    assert (effects["compulsory"].level, effects["compulsory"].reference_level) == ("yes", "no")
    for name, truth in {"enrolment": -0.4 * np.log(2), "compulsory": -0.6, "interest": 0.3}.items():
        assert abs(effects[name].estimate.mean - truth) < 3 * effects[name].estimate.sd


def test_adjusted_means_agree_with_raw_means_on_average(evaluation):
    for scale in evaluation.summary.scales:
        assert scale.fit.adjusted_mean == pytest.approx(scale.raw_mean, abs=0.04)


def test_adjustments_name_their_reason(evaluation):
    scores = evaluation.offering_scores.query("scale == 'teaching'").dropna(subset="ratings")
    parts = evaluation.circumstance_parts.query("scale == 'teaching'")
    parts = parts.pivot(index=["offering", "target"], columns="circumstance", values="part").add_prefix("part_")
    table = scores.join(parts, on=["offering", "target"]).join(evaluation.offerings["enrolment"], on="offering")
    assert np.allclose(table.filter(like="part_").sum(axis=1), table["circumstances"])
    assert table["part_enrolment"].corr(np.log(table["enrolment"])) > 0.9
    is_compulsory = table["course"].isin(FACULTY.sheets.query("compulsory == 'yes'")["course"])
    assert ((table["part_compulsory"] > 0) == is_compulsory).all()
    # With many answers, the circumstances are nearly the whole adjustment.
    large = table.query("ratings >= 25")
    assert large["pooling"].abs().mean() < 0.5 * large["circumstances"].abs().mean()


def test_scale_that_only_lectures_have_lists_no_seminar(evaluation):
    types = evaluation.offering_scores.join(evaluation.offerings["course_type"], on="offering")
    assert types.groupby("scale")["course_type"].agg(set)["slides"] == {"Lecture"}


def test_single_overall_question_is_the_lead_scale(evaluation):
    summary = evaluation.summary
    assert [scale.name for scale in summary.scales] == list(ALL_SCALES)
    assert summary.get_scale(summary.lead_scale).title == "Overall, the course is good."


def test_team_shares_its_course_figures_but_not_its_blocks(evaluation):
    teams = evaluation.offering_scores.dropna(subset="team_part")
    distinct = teams.groupby(["team_part", "scale", "offering"])["adjusted_mean"].agg(["size", "nunique"])
    assert distinct.loc["block"].to_numpy().tolist() == [[2, 2]] * 6
    assert (distinct.loc["course"] == [2, 1]).all(axis=None)


def test_similar_offerings_match_pandas(evaluation):
    details = evaluation.offerings[["course_type", "department", "targets"]]
    scores = evaluation.offering_scores.query("scale == 'teaching'").join(details, on="offering")
    for row in scores.dropna(subset="ratings").head(20).itertuples():
        group = scores.dropna(subset="ratings")
        group = group.assign(weight=1 / group.groupby("offering")["target"].transform("size"))
        group = group[group["target"] != row.target]
        group = group[(group["course_type"] == row.course_type) & (group["department"] == row.department)]
        assert (row.similar_group, row.similar_is_widened) == ("type_and_department", False)
        other_teachers = set(group["target"]) - set(row.targets)
        assert (row.similar_teachers, row.similar_offerings) == (len(other_teachers), group["offering"].nunique())
        assert row.similar_mean == pytest.approx(np.average(group["adjusted_mean"], weights=group["weight"]), abs=1e-4)
        assert row.similar_difference == pytest.approx(row.adjusted_mean - row.similar_mean, abs=1e-4)


def test_last_run_is_the_latest_earlier_term_with_a_figure(evaluation):
    earlier = list_answers().query("is_used and scale == 'teaching' and term != @TERM")
    expected = earlier.groupby("course")["term"].agg(lambda terms: max(terms, key=TERMS.index))
    scores = evaluation.offering_scores.query("scale == 'teaching'").dropna(subset="ratings")
    assert scores["previous_term"].fillna("").tolist() == scores["course"].map(expected).fillna("").tolist()
    assert (scores["previous_is_own"] == scores["previous_mean"].notna()).all()
    assert scores["previous_term"].isna().any()


def test_probability_of_being_worse_agrees_with_the_interval(evaluation):
    scores = evaluation.offering_scores
    index = scores["adjusted_mean"].first_valid_index()
    for level, expected in ((scores["adjusted_lower"][index], 0.05), (scores["adjusted_upper"][index], 0.95)):
        assert evaluation.compute_probability_worse(level)[index] == pytest.approx(expected, abs=1e-3)
    assert np.nanmax(evaluation.compute_probability_worse(1)) == 0
    assert np.nanmin(evaluation.compute_probability_worse(5)) == 1
    assert (np.isnan(evaluation.compute_probability_worse()) == scores["withheld"].notna()).all()
