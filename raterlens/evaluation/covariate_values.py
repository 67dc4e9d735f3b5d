"""The treatment of missing and extreme values of a numeric circumstance, before one scale's fit."""

from dataclasses import replace

import numpy as np

from raterlens.arrays import Floats, Ints
from raterlens.data.ratings import Covariate
from raterlens.evaluation.scale_data import ScaleData, get_units_by_question_kind

TAIL_PROBABILITY = 0.05


def prepare_covariate(covariate: Covariate, data: ScaleData) -> Covariate:
    """Return a numeric `covariate` of `data.ratings` winsorized and imputed, and a categorical one unchanged.

    The evaluated term must have a value of it.
    """
    if covariate.levels:
        return covariate
    return replace(covariate, values=_impute_values(_winsorize_values(covariate.values, data.unit_codes), data))


def _winsorize_values(values: Floats, unit_codes: Ints) -> Floats:
    """Clip `values` at one central range beyond the units' central range, unless that range has zero width.

    For normal values that is about 5 standard deviations from the mean. Otherwise a single typing error, such as 999,
    would determine the coefficient, and so the adjustment of every offering.
    """
    minima, maxima = np.full((2, unit_codes.max() + 1), np.nan)
    np.fmin.at(minima, unit_codes, values)
    np.fmax.at(maxima, unit_codes, values)
    low = np.nanquantile(minima, TAIL_PROBABILITY, method="lower")
    high = np.nanquantile(maxima, 1 - TAIL_PROBABILITY, method="higher")
    return np.clip(values, 2 * low - high, 2 * high - low) if high > low else values


def _impute_values(values: Floats, data: ScaleData) -> Floats:
    """Give each unit without any value the one at which adjusted scores hold it, so that it gets no adjustment.

    The mean over ratings, which other missing values get, would treat an offering of unknown size as a large one.
    """
    is_known, codes = ~np.isnan(values), data.unit_codes
    if is_known.all():
        return values
    values = np.where(is_known, values, values[is_known].mean())
    has_value, unit_means = np.bincount(codes, is_known) > 0, np.bincount(codes, values) / np.bincount(codes)
    units, _ = get_units_by_question_kind(data.scored_blocks)
    known_sum, known_share = data.average_over_offerings(np.column_stack([unit_means * has_value, has_value])[units])
    return np.where(has_value[codes], values, known_sum / known_share) if known_share else values
