"""`raterlens evaluate` on linked surveys and observations, which Stan fits, against their simulated truth."""

import numpy as np
import pandas as pd
import pytest

from raterlens.evaluation import open_evaluation, read_prediction_check
from tests.server import run_raterlens

ITEMS, TERMS = ["a", "b", "c"], np.array(["2025 spring", "2025 autumn"])
TEACHER_COUNT = 16
TEACHERS = np.array([f"T{index:02d}" for index in range(TEACHER_COUNT)])
LONG_RUN_SCORES = np.random.default_rng(0).permutation(np.linspace(-1.6, 1.6, TEACHER_COUNT))
# The drift alternates in sign between teachers, and reverses between the terms.
TERM_SCORES = LONG_RUN_SCORES + np.outer([-0.6, 0.6], np.resize([1, -1], TEACHER_COUNT))


def evaluate_sheets(directory, rng, latent, columns, *options):
    """Draw answers at `latent`, evaluate them, and return the output directory and the sheets."""
    answers = 1 + np.digitize(latent[:, None] + rng.logistic(size=(len(latent), len(ITEMS))), [-3, -1, 1, 3])
    sheets = pd.DataFrame(columns | dict(zip(ITEMS, answers.T, strict=True)))
    sheets.to_csv(directory / "sheets.csv", index=False)
    mapping = ["--target", "teacher", "--rater", "rater", "--term", "term", "--items", ",".join(ITEMS)]
    options = (*options, "--cores", "1")
    process = run_raterlens("evaluate", directory / "sheets.csv", *mapping, *options, "--out", directory / "out")
    assert process.returncode == 0, process.stderr
    return directory / "out", sheets


def assert_scores_recover_truth(output_directory, sheets):
    teachers = pd.read_csv(output_directory / "teacher_scores.csv")
    in_term, long_run = (
        rows.set_index("target").loc[TEACHERS] for _, rows in teachers.groupby(teachers["term"].isna())
    )
    truth, raw_means = (
        TERM_SCORES[-1],
        sheets[sheets["term"] == TERMS[-1]].groupby("teacher")[ITEMS].mean().mean(axis=1),
    )
    np.testing.assert_allclose(in_term["raw_mean"], raw_means, atol=1e-3)
    assert np.mean((in_term["lower"] < truth) & (truth < in_term["upper"])) >= 0.75
    unexplained = {
        name: 1 - np.corrcoef(in_term[name], truth)[0, 1] ** 2 for name in ("raw_mean", "score", "adjusted_mean")
    }
    assert max(unexplained["score"], unexplained["adjusted_mean"]) < 0.7 * unexplained["raw_mean"]
    assert np.corrcoef(in_term["score"] - long_run["score"], truth - LONG_RUN_SCORES)[0, 1] > 0.5
    courses = pd.read_csv(output_directory / "course_scores.csv")
    assert courses.eval("adjusted_lower < adjusted_mean < adjusted_upper").all()
    assert courses["adjusted_mean"].mean() == pytest.approx(courses["raw_mean"].mean(), abs=0.15)


def test_linked_survey_is_corrected_for_lenient_students(tmp_path):
    rng, student_count = np.random.default_rng(1), 140
    leniency, attraction = rng.normal(0, 1.3, student_count), np.resize([1, 1, -1, -1], TEACHER_COUNT)
    # Each student rates five offerings, and lenient students prefer half of the teachers.
    preference = 0.6 * np.outer(leniency, np.repeat(attraction, 4)) + rng.gumbel(
        size=(student_count, 4 * TEACHER_COUNT)
    )
    offering, student = np.argsort(-preference)[:, :5].ravel(), np.repeat(np.arange(student_count), 5)
    teacher, course, term = offering // 4, offering // 2, offering % 2
    latent = TERM_SCORES[term, teacher] + rng.normal(0, 0.2, 4 * TEACHER_COUNT)[offering] + 0.5 * term
    latent += leniency[student] + rng.normal(0, 0.7, len(latent))
    columns = {"teacher": TEACHERS[teacher], "course": course, "term": TERMS[term], "rater": student}
    options = ["--course", "course", "--minimum-raters", "3", "--check-predictions"]
    output_directory, sheets = evaluate_sheets(tmp_path, rng, latent, columns, *options)
    [scale] = open_evaluation(output_directory).summary.scales
    assert (scale.model, scale.engine, scale.failure) == ("mix-grm-1", "stan", None)
    assert set(scale.effects) == {"target", "rater", "term", "course", "target:term", "course:term"}
    assert_scores_recover_truth(output_directory, sheets)
    errors = read_prediction_check(output_directory).scales[0].errors
    assert errors.offering_count == 2 * TEACHER_COUNT
    assert errors.sampling_error < errors.error < sheets[ITEMS].stack().std()


def test_observations_are_corrected_for_severe_observers(tmp_path):
    rng = np.random.default_rng(1)
    teacher, term, lesson, seat = np.indices((TEACHER_COUNT, 2, 3, 2)).reshape(4, -1)
    observer = (teacher + term + seat) % 6
    latent = TERM_SCORES[term, teacher] + np.array([-1.5, -1, 0.3, 1.5, 1, -0.3])[observer]
    latent += rng.normal(0, 0.3, (TEACHER_COUNT, 2, 3))[teacher, term, lesson] + rng.normal(0, 0.4, len(teacher))
    columns = {"teacher": TEACHERS[teacher], "term": TERMS[term], "lesson": lesson, "rater": observer}
    options = ["--occasion", "lesson", "--occasions", "own", "--named-raters"]
    output_directory, sheets = evaluate_sheets(tmp_path, rng, latent, columns, *options)
    [scale] = open_evaluation(output_directory).summary.scales
    assert (scale.model, scale.engine, scale.failure) == ("gt-grm", "stan", None)
    assert {"rater", "occasion", "target:term"} <= set(scale.effects)
    assert_scores_recover_truth(output_directory, sheets)
