"""Tests that tables of counts or means are rejected, and that raw answer sheets are not."""

import numpy as np
import pandas as pd
import pytest

from raterlens.data import ImportFailed, Mapping, preview, read_ratings
from raterlens.data.layout.aggregates import find_aggregate
from raterlens.data.table import Column
from tests.data.samples import ITEMS, make_sheets, read_with_proposed_mapping, write_frame

SHEETS = make_sheets(sheet_count=30).drop(columns="student")
ANSWERS = SHEETS.melt("teacher", var_name="question", value_name="answer")
COUNTS = pd.crosstab([ANSWERS.teacher, ANSWERS.question], ANSWERS.answer)
LONG_FIELDS = {"target": "teacher", "item_column": "question", "score_column": "answer"}
LABELS = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]


def assert_rejected_as_aggregate(path, fields, kind):
    for mapping in (preview(path).mapping, Mapping(**fields)):
        with pytest.raises(ImportFailed, match=f"holds {kind}.*not answer sheets"):
            read_ratings(path, mapping)


@pytest.mark.parametrize("name", ["count", "Häufigkeit", "%", "Number of students", "k"])
@pytest.mark.parametrize("has_zeros", [True, False])
def test_frequency_table_is_rejected(tmp_path, name, has_zeros):
    frame = COUNTS.stack().rename(name).reset_index()
    assert_rejected_as_aggregate(
        write_frame(tmp_path, frame if has_zeros else frame[frame[name] > 0]), LONG_FIELDS, "counts"
    )


def test_aggregates_are_detected_despite_row_order_and_unknown_column(tmp_path):
    answers = ANSWERS.assign(title=np.arange(len(ANSWERS)) // 6 % 2)
    counts = answers.value_counts().reset_index().sort_values("answer")
    assert_rejected_as_aggregate(write_frame(tmp_path, counts), LONG_FIELDS, "counts")
    sheets = SHEETS.assign(title=[f"Algebra {index % 18}" for index in SHEETS.index])
    means = sheets.groupby(["teacher", "title"]).mean().round(2).reset_index()
    assert_rejected_as_aggregate(write_frame(tmp_path, means), {"target": "teacher", "items": ITEMS}, "averages")


def test_sum_score_column_is_not_treated_as_count(tmp_path):
    frame = SHEETS.assign(lesson=SHEETS.index // 6, total=SHEETS[ITEMS].sum(axis=1))
    mapping = Mapping(target="teacher", occasion="lesson", items=ITEMS)
    assert read_ratings(write_frame(tmp_path, frame), mapping).report.ratings == len(SHEETS)


def test_single_item_and_pattern_counts_are_rejected(tmp_path):
    for items in (["Q1"], ITEMS):
        path = write_frame(tmp_path, SHEETS.value_counts(["teacher", *items]).reset_index())
        assert_rejected_as_aggregate(path, {"target": "teacher", "items": items}, "counts")


@pytest.mark.parametrize(
    "names",
    [list("12345"), LABELS, [f"n_{n}" for n in "12345"], [f"{label} (%)" for label in LABELS]],
    ids=lambda names: names[0],
)
def test_count_column_per_category_is_rejected(tmp_path, names):
    path = write_frame(tmp_path, COUNTS.set_axis(names, axis=1).reset_index())
    assert_rejected_as_aggregate(path, {"target": "teacher", "items": names}, "counts")


def test_count_column_per_item_and_category_is_rejected(tmp_path):
    frame = COUNTS.unstack().swaplevel(axis=1).sort_index(axis=1)
    frame.columns = [f"{item}_{answer}" for item, answer in frame.columns]
    path = write_frame(tmp_path, frame.reset_index())
    assert_rejected_as_aggregate(path, {"target": "teacher", "items": list(frame.columns)}, "counts")


@pytest.mark.parametrize("digits", [0, 1, 3, 15])
def test_course_means_are_rejected(tmp_path, digits):
    groups = SHEETS.assign(course=np.arange(len(SHEETS)) % 7).groupby(["teacher", "course"])
    frame = groups.mean().round(digits)
    frame = frame if digits else frame.assign(responses=groups.size())
    path = write_frame(tmp_path, frame.reset_index())
    assert_rejected_as_aggregate(path, {"target": "teacher", "items": ITEMS}, "averages")


def test_long_format_means_are_rejected(tmp_path):
    frame = ANSWERS.groupby(["teacher", "question"]).answer.agg(["mean", "std"]).round(2).reset_index()
    assert_rejected_as_aggregate(write_frame(tmp_path, frame), LONG_FIELDS | {"score_column": "mean"}, "averages")


def test_reference_frequency_table_is_rejected(shared):
    assert_rejected_as_aggregate(shared / "cases/import/answer_counts_with_zeros.csv", LONG_FIELDS, "counts")


def test_counts_mapped_as_covariate_are_rejected(tmp_path):
    path = write_frame(tmp_path, ANSWERS.value_counts().reset_index())
    assert_rejected_as_aggregate(path, LONG_FIELDS | {"covariates": ["count"]}, "counts")


def test_numeric_item_names_are_accepted(tmp_path):
    path = write_frame(tmp_path, SHEETS.set_axis(["teacher", "1", "2", "3"], axis=1))
    assert read_with_proposed_mapping(path).report.ratings == len(SHEETS)


@pytest.mark.parametrize("seed", range(30))
def test_small_raw_tables_with_extra_numeric_columns_are_accepted(seed):
    rng = np.random.default_rng(seed)
    sheets = make_sheets(seed, rng.integers(2, 12), rng.integers(2, 8)).drop(columns="student")
    sheets = sheets.sample(frac=1, random_state=seed).reset_index(drop=True)
    class_sizes = sheets.teacher.str[1:].astype(int) + 20
    frame = sheets.assign(n=sheets.index + 1, count=class_sizes, total=sheets[ITEMS].sum(axis=1))
    frame["age"] = rng.integers(18, 30, len(frame))
    columns = {name: Column.from_cells(frame[name]) for name in frame}
    assert find_aggregate(columns, ["teacher"], ITEMS) is None
    assert find_aggregate(columns, ["teacher"], ["Q1"]) is None
