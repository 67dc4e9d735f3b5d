"""Choose the level of a categorical covariate that the others are compared with."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import pandas as pd

from raterlens.arrays import Floats, Ints
from raterlens.data.ratings import Covariate, Facet, Ratings
from raterlens.data.terms.level_words import rank_words
from raterlens.data.terms.term_order import has_certain_order, parse_term_start, sort_terms
from raterlens.errors import InputError
from raterlens.language import _

MIN_CONCORDANCE = 0.8  # the share of targets that must have two levels in the same order


def sort_levels(covariate: Covariate, ratings: Ratings | None = None) -> list[str]:
    """Return the levels with the earliest, or the usual reference, first.

    The sort keys are keywords such as "before", then names of terms and numbered names, then the terms and
    occasions of `ratings`, whose rows must be the covariate's. Ties keep the stored order.
    """
    levels, stated_order = covariate.levels, ratings.term_order if ratings else ()
    if len(set(map(rank_words, levels))) == len(levels):
        return sorted(levels, key=rank_words)
    order = None if has_certain_order(levels) or not ratings else _sort_levels_by_time(covariate, ratings)
    if not order and (has_certain_order(levels) or all(map(parse_term_start, levels))):
        order = sort_terms(levels, stated_order)
    return sorted(order or levels, key=rank_words)


def choose_references(
    covariates: Sequence[Covariate], chosen: Mapping[str, str], ratings: Ratings | None = None
) -> dict[str, str]:
    """Return the reference of each categorical covariate: that of `chosen`, else the first in order.

    Raises InputError if `chosen` names an unknown covariate or level.
    """
    levels = {covariate.name: covariate.levels for covariate in covariates}
    for name, level in chosen.items():
        require_levels(name, [level], levels.get(name, ()))
    return {
        covariate.name: chosen.get(covariate.name) or sort_levels(covariate, ratings)[0]
        for covariate in covariates
        if covariate.levels
    }


def require_levels(name: str, requested: Sequence[str], levels: Sequence[str]) -> None:
    """Raise `InputError` unless the covariate `name` is categorical and `levels` contains all of `requested`."""
    if not levels:
        raise InputError(_("A contrast needs '{name}' as a categorical covariate of the analysis.").format(name=name))
    if unknown := [level for level in requested if level not in levels]:
        raise InputError(
            _("The covariate '{name}' has no level '{level}'. It has: {levels}.").format(
                name=name, level=unknown[0], levels=", ".join(levels)
            )
        )


def apply_reference(covariate: Covariate, reference: str | None, ratings: Ratings | None = None) -> Covariate:
    """Recode `covariate` with `reference` as its first level and the others in order.

    Without `reference` the stored order is preserved, as in analyses whose options have no reference levels.
    """
    if reference is None:
        return covariate
    levels = sorted(sort_levels(covariate, ratings), key=lambda level: level != reference)
    codes = np.array([*map(levels.index, covariate.levels), np.nan])
    return Covariate(covariate.name, codes[np.nan_to_num(covariate.values, nan=-1).astype(int)], (*levels,))


def _sort_levels_by_time(covariate: Covariate, ratings: Ratings) -> list[str] | None:
    """Return the levels in chronological order, or None if neither the terms nor the occasions determine one."""
    target = ratings.target.codes
    timelines: list[tuple[Floats, Ints]] = []
    if ratings.term:
        terms = np.array([*map(ratings.terms_in_time_order.index, ratings.term.labels)], dtype=float)
        # Terms are the same for all targets, so they also order levels that no target has both of.
        timelines += [(terms[ratings.term.codes], groups) for groups in (target, np.zeros_like(target))]
    if ratings.occasion:
        timelines.append((_rank_occasions(ratings.occasion, ratings.target), target))
    for times, groups in timelines:
        cells = pd.Series(times).groupby([groups, covariate.values])
        first, last = (cells.agg(end).unstack().to_numpy(dtype=float) for end in ("min", "max"))
        # (group, level, other level); NaN where the group lacks either.
        gaps = first[:, None, :] - last[:, :, None]
        precedes = np.sum(gaps > 0, axis=0) > MIN_CONCORDANCE * np.sum(~np.isnan(gaps), axis=0)
        order = np.argsort(precedes.sum(axis=0), kind="stable")
        if len(order) == len(covariate.levels) and precedes[order[:-1], order[1:]].all():
            return [covariate.levels[index] for index in order]
    return None


def _rank_occasions(occasion: Facet, target: Facet) -> Floats:
    """Return, per rating, its occasion's rank among the target's; NaN where their labels state no order."""

    @cache
    def rank_labels(labels: frozenset[str]) -> dict[str, int]:
        order = sort_terms(labels) if has_certain_order(labels) else []
        return {label: rank for rank, label in enumerate(order)}

    labels = pd.Series(np.array(occasion.labels, dtype=object)[occasion.codes])
    return (
        labels.groupby(target.codes).transform(lambda group: group.map(rank_labels(frozenset(group)))).to_numpy(float)
    )
