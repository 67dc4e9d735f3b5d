"""Draws of the latent and adjusted scores of one scale's offerings and teachers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from raterlens.arrays import Floats, Ints
from raterlens.data.effects import FIXED_FACETS
from raterlens.evaluation.scale_data import ScaleData, get_units_by_question_kind
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior
from raterlens.scoring.answer_curves import compute_mean_answers
from raterlens.scoring.level_shares import compute_level_shares

# The effects in each kind of score, as far as the model has them.
LONG_RUN_EFFECTS = ("target",)
TERM_EFFECTS = (*LONG_RUN_EFFECTS, "target:term")
OFFERING_EFFECTS = (*TERM_EFFECTS, "course", "course:term", "target:course", "target:course:term")
MIN_SECANT_WIDTH = 1e-3  # on the latent scale


@dataclass(frozen=True)
class TermScorer:
    """A calculator of scores under the evaluated term's conditions. Arrays of draws have shape (row, draw).

    An adjusted score is the expected mean answer at the term's own effect, its offerings' mean circumstances and its
    mix of questions. It averages over the effects that the score does not include.
    """

    data: ScaleData
    posterior: Posterior
    draws: Parameters

    def compute_latent_scores(self, units: Ints, effects: Sequence[str]) -> Floats:
        """Return the sum of `effects` for each of `units`."""
        rows, layout = self.data.unit_rows[units], self.posterior.layout
        latent = np.zeros((len(units), len(self.draws)), dtype=np.float32)
        for effect in self.posterior.effects:
            if effect.name in effects:
                latent += self.draws.effects.T[layout.get_level_slice(effect.name).start + effect.codes[rows]]
        return latent

    def compute_adjusted_scores(self, latent: Floats, effects: Sequence[str], weights: Floats | None = None) -> Floats:
        """Return the adjusted scores at `latent`, a sum of `effects`, with `weights` in place of `item_weights`."""
        is_noise = [name not in (*effects, *self._fixed_effects) for name in self.posterior.layout.effect_names]
        variance = np.sum(self.draws.sd_effects[:, is_noise] ** 2, axis=1) + self._within_unit_variance
        weights = self.item_weights if weights is None else weights
        positions = latent + self._reference_position.astype(latent.dtype)
        return compute_mean_answers(self.posterior, self.draws, positions, variance, weights)

    def compute_block_scores(self, blocks: pd.DataFrame) -> tuple[Floats, Floats]:
        """Return the latent and the adjusted scores of `blocks`, none of which is withheld.

        If a block has both units, the course questions are at the team's score, and the others at the teacher's.
        """
        teacher_units, course_units = get_units_by_question_kind(blocks)
        latent = self.compute_latent_scores(teacher_units, OFFERING_EFFECTS)
        adjusted = self.compute_adjusted_scores(latent, OFFERING_EFFECTS)
        if (is_mixed := teacher_units != course_units).any():
            weights = self.item_weights * self.data.is_course_item
            both = np.vstack([latent[is_mixed], self.compute_latent_scores(course_units[is_mixed], OFFERING_EFFECTS)])
            at_teacher, at_team = np.split(self.compute_adjusted_scores(both, OFFERING_EFFECTS, weights), 2)
            adjusted[is_mixed] += at_team - at_teacher
            latent[is_mixed] += weights.sum() * (both[len(at_team) :] - both[: len(at_team)])
        return latent, adjusted

    def decompose_adjustments(self) -> tuple[Floats, Floats]:
        """Return the adjustments of the scored blocks for circumstances and for questions, at the posterior mean.

        The shapes are (block, circumstance) and (block,).
        """
        point = replace(self, draws=Parameters.stack([self.draws.average_draws()]))
        blocks, predictors = self.data.scored_blocks, self.posterior.predictors
        teacher_units, course_units = get_units_by_question_kind(blocks)
        column_shifts = (self._reference_covariates - self._unit_covariates[teacher_units]) * point._coefficients[0]
        shifts = np.zeros((len(blocks), len(predictors.covariates)))
        for index, covariate in enumerate(predictors.covariates):
            shifts[:, index] = column_shifts[:, predictors.find_columns([covariate.name])].sum(axis=1)
        total_shift = shifts.sum(axis=1, keepdims=True)
        width = np.where(np.abs(total_shift) < MIN_SECANT_WIDTH, MIN_SECANT_WIDTH, total_shift)
        counts = self.data.count_answers(blocks)
        at_reference, at_own = np.zeros((2, *counts.shape))
        for index, weights in enumerate(np.eye(counts.shape[1])):
            units = course_units if self.data.is_course_item[index] else teacher_units
            latent = point.compute_latent_scores(units, OFFERING_EFFECTS).astype(float)
            means = point.compute_adjusted_scores(np.vstack([latent, latent - width]), OFFERING_EFFECTS, weights)
            at_reference[:, index], at_own[:, index] = means.reshape(2, -1)
        own_weights = counts / counts.sum(axis=1, keepdims=True)
        # The secant's slope divides the joint adjustment among the circumstances.
        slope = np.sum(own_weights * (at_reference - at_own), axis=1, keepdims=True) / width
        return shifts * slope, np.sum((self.item_weights - own_weights) * at_reference, axis=1)

    @cached_property
    def item_weights(self) -> Floats:
        """Each item's mean share among the questions that an offering of the evaluated term has."""
        has_item = self.data.count_answers(self.data.scored_blocks) > 0
        return self.data.average_over_offerings(has_item / has_item.sum(axis=1, keepdims=True))

    @property
    def _coefficients(self) -> Floats:
        return self.draws.effects[:, self.posterior.layout.coefficients].astype(float)

    @property
    def _fixed_effects(self) -> list[str]:
        return [name for name in self.posterior.layout.effect_names if set(name.split(":")) <= FIXED_FACETS]

    @cached_property
    def _unit_covariates(self) -> Floats:
        """The mean of each predictor column, shape (unit, column)."""
        codes = self.data.unit_codes
        return np.asarray(compute_level_shares(codes, np.arange(len(codes))) @ self.posterior.predictors.matrix)

    @cached_property
    def _reference_covariates(self) -> Floats:
        units, _ = get_units_by_question_kind(self.data.scored_blocks)
        return self.data.average_over_offerings(self._unit_covariates[units])

    @cached_property
    def _reference_position(self) -> Floats:
        """The position of a score of 0 in the evaluated term, shape (draw,)."""
        position = self._coefficients @ self._reference_covariates
        for effect in self.posterior.effects:
            if effect.name in self._fixed_effects:
                shares = np.bincount(effect.codes, self.data.is_in_term) / self.data.is_in_term.sum()
                position += self.draws.effects[:, self.posterior.layout.get_level_slice(effect.name)] @ shares
        return np.asarray(position)

    @cached_property
    def _within_unit_variance(self) -> Floats:
        """The variance due to circumstances that differ between the raters of an offering, shape (draw,).

        Without it, adjusted means would lie further from the scale's midpoint than raw means.
        """
        rows = np.flatnonzero(self.data.is_in_term)
        deviations = self.posterior.predictors.matrix[rows] - self._unit_covariates[self.data.unit_codes[rows]]
        covariance = deviations.T @ deviations / len(rows)
        return np.asarray(np.sum(self._coefficients @ covariance * self._coefficients, axis=1))
