"""The distribution of the answers to each item."""

import numpy as np
from pydantic import BaseModel

from raterlens.arrays import Ints
from raterlens.data.ratings import Ratings
from raterlens.scoring.labels import get_answer_numbers


class CategoryDistribution(BaseModel):
    """The counts of the answers to one item."""

    item: str
    reversed: bool  # the scores mirror the numbers in the file
    scores: list[float]  # of the categories, from the worst to the best
    categories: list[float]  # the same categories' numbers on the questionnaire
    counts: list[int]
    mean: float | None  # of the scores; None without answers

    def convert_score(self, score: float | None) -> float | None:
        """Return `score` in the questionnaire's numbers for this item, which differ only if it is reversed."""
        return self.scores[0] + self.scores[-1] - score if self.reversed and score is not None else score


def compute_distributions(ratings: Ratings, rows: Ints | slice = slice(None)) -> list[CategoryDistribution]:
    """Return each item's distribution over the ratings in `rows`."""
    distributions = []
    for item, answers in zip(ratings.items, ratings.answers[rows].T, strict=True):
        counts = np.bincount(answers[answers >= 0], minlength=len(item.scores))
        mean = float(counts @ item.scores / counts.sum()) if counts.any() else None
        distributions.append(
            CategoryDistribution(
                item=item.name,
                reversed=item.reversed,
                scores=list(item.scores),
                categories=get_answer_numbers(item),
                counts=counts.tolist(),
                mean=mean,
            )
        )
    return distributions
