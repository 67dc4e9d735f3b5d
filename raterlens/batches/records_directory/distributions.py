"""The counts and means of the answers to every question, for all offerings at once."""

import numpy as np
import pandas as pd

from raterlens.arrays import Floats, Ints
from raterlens.data.cells import format_cell
from raterlens.data.mapping.question_mapping import QuestionOptions
from raterlens.data.ratings import Covariate, Item, Ratings
from raterlens.data.sheets.distributions import QuestionDistribution, compute_question_distributions
from raterlens.data.table import combine_codes, find_first_rows
from raterlens.questionnaires import Catalog


def tabulate_answers(ratings: Ratings, offering_numbers: Ints, catalog: Catalog) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the count of each answer that occurs, and each question's number of answers and their mean.

    `offering_numbers` has the offering of each rating. A question that team sheets answer per teacher has rows per
    offering and target. Any other has rows per offering with an empty target, and counts each sheet once. Answers are
    the questionnaire's own numbers, never reversed.
    """
    options = {
        name: QuestionOptions.model_construct(kind=entry.kind, labels=entry.labels, scale_range=entry.scale_range)
        for name, entry in catalog.questions.items()
    }
    distributions = compute_question_distributions(ratings, np.arange(0), options)
    sheet_rows = find_first_rows(combine_codes([ratings.compute_sheet_keys(), offering_numbers]))
    target_count = ratings.target.size + 1  # code 0 is the whole offering
    units = {
        False: (sheet_rows, offering_numbers[sheet_rows] * target_count),
        True: (np.arange(ratings.size), offering_numbers * target_count + ratings.target.codes + 1),
    }
    answer_codes: dict[tuple[str, str], int] = {}  # by answer and label
    count_parts, mean_parts = [], []
    for index, question in enumerate[Item | Covariate]((*ratings.items, *ratings.unscored)):
        distribution = distributions[question.name]
        rows, unit_codes = units[distribution.is_per_teacher]
        values = _get_values(question, ratings.answers[:, index] if isinstance(question, Item) else None, distribution)
        answers = pd.DataFrame({"unit": unit_codes, "value": values[rows]}).dropna().groupby("unit")["value"]
        levels = question.levels if isinstance(question, Covariate) else ()
        means = answers.agg(answers="size", mean="mean").reset_index().assign(question=index)
        mean_parts.append(means.assign(mean=np.nan) if levels else means)

        counts = answers.value_counts(sort=False).sort_index().reset_index()
        value_codes, distinct = pd.factorize(counts.pop("value"))
        labels = dict(zip(distribution.numbers, distribution.labels, strict=False))
        texts = [(levels[int(v)], "") if levels else (format_cell(v), labels.get(v, "")) for v in distinct.tolist()]
        codes = np.array([answer_codes.setdefault(text, len(answer_codes)) for text in texts], dtype=np.int64)
        count_parts.append(counts.assign(question=index, answer=codes[value_codes]))

    def combine_parts(parts: list[pd.DataFrame]) -> pd.DataFrame:
        table = pd.concat(parts, ignore_index=True).sort_values("unit", kind="stable", ignore_index=True)
        numbers, targets = np.divmod(table.pop("unit").to_numpy(), target_count)
        keys = {
            "offering": numbers,
            "target": _decode(targets, ["", *ratings.target.labels]),
            "question": _decode(table.pop("question").to_numpy(), list(distributions)),
        }
        return pd.DataFrame(keys).join(table)

    counts = combine_parts(count_parts)
    codes = counts.pop("answer").to_numpy()
    for position, name in enumerate(("answer", "label")):
        counts.insert(3 + position, name, _decode(codes, [text[position] for text in answer_codes]))
    return counts, combine_parts(mean_parts)


def _get_values(question: Item | Covariate, categories: Ints | None, distribution: QuestionDistribution) -> Floats:
    """Return each rating's number or level index, or NaN. `categories` are an item's answers, from worst to best."""
    if isinstance(question, Covariate):
        return question.values
    numbers = distribution.numbers[:: -1 if distribution.best == "lowest" else 1]
    return np.array([*numbers, np.nan])[categories]


def _decode(codes: Ints, texts: list[str]) -> "pd.Series[str]":
    return pd.Series(pd.Categorical(texts).take(codes))
