"""The wording of the design check's findings."""

from raterlens.data import design_notes as notes
from raterlens.data.problems import translate_role
from raterlens.language import _
from raterlens.messages import describe_message
from raterlens.number_formats import format_number, format_percent


@describe_message.register
def describe_design_note(note: notes.DesignNote) -> str:
    return {
        "single_target": _(
            "No model can be fitted: there is only one target, and scores are relative to other targets."
        ),
        "single_rating_per_target": _(
            "No model can be fitted: every target has a single rating, "
            "so a target cannot be told from the rater's view of it."
        ),
        "constant_answers": _("No model can be fitted: every item has the same answer in all ratings."),
        "unlinked_terms": _("Some terms have no item in common, so a change between them means nothing."),
        "no_rater_column": _("The ratings name no rater, so leniency cannot be corrected."),
        "unlinked_raters": _("No rater can be compared with another, so leniency cannot be corrected."),
        "rater_effect_omitted": _("The chosen terms leave out the rater, so GT-IRT does not correct leniency."),
        "scale_has_one_item": _("With one item, a rater's own view of a target cannot be told from the item's error."),
    }[note.code]


@describe_message.register
def describe_count_note(note: notes.DesignCountNote) -> str:
    return {
        "unlinked_targets": _(
            "No model can be fitted: the targets form {count} groups without an item in common, so "
            "neither their scores nor their raw means can be compared. If several columns hold the same "
            "question, give them the same header. Otherwise give each group's items a scale of their own."
        ),
        "repeated_ratings": _("Repeated ratings of a target by the same rater: {count}. All of them are kept."),
        "disconnected_raters": _(
            "Raters and targets form {count} groups with no rating between them. "
            "Comparisons across groups assume that their raters are equally lenient on average."
        ),
        "few_raters_for_loo": _("With only {count} raters, models are compared by leaving out single ratings."),
    }[note.code].format(count=format_number(note.count))


@describe_message.register
def describe_exclusion(reason: notes.EffectExclusion) -> str:
    return {
        "single_level": _("it has a single level"),
        "no_repeats": _("each of its levels has a single rating, so it is part of the residual"),
        "few_repeats": _("hardly any of its levels is rated twice, so it is part of the residual"),
        "same_grouping": _("it groups the ratings just as {term} does, so it is part of that effect"),
        "similar_grouping": _("it groups the ratings almost as {term} does, so it is part of that effect"),
    }[reason.code].format(term=reason.confounded_with and translate_role(reason.confounded_with))


@describe_message.register
def describe_excluded_effect(note: notes.ExcludedEffectNote) -> str:
    text = _("The model has no effect for {term}: {reason}.")
    return text.format(term=translate_role(note.effect), reason=note.reason)


@describe_message.register
def describe_few_levels(note: notes.FewLevelsNote) -> str:
    if note.effect == "target":
        template = _(
            "With only {count} targets, the variance between targets rests mostly on the prior, "
            "and so do reliability and the D-study. Comparisons between the targets still hold."
        )
    else:
        template = _("With only {count} levels of {term}, its variance rests mostly on the prior.")
    return template.format(count=note.level_count, term=translate_role(note.effect))


@describe_message.register
def describe_single_ratings(note: notes.SingleRatingsNote) -> str:
    return _("Targets with a single rating: {count} of {total}.").format(
        count=format_number(note.count), total=format_number(note.target_count)
    )


@describe_message.register
def describe_item_note(note: notes.ItemNote) -> str:
    return {
        "constant_item": _("Item {item} has the same answer in all ratings, so it tells no targets apart."),
        "opposed_item": _("Item {item} runs against the other items. Reverse it, or leave it out of the scale."),
    }[note.code].format(item=note.item)


@describe_message.register
def describe_unused_categories(note: notes.UnusedCategoriesNote) -> str:
    return _("Item {item}: nobody chose {unused} of its {offered} categories.").format(
        item=note.item, unused=note.unused_count, offered=note.category_count
    )


@describe_message.register
def describe_straightlining(note: notes.StraightliningNote) -> str:
    return _(
        "{share} of the ratings give the same answer to every item. The models take that "
        "for many agreeing answers, so more items will help less than they predict."
    ).format(share=format_percent(note.share))


@describe_message.register
def describe_mixture_omission(note: notes.MixtureOmissionNote) -> str:
    return _(
        "Mix-CC-IRT leaves out the effects of {terms}. If these matter, its scores are off and its "
        "intervals too narrow; the GT-IRT models include them."
    ).format(terms=", ".join(map(translate_role, note.effects)))
