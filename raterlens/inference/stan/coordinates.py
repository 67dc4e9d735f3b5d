"""The unconstrained coordinates of stan/ratings.stan, with their initial values and scales.

Their order: for each class the mean of its anchor thresholds, the anchors' contrasts and the gaps; contrasts
of log shares; standard deviations, approximately on the log scale; contrasts of log loadings; the sources' shifts and
correlations; selection's slope and standard deviation; the pupils' regression; the level on a calibration's scale; the
whitened effects.
"""

import numpy as np
from scipy.linalg import helmert

from raterlens.arrays import Floats
from raterlens.inference.initialization import estimate_initial_regression
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior


def compute_initial_coordinates(posterior: Posterior, point: Parameters) -> Floats:
    """Return the coordinates of `point`, with the random effects at their conditional modes."""
    layout, model, item_count = posterior.layout, posterior.model, posterior.free_item_count
    is_threshold = layout.is_threshold[:item_count]
    parts: list[Floats] = []
    for thresholds in point.thresholds[: posterior.free_class_count, :item_count]:
        anchor = thresholds[np.arange(item_count), layout.anchors[:item_count]]
        gaps = np.diff(np.where(is_threshold, thresholds, 0))[is_threshold[:, 1:]]
        parts += [anchor.mean(keepdims=True), _compute_contrasts(anchor), model.response_family.unconstrain_gaps(gaps)]
    parts += [_compute_contrasts(np.log(point.shares)), np.log(point.sd_effects)]
    parts += [np.log(point.sd_rater)] * layout.has_rater
    parts += [np.log([point.sd_residual])] * layout.has_residual * layout.source_count
    loadings = np.log(point.loadings[0, :item_count]).reshape(-1, len(posterior.ratings.items))
    parts += [_compute_contrasts(source_loadings) for source_loadings in loadings] * posterior.loading_set_count
    parts += [np.zeros(posterior.source_parameter_count)]
    parts += [point.selection_coefficients[:1], np.log(point.selection_coefficients[1:])]
    parts += [point.regression[:-2], np.log(point.regression[-2:])]
    return np.concatenate([*parts, np.zeros(bool(posterior.calibration) + len(point.effects))])


def estimate_initial_scales(posterior: Posterior) -> Floats:
    """Estimate each coordinate's posterior standard deviation before sampling, mostly from counts in the data."""
    layout, class_count, item_count = posterior.layout, posterior.model.class_count, posterior.free_item_count
    by_source = np.minimum(2 * np.sqrt(class_count / np.diff(layout.source_start)), 0.3)
    by_item = by_source[layout.item_source[:item_count]]
    inner_counts = layout.category_counts[:item_count, 1:-1][layout.is_threshold[:item_count, 1:]]
    gaps = np.sqrt(class_count * posterior.model.response_family.gap_variance_factor / (inner_counts + 2 * class_count))
    by_rater = min(np.sqrt(class_count / layout.rater_count), 0.3)
    return np.concatenate(
        [
            np.tile(np.concatenate([[by_rater], by_item[1:], gaps]), posterior.free_class_count),
            np.full(class_count - 1, by_rater),
            np.minimum(np.diff(layout.effect_start) ** -0.5, 0.3),
            np.full(layout.has_rater * class_count, by_rater),
            np.tile(by_source, int(layout.has_residual)),
            np.tile(by_item.reshape(-1, len(posterior.ratings.items))[:, 1:].ravel(), posterior.loading_set_count),
            np.full(posterior.source_parameter_count, 0.15),
            [2 * by_rater, 0.5] * layout.has_selection,
            _estimate_regression_scales(posterior),
            by_source[: bool(posterior.calibration)],
            np.ones(layout.effect_start[-1]),
        ]
    )


def compute_log_softplus_scales(posterior: Posterior) -> Floats:
    """Return, per variance component, the log of the approximate smallest sd that the data distinguish from zero.

    The order is: random effects, the sources' residuals, leniency, selection, the pupils' classes.
    """
    layout = posterior.layout
    sizes = np.diff(layout.source_start)
    level_counts = np.append(np.diff(layout.effect_start), sizes)
    noise = level_counts[: len(layout.effect_names)] / sizes[layout.effect_source]
    noise = np.append(noise, np.full(len(sizes), 3 / layout.item_count))
    if layout.has_rater:
        level_counts = np.append(level_counts, layout.rater_count)
        noise = np.append(noise, layout.rater_count / layout.size)
    if layout.has_selection:
        # Selection shows in the other ratings of a target's raters, each of which has a small weight.
        target_count = layout.selection_weights.shape[1]
        level_counts = np.append(level_counts, target_count)
        noise = np.append(noise, 3 * target_count / np.sum(layout.selection_weights.data**2))
    if pupils := posterior.pupils:
        class_count = len(set(pupils.target))
        level_counts, noise = np.append(level_counts, class_count), np.append(noise, class_count / len(pupils.target))
    return np.asarray(0.5 * np.log(noise * np.sqrt(2 / level_counts)))


def _estimate_regression_scales(posterior: Posterior) -> Floats:
    if (pupils := posterior.pupils) is None:
        return np.empty(0)
    between, within = estimate_initial_regression(posterior)[-2:]
    design, class_count = np.column_stack([pupils.fixed, pupils.moderators]), len(set(pupils.target))
    class_sums = np.array([np.bincount(pupils.target, column) for column in design.T])
    squares = np.sum(design**2, axis=0)
    scales = np.sqrt(within**2 * squares + between**2 * np.sum(class_sums**2, axis=1)) / squares
    return np.append(scales, [class_count**-0.5, len(pupils.target) ** -0.5])


def _compute_contrasts(values: Floats) -> Floats:
    """Invert Stan's sum_to_zero_constrain on the centred `values`."""
    return np.asarray(helmert(len(values)) @ values)
