"""Convert between the library's types and the variables of stan/ratings.stan."""

from dataclasses import asdict, dataclass

import numpy as np

from raterlens.arrays import Floats
from raterlens.inference.stan.coordinates import compute_log_softplus_scales
from raterlens.inference.stan.gaussian_approximations import StanData
from raterlens.inference.stan.preconditioner import Preconditioner
from raterlens.models.parameters import POSITION, RESIDUAL, Parameters
from raterlens.models.posterior import Posterior

OUTPUT_VARIABLES = (
    *("share", "sd_effect", "sd_rater", "sd_residual", "loading", "threshold"),
    *("centred_effect", "effect_mean", "source_offset", "population_mean", "correlation_cholesky", "regression"),
    *("selection", "selection_coefficient"),
)
OPTIONAL_DATA = (
    *("rater_precision_times_mean", "rater_precision", "rater_by_position"),
    *("residual_precision_times_mean", "residual_precision", "residual_by_position", "residual_by_rater"),
    *("calibration_threshold", "calibration_threshold_sd", "calibration_log_loading_sd"),
    *("outcome", "predictor", "moderator", "pupil_target"),
    *("selection_precision", "selection_precision_times_mean", "target_by_selection"),
    *("shift_intercept", "shift_slope", "level_shift", "rater_shift", "residual_shift"),
)


@dataclass(frozen=True)
class Tuning:
    """The settings that determine a chain's efficiency. None of them changes the posterior."""

    approximations: StanData
    preconditioner: Preconditioner
    step_size: float


@dataclass(frozen=True)
class ChainState:
    """A chain's position: the coordinates, and the whitened leniencies (followed by selection) and residuals."""

    coordinates: Floats
    rater_z: Floats
    residual_z: Floats


def build_stan_data(posterior: Posterior, tuning: Tuning) -> dict[str, object]:
    """Return the variables of the program's data block, with indices counted from 1."""
    layout, preconditioner = posterior.layout, tuning.preconditioner
    item_start = np.cumsum([1, *layout.threshold_counts])
    return {
        "N": layout.size,
        "K": layout.item_count,
        "C": posterior.model.class_count,
        "has_rater": int(layout.has_rater),
        "has_residual": int(layout.has_residual),
        "item_start": item_start,
        "anchor": item_start[:-1] + layout.anchors,
        "answer": layout.answers.T,
        "NR": layout.rater_count,
        "rater": layout.rater + 1,
        "M": len(layout.effect_names),
        "L": layout.effect_start[-1],
        "effect_start": layout.effect_start + 1,
        "level": layout.level + 1,
        "B": layout.covariates.shape[1],
        "covariate": layout.covariates,
        "has_selection": int(layout.has_selection),
        "TS": layout.selection_weights.shape[1],
        "selection_start": layout.selection_weights.indptr + 1,
        "selection_weight": layout.selection_weights.data,
        "selection_target": layout.selection_weights.indices + 1,
        "selection_centre": layout.selection_centre,
        "G": layout.source_count,
        "source_start": layout.source_start + 1,
        "effect_source": layout.effect_source + 1,
        "target_effect": layout.target_effect_indices + 1,
        "has_shared_items": int(posterior.model.shared_items),
        "has_correlated_sources": int(posterior.model.linkage == "correlated"),
        "has_common_target_effect": int(posterior.model.linkage == "common"),
        "log_softplus_scale": compute_log_softplus_scales(posterior),
        **{f"prior_{name}": value for name, value in asdict(posterior.priors).items()},
        "loading_set_count": posterior.loading_set_count,
        "is_calibrated": int(posterior.calibration is not None),
        "has_fixed_items": int(posterior.has_fixed_items),
        **{name: [] for name in OPTIONAL_DATA},
        "F": 0,
        "P": 0,
        **_build_family_data(posterior),
        **_build_calibration_data(posterior),
        **_build_pupil_data(posterior),
        **tuning.approximations,
        "D": len(preconditioner.centre),
        "H": len(preconditioner.direction),
        "R": len(preconditioner.direction_scale_minus_one),
        "coordinate_centre": preconditioner.centre,
        "coordinate_scale": preconditioner.spread,
        "direction": preconditioner.direction,
        "direction_scale_minus_one": preconditioner.direction_scale_minus_one,
    }


