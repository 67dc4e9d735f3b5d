"""Tests of forms with one section per teacher, whose headers name the teacher or number the section."""

import pandas as pd
import pytest

from raterlens.data import ImportFailed, Mapping, preview, read_ratings
from tests.data.samples import ITEMS, get_sorted_rows, get_sorted_sheets, make_sheets, write_frame

NAMES = ["Ada Roth", "Dr. Jan van Dyk", "Cem Aksoy"]
TEXTS = {"Q1": "Explains clearly", "Q2": "Is well prepared", "Q3": "Answers questions", "advice": "Your advice"}
SHEETS = make_sheets(teacher_count=3, sheet_count=20).assign(teacher=NAMES * 20)
SHEETS["advice"] = "You should speak up, " + SHEETS.teacher + ", says " + SHEETS.student


def pivot_to_sections(pattern, sheets=SHEETS):
    """Return a section of columns per teacher, of which each row fills its teacher's."""
    columns = [
        sheets[name]
        .astype(object)
        .where(sheets.teacher == teacher)
        .rename(pattern.format(text=text, teacher=teacher, g=group, q=number, running=4 * group + number))
        for group, teacher in enumerate(NAMES, start=1)
        for number, (name, text) in enumerate(TEXTS.items(), start=1)
    ]
    return pd.concat(columns, axis=1)


def assert_matches_sheets(imported):
    assert get_sorted_sheets(imported.ratings) == get_sorted_rows(SHEETS[["teacher", *ITEMS]])
    assert [(entry.text, *entry.targets) for entry in imported.comments] == list(
        zip(SHEETS.advice, SHEETS.teacher, strict=True)
    )


@pytest.mark.parametrize(
    "pattern",
    ["{text} [{teacher}]", "{teacher} [{text}]", "G0{g}Q0{q}", "G0{g}Q{running:02}. {text}", "G0{g}Q0{g}[SQ00{q}]"],
)
def test_sections_are_merged(tmp_path, pattern):
    frame = pd.concat([SHEETS.teacher, pivot_to_sections(pattern)], axis=1)
    path = write_frame(tmp_path, frame)
    assert_matches_sheets(read_ratings(path, preview(path).mapping))
    comments = list(frame.columns[4::4])
    items = [name for name in frame.columns[1:] if name not in comments]
    questions = {name: {"kind": "comment"} for name in comments}
    assert_matches_sheets(read_ratings(path, Mapping(target="teacher", items=items, questions=questions)))


@pytest.mark.parametrize("pattern", ["{text} [{teacher}]", "{teacher} [{text}]"])
@pytest.mark.parametrize("teachers_per_row", [1, 3])
def test_teachers_are_read_from_the_headers(tmp_path, pattern, teachers_per_row):
    frame = pivot_to_sections(pattern).groupby(SHEETS.index // teachers_per_row).first()
    path = write_frame(tmp_path, frame)
    imported = read_ratings(path, preview(path).mapping)
    assert_matches_sheets(imported)
    assert imported.report.sheets == len(frame)


def test_sections_of_other_teachers_are_not_attributed_to_the_named_one(tmp_path):
    frame = pivot_to_sections("{text} [{teacher}]").groupby(SHEETS.student).first().assign(teacher=NAMES[0])
    items = [name for name in frame.columns if name.startswith("Explains")]
    with pytest.raises(ImportFailed, match="about different teachers"):
        read_ratings(write_frame(tmp_path, frame), Mapping(target="teacher", items=items))


@pytest.mark.parametrize("pattern", ["G0{g}Q0{q}", "{text} [{teacher}]"])
def test_sections_that_depend_on_something_else_stay_separate(tmp_path, pattern):
    frame = pivot_to_sections(pattern).assign(teacher=["T1"] * 30 + ["T2"] * 30, kind=["a", "b", "c"] * 20)
    path = write_frame(tmp_path, frame)
    assert len(read_ratings(path, preview(path).mapping).report.items) == 9


def test_question_groups_with_their_own_teacher_are_stacked(tmp_path):
    blocks = [
        SHEETS[index::3]
        .drop(columns="student")
        .reset_index(drop=True)
        .set_axis(
            [f"G0{index + 1}Q{5 * index + n:02}. {text}" for n, text in enumerate(["Teacher", *TEXTS.values()])], axis=1
        )
        for index in range(3)
    ]
    path = write_frame(tmp_path, pd.concat(blocks, axis=1))
    names = list(blocks[0].columns)
    mapping = Mapping(target=names[0], items=names[1:4], questions={names[4]: {"kind": "comment"}})
    assert_matches_sheets(read_ratings(path, mapping))
