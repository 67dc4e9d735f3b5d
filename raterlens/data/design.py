"""The design of a set of ratings: its kind, its effects, the applicable models, and its limitations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from raterlens.arrays import Ints
from raterlens.data.answers.reverse_coded_items import MAX_SAMPLE_SIZE, find_negatively_correlated_groups
from raterlens.data.design_notes import (
    DesignCountNote,
    DesignNote,
    EffectExclusion,
    ExcludedEffectNote,
    FewLevelsNote,
    ItemNote,
    MixtureOmissionNote,
    SingleRatingsNote,
    StraightliningNote,
    UnusedCategoriesNote,
)
from raterlens.data.effects import (
    FIXED_FACETS,
    Effect,
    EffectSelection,
    compute_joint_codes,
    derive_effects,
    derive_mixture_effects,
    get_design_facets,
    has_linked_raters,
)
from raterlens.data.notes import Note
from raterlens.data.ratings import MISSING, Facet, Ratings
from raterlens.messages import Message

# With fewer raters, leaving one out changes the posterior too much, and classes have too few members.
MIN_RATER_COUNT = 50
LOW_LEVEL_COUNT = 3
# An answer sheet in the wrong section of a form must not link two groups of targets.
MIN_LINKING_ANSWERS = 3
MIN_CORRELATION_RATING_COUNT = 5  # for the correlations that identify a reverse-coded item
RECOMMENDED_MIXTURE_MODELS = tuple(f"mix-{family}-{count}" for family in ("grm", "gpcm") for count in (1, 2, 3))
RECOMMENDED_GT_MODELS = ("gt-gpcm", "gt-grm")
EQUAL_LOADINGS_MODEL = "gt-pcm"  # identical to gt-gpcm if there is one item

DesignKind = Literal["anonymous", "linked", "observation"]
EffectFacets = dict[str, list[str]]  # the sorted `Effect.facets` by `Effect.name`, in ascending order of level count


@dataclass(frozen=True)
class Design:
    """The result of the design check."""

    kind: DesignKind
    notes: list[Note]
    recommended_models: tuple[str, ...]  # all of the same kind of model
    terms: tuple[str, ...]  # the names of the GT-IRT effects


class RatingDesign(BaseModel):
    """The design properties that an analysis derives from the structure of its ratings.

    It holds no arrays, and it is stored once with the analysis and read by every step.
    """

    model_config = ConfigDict(frozen=True)

    kind: DesignKind
    recommended_models: tuple[str, ...]
    effects: EffectFacets  # of GT-IRT: the requested effects that the data support
    exclusions: dict[str, EffectExclusion]  # the other requested effects
    supported_effects: EffectFacets  # the default GT-IRT effects: all that the data support
    mixture_effects: EffectFacets
    has_common_items: bool
    unfittable_reason: Message | None  # why no model can be fitted; also the first of `notes`
    notes: list[Message]

    @property
    def mixture_omission(self) -> Message | None:
        """The note on supported effects that Mix-CC-IRT lacks, if there are any."""
        omitted = [name for name in self.supported_effects if name not in self.mixture_effects]
        return MixtureOmissionNote(effects=omitted) if omitted else None

    @staticmethod
    def build_effects(ratings: Ratings, effects: EffectFacets) -> list[Effect]:
        """Return `effects` with the level code of each rating."""
        return [
            Effect(name, compute_joint_codes(ratings.facets[role].codes for role in name.split(":")), frozenset(facets))
            for name, facets in effects.items()
        ]

    def describe_notes(self) -> list[Note]:
        return [Note.from_callable(note.__str__) for note in self.notes]

    def describe_exclusions(self) -> dict[str, Note]:
        return {name: Note.from_callable(reason.__str__) for name, reason in self.exclusions.items()}


def check_design(ratings: Ratings, terms: Sequence[str] | None = None) -> Design:
    """Check what the design of `ratings` supports.

    Parameters
    ----------
    ratings
        The ratings of one scale.
    terms
        Names of the requested GT-IRT effects, such as "target:rater". By default, all that the data support.

    Returns
    -------
    Design
        The kind of design, notes in the current language, the recommended models and GT-IRT's effects.

    Raises
    ------
    InputError
        If one of `terms` names a facet that `ratings` lack.
    """
    design = derive_design(ratings, terms)
    return Design(design.kind, design.describe_notes(), design.recommended_models, tuple(design.effects))


def derive_design(ratings: Ratings, requested_effects: Sequence[str] | None = None) -> RatingDesign:
    """Derive the design of `ratings`, with the parameters and errors of `check_design`."""
    ratings = ratings.select_scored()
    supported = derive_effects(ratings)
    selection = supported if requested_effects is None else derive_effects(ratings, requested_effects)
    kind: DesignKind = "anonymous"
    if has_linked_raters(ratings):
        kind = "linked" if ratings.occasion is None and meets_min_linked_rater_count(ratings) else "observation"
    # Without linked raters, classes of single answer sheets barely improve the scores and take far longer to fit.
    # Mixtures have no source effect, without which a target's mix of sources would bias its score.
    if kind == "linked" and not (ratings.source and ratings.source.size > 1):
        recommended_models = RECOMMENDED_MIXTURE_MODELS
    else:
        recommended_models = RECOMMENDED_GT_MODELS + (EQUAL_LOADINGS_MODEL,) * (len(ratings.items) > 1)
    target_group_count = _count_unlinked_groups(ratings, ratings.target)
    unfittable_reason = _find_unfittable_reason(ratings, target_group_count)
    notes = [unfittable_reason] if unfittable_reason else []
    if ratings.term and _count_unlinked_groups(ratings, ratings.term) > 1:
        notes.append(DesignNote(code="unlinked_terms"))
    notes += _check_raters(ratings)
    if target_group_count == 1:  # otherwise notes on the effects would imply that targets are comparable
        notes += _check_effects(ratings, selection, is_requested=requested_effects is not None)
    return RatingDesign(
        kind=kind,
        recommended_models=recommended_models,
        effects=_get_facets_by_effect(selection),
        exclusions=selection.exclusions,
        supported_effects=_get_facets_by_effect(supported),
        mixture_effects=_get_facets_by_effect(derive_mixture_effects(ratings)),
        has_common_items=target_group_count == 1,
        unfittable_reason=unfittable_reason,
        notes=[*notes, *_check_items(ratings)],
    )


def has_common_items(ratings: Ratings) -> bool:
    """Return whether items link all targets, directly or through other targets, so that they are comparable."""
    scored = ratings.select_scored()
    return _count_unlinked_groups(scored, scored.target) == 1


def meets_min_linked_rater_count(ratings: Ratings) -> bool:
    """Return whether the linked raters number at least `MIN_RATER_COUNT` and half the number of targets.

    PSIS cannot leave out a rater who determines the scores of many targets.
    """
    min_count = max(MIN_RATER_COUNT, ratings.target.size / 2)
    return ratings.rater is not None and ratings.rater.size >= min_count and has_linked_raters(ratings)


def _get_facets_by_effect(selection: EffectSelection) -> EffectFacets:
    return {effect.name: sorted(effect.facets) for effect in selection.included}


def _count_unlinked_groups(ratings: Ratings, facet: Facet) -> int:
    """Return the number of groups of `facet`'s levels between which no item is shared."""
    is_answered = ratings.answers != MISSING
    if is_answered.all(axis=0).any():
        return 1
    counts = np.column_stack([np.bincount(facet.codes[rows], minlength=facet.size) for rows in is_answered.T])
    return _count_components(*np.nonzero(counts >= np.clip(counts.max(axis=1, keepdims=True), 1, MIN_LINKING_ANSWERS)))


