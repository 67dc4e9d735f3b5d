import numpy as np
import pytest

from raterlens.inference.stan.preconditioner import estimate_marginal_scales, estimate_preconditioner


def draw_gaussian_samples(rng, covariance, count=300):
    """Return draws, and the log density's gradients at them."""
    draws = rng.multivariate_normal(np.zeros(len(covariance)), covariance, count)
    return draws, -np.linalg.solve(covariance, draws.T).T


def test_gradient_based_scale_estimate_is_unbiased_with_half_the_error_of_sample_sd():
    """Each of 500 coordinates is correlated with an unobserved one, and so has a noisy gradient."""
    rng = np.random.default_rng(0)
    pairs = [draw_gaussian_samples(rng, np.array([[9, 1.5], [1.5, 1]])) for _ in range(500)]
    draws, gradients = np.array(pairs)[..., 0].transpose(1, 2, 0)
    errors, sample_sd_errors = np.log(estimate_marginal_scales(draws, gradients) / 3), np.log(draws.std(axis=0) / 3)
    assert abs(errors.mean()) < 0.005
    assert errors.std() < 0.5 * sample_sd_errors.std()


def test_scale_of_a_non_gaussian_distribution_is_unbiased():
    draws = np.random.default_rng(1).logistic(size=(300, 500))
    spread = estimate_marginal_scales(draws, -np.tanh(draws / 2))
    assert spread.mean() == pytest.approx(np.pi / np.sqrt(3), rel=0.01)


def test_preconditioner_removes_a_correlation_among_thousands_of_effects():
    rng = np.random.default_rng(2)
    covariance = 0.95 + 0.05 * np.eye(5)
    (draws, gradients), effects = draw_gaussian_samples(rng, covariance), rng.normal(size=(300, 5000))
    preconditioner = estimate_preconditioner(np.hstack([draws, effects]), np.hstack([gradients, -effects]), 5)
    fresh = np.hstack([draw_gaussian_samples(rng, covariance, 2000)[0], np.zeros((2000, 5000))])
    variances = np.linalg.eigvalsh(np.cov(preconditioner.to_raw(fresh)[:, :5], rowvar=False))
    assert variances.max() / variances.min() < 4  # it starts at 96
    np.testing.assert_allclose(preconditioner.to_coordinates(preconditioner.to_raw(fresh)), fresh, atol=1e-9)


def test_strong_structural_correlations_are_removed_among_leading_effects():
    rng = np.random.default_rng(3)
    covariance = 0.999 + 0.001 * np.eye(10)
    (draws, gradients), effects = draw_gaussian_samples(rng, covariance, 240), rng.normal(size=(240, 180))
    preconditioner = estimate_preconditioner(np.hstack([draws, effects]), np.hstack([gradients, -effects]), 190, 10)
    fresh = np.hstack([draw_gaussian_samples(rng, covariance, 2000)[0], rng.normal(size=(2000, 180))])
    variances = np.linalg.eigvalsh(np.cov(preconditioner.to_raw(fresh)[:, :10], rowvar=False))
    assert variances.max() / variances.min() < 3  # it starts at 10,000
