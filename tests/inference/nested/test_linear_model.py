"""The sparse mixed model and the importance sample of its variances, against dense algebra."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import softmax
from scipy.stats import multivariate_normal

from raterlens.inference.nested.likelihood import Normals
from raterlens.inference.nested.linear_model import LevelStructure, LinearModel, Solution
from raterlens.inference.nested.variances import find_variance_mode, sample_variances


def draw_model(rng, cell_count, sizes):
    """Return a model with crossed effects, and its indicator matrix and each level's effect in the original order."""
    levels = np.array([rng.permutation(np.arange(cell_count) % size) for size in sizes])
    levels += np.cumsum([0, *sizes[:-1]])[:, None]
    response = Normals(rng.normal(0, 1.2, cell_count), rng.uniform(0.1, 1, cell_count))
    design, precision = rng.normal(size=(cell_count, 3)), np.diag(rng.uniform(0.5, 2, 3))
    model = LinearModel(LevelStructure(levels), response, design, rng.normal(size=3), precision)
    return model, np.eye(sum(sizes))[levels].sum(axis=0), np.repeat(np.arange(len(sizes)), sizes)


def compute_dense_likelihood(model, indicators, level_sds):
    prior_covariance = np.linalg.inv(model.precision)
    covariance = indicators * level_sds**2 @ indicators.T + model.design @ prior_covariance @ model.design.T
    mean = model.design @ prior_covariance @ model.gradient
    return multivariate_normal.logpdf(model.response.mean, mean, covariance + np.diag(model.response.variance))


@pytest.mark.parametrize(
    ("cell_count", "sizes"), [(9, [9]), (12, [4]), (40, [3, 8, 15]), (60, [2, 10, 25, 60]), (300, [2, 100, 300])]
)
def test_solution_matches_dense_algebra(cell_count, sizes):
    rng = np.random.default_rng(cell_count)
    model, indicators, effect = draw_model(rng, cell_count, sizes)
    sds, other_sds = rng.uniform(0.01, 1.5, (2, len(sizes)))
    solution, index = Solution(model, sds), model.structure.index

    joint_design = np.hstack([model.design, indicators])
    precision = joint_design.T / model.response.variance @ joint_design
    precision += np.diag(np.append(model.precision.diagonal(), sds[effect] ** -2))
    linear = model.response.mean / model.response.variance @ joint_design + np.append(model.gradient, 0 * effect)
    covariance = np.linalg.inv(precision)
    np.testing.assert_allclose(np.append(solution.shift, solution.effect_means[index]), covariance @ linear, atol=1e-9)
    np.testing.assert_allclose(solution.effect_variances[index], covariance.diagonal()[3:])
    np.testing.assert_allclose(solution.shift_root @ solution.shift_root.T, covariance[:3, :3], atol=1e-12)
    root = solution.compute_effects(np.zeros((3, len(effect))), np.eye(len(effect)))
    root -= solution.compute_effects(np.zeros((3, 1)))
    np.testing.assert_allclose(root[index] @ root[index].T, np.linalg.inv(precision[3:, 3:]), atol=1e-9)

    first, second = (compute_dense_likelihood(model, indicators, values[effect]) for values in (sds, other_sds))
    assert solution.log_likelihood - Solution(model, other_sds).log_likelihood == pytest.approx(first - second)
    gradient = approx_fprime(np.log(sds), lambda log_sds: Solution(model, np.exp(log_sds)).log_likelihood, 1e-6)
    np.testing.assert_allclose(solution.compute_gradient(), gradient, atol=1e-3)

    # A cavity is the posterior without the cell's own site.
    cavities, row = solution.compute_cell_posteriors(solution.shift)[1], indicators[0]
    weight, residual = 1 / model.response.variance[0], model.response.mean[0] - model.design[0] @ solution.shift
    without = np.linalg.inv(precision[3:, 3:] - weight * np.outer(row, row))
    mean = without @ (linear[3:] - precision[3:, :3] @ solution.shift - weight * residual * row)
    assert (cavities.mean[0], cavities.variance[0]) == pytest.approx((row @ mean, row @ without @ row))


def test_variance_sample_matches_a_grid():
    rng = np.random.default_rng(1)
    model, indicators, effect = draw_model(rng, 24, [3, 12])
    grid = np.stack(np.meshgrid(np.arange(0.05, 7, 0.1), np.arange(0.05, 3, 0.1)), axis=-1).reshape(-1, 2)
    log_likelihood = [compute_dense_likelihood(model, indicators, sds[effect]) for sds in grid]
    weights = softmax(log_likelihood - np.sum(grid**2, axis=1) / 8)
    mean = weights @ grid
    sd = np.sqrt(weights @ (grid - mean) ** 2)
    sample = sample_variances(find_variance_mode(model, np.ones(2), np.eye(2), 2), 2, np.arange(15), rng)
    standard_error = sd * np.linalg.norm(sample.weights)
    assert (standard_error < 0.1 * sd).all()
    assert (np.abs(sample.weights @ sample.sds - mean) < 3 * standard_error).all()
    np.testing.assert_allclose(np.sqrt(sample.weights @ (sample.sds - mean) ** 2), sd, rtol=0.2)