def _count_components(left: Ints, right: Ints) -> int:
    """Count the connected components of the bipartite graph with edges (left, right), ignoring isolated nodes."""
    offset = left.max() + 1
    size = offset + right.max() + 1
    edges = sparse.coo_array((np.ones(len(left)), (left, offset + right)), shape=(size, size))
    return len(np.unique(connected_components(edges)[1][left]))


def _count_used_categories(answers: Ints) -> int:
    return int(np.count_nonzero(np.bincount(answers + 1)[1:]))


def _find_unfittable_reason(ratings: Ratings, target_group_count: int) -> Message | None:
    if ratings.target.size < 2:
        return DesignNote(code="single_target")
    if ratings.target.size == ratings.size:
        return DesignNote(code="single_rating_per_target")
    if all(_count_used_categories(answers) < 2 for answers in ratings.answers.T):
        return DesignNote(code="constant_answers")
    return DesignCountNote(code="unlinked_targets", count=target_group_count) if target_group_count > 1 else None


def _check_raters(ratings: Ratings) -> Iterator[Message]:
    if ratings.rater is None or not has_linked_raters(ratings):
        yield DesignNote(code="unlinked_raters" if ratings.rater else "no_rater_column")
        return
    cell_count = int(compute_joint_codes(facet.codes for facet in get_design_facets(ratings).values()).max()) + 1
    if cell_count < ratings.size:
        yield DesignCountNote(code="repeated_ratings", count=ratings.size - cell_count)
    if (group_count := _count_components(ratings.target.codes, ratings.rater.codes)) > 1:
        yield DesignCountNote(code="disconnected_raters", count=group_count)
    if not meets_min_linked_rater_count(ratings):
        yield DesignCountNote(code="few_raters_for_loo", count=ratings.rater.size)


