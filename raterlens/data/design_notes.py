"""The findings of the design check, as typed codes with parameters."""

from typing import Literal

from raterlens.messages import Message


class DesignNote(Message):
    """A finding without parameters."""

    code: Literal[
        "single_target",
        "single_rating_per_target",
        "constant_answers",
        "unlinked_terms",
        "no_rater_column",
        "unlinked_raters",
        "rater_effect_omitted",
        "scale_has_one_item",
    ]


class DesignCountNote(Message):
    """A finding with a count: of groups of targets, of ratings, of connected components, or of raters."""

    code: Literal["unlinked_targets", "repeated_ratings", "disconnected_raters", "few_raters_for_loo"]
    count: int


class EffectExclusion(Message):
    """The reason why the data cannot identify an effect's variance."""

    code: Literal["single_level", "no_repeats", "few_repeats", "same_grouping", "similar_grouping"]
    confounded_with: str | None = None  # the included effect with the same or a similar grouping


class ExcludedEffectNote(Message):
    code: Literal["effect_excluded"] = "effect_excluded"
    effect: str
    reason: EffectExclusion


class FewLevelsNote(Message):
    code: Literal["effect_has_few_levels"] = "effect_has_few_levels"
    effect: str
    level_count: int


class SingleRatingsNote(Message):
    code: Literal["targets_with_single_rating"] = "targets_with_single_rating"
    count: int
    target_count: int


class ItemNote(Message):
    code: Literal["constant_item", "opposed_item"]
    item: str


class UnusedCategoriesNote(Message):
    code: Literal["unused_categories"] = "unused_categories"
    item: str
    unused_count: int
    category_count: int


class StraightliningNote(Message):
    code: Literal["straightlining"] = "straightlining"
    share: float  # of the ratings that have the same answer to every item


class MixtureOmissionNote(Message):
    code: Literal["mixture_omits_effects"] = "mixture_omits_effects"
    effects: list[str]
