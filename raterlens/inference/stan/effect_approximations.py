"""Gaussian approximations for the parts of a rating's position: the coefficients, then each random effect."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from raterlens.arrays import Floats
from raterlens.models.layout import RatingLayout
from raterlens.models.parameters import POSITION, RESIDUAL, Parameters
from raterlens.models.priors import Priors

MAX_EXPLAINED_SHARE = 0.98  # of an effect's error variance; the remainder keeps it positive


def build_effect_approximations(
    layout: RatingLayout, point: Parameters, score: Floats, weight: Floats
) -> tuple[dict[str, np.ndarray], Floats]:
    """Return the Stan data of the approximations, and by source the sum of its effects' means.

    Each effect is conditional on the earlier ones, with the later ones integrated out. `score` and `weight` are the
    slope and the curvature of each rating's log likelihood in its position.
    """
    coefficients = layout.coefficients
    prior_sds = np.append(Priors.coefficient_sd, point.sd_effects)  # an approximation can ignore the prior scale
    prior_precision = np.repeat(prior_sds, np.diff([0, *layout.effect_start])) ** -2.0
    design = _build_design_matrix(layout)
    # Each source's overall level is free, as it is in the model.
    with_levels = sparse.hstack([design, _build_source_indicator(layout)], format="csc")
    free = np.zeros(layout.source_count)
    joint = with_levels.T @ (with_levels * weight[:, None]) + sparse.diags_array(np.append(prior_precision, free))
    gradient = with_levels.T @ score - np.append(prior_precision * point.effects, free)
    mode = point.effects + _solve_system(joint, gradient)[: -layout.source_count]  # one Newton step

    centred, offsets = mode.copy(), np.zeros(layout.source_count)
    precisions, precision_times_means, couplings = [np.zeros(coefficients.stop)], [mode[coefficients]], []
    for index, source in enumerate(layout.effect_source):
        levels = layout.get_level_slice(index)
        marginal_weight = _marginalize_later_effects(layout, index, weight, prior_precision)
        precision = _sum_by_level(layout, index, marginal_weight)
        coupling = sparse.csr_array(design[:, levels].T @ (design[:, : levels.start] * marginal_weight[:, None]))
        mean = float(np.average(mode[levels], weights=precision))
        centred[levels] -= mean
        offsets[source] += mean
        # This makes the conditional mean equal the mode when all other parameters are at `point`.
        precision_times_means.append(
            precision * centred[levels] + prior_precision[levels] * mode[levels] + coupling @ centred[: levels.start]
        )
        precisions.append(precision)
        couplings.append(coupling)
    data = {
        "level_precision": np.concatenate(precisions),
        "level_precision_times_mean": np.concatenate(precision_times_means),
        "coupling_start": np.cumsum([1, *(coupling.nnz for coupling in couplings)]),
        "coupling": np.concatenate([coupling.data for coupling in couplings]),
        "coupling_column": np.concatenate([coupling.indices + 1 for coupling in couplings]),
        "coupling_row": np.concatenate([coupling.indptr + 1 for coupling in couplings]),
    }
    data["error_variance_slope"] = _compute_error_variance_slopes(
        layout, point, weight, prior_precision, precisions[1:]
    )
    return data | _build_coefficient_approximations(layout, point, joint), offsets


def _compute_error_variance_slopes(
    layout: RatingLayout, point: Parameters, weight: Floats, prior_precision: Floats, precisions: list[Floats]
) -> Floats:
    """Linearise each effect's error variance in the variances of the effects and residuals, with an intercept last.

    The result has shape (effect, variance + 1). Without it, the variance of a fine-grained effect could change only
    jointly with the levels of all coarser effects.
    """
    effect_count, step = len(layout.effect_names), 0.01
    variances = np.append(point.sd_effects, _compute_residual_sds(layout, point)) ** 2
    slopes = np.zeros((effect_count, len(variances)))
    for index, (source, precision) in enumerate(zip(layout.effect_source, precisions, strict=True)):
        is_rated = precision > 0  # a source need not have rated every target
        for other in [*range(index + 1, effect_count), *[effect_count + source] * layout.has_residual]:
            perturbed_weight, perturbed_prior = weight, prior_precision.copy()
            if other < effect_count:
                perturbed_prior[layout.get_level_slice(other)] = 1 / (variances[other] + step)
            else:
                perturbed_weight = 1 / (1 / weight + step)
            perturbed = _sum_by_level(
                layout, index, _marginalize_later_effects(layout, index, perturbed_weight, perturbed_prior)
            )
            slopes[index, other] = np.mean(precision[is_rated] / perturbed[is_rated] - 1) / step
    slopes = np.maximum(slopes, 0)
    slopes /= np.maximum(slopes @ variances / MAX_EXPLAINED_SHARE, 1)[:, None]
    return np.column_stack([slopes, 1 - slopes @ variances])


def _compute_residual_sds(layout: RatingLayout, point: Parameters) -> Floats:
    """Return each source's residual standard deviation, recovered from the residual's loadings."""
    if layout.source_count == 1 or not layout.has_residual:
        return np.full(int(layout.has_residual), point.sd_residual)
    first_items = point.loadings[:, :: layout.item_count // layout.source_count]
    return np.asarray(point.sd_residual * first_items[RESIDUAL] / first_items[POSITION])


def _sum_by_level(layout: RatingLayout, index: int, weight: Floats) -> Floats:
    return np.bincount(layout.level[index], weight, layout.effect_start[-1]).astype(float)[
        layout.get_level_slice(index)
    ]


def _build_coefficient_approximations(
    layout: RatingLayout, point: Parameters, joint: sparse.csc_array
) -> dict[str, np.ndarray]:
    """Factorise the coefficients' marginal covariance, and split it by the effects' variances that cause it.

    The uncertainty of a contrast between a few occasions scales with the occasions' variance, which can vary tenfold.
    """
    count = layout.coefficients.stop
    if not count:
        return {"coefficient_factor": np.empty(0), "coefficient_variance": np.empty(0)}
    covariances = np.column_stack([_solve_system(joint, unit) for unit in np.eye(count, joint.shape[0])])
    values, vectors = np.linalg.eigh(covariances[:count])
    whitened = covariances @ vectors / np.sqrt(values)
    by_effect = np.add.reduceat(whitened[: -layout.source_count] ** 2, layout.effect_start[:-1]).T / point.sd_effects**4
    remainder = np.maximum(1 - by_effect @ point.sd_effects**2, 0.01)
    return {
        "coefficient_factor": vectors * np.sqrt(values),
        "coefficient_variance": np.column_stack([by_effect, remainder]),
    }


def _solve_system(precision: sparse.csc_array, right_hand_side: Floats) -> Floats:
    """Solve the sparse linear system by conjugate gradients with a Jacobi preconditioner."""
    return np.asarray(cg(precision, right_hand_side, rtol=1e-6, M=sparse.diags_array(1 / precision.diagonal()))[0])


def _marginalize_later_effects(layout: RatingLayout, index: int, weight: Floats, prior_precision: Floats) -> Floats:
    """Return each rating's weight for effect `index`, less the part that the levels of later effects absorb."""
    prior_precision = np.append(prior_precision, np.inf)  # another source's effect absorbs nothing
    for later in layout.level[:index:-1]:
        cell = np.unique(layout.level[index] * len(prior_precision) + later, return_inverse=True)[1]
        absorbed = np.bincount(cell, weight)[cell] / (np.bincount(later, weight)[later] + prior_precision[later])
        weight = weight * (1 - absorbed)
    return weight


def _build_design_matrix(layout: RatingLayout) -> sparse.csc_array:
    """Return the covariates and the levels' indicators, shape (rating, coefficient or level)."""
    rating = np.broadcast_to(np.arange(layout.size), layout.level.shape)
    cells, shape = (rating.ravel(), layout.level.ravel()), (layout.size, layout.effect_start[-1] + 1)
    levels = sparse.csc_array((np.ones(layout.level.size), cells), shape=shape)[:, layout.effect_start[0] : -1]
    return sparse.csc_array(sparse.hstack([sparse.csc_array(layout.covariates), levels]))


def _build_source_indicator(layout: RatingLayout) -> sparse.csc_array:
    return sparse.csc_array((np.ones(layout.size), np.arange(layout.size), layout.source_start))
