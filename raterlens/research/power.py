"""Simulation of studies from a fit, at another size or reliability, to estimate the power for its effects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from scipy.stats import binomtest

from raterlens.arrays import Floats, Ints
from raterlens.data.design import meets_min_linked_rater_count
from raterlens.data.effects import FIXED_FACETS, compute_joint_codes, compute_targets_per_level
from raterlens.data.ratings import MISSING, Facet
from raterlens.models.layout import RatingLayout
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior
from raterlens.models.pupil_design import PupilDesign
from raterlens.models.simulation import build_numbered_facet, draw_ratings
from raterlens.reliability.collected import CollectedDesign, SelectionDraws
from raterlens.reliability.components import compute_variance_components
from raterlens.reliability.information import FisherInformation
from raterlens.research.answers import EffectPower, Estimand

ERROR_SCALE_BOUNDS = (0.01, 30.0)  # the range in which the error effects' standard deviations may be scaled


@dataclass(frozen=True)
class GeneratingModel:
    """The true parameters of simulated studies: a fit's posterior means, with scaled error variances."""

    posterior: Posterior
    point: Parameters
    reliability: float

    @classmethod
    def from_draws(
        cls, posterior: Posterior, draws: Parameters, fixed_facets: Sequence[str], requested_reliability: float | None
    ) -> "GeneratingModel":
        """Scale the error standard deviations to attain `requested_reliability`, or the nearest attainable value.

        With None, the fitted values are used.
        """
        # Use the median, because with few observers the posterior of their standard deviation is right-skewed.
        point = replace(draws.average_draws(), sd_effects=np.median(draws.sd_effects, axis=0))
        # Slopes are stated per standard deviation of the targets' effects, which their posterior means understate.
        scores = point.effects[posterior.layout.get_level_slice("target")]
        scores *= point.sd_effects[posterior.layout.target_effect_indices[0]] / scores.std(ddof=1)
        design = CollectedDesign(posterior.effects, set(fixed_facets))
        is_error = np.array(posterior.layout.effect_names) != "target"

        def scale_errors(factor: float) -> "GeneratingModel":
            layout = posterior.layout
            scaled = replace(
                point,
                sd_effects=point.sd_effects * factor**is_error,
                sd_rater=point.sd_rater * factor**layout.has_rater,
                sd_residual=np.asarray(point.sd_residual * factor**layout.has_residual),
                selection_coefficients=point.selection_coefficients * ([1, factor] if layout.has_selection else 1),
            )
            as_draws = Parameters.stack([scaled])
            information = FisherInformation.from_draws(posterior, as_draws)
            components = information.apply_effective_residual(compute_variance_components(posterior, as_draws))
            selection = SelectionDraws.from_draws(layout, as_draws)
            coefficients = design.compute_coefficients(components, information.compute_item_error(), selection)
            return cls(posterior, scaled, float(coefficients.reliability[0]))

        if requested_reliability is None:
            return scale_errors(1)
        best, worst = (scale_errors(factor) for factor in ERROR_SCALE_BOUNDS)
        if not worst.reliability < requested_reliability < best.reliability:
            return best if requested_reliability >= best.reliability else worst
        factor = brentq(lambda x: scale_errors(x).reliability - requested_reliability, *ERROR_SCALE_BOUNDS, rtol=1e-3)
        return scale_errors(factor)

    def simulate_study(self, target_count: int | None, rng: np.random.Generator) -> Posterior:
        """Simulate effects, answers and outcomes for `target_count` resampled targets; None means the fitted count."""
        design = _resize_design(self.posterior, target_count or self.posterior.ratings.target.size, rng)
        layout, fitted = design.layout, self.posterior.layout
        sd_effects = self.point.sd_effects[[fitted.effect_names.index(name) for name in layout.effect_names]]
        random_effects = rng.normal(0, np.repeat(sd_effects, np.diff(layout.effect_start)))
        effects = np.append(self.point.effects[fitted.coefficients], random_effects)
        point = replace(self.point, effects=effects)
        if layout.has_selection:
            slope, sd = point.selection_coefficients
            point = replace(point, selection=rng.normal(slope * effects[layout.get_level_slice("target")], sd))
        simulated = draw_ratings(rng, layout, design.model.family, point)
        answers = np.where(layout.answers < 0, MISSING, simulated).astype(layout.answers.dtype)
        score = effects[layout.get_level_slice("target")] / sd_effects[layout.effect_names.index("target")]
        return replace(
            design,
            ratings=replace(design.ratings, answers=answers[np.argsort(layout.row)]),
            layout=replace(layout, answers=answers),
            pupils=design.pupils and _simulate_outcomes(design.pupils, self.point.regression, score, rng),
        )