def build_stan_inits(tuning: Tuning, state: ChainState) -> dict[str, object]:
    raw = tuning.preconditioner.to_raw(state.coordinates)
    return {"raw": raw, "rater_z": state.rater_z, "residual_z": state.residual_z}


def extract_parameters(posterior: Posterior, columns: dict[str, Floats]) -> Parameters:
    """Convert the program's outputs, each of shape (draw, column) in column-major order, to uncentred parameters."""
    layout, class_count, draw_count = posterior.layout, posterior.model.class_count, len(columns["share"])
    loadings = np.zeros((draw_count, 3, layout.item_count))
    loadings[:, layout.factors] = columns["loading"].reshape(draw_count, layout.item_count, -1).transpose(0, 2, 1)
    thresholds = np.full((draw_count, class_count, *layout.is_threshold.shape), np.inf)
    thresholds[:, :, layout.is_threshold] = columns["threshold"].reshape(draw_count, -1, class_count).transpose(0, 2, 1)
    offset = columns["source_offset"][:, layout.item_source]
    sd_residual = np.ones(draw_count)
    if layout.has_residual:
        sd_residual = np.exp(np.log(columns["sd_residual"]).mean(axis=1))
        loadings[:, RESIDUAL] *= columns["sd_residual"][:, layout.item_source] / sd_residual[:, None]
    means = np.repeat(columns["effect_mean"], np.diff(layout.effect_start), axis=1)
    cholesky = columns["correlation_cholesky"].reshape(draw_count, layout.source_count, -1).transpose(0, 2, 1)
    return Parameters(
        shares=columns["share"],
        thresholds=thresholds + (offset * loadings[:, POSITION])[:, None, :, None],
        loadings=loadings,
        sd_effects=columns["sd_effect"],
        sd_rater=columns["sd_rater"] if layout.has_rater else np.ones((draw_count, class_count)),
        sd_residual=sd_residual,
        effects=columns["centred_effect"][:, :-1] + np.pad(means, [(0, 0), (layout.effect_start[0], 0)]),
        population_mean=columns["population_mean"][:, 0],
        correlations=(cholesky @ cholesky.transpose(0, 2, 1))[:, *np.triu_indices(layout.source_count, 1)],
        regression=columns["regression"],
        selection=columns["selection"],
        selection_coefficients=columns["selection_coefficient"],
    )


def _build_family_data(posterior: Posterior) -> dict[str, object]:
    family, layout = posterior.model.response_family, posterior.layout
    gap_item, gap_index = np.nonzero(layout.is_threshold[:, 1:])
    groups, gap_group = np.unique([layout.threshold_counts[gap_item], gap_index], axis=1, return_inverse=True)
    return {
        "gap_group_count": groups.shape[1],
        "gap_group": gap_group.ravel() + 1,
        "family": family.stan_id,
        "has_ordered_thresholds": int(family.has_ordered_thresholds),
        "is_divide_by_total": int(family.is_divide_by_total),
        "category_power": family.get_powers(np.nonzero(layout.is_threshold)[1] + 1),
        "polynomial_degree": family.get_polynomial_degrees(layout.threshold_counts),
    }


def _build_calibration_data(posterior: Posterior) -> dict[str, object]:
    if (calibration := posterior.calibration) is None:
        return {"calibration_loading": np.ones(posterior.layout.item_count)}
    return {
        "calibration_loading": calibration.loadings,
        "calibration_log_loading_sd": calibration.log_loading_sds,
        "calibration_threshold": calibration.thresholds[posterior.layout.is_threshold],
        "calibration_threshold_sd": calibration.threshold_sds[posterior.layout.is_threshold],
    }


def _build_pupil_data(posterior: Posterior) -> dict[str, object]:
    if (pupils := posterior.pupils) is None:
        return {"NP": 0, "W": 0, "V": 0}
    return {
        "NP": len(pupils.target),
        "W": pupils.fixed.shape[1],
        "V": pupils.moderators.shape[1],
        "outcome": pupils.outcome,
        "predictor": pupils.fixed,
        "moderator": pupils.moderators,
        "pupil_target": pupils.target + 1,
    }
