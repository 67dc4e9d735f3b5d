"""Posterior summaries of a scalar quantity."""

import numpy as np
from pydantic import BaseModel, ConfigDict

from raterlens.arrays import Floats


class Estimate(BaseModel):
    """A posterior summary. `lower` and `upper` are the bounds of the central credible interval."""

    model_config = ConfigDict(allow_inf_nan=False)  # JSON cannot represent infinity or NaN

    mean: float
    median: float
    lower: float
    upper: float
    sd: float

    @classmethod
    def from_draws(cls, draws: Floats, interval: float) -> "Estimate":
        """Summarize one-dimensional `draws`, with a central interval of probability `interval`."""
        lower, upper = compute_interval_bounds(draws, interval)
        return cls(mean=draws.mean(), median=float(np.median(draws)), lower=lower, upper=upper, sd=draws.std())

    def is_interval_above(self, other: "Estimate") -> bool:
        """Return whether this interval lies entirely above the interval of `other`.

        Unlike a test based on standard errors, this criterion is valid for any correlation of the two estimates.
        """
        return self.lower > other.upper


def compute_interval_bounds(draws: Floats, interval: float) -> Floats:
    """Return the bounds of the central interval of probability `interval` over axis 0, shape (2, ...)."""
    return compute_quantiles(draws, np.array([1 - interval, 1 + interval]) / 2)


def compute_quantiles(draws: Floats, probabilities: Floats) -> Floats:
    """Return `np.quantile(draws, probabilities, axis=0)`, by a vectorised sort, which is several times as fast."""
    ordered = np.sort(np.moveaxis(draws, 0, -1))
    positions = probabilities * (ordered.shape[-1] - 1)
    below, above = (ordered[..., rounded(positions).astype(int)].astype(float) for rounded in (np.floor, np.ceil))
    quantiles = np.where(np.isnan(ordered[..., -1:]), np.nan, below + (positions % 1) * (above - below))
    return np.moveaxis(quantiles, -1, 0)
