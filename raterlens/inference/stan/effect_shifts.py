"""Linear shifts of the whitened effects z in the structural parameters.

The Gaussian approximations cover the effects' dependence on the thresholds' level and scale, but not on loadings or
class shares. Uncorrected, such a parameter is correlated with thousands of z, and gets less than half the effective
sample size of the others. The missing dependence is estimated from the Stan program's gradient.
"""

from pathlib import Path

import numpy as np

from raterlens.arrays import Floats
from raterlens.inference.stan.gaussian_approximations import StanData
from raterlens.inference.stan.sampler import compute_gradients
from raterlens.inference.stan.stan_data import Tuning
from raterlens.models.posterior import Posterior

MAX_SHIFT_DIRECTIONS = 50
MIN_COUPLING = 0.1  # norm of the change in the gradient in z per standard deviation along a direction
MIN_CURVATURE = 0.7  # the curvature of exactly whitened z is 1
MAX_CELL_COUNT = 3e7  # of the matrix of finite differences; above this size, the shifts are skipped to limit memory use
FINITE_DIFFERENCE_STEP = 0.2


def count_difference_cells(posterior: Posterior) -> int:
    """Return the cell count of the largest matrix in `estimate_effect_shifts`, or 0 if it exceeds MAX_CELL_COUNT."""
    layout, structural_count = posterior.layout, posterior.structural_parameter_count
    effect_count = int(layout.effect_start[-1]) + layout.leniency_count + layout.residual_count
    cell_count = structural_count * (structural_count + effect_count)
    return cell_count if cell_count <= MAX_CELL_COUNT else 0


def estimate_effect_shifts(posterior: Posterior, tuning: Tuning, temporary_directory: Path) -> StanData:
    """Return the Stan data of the shifts around the centre of `tuning.preconditioner`; empty if none apply."""
    layout, centre, scale = posterior.layout, tuning.preconditioner.centre, tuning.preconditioner.spread
    level_count, rater_count = layout.effect_start[-1], layout.leniency_count
    structural_count, effect_count = len(centre) - level_count, level_count + rater_count + layout.residual_count
    if not count_difference_cells(posterior):
        return {}

    def compute_gradient_differences(displacements: Floats) -> Floats:
        """Return finite differences of the gradient in z along each row of `displacements`, shape (z, row)."""
        points = np.round(FINITE_DIFFERENCE_STEP * np.pad(displacements, [(1, 0), (0, 0)]), 7)
        gradients = compute_gradients(posterior, tuning, points, temporary_directory)[:, structural_count:]
        gradients[:, layout.coefficients] = 0  # coefficients have a separate approximation
        return np.asarray(np.nan_to_num((gradients[1:] - gradients[0]).T / FINITE_DIFFERENCE_STEP, posinf=0, neginf=0))

    couplings = compute_gradient_differences(np.eye(structural_count, structural_count + effect_count))
    squared_couplings, directions = np.linalg.eigh(couplings.T @ couplings)
    directions = directions[:, squared_couplings > MIN_COUPLING**2][:, -MAX_SHIFT_DIRECTIONS:]
    if not directions.size:
        return {}
    # A Newton step gives the shift of z. With crossed effects, their curvature can be fifty instead of 1.
    basis, triangular = np.linalg.qr(couplings @ directions)
    hessian = -basis.T @ compute_gradient_differences(np.pad(basis.T, [(0, 0), (structural_count, 0)]))
    curvature, axes = np.linalg.eigh((hessian + hessian.T) / 2)
    # Rounding only shortens the data file: any such shift leaves the posterior unchanged.
    shifts = np.round(basis @ (axes / np.maximum(curvature, MIN_CURVATURE) @ axes.T @ triangular), 5)
    slope = directions.T / scale[:structural_count]
    return {
        "F": np.array(len(slope)),
        "P": np.array(structural_count),
        "shift_intercept": -slope @ centre[:structural_count],
        "shift_slope": slope,
        "level_shift": np.round(shifts[:level_count] * scale[structural_count:, None], 5),
        "rater_shift": shifts[level_count : level_count + rater_count],
        "residual_shift": shifts[level_count + rater_count :],
    }
