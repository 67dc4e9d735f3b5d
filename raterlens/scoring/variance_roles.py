"""The role of each variance component in generalizability theory: score, relative error or absolute error."""

from collections.abc import Iterable, Set
from typing import Literal, NamedTuple

import numpy as np

from raterlens.arrays import Floats
from raterlens.data.effects import FIXED_FACETS

VarianceRole = Literal["score", "relative", "absolute", "none"]


class Coefficients(NamedTuple):
    """Draws of the generalizability (reliability) and dependability (agreement) coefficients."""

    reliability: Floats  # of comparisons between targets
    agreement: Floats  # of a target's absolute level, e.g. relative to a cut score


def get_variance_role(name: str, facets: Set[str], fixed: Set[str]) -> VarianceRole:
    """Return the role of the effect `name`, given the `fixed` facets.

    `facets` includes those that the effect is nested in, so a facet nested in targets is relative error.
    """
    if name == "target":
        return "score"
    sampled = facets - fixed - {"target"}
    if "target" in facets:
        return "relative" if sampled else "score"
    return "absolute" if sampled - FIXED_FACETS else "none"


def compute_coefficients(parts: Iterable[tuple[VarianceRole, Floats]]) -> Coefficients:
    """Return both coefficients from `parts`: each component's role and its variance divided by its counts."""
    total = dict.fromkeys(("score", "relative", "absolute", "none"), np.zeros(()))
    for role, variance in parts:
        total[role] = total[role] + variance
    observed_variance = np.maximum(total["score"] + total["relative"], 1e-300)
    return Coefficients(total["score"] / observed_variance, total["score"] / (observed_variance + total["absolute"]))
