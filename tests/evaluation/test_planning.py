"""The choice of the term, of the circumstances' values and of the engine, on untidy data."""

import numpy as np
import pandas as pd
import pytest

from raterlens.analysis import EvaluationWorkspace, Outcome, evaluation_workspace, list_next_steps
from raterlens.errors import InputError
from raterlens.evaluation import EvaluationOptions
from raterlens.evaluation.planning import plan_scale
from raterlens.evaluation.scale_data import ScaleData
from raterlens.evaluation.window import Window, select_window_terms
from raterlens.inference.accuracy import AccuracyResult
from tests.evaluation.faculty import SCALES, TERMS, evaluate_sheets, read_sheets, simulate_faculty

SHEETS = simulate_faculty().sheets
TERM = TERMS[2]
COURSE_NUMBERS = SHEETS["course"].str[1:].astype(int)
IS_CHANGED = (SHEETS["course"] == "C048") & (SHEETS["term"] == TERM)


def select_scale(sheets: pd.DataFrame, circumstance: str) -> ScaleData:
    window = Window.select(read_sheets(sheets), EvaluationOptions(removed_circumstances=(circumstance,)))
    return ScaleData.select(window, window.scales[0])


@pytest.mark.parametrize("spelling", ["WS 2024/25", "Wintersemester 2024/2025", "ws 24/25"])
def test_term_is_found_by_another_spelling(spelling):
    terms = dict(zip(TERMS, ["SoSe 2024", "WS 24/25", "SoSe 2025"], strict=False))
    ratings = read_sheets(SHEETS.assign(term=SHEETS["term"].map(terms))).ratings
    assert select_window_terms(ratings, spelling) == ["SoSe 2024", "WS 24/25"]
    with pytest.raises(InputError, match="no term '2024'"):
        select_window_terms(ratings, "2024")


@pytest.mark.parametrize("text", ["tbd", "-", "#N/A"])
def test_attribute_with_decimal_commas_and_a_stray_text_is_numeric(text):
    hours = COURSE_NUMBERS / 4
    sheets = SHEETS.assign(compulsory=hours.astype(str).str.replace(".", ",").mask(IS_CHANGED, text))
    [covariate] = select_scale(sheets, "compulsory").window.covariates
    assert not covariate.levels
    np.testing.assert_array_equal(np.sort(covariate.values), np.sort(hours.mask(IS_CHANGED)))


def test_attribute_levels_ignore_case():
    sheets = SHEETS.assign(compulsory=SHEETS["compulsory"].mask(IS_CHANGED, SHEETS["compulsory"].str.upper()))
    [covariate] = select_scale(sheets, "compulsory").window.covariates
    assert covariate.levels == ("no", "yes")
    assert covariate.values.sum() == (SHEETS["compulsory"] == "yes").sum()


def test_few_numbers_beside_a_text_are_levels():
    sheets = SHEETS.assign(compulsory=(COURSE_NUMBERS % 3).astype(str).mask(IS_CHANGED, "3+"))
    assert select_scale(sheets, "compulsory").window.covariates[0].levels == ("0", "1", "2", "3+")


def test_only_the_outlier_of_a_circumstance_is_clipped():
    data = select_scale(SHEETS.assign(compulsory=(1 + COURSE_NUMBERS % 4).mask(IS_CHANGED, 999)), "compulsory")
    [stated], [fitted] = data.ratings.covariates, plan_scale(data, "scale").select_ratings(data).covariates
    assert stated.values.max() == 999
    np.testing.assert_array_equal(fitted.values, np.where(stated.values == 999, 4 + (4 - 1), stated.values))


def test_circumstance_that_the_evaluated_term_lacks_is_not_reported_as_removed():
    sheets = SHEETS.assign(size=SHEETS["size"].astype("Int64").mask(SHEETS["term"] == TERM))
    plan = plan_scale(select_scale(sheets, "enrolment"), "scale")
    assert plan.removed_circumstances == []
    assert "circumstance_missing" in [note.code for note in plan.notes]


@pytest.mark.slow
def test_offering_of_unknown_size_gets_no_adjustment_for_it(tmp_path):
    is_unknown = COURSE_NUMBERS % 5 == 0
    sheets = SHEETS.assign(size=SHEETS["size"].astype("Int64").mask(is_unknown))
    evaluation = evaluate_sheets(
        sheets, tmp_path, {"teaching": SCALES["teaching"]}, removed_circumstances=["enrolment"]
    )
    scores = evaluation.offering_scores.dropna(subset="adjusted_mean")
    parts = scores["circumstances"].abs().groupby(scores["course"].isin(SHEETS["course"][is_unknown])).max()
    assert parts[True] < 1e-6
    assert parts[False] > 0.05


@pytest.mark.slow
def test_mixed_scale_is_scored_if_every_offering_is_a_teams(tmp_path):
    sheets = simulate_faculty(team_count=12).sheets.query("course >= 'C048'")
    evaluation = evaluate_sheets(sheets, tmp_path, {"mixed": [*SCALES["teaching"], *SCALES["content"]]})
    scores = evaluation.offering_scores
    assert evaluation.summary.scales[0].failure is None
    assert scores["team_part"].tolist() == ["block_and_course"] * 24
    assert scores["adjusted_mean"].mean() == pytest.approx(scores["raw_mean"].mean(), abs=0.05)
    assert scores["adjusted_mean"].corr(scores["raw_mean"]) > 0.85


@pytest.mark.parametrize(
    ("max_rating_count", "has_fit", "expected"),
    [(100, True, ("score", "quadrature")), (100, False, ("pilot", "stan")), (10**6, True, ("pilot", "stan"))],
)
def test_large_scale_is_handed_over_only_without_a_fit(tmp_path, monkeypatch, max_rating_count, has_fit, expected):
    monkeypatch.setattr(evaluation_workspace, "MAX_HANDOVER_RATING_COUNT", max_rating_count)
    options = EvaluationWorkspace.create(tmp_path, read_sheets(SHEETS), EvaluationOptions()).options
    outcome = Outcome(accuracy=AccuracyResult(has_few_data=False, has_fit=has_fit, skewness_error=0.2))
    outcomes = {step.key: outcome for step in list_next_steps(options, {})}
    assert {(step.kind, step.engine) for step in list_next_steps(options, outcomes)} == {expected}