def _check_effects(ratings: Ratings, selection: EffectSelection, is_requested: bool) -> Iterator[Message]:
    for name, exclusion in selection.exclusions.items():
        # Of the default candidates only main effects are reported, and `_check_raters` covers the rater's.
        if is_requested or (":" not in name and name != "rater"):
            yield ExcludedEffectNote(effect=name, reason=exclusion)
    if "rater" not in _get_facets_by_effect(selection) and has_linked_raters(ratings):
        yield DesignNote(code="rater_effect_omitted")
    for effect in selection.included:
        if effect.size <= LOW_LEVEL_COUNT and not effect.facets <= FIXED_FACETS:
            yield FewLevelsNote(effect=effect.name, level_count=effect.size)
    if single_count := int(np.sum(ratings.target.counts == 1)):
        yield SingleRatingsNote(count=single_count, target_count=ratings.target.size)


def _check_items(ratings: Ratings) -> Iterator[Message]:
    if len(ratings.items) == 1:
        yield DesignNote(code="scale_has_one_item")
    for item, answers in zip(ratings.items, ratings.answers.T, strict=True):
        used_count, category_count = _count_used_categories(answers), len(item.scores)
        if used_count < min(2, category_count):
            yield ItemNote(code="constant_item", item=item.name)
        elif unused_count := category_count - used_count:
            yield UnusedCategoriesNote(item=item.name, unused_count=unused_count, category_count=category_count)
    # A sample of the rows suffices for the items' directions and for the proportion of straightlining.
    sample = np.ma.masked_less(ratings.answers[:: max(ratings.size // MAX_SAMPLE_SIZE, 1)], 0)
    # The import raises a question for significant cases, so these are confirmed or based on few ratings.
    if item_groups := find_negatively_correlated_groups(
        np.ma.filled(sample.astype(float), np.nan), MIN_CORRELATION_RATING_COUNT
    ):
        for index in item_groups.reverse_coded:
            yield ItemNote(code="opposed_item", item=ratings.items[index].name)
    if len(ratings.items) >= 4:
        share = float(np.mean((sample.min(axis=1) == sample.max(axis=1)) & (sample.count(axis=1) >= 4)))
        if share >= 0.25:  # about 0.1 is expected for a short, consistent scale without straightlining
            yield StraightliningNote(share=share)
