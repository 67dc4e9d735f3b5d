"""Decision studies: reliability and agreement of a planned, balanced design."""

import math
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from raterlens.arrays import Floats
from raterlens.data.ratings import Ratings
from raterlens.estimates import Estimate
from raterlens.reliability.facets import FacetCounts, count_facets
from raterlens.scoring.variance_roles import Coefficients, VarianceRole, compute_coefficients, get_variance_role

MAX_FACET_COUNT = 100_000


class Plan(BaseModel):
    """A planned design. Omitted fields and counts default to their values in the data."""

    model_config = ConfigDict(extra="forbid")

    counts: dict[str, Annotated[float, Field(ge=1, le=MAX_FACET_COUNT)]] = Field(
        {}, description="By facet, or 'item'. Raters are counted per course and occasion."
    )
    nested: list[str] | None = Field(None, description="The facets of which each target has its own levels.")
    fixed: list[str] | None = Field(None, description="The facets whose levels are all the levels of interest.")

    def with_counts(self, counts: Mapping[str, float]) -> "Plan":
        """Return a copy in which `counts` override the planned counts."""
        return self.model_copy(update={"counts": self.counts | dict(counts)})


class DStudyPrediction(BaseModel):
    """The reliability and agreement that are predicted for a design."""

    counts: dict[str, float]
    nested: list[str]
    reliability: Estimate
    agreement: Estimate


class VarianceComponent(BaseModel):
    """Draws of one variance component, with the facets over which it varies."""

    name: str
    facets: list[str]  # "rating" denotes all facets except the item, including repeated ratings
    variance: list[float]  # draws


class DStudy(FacetCounts):
    """Stored draws of the variance components, from which any plan is evaluated without a refit."""

    format_version: Literal[1] = 1
    interval: float = 0.9
    components: list[VarianceComponent]  # for a fitted model, the target's is first
    fixed: list[str]
    item_counts: list[float] = Field([], description="The item counts of `item_error`; empty if classical.")
    item_error: list[list[float]] = Field([], description="The item error variance, by item count and draw.")

    @classmethod
    def from_design(
        cls,
        ratings: Ratings,
        components: list[VarianceComponent],
        fixed: Iterable[str],
        supported: Collection[str],
        corrected: bool = True,
    ) -> "DStudy":
        """Combine `components` with the facet counts of `ratings`; see `count_facets` for the last two parameters."""
        facet_counts = count_facets(ratings, {component.name for component in components}, supported, corrected)
        return cls(components=components, fixed=list(fixed), **facet_counts.model_dump())

    def predict(self, plan: Plan) -> DStudyPrediction:
        """Predict reliability and agreement for a planned design.

        Parameters
        ----------
        plan
            The counts, nesting and fixed facets that differ from the data.

        Returns
        -------
        DStudyPrediction
            Posterior summaries of both coefficients, with the counts and nesting that were used.

        Raises
        ------
        InputError
            If `plan` names a facet that the data lack, or that cannot be planned or fixed.
        """
        counts = self.counts | plan.counts
        reliability, agreement = (
            Estimate.from_draws(draws, self.interval) for draws in self.compute_coefficients(plan, counts)
        )
        nested = self.nested if plan.nested is None else plan.nested
        return DStudyPrediction(counts=counts, nested=nested, reliability=reliability, agreement=agreement)

    def curve(self, facet: str, plan: Plan) -> list[DStudyPrediction]:
        """Predict the coefficients over a range of counts of one facet.

        Parameters
        ----------
        facet
            The facet whose count varies, from 1 to about three times the planned count.
        plan
            The rest of the design.

        Returns
        -------
        list of DStudyPrediction
            Up to 40 predictions at geometrically spaced integer counts.

        Raises
        ------
        InputError
            If `facet`, or a facet in `plan`, cannot be planned.
        """
        self.require_facets([facet])
        max_count = np.clip(3 * (self.counts | plan.counts)[facet], 8, MAX_FACET_COUNT)
        return [
            self.predict(plan.with_counts({facet: count}))
            for count in np.unique(np.round(np.geomspace(1, max_count, 40)))
        ]

    def compute_coefficients(self, plan: Plan, counts: Mapping[str, float | Floats]) -> Coefficients:
        """Return the coefficients by draw, dividing each component by the `counts` of its facets.

        A count may be an array of shape (design, 1); the coefficients then have shape (design, draw).
        """
        nested = self.nested if plan.nested is None else plan.nested
        fixed = set(self.fixed if plan.fixed is None else plan.fixed)
        self.require_facets([*plan.counts, *{*nested, *(plan.fixed or [])}.difference(self.held)])
        self.require_fixable_facets(fixed)
        counts = self.add_held_counts(counts)
        item_error = self._interpolate_item_error(counts["item"]) if self.item_counts else 0.0
        parts: list[tuple[VarianceRole, Floats]] = []
        for component, variance in zip(self.components, self._variances, strict=True):
            facets = set(component.facets)
            facets |= {outer for facet in facets for outer in self.within.get(facet, [])}
            facets |= {"target"} if facets.intersection(nested) - fixed else set()
            divisor = math.prod(counts[facet] for facet in facets if facet in counts and component.name != "target")
            if "rating" in facets:
                divisor = self.count_ratings(counts) * (counts["item"] if "item" in facets else 1)
            role = get_variance_role(component.name, facets, fixed)
            if role == "relative" and self.other_targets.get(component.name):
                # A level's effect is also estimated from other targets, so only its posterior variance is error.
                noise = sum(self._variances) - variance - self._variances[0] + item_error
                variance = variance * noise / (noise + variance * self.other_targets[component.name])
            parts.append((role, variance / divisor))
        return compute_coefficients([*parts, ("relative", np.asarray(item_error / self.count_ratings(counts)))])

    @cached_property
    def _variances(self) -> list[Floats]:
        return [np.array(component.variance) for component in self.components]

    def _interpolate_item_error(self, item_count: float | Floats) -> Floats:
        """Return the item error variance by draw for `item_count` items, which are assumed to be similar.

        Error times item count is nearly constant, so that product is interpolated in the log of the count.
        """
        knots = np.array(self.item_counts)
        weights = [np.interp(np.log(item_count), np.log(knots), one_hot) for one_hot in np.eye(len(knots))]
        per_item = np.array(self.item_error) * knots[:, None]
        return np.asarray(sum(weight * row for weight, row in zip(weights, per_item, strict=True)) / item_count)
