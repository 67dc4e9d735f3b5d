"""Causes of an undetermined reliability, and restrictions on its interpretation."""

from collections.abc import Iterator, Mapping
from typing import Literal

from pydantic import BaseModel

from raterlens.estimates import Estimate
from raterlens.reliability.facets import FacetCounts

# A reliability whose credible interval is wider than this is reported as undetermined.
MAX_INTERVAL_WIDTH = 0.5
# A lower bound below this shows that the targets' variance is indistinguishable from zero.
MIN_LOWER_BOUND = 0.05


class Limitation(BaseModel):
    """A limitation of a reliability. The first two causes prevent a classical estimate; the others qualify it."""

    cause: Literal["confounded", "no_variance", "few_replicates", "single_level"]
    facet: str | None = None  # the facet that is confounded with the target
    replicated_count: int | None = None  # the number of targets with several levels of `facet`, if it is small


def diagnose_reliability(
    reliability: Estimate, variance_shares: Mapping[str, Estimate]
) -> Literal["imprecise", "confounded"] | None:
    """Return the cause of an undetermined `reliability`, or None if its median can be reported.

    "confounded" means that the variances of target and course are not separately identified.
    """
    if reliability.lower >= MIN_LOWER_BOUND and reliability.upper - reliability.lower <= MAX_INTERVAL_WIDTH:
        return None
    widths = {name: share.upper - share.lower for name, share in variance_shares.items()}
    # Confounded shares are negatively correlated in the posterior, so both of their intervals are wide.
    return "confounded" if widths.get("course", 0) > widths["target"] / 2 else "imprecise"


def find_single_level_limitations(counts: FacetCounts) -> Iterator[Limitation]:
    """Yield a limitation for "course" and for "occasion" if `counts` holds that facet at one level per target.

    Such a facet's effect is confounded with the target's.
    """
    for facet in ("course", "occasion"):
        if (held := counts.held.get(facet)) and (held.cause, held.per) == ("single", "target"):
            yield Limitation(cause="single_level", facet=facet)