def estimate_power(quantity: Estimand, assumed: float, bounds: Floats, interval: float) -> EffectPower:
    """Estimate the share of intervals that exclude zero on the side of `assumed`. `bounds` has shape (study, 2)."""
    is_detected = bounds[:, 0] > 0 if assumed > 0 else bounds[:, 1] < 0
    wilson_interval = binomtest(int(is_detected.sum()), len(is_detected)).proportion_ci(interval, "wilson")
    centre = np.mean(wilson_interval)  # never 0 or 1, which would give a standard error of 0
    return EffectPower(
        quantity=quantity,
        assumed=assumed,
        power=is_detected.mean(),
        mcse=np.sqrt(centre * (1 - centre) / len(is_detected)),
        lower=wilson_interval.low,
        upper=wilson_interval.high,
        mean_width=np.ptp(bounds, axis=1).mean(),
    )


def _resize_design(posterior: Posterior, target_count: int, rng: np.random.Generator) -> Posterior:
    """Resample the design to `target_count` targets.

    Observers, occasions and terms are shared between the copies. Students and courses are replicated with them.
    """
    ratings, fitted_count = posterior.ratings, posterior.ratings.target.size
    copy_count = -(-target_count // fitted_count)
    originals = np.concatenate([rng.permutation(fitted_count) for _ in range(copy_count)])[:target_count]
    rows, target = _replicate_rows(ratings.target.codes, originals)
    copied = ratings.subset(rows)
    facets = {"target": build_numbered_facet("", target)}
    for role, facet in copied.facets.items():
        if role != "target" and _is_replicated_facet(posterior, role, ratings.facets[role]):
            facets[role] = build_numbered_facet("", compute_joint_codes([facet.codes, target // fitted_count]))
    copied, predictors = copied.with_facets(facets), posterior.predictors.select_rows(rows)
    # Reuse the fit's effects, so that the same model is fitted whatever the new size would support.
    effects = [
        replace(effect, codes=compute_joint_codes(copied.facets[name].codes for name in effect.name.split(":")))
        for effect in posterior.effects
    ]
    fitted = posterior.layout
    layout = RatingLayout.from_ratings(copied, effects, predictors.matrix, fitted.has_rater, fitted.has_selection)
    pupils = posterior.pupils
    if pupils:
        rows, target = _replicate_rows(pupils.target, originals)
        pupils = replace(pupils, target=target, predictors=pupils.predictors.select_rows(rows))
    return replace(posterior, ratings=copied, effects=effects, layout=layout, predictors=predictors, pupils=pupils)


def _is_replicated_facet(posterior: Posterior, role: str, facet: Facet) -> bool:
    is_nested = compute_targets_per_level(facet.codes, posterior.ratings.target.codes) < 1.5
    is_many = role == "course" or (role == "rater" and meets_min_linked_rater_count(posterior.ratings))
    return role not in FIXED_FACETS and (is_nested or is_many)


def _replicate_rows(row_targets: Ints, originals: Ints) -> tuple[Ints, Ints]:
    """Return the row indices of each target in `originals`, concatenated, and each row's new target index."""
    parts = [np.flatnonzero(row_targets == original) for original in originals]
    return np.concatenate(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])


def _simulate_outcomes(pupils: PupilDesign, regression: Floats, score: Floats, rng: np.random.Generator) -> PupilDesign:
    design = np.column_stack([pupils.fixed, pupils.moderators * score[pupils.target, None]])
    noise = rng.normal(0, regression[-2], len(score))[pupils.target] + rng.normal(0, regression[-1], len(design))
    return replace(pupils, outcome=design @ regression[:-2] + noise)
