"""Import problems for items whose numbering has an offset or gaps."""

from collections.abc import Sequence

from raterlens.data.answers.item_answers import ItemAnswers
from raterlens.data.answers.offsets import NumberingShift, Range, find_numbering_shifts
from raterlens.data.problems import Choice, ImportProblem, format_list, quote_text
from raterlens.data.questions import build_item_choice, build_question
from raterlens.language import _

MAX_CHOICE_COUNT = 3


def find_offset_problems(items: Sequence[ItemAnswers], stated_range: Range | None = None) -> list[ImportProblem]:
    """Return the offset and gap problems of numbered `items` that share a scale or `stated_range`."""
    problems = []
    by_offset: dict[int, list[tuple[ItemAnswers, NumberingShift]]] = {}
    for item, shift in zip(items, find_numbering_shifts([item.counts for item in items], stated_range), strict=True):
        if item.options.offset is not None:
            continue
        if shift.skipped_scale and not item.cells.column.value_labels:  # `label_sets` handles labelled items
            problems.append(_build_gap_problem(item, *shift.skipped_scale))
        elif shift.offsets:
            by_offset.setdefault(shift.offsets[0], []).append((item, shift))
    return problems + [_build_offset_problem(*zip(*group, strict=True)) for group in by_offset.values()]


def _build_offset_choice(label: str, items: Sequence[ItemAnswers], offset: int) -> Choice:
    return build_item_choice(label, [item.name for item in items], "offset", offset, [str(offset)])


def _build_numbering_problem(message: str, items: Sequence[ItemAnswers], choices: list[Choice]) -> ImportProblem:
    remedy = _("Survey tools renumber the answers when a question is edited. Choose:")
    choices = [*choices, _build_offset_choice(_("The numbers are right as they are"), items, 0)]
    column = items[0].cells.column_name if len(items) == 1 else None
    return build_question(message, remedy, _("What do these numbers stand for?"), choices, column=column)


def _build_offset_problem(items: Sequence[ItemAnswers], shifts: Sequence[NumberingShift]) -> ImportProblem:
    low, high = min(shift.answer_range[0] for shift in shifts), max(shift.answer_range[1] for shift in shifts)
    offsets = [offset for offset in shifts[0].offsets if all(offset in shift.offsets for shift in shifts)]
    label = _("{low} to {high} stand for {new_low} to {new_high}")
    choices = [
        _build_offset_choice(label.format(low=low, high=high, new_low=low - n, new_high=high - n), items, n)
        for n in offsets[:MAX_CHOICE_COUNT]
    ]
    message = _("The answers to {items} run from {low} to {high}, so their numbers may be offset")
    names = format_list(item.name for item in items)
    return _build_numbering_problem(message.format(items=names, low=low, high=high), items, choices)


def _build_gap_problem(item: ItemAnswers, low: int, high: int) -> ImportProblem:
    recode = {str(number): str(new) for new, number in enumerate(sorted(item.counts), start=low)}
    label = _("They stand for {low} to {high}, in this order").format(low=low, high=high)
    choice = build_item_choice(label, [item.name], "recode", recode, [f"{old}={new}" for old, new in recode.items()])
    message = _("The item {item} has the answers {numbers}, while the others run from {low} to {high}")
    message = message.format(item=quote_text(item.name), numbers=", ".join(recode), low=low, high=high)
    return _build_numbering_problem(message, [item], [choice])
