"""Inference of the direction of numbered answers from their labels, e.g. 1 = "Strongly agree"."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from raterlens.data.answers.item_answers import ItemAnswers
from raterlens.data.answers.label_sets import LabelSet, build_code_order_problem, build_label_sets
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.problems import Choice, ImportLog, ImportProblem, format_list, format_option, quote_text
from raterlens.data.questions import build_question
from raterlens.language import _


@dataclass(frozen=True)
class ItemDirections:
    """The item directions that result from the mapping and the labels."""

    low_is_best: bool
    reversed_items: frozenset[str]
    labelled_best: Literal["lowest", "highest"] | None = None  # set if labels determine or confirm `low_is_best`


def resolve_directions(items: Sequence[ItemAnswers], mapping: Mapping, log: ImportLog) -> ItemDirections:
    """Combine `mapping.low_is_best` and `mapping.reverse` with the labels, applying a shared reversal only once.

    Labels determine which endpoint means agreement, not whether the statement is favourable. `reverse` therefore
    still marks a negatively worded item among items whose labels all have the same direction.
    """
    label_sets = [] if mapping.ignore_label_order else build_label_sets(items)
    log.problems += [
        build_code_order_problem(label_set, items, mapping) for label_set in label_sets if label_set.has_irregular_codes
    ]
    ascending, descending = (
        [item.name for label_set in label_sets if label_set.direction == direction for item in label_set.items]
        for direction in (1, -1)
    )
    stated = {*mapping.reverse, *mapping.keep_direction}
    low_is_best, reversed_by_labels = mapping.low_is_best, set[str]()
    if descending and (ascending or mapping.labels):
        low_is_best |= len(descending) > len(ascending) and not stated & {*descending} and not mapping.labels
        reversed_by_labels = {*(ascending if low_is_best else descending)} - stated
    elif ascending or descending:
        example = next(label_set for label_set in label_sets if label_set.direction)
        is_all_reversed = all(item.name in mapping.reverse for item in items)
        if descending and not low_is_best and not stated >= {*descending}:
            low_is_best = True
            if 2 * len(descending) < len(items):
                log.problems.append(_build_unlabelled_items_problem(example, descending, mapping))
        elif _contradicts_labels(example, ascending or descending, is_all_reversed, mapping):
            log.problems.append(_build_contradiction_problem(example, is_all_reversed, mapping))
    elif not (low_is_best or any(label_set.has_irregular_codes for label_set in label_sets)):
        unknown = (label_set for label_set in label_sets if any(item.name not in stated for item in label_set.items))
        log.problems += [_build_scale_polarity_problem(label_set) for label_set in unknown if label_set.has_end_labels][
            :1
        ]
    _warn_inferred_directions(label_sets, low_is_best and not mapping.low_is_best, reversed_by_labels, log)

    # Text answers are numbered from worst to best, so they are mirrored if the lowest number is best.
    text_items = {item.name for item in items if item.options.labels and low_is_best}
    is_confirmed = bool({*(descending if low_is_best else ascending)} - stated)
    return ItemDirections(
        low_is_best,
        frozenset({*mapping.reverse, *reversed_by_labels} ^ text_items),
        ("lowest" if low_is_best else "highest") if is_confirmed else None,
    )


def _contradicts_labels(labels: LabelSet, names: Sequence[str], is_all_reversed: bool, mapping: Mapping) -> bool:
    is_stated_descending = mapping.low_is_best != is_all_reversed
    is_explained = all(name in mapping.keep_direction for name in names) or (
        not is_all_reversed and all(name in mapping.reverse for name in names)
    )
    return is_stated_descending != (labels.direction == -1) and not is_explained


def _warn_inferred_directions(
    label_sets: Sequence[LabelSet], is_low_inferred: bool, reversed_by_labels: set[str], log: ImportLog
) -> None:
    if is_low_inferred:
        number, label = min(next(label_set for label_set in label_sets if label_set.direction == -1).labels.items())
        log.add_warning(
            lambda: _("The lowest number was read as the best, as {number} is labelled {label}.").format(
                number=number, label=quote_text(label)
            )
        )
    if reversed_by_labels:
        log.add_warning(
            lambda: _("Reversed the items whose labels run the other way: {items}.").format(
                items=format_list(sorted(reversed_by_labels))
            )
        )


def _build_direction_problem(
    message: str, labels: LabelSet, *answers: tuple[int, dict[str, Any], str]
) -> ImportProblem:
    """Return a question about the best endpoint. Each answer is a tuple (best number, mapping change, option)."""
    (low, low_label), (high, high_label) = min(labels.labels.items()), max(labels.labels.items())
    endpoints = {"low": low, "high": high, "low_label": quote_text(low_label), "high_label": quote_text(high_label)}
    template = _("{number} is the best answer ({label})")
    choices = [
        Choice(label=template.format(number=best, label=quote_text(labels.labels[best])), change=change, option=option)
        for best, change, option in answers
    ]
    remedy, prompt = _("Say which end is best:"), _("Which end of the scale is best?")
    return build_question(
        message.format(**endpoints), remedy, prompt, choices, column=labels.items[0].cells.column_name
    )


def _build_scale_polarity_problem(labels: LabelSet) -> ImportProblem:
    return _build_direction_problem(
        _("The answers run from {low} ({low_label}) to {high} ({high_label}), and either end may be the best"),
        labels,
        (max(labels.labels), {"low_is_best": False, "ignore_label_order": True}, "--ignore-label-order"),
        (min(labels.labels), {"low_is_best": True}, "--low-is-best"),
    )


def _build_contradiction_problem(labels: LabelSet, is_all_reversed: bool, mapping: Mapping) -> ImportProblem:
    worst, best = (min(labels.labels), max(labels.labels))[:: labels.direction]
    return _build_direction_problem(
        _("The stated direction contradicts the labels: {low} is {low_label}, and {high} is {high_label}"),
        labels,
        (best, {"reverse": []}, "omit --reverse")
        if is_all_reversed
        else (best, {"low_is_best": False}, "omit --low-is-best"),
        (worst, {"low_is_best": mapping.low_is_best, "ignore_label_order": True}, "--ignore-label-order"),
    )


def _build_unlabelled_items_problem(labels: LabelSet, names: Sequence[str], mapping: Mapping) -> ImportProblem:
    reverse = list(dict.fromkeys([*mapping.reverse, *names]))
    template = _("The labels of {items} make the lowest number the best, but the other items do not say")
    change = {"low_is_best": False, "reverse": reverse}
    choices = [
        Choice(label=_("The lowest number"), change={"low_is_best": True}, option="--low-is-best"),
        Choice(label=_("The highest number"), change=change, option=format_option("reverse", reverse)),
    ]
    message, prompt = template.format(items=format_list(names)), _("Which end is best in the other items?")
    return build_question(
        message, _("Say which end is best:"), prompt, choices, column=labels.items[0].cells.column_name
    )
