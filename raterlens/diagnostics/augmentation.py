"""Augment a posterior draw with the variables that the sampler does not store: classes, leniencies and residuals.

Given these, answers are independent with known probabilities. If the model holds, the observed answers have the same
distribution around the probabilities of a joint posterior draw as replicated answers (Johnson, 2007, on pivotal
quantities). Every predictive check relies on this property.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from raterlens.arrays import Flags, Floats, Ints
from raterlens.inference.quadrature.adaptive import MODE_TOLERANCE, Quadrature
from raterlens.inference.quadrature.modes import ModeFinder, Modes, split_batches
from raterlens.models.parameters import POSITION, RATER, RESIDUAL, Parameters
from raterlens.models.posterior import Posterior
from raterlens.models.responses import ResponseTable, build_response_table, compute_category_probabilities

METROPOLIS_STEPS = 4
# Proposals have heavy tails, since top answers to all items bound a residual only from below.
DEGREES_OF_FREEDOM, PROPOSAL_SCALE = 3, 1.1


@dataclass(frozen=True)
class AugmentedDraw:
    """A draw's answer probabilities, in the layout's order. Categories count from 0; a missing answer's are all 0."""

    answers: Ints  # (rating, item), as are the cached properties
    classes: Ints  # (rating,)
    probabilities: Floats  # (rating, item, category)
    slope: Floats  # of the expected answer in the rating's residual, or its position if there is none

    @cached_property
    def answered(self) -> Flags:
        return self.answers >= 0

    @cached_property
    def expected(self) -> Floats:
        return self.compute_moment(1)

    @cached_property
    def residual(self) -> Floats:
        return np.where(self.answered, self.answers - self.expected, 0)

    @cached_property
    def variance(self) -> Floats:
        return np.maximum(self.compute_moment(2) - self.expected**2, 0)

    def compute_moment(self, power: int) -> Floats:
        return self.probabilities @ np.arange(self.probabilities.shape[2], dtype=float) ** power


class DrawAugmenter:
    """A sampler of classes, leniencies and residuals, conditional on each posterior draw."""

    def __init__(self, posterior: Posterior, rng: np.random.Generator) -> None:
        self._layout, self._family, self._rng = posterior.layout, posterior.model.response_family, rng
        self._quadrature = Quadrature(posterior.layout, posterior.model)
        self._find_modes = ModeFinder(posterior.layout, posterior.model.family, MODE_TOLERANCE)

    def __call__(self, draws: Parameters) -> Iterator[AugmentedDraw]:
        for batch in split_batches(self._layout, draws):
            classes, leniency = self._draw_rater_parameters(batch)
            modes = [class_modes for _, class_modes in self._find_modes(batch)]
            for d in range(len(batch)):
                yield self._augment_draw(batch[d], classes[d], leniency[d], [each.select_draw(d) for each in modes])

    def _augment_draw(self, draw: Parameters, classes: Ints, leniency: Floats, modes: list[Modes]) -> AugmentedDraw:
        layout = self._layout
        factors = np.column_stack([layout.compute_positions(draw.effects), leniency])
        probabilities = np.empty((*layout.answers.shape, layout.threshold_counts.max() + 1))
        for c, thresholds in enumerate(draw.thresholds):
            rows, table = np.flatnonzero(classes == c), build_response_table(self._family.name, thresholds)
            eta = factors[rows] @ draw.loadings[[POSITION, RATER]]
            probabilities[rows] = self._draw_probabilities(draw, table, modes[c], rows, leniency[rows], eta)
        probabilities[layout.answers < 0] = 0
        loadings = draw.loadings[RESIDUAL if layout.has_residual else POSITION]
        slope = self._family.compute_expected_slope(probabilities) * loadings
        return AugmentedDraw(layout.answers, classes, probabilities, slope)

    def _draw_rater_parameters(self, batch: Parameters) -> tuple[Ints, Floats]:
        """Draw each rater's class, then a normal leniency with that class's exact moments; both (draw, rating)."""
        marginal, rater = self._quadrature(batch), self._layout.rater
        cumulative = marginal.class_probabilities.cumsum(axis=2)
        classes = np.sum(self._rng.random((*cumulative.shape[:2], 1)) > cumulative[..., :-1], axis=2)
        index = *np.indices(classes.shape), classes
        return classes[:, rater], self._rng.normal(marginal.leniency[index], marginal.leniency_sd[index])[:, rater]

    def _draw_probabilities(
        self, draw: Parameters, table: ResponseTable, modes: Modes, rows: Ints, leniency: Floats, eta: Floats
    ) -> Floats:
        """Return probabilities at residuals drawn by Metropolis steps around their Gaussian approximation.

        The approximation alone would miss the skew of ratings at an end of the scale, which large data detect.
        """
        answers = self._layout.answers[rows]
        shift = leniency - modes.leniency[self._layout.rater[rows]]
        centre, scale = (modes.residual[rows] - modes.coupling[rows] * shift, modes.residual_precision[rows] ** -0.5)

        def draw_proposal() -> tuple[Floats, Floats]:
            z = self._rng.standard_t(DEGREES_OF_FREEDOM, len(rows))
            residual = centre + PROPOSAL_SCALE * scale * z
            probabilities = compute_category_probabilities(table, eta + np.outer(residual, draw.loadings[RESIDUAL]))
            of_answers = np.take_along_axis(probabilities, np.maximum(answers, 0)[..., None], axis=2)[..., 0]
            log_likelihood = np.log(of_answers + 1e-300).sum(axis=1, where=answers >= 0)
            log_proposal = -(DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(z**2 / DEGREES_OF_FREEDOM)
            return probabilities, log_likelihood - (residual / draw.sd_residual) ** 2 / 2 - log_proposal

        probabilities, log_weight = draw_proposal()
        for _ in range(METROPOLIS_STEPS * self._layout.has_residual):
            proposed, proposed_log_weight = draw_proposal()
            is_accepted = proposed_log_weight - log_weight > -self._rng.exponential(size=len(rows))
            probabilities[is_accepted] = proposed[is_accepted]
            log_weight[is_accepted] = proposed_log_weight[is_accepted]
        return probabilities
