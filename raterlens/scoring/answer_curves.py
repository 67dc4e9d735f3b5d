"""Expected answers as functions of the latent score, averaged over normal noise, for all draws at once."""

from dataclasses import dataclass

import numpy as np

from raterlens.arrays import Floats
from raterlens.data.ratings import Item
from raterlens.models.kernels import compile_kernel
from raterlens.models.parameters import POSITION, RATER, RESIDUAL, Parameters
from raterlens.models.posterior import Posterior
from raterlens.models.responses import build_response_table

ETA_STEP, LATENT_STEP = 0.15, 0.05
MAX_THRESHOLD = 60
SATURATION_DISTANCE = 8  # every response curve is constant this far beyond its thresholds
MAX_LOG_FLOAT = 700


@dataclass(frozen=True)
class Curves:
    """Functions that are tabulated on one regular grid, and constant outside it."""

    start: float
    step: float
    values: Floats  # (curve, grid point)

    def evaluate(self, points: Floats) -> Floats:
        """Interpolate each curve linearly at its column of `points`, shape (row, curve). The dtype is preserved."""
        padded = np.ascontiguousarray(np.hstack([self.values, self.values[:, -1:]]), points.dtype)
        constants = np.array([0, self.start, 1 / self.step, self.values.shape[1] - 1], points.dtype)
        return _interpolate_columns(padded, constants, np.ascontiguousarray(points))


def build_item_curves(family: str, item: Item, thresholds: Floats, noise_variance: Floats) -> Curves:
    """Tabulate the expected score of `item` over eta plus normal noise, with a curve per draw.

    `thresholds` has shape (draw, threshold) and may be padded, and `noise_variance` has shape (draw,).
    """
    thresholds = thresholds[:, : len(item.scores) - 1]
    if not thresholds.size:
        return Curves(0.0, ETA_STEP, np.full((len(thresholds), 2), item.scores[0]))
    margin = SATURATION_DISTANCE + 4 * np.sqrt(noise_variance.max())
    low, high = np.clip([thresholds.min(), thresholds.max()], -MAX_THRESHOLD, MAX_THRESHOLD)
    size = 32 * int((high - low + 2 * margin) / ETA_STEP / 32 + 1)  # with small prime factors, for the FFT
    grid = ETA_STEP * (np.floor((low - margin) / ETA_STEP) + np.arange(size + 1))
    table = build_response_table(family, thresholds[:, None])
    means = np.zeros((len(thresholds), len(grid)))
    for score, coefficients, pivot in zip(item.scores, table.coefficient[0], table.pivot, strict=True):
        exponents = np.outer(np.arange(len(coefficients)) - pivot, grid)
        with np.errstate(over="ignore"):
            means += score / (coefficients.T @ np.exp(np.clip(exponents, -MAX_LOG_FLOAT, MAX_LOG_FLOAT)))
    # Unlike the curve, its increments vanish at both ends, so their convolution with the noise may be circular.
    attenuation = np.exp(-0.5 * np.outer(noise_variance, (2 * np.pi * np.fft.rfftfreq(size, ETA_STEP)) ** 2))
    means[:, 1:] = np.fft.irfft(np.fft.rfft(np.diff(means)) * attenuation, size)
    return Curves(float(grid[0]), ETA_STEP, np.cumsum(means, axis=1))


def compute_mean_answers(
    posterior: Posterior,
    draws: Parameters,
    latent: Floats,
    position_variance: Floats,
    item_weights: Floats | None = None,
) -> Floats:
    """Return the expected mean answer over all classes, leniencies and residuals.

    The leniencies are those of all raters, whichever targets they selected.

    Parameters
    ----------
    posterior, draws
        The model, and draws of its parameters.
    latent
        The positions at which to evaluate, shape (row, draw).
    position_variance
        The variance of the position's effects that `latent` lacks, shape (draw,). They are averaged over, too.
    item_weights
        The weight of each item in the mean; by default equal weights that sum to 1.

    Returns
    -------
    Floats
        In the questionnaire's numbers, with the shape and dtype of `latent`.
    """
    items = posterior.ratings.items
    weights = np.full(len(items), 1 / len(items)) if item_weights is None else item_weights
    grid = LATENT_STEP * np.arange(np.floor(latent.min() / LATENT_STEP), latent.max() / LATENT_STEP + 2)
    means = np.zeros((len(grid), len(draws)))
    leniency_variance = draws.sd_rater.T**2 + posterior.layout.compute_selection_variance(draws.selection)
    for index in np.flatnonzero(weights):
        loadings = draws.loadings[:, :, index].T
        eta = np.outer(grid, loadings[POSITION])
        shared_noise = position_variance * loadings[POSITION] ** 2 + (draws.sd_residual * loadings[RESIDUAL]) ** 2
        for c, shares in enumerate(draws.shares.T):
            noise = shared_noise + leniency_variance[c] * loadings[RATER] ** 2
            curves = build_item_curves(posterior.model.family, items[index], draws.thresholds[:, c, index], noise)
            means += weights[index] * shares * curves.evaluate(eta)
    return Curves(float(grid[0]), LATENT_STEP, means.T).evaluate(latent)


@compile_kernel
def _interpolate_columns(values: Floats, constants: Floats, points: Floats) -> Floats:
    """Implement `Curves.evaluate`. The `constants` have the dtype of `points`, and indices are unsigned, for speed."""
    result, flat = np.empty_like(points), values.ravel()
    zero, start, inverse_step, last = constants[0], constants[1], constants[2], constants[3]
    for row in range(len(points)):
        for curve in range(points.shape[1]):
            position = (points[row, curve] - start) * inverse_step
            position = min(position, last) if position > zero else zero
            below = np.floor(position)
            index = np.uint32(np.int32(below) + curve * values.shape[1])
            result[row, curve] = flat[index] + (position - below) * (flat[index + np.uint32(1)] - flat[index])
    return result
