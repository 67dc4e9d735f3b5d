"""Posterior predictive checks of category frequencies, item fit and measurement invariance."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtr, ndtri

from raterlens.arrays import Floats, Ints
from raterlens.diagnostics.augmentation import AugmentedDraw, DrawAugmenter
from raterlens.diagnostics.invariance import (
    FAMILYWISE_ALPHA,
    MIN_CATEGORY_GAP,
    build_invariance_table,
    compute_points_per_step,
)
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior

# More draws only reduce Monte Carlo error, and large data sets need few, since their posterior is narrow.
MIN_PREDICTIVE_DRAWS, MAX_PREDICTIVE_DRAWS, ANSWERS_TIMES_DRAWS = 16, 100, 2_500_000
QUINTILE_COUNT = 5
# A large enough sample rejects any model, so a flag also requires a minimum effect size.
MIN_SHARE_GAP, MIN_INFIT_GAP = 0.02, 0.15
MIN_UNEXPLAINED_SHARE = 0.25  # of a statistic's variance; a smaller remainder would be an unstable divisor


class PredictiveSums(NamedTuple):
    """A statistic of the answers, with its mean and variance under replication."""

    observed: Floats
    expected: Floats
    variance: Floats
    answers: Floats


def run_predictive_checks(
    posterior: Posterior, draws: Parameters, rng: np.random.Generator, interval: float
) -> dict[str, pd.DataFrame]:
    """Compare the answers with their posterior predictive distribution.

    Parameters
    ----------
    posterior
        The fitted model and its data.
    draws
        Posterior draws, of which an evenly spaced subset is used.
    rng
        The generator for the latent variables that the draws integrate out.
    interval
        The probability of the predictive intervals.

    Returns
    -------
    dict of str to pandas.DataFrame
        The tables "category_frequencies", "item_levels", "item_fit" and, if any group is testable, "invariance".
    """
    layout, augment = posterior.layout, DrawAugmenter(posterior, rng)
    draw_count = int(
        np.clip(
            ANSWERS_TIMES_DRAWS / layout.answers.size / draws.class_count, MIN_PREDICTIVE_DRAWS, MAX_PREDICTIVE_DRAWS
        )
    )
    sums, (score, information, slope) = [], np.zeros((3, *layout.answers.shape))
    for draw in augment(draws.thin_draws(draw_count)):
        sums.append((_count_categories(draw, draws.class_count), _sum_by_quintile(draw), _sum_squared_residuals(draw)))
        weight = draw.slope / (draw.variance + 1e-9) / draw_count
        score += weight * draw.residual
        information += weight * draw.slope
        slope += draw.slope / draw_count
    categories, quintiles, scatter = (
        PredictiveSums(*np.swapaxes(by_draw, 0, 1)) for by_draw in zip(*sums, strict=True)
    )
    tables = {
        "category_frequencies": _build_frequency_table(posterior, categories, interval),
        "item_levels": _build_level_table(posterior, quintiles, interval),
        "item_fit": _build_fit_table(posterior, quintiles, scatter),
    }
    invariance = build_invariance_table(posterior, score, information, slope, interval)
    return tables if invariance.empty else tables | {"invariance": invariance}


def _count_categories(draw: AugmentedDraw, class_count: int) -> PredictiveSums:
    """Return the observed category counts with their mean and variance, shape (class, item, category)."""
    shape, members = (class_count, *draw.probabilities.shape[1:]), _build_membership_matrix(draw.classes, class_count)
    cell = (draw.classes[:, None] * shape[1] + np.arange(shape[1])) * shape[2] + draw.answers
    observed = np.bincount(cell[draw.answered], minlength=np.prod(shape)).reshape(shape).astype(float)
    flat = draw.probabilities.reshape(len(cell), -1)
    expected, squares = ((members @ values).reshape(shape) for values in (flat, flat**2))
    return PredictiveSums(
        observed, expected, expected - squares, np.broadcast_to(observed.sum(2, keepdims=True), shape)
    )


def _sum_by_quintile(draw: AugmentedDraw) -> PredictiveSums:
    """Return the sums of the answers, shape (quintile, item), by quintile of the ratings' mean expected answer."""
    level = draw.expected.sum(axis=1) / draw.answered.sum(axis=1)
    members = _build_membership_matrix(level.argsort().argsort() * QUINTILE_COUNT // len(level), QUINTILE_COUNT)
    parts = draw.expected + draw.residual, draw.expected, draw.variance, draw.answered
    return PredictiveSums(*(members @ part for part in parts))


def _sum_squared_residuals(draw: AugmentedDraw) -> PredictiveSums:
    """Return the sums of the squared residuals, shape (item,). Observed over expected is the Rasch infit."""
    mean = draw.expected
    fourth = draw.compute_moment(4) - mean * (4 * draw.compute_moment(3) - mean * (6 * draw.variance + 3 * mean**2))
    parts = draw.residual**2, draw.variance, fourth - draw.variance**2, draw.answered
    return PredictiveSums(*(np.sum(part, axis=0, dtype=float) for part in parts))


def _build_membership_matrix(groups: Ints, count: int) -> sparse.csc_array:
    size = len(groups)
    return sparse.csc_array((np.ones(size), groups, np.arange(size + 1)), shape=(count, size))


def _compute_p_values(sums: PredictiveSums) -> Floats:
    """Return two-sided p-values from `sums` whose first axis is the draw.

    Each draw's z is standard normal if the model holds. The mean of z varies less, because the model was fitted to
    these answers, which makes the usual posterior predictive p-value conservative. By the law of total variance, the
    missing variance is that of z over the draws.
    """
    # Adding 1 prevents a single answer in a very rare category from counting as a large deviation.
    z = (sums.observed - sums.expected) / np.sqrt(sums.variance + 1)
    between = z.var(axis=0, ddof=1)
    variance = np.maximum(1 - between, MIN_UNEXPLAINED_SHARE) + between / len(z)
    return np.asarray(2 * ndtr(-np.abs(z.mean(axis=0)) / np.sqrt(variance)))


def _compute_means_per_answer(sums: PredictiveSums, interval: float) -> dict[str, Floats]:
    """Return the observed and expected value per answer, with the predictive interval of the observed value."""
    count = sums.answers.mean(axis=0)
    count = np.where(count > 0, count, np.nan)
    sd = np.sqrt(sums.variance.mean(axis=0) + np.var(sums.observed - sums.expected, axis=0)) / count
    expected, half_width = sums.expected.mean(axis=0) / count, ndtri((1 + interval) / 2) * sd
    observed = sums.observed.mean(axis=0) / count
    return {"observed": observed, "expected": expected, "lower": expected - half_width, "upper": expected + half_width}


def _build_frequency_table(posterior: Posterior, sums: PredictiveSums, interval: float) -> pd.DataFrame:
    """Return observed and expected shares with a flag, with one row per class, item and category."""
    items, shape = posterior.ratings.items, sums.answers.shape[1:]
    exists = np.broadcast_to(np.arange(shape[2]) <= posterior.layout.threshold_counts[:, None], shape)
    c, k, y = np.nonzero(exists)
    table = pd.DataFrame(
        {"class": c + 1, "item": [items[index].name for index in k], "position": y + 1}
        | {name: values[exists].clip(0, 1) for name, values in _compute_means_per_answer(sums, interval).items()}
        | {"p_adjusted": np.minimum(_compute_p_values(sums)[exists] * len(c), 1)}
    )
    is_large = np.abs(table["observed"] - table["expected"]) >= MIN_SHARE_GAP
    return table.assign(flagged=is_large & (table["p_adjusted"] < FAMILYWISE_ALPHA))


def _build_level_table(posterior: Posterior, sums: PredictiveSums, interval: float) -> pd.DataFrame:
    """Return observed and expected mean answers on the questionnaire's scale, by item and quintile."""
    items = posterior.ratings.items
    worst, step = np.array([item.scores[0] for item in items]), compute_points_per_step(items)
    means = {
        name: np.ravel((worst + step * values).T) for name, values in _compute_means_per_answer(sums, interval).items()
    }
    means["lower"], means["upper"] = np.sort([means["lower"], means["upper"]], axis=0)
    names = [item.name for item in items for _ in range(QUINTILE_COUNT)]
    return pd.DataFrame({"item": names, "fifth": np.tile(np.arange(QUINTILE_COUNT) + 1, len(items))} | means)


def _build_fit_table(posterior: Posterior, quintiles: PredictiveSums, scatter: PredictiveSums) -> pd.DataFrame:
    """Return each item's largest gap over the quintiles and its infit, with Bonferroni p-values and a flag."""
    items = posterior.ratings.items
    gaps = np.abs(np.mean(quintiles.observed - quintiles.expected, axis=0)) / np.maximum(
        quintiles.answers.mean(axis=0), 1
    )
    infit = (scatter.observed.mean(axis=0) + 1e-9) / (scatter.expected.mean(axis=0) + 1e-9)
    p = np.minimum(
        np.vstack([_compute_p_values(quintiles), _compute_p_values(scatter)]) * (QUINTILE_COUNT + 1) * len(items), 1
    )
    is_large = np.vstack([gaps >= MIN_CATEGORY_GAP, np.abs(infit - 1) >= MIN_INFIT_GAP])
    return pd.DataFrame(
        {
            "item": [item.name for item in items],
            "largest_gap": gaps.max(axis=0) * np.abs(compute_points_per_step(items)),
            "gap_p_adjusted": p[:QUINTILE_COUNT].min(axis=0),
            "infit": infit,
            "infit_p_adjusted": p[QUINTILE_COUNT],
            "flagged": np.any(is_large & (p < FAMILYWISE_ALPHA), axis=0),
        }
    )
