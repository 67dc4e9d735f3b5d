"""The prior, the cells' integrals and their gradients, against plain statements of the model."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import norm

from raterlens.inference.initialization import build_initial_parameters
from raterlens.inference.nested.cells import Cells
from raterlens.inference.nested.coordinates import Coordinates
from raterlens.inference.nested.likelihood import CellIntegrals, Normals
from raterlens.models.specification import MODELS
from tests.inference.nested.nested_data import simulate_posterior
from tests.reference_model import compute_rating_likelihood, compute_thresholds_log_prior

GT_MODELS = [name for name, model in MODELS.items() if model.kind == "gt"]
pytestmark = [pytest.mark.parametrize("model", GT_MODELS), pytest.mark.parametrize("categories", [(5, 2, 4), (4,)])]


def draw_point(posterior, rng):
    coordinates = Coordinates(posterior)
    return coordinates.unconstrain(build_initial_parameters(posterior, 0, rng)) + rng.normal(0, 0.3, coordinates.size)


def convert_point(posterior, point):
    return Coordinates(posterior).build_parameters(point[None], np.empty((1, 0)), np.empty((1, 0)))[0]


def compute_reference_prior(posterior, point):
    """Return the density of docs/methods.md, with a numerical Jacobian of the coordinates."""
    layout, scale, coefficients = posterior.layout, posterior.prior_scale, Coordinates(posterior).coefficients

    def list_free_parameters(point):
        draw = convert_point(posterior, point)
        log_loadings = np.log(draw.loadings[0, 1:]) if posterior.loading_set_count else []
        residual = [draw.sd_residual] * layout.has_residual
        return np.concatenate([draw.thresholds[0][layout.is_threshold], log_loadings, residual, point[coefficients]])

    draw = convert_point(posterior, point)
    density = compute_thresholds_log_prior(draw.thresholds, posterior.model.family, scale)
    density += norm.logpdf(np.log(draw.loadings[0]), 0, 0.5 * scale).sum()
    density += norm.logpdf([draw.sd_residual, *point[coefficients]], 0, 2 * scale).sum()
    return density + np.linalg.slogdet(approx_fprime(point, list_free_parameters))[1]


def integrate_by_brute_force(posterior, point, cavities):
    """Return the total log likelihood, and each cell's mean and variance, from dense grids."""
    layout, coordinates = posterior.layout, Coordinates(posterior)
    items, effects = coordinates.constrain(point), layout.covariates @ point[coordinates.coefficients]
    loadings = np.array([items.loadings, 0 * items.loadings, items.loadings * layout.has_residual])
    cell = np.unique(layout.level, axis=1, return_inverse=True)[1]
    z = np.linspace(-6.5, 6.5, 53)
    weights, moments = norm.pdf(z) * (z[1] - z[0]), []
    for index, (mean, variance) in enumerate(zip(*cavities, strict=True)):
        positions, density = mean + np.sqrt(variance) * z, weights.copy()
        for n in np.flatnonzero(cell == index):
            position = positions[:, None] + effects[n] - effects[cell == index].mean()
            arguments = layout.answers[n], items.thresholds, loadings, position, 0, items.sd_residual * z
            density *= compute_rating_likelihood(posterior.model.family, *arguments) @ weights
        centre = density @ positions / density.sum()
        moments.append((np.log(density.sum()), centre, density @ (positions - centre) ** 2 / density.sum()))
    log_likelihood, means, variances = np.transpose(moments)
    return log_likelihood.sum(), means, variances


def test_prior_and_its_gradient_match_the_reference(model, categories):
    posterior, rng = simulate_posterior(1, model, categories, prior_scale=0.7), np.random.default_rng(2)
    coordinates, points = Coordinates(posterior), [draw_point(posterior, rng) for _ in range(3)]
    differences = [coordinates.compute_log_prior(x)[0] - compute_reference_prior(posterior, x) for x in points]
    assert np.ptp(differences) < 1e-5
    expected = approx_fprime(points[0], lambda x: coordinates.compute_log_prior(x)[0])
    np.testing.assert_allclose(coordinates.compute_log_prior(points[0])[1], expected, atol=1e-5)


def test_integrals_and_their_gradient_match_dense_grids(model, categories):
    posterior, rng = simulate_posterior(3, model, categories, offerings=6, sheets=4), np.random.default_rng(4)
    cells, coordinates, point = Cells.from_layout(posterior.layout), Coordinates(posterior), draw_point(posterior, rng)
    cavities = Normals(rng.normal(size=cells.size), rng.uniform(0.05, 1, cells.size))
    tilted = CellIntegrals(cells, coordinates, point, cavities, refinement=3).tilted
    log_likelihood, means, variances = integrate_by_brute_force(posterior, point, cavities)
    assert tilted.log_likelihood == pytest.approx(log_likelihood, abs=1e-4)
    np.testing.assert_allclose([tilted.mean, tilted.variance], [means, variances], atol=1e-4)
    for direction in rng.normal(size=(3, len(point))):
        above, below = (integrate_by_brute_force(posterior, point + h * direction, cavities)[0] for h in (1e-4, -1e-4))
        assert tilted.gradient @ direction == pytest.approx((above - below) / 2e-4, abs=2e-3)
