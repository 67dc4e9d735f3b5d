"""Inference of each item's lowest and highest category, including unobserved ones."""

from collections.abc import Collection, Sequence
from functools import partial

from raterlens.arrays import Ints
from raterlens.data.answers.item_answers import ItemAnswers
from raterlens.data.answers.no_answer_codes import MIN_ENDPOINT_COUNT, find_out_of_range_numbers, find_suspected_codes
from raterlens.data.answers.offset_questions import find_offset_problems
from raterlens.data.answers.offsets import Range
from raterlens.data.answers.value_questions import build_code_problems
from raterlens.data.cells import parse_number
from raterlens.data.limits import MAX_CATEGORIES, MIN_CATEGORIES
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.notes import Note
from raterlens.data.problems import ImportLog, ImportProblem, format_list, quote_text
from raterlens.data.questions import build_item_choice, build_question
from raterlens.language import _


def find_ranges(
    items: Sequence[ItemAnswers],
    numbers: Ints,
    targets: Ints,
    reverse: Collection[str],
    mapping: Mapping,
    log: ImportLog,
) -> dict[str, Range]:
    """Return the stated or inferred range by item name, and log problems about offsets and no-answer codes.

    `numbers` has shape (rating, item), and `targets` holds each rating's target code. `reverse` names the reversed
    items. `mapping` must spell the item names as `items` do.
    """
    ranges = {item.name: item.stated_range for item in items if item.stated_range}
    suspected_codes = []
    for scale_range in dict.fromkeys(ranges.values()):
        stated = [item for item in items if item.stated_range == scale_range and not item.options.labels]
        log.problems += (problems := find_offset_problems(stated, scale_range))
        suspected_codes += [] if problems else [code for item in stated for code in find_out_of_range_numbers(item)]
    for group in _group_items_without_range(items, mapping.scales):
        scale = [items[index] for index in group]
        if problems := find_offset_problems(scale):
            log.problems += problems
            continue
        group_codes = find_suspected_codes(scale, numbers[:, group], targets, mapping.not_missing, log.warnings)
        suspected_codes += group_codes
        # Inferring a range while a question is unresolved would cause false positives.
        if not group_codes and not any(item.unparsed_counts for item in scale):
            ranges |= _infer_ranges(scale, reverse, log)
    log.problems += build_code_problems(suspected_codes, items)
    log.warnings += _build_code_warnings(items, ranges)
    return ranges


def _group_items_without_range(items: Sequence[ItemAnswers], scales: dict[str, list[str]]) -> list[list[int]]:
    """Return the indices of the items without a stated range, grouped by scale. Unassigned items form one group."""
    groups: dict[str | None, list[int]] = {}
    for index, item in enumerate(items):
        if not item.stated_range:
            scale = next((scale for scale, members in scales.items() if item.name in members), None)
            groups.setdefault(scale, []).append(index)
    return list(groups.values())


def _infer_ranges(items: Sequence[ItemAnswers], reverse: Collection[str], log: ImportLog) -> dict[str, Range]:
    categories = {number for item in items for number in item.counts}
    for item in items:
        # Isolated labelled numbers, such as an unobserved 99, are not categories.
        declared = item.declared_categories
        categories |= {number for number in declared if declared & {number - 1, number + 1}}
    # A scale starts at 0 or 1, even if that category is unobserved.
    shared_range = (min(*categories, 1), max(categories))
    if not MIN_CATEGORIES <= shared_range[1] - shared_range[0] + 1 <= MAX_CATEGORIES:
        log.problems.append(_build_range_problem(items[0], min(categories), max(categories)))
        return {}
    ranges = {item.name: _infer_item_range(item, shared_range) for item in items}
    for item in items:
        if item.name in reverse:
            _check_reversed_item_range(item, ranges[item.name], shared_range, log)
    if narrower_items := [name for name, scale_range in ranges.items() if scale_range != shared_range]:
        low, high = ranges[narrower_items[0]]
        log.add_warning(
            lambda: _(
                "The items {items} were given fewer categories ({low} to {high} for the first) "
                "than the scale's {lowest} to {highest}, as nobody chose the others. If all items have "
                "the same categories, state them."
            ).format(
                items=format_list(narrower_items), low=low, high=high, lowest=shared_range[0], highest=shared_range[1]
            ),
            f"--scale-range={shared_range[0]}..{shared_range[1]}",
        )
    return ranges


def _infer_item_range(item: ItemAnswers, shared_range: Range) -> Range:
    low, high = min(item.counts), max(item.counts)
    if low == high or item.declared_categories >= set(shared_range):
        return shared_range
    starts_at_one = low == 1 and item.counts[low] >= MIN_ENDPOINT_COUNT
    ends_early = item.counts[high] >= MIN_ENDPOINT_COUNT
    return (low if starts_at_one else shared_range[0], high if ends_early else shared_range[1])


def _check_reversed_item_range(item: ItemAnswers, item_range: Range, shared_range: Range, log: ImportLog) -> None:
    """Log a problem or a warning if the range of the reversed `item` is uncertain.

    Reversal mirrors the answers within the range, so a wrong endpoint would shift every score.
    """
    if item_range != shared_range:
        choices = []
        for low, high in (shared_range, item_range):
            label = _("From {low} to {high}").format(low=low, high=high)
            choices.append(build_item_choice(label, [item.name], "scale_range", [low, high], [f"{low}..{high}"]))
        name, (lowest, highest) = quote_text(item.name), shared_range
        message = _(
            "The reversed item {item} has answers from {low} to {high} only, "
            "while the scale runs from {lowest} to {highest}"
        ).format(item=name, low=min(item.counts), high=max(item.counts), lowest=lowest, highest=highest)
        remedy = _("Reversing needs the item's true ends. State them:")
        prompt = _("Which categories does {item} have?").format(item=name)
        log.problems.append(build_question(message, remedy, prompt, choices, column=item.cells.column_name))
    elif not {*item.counts, *item.declared_categories} >= set(item_range):
        log.add_warning(
            lambda: _(
                "Nobody chose an end category of {item}. It was reversed on the scale {low} "
                "to {high}; if that is wrong, state its range."
            ).format(item=quote_text(item.name), low=item_range[0], high=item_range[1]),
            "--item-range",
        )


def _build_code_warnings(items: Sequence[ItemAnswers], ranges: dict[str, Range]) -> list[Note]:
    def format_warning(code: str, name: str) -> str:
        message = _("{code} was read as no answer, although it lies within the scale of {item}.")
        return message.format(code=code, item=quote_text(name))

    return [
        Note.from_callable(partial(format_warning, code, item.name))
        for item in items
        if item.name in ranges and not item.options.labels
        for code in item.no_answer_counts
        if (number := parse_number(code)) is not None and ranges[item.name][0] <= number <= ranges[item.name][1]
    ]


def _build_range_problem(item: ItemAnswers, low: int, high: int) -> ImportProblem:
    message = (
        _("Every answer is {low}, but a scale has {least} to {most} categories, from 0 or 1")
        if low == high
        else _("The answers run from {low} to {high}, but a scale has {least} to {most} categories, from 0 or 1")
    )
    return ImportProblem(
        message=message.format(low=low, high=high, least=MIN_CATEGORIES, most=MAX_CATEGORIES),
        remedy=_("Check the items, or state the scale's range or categories."),
        option="--scale-range or --labels",
        column=item.cells.column_name,
    )
