"""The distribution of the answers to each question, for any subset of the ratings."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from raterlens.arrays import Flags, Floats, Ints
from raterlens.data.cells import normalize_name
from raterlens.data.limits import MAX_CATEGORIES
from raterlens.data.mapping.question_mapping import QuestionKind, QuestionOptions
from raterlens.data.ratings import MISSING, Covariate, Item, Ratings


@dataclass(frozen=True)
class NumberSummary:
    """Order statistics of numeric answers, interpolated linearly."""

    lowest: float
    lower_quartile: float
    median: float
    upper_quartile: float
    highest: float


@dataclass(frozen=True)
class QuestionDistribution:
    """The answers to one question. A question has categories, or else a `summary` if anybody answered it."""

    name: str
    kind: QuestionKind
    answer_count: int = 0
    is_per_teacher: bool = False  # whether a sheet about several teachers has an answer for each
    counts: tuple[int, ...] = ()  # per category, including those that nobody chose
    numbers: tuple[int, ...] = ()  # per category, ascending and never reversed; empty for unnumbered categories
    labels: tuple[str, ...] = ()  # per category; "" if it has none
    best: Literal["lowest", "middle", "highest", None] = None  # the best of `numbers`
    mean: float | None = None  # of the numbers; None without any
    standard_deviation: float | None = None  # with n - 1 degrees of freedom; None with fewer than two numbers
    summary: NumberSummary | None = None


def compute_question_distributions(
    ratings: Ratings, rows: Flags | Ints | None = None, questions: Mapping[str, QuestionOptions] | None = None
) -> dict[str, QuestionDistribution]:
    """Count the answers to every question except comments, in the questionnaire's own numbers.

    A question in `ratings.teacher_questions` counts once per rating, and any other once per sheet.

    Parameters
    ----------
    ratings
        All ratings, which determine the categories.
    rows
        A mask or indices of the ratings to count; all by default.
    questions
        The kind, labels and range by question name. Without an entry, an item is a scale item and another question
        is a background question.

    Returns
    -------
    dict
        By question name, items first. Questions without an answer in `rows` have an `answer_count` of 0.
    """
    indices = np.arange(ratings.size)[slice(None) if rows is None else rows]
    sheet_keys = ratings.compute_sheet_keys(indices)
    sheet_indices = indices[np.unique(sheet_keys, return_index=True)[1]]
    options = {normalize_name(name): entry for name, entry in (questions or {}).items()}
    teacher_keys = set(map(normalize_name, ratings.teacher_questions))
    rating_answers, sheet_answers = ratings.answers[indices].T, ratings.answers[sheet_indices].T
    distributions = {}
    for index, question in enumerate[Item | Covariate]((*ratings.items, *ratings.unscored)):
        key = normalize_name(question.name)
        is_per_teacher = key in teacher_keys
        if isinstance(question, Item):
            answers = (rating_answers if is_per_teacher else sheet_answers)[index]
            distribution = _count_item(question, answers, options.get(key, QuestionOptions()))
        else:
            values = question.values[indices if is_per_teacher else sheet_indices]
            entry = options.get(key, QuestionOptions(kind="background"))
            distribution = _count_unscored(question, values[~np.isnan(values)], entry)
        distributions[question.name] = replace(distribution, is_per_teacher=is_per_teacher)
    return distributions


def _count_item(item: Item, answers: Ints, options: QuestionOptions) -> QuestionDistribution:
    counts = np.bincount(answers - MISSING, minlength=len(item.scores) + 1)[1:]
    is_lowest_best = (item.direction < 0) != item.reversed
    numbers = sorted(map(int, item.scores))
    distribution = _describe_numbered(item.name, numbers, counts[::-1] if is_lowest_best else counts, options)
    if len(options.labels) == len(numbers):
        distribution = replace(distribution, labels=tuple(options.labels))
    return replace(distribution, best="lowest" if is_lowest_best else "highest")


def _count_unscored(question: Covariate, values: Floats, options: QuestionOptions) -> QuestionDistribution:
    """Describe `values`, the non-missing answers to `question` in the selected rows."""
    if question.levels:
        counts = dict.fromkeys(filter(None, options.labels), 0)
        level_counts = np.bincount(values.astype(np.int64), minlength=len(question.levels))
        counts |= zip(question.levels, level_counts.tolist(), strict=True)
        return QuestionDistribution(
            question.name, options.kind, len(values), counts=tuple(counts.values()), labels=tuple(counts)
        )
    if options.kind != "number" and (numbers := _list_category_numbers(question, options)):
        number_counts = np.bincount(values.astype(np.int64) - numbers[0], minlength=len(numbers))
        distribution = _describe_numbered(question.name, numbers, number_counts, options)
        return replace(distribution, best="middle" if options.kind == "bipolar" else None)
    if not len(values):
        return QuestionDistribution(question.name, options.kind)
    return QuestionDistribution(
        question.name,
        options.kind,
        len(values),
        mean=float(values.mean()),
        standard_deviation=float(values.std(ddof=1)) if len(values) > 1 else None,
        summary=NumberSummary(*np.quantile(values, [0, 0.25, 0.5, 0.75, 1]).tolist()),
    )


def _list_category_numbers(question: Covariate, options: QuestionOptions) -> list[int]:
    """Return the integers that span the stated and all observed numbers, or [] if these are not categories."""
    ends = [*options.categories, np.fmin.reduce(question.values), np.fmax.reduce(question.values)]
    low, high = np.fmin.reduce(ends), np.fmax.reduce(ends)
    if not high - low < max(MAX_CATEGORIES, len(options.labels)) or (np.floor(question.values) < question.values).any():
        return []
    return list(range(int(low), int(high) + 1))


def _describe_numbered(name: str, numbers: list[int], counts: Ints, options: QuestionOptions) -> QuestionDistribution:
    total = int(counts.sum())
    mean = float(counts @ numbers / max(total, 1))
    variance = counts @ (np.array(numbers) - mean) ** 2 / max(total - 1, 1)
    return QuestionDistribution(
        name,
        options.kind,
        total,
        counts=tuple(counts.tolist()),
        numbers=tuple(numbers),
        labels=tuple(options.categories.get(number, "") for number in numbers),
        mean=mean if total else None,
        standard_deviation=float(np.sqrt(variance)) if total > 1 else None,
    )
