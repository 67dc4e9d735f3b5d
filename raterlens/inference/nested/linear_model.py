"""The linear mixed model that results from replacing each cell's likelihood by its site.

    response = Z @ (sd * v) + design @ shift + error,    v ~ N(0, I),    error ~ N(0, site variance)

Z has the cells' levels, and `shift` is the change of the coordinates from the point at which the sites were computed.
Given the effects' standard deviations, the posterior of v and `shift` is normal.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from raterlens.arrays import Floats, Ints
from raterlens.inference.nested import cholesky
from raterlens.inference.nested.likelihood import Normals


class LevelStructure:
    """The sparsity of the effects' posterior precision. Its derived arrays list the levels in elimination order."""

    def __init__(self, cell_levels: Ints) -> None:
        """`cell_levels` has shape (effect, cell), with the levels numbered over all effects."""
        self.cell_levels, indicators = cell_levels, _build_indicators(cell_levels)
        self.index = cholesky.order_by_minimum_degree(indicators @ indicators.T)  # by original level
        self.size, level = len(self.index), self.index[cell_levels]
        self.indicators = _build_indicators(level)  # Z.T
        self.effect = np.empty(self.size, dtype=np.int64)
        self.effect[level] = np.arange(len(level))[:, None]
        self.pattern = cholesky.find_factor_pattern(self.indicators @ self.indicators.T)
        columns = np.repeat(np.arange(self.size), np.diff(self.pattern.start))
        self.diagonal = self.pattern.start[:-1]
        self.entry_effects = self.effect[columns] * len(level) + self.effect[self.pattern.row]
        first, second = (level[indices] for indices in np.tril_indices(len(level)))
        keys = np.minimum(first, second) * self.size + np.maximum(first, second)
        # Shape (pair of effects, cell): the entry of each pair of a cell's levels.
        self.cell_entries = np.searchsorted(columns * self.size + self.pattern.row, keys)


@dataclass(frozen=True)
class LinearModel:
    """The data of the model. The log prior of `shift` is gradient @ shift - shift @ precision @ shift / 2."""

    structure: LevelStructure
    response: Normals  # the sites, without the fixed part of the positions
    design: Floats  # (cell, coordinate)
    gradient: Floats
    precision: Floats

    @cached_property
    def cross_products(self) -> tuple[Floats, Floats, Floats]:
        """Z.T W Z in the factor's pattern, Z.T W A and A.T W A, for A = [design, response] and site precisions W."""
        structure, weights = self.structure, 1 / self.response.variance
        entries = structure.cell_entries
        levels = np.bincount(entries.ravel(), np.tile(weights, len(entries)), len(structure.pattern.row))
        augmented = np.column_stack([self.design, self.response.mean])
        weighted = augmented * weights[:, None]
        return np.asarray(levels), structure.indicators @ weighted, augmented.T @ weighted


class Solution:
    """The posterior of `model` at the effects' standard deviations `sds`."""

    def __init__(self, model: LinearModel, sds: Floats) -> None:
        self.model, self.sds, self._structure = model, sds, model.structure
        structure, (levels, mixed, fixed) = model.structure, model.cross_products
        self._level_sds = sds[structure.effect][:, None]
        self._factor = levels * np.outer(sds, sds).ravel()[structure.entry_effects]
        self._factor[structure.diagonal] += 1
        cholesky.factorize(structure.pattern, self._factor)
        self._mixed = mixed * self._level_sds
        cholesky.solve_lower(structure.pattern, self._factor, self._mixed)
        schur = fixed - self._mixed.T @ self._mixed
        # Its product with its transpose is the posterior covariance of the shift.
        self.shift_root = np.linalg.inv(np.linalg.cholesky(schur[:-1, :-1] + model.precision)).T
        whitened = (schur[:-1, -1] + model.gradient) @ self.shift_root
        self.shift: Floats = self.shift_root @ whitened
        log_determinants = np.log(self.shift_root.diagonal()).sum() - np.log(self._factor[structure.diagonal]).sum()
        self.log_likelihood = float(log_determinants + (whitened @ whitened - schur[-1, -1]) / 2)  # up to a constant

    def compute_effects(self, shifts: Floats, noise: Floats | float = 0.0) -> Floats:
        """Return the effects' means given `shifts` of shape (coordinate, draw), or draws for standard normal `noise`.

        The result and `noise` have shape (level, draw).
        """
        effects = self._mixed @ np.vstack([-shifts, np.ones(shifts.shape[1])])
        effects += noise
        cholesky.solve_upper(self._structure.pattern, self._factor, effects)
        effects *= self._level_sds
        return effects

    @cached_property
    def effect_means(self) -> Floats:
        return self.compute_effects(self.shift[:, None])[:, 0]

    @cached_property
    def effect_variances(self) -> Floats:
        """The effects' posterior variances, including the uncertainty of the shift."""
        coupling = self._mixed @ np.vstack([self.shift_root, np.zeros(len(self.shift))])
        cholesky.solve_upper(self._structure.pattern, self._factor, coupling)
        variances = self._inverse[self._structure.diagonal] + np.einsum("ld,ld->l", coupling, coupling)
        return np.asarray(variances * self._level_sds[:, 0] ** 2)

    def compute_gradient(self) -> Floats:
        """Return the gradient of `log_likelihood` in log(`sds`)."""
        squares = (self.effect_means**2 + self.effect_variances) / self._level_sds[:, 0] ** 2
        return np.asarray(np.bincount(self._structure.effect, squares - 1))

    def compute_cell_posteriors(self, shift: Floats) -> tuple[Normals, Normals]:
        """Return the posterior and the cavity of each cell's sum of random effects, given `shift`."""
        first, second = np.tril_indices(len(self.sds))
        scales = self.sds[first] * self.sds[second] * np.where(first == second, 1, 2)
        variance = scales @ self._inverse[self._structure.cell_entries]
        mean = self.compute_effects(shift[:, None])[:, 0] @ self._structure.indicators
        site_mean, site_variance = self.model.response
        cavity_variance = 1 / (1 / variance - 1 / site_variance)
        cavity_mean = cavity_variance * (mean / variance - (site_mean - self.model.design @ shift) / site_variance)
        return Normals(mean, variance), Normals(cavity_mean, cavity_variance)

    @cached_property
    def _inverse(self) -> Floats:
        return cholesky.invert_within_pattern(self._structure.pattern, self._factor)


def _build_indicators(cell_levels: Ints) -> sparse.csr_array:
    cells = np.tile(np.arange(cell_levels.shape[1]), len(cell_levels))
    return sparse.csr_array((np.ones(len(cells)), (cell_levels.ravel(), cells)))
