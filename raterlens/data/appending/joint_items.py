"""Alignment of the items and category ranges of two sets of ratings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from raterlens.arrays import Ints
from raterlens.data.answers.no_answer_codes import MIN_ENDPOINT_COUNT
from raterlens.data.cells import normalize_name
from raterlens.data.limits import MAX_CATEGORIES
from raterlens.data.problems import ImportLog, build_import_error, format_list, quote_text
from raterlens.data.ratings import MISSING, Item, Ratings
from raterlens.language import _

MIN_ANSWERS_BEYOND_END = 5


def merge_items(
    earlier_ratings: Ratings, added_ratings: Ratings, log: ImportLog, expects_same_items: bool
) -> tuple[list[Item], list[int]]:
    """Return the union of both sets' items, and the index in it of each added item.

    If `expects_same_items` is true, log a warning about the items that only one set has.
    """
    earlier = earlier_ratings.items
    items, indices = list(earlier), []
    index_by_name = {normalize_name(item.name): index for index, item in enumerate(earlier)}
    index_by_name |= {item.name: index for index, item in enumerate(earlier)}
    for item, answers in zip(added_ratings.items, added_ratings.answers.T, strict=True):
        index = index_by_name.get(item.name, index_by_name.get(normalize_name(item.name), len(items)))
        if index == len(items) or index in indices:
            index = len(items)
            items.append(item)
        else:
            is_rescaled = False
            if items[index].scores != item.scores:
                counts = _count_scores(items[index], earlier_ratings.answers[:, index]), _count_scores(item, answers)
                is_rescaled = _exceeds_scale(*counts) or _exceeds_scale(*counts[::-1])
            items[index] = _widen_item(items[index], item, is_rescaled, log)
        indices.append(index)
    if len({item.direction for item in items}) > 1:
        message = _("The file and the data set differ in whether low is best")
        raise build_import_error(message, _format_direction_remedy())
    partial_names = [item.name for index, item in enumerate(items) if index >= len(earlier) or index not in indices]
    if partial_names and expects_same_items:
        log.add_warning(
            lambda: _("The items {items} are not in every file; elsewhere they count as unanswered.").format(
                items=format_list(partial_names)
            )
        )
    return items, indices


def _format_direction_remedy() -> str:
    return _(
        "If the data set's direction is right, use it for this file too. "
        "If it is wrong, import all files into a new data set."
    )


def _count_scores(item: Item, answers: Ints) -> dict[float, int]:
    """Return the frequency of each category of `item`, keyed by its number in the file."""
    counts = np.bincount(answers[answers != MISSING], minlength=len(item.scores))
    return dict(zip(_get_file_numbers(item), counts.tolist(), strict=True))


def _exceeds_scale(counts: dict[float, int], other_counts: dict[float, int]) -> bool:
    """Return whether `counts` has several answers beyond a frequently chosen endpoint of `other_counts`."""
    return any(
        other_counts[end] >= MIN_ENDPOINT_COUNT
        and sum(count for number, count in counts.items() if (number - end) * sign > 0) >= MIN_ANSWERS_BEYOND_END
        for end, sign in ((min(other_counts), -1), (max(other_counts), 1))
    )


def _widen_item(earlier: Item, added: Item, is_rescaled: bool, log: ImportLog) -> Item:
    """Return `earlier` with its range extended to cover `added`, since an end category may be unobserved.

    Raise `ImportFailed` if the two differ in direction or scale.
    """
    if earlier.reversed != added.reversed or earlier.direction != added.direction:
        message = _("The item {item} runs the other way in the data set").format(item=quote_text(added.name))
        raise build_import_error(message, _format_direction_remedy())
    if earlier.scores == added.scores:
        return earlier
    low, high = int(min(*earlier.scores, *added.scores)), int(max(*earlier.scores, *added.scores))

    first, second = ((int(min(item.scores)), int(max(item.scores))) for item in (earlier, added))

    if is_rescaled or high - low + 1 > min(MAX_CATEGORIES, max(len(earlier.scores), len(added.scores))):
        message = _(
            "The item {item} is on different scales, from {first[0]} to {first[1]} and from {second[0]} to {second[1]}"
        ).format(item=quote_text(added.name), first=first, second=second)
        raise build_import_error(message, _("If the scale is the same, state its range in the mapping of both files."))
    log.add_warning(
        lambda: _(
            "The item {item} was read from {first[0]} to {first[1]} and from {second[0]} to {second[1]} "
            "and now runs from {low} to {high}. Do not join the files if the questionnaire's scale has changed."
        ).format(item=quote_text(added.name), first=first, second=second, low=low, high=high)
    )
    return replace(earlier, scores=tuple(map(float, range(low, high + 1)))[:: earlier.direction])


def narrow_item(item: Item, endpoints: Sequence[float]) -> Item:
    """Return `item` without the categories whose scores are outside the range of `endpoints`."""
    return replace(item, scores=tuple(score for score in item.scores if min(endpoints) <= score <= max(endpoints)))


def recode_answers(ratings: Ratings, items: Sequence[Item], indices: Sequence[int]) -> Ints:
    """Return the answers of `ratings` as categories of `items`. `indices` maps each of its items into `items`."""
    answers = np.full((ratings.size, len(items)), MISSING, dtype=np.int32)
    answers[:, list(indices)] = ratings.answers
    for item, column, index in zip(ratings.items, ratings.answers.T, indices, strict=True):
        # Align by the number in the file, because a reversed item's scores shift when its range changes.
        old, new = _get_file_numbers(item), _get_file_numbers(items[index])
        shift = new.index(old[0]) if old[0] in new else -old.index(new[0])
        if shift:
            answers[:, index] = np.where(column == MISSING, MISSING, column + shift)
    return answers


def _get_file_numbers(item: Item) -> tuple[float, ...]:
    return item.scores[::-1] if item.reversed else item.scores
