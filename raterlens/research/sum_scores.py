"""Conventional analyses of raw means, for comparison with the latent models."""

import numpy as np
from scipy.special import softmax

from raterlens.arrays import Floats
from raterlens.data.ratings import Ratings
from raterlens.models.pupil_design import PupilDesign
from raterlens.scoring.scores import compute_raw_means

SUM_SCORE_DRAW_COUNT = 4000
# Between-class over within-class standard deviations. A uniform grid is a flat prior on that ratio.
SD_RATIO_GRID = np.linspace(0.005, 5, 500)


def regress_on_sum_scores(ratings: Ratings, pupils: PupilDesign, rng: np.random.Generator) -> Floats:
    """Draw the coefficients of the pupils' regression on standardised raw means, shape (draw, coefficient).

    Given the ratio of the two variances it is a weighted linear regression, which needs no sampler.
    """
    means = compute_raw_means(ratings)
    score = ratings.items[0].direction * (means - means.mean()) / means.std(ddof=1)
    data = np.column_stack([pupils.fixed, pupils.moderators * score[pupils.target, None], pupils.outcome])
    class_sizes, degrees_of_freedom = np.bincount(pupils.target), len(data) - data.shape[1] + 1
    totals = np.array([np.bincount(pupils.target, column) for column in data.T])
    inflation = 1 + np.outer(SD_RATIO_GRID**2, class_sizes)
    products = data.T @ data - np.array(
        [totals * weights @ totals.T for weights in SD_RATIO_GRID[:, None] ** 2 / inflation]
    )
    # The last row of a Cholesky factor holds the regression of the outcome on the other columns.
    factors = np.linalg.cholesky(products + 1e-9 * np.eye(data.shape[1]))
    diagonals = np.diagonal(factors, axis1=1, axis2=2)
    log_posterior = -0.5 * np.log(inflation).sum(axis=1) - np.log(diagonals[:, :-1]).sum(axis=1)
    log_posterior -= degrees_of_freedom * np.log(diagonals[:, -1])
    sampled_factors = factors[rng.choice(len(SD_RATIO_GRID), SUM_SCORE_DRAW_COUNT, p=softmax(log_posterior))]
    sd_within = sampled_factors[:, -1, -1:] / np.sqrt(rng.chisquare(degrees_of_freedom, (SUM_SCORE_DRAW_COUNT, 1)))
    whitened = sampled_factors[:, -1, :-1] + sd_within * rng.normal(size=(SUM_SCORE_DRAW_COUNT, data.shape[1] - 1))
    return np.linalg.solve(sampled_factors[:, :-1, :-1].transpose(0, 2, 1), whitened[..., None])[..., 0]


def draw_mean_difference(differences: Floats, rng: np.random.Generator) -> Floats:
    """Return posterior draws of the mean of paired `differences`, from a scaled Student's t distribution."""
    count = len(differences)
    standard_error = differences.std(ddof=1) / np.sqrt(count)
    return np.asarray(differences.mean() + standard_error * rng.standard_t(count - 1, SUM_SCORE_DRAW_COUNT))


def draw_correlations(first: Floats, second: Floats, rng: np.random.Generator) -> Floats | None:
    """Return draws of Pearson's correlation by Fisher's transformation, or None if either array is constant."""
    if min(np.ptp(first), np.ptp(second)) == 0:
        return None
    centre = np.arctanh(np.clip(np.corrcoef(first, second)[0, 1], -0.9999, 0.9999))
    return np.asarray(np.tanh(rng.normal(centre, (len(first) - 3) ** -0.5, SUM_SCORE_DRAW_COUNT)))
