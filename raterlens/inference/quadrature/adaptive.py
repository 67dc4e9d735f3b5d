"""Each rater's marginal likelihood by two-dimensional adaptive Gauss-Hermite quadrature.

This is equation 12b of Bee and Koch: the sum over classes of the integral over the rater's leniency of the
product, over their ratings, of the integral over that rating's residual.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import roots_hermitenorm

from raterlens.arrays import Floats, Ints
from raterlens.inference.quadrature.integrals import SKIP, QuadratureRules, integrate_likelihood
from raterlens.inference.quadrature.modes import ClassInputs, ModeFinder, Modes
from raterlens.models.layout import RatingLayout
from raterlens.models.parameters import Parameters
from raterlens.models.specification import Model

NODE_COUNTS = (1, 3, 5, 7, 9, 13, 19, 27, 41, 61, 91, 137, 205, 307)
MAX_RULE_INDEX = len(NODE_COUNTS) - 3  # the last two rules are used only to estimate the error
TOLERANCE = 1e-3  # on the log likelihood of a rater or rating
TOLERANCE_MARGIN = 10  # divisor of TOLERANCE, as a safety factor for the unchecked draws
MODE_TOLERANCE = 0.4  # of the last Newton step; nodes need only lie near the mode


@dataclass(frozen=True)
class BatchMarginals:
    by_rater: Floats  # (draw, rater): the log likelihood
    by_rating: Floats  # (draw, rating): conditional on the rater's other ratings; empty unless requested
    class_probabilities: Floats  # (draw, rater, class)
    leniency: Floats  # (draw, rater, class), the posterior mean within each class
    leniency_sd: Floats


class _Integrals(NamedTuple):
    """Integrals of shape (class, rater or rating, draw). The log likelihoods include the log of the class's share."""

    by_rater: Floats
    leave_one_out: Floats  # by rating: the log likelihood of the rater's other ratings
    leniency: Floats
    leniency_sd: Floats


