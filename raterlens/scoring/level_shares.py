"""Sparse matrices that sum or average ratings over the levels of an effect."""

import numpy as np
from scipy import sparse

from raterlens.arrays import Ints


def build_indicator_matrix(codes: Ints) -> sparse.csr_array:
    """Return a matrix of shape (level, rating) that is 1 where the rating has the level in `codes`."""
    return sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))


def compute_level_shares(target: Ints, level: Ints) -> sparse.csr_array:
    """Return the share of each group's rows at each `level`, shape (group, level). `target` has the group codes."""
    return sparse.csr_array((1 / np.bincount(target)[target], (target, level)))
