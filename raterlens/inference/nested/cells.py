"""The ratings grouped into cells. A cell's ratings share every random effect except the residual."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from raterlens.arrays import Floats, Ints
from raterlens.data.effects import compute_joint_codes
from raterlens.models.layout import RatingLayout


@dataclass(frozen=True)
class Cells:
    """The data of a nested model. Ratings are sorted by cell, and equal ratings of a cell are stored once."""

    start: Ints  # the index of each cell's first rating, then the number of stored ratings
    multiplicity: Floats  # per stored rating
    pattern: Ints  # each rating's row in `indicators`
    indicators: sparse.csr_array  # (distinct answer pattern, item * category); 1 for each answer
    level: Ints  # (effect, cell), numbered over all effects, without the coefficients
    covariate_means: Floats  # (cell, coefficient)
    varying_columns: Ints  # the coefficients whose covariates vary within a cell
    covariate_deviations: Floats  # (rating, varying column), from the cell's mean

    @classmethod
    def from_layout(cls, layout: RatingLayout) -> "Cells":
        cell = compute_joint_codes([np.zeros(layout.size, dtype=np.int64), *layout.level])
        pattern = compute_joint_codes([np.zeros_like(cell), *(layout.answers.T.astype(np.int64) + 1)])
        means = sparse.csr_array((1 / np.bincount(cell)[cell], (cell, np.arange(layout.size)))) @ layout.covariates
        deviations = layout.covariates - means[cell]
        varying_columns = np.flatnonzero([np.abs(column).max() > 1e-9 for column in deviations.T])
        values = [pd.factorize(layout.covariates[:, column])[0] for column in varying_columns]
        keys = cell * layout.size + compute_joint_codes([pattern, *values])
        _keys, distinct, counts = np.unique(keys, return_index=True, return_counts=True)
        start = np.append(0, np.cumsum(np.bincount(cell[distinct])))
        patterns = np.empty((pattern.max() + 1, layout.item_count), dtype=np.int64)
        patterns[pattern[distinct]] = layout.answers[distinct]
        rows, items = np.nonzero(patterns >= 0)
        category_count = int(layout.threshold_counts.max()) + 1
        indicators = sparse.csr_array(
            (np.ones(len(rows)), (rows, items * category_count + patterns[rows, items])),
            shape=(len(patterns), layout.item_count * category_count),
        )
        level = layout.level[:, distinct[start[:-1]]] - layout.effect_start[0]
        deviations = deviations[np.ix_(distinct, varying_columns)]
        return cls(
            start, counts.astype(float), pattern[distinct], indicators, level, means, varying_columns, deviations
        )

    @property
    def size(self) -> int:
        return len(self.start) - 1

    @cached_property
    def design(self) -> Floats:
        """The covariates' means followed by the intercept's column, shape (cell, coefficient + 1)."""
        return np.column_stack([self.covariate_means, np.ones(self.size)])
