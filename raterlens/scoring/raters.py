"""Estimates for each rater: leniency, response class, consistency, and outlying ratings of single targets."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from raterlens.arrays import Floats
from raterlens.data.effects import compute_joint_codes
from raterlens.estimates import compute_interval_bounds
from raterlens.inference.quadrature.marginals import Marginals
from raterlens.inference.quadrature.modes import expand_likelihood_at_modes
from raterlens.models.parameters import POSITION, RESIDUAL, Parameters
from raterlens.models.posterior import Posterior

OUTLIER_Z_THRESHOLD = 3.0  # standard deviations; under the model, about 1 pair in 400 exceeds this
RESIDUAL_DRAW_COUNT = 40


def build_rater_tables(
    posterior: Posterior, draws: Parameters, marginals: Marginals, interval: float
) -> tuple[pd.DataFrame, pd.DataFrame] | None:
    """Return the table of raters and that of outlying rater-target pairs, or None without a rater effect."""
    layout, rater = posterior.layout, posterior.ratings.rater
    if rater is None or not any(effect.name == "rater" for effect in posterior.effects):
        return None
    if layout.has_rater:
        leniency, probabilities = marginals.leniency, marginals.class_probabilities
        lower, upper = leniency + np.outer([-1, 1], ndtri((1 + interval) / 2) * marginals.leniency_sd)
    else:
        effects = draws.effects[:, layout.get_level_slice("rater")]
        # Centred on the mean of these raters, whose offset from the population mean is far less certain.
        effects = effects - effects.mean(axis=1, keepdims=True)
        leniency, probabilities = effects.mean(axis=0), np.ones((rater.size, 1))
        lower, upper = compute_interval_bounds(effects, interval)
    thinned = draws.thin_draws(RESIDUAL_DRAW_COUNT)
    residuals, variances = _compute_residuals(posterior, thinned, marginals)
    raters = pd.DataFrame(
        {
            "rater": rater.labels,
            "leniency": leniency,
            "class": probabilities.argmax(axis=1) + 1,
            **{f"p_class_{c + 1}": column for c, column in enumerate(probabilities.T)},
            "ratings": rater.counts,
            "leniency_lower": lower,
            "leniency_upper": upper,
            "inconsistency": np.bincount(rater.codes, np.mean(residuals**2 / variances, axis=0)) / rater.counts,
        }
    )
    return raters, _find_outlier_pairs(posterior, thinned, residuals, variances)


def _compute_residuals(posterior: Posterior, draws: Parameters, marginals: Marginals) -> tuple[Floats, Floats]:
    """Return unshrunken residuals and their variances under the model, shape (draw, rating), in input order."""
    layout = posterior.layout
    factor = RESIDUAL if layout.has_residual else POSITION
    class_of = marginals.class_probabilities.argmax(axis=1)[layout.rater]
    residuals, variances = np.empty((2, len(draws), layout.size))
    for index in range(len(draws)):
        draw = draws[index]
        for c, expansion in enumerate(expand_likelihood_at_modes(layout, posterior.model.family, draw)):
            error, is_member = 1 / np.maximum(expansion.compute_hessian(factor, factor), 1e-9), class_of == c
            unshrunken = expansion.modes.residual + expansion.slope @ draw.loadings[factor] * error
            residuals[index, layout.row[is_member]] = unshrunken[is_member]
            variances[index, layout.row[is_member]] = draw.sd_residual**2 * layout.has_residual + error[is_member]
    return residuals, variances


def _find_outlier_pairs(posterior: Posterior, draws: Parameters, residuals: Floats, variances: Floats) -> pd.DataFrame:
    """Return the rater-target pairs whose absolute z-score exceeds OUTLIER_Z_THRESHOLD, largest first.

    The z-score is that of the pair's interaction effect, if modelled, plus its precision-weighted mean residual.
    """
    layout, target, rater = posterior.layout, posterior.ratings.target, posterior.ratings.rater
    assert rater is not None
    pair = compute_joint_codes([target.codes, rater.codes])
    variance = 1 / np.array([np.bincount(pair, 1 / draw_variances) for draw_variances in variances])
    distance = variance * np.array([np.bincount(pair, weighted) for weighted in residuals / variances])
    if "target:rater" in layout.effect_names:
        distance += draws.effects[:, layout.get_level_slice("target:rater")]
        variance += draws.sd_effects[:, [layout.effect_names.index("target:rater")]] ** 2
    deviation = np.mean(distance / np.sqrt(variance), axis=0)
    unusual = np.flatnonzero(np.abs(deviation) > OUTLIER_Z_THRESHOLD)
    unusual = unusual[np.argsort(-np.abs(deviation[unusual]))]
    row = np.unique(pair, return_index=True)[1][unusual]
    return pd.DataFrame(
        {
            "rater": [rater.labels[code] for code in rater.codes[row]],
            "target": [target.labels[code] for code in target.codes[row]],
            "ratings": np.bincount(pair)[unusual],
            "deviation": deviation[unusual],
        }
    )
