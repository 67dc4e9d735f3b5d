"""The approximate posterior of a nested model: its fit, its accuracy check, its file and its draws."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import ndtri

from raterlens.arrays import Floats
from raterlens.inference.accuracy import MIN_CELL_COUNT, MIN_RATING_COUNT, AccuracyResult
from raterlens.inference.nested.coordinates import Coordinates
from raterlens.inference.nested.fitting import Expansion, fit_expansion
from raterlens.inference.nested.likelihood import CellIntegrals, Normals
from raterlens.inference.nested.linear_model import LevelStructure, LinearModel, Solution
from raterlens.inference.nested.variances import sample_variances
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior

DRAW_COUNT = 1000
# With many ratings the nonlinearity is negligible, so a noisy estimate suffices.
RATINGS_PER_LINEARITY_CHECK, MIN_LINEARITY_DRAWS, MAX_LINEARITY_DRAWS = 100_000, 2, 40
QUANTILE_SHIFT_PER_SKEWNESS = (1.645**2 - 1) / 6  # Cornish-Fisher, at 5% and 95%
# Sampling from this table is four times as fast as standard_normal, which would take a fifth of a large fit.
_NORMAL_QUANTILES = ndtri((np.arange(2**16) + 0.5) / 2**16).astype(np.float32)


@dataclass(frozen=True)
class Approximation:
    """A mixture of normal posteriors, with one component per point of the importance sample of the variances."""

    point: Floats
    model: LinearModel
    sds: Floats  # (component, effect)
    weights: Floats

    def save(self, path: Path) -> None:
        model = self.model
        model_arrays = model.structure.cell_levels, model.response, model.design, model.gradient, model.precision
        np.savez(path, self.point, self.sds, self.weights, *model_arrays)

    @classmethod
    def load(cls, path: Path) -> "Approximation":
        with np.load(path) as arrays:
            point, sds, weights, cell_levels, response, *others = arrays.values()
        return cls(point, LinearModel(LevelStructure(cell_levels), Normals(*response), *others), sds, weights)

    def draw_parameters(self, posterior: Posterior, rng: np.random.Generator, count: int = DRAW_COUNT) -> Parameters:
        """Return `count` draws, ordered by component. Their effects and coordinates are centred on the exact means."""
        coordinates, structure = Coordinates(posterior), self.model.structure
        coefficient_count = posterior.layout.effect_start[0]
        # Systematic resampling.
        ends = np.minimum(np.floor(np.cumsum(self.weights) * count + rng.uniform(0.001, 0.999)), count).astype(int)
        counts = np.diff(ends, prepend=0)
        effects = np.empty((coefficient_count + structure.size, count), dtype=np.float32)
        shifts, rows = np.empty((coordinates.size, count)), coefficient_count + np.argsort(structure.index)
        shift_mean, effect_means = np.zeros(coordinates.size), np.zeros(structure.size)
        for component in np.flatnonzero(counts):
            solution, size = Solution(self.model, self.sds[component]), counts[component]
            draws = slice(ends[component] - size, ends[component])
            shifts[:, draws] = solution.shift[:, None] + solution.shift_root @ rng.standard_normal((len(shifts), size))
            noise = _NORMAL_QUANTILES.take(rng.integers(2**16, size=(structure.size, size), dtype=np.uint16))
            effects[rows, draws] = solution.compute_effects(shifts[:, draws], noise)
            shift_mean += solution.shift * size / count
            effect_means += solution.effect_means * size / count
        points = self.point + shift_mean + shifts.T - shifts.mean(axis=1)
        effects[:coefficient_count] = points[:, coordinates.coefficients].T
        levels = effects[coefficient_count:]
        levels += (effect_means[structure.index] - levels.mean(axis=1)).astype(np.float32)[:, None]
        return coordinates.build_parameters(points, np.repeat(self.sds, counts, axis=0), effects.T)


def fit_approximation(posterior: Posterior, rng: np.random.Generator) -> tuple[Approximation | None, AccuracyResult]:
    """Fit `posterior` and check the result. The approximation is None if the iterations do not converge."""
    layout = posterior.layout
    has_few_data = layout.size < MIN_RATING_COUNT or np.diff(layout.effect_start).max() < MIN_CELL_COUNT
    try:
        # A diverging iteration raises an error here, in place of passing NaN on.
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            if expansion := fit_expansion(posterior):
                model = expansion.mode.model
                targets = model.structure.index[np.unique(expansion.cells.level[layout.target_effect_indices[0]])]
                sample = sample_variances(expansion.mode, posterior.priors.component_sd, targets, rng)
                errors = _estimate_errors(expansion, rng) | {"variances_error": sample.error}
                accuracy = AccuracyResult(has_few_data=has_few_data, has_fit=True, **errors)
                return Approximation(expansion.point, model, sample.sds, sample.weights), accuracy
    except (FloatingPointError, np.linalg.LinAlgError):
        pass
    return None, AccuracyResult(has_few_data=has_few_data, has_fit=False)


def _estimate_errors(expansion: Expansion, rng: np.random.Generator) -> dict[str, float]:
    """Return the errors of `AccuracyResult` that come from the quadrature and from the sites."""
    cells, coordinates, mode = expansion.cells, expansion.coordinates, expansion.mode
    cavities = expansion.compute_cell_posteriors(0 * mode.shift)[1]
    coarse, fine = (CellIntegrals(cells, coordinates, expansion.point, cavities, factor).tilted for factor in (1, 2))
    sd = np.sqrt(fine.variance)
    draw_count = np.clip(RATINGS_PER_LINEARITY_CHECK // cells.start[-1], MIN_LINEARITY_DRAWS, MAX_LINEARITY_DRAWS)
    nonlinearity = []
    for noise in rng.standard_normal((draw_count, coordinates.size)):
        shift = mode.shift + mode.shift_root @ noise
        predicted, cavities = expansion.compute_cell_posteriors(shift)
        tilted = CellIntegrals(cells, coordinates, expansion.point + shift, cavities).tilted
        nonlinearity.append((tilted.mean - predicted.mean) / sd)
    errors = {
        "quadrature_error": np.hypot(coarse.mean - fine.mean, np.sqrt(coarse.variance) - sd) / sd,
        "skewness_error": QUANTILE_SHIFT_PER_SKEWNESS * fine.skewness,
        "nonlinearity_error": np.hypot(np.mean(nonlinearity, axis=0), np.var(nonlinearity, axis=0) / 2),
    }
    return {name: float(np.sqrt(np.mean(values**2))) for name, values in errors.items()}
