"""The posterior of the effects' standard deviations: its mode, and an importance sample.

Variances are often near zero or hard to tell apart, so a normal approximation would not do.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import chdtri, logsumexp, ndtri, softmax
from scipy.stats import qmc

from raterlens.arrays import Floats, Ints
from raterlens.inference.accuracy import MAX_VARIANCES_ERROR
from raterlens.inference.nested.coordinates import compute_log_sd_prior
from raterlens.inference.nested.likelihood import compute_jacobian, make_positive_definite
from raterlens.inference.nested.linear_model import LinearModel, Solution

DEGREES_OF_FREEDOM = 7  # of the proposals
MAX_ROUND_COUNT = 20
MIN_EFFECTIVE_SIZE = 12  # below this, the sample cannot estimate its own error
# With many levels each point costs more, but the variances matter less to the scores.
LEVELS_PER_ROUND, MIN_ROUND_SIZE, MAX_ROUND_SIZE = 400_000, 48, 500


class VarianceSample(NamedTuple):
    sds: Floats  # (point, effect)
    weights: Floats  # sum to 1
    error: float  # see `AccuracyResult.variances_error`


class _Proposal(NamedTuple):
    """A multivariate t distribution of the square roots of the sds, whose posterior is not very skewed."""

    mean: Floats
    root: Floats  # the Cholesky factor of the scale matrix

    def draw_points(self, count: int, rng: np.random.Generator) -> Floats:
        """Return a randomized quasi-Monte Carlo sample, which makes the intervals depend less on the seed."""
        uniform = qmc.Halton(len(self.mean) + 1, rng=rng).random(count)
        scales = np.sqrt(DEGREES_OF_FREEDOM / chdtri(DEGREES_OF_FREEDOM, uniform[:, :1]))
        return np.asarray(self.mean + scales * ndtri(uniform[:, 1:]) @ self.root.T)

    def compute_log_density(self, points: Floats) -> Floats:
        squares = np.sum(np.linalg.solve(self.root, (points - self.mean).T) ** 2, axis=0)
        exponent = (DEGREES_OF_FREEDOM + len(self.mean)) / 2
        return np.asarray(-exponent * np.log1p(squares / DEGREES_OF_FREEDOM) - np.log(self.root.diagonal()).sum())


def find_variance_mode(model: LinearModel, sds: Floats, root: Floats, prior_sd: float) -> Solution:
    """Return the solution at the mode of the log sds, from `sds`. `root` approximates a root of their covariance."""

    def compute_loss(whitened: Floats) -> tuple[float, Floats]:
        density, gradient = _compute_log_density(model, np.log(sds) + root @ whitened, prior_sd)
        return -density, -gradient @ root

    result = minimize(compute_loss, np.zeros(len(sds)), jac=True, method="L-BFGS-B", options={"gtol": 0.05, "ftol": 0})
    return Solution(model, sds * np.exp(root @ result.x))


def compute_covariance_root(mode: Solution, prior_sd: float) -> Floats:
    """Return the Cholesky factor of the log sds' covariance in the Laplace approximation at `mode`."""
    hessian = compute_jacobian(
        lambda log_sds: _compute_log_density(mode.model, log_sds, prior_sd)[1],
        np.log(mode.sds),
        np.arange(len(mode.sds)),
    )
    # The added precision bounds the steps where the density is flat.
    return np.linalg.cholesky(np.linalg.inv(make_positive_definite(-hessian) + 0.1 * np.eye(len(hessian))))


def sample_variances(mode: Solution, prior_sd: float, levels: Ints, rng: np.random.Generator) -> VarianceSample:
    """Sample in rounds, each with a proposal fitted to the earlier ones, until the effects `levels` are accurate."""
    model, centre = mode.model, np.sqrt(mode.sds)
    size = int(np.clip(LEVELS_PER_ROUND // model.structure.size, MIN_ROUND_SIZE, MAX_ROUND_SIZE))
    proposals = [_Proposal(centre, compute_covariance_root(mode, prior_sd) * centre[:, None] / 2)]
    points, densities, means = [], [], []
    while True:
        candidates = proposals[-1].draw_points(size, rng)
        for point in candidates[(candidates > 0).all(axis=1)]:  # the others have zero weight
            solution = Solution(model, point**2)
            points.append(point)
            densities.append(
                solution.log_likelihood + compute_log_sd_prior(point**2, prior_sd)[0] - np.log(point).sum()
            )
            means.append(solution.effect_means[levels])
        sample = np.array(points)
        mixture = logsumexp([proposal.compute_log_density(sample) for proposal in proposals], axis=0)
        weights = softmax(densities - mixture)
        effective_size, deviations = 1 / (weights @ weights), means - weights @ np.array(means)
        variances = mode.effect_variances[levels] + weights @ deviations**2
        error = np.sqrt(np.mean(weights**2 @ deviations**2 / variances)) if effective_size >= MIN_EFFECTIVE_SIZE else 1
        if (error <= MAX_VARIANCES_ERROR / 2 and effective_size >= size / 4) or len(proposals) == MAX_ROUND_COUNT:
            return VarianceSample(sample**2, weights, float(error))
        proposals.append(_adapt_proposal(proposals[-1], sample, weights))


def _adapt_proposal(previous: _Proposal, points: Floats, weights: Floats) -> _Proposal:
    """Match the weighted moments of `points`. `previous` counts as a few points, which keeps the rank full."""
    share = 1 / (1 + len(previous.mean) * (weights @ weights))
    mean = weights @ points
    covariance = (points - mean).T * weights @ (points - mean)
    blended = share * covariance + (1 - share) * previous.root @ previous.root.T
    return _Proposal(share * mean + (1 - share) * previous.mean, np.linalg.cholesky(blended))


def _compute_log_density(model: LinearModel, log_sds: Floats, prior_sd: float) -> tuple[float, Floats]:
    solution = Solution(model, np.exp(log_sds))
    density, gradient = compute_log_sd_prior(solution.sds, prior_sd)
    return solution.log_likelihood + density, solution.compute_gradient() + gradient