class Quadrature:
    """An evaluator of successive batches of draws. `nodes` holds the initial node counts of leniency and residual."""

    def __init__(
        self, layout: RatingLayout, model: Model, *, by_rating: bool = False, nodes: tuple[int, int] = (5, 5)
    ) -> None:
        self.layout, self.by_rating = layout, by_rating
        self._is_integrated = np.array([layout.has_rater, layout.has_residual])
        initial_rules = self._is_integrated * [NODE_COUNTS.index(count) for count in nodes]
        self.rules = np.tile(initial_rules, (model.class_count, layout.rater_count, 1))  # indices into NODE_COUNTS
        self._find_modes = ModeFinder(layout, model.family, MODE_TOLERANCE)

    def __call__(self, batch: Parameters) -> BatchMarginals:
        return self._combine_classes(self._compute_integrals(batch, list(self._find_modes(batch)), self.rules))

    def evaluate_point(self, point: Parameters) -> BatchMarginals:
        """Return the marginals at a single draw, without the axis of draws."""
        return BatchMarginals(*(values[0] for values in vars(self(Parameters.stack([point]))).values()))

    def refine_rules(self, batch: Parameters) -> None:
        """Raise each node count until its error estimate on `batch` is at most TOLERANCE / TOLERANCE_MARGIN.

        No rule is raised beyond MAX_RULE_INDEX. The estimate is the change in log likelihood under the next rule.
        """
        classes = list(self._find_modes(batch))
        current = self._compute_integrals(batch, classes, self.rules)
        for axis in np.flatnonzero(self._is_integrated)[::-1]:
            is_inaccurate = np.ones(self.rules.shape[:2], dtype=bool)
            while (is_inaccurate := is_inaccurate & (self.rules[..., axis] < MAX_RULE_INDEX)).any():
                rules = np.where(is_inaccurate[..., None], self.rules + (np.arange(2) == axis), SKIP)
                finer = self._compute_integrals(batch, classes, rules)
                is_inaccurate &= self._compute_rule_errors(current, finer) > TOLERANCE / TOLERANCE_MARGIN
                self.rules[is_inaccurate, axis] += 1
                current.by_rater[is_inaccurate] = finer.by_rater[is_inaccurate]
                if self.by_rating:
                    is_updated = is_inaccurate[:, self.layout.rater]
                    current.leave_one_out[is_updated] = finer.leave_one_out[is_updated]

    def check_rules(self, batch: Parameters) -> float:
        """Return the largest log likelihood error on `batch`, relative to rules with about twice the nodes.

        Raters whose error exceeds TOLERANCE / 2 get the next rule, up to MAX_RULE_INDEX.
        """
        classes = list(self._find_modes(batch))
        current, finer = (
            self._combine_classes(self._compute_integrals(batch, classes, self.rules + steps * self._is_integrated))
            for steps in (0, 2)
        )
        errors = np.abs(current.by_rater - finer.by_rater).max(axis=0)
        if self.by_rating:
            np.maximum.at(errors, self.layout.rater, np.abs(current.by_rating - finer.by_rating).max(axis=0))
        raised = np.minimum(self.rules + self._is_integrated, MAX_RULE_INDEX)
        self.rules[:, errors > TOLERANCE / 2] = raised[:, errors > TOLERANCE / 2]
        return float(errors.max())

    def _compute_integrals(
        self, batch: Parameters, classes: list[tuple[ClassInputs, Modes]], rules: Ints
    ) -> _Integrals:
        by_class = [integrate_likelihood(*each, _RULES, rules[c], self.by_rating) for c, each in enumerate(classes)]
        by_rater, leave_one_out, leniency, leniency_sd = (np.stack(part) for part in zip(*by_class, strict=True))
        log_shares = np.log(batch.shares).T[:, None]
        return _Integrals(by_rater + log_shares, leave_one_out + log_shares, leniency, leniency_sd)

    def _combine_classes(self, integrals: _Integrals) -> BatchMarginals:
        by_rater, probabilities = _sum_over_classes(integrals.by_rater)
        by_rating = np.empty((0, by_rater.shape[1]))
        if self.by_rating:
            by_rating = by_rater[self.layout.rater] - _sum_over_classes(integrals.leave_one_out)[0]
        return BatchMarginals(by_rater.T, by_rating.T, probabilities.T, integrals.leniency.T, integrals.leniency_sd.T)

    def _compute_rule_errors(self, current: _Integrals, finer: _Integrals) -> Floats:
        """Return the change in log likelihood under `finer`, weighted by class probability, shape (class, rater)."""
        changes = _sum_over_classes(current.by_rater)[1] * (finer.by_rater - current.by_rater)
        if not self.by_rating:
            return np.asarray(np.abs(changes).max(axis=2))
        changes_without = _sum_over_classes(current.leave_one_out)[1] * (finer.leave_one_out - current.leave_one_out)
        rating_errors = np.abs(changes[:, self.layout.rater] - changes_without).max(axis=2)
        worst = np.maximum.reduceat(rating_errors, self.layout.rater_start[:-1], axis=1)
        return np.asarray(np.maximum(np.abs(changes).max(axis=2), worst))


def _sum_over_classes(log_values: Floats) -> tuple[Floats, Floats]:
    """Return logsumexp and softmax over the first axis. SciPy's logsumexp would take as long as the integration."""
    maximum = log_values.max(axis=0)
    weights = np.exp(log_values - maximum)
    total = weights.sum(axis=0)
    return maximum + np.log(total), weights / total


def _build_hermite_rules() -> QuadratureRules:
    node, log_weight = np.zeros((2, len(NODE_COUNTS), NODE_COUNTS[-1]))
    for rule, count in enumerate(NODE_COUNTS):
        x, weight = roots_hermitenorm(count)
        node[rule, :count], log_weight[rule, :count] = x, np.log(weight / weight.sum()) + x**2 / 2
    return QuadratureRules(np.array(NODE_COUNTS), node, log_weight)


_RULES = _build_hermite_rules()
