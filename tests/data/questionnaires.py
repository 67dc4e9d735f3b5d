"""Simulated answer sheets with known true values, and helpers that answer import questions."""

import numpy as np
import pandas as pd
import pytest

from raterlens.data import ImportFailed, Mapping, ratings_from_frame, read_ratings

AGREEMENT = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]


def simulate_sheets(category_count=5, item_count=4, size=240, correlation=0.6, skew=0.4, seed=0):
    """Return a table with a teacher column and items Q1, Q2, ..., whose answers start at 1 and are better if higher."""
    rng = np.random.default_rng(seed)
    teacher = rng.integers(max(size // 15, 3), size=size)
    quality = 0.5 * rng.normal(size=size)[teacher] + 0.87 * rng.normal(size=size)
    latent = correlation**0.5 * quality[:, None] + (1 - correlation) ** 0.5 * rng.normal(size=(size, item_count))
    thresholds = np.linspace(-1.4, 1.4, category_count - 1)
    answers = 1 + np.digitize(latent + skew + rng.normal(0, 0.2, item_count), thresholds)
    table = pd.DataFrame(answers, columns=[f"Q{number + 1}" for number in range(item_count)])
    return table.assign(teacher=[f"T{number}" for number in teacher])


def get_items(table):
    return [name for name in table if name != "teacher"]


def mirror_items(table, items=None, scale_max=5):
    return table.assign(**{item: scale_max + 1 - table[item] for item in items or get_items(table)})


def build_mapping(table, **fields):
    return Mapping(target="teacher", items=get_items(table), **fields)


def import_source(source, mapping):
    return (ratings_from_frame if isinstance(source, pd.DataFrame) else read_ratings)(source, mapping)


def get_problems(source, mapping):
    with pytest.raises(ImportFailed) as failure:
        import_source(source, mapping)
    return failure.value.problems


def answer_questions(source, mapping, choice=0):
    """Import `source` after applying the choice with index `choice` to every question."""
    for problem in get_problems(source, mapping):
        mapping = mapping.changed(problem.question.choices[choice].change)
    return import_source(source, mapping)


def assert_same_categories(imported, expected):
    """Assert that every imported category index equals the answer in `expected` minus 1."""
    assert imported.ratings.answers.tolist() == (expected[get_items(expected)] - 1).to_numpy().tolist()


def assert_same_means(imported, table):
    assert imported.report.item_means == pytest.approx(table[get_items(table)].mean().to_dict())
