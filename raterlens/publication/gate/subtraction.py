"""Test whether a linear combination of sums of answers depends on only a few raters (a differencing attack).

Every raw figure is a sum over a set of answers. A combination of figures isolates a small group if its coefficient is
zero on all other raters' answers. The test has no false negatives. It has false positives in rare tables whose cells
are all small.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import reduce
from operator import or_

import numpy as np

from raterlens.arrays import Floats

ZERO_TOLERANCE = 1e-8  # the matrices hold zeros and ones, so rounding errors stay far below this


def can_isolate_raters(membership: Floats, raters: Sequence[frozenset[Hashable]], min_raters: int) -> bool:
    """Return whether a non-zero combination of the sums may involve fewer than `min_raters` raters.

    Such a combination must vanish on every group that has `min_raters` raters, so the search is restricted to the null
    space of those groups' rows. There, small groups with collinear rows can only vanish together, and are merged, which
    may make them large. This repeats until all remaining groups are large (safe) or none is (unsafe).

    Parameters
    ----------
    membership
        Shape (group of answers, sum): 1 where the sum covers the group, else 0.
    raters
        The rater ids of each group.
    min_raters
        The size of the smallest set of raters that may be isolated.
    """
    weights, groups = membership, list(raters)
    while True:
        weights, groups = _merge_collinear_groups(weights, groups)
        is_large = np.array([len(group) >= min_raters for group in groups], dtype=bool)
        if is_large.all():
            return False
        if not is_large.any():
            return True
        eigenvalues, eigenvectors = np.linalg.eigh(weights[is_large].T @ weights[is_large])
        weights = weights[~is_large] @ eigenvectors[:, eigenvalues < ZERO_TOLERANCE]
        groups = [group for group in groups if len(group) < min_raters]


def _merge_collinear_groups(
    weights: Floats, groups: list[frozenset[Hashable]]
) -> tuple[Floats, list[frozenset[Hashable]]]:
    """Merge the groups whose rows of `weights` are collinear, and drop those whose rows are zero."""
    is_nonzero = np.abs(weights) > ZERO_TOLERANCE
    nonzero_rows = np.flatnonzero(is_nonzero.any(axis=1))
    if not len(nonzero_rows):
        return weights[:0], []
    leading = weights[nonzero_rows, is_nonzero[nonzero_rows].argmax(axis=1)]
    directions = np.round(weights[nonzero_rows] / leading[:, None], 7) + 0.0  # adding zero turns -0.0 into 0.0
    rows_by_direction: dict[bytes, list[int]] = defaultdict(list)
    for row, direction in zip(nonzero_rows.tolist(), directions, strict=True):
        rows_by_direction[direction.tobytes()].append(row)
    merged = [reduce(or_, map(groups.__getitem__, rows)) for rows in rows_by_direction.values()]
    return weights[[rows[0] for rows in rows_by_direction.values()]], merged
