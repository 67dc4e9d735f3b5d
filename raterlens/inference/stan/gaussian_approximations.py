"""Gaussian approximations of the likelihood, through which the Stan program whitens every random effect.

They expand the log likelihood to second order around one point. The posterior is exact for any approximation; the more
accurate it is, the closer the sampled z are to independent standard normals.
"""

from dataclasses import replace

import numpy as np

from raterlens.arrays import Floats
from raterlens.inference.quadrature.adaptive import Quadrature
from raterlens.inference.quadrature.modes import LikelihoodExpansion, expand_likelihood_at_modes
from raterlens.inference.stan.effect_approximations import build_effect_approximations
from raterlens.inference.stan.selection_approximation import SelectionExpansion
from raterlens.models.families import ResponseFamily
from raterlens.models.layout import RatingLayout
from raterlens.models.parameters import POSITION, RATER, RESIDUAL, Parameters
from raterlens.models.responses import build_response_table, compute_derivatives
from raterlens.models.specification import Model

StanData = dict[str, np.ndarray]


def build_gaussian_approximations(layout: RatingLayout, model: Model, point: Parameters) -> StanData:
    """Return the Stan data of all approximations around `point`."""
    expansions = expand_likelihood_at_modes(layout, model.family, point)
    probabilities = Quadrature(layout, model, nodes=(3, 3)).evaluate_point(point).class_probabilities.T
    membership = probabilities[:, layout.rater]
    score = sum(p * (e.slope @ point.loadings[POSITION]) for p, e in zip(membership, expansions, strict=True))
    weight = sum(p * _compute_position_precision(layout, e) for p, e in zip(membership, expansions, strict=True))
    # A floor keeps every level's precision positive, also where all its answers are in the top category.
    score, weight = np.asarray(score), np.maximum(weight, 1e-6)
    data, offsets = build_effect_approximations(layout, point, score, weight)
    if layout.has_selection:
        selection = SelectionExpansion.from_classes(layout, point, expansions, probabilities)
        data |= selection.build_approximation(data, score, weight)
    # The Stan program gives each source's residuals a separate sd, and so needs no loadings for that.
    loadings = point.loadings if layout.source_count == 1 else np.outer(point.loadings.any(axis=1), point.loadings[0])
    classes = [
        _build_class_approximations(layout, model.family, replace(each, loadings=loadings), offsets[layout.item_source])
        for each in expansions
    ]
    data["max_degree"] = np.array(_compute_max_degree(layout, model.response_family, point, expansions))
    # Rounding only shortens the data file, which every run writes and reads.
    return data | {name: np.stack([by_class[name] for by_class in classes]).round(5) for name in classes[0]}


def _compute_max_degree(
    layout: RatingLayout, family: ResponseFamily, point: Parameters, expansions: list[LikelihoodExpansion]
) -> int:
    """Return the highest degree, 1 to 24, of a product of polynomials in exp(eta) that does not overflow.

    The margin allows for ratings with only top answers, whose residual can lie far from its mode.
    """
    margin = 5 * point.loadings[RESIDUAL].max() * point.sd_residual + 3 * point.sd_rater.max()
    lowest = np.median(point.thresholds[:, :, 0], axis=1).min()
    max_exponent = max(expansion.eta.max() for expansion in expansions) + margin - lowest
    reserve = max(family.compute_overflow_reserve(each.thresholds, each.eta, layout.answers) for each in expansions)
    # A GRM polynomial's second factor is no larger than its first, so the reserve is at most half the exponent range.
    return int(np.clip((600 - min(reserve, 300)) / max(max_exponent, 1), 1, 24))


def _compute_position_precision(layout: RatingLayout, expansion: LikelihoodExpansion) -> Floats:
    """Return the precision with which each rating measures its position, with residual and leniency integrated out."""
    modes, with_residual = expansion.modes, expansion.compute_hessian(POSITION, RESIDUAL)
    with_rater = expansion.compute_hessian(POSITION, RATER) - with_residual * modes.coupling
    absorbed = with_residual**2 / modes.residual_precision + with_rater**2 / modes.leniency_precision[layout.rater]
    return expansion.compute_hessian(POSITION, POSITION) - absorbed


def _build_class_approximations(
    layout: RatingLayout, family: str, expansion: LikelihoodExpansion, offset: Floats
) -> StanData:
    """Return the Stan data of one class's approximations for leniency and residual.

    `offset` is by item: the Stan program subtracts it from positions and, times the loading, from thresholds.
    """
    is_threshold, loadings = layout.is_threshold, expansion.loadings
    information = layout.threshold_information[is_threshold]
    centre = np.average(expansion.thresholds[is_threshold], weights=information)
    step = 1e-4
    rescaled_table = build_response_table(family, centre + (1 + step) * (expansion.thresholds - centre))
    scale_derivative = (compute_derivatives(rescaled_table, expansion.eta, layout.answers)[0] - expansion.slope) / step
    at_zero = expansion.slope + expansion.curvature * (expansion.eta - offset * loadings[POSITION])
    precision_times_mean = np.stack([at_zero, expansion.curvature, scale_derivative], axis=1)  # (rating, change, item)

    # Shift and stretch are the weighted least-squares fit to the change in the thresholds.
    basis = np.column_stack([np.ones(is_threshold.sum()), expansion.thresholds[is_threshold] - centre])
    slope = np.linalg.solve(basis.T * information @ basis + 1e-6 * np.eye(2), basis.T * information)
    reference = (expansion.thresholds - (offset * loadings[POSITION])[:, None])[is_threshold]
    data = {
        "threshold_change_intercept": np.append(1, -slope @ reference),
        "threshold_change_slope": np.vstack([np.zeros(is_threshold.sum()), slope]),
    }
    if layout.has_rater:
        data["rater_precision_times_mean"] = layout.sum_by_rater(precision_times_mean @ loadings[RATER])
        data["rater_precision"] = layout.sum_by_rater(expansion.compute_hessian(RATER, RATER))
        data["rater_by_position"] = expansion.compute_hessian(RATER, POSITION)
    if layout.has_residual:
        data["residual_precision_times_mean"] = precision_times_mean @ loadings[RESIDUAL]
        data["residual_precision"] = expansion.compute_hessian(RESIDUAL, RESIDUAL)
        data["residual_by_position"] = expansion.compute_hessian(RESIDUAL, POSITION)
    if layout.has_rater and layout.has_residual:
        data["residual_by_rater"] = expansion.compute_hessian(RESIDUAL, RATER)
    return data
