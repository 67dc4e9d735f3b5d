"""The answer counts of one term by block: one teacher in one offering. Every raw figure is computed from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from raterlens.arrays import Flags, Floats, Ints
from raterlens.data.cells import normalize_name
from raterlens.data.ratings import MISSING, Ratings
from raterlens.data.table import combine_codes, find_first_rows
from raterlens.evaluation import Evaluation
from raterlens.publication.terms.contents import NumberAnswers, ReleasedQuestion

# Counts in the order of the question's categories, a summary of numbers, or None if too few raters answered.
CellAnswers = list[int] | NumberAnswers | None


@dataclass(slots=True)
class Block:
    """The answers that one teacher's report on one offering is about: the teacher's own block and the course's."""

    offering: int
    target: str
    course: str | None
    sheet_count: int  # of the offering, as is `rater_count`
    rater_count: int
    max_sheets_per_rater: int
    answers: dict[str, CellAnswers] = field(default_factory=dict)  # by question, for those with any answer


class TermCells:
    """The blocks of `term`, which is in the window of `evaluation`. `questions` begin with the items, in order."""

    def __init__(self, evaluation: Evaluation, questions: Sequence[ReleasedQuestion], term: str | None) -> None:
        self.term, self.questions = term, questions
        self.min_raters = evaluation.summary.options.effective_minimum
        self._ratings, self._blanked = ratings, _ = evaluation.ratings, evaluation.blanked_ratings
        self.items = ratings.items
        self.display_names = ratings.target.display_names
        is_in_term = ratings.term.codes == ratings.term.labels.index(term) if ratings.term and term else True
        self._rows = rows = np.flatnonzero(np.broadcast_to(is_in_term, ratings.size))
        offerings, sheets = evaluation.offering_codes[rows], ratings.compute_sheet_keys(rows)
        self._offering_codes = combine_codes([offerings])
        self._block_codes = combine_codes([offerings, ratings.target.codes[rows]])
        self._sheet_rows = find_first_rows(combine_codes([pd.factorize(sheets)[0], offerings]))
        first_rows = find_first_rows(self._block_codes)
        self._block_offerings = self._offering_codes[first_rows]
        raters = ratings.rater.codes[rows] if ratings.rater else np.arange(len(rows))
        by_rater = pd.DataFrame({"offering": self._offering_codes, "rater": raters}).iloc[self._sheet_rows]
        sizes = by_rater.value_counts().groupby("offering").agg(["sum", "size", "max"]).to_numpy()
        courses = evaluation.offerings["course"].tolist()
        self.blocks = [
            Block(offering, ratings.target.labels[target], courses[offering], *block_sizes)
            for offering, target, block_sizes in zip(
                offerings[first_rows].tolist(),
                ratings.target.codes[rows[first_rows]].tolist(),
                sizes[self._block_offerings].tolist(),
                strict=True,
            )
        ]

    @cached_property
    def item_counts(self) -> Ints:
        """The counts of the scored questions, shape (block, item, category), with ascending numbers."""
        counts = np.zeros((len(self.blocks), len(self.items), max(len(item.scores) for item in self.items)), int)
        for index, question in enumerate(self.questions[: len(self.items)]):
            counts[:, index, : len(question.numbers)] = self._count_categories(index)
        return counts

    @cached_property
    def indices_by_key(self) -> dict[tuple[str, str], int]:
        """The index of each block by its target and normalised course."""
        return {(block.target, normalize_name(block.course or "")): index for index, block in enumerate(self.blocks)}

    def fill_answers(self) -> None:
        """Set the `answers` of all blocks."""
        for index, question in enumerate(self.questions):
            codes, rows, groups = self._select_rows(question)
            is_answered = ~np.isnan(self._get_values(self._ratings, index)[rows])
            has_answers: Flags = np.bincount(codes, is_answered, groups.max() + 1)[groups] > 0
            results: Sequence[CellAnswers]
            if question.labels:
                results = [counts if any(counts) else None for counts in self._count_categories(index).tolist()]
            else:
                results = self._summarize_numbers(index)
            for block_index in np.flatnonzero(has_answers).tolist():
                self.blocks[block_index].answers[question.name] = results[block_index]

    def _select_rows(self, question: ReleasedQuestion) -> tuple[Ints, Ints | slice, Ints]:
        """Return the group of each counted row, those rows within the term, and the group of each block."""
        if question.is_about_teacher:
            return self._block_codes, slice(None), np.arange(len(self.blocks))
        return self._offering_codes[self._sheet_rows], self._sheet_rows, self._block_offerings

    def _get_values(self, ratings: Ratings, index: int) -> Floats:
        """Return the term's answers to the question `index`: category indices or numbers, and NaN if missing."""
        question = self.questions[index]
        if index < len(self.items):
            codes = ratings.answers[self._rows, index]
            ascending = len(question.numbers) - 1 - codes if question.best == "lowest" else codes
            return np.where(codes == MISSING, np.nan, ascending)
        unscored = ratings.unscored[index - len(self.items)]
        values = unscored.values[self._rows]
        if unscored.levels:
            indices = {label: index for index, label in enumerate(question.labels)}
            # The index -1 is that of a level which only blanked answers have.
            categories = np.array([*(indices.get(level, -1) for level in unscored.levels), np.nan])
            return np.asarray(categories[np.nan_to_num(values, nan=-1).astype(int)])
        return values - question.numbers[0] if question.numbers else values

    def _count_categories(self, index: int) -> Ints:
        codes, rows, groups = self._select_rows(self.questions[index])
        values, width = self._get_values(self._blanked, index)[rows], len(self.questions[index].labels)
        is_answered = ~np.isnan(values)
        flat_indices = codes[is_answered] * width + values[is_answered].astype(int)
        return np.bincount(flat_indices, minlength=(groups.max() + 1) * width).reshape(-1, width)[groups]

    def _summarize_numbers(self, index: int) -> list[NumberAnswers | None]:
        codes, rows, groups = self._select_rows(self.questions[index])
        grouped = pd.Series(self._get_values(self._blanked, index)[rows]).groupby(codes)
        table = pd.concat([grouped.count(), grouped.mean(), *map(grouped.quantile, (0.25, 0.5, 0.75))], axis=1)
        has_quartiles = self.questions[index].kind != "background"  # a quartile can be one student's age
        return [
            NumberAnswers(answers=count, mean=mean, quartiles=quartiles if has_quartiles else None) if count else None
            for count, mean, *quartiles in table.loc[groups].to_numpy().tolist()
        ]
