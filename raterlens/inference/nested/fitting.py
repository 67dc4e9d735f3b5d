"""Expectation propagation over the cells, with Newton steps for the coordinates."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from raterlens.arrays import Floats
from raterlens.inference.initialization import build_initial_parameters
from raterlens.inference.nested.cells import Cells
from raterlens.inference.nested.coordinates import Coordinates, compute_log_sd_prior
from raterlens.inference.nested.likelihood import CellIntegrals, Normals, Sensitivity, Tilted
from raterlens.inference.nested.linear_model import LevelStructure, LinearModel, Solution
from raterlens.inference.nested.variances import compute_covariance_root, find_variance_mode
from raterlens.models.posterior import Posterior

INITIAL_RATING_COUNT = 10_000  # the size of the subsample that gives the initial point
MAX_ITERATION_COUNT = 60
TOLERANCE = 0.05  # the last step of any coordinate, in posterior standard deviations
SITE_TOLERANCE = 0.005  # the last change of the cells' means, likewise, as a root mean square
MAX_STEP = 0.7  # of an item coordinate
MAX_SENSITIVITY_DISTANCE = 0.15  # the change of an item coordinate after which the sensitivity is recomputed


@dataclass(frozen=True)
class Expansion:
    """The linear model around `point`, solved at the mode of the variances."""

    cells: Cells
    coordinates: Coordinates
    point: Floats
    mode: Solution

    def compute_cell_posteriors(self, shift: Floats) -> tuple[Normals, Normals]:
        """Return the posterior and the cavity of each cell's position at the coordinates `point` + `shift`."""
        fixed = self.cells.design @ (self.point + shift)[self.coordinates.linear]
        posteriors, cavities = self.mode.compute_cell_posteriors(shift)
        return posteriors._replace(mean=posteriors.mean + fixed), cavities._replace(mean=cavities.mean + fixed)


def fit_expansion(posterior: Posterior) -> Expansion | None:
    """Iterate until the sites and the coordinates are at a fixed point. Return None if they do not converge."""
    cells, coordinates = Cells.from_layout(posterior.layout), Coordinates(posterior)
    structure, prior_sd = LevelStructure(cells.level), posterior.priors.component_sd
    point, total_sd = _find_initial_point(posterior, coordinates)
    cavities = Normals(cells.design @ point[coordinates.linear], np.full(cells.size, total_sd**2))
    level_counts = np.bincount(structure.effect)
    sds, root = np.full(len(level_counts), total_sd / np.sqrt(len(level_counts))), np.diag(level_counts**-0.5)
    items, sensitivity_point, predicted = slice(coordinates.item_size), point + np.inf, cavities.mean
    for iteration in range(MAX_ITERATION_COUNT):
        integrals = CellIntegrals(cells, coordinates, point, cavities)
        tilted = integrals.tilted
        if np.abs(point - sensitivity_point)[items].max(initial=0) > MAX_SENSITIVITY_DISTANCE or not iteration:
            sensitivity, sensitivity_point = integrals.compute_sensitivity(), point
        model = _build_linear_model(cells, coordinates, structure, point, tilted, cavities, sensitivity)
        mode = find_variance_mode(model, sds, root, prior_sd)
        expansion, sds = Expansion(cells, coordinates, point, mode), mode.sds
        if not iteration:
            root = compute_covariance_root(mode, prior_sd)
        step = np.max(np.abs(mode.shift) / np.linalg.norm(mode.shift_root, axis=1))
        if step < TOLERANCE and np.mean((tilted.mean - predicted) ** 2 / tilted.variance) < SITE_TOLERANCE**2:
            return expansion
        # A long step is shortened, and later ones are too, which ends an oscillation.
        damping = 1 if iteration < MAX_ITERATION_COUNT / 4 else 0.5
        shift = damping * mode.shift * MAX_STEP / np.abs(mode.shift[items]).max(initial=MAX_STEP)
        posteriors, cavities = expansion.compute_cell_posteriors(shift)
        point, predicted = point + shift, posteriors.mean
    return None


def _build_linear_model(
    cells: Cells,
    coordinates: Coordinates,
    structure: LevelStructure,
    point: Floats,
    tilted: Tilted,
    cavities: Normals,
    sensitivity: Sensitivity,
) -> LinearModel:
    """Return the model whose likelihood has the gradient of `tilted` at `point`, and the Hessian of `sensitivity`."""
    sites, design = tilted.compute_sites(cavities), -sensitivity.slopes
    design[:, coordinates.linear] += cells.design
    gradient = tilted.gradient + coordinates.compute_log_prior(point)[1]
    gradient += (sites.mean - tilted.mean) / sites.variance @ sensitivity.slopes  # the sites supply the opposite
    response = Normals(sites.mean - cells.design @ point[coordinates.linear], sites.variance)
    return LinearModel(structure, response, design, gradient, sensitivity.precision)


def _find_initial_point(posterior: Posterior, coordinates: Coordinates) -> tuple[Floats, float]:
    """Return the mode of the coordinates, and the positions' sd, on a subsample whose cells count as independent."""
    layout = posterior.layout
    stride = -(-layout.size // INITIAL_RATING_COUNT)
    # The finest effect's levels are taken whole, so that the cells keep their sizes.
    sample = layout.select_ratings(np.flatnonzero((layout.level[-1] - layout.effect_start[-2]) % stride == 0))
    cells = Cells.from_layout(sample)
    start = np.append(coordinates.unconstrain(build_initial_parameters(posterior, 0, np.random.default_rng(0))), 0)
    # Approximate posterior sds, as a preconditioner.
    scales = np.full(len(start), 2 / np.sqrt(sample.size))
    inner_counts = sample.category_counts[:, 1:-1][layout.is_threshold[:, 1:]]
    scales[coordinates.gaps] = np.sqrt(coordinates.family.gap_variance_factor / (inner_counts + 2))
    scales[coordinates.item_size :] = 1 / np.sqrt(cells.size)
    scales[coordinates.coefficients.start + cells.varying_columns] = 2 / np.sqrt(sample.size)

    def compute_loss(whitened: Floats) -> tuple[float, Floats]:
        point, (log_sd,) = np.split(start + scales * whitened, [-1])
        sd = np.exp(log_sd)
        cavities = Normals(cells.design @ point[coordinates.linear], np.full(cells.size, sd**2))
        tilted = CellIntegrals(cells, coordinates, point, cavities).tilted
        density, gradient = coordinates.compute_log_prior(point)
        sd_density, sd_slope = compute_log_sd_prior(sd, posterior.priors.component_sd)
        deviations = tilted.mean - cavities.mean
        gradient += tilted.gradient
        gradient[coordinates.linear] += deviations @ cells.design / sd**2
        sd_slope += np.sum((deviations**2 + tilted.variance) / sd**2 - 1)
        return -(tilted.log_likelihood + density + sd_density), -scales * np.append(gradient, sd_slope)

    options = {"gtol": 0.05, "ftol": 1e-8, "maxiter": 300, "maxcor": 30}
    result = start + scales * minimize(compute_loss, 0 * start, jac=True, method="L-BFGS-B", options=options).x
    return result[:-1], float(np.exp(result[-1]))
