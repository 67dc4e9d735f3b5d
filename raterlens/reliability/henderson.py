"""Variance components by Henderson's method I, which equals the usual ANOVA estimates on balanced data."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from raterlens.arrays import Flags, Floats, Ints
from raterlens.data.effects import compute_joint_codes
from raterlens.scoring.level_shares import build_indicator_matrix

MAX_CONDITION_NUMBER = 1e12


@dataclass(frozen=True)
class AnswerGrouping:
    """A partition of the answers by the ratings' `codes`, and also by item if `by_item` is set."""

    name: str
    facets: frozenset[str]
    codes: Ints
    by_item: bool = False


@dataclass(frozen=True)
class HendersonEstimator:
    """A method-of-moments estimator on each grouping's sum of squared means. Estimates can be negative."""

    groupings: list[AnswerGrouping]  # the overall mean first
    is_answered: Flags  # (rating, item)
    indicators: list[sparse.csr_array]  # per grouping, (level, rating)
    counts: list[Floats]  # per grouping, the answers in each cell
    expected: Floats  # (grouping, grouping): a sum of squared means per unit of each variance

    @classmethod
    def from_design(cls, is_answered: Flags, groupings: list[AnswerGrouping]) -> Self | None:
        """Return the estimator for `is_answered`, shape (rating, item), or None if `groupings` are confounded."""
        answered = is_answered.astype(float)
        rows = [AnswerGrouping("mean", frozenset(), np.zeros(len(answered), dtype=np.int64)), *groupings]
        indicators = [build_indicator_matrix(row.codes) for row in rows]
        counts = [
            np.maximum(_sum_cells(indicator, answered, row.by_item), 1)
            for row, indicator in zip(rows, indicators, strict=True)
        ]
        expected = np.empty((len(rows), len(rows)))
        cell_counts: dict[frozenset[int], tuple[Ints, Floats]] = {}
        for a, first in enumerate(rows):
            for b, second in enumerate(rows):
                # With and without the item, a pair of groupings has the same cells of ratings.
                if (pair := frozenset((id(first.codes), id(second.codes)))) not in cell_counts:
                    cells = compute_joint_codes([first.codes, second.codes])
                    representative_rows = np.empty(cells.max() + 1, dtype=np.int64)
                    representative_rows[cells] = np.arange(len(cells))
                    cell_counts[pair] = representative_rows, build_indicator_matrix(cells) @ answered
                representative_rows, answer_counts = cell_counts[pair]
                answer_counts = (
                    answer_counts if first.by_item or second.by_item else answer_counts.sum(axis=1, keepdims=True)
                )
                expected[a, b] = np.sum(answer_counts**2 / counts[a][first.codes[representative_rows]])
        if np.linalg.cond(expected / expected.max(axis=0)) > MAX_CONDITION_NUMBER:
            return None
        return cls(rows, is_answered, indicators, counts, expected)

    def estimate_variances(self, scores: Floats) -> Floats:
        """Return a variance per grouping, from `scores` of shape (rating, item)."""
        centred = np.where(self.is_answered, scores - scores.mean(where=self.is_answered), 0)
        observed = [
            np.sum(_sum_cells(indicator, centred, grouping.by_item) ** 2 / counts)
            for grouping, indicator, counts in zip(self.groupings, self.indicators, self.counts, strict=True)
        ]
        return np.linalg.solve(self.expected, observed)[1:]

    def simulate_estimates(self, variances: Floats, sample_count: int, rng: np.random.Generator) -> Floats:
        """Return parametric bootstrap estimates, shape (sample, grouping), from normal data with `variances`."""
        estimates = []
        for _ in range(sample_count):
            scores = np.zeros(self.is_answered.shape)
            for grouping, counts, variance in zip(self.groupings[1:], self.counts[1:], variances, strict=True):
                scores += rng.normal(0, np.sqrt(variance), counts.shape)[grouping.codes]
            estimates.append(self.estimate_variances(scores))
        return np.array(estimates)


def _sum_cells(indicator: sparse.csr_array, values: Floats, by_item: bool) -> Floats:
    sums: Floats = indicator @ values
    return sums if by_item else sums.sum(axis=1, keepdims=True)
