"""Detection of items that correlate negatively with the rest of their scale, and questions about their reversal."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from raterlens.arrays import Floats, Ints
from raterlens.data.answers.end_categories import compute_principal_signs
from raterlens.data.answers.item_answers import NO_NUMBER, ItemAnswers
from raterlens.data.answers.label_direction import ItemDirections
from raterlens.data.limits import MAX_ITEMS
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.problems import Choice, ImportProblem, format_list, format_option, quote_text
from raterlens.data.questions import build_question
from raterlens.language import _

MIN_RATING_COUNT = 25
MAX_SAMPLE_SIZE = 20_000
MIN_CORRELATION = 0.15
MIN_GROUP_Z = 2.3  # for the correlation between the two groups
MIN_ITEM_Z = 2.0  # for an item's correlation with the rest


@dataclass(frozen=True)
class NegativelyCorrelatedGroups:
    """Two groups of items that correlate negatively, as column indices."""

    reverse_coded: list[int]  # the smaller group; for equal sizes, the one with the lower mean
    others: list[int]


def find_negatively_correlated_groups(
    answers: Floats, min_rating_count: int = MIN_RATING_COUNT
) -> NegativelyCorrelatedGroups | None:
    """Return two negatively correlated item groups, or None if there are none.

    `answers` has shape (rating, item). Higher values are better, and NaN is a missing answer.
    """
    is_answered = ~np.isnan(answers)
    counts = np.maximum(is_answered.sum(axis=0), 1)
    means = np.nansum(answers, axis=0) / counts
    centred = np.where(is_answered, answers - means, 0)
    standardised = centred / np.maximum(np.sqrt((centred**2).sum(axis=0) / counts), 1e-9)
    signs = compute_principal_signs(standardised)

    def has_correlation(first: list[int], second: list[int], min_z: float) -> bool:
        """Return whether the sum scores of `first` and `second`, times `signs`, correlate positively beyond `min_z`."""
        is_shared = is_answered[:, first].any(axis=1) & is_answered[:, second].any(axis=1)
        x, y = (standardised[:, group] @ signs[group] * is_shared for group in (first, second))
        size, correlation = int(is_shared.sum()), x @ y / max(np.sqrt((x @ x) * (y @ y)), 1e-9)
        min_correlation = max(MIN_CORRELATION, np.tanh(min_z / np.sqrt(max(size - 3, 1))))
        return size >= min_rating_count and bool(correlation > min_correlation)

    indices = range(answers.shape[1])
    if len({*signs}) == 1:
        return None
    related = [i for i in indices if has_correlation([i], [j for j in indices if j != i], MIN_ITEM_Z)]
    groups = [[index for index in related if signs[index] == sign] for sign in (1, -1)]
    # The split was selected from the data, so the threshold is corrected for the number of possible splits.
    split_count = math.comb(len(indices), min(map(len, groups)))
    if not has_correlation(groups[0], groups[1], math.sqrt(MIN_GROUP_Z**2 + 2 * math.log(split_count))):
        return None
    return NegativelyCorrelatedGroups(*sorted(groups, key=lambda group: (len(group), means[group].mean())))


def find_reversal_problems(
    items: Sequence[ItemAnswers], numbers: Ints, directions: ItemDirections, mapping: Mapping
) -> list[ImportProblem]:
    """Return at most one problem for the reverse-coded items of all scales. `numbers` has shape (rating, item)."""
    names = [item.name for item in items]
    sample = numbers[:: len(numbers) // MAX_SAMPLE_SIZE + 1]
    is_descending = [directions.low_is_best != (name in directions.reversed_items) for name in names]
    answers = np.where(sample == NO_NUMBER, np.nan, sample)
    answers = np.where(is_descending, [min(i.counts) + max(i.counts) for i in items] - answers, answers)
    groups, alternatives = [], []
    for members in mapping.scales.values() or [names]:
        indices = [index for index, name in enumerate(names) if name in members]
        item_groups = find_negatively_correlated_groups(answers[:, indices]) if len(indices) > 1 else None
        if not item_groups:
            continue
        reverse_coded = [names[indices[index]] for index in item_groups.reverse_coded]
        others = [names[indices[index]] for index in item_groups.others]
        is_tie = len(reverse_coded) == len(others)
        if is_tie and {*others} <= {*mapping.keep_direction}:
            continue
        if unconfirmed := [name for name in reverse_coded if name not in mapping.keep_direction]:
            groups.append(unconfirmed)
            alternatives += [others] * is_tie
    if not groups:
        return []
    reverse_coded = list(dict.fromkeys(name for group in groups for name in group))
    selections = [reverse_coded, *(groups if len(groups) > 1 else []), *alternatives]
    choices = [_build_reversal_choice(selection, items, directions, mapping) for selection in selections]
    keep_choice = _build_direction_choice(
        _("Keep the direction as it is"), mapping.reverse, reverse_coded, directions, mapping
    )
    if len(reverse_coded) == 1:
        template = _("The item {items} runs against the other items of its scale")
    else:
        template = _("The items {items} run against the other items of their scale")
    message = template.format(items=format_list(reverse_coded, MAX_ITEMS))
    remedy = _("A negatively worded item must be reversed, or it counts for the wrong side. Choose:")
    column = items[names.index(reverse_coded[0])].cells.column_name if len(reverse_coded) == 1 else None
    return [
        build_question(message, remedy, _("Should the direction be changed?"), [*choices, keep_choice], column=column)
    ]


def _build_reversal_choice(
    names: Sequence[str], items: Sequence[ItemAnswers], directions: ItemDirections, mapping: Mapping
) -> Choice:
    reversed_by_labels = directions.reversed_items - {item.name for item in items if item.options.labels}
    restored = [name for name in names if name in mapping.reverse or name in reversed_by_labels]
    added = [name for name in names if name not in restored]
    labels = [
        template.format(items=format_list(group, MAX_ITEMS))
        for template, group in ((_("Reverse {items}"), added), (_("Do not reverse {items}"), restored))
        if group
    ]
    reverse = [name for name in mapping.reverse if name not in restored] + added
    return _build_direction_choice(". ".join(labels), reverse, restored, directions, mapping)


def _build_direction_choice(
    label: str, reverse: list[str], keep_direction: list[str], directions: ItemDirections, mapping: Mapping
) -> Choice:
    choice = Choice(label=label, change={})
    options = []
    if reverse != mapping.reverse:
        choice.change["reverse"] = reverse
        options += [format_option("reverse", reverse)] if reverse else []
    if keep_direction:
        choice.change["keep_direction"] = keep_direction
        options.append(format_option("keep-direction", keep_direction))
    # The labels imply `low_is_best` only while the mapping specifies no item directions.
    if directions.low_is_best and not mapping.low_is_best:
        choice.change["low_is_best"] = True
        options.append("--low-is-best")
    options += [f"(omit {quote_text(name)} from --reverse)" for name in mapping.reverse if name not in reverse]
    choice.option = " ".join(options)
    return choice
