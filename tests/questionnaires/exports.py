"""Simulated exports with chosen headers."""

from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from raterlens.data import preview
from raterlens.questionnaires import Catalog, QuestionnaireAnswers, Recognition, recognise_file

STRUCTURE, GOALS, EXPLAINS = "The course is well structured.", "The goals are clear.", "The teacher explains clearly."
FEEDBACK = "Feedback on my essays was useful."
BASE_ITEMS = [STRUCTURE, GOALS, EXPLAINS, FEEDBACK]
ROW_COUNT = 240
_file_numbers = count()


def make_export(items: list[str], term: str = "2025 spring", highest: int = 5, seed: int = 0) -> pd.DataFrame:
    """Return sheets of six teachers, with positively correlated answers from 1 to `highest` to `items`."""
    rng = np.random.default_rng(seed)
    teachers = np.arange(ROW_COUNT) % 6
    latent = rng.normal(size=(ROW_COUNT, 1)) + rng.normal(size=(ROW_COUNT, len(items)))
    answers = 1 + np.searchsorted(np.quantile(latent, np.linspace(0, 1, highest + 1)[1:-1]), latent)
    ids = {"Teacher": [f"T{index}" for index in teachers], "Course": [f"C{index}" for index in teachers], "Term": term}
    return pd.DataFrame(ids | dict(zip(items, answers.T, strict=True)))


def write_export(directory: Path, frame: pd.DataFrame, texts: dict[str, str] | None = None) -> Path:
    """Write `frame` as CSV. With `texts`, by column, write the three header rows of Qualtrics."""
    path = directory / f"export{next(_file_numbers)}.csv"
    if texts:
        rows = [[texts.get(name, name) for name in frame], [f'{{"ImportId":"{name}"}}' for name in frame]]
        frame = pd.concat([pd.DataFrame(rows, columns=frame.columns), frame])
    frame.to_csv(path, index=False)
    return path


def recognise_path(path: Path, catalog: Catalog | None = None, **choices: str) -> Recognition:
    """Recognise the file, answering each difference whose kind is in `choices` with the choice of that label prefix.

    The direction is "The highest" unless `choices` says otherwise.
    """
    file, answers = preview(path), QuestionnaireAnswers()
    choices = {"direction": "The highest"} | choices
    while True:
        recognition = recognise_file(file, catalog or Catalog(), answers)
        differences = [difference for difference in recognition.open_differences if difference.kind in choices]
        if not differences:
            return recognition
        prefix = choices[differences[0].kind]
        answers.choices[differences[0].key] = next(
            c.value for c in differences[0].choices if c.label.startswith(prefix)
        )


def list_open_kinds(recognition: Recognition) -> list[str]:
    return [difference.kind for difference in recognition.open_differences]
