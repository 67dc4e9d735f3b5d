"""The generalized partial credit model: P(Y = y) is proportional to exp(sum over j < y of (eta - threshold[j]))."""

from typing import ClassVar

import numpy as np

from raterlens.arrays import Floats, Ints
from raterlens.models.families.base import ResponseFamily, sum_below_and_above


class PartialCredit(ResponseFamily):
    name, stan_id = "gpcm", 2
    labels: ClassVar = {"en": "Partial credit", "de": "Partial Credit"}
    is_divide_by_total, has_ordered_thresholds = True, False
    gap_prior = (1.0, 2.0)
    initial_threshold_scale, gap_variance_factor = 1.0, 4.0

    def compute_series(self, thresholds: Floats) -> tuple[Floats, Ints]:
        total = np.cumsum(np.hstack([np.zeros_like(thresholds[:, :1]), thresholds]), axis=1)
        return np.exp(total[:, :, None] - total[:, None, :]), np.arange(total.shape[1])

    def compute_expected_slope(self, probabilities: Floats) -> Floats:
        """Return the variance of the answer, since eta is the natural parameter of an exponential family."""
        categories = np.arange(probabilities.shape[2], dtype=float)
        return np.asarray(probabilities @ categories**2 - (probabilities @ categories) ** 2)

    def compute_threshold_slopes(self, probabilities: Floats, counts: Floats) -> Floats:
        (below, above), (counts_below, counts_above) = sum_below_and_above(probabilities), sum_below_and_above(counts)
        return above * counts_below - below * counts_above


FAMILY = PartialCredit()
