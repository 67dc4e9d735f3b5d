"""The graded response model: P(Y > j) = logistic(eta - threshold[j]), with increasing thresholds."""

from typing import ClassVar

import numpy as np

from raterlens.arrays import Floats, Ints
from raterlens.models.families.base import ResponseFamily, sum_below_and_above


class GradedResponse(ResponseFamily):
    name, stan_id = "grm", 1
    labels: ClassVar = {"en": "Graded response", "de": "Graded Response"}
    is_divide_by_total, has_ordered_thresholds = False, True
    gap_prior = (0.5, 1.0)
    initial_threshold_scale, gap_variance_factor = 1.5, 1.0

    def compute_series(self, thresholds: Floats) -> tuple[Floats, Ints]:
        infinity = np.full_like(thresholds[:, :1], np.inf)
        below, above = np.hstack([-infinity, thresholds]), np.hstack([thresholds, infinity])
        summands = np.stack([np.exp(below), 1 + np.exp(below - above), np.exp(-above)], axis=2)
        return summands / -np.expm1(below - above)[:, :, None], np.ones(below.shape[1], dtype=np.int64)

    def compute_expected_slope(self, probabilities: Floats) -> Floats:
        category_count = probabilities.shape[2]
        above = probabilities @ np.tri(category_count, category_count - 1, -1)
        return np.asarray(np.einsum("nkj,nkj->nk", above, 1 - above))

    def compute_threshold_slopes(self, probabilities: Floats, counts: Floats) -> Floats:
        below, above = sum_below_and_above(probabilities)
        return np.asarray(-below * above * np.diff(counts / probabilities))

    def get_powers(self, categories: Ints) -> Ints:
        return np.minimum(categories, 1)

    def get_polynomial_degrees(self, threshold_counts: Ints) -> Ints:
        return np.full_like(threshold_counts, 2)

    def compute_overflow_reserve(self, thresholds: Floats, eta: Floats, answers: Ints) -> float:
        """Sum over items how far eta exceeds the upper threshold of the answer's category, in the worst rating."""
        upper = np.pad(thresholds, [(0, 0), (0, 1)], constant_values=np.inf)[np.arange(len(thresholds)), answers]
        return float(np.maximum(eta - upper, 0).sum(axis=1).max())


FAMILY = GradedResponse()
