"""Count the answers of a term or an offering, from the cached ratings of their data set."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from raterlens.data import Facet, QuestionOptions, Ratings, compute_question_distributions, load_ratings
from raterlens.presentation import QuestionResult, describe_questions
from raterlens_backend.datasets.management import DatasetView, load_dataset_ratings, read_ratings_file
from raterlens_backend.questionnaires.storage import load_questions
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.term_records import get_term_ids

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class DatasetAnswers:
    """The ratings of a data set that has sheets, with all that is needed to select and describe them."""

    ratings: Ratings
    questions: dict[str, QuestionOptions]
    scales: dict[str, tuple[str, ...]]
    term_ids: dict[str, str]  # by term label
    min_answer_count: int

    def select_term(self, term_id: str | None) -> Mask:
        """Return the mask of the term's ratings; for None, of the ratings without a term."""
        labels = self.ratings.term.labels if self.ratings.term else ()
        return self.select_labels(self.ratings.term, [each for each in labels if self.term_ids.get(each) == term_id])

    def select_labels(self, facet: Facet | None, labels: Collection[str | None]) -> Mask:
        """Return the mask of the ratings with one of `labels` in `facet`; all ratings if `facet` is None."""
        if facet is None:
            return np.ones(self.ratings.size, dtype=bool)
        return np.array([label in labels for label in facet.labels])[facet.codes]

    def select_imports(self, import_ids: Collection[str]) -> Mask:
        return np.array([origin.id in import_ids for origin in self.ratings.imports])[self.ratings.get_import_codes()]

    def describe(self, mask: Mask) -> list[QuestionResult]:
        """Return the questions that the ratings in `mask` answer, with their distributions."""
        distributions = compute_question_distributions(self.ratings, mask, self.questions).values()
        return describe_questions(distributions, self.questions, self.ratings.items, self.scales, self.min_answer_count)


def open_answers(store: Store, dataset: DatasetView, min_answer_count: int) -> DatasetAnswers | None:
    """Return the answers of `dataset`, or None if all its sheets have expired."""
    if not dataset.has_sheets:
        return None
    ratings = read_ratings_file(store, dataset, _load_cached_ratings)
    if dataset.files and not ratings.imports:  # format 1
        ratings = load_dataset_ratings(store, dataset)
    with store.transaction() as session:
        stored_questions, term_ids = load_questions(session, dataset.id), get_term_ids(session, dataset.id)
    questions = {name: question.options for name, question in stored_questions.items()}
    return DatasetAnswers(ratings, questions, dataset.named_scales, term_ids, min_answer_count)


@lru_cache(maxsize=2)
def _load_cached_ratings(path: Path) -> Ratings:
    """Read `path`. The file is immutable, so its path is a valid cache key."""
    return load_ratings(path)


def load_question_texts(store: Store, dataset_ids: Collection[str]) -> dict[tuple[str, str], str]:
    """Return the wording of each question of the data sets, by data set id and question name."""
    with store.transaction() as session:
        return {
            (dataset_id, name): question.text
            for dataset_id in set(dataset_ids)
            for name, question in load_questions(session, dataset_id).items()
        }
