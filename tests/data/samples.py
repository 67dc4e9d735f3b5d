"""Sample files and helper functions for the import tests."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from raterlens.data import ImportedRatings, ImportFailed, ImportProblem, Mapping, Ratings, preview, read_ratings
from raterlens.data.problems import insert_option

CLEAN_CSV = "teacher,student,q1,q2\nT01,S1,1,2\nTü2,S1,3,4\nT01,S2,5,\nTü2,S3,4,5\n"
LINKED_FIELDS = {"target": "teacher", "rater": "student", "items": ["q1", "q2"]}
ANONYMOUS_FIELDS = {"target": "teacher", "items": ["q1", "q2"]}
LONG_FIELDS = {"target": "teacher", "item_column": "item", "score_column": "score"}
ITEMS = ["Q1", "Q2", "Q3"]


def write_file(directory: Path, content: str | bytes, name: str = "ratings.csv") -> Path:
    path = directory / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_workbook(path: Path, sheets: dict[str, Sequence[Sequence[Any]]]) -> Path:
    with xlsxwriter.Workbook(path, {"strings_to_formulas": False, "strings_to_urls": False}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def build_two_item_csv(first: Sequence[Any], second: Sequence[Any]) -> str:
    rows = [f"T{row % 3},{a},{b}" for row, (a, b) in enumerate(zip(first, second, strict=True))]
    return "\n".join(["teacher,q1,q2", *rows])


def import_content(
    directory: Path, content: str | bytes, base: dict[str, Any] = ANONYMOUS_FIELDS, **fields: Any
) -> ImportedRatings:
    return read_ratings(write_file(directory, content), Mapping.parse(base | fields))


def get_import_problems(
    directory: Path, content: str | bytes, base: dict[str, Any] = ANONYMOUS_FIELDS, **fields: Any
) -> list[ImportProblem]:
    with pytest.raises(ImportFailed) as failure:
        import_content(directory, content, base, **fields)
    return failure.value.problems


def import_with_choice(
    directory: Path, content: str, choice: int, base: dict[str, Any] = ANONYMOUS_FIELDS, **fields: Any
) -> ImportedRatings:
    """Import `content` after applying the choice with index `choice` to every question."""
    mapping = Mapping.parse(base | fields)
    for problem in get_import_problems(directory, content, base, **fields):
        mapping = mapping.changed(problem.question.choices[choice].change)
    return read_ratings(write_file(directory, content), mapping)


def to_plain_dict(ratings: Ratings) -> dict[str, Any]:
    """Convert `ratings` to a dict of built-in values that supports equality comparison."""
    ids = {role: [facet.labels[code] for code in facet.codes] for role, facet in ratings.facets.items()}
    return {"answers": ratings.answers.tolist(), "items": ratings.items, **ids}


def get_excluded_rows(imported: ImportedRatings) -> dict[str, list[int]]:
    return {entry.reason: entry.rows for entry in imported.report.rows.left_out}


def has_warning(imported: ImportedRatings, words: str) -> bool:
    return any(words in insert_option(warning, warning.option) for warning in imported.report.warnings)


def make_sheets(seed: int = 0, teacher_count: int = 6, sheet_count: int = 10) -> pd.DataFrame:
    """Return a valid wide-format table of `teacher`, `student` and three correlated items from 1 to 5."""
    rng = np.random.default_rng(seed)
    teacher = np.tile(np.arange(teacher_count), sheet_count)
    level = rng.normal(3, 0.5, teacher_count)[teacher] + rng.normal(0, 0.9, len(teacher))
    items = {name: np.clip(np.rint(rng.normal(level, 0.5)), 1, 5).astype(int) for name in ITEMS}
    students = [f"S{index // 3:03d}" for index in range(len(teacher))]
    return pd.DataFrame({"teacher": [f"T{index}" for index in teacher], "student": students, **items})


def write_frame(directory: Path, frame: pd.DataFrame, name: str = "ratings.csv") -> Path:
    return write_file(directory, frame.to_csv(index=False), name)


def read_with_proposed_mapping(path: Path) -> ImportedRatings:
    return read_ratings(path, preview(path).mapping)


def get_sorted_sheets(ratings: Ratings, roles: Sequence[str] = ("target",)) -> list[tuple[Any, ...]]:
    """Return sorted tuples of each rating's ids and scores, with 0 for a missing answer."""
    ids = to_plain_dict(ratings)
    scores = np.nan_to_num(ratings.compute_scores()).astype(int).T.tolist()
    return sorted(zip(*(ids[role] for role in roles), *scores, strict=True))


def get_sorted_rows(frame: pd.DataFrame) -> list[tuple[Any, ...]]:
    return sorted(frame.itertuples(index=False, name=None))
