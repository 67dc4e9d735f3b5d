"""The wording of class names, of the supported number of classes, and of why classes are not interpreted."""

from raterlens.comparison.class_support import ClassCountConclusion
from raterlens.language import _
from raterlens.messages import describe_message
from raterlens.models.specification import MODELS
from raterlens.presentation.wording.words import format_class_count
from raterlens.results.notes import ClassLabel, UninterpretedClasses


@describe_message.register
def describe_class_label(label: ClassLabel) -> str:
    name = {
        "all_raters": _("All raters"),
        "typical_raters": _("Typical raters"),
        "raters_without_clear_style": _("Raters without a clear style"),
        "lenient_raters": _("Lenient raters"),
        "harsh_raters": _("Harsh raters"),
        "extreme_responders": _("Extreme responders"),
        "lenient_extreme_responders": _("Lenient extreme responders"),
        "harsh_extreme_responders": _("Harsh extreme responders"),
        "moderate_responders": _("Moderate responders"),
        "lenient_moderate_responders": _("Lenient moderate responders"),
        "harsh_moderate_responders": _("Harsh moderate responders"),
        "midpoint_responders": _("Midpoint responders"),
        "lenient_midpoint_responders": _("Lenient midpoint responders"),
        "harsh_midpoint_responders": _("Harsh midpoint responders"),
        "extreme_midpoint_responders": _("End-or-midpoint responders"),
        "lenient_extreme_midpoint_responders": _("Lenient end-or-midpoint responders"),
        "harsh_extreme_midpoint_responders": _("Harsh end-or-midpoint responders"),
        "full_range_responders": _("Full-range responders"),
        "lenient_full_range_responders": _("Lenient full-range responders"),
        "harsh_full_range_responders": _("Harsh full-range responders"),
        "decided_responders": _("Decided responders"),
        "lenient_decided_responders": _("Lenient decided responders"),
        "harsh_decided_responders": _("Harsh decided responders"),
        "uninterpreted_class": _("Not interpreted"),
        "empty_class": _("Empty class"),
        "numbered_class": _("Class {number}"),
    }[label.code].format(number=label.number)
    qualifiers = {
        "more_ends": _("more at the ends"),
        "fewer_ends": _("less at the ends"),
        "more_lenient": _("kinder"),
        "harsher": _("harsher"),
        "more_middle": _("more in the middle"),
        "fewer_middle": _("less in the middle"),
        "varied_leniency": _("more varied in leniency"),
        "uniform_leniency": _("more alike in leniency"),
        "larger_share": _("larger estimated share"),
        "medium_share": _("medium estimated share"),
        "smaller_share": _("smaller estimated share"),
    }
    return f"{name} ({qualifiers[label.qualifier]})" if label.qualifier else name


@describe_message.register
def describe_class_count(message: ClassCountConclusion) -> str:
    return {
        "class_count_exact": _("The data support {classes} of raters."),
        "class_count_undecided": _("The data support {classes} of raters, and cannot tell whether there are more."),
        "class_count_at_least": _("The data support at least {classes} of raters."),
        "class_count_at_most": _("The data support at most {classes} of raters."),
        "class_count_unknown": _("This analysis cannot tell how many classes of raters there are."),
    }[message.code].format(classes=format_class_count(message.class_count))


@describe_message.register
def describe_uninterpreted_classes(message: UninterpretedClasses) -> str:
    reason = {
        "classes_of_unusable_fit": _("The classes of this model are not interpreted, because it has not converged."),
        "classes_not_compared": _("The classes of this model are not interpreted until the models are compared."),
        "fewer_classes_suffice": _(
            "This model's scores can be used. Its classes are not interpreted, because a model with fewer classes "
            "predicts as well."
        ),
        "another_model_predicts_better": _(
            "This model's scores can be used. Its classes are not interpreted, because another model predicts better."
        ),
        "classes_overlap": _(
            "This model's scores can be used. Its classes are not interpreted, because the data can hardly tell one "
            "of them from another."
        ),
        "classes_not_converged": _(
            "This model's scores can be used. Its classes are not interpreted, because the sampler's chains agree "
            "on the scores but not closely enough on the classes."
        ),
    }[message.code]
    if message.alternative not in MODELS:
        return reason
    pointer = _("See {model}, which has {classes}.")
    classes = format_class_count(MODELS[message.alternative].class_count)
    return f"{reason} {pointer.format(model=message.alternative, classes=classes)}"
