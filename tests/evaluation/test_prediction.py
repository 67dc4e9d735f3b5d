"""The prediction check on a simulated faculty."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from raterlens.analysis import PREDICTION_STEP, EvaluationWorkspace, check_predictions, evaluation_workspace, run_step
from raterlens.analysis.prediction_check import fit_predictions
from raterlens.errors import ToolchainError
from raterlens.evaluation import EvaluationOptions, read_prediction_check
from raterlens.evaluation.prediction import HeldOutTerm
from raterlens.evaluation.scale_data import ScaleData
from raterlens.evaluation.window import Window
from raterlens.inference import accuracy
from raterlens.inference.stan import toolchain
from tests.evaluation.faculty import CIRCUMSTANCES, ITEMS, SCALES, TERMS, read_sheets, simulate_faculty

pytestmark = pytest.mark.slow

OPTIONS = EvaluationOptions(removed_circumstances=CIRCUMSTANCES, engine="quadrature")
LATEST_TERM, TEACHING_ITEMS = TERMS[2], SCALES["teaching"]


@pytest.fixture(scope="module")
def sheets():
    return simulate_faculty(teacher_count=40).sheets.astype(dict.fromkeys(ITEMS, float))


def read_teaching_scale(sheets, **changes):
    """Import `sheets` with one scale; the other items belong to none, and are not scored."""
    questions = {"structure": {"about": "course"}, "interest": {"about": "course", "kind": "background"}}
    fields = {"items": [*TEACHING_ITEMS, "structure"], "scales": {"teaching": TEACHING_ITEMS}, "questions": questions}
    return read_sheets(sheets, **fields | changes)


def predict_offerings(data, directory, options=OPTIONS):
    """Return the predictions of the model and of each baseline, by teacher and course."""
    window = Window.select(data, options)
    held_out = HeldOutTerm(ScaleData.select(window, window.scales[0]))
    predictions = {"model": fit_predictions(held_out, directory), **held_out.predict_baselines()}
    ratings, units = held_out.data.ratings, held_out.predicted_units
    return pd.DataFrame(
        predictions, [np.take(ratings.facets[role].labels, units[role]) for role in ("target", "course")]
    )


def test_answers_of_the_latest_term_do_not_change_any_prediction(sheets, tmp_path):
    changed, columns = sheets.copy(), [*ITEMS, "interest"]
    is_latest = changed["term"] == LATEST_TERM
    changed.loc[is_latest, columns] = 6 - changed.loc[is_latest, columns]
    expected = predict_offerings(read_teaching_scale(sheets), tmp_path)
    pd.testing.assert_frame_equal(predict_offerings(read_teaching_scale(changed), tmp_path), expected, check_exact=True)


def test_covariate_that_varies_between_sheets_counts_as_an_answer(sheets, tmp_path):
    changed = sheets.assign(interest=sheets["interest"].mask(sheets["term"] == LATEST_TERM, 5))
    fields = {"covariates": ["interest"], "questions": {"structure": {"about": "course"}}}
    expected, actual = (predict_offerings(read_teaching_scale(each, **fields), tmp_path) for each in (sheets, changed))
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)


def test_predictions_restore_the_latest_circumstances(sheets, tmp_path):
    is_latest = sheets["term"] == LATEST_TERM
    elective, compulsory = (
        predict_offerings(
            read_teaching_scale(sheets.assign(compulsory=sheets["compulsory"].mask(is_latest, level))), tmp_path
        )
        for level in ("no", "yes")
    )
    assert (elective["model"] > compulsory["model"]).all()
    pd.testing.assert_frame_equal(elective.drop(columns="model"), compulsory.drop(columns="model"))


def test_predictions_restore_the_effect_of_a_course(sheets, tmp_path):
    # Without removed circumstances, the simulated class sizes and obligations are part of the courses' effects.
    options = OPTIONS.model_copy(update={"removed_circumstances": ()})
    predictions = predict_offerings(read_teaching_scale(sheets), tmp_path, options)
    within_teachers = predictions - predictions.groupby(level=0).transform("mean")
    assert within_teachers["model"].corr(within_teachers["raw_course"]) > 0.7


def test_errors_equal_a_computation_with_pandas(sheets, tmp_path):
    sheets = sheets[(sheets["teacher"] != "T010") | (sheets["term"] == LATEST_TERM)]
    data = read_teaching_scale(sheets)
    [scale] = (check := check_predictions(data, OPTIONS)).scales
    answers = sheets.melt(["teacher", "course", "term"], TEACHING_ITEMS).dropna().astype({"value": float})
    answers = answers[answers.groupby(["teacher", "course", "term", "variable"])["value"].transform("size") >= 5]
    earlier, latest = answers[answers["term"] != LATEST_TERM], answers[answers["term"] == LATEST_TERM]
    observed = latest.groupby(["teacher", "course"])["value"].mean()
    teacher_means = earlier.groupby("teacher")["value"].mean().reindex(observed.index, level=0)
    predictions = predict_offerings(data, tmp_path).rename_axis(observed.index.names)
    errors = scale.errors
    assert (check.term, check.earlier_terms) == (LATEST_TERM, TERMS[:2])
    assert (errors.offering_count, errors.excluded_offering_count) == (
        teacher_means.count(),
        teacher_means.isna().sum(),
    )
    assert errors.excluded_offering_count > 0
    assert errors.error == pytest.approx(((predictions["model"] - observed) ** 2).mean() ** 0.5)
    raw = errors.baselines["raw_teacher"]
    # The baseline also allows for the items' means, which matters only where answers are missing.
    assert raw.error == pytest.approx(((teacher_means - observed) ** 2).mean() ** 0.5, abs=0.005)
    assert raw.gain == pytest.approx(raw.error - errors.error)
    assert errors.sampling_error < errors.error < min(raw.error, errors.baselines["raw_course"].error)
    assert abs((predictions["model"] - observed).mean()) < 0.2


def test_baselines_allow_for_a_question_that_the_latest_term_drops(sheets, tmp_path):
    changed = sheets.assign(responsive=(sheets["responsive"] - 1).clip(lower=1).mask(sheets["term"] == LATEST_TERM))
    predictions = predict_offerings(read_teaching_scale(changed), tmp_path)
    assert np.ptp(predictions.mean()) < 0.05
    assert predictions["model"].mean() - changed[TEACHING_ITEMS].stack().mean() > 0.25


def test_errors_do_not_depend_on_the_direction_of_the_scale(sheets):
    mirrored = read_teaching_scale(sheets.assign(**(6 - sheets[ITEMS])), low_is_best=True)
    expected, actual = (
        check_predictions(data, OPTIONS).scales[0].errors for data in (read_teaching_scale(sheets), mirrored)
    )
    assert actual.error == pytest.approx(expected.error)
    assert actual.baselines["shrunken"].gain == pytest.approx(expected.baselines["shrunken"].gain, abs=1e-4)


def test_step_stores_a_check_of_every_scale(sheets, tmp_path):
    sheets = sheets.copy()
    sheets.loc[sheets["term"] != LATEST_TERM, SCALES["slides"]] = np.nan
    root = EvaluationWorkspace.create(tmp_path / "evaluation", read_sheets(sheets), OPTIONS).root
    (output_directory := tmp_path / "step").mkdir()
    fractions = []
    assert run_step(EvaluationWorkspace(root), PREDICTION_STEP, output_directory, fractions.append).error is None
    reasons = {
        each.scale: each.skip_reason and each.skip_reason.code
        for each in read_prediction_check(output_directory).scales
    }
    assert reasons == {"teaching": None, "content": None, "slides": "prediction_no_earlier_term", "overall": None}
    assert fractions == [0.25, 0.5, 0.75, 1]
    assert [path.name for path in output_directory.iterdir()] == ["prediction.json"]


def test_scale_without_enough_history_is_skipped(sheets):
    data = read_teaching_scale(sheets)
    without_terms = replace(data, ratings=replace(data.ratings, term=None))
    cases = {
        "prediction_no_earlier_term": [(data, {"term": TERMS[0]}), (without_terms, {})],
        "prediction_few_teachers": [(read_teaching_scale(sheets[sheets["teacher"] < "T009"]), {})],
    }
    for code, inputs in cases.items():
        for each, changes in inputs:
            [scale] = check_predictions(each, OPTIONS.model_copy(update=changes)).scales
            assert (scale.errors, scale.skip_reason.code) == (None, code)
    assert "at least 10 teachers" in str(scale.skip_reason)


def test_earlier_terms_with_constant_answers_are_skipped(sheets):
    changed = sheets.copy()
    changed.loc[changed["term"] != LATEST_TERM, TEACHING_ITEMS] = 4
    [scale] = check_predictions(read_teaching_scale(changed), OPTIONS).scales
    assert scale.skip_reason.code == "prediction_no_fit"


@pytest.mark.parametrize(("max_rating_count", "is_handed_over"), [(100, False), (10**6, True)])
def test_inaccurate_fit_is_handed_over_only_within_the_size_limit(
    sheets, tmp_path, monkeypatch, max_rating_count, is_handed_over
):
    def fail_compilation():
        raise ToolchainError("Stan was requested.")

    monkeypatch.setattr(evaluation_workspace, "MAX_HANDOVER_RATING_COUNT", max_rating_count)
    monkeypatch.setattr(accuracy, "MAX_SKEWNESS_ERROR", -1)
    monkeypatch.setattr(toolchain, "compile_program", fail_compilation)
    options = OPTIONS.model_copy(update={"engine": "auto"})
    with pytest.raises(ToolchainError) if is_handed_over else nullcontext():
        assert predict_offerings(read_teaching_scale(sheets), tmp_path, options)["model"].notna().all()
