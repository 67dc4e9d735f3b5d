"""The interface of a response family.

A family's inverse probabilities must be finite power series in e = exp(eta), as those of logistic models are.
The NumPy and Numba code uses the first form below, and stan/families.stanfunctions the second:

    1 / P(y | eta) = sum_j coefficient[y, j] * e^(j - pivot[y])
    P(y | eta) = constant[y] * e^power[y] / polynomial_y(e),  with polynomial_y(0) = 1
"""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from raterlens.arrays import Floats, Ints
from raterlens.language import Language


class ResponseFamily(ABC):
    """A distribution of ordinal answers given the linear predictor eta and an item's thresholds."""

    name: str  # part of the models' names
    labels: ClassVar[dict[Language, str]]  # the name on pages and reports
    stan_id: int  # selects the family in stan/families.stanfunctions
    is_divide_by_total: bool  # whether all categories share one polynomial, the sum of their numerators
    has_ordered_thresholds: bool  # if so, the unconstrained gaps are the logs of the gaps between thresholds
    gap_prior: tuple[float, float]  # mean and standard deviation of the unconstrained gaps' normal prior
    initial_threshold_scale: float  # initial thresholds are this multiple of the marginal cumulative logits
    gap_variance_factor: float  # an unconstrained gap's posterior variance is about this over its category's count

    @abstractmethod
    def compute_series(self, thresholds: Floats) -> tuple[Floats, Ints]:
        """Return the coefficients, shape (item, category, j, draw), and the pivots, shape (category,).

        `thresholds` has shape (item, threshold, draw), and is infinite past an item's last threshold. For a category
        that an item lacks, the coefficient at the pivot must be infinite or NaN.
        """

    @abstractmethod
    def compute_expected_slope(self, probabilities: Floats) -> Floats:
        """Return the derivative of the expected answer in eta, from probabilities of shape (rating, item, category)."""

    @abstractmethod
    def compute_threshold_slopes(self, probabilities: Floats, counts: Floats) -> Floats:
        """Return the derivatives of sum(counts * log(probabilities)) over categories in each threshold.

        Both arrays have the categories on the last axis, and `probabilities` is positive.
        """

    def get_powers(self, categories: Ints) -> Ints:
        """Return the power of e in the numerator for each of `categories`, which count from 0."""
        return categories

    def get_polynomial_degrees(self, threshold_counts: Ints) -> Ints:
        """Return, by item, the highest degree of its categories' polynomials."""
        return threshold_counts

    def compute_overflow_reserve(self, thresholds: Floats, eta: Floats, answers: Ints) -> float:
        """Return the log of the factor by which a rating's product of polynomials can exceed its highest powers.

        It is 0 unless a polynomial's degree exceeds the power of the item's top category. `thresholds` has shape
        (item, threshold), and `eta` and `answers` have shape (rating, item).
        """
        return 0.0

    def unconstrain_gaps(self, gaps: Floats) -> Floats:
        return np.log(gaps) if self.has_ordered_thresholds else gaps


def sum_below_and_above(values: Floats) -> tuple[Floats, Floats]:
    """Return the sums of `values` over the categories (last axis) below and above each threshold.

    Each is summed separately, because 1 minus a probability near 1 would lose its digits.
    """
    return np.cumsum(values[..., :-1], axis=-1), np.cumsum(values[..., :0:-1], axis=-1)[..., ::-1]
