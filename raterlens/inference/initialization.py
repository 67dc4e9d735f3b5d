"""Initial values of a model's parameters, from the data alone."""

import numpy as np
from scipy.special import logit

from raterlens.arrays import Floats
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior


def build_initial_parameters(posterior: Posterior, start: int, rng: np.random.Generator) -> Parameters:
    """Return initial parameters whose classes differ in width (`start` 0), in level (1), or at random (2 or more)."""
    layout, class_count = posterior.layout, posterior.model.class_count
    pooled = posterior.calibration.thresholds if posterior.calibration else _estimate_thresholds(posterior)
    if posterior.model.shared_items:
        pooled = np.tile(pooled[: posterior.free_item_count], (layout.source_count, 1))
    anchor = pooled[np.arange(layout.item_count), layout.anchors][:, None]
    class_offsets = np.linspace(-1, 1, class_count) * (class_count > 1)
    if start < 2:
        log_width, level = np.outer(np.diag([0.3, 1])[start], class_offsets)
    else:
        log_width, level = rng.normal(0, [[0.3], [0.7]], (2, class_count))
    thresholds = anchor + np.exp(log_width)[:, None, None] * (pooled - anchor) + level[:, None, None]
    loadings = np.zeros((3, layout.item_count))
    loadings[layout.factors] = posterior.calibration.loadings if posterior.calibration else 1
    return Parameters(
        shares=np.full(class_count, 1 / class_count),
        thresholds=np.where(layout.is_threshold, thresholds, np.inf),
        loadings=loadings,
        sd_effects=np.full(len(layout.effect_names), 0.7),
        sd_rater=np.ones(class_count),
        sd_residual=np.array(1.0),
        effects=np.zeros(layout.effect_start[-1]),
        population_mean=np.array(0.0),
        regression=estimate_initial_regression(posterior),
        selection=np.zeros(layout.selection_weights.shape[1]),
        selection_coefficients=np.array([0, 0.3] * layout.has_selection),
    )


def estimate_initial_regression(posterior: Posterior) -> Floats:
    """Return the pupils' least-squares coefficients, zero slopes, and approximate sds between and within classes.

    The array is empty if `posterior` has no pupils.
    """
    if (pupils := posterior.pupils) is None:
        return np.empty(0)
    coefficients = np.linalg.lstsq(pupils.fixed, pupils.outcome)[0]
    residual_sd = np.std(pupils.outcome - pupils.fixed @ coefficients) + 1e-3
    return np.concatenate([coefficients, np.zeros(pupils.moderators.shape[1]), residual_sd * np.array([0.4, 0.9])])


def _estimate_thresholds(posterior: Posterior) -> Floats:
    layout = posterior.layout
    counts = layout.category_counts + 0.5 * np.column_stack([layout.is_threshold[:, :1], layout.is_threshold])
    cumulative = np.cumsum(counts, axis=1)[:, :-1] / counts.sum(axis=1, keepdims=True)
    thresholds = logit(np.where(layout.is_threshold, cumulative, 0.5))
    thresholds *= posterior.model.response_family.initial_threshold_scale
    # Without a minimum gap, the thresholds around an unused category would nearly coincide.
    return np.asarray(thresholds + 0.1 * (np.arange(thresholds.shape[1]) - layout.anchors[:, None]))
