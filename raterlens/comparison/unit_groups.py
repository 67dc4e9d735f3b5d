"""Partition the leave-one-out units into a few groups by one covariate."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from raterlens.arrays import Ints
from raterlens.comparison.unit_covariates import UnitCovariate

MAX_LEVEL_COUNT = 10  # of a categorical covariate; less frequent levels are pooled into one group
NUMERIC_GROUP_COUNT = 4


@dataclass(frozen=True)
class UnitGroup:
    """The covariate values that the units of one group have."""

    kind: Literal["level", "other_levels", "range", "missing"]
    level: str = ""
    bounds: tuple[float, ...] = ()  # of a range: minimum and maximum, or one number if they are equal


def group_units(covariate: UnitCovariate) -> tuple[Ints, list[UnitGroup]]:
    """Return each unit's group index, shape (unit,), and the non-empty groups of `covariate`.

    A numeric covariate with over NUMERIC_GROUP_COUNT + 1 distinct values is cut at its quartiles, which is robust to
    outliers and assumes no linear trend. With fewer, each value is a group.
    """
    values = np.array(covariate.values, dtype=float)
    observed = values[~np.isnan(values)]
    if covariate.levels:
        counts = np.bincount(observed.astype(int))
        frequent_levels = np.argsort(-counts, kind="stable")[:MAX_LEVEL_COUNT]
        codes = np.where(np.isin(values, frequent_levels), values, len(counts))
        groups = [*(UnitGroup("level", level) for level in covariate.levels[: len(counts)]), UnitGroup("other_levels")]
    else:
        edges = np.unique(observed)
        if len(edges) > NUMERIC_GROUP_COUNT + 1:
            probabilities = np.arange(1, NUMERIC_GROUP_COUNT) / NUMERIC_GROUP_COUNT
            # Clipped, so that there are two groups even if nearly all units have the maximum.
            edges = np.unique(np.quantile(observed, probabilities, method="lower").clip(max=edges[-2]))
        codes = np.searchsorted(edges, values)
        bins = (np.unique(values[(codes == code) & ~np.isnan(values)]).tolist() for code in range(len(edges) + 1))
        groups = [UnitGroup("range", bounds=(*members[:1], *members[1:][-1:])) for members in bins]
    used_codes, codes = np.unique(np.where(np.isnan(values), len(groups), codes).astype(int), return_inverse=True)
    return codes, [[*groups, UnitGroup("missing")][code] for code in used_codes]
