"""The effects of a design: the groupings of the ratings whose variance the data can identify."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse

from raterlens.arrays import Ints
from raterlens.data.design_notes import EffectExclusion
from raterlens.data.problems import quote_text
from raterlens.data.ratings import Facet, Ratings
from raterlens.errors import InputError
from raterlens.language import _

FACETS = ("target", "rater", "occasion", "course", "term", "source")
# Scores do not generalise over all possible terms or sources, and two or three levels could not identify a population
# variance.
FIXED_FACETS = {"term", "source"}
# The facets that describe what was rated, as opposed to who rated it. `which_courses` holds their effects.
SUBJECT_FACETS = ("course", "term", "occasion")
MIXTURE_EFFECTS = ("rater", "course", "term", "target:term", "course:term")  # of Mix-CC-IRT, besides the target's
# An effect must differ from every other effect, and from the residual, in at least this many levels. Otherwise
# a few irregular rows would introduce a variance that only the prior determines.
MIN_CONTRAST_COUNT = 5
MIN_REPEATED_SHARE = 0.02  # of the ratings


@dataclass(frozen=True)
class Effect:
    """A random effect: a main effect or an interaction of facets."""

    name: str  # facets joined by colons, such as "target:rater"
    codes: Ints  # the level of each rating
    # The facets in `name` and those that the effect is nested in, except those that targets are nested in.
    facets: frozenset[str]

    @property
    def size(self) -> int:
        return int(self.codes.max()) + 1


@dataclass(frozen=True)
class EffectSelection:
    """The candidate effects, split by whether the data identify them."""

    included: list[Effect]  # in ascending order of level count, without the residual
    exclusions: dict[str, EffectExclusion]  # by name


def derive_effects(ratings: Ratings, requested: Sequence[str] | None = None) -> EffectSelection:
    """Select the `requested` effects that the data identify; by default, from all facets and interactions."""
    facets = get_design_facets(ratings)
    included, exclusions = [_build_target_effect(ratings)], {}
    if requested is None:
        candidates = [names for size in range(1, len(facets) + 1) for names in combinations(facets, size)]
    else:
        candidates = [_parse_effect_name(facets, name) for name in requested]
    residual_groupings: list[set[str]] = []
    for names in sorted(candidates, key=len):
        name = ":".join(names)
        # A refinement of a grouping that is confounded with the residual is too, so it is checked only on request.
        is_residual = requested is None and any(grouping < set(names) for grouping in residual_groupings)
        if is_residual or any(effect.name == name for effect in included):
            continue
        codes = compute_joint_codes(facets[facet].codes for facet in names)
        if exclusion := _find_exclusion(codes, included):
            exclusions[name] = exclusion
            residual_groupings += [set(names)] if _find_residual_confounding(codes) else []
        else:
            included.append(Effect(name, codes, _find_effect_facets(facets, names, codes)))
    return EffectSelection(sorted(included, key=lambda effect: effect.size), exclusions)


def derive_mixture_effects(ratings: Ratings) -> EffectSelection:
    """Select those of `MIXTURE_EFFECTS` that the data identify."""
    return derive_effects(ratings, filter_available_effects(ratings, MIXTURE_EFFECTS))


def filter_available_effects(ratings: Ratings, names: Iterable[str]) -> list[str]:
    """Return those of the effect `names` whose facets `ratings` all have."""
    return [name for name in names if set(name.split(":")) <= ratings.facets.keys()]


def has_linked_raters(ratings: Ratings) -> bool:
    """Return whether there is a rater facet that is confounded with neither the residual nor the targets."""
    return ratings.rater is not None and not _find_exclusion(ratings.rater.codes, [_build_target_effect(ratings)])


def get_design_facets(ratings: Ratings) -> dict[str, Facet]:
    """Return the facets of `ratings` that can have effects, in the order of FACETS."""
    return {name: ratings.facets[name] for name in FACETS if name in ratings.facets}


def compute_joint_codes(groupings: Iterable[Ints]) -> Ints:
    """Return one code per row for its combination of the codes in `groupings`."""
    first, *others = groupings
    codes = first.astype(np.int64)
    for other in others:
        codes = pd.factorize(codes * (int(other.max()) + 1) + other, sort=True)[0]
    return codes


def is_nested(inner: Ints, outer: Ints) -> bool:
    """Return whether each level of `inner` lies within one level of `outer`."""
    parent = np.empty(inner.max() + 1, dtype=np.int64)
    parent[inner] = outer
    return bool(np.array_equal(parent[inner], outer))


def compute_targets_per_level(facet: Ints, target: Ints) -> float:
    """Return the number of targets per level of `facet`, averaged over ratings: 1 if it is nested in targets."""
    pairs = sparse.csr_array((np.ones(len(facet)), (facet, target)))
    return float(np.diff(pairs.indptr)[facet].mean())


def _build_target_effect(ratings: Ratings) -> Effect:
    return Effect("target", compute_joint_codes([ratings.target.codes]), frozenset({"target"}))


def _parse_effect_name(facets: dict[str, Facet], name: str) -> tuple[str, ...]:
    parts = {part.strip() for part in name.split(":")}
    if parts == {"residual"}:
        return ("target",)  # the target effect and the residual are always in the model
    if unknown := sorted(parts - set(facets)):
        raise InputError(
            _("The term {effect} needs a column for {facet}. These data have {facets}.").format(
                effect=quote_text(name), facet=quote_text(unknown[0]), facets=", ".join(facets)
            )
        )
    return tuple(facet for facet in facets if facet in parts)


def _find_effect_facets(facets: dict[str, Facet], names: Sequence[str], codes: Ints) -> frozenset[str]:
    target = facets["target"].codes
    enclosing = set(names) | {
        name
        for name, facet in facets.items()
        if is_nested(codes, facet.codes) and (name == "target" or not is_nested(target, facet.codes))
    }
    # Courses count as nested in targets even if a few of them are co-taught.
    if "target" not in enclosing and compute_targets_per_level(codes, target) < 1.5:
        enclosing.add("target")
    return frozenset(enclosing)


def _find_exclusion(codes: Ints, included: list[Effect]) -> EffectExclusion | None:
    level_count = int(codes.max()) + 1
    if level_count == 1:
        return EffectExclusion(code="single_level")
    if exclusion := _find_residual_confounding(codes):
        return exclusion
    for other in included:
        smaller_count = min(level_count, other.size)
        margin = min(MIN_CONTRAST_COUNT, smaller_count)
        if abs(level_count - other.size) < margin:  # a cheap necessary condition for the next test
            contrast_count = compute_joint_codes([codes, other.codes]).max() + 1 - smaller_count
            if contrast_count < margin:
                return EffectExclusion(
                    code="similar_grouping" if contrast_count else "same_grouping", confounded_with=other.name
                )
    return None


def _find_residual_confounding(codes: Ints) -> EffectExclusion | None:
    level_count, rating_count = int(codes.max()) + 1, len(codes)
    if level_count == rating_count:
        return EffectExclusion(code="no_repeats")
    if rating_count - level_count < min(max(MIN_CONTRAST_COUNT, MIN_REPEATED_SHARE * rating_count), level_count):
        return EffectExclusion(code="few_repeats")
    return None
