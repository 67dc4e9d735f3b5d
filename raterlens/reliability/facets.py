"""The balanced design closest to the data, which is the starting point of a D-study."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Literal

import numpy as np
from pydantic import BaseModel, computed_field

from raterlens.arrays import Floats, Ints
from raterlens.data.effects import (
    MIN_CONTRAST_COUNT,
    compute_joint_codes,
    compute_targets_per_level,
    get_design_facets,
)
from raterlens.data.ratings import Ratings
from raterlens.errors import InputError
from raterlens.language import _
from raterlens.messages import Message
from raterlens.nouns import inflect_noun

# Outermost first: a facet is counted within a target and within the facets before it.
COUNTING_ORDER = ("term", "source", "course", "occasion", "rater")
# A level that occurs with this many targets is estimated well enough to be corrected for, as if it were crossed.
MIN_TARGETS_FOR_CORRECTION = 8


class HoldReason(Message):
    """The reason why the count of a facet cannot be planned."""

    code: Literal["held_single", "held_sources", "held_unmodelled"]
    unit: str  # the noun for the enclosing facet


class HeldFacet(BaseModel):
    """A facet whose count cannot be planned, and is held at its value in the data."""

    count: float
    cause: Literal["single", "sources", "unmodelled"]
    per: str = "target"  # for the cause "single": the facet in which each level has only one level of this one

    @computed_field  # type: ignore[prop-decorator]
    @property
    def reason(self) -> str:
        return str(self.describe_cause("target"))

    def describe_cause(self, target_word: str) -> HoldReason:
        """Return `cause` as a message, with `target_word` as the noun for the target."""
        unit = target_word if self.per == "target" else self.per
        return HoldReason.model_validate({"code": f"held_{self.cause}", "unit": unit})


class FacetCounts(BaseModel):
    """The number of levels of each facet per target, and how the facets are nested."""

    counts: dict[str, float]  # of the facets that can be planned, as harmonic means over targets
    held: dict[str, HeldFacet]  # the other facets: the data do not identify the effect of another count
    nested: list[str]
    other_targets: dict[str, float]  # by nested facet: how many other targets a level occurs with
    within: dict[str, list[str]]  # by facet: those that it is nested in, such as raters in courses
    repeats: float  # ratings for each combination of the facets

    def add_held_counts(self, counts: Mapping[str, float | Floats]) -> dict[str, float | Floats]:
        """Return `counts` together with the counts of the held facets."""
        return {name: held.count for name, held in self.held.items()} | dict(counts)

    def count_ratings(self, counts: Mapping[str, float | Floats]) -> float | Floats:
        """Return the number of ratings per target in a design with `counts`."""
        return self.repeats * math.prod(n for facet, n in self.add_held_counts(counts).items() if facet != "item")

    def require_facets(self, names: Iterable[str]) -> None:
        """Raise InputError unless each of `names` is a facet whose count can be planned."""
        for name in names:
            if name in self.held:
                message = _("The number of {facets} cannot be planned: {reason}")
                raise InputError(message.format(facets=inflect_noun(name).plural, reason=self.held[name].reason))
            if name not in self.counts:
                message = _("These data have no facet '{name}'. Choose from {names}.")
                raise InputError(message.format(name=name, names=", ".join(self.counts)))

    def require_fixable_facets(self, names: Collection[str]) -> None:
        """Raise InputError if `names` fixes the raters although they are nested in targets."""
        if "rater" in names and "rater" in self.nested:
            raise InputError(
                _(
                    "Raters cannot be a fixed facet here. Not everyone has the same raters, "
                    "whose leniency would count as part of the scores."
                )
            )


def count_facets(
    ratings: Ratings, modelled: Collection[str], supported: Collection[str] = (), corrected: bool = True
) -> FacetCounts:
    """Return the balanced design closest to `ratings`.

    `modelled` names the effects whose variances are known, and `supported` those that the data identify; a facet with a
    supported but unmodelled effect is held. `corrected` is False for raw means, which correct for no effect.
    """
    target = ratings.target.codes
    facets = {name: facet.codes for name, facet in get_design_facets(ratings).items() if facet.size > 1}
    facets.setdefault("rater", np.arange(ratings.size))  # each anonymous rating has a separate rater
    ignored = set(supported).difference(modelled)
    counts: dict[str, float] = {}
    held, nested, other_targets, within, cells = {}, [], {}, {}, target
    for name in (name for name in COUNTING_ORDER if name in facets):
        finer_cells, target_levels = (
            compute_joint_codes([cells, facets[name]]),
            compute_joint_codes([target, facets[name]]),
        )
        # Observed designs are rarely purely crossed or nested, so use the closer of the two structures.
        within[name] = [
            outer
            for outer, count in counts.items()
            if count > 1
            and _count_levels(compute_joint_codes([target_levels, facets[outer]]))
            < (1 + count) / 2 * _count_levels(target_levels)
        ]
        targets_per_level = compute_targets_per_level(facets[name], target)
        if targets_per_level <= ratings.target.size / 2 and not (
            corrected and targets_per_level >= MIN_TARGETS_FOR_CORRECTION
        ):
            nested.append(name)
            other_targets[name] = targets_per_level - 1 if corrected else 0.0
        counts[name] = _compute_mean_cell_count(finer_cells, target) / _compute_mean_cell_count(cells, target)
        if _count_levels(finer_cells) - _count_levels(cells) < min(MIN_CONTRAST_COUNT, _count_levels(cells)):
            per = next((outer for outer in reversed(counts) if outer != name and counts[outer] > 1), "target")
            held[name] = HeldFacet(count=counts[name], cause="single", per=per)
        elif name in ("source", "rater") and "source" in facets:
            held[name] = HeldFacet(count=counts[name], cause="sources")
        elif name != "rater" and ignored & {name, f"target:{name}"}:
            held[name] = HeldFacet(count=counts[name], cause="unmodelled")
        cells = finer_cells
    return FacetCounts(
        counts={name: count for name, count in counts.items() if name not in held} | {"item": len(ratings.items)},
        held=held,
        nested=nested,
        other_targets=other_targets,
        within=within,
        repeats=_compute_mean_cell_count(np.arange(ratings.size), target) / _compute_mean_cell_count(cells, target),
    )


def _count_levels(codes: Ints) -> int:
    return int(codes.max()) + 1


def _compute_mean_cell_count(cells: Ints, target: Ints) -> float:
    """Return the harmonic mean over targets of the number of distinct `cells`."""
    target_of_cell = np.empty(_count_levels(cells), dtype=np.int64)
    target_of_cell[cells] = target
    return float(1 / np.mean(1 / np.bincount(target_of_cell)))
