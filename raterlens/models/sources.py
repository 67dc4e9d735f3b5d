"""Several sources of ratings in one model, each with separate random effects and a separate copy of the items."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse

from raterlens.arrays import Ints
from raterlens.data.effects import Effect, derive_effects
from raterlens.data.ratings import MISSING, Ratings
from raterlens.errors import InputError
from raterlens.language import _
from raterlens.models.layout import RatingLayout

MAX_SOURCE_COUNT = 5
MIN_SHARED_TARGETS = 8  # of two sources; with fewer, the prior dominates their correlation


@dataclass(frozen=True)
class RatingSource:
    name: str
    rows: Ints  # among all ratings
    ratings: Ratings
    targets: Ints  # indices of the source's targets among all targets
    effects: list[Effect]


def split_sources(ratings: Ratings, with_facets: bool = True) -> tuple[RatingSource, ...]:
    """Split `ratings` by source, largest first, since later sources' target effects are sampled given the first's.

    Raise InputError unless there are 2 to MAX_SOURCE_COUNT sources.
    """
    if ratings.source is None or not 2 <= ratings.source.size <= MAX_SOURCE_COUNT:
        raise InputError(
            _("Comparing sources needs a source column with 2 to {most} sources. These data have {count}.").format(
                most=MAX_SOURCE_COUNT, count=ratings.source.size if ratings.source else 0
            )
        )
    sources = []
    for code in np.argsort(-ratings.source.counts, kind="stable"):
        rows = np.flatnonzero(ratings.source.codes == code)
        source_ratings = ratings.subset(rows)
        targets = pd.Index(ratings.target.labels).get_indexer(pd.Index(source_ratings.target.labels))
        effects = derive_effects(source_ratings, None if with_facets else []).included
        sources.append(RatingSource(ratings.source.labels[code], rows, source_ratings, targets, effects))
    return tuple(sources)


def count_shared_targets(sources: Sequence[RatingSource]) -> dict[tuple[str, str], int]:
    return {(a.name, b.name): len(np.intersect1d(a.targets, b.targets)) for a, b in combinations(sources, 2)}


def require_shared_targets(sources: Sequence[RatingSource]) -> None:
    """Raise InputError if two sources share fewer than MIN_SHARED_TARGETS targets."""
    for (first, second), count in count_shared_targets(sources).items():
        if count < MIN_SHARED_TARGETS:
            raise InputError(
                _(
                    "The sources '{first}' and '{second}' share only {count} targets, and comparing them "
                    "needs at least {least}."
                ).format(first=first, second=second, count=count, least=MIN_SHARED_TARGETS)
            )


def build_joint_layout(ratings: Ratings, sources: Sequence[RatingSource]) -> RatingLayout:
    """Build the layout of all sources. Each source's target effect has a level for every target, rated or not."""
    item_count, start = len(ratings.items), np.cumsum([0, *(len(source.rows) for source in sources)])
    source_effects = [(g, effect) for g, source in enumerate(sources) for effect in source.effects]
    sizes = [ratings.target.size if effect.name == "target" else effect.size for _g, effect in source_effects]
    effect_start = np.cumsum([0, *sizes])
    level = np.full((len(source_effects), ratings.size), effect_start[-1])
    for index, (g, effect) in enumerate(source_effects):
        codes = sources[g].targets[effect.codes] if effect.name == "target" else effect.codes
        level[index, start[g] : start[g + 1]] = effect_start[index] + codes
    answers = np.full((ratings.size, len(sources) * item_count), MISSING, dtype=np.int8)
    for g, source in enumerate(sources):
        answers[start[g] : start[g + 1], g * item_count : (g + 1) * item_count] = source.ratings.answers
    return RatingLayout(
        answers=answers,
        threshold_counts=np.tile([len(item.scores) - 1 for item in ratings.items], len(sources)),
        rater=np.arange(ratings.size),
        has_rater=False,
        effect_names=tuple(effect.name for _g, effect in source_effects),
        effect_start=effect_start,
        level=level,
        row=np.concatenate([source.rows for source in sources]),
        covariates=np.empty((ratings.size, 0)),
        source_start=start,
        effect_source=np.array([g for g, _effect in source_effects]),
        selection_weights=sparse.csr_array((ratings.size, 0)),
        selection_centre=np.empty(0),
    )
