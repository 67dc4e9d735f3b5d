"""The prediction of one scale's raw means in the evaluated term, from a fit of the earlier terms alone.

Of the evaluated term, a prediction reads only each offering's teacher, course and questions, and the circumstances that
are not students' answers.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from raterlens.arrays import Flags, Floats, Ints
from raterlens.data.effects import FIXED_FACETS, compute_joint_codes
from raterlens.data.ratings import MISSING, Covariate, Ratings
from raterlens.evaluation.circumstances import describe_circumstances
from raterlens.evaluation.model_choice import choose_model
from raterlens.evaluation.planning import select_circumstances
from raterlens.evaluation.prediction_baselines import compare_errors, predict_baselines
from raterlens.evaluation.prediction_results import MIN_TEACHER_COUNT, Baseline, PredictionErrors, PredictionSkipped
from raterlens.evaluation.scale_data import ScaleData
from raterlens.models.parameters import POSITION, RATER, Parameters
from raterlens.models.posterior import Posterior
from raterlens.models.predictors import PredictorColumn, Predictors, select_covariates
from raterlens.models.specification import MODELS
from raterlens.scoring.answer_curves import compute_mean_answers
from raterlens.scoring.level_shares import compute_level_shares

PERSISTENT_EFFECTS = ("target", "course", "target:course")  # whose levels recur in a later term


@dataclass(frozen=True)
class HeldOutTerm:
    """A scale's data, split into the earlier terms and the evaluated term.

    The predicted rows are the evaluated term's units (see `ScaleData`) whose target has earlier ratings. Items that no
    earlier term has are left out.
    """

    data: ScaleData

    def find_skip_reason(self) -> PredictionSkipped | None:
        """Return why there can be no check. The other methods require that this is None."""
        if not self._is_earlier.any():
            return PredictionSkipped(code="prediction_no_earlier_term")
        if self.predicted_units["target"].nunique() < MIN_TEACHER_COUNT:
            return PredictionSkipped(code="prediction_few_teachers")
        return PredictionSkipped(code="prediction_no_fit") if self.posterior.design.unfittable_reason else None

    @cached_property
    def posterior(self) -> Posterior:
        """The posterior of the earlier terms, with the model and circumstances that an evaluation would choose."""
        ratings = self._ratings.subset(self._is_earlier)
        model, design = choose_model(ratings, self.data.window.options.family)
        covariates = select_covariates(ratings.covariates, select_circumstances(ratings)[0])
        predictors = Predictors.from_covariates(covariates, ratings.size)
        return Posterior.from_ratings(ratings, MODELS[model], design=design, predictors=predictors, with_selection=True)

    @cached_property
    def predicted_units(self) -> pd.DataFrame:
        """The predicted rows, with the codes of their `target` and `course`, and the observed `raw_mean`."""
        units = self._units
        return units[~units["is_earlier"] & units["target"].isin(units["target"][units["is_earlier"]])]

    def predict_means(self, draws: Parameters, rng: np.random.Generator) -> Floats:
        """Return the expected raw means under `draws` from `posterior`, shape (predicted row, draw).

        A course that is new gets an effect from its population, drawn with `rng`. The term is an average earlier one.
        With selection, a target's raters are expected to be as lenient as its earlier ones.
        """
        layout, effects = self.posterior.layout, draws.effects.T
        covariates, covariance = self._predict_covariates()
        coefficients = effects[layout.coefficients].astype(float)
        positions, variance = covariates @ coefficients, np.sum(coefficients * (covariance @ coefficients), axis=0)
        codes_by_effect = {effect.name: effect.codes for effect in self.posterior.effects}
        for name, sd in zip(layout.effect_names, draws.sd_effects.T, strict=True):
            levels, codes = effects[layout.get_level_slice(name)], codes_by_effect[name]
            if name in PERSISTENT_EFFECTS:
                matched = self._match_levels(name, codes)
                positions += np.where(matched[:, None] >= 0, levels[matched], rng.normal(0, sd, positions.shape))
            elif set(name.split(":")) <= FIXED_FACETS:
                positions += np.bincount(codes) @ levels / len(codes)
            else:
                variance += sd**2
        means, leniency = np.zeros_like(positions), self._predict_leniency(draws)
        for k, item in enumerate(np.eye(layout.item_count)):
            shifted = positions + leniency * draws.loadings[:, RATER, k] / draws.loadings[:, POSITION, k]
            means += self._item_weights[:, [k]] * compute_mean_answers(self.posterior, draws, shifted, variance, item)
        return np.asarray(means)

    def predict_baselines(self) -> dict[Baseline, Floats]:
        """Return each baseline's predictions. Like the model, they allow for the means of an offering's questions."""
        earlier = self._units[self._units["is_earlier"]]
        earlier = earlier.assign(mean=earlier["deviation"], sampling_variance=_compute_sampling_variances(earlier))
        offsets = self._item_weights @ self._item_means
        predictions = predict_baselines(earlier, self.predicted_units[["target", "course", "term"]])
        return {name: offsets + deviations for name, deviations in predictions.items()}

    def compare_predictions(self, predictions: Floats) -> PredictionErrors:
        """Return the errors of the model's `predictions`, shape (predicted row,), beside those of the baselines."""
        units, interval = self.predicted_units, self.data.window.options.interval
        observed, targets = units["raw_mean"].to_numpy(), units["target"].to_numpy()
        errors = predictions - observed
        return PredictionErrors(
            offering_count=len(units),
            teacher_count=units["target"].nunique(),
            excluded_offering_count=np.sum(~self._units["is_earlier"]) - len(units),
            error=np.sqrt(np.mean(errors**2)),
            sampling_error=np.sqrt(_compute_sampling_variances(units).mean()),
            baselines={
                name: compare_errors(errors, baseline - observed, targets, interval)
                for name, baseline in self.predict_baselines().items()
            },
        )

    @cached_property
    def _is_earlier(self) -> Flags:
        """Per rating, whether it is of an earlier term."""
        data = self.data
        is_earlier_block = data.blocks["term"].to_numpy() < data.window.evaluated_term_index
        return np.asarray(is_earlier_block[data.unit_blocks][data.unit_codes])

    @cached_property
    def _ratings(self) -> Ratings:
        """All rows of the scale's ratings, with the items that an earlier term has."""
        ratings = self.data.ratings
        indices = np.flatnonzero((ratings.answers[self._is_earlier] != MISSING).any(axis=0))
        return replace(ratings, answers=ratings.answers[:, indices], items=tuple(ratings.items[i] for i in indices))

    @cached_property
    def _item_means(self) -> Floats:
        return np.asarray(np.nanmean(self._ratings.compute_scores()[self._is_earlier], axis=0))

    @cached_property
    def _units(self) -> pd.DataFrame:
        """A row per unit with an answer, indexed by its code. A `deviation` is from the earlier means of the items."""
        ratings, scores = self._ratings, pd.DataFrame(self._ratings.compute_scores())
        deviations = scores - self._item_means
        totals = {"raw_mean": scores.sum(axis=1), "deviation": deviations.sum(axis=1)}
        counts = scores.count(axis=1).groupby(self.data.unit_codes).sum()
        units = pd.DataFrame(totals).groupby(self.data.unit_codes).sum().div(counts, axis=0)
        sheets, rows = deviations.mean(axis=1).groupby(self.data.unit_codes), self.data.unit_rows
        assert ratings.term
        units = units.assign(
            target=ratings.target.codes[rows],
            course=(ratings.course or ratings.target).codes[rows],
            term=ratings.term.codes[rows],
            is_earlier=self._is_earlier[rows],
            answer_count=counts,
            sheet_count=sheets.count(),
            sheet_variance=sheets.var(),
        )
        return units[counts > 0]

    @cached_property
    def _item_weights(self) -> Floats:
        """Equal weights for the items that each predicted row has, shape (predicted row, item)."""
        is_answered = pd.DataFrame(self._ratings.answers != MISSING).groupby(self.data.unit_codes).any()
        has_item = is_answered.to_numpy()[self.predicted_units.index]
        return np.asarray(has_item / has_item.sum(axis=1, keepdims=True))

    def _match_levels(self, effect: str, earlier_codes: Ints) -> Ints:
        """Return each predicted row's level of `effect` among `earlier_codes`, or -1 if no earlier rating has it."""
        codes = compute_joint_codes(self._ratings.facets[role].codes for role in effect.split(":"))
        levels = np.full(codes.max() + 1, -1)
        levels[codes[self._is_earlier]] = earlier_codes
        return np.asarray(levels[codes[self.data.unit_rows[self.predicted_units.index]]])

    def _predict_leniency(self, draws: Parameters) -> Floats | float:
        """Return the mean over each predicted row's target's earlier ratings of their raters' prior mean leniency."""
        layout, target = self.posterior.layout, self.posterior.ratings.target.codes
        if not layout.has_selection:
            return 0.0
        shares = compute_level_shares(target[layout.row], layout.rater)[self._match_levels("target", target)]
        return np.asarray(shares @ layout.compute_leniency_means(draws.selection.T))

    def _predict_covariates(self) -> tuple[Floats, Floats]:
        """Return the predictors' columns for the predicted rows, and their covariance within the earlier units.

        A background question, or any circumstance that varied within an earlier unit, counts as an answer: students
        who like a course may overstate their prior interest. It takes the earlier mean of the course, or else of the
        target.
        """
        predictors, units = self.posterior.predictors, self.predicted_units
        unit_codes = np.unique(self.data.unit_codes[self._is_earlier], return_inverse=True)[1]
        matrix = pd.DataFrame(predictors.matrix)
        unit_means = matrix.groupby(unit_codes).mean()
        deviations = predictors.matrix - unit_means.to_numpy()[unit_codes]
        earlier = self._units[self._units["is_earlier"]]
        by_course, by_target = (
            unit_means.groupby(earlier[role].to_numpy()).mean().reindex(units[role]).to_numpy(float)
            for role in ("course", "target")
        )
        predicted = np.where(np.isnan(by_course), by_target, by_course)
        is_constant = predictors.is_constant_within_levels(unit_codes)
        names = [column.covariate for column in predictors.columns]
        for index, circumstance in enumerate(describe_circumstances(names, self.data.window.data)):
            if circumstance.kind != "background" and is_constant[predictors.find_columns([circumstance.name])].all():
                [covariate] = select_covariates(self._ratings.covariates, [circumstance.name])
                values = self._encode_column(covariate, predictors.columns[index])
                known = pd.Series(values).groupby(self.data.unit_codes).mean().to_numpy()[units.index]
                predicted[:, index] = np.where(np.isnan(known), predicted[:, index], known)
        return predicted, deviations.T @ deviations / len(deviations)

    def _encode_column(self, covariate: Covariate, column: PredictorColumn) -> Floats:
        """Return `column` for all ratings, centred as in the earlier terms; NaN for a missing value or a new level."""
        values = covariate.values / column.unit
        if column.level is not None:
            is_known = np.isin(covariate.values, covariate.values[self._is_earlier])
            values = np.where(is_known, covariate.values == covariate.levels.index(column.level), np.nan)
        return np.asarray(values - np.nanmean(values[self._is_earlier]))


def _compute_sampling_variances(units: pd.DataFrame) -> Floats:
    """Return the variance of each unit's raw mean, from the pooled variance of sheets within `units`."""
    degrees = units["sheet_count"] - 1
    pooled = (units["sheet_variance"] * degrees).sum() / max(degrees.sum(), 1)
    return np.asarray(pooled / units["sheet_count"])
