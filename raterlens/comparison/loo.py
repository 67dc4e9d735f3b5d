"""Leave-one-out cross-validation by Pareto-smoothed importance sampling (PSIS-LOO)."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from raterlens.arrays import Floats

WARNING_K, MAX_K_THRESHOLD = 0.5, 0.7
# Below this difference, models predict much alike, and its standard error is unreliable (Sivula et al. 2020).
MIN_ELPD_GAIN = 4.0


@dataclass(frozen=True)
class PointwiseLoo:
    """PSIS-LOO estimates, each of shape (unit,)."""

    elpd: Floats
    p_loo: Floats
    pareto_k: Floats
    mcse: Floats


def compute_psis_loo(log_likelihood: Floats, relative_efficiency: Floats | None = None) -> PointwiseLoo:
    """Compute the pointwise leave-one-out ELPD by Pareto-smoothed importance sampling.

    Parameters
    ----------
    log_likelihood
        Shape (chain, draw, unit).
    relative_efficiency
        Effective over actual sample size, shape (unit,). By default that of each unit's likelihood, as in R's loo.

    Returns
    -------
    PointwiseLoo
        `pareto_k` is infinite for a unit whose tail cannot be fitted.
    """
    efficiencies = [None] * log_likelihood.shape[-1] if relative_efficiency is None else relative_efficiency
    units = zip(np.moveaxis(log_likelihood, -1, 0), efficiencies, strict=True)
    return PointwiseLoo(*np.array([_compute_unit_loo(unit.astype(float), efficiency) for unit, efficiency in units]).T)


def compute_k_threshold(draw_count: int) -> float:
    """Return the Pareto k above which PSIS with `draw_count` draws is unreliable, by the rule of R's loo."""
    return min(1 - 1 / math.log10(draw_count), MAX_K_THRESHOLD)


def compute_total_and_se(pointwise: Floats) -> tuple[float, float]:
    """Return the sum of the `pointwise` values and its standard error."""
    return float(pointwise.sum()), float(np.sqrt(len(pointwise) * pointwise.var(ddof=1)))


def _compute_unit_loo(by_chain: Floats, efficiency: float | None) -> tuple[float, float, float, float]:
    """Return ELPD, p_loo, Pareto k and Monte Carlo error from one unit's (chain, draw) log likelihood."""
    from arviz_stats.base import array_stats  # a top-level import would double the start-up time of commands

    values = by_chain.ravel()
    if np.ptp(values) < 1e-9:  # the weights are equal, and there is no tail to fit
        return values.mean(), 0.0, 0.0, 0.0
    if efficiency is None:
        efficiency = float(array_stats.ess(np.exp(by_chain - values.max()), method="mean", relative=True))
    # ArviZ rounds the length of the tail down and R's loo up. With this efficiency, ArviZ uses R's length.
    tail_length = np.ceil(3 * np.sqrt(len(values) / efficiency))
    try:
        # psislw negates its input to get the importance ratios.
        with np.errstate(divide="ignore", invalid="ignore"):
            log_weights, pareto_k = array_stats.psislw(values, r_eff=9 * len(values) / (tail_length + 0.5) ** 2)
    except ValueError:
        log_weights = np.full_like(values, np.nan)
    # A chain that rejects proposals repeats an importance ratio. ArviZ raises if the tail is all ties, and returns NaN
    # if part of it is.
    if np.isnan(log_weights).any():
        log_weights, pareto_k = -values - logsumexp(-values), np.inf
    elpd = np.logaddexp.reduce(log_weights + values)
    relative_variance = np.sum((np.exp(log_weights + values - elpd) - np.exp(log_weights)) ** 2) / efficiency
    in_sample = np.logaddexp.reduce(values) - np.log(len(values))
    # A tail that cannot be fitted counts as unreliable.
    return (elpd, in_sample - elpd, float(np.nan_to_num(pareto_k, nan=np.inf)), np.sqrt(np.log1p(relative_variance)))
