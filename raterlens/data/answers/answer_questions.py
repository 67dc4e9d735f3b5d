"""Import problems for items with unordered labels or unparsed answers."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from raterlens.data.answers.item_answers import ItemAnswers, is_categorical
from raterlens.data.answers.typos import find_typos
from raterlens.data.answers.value_questions import UnparsedValue, build_value_problems
from raterlens.data.cells import normalize_answer, parse_number
from raterlens.data.lexicon.answer_labels import find_label_scale, is_ideal_point_scale, propose_order
from raterlens.data.limits import MAX_CATEGORIES
from raterlens.data.problems import Choice, ImportProblem, ImportQuestion, format_list, format_option, quote_text
from raterlens.data.questions import build_item_choice
from raterlens.language import _
from raterlens.number_formats import format_number


def find_answer_problems(items: Sequence[ItemAnswers]) -> list[ImportProblem]:
    """Return the problems of `items`: too many categories, ideal-point scales, unordered labels and unparsed values."""
    problems = []
    items_by_scale: dict[int | None, list[ItemAnswers]] = defaultdict(list)
    categorical_items = []
    for item in items:
        if not is_categorical([*item.unparsed_counts.values(), *item.counts.values()]):
            problems.append(_build_category_count_problem(item))
            continue
        categorical_items.append(item)
        labels = find_unordered_labels(item)
        if is_ideal_point_scale(labels or [*item.options.labels, *item.get_number_labels().values()]):
            problems.append(_build_ideal_point_problem(item))
        elif labels:
            items_by_scale[find_label_scale(labels)].append(item)
    groups = list(items_by_scale.values())
    labelled_items = [item for group in groups for item in group]
    if labelled_items and (None in items_by_scale or propose_order(_collect_labels(labelled_items))):
        groups = [labelled_items]
    problems += [_build_order_problem(group, is_global=len(group) == len(items)) for group in groups]

    orders: dict[str, list[str]] = {}
    for group in groups:
        labels = _collect_labels(group)
        orders |= dict.fromkeys((item.name for item in group), propose_order(labels) or labels)
    values = []
    for item in categorical_items:
        labels, categories = find_unordered_labels(item), orders.get(item.name) or item.category_texts
        texts = [*item.unparsed_counts, *(item.parsed_texts if labels else [])]  # numbers are invalid among labels
        # A typo that is recoded to one of the labels is resolved once their order is confirmed.
        recoded = [text for text, answer in item.options.recode.items() if labels and answer in categories]
        values += [UnparsedValue(text, item, categories) for text in texts if text not in labels + recoded]
    return problems + build_value_problems(values, items)


def find_unordered_labels(item: ItemAnswers) -> list[str]:
    """Return the labels of `item`, excluding typos, if its answers are text that the mapping does not order."""
    texts = [text for text in item.unparsed_counts if parse_number(text) is None and not item.is_no_answer(text)]
    words = Counter({text: item.unparsed_counts[text] for text in texts})
    if item.options.labels or words.total() <= item.counts.total() or _has_end_labels_only(item, words):
        return []
    typos = find_typos(words) if is_categorical(words.values()) else set()
    return [text for text in words if text not in typos]


def _build_order_choice(order: list[str], items: Sequence[ItemAnswers], is_global: bool) -> Choice:
    """Return the choice that assigns the labels in `order` to `items`, or to all items if `is_global`."""
    label = " < ".join(order)
    if is_global:
        change = {"labels": order, "low_is_best": False}
        return Choice(label=label, change=change, option=format_option("labels", order))
    return build_item_choice(label, [item.name for item in items], "labels", order, order)


def build_label_order_problem(
    message: str, items: Sequence[ItemAnswers], labels: list[str], orders: list[list[str]], is_global: bool
) -> ImportProblem:
    """Return the problem that offers each of `orders` for `items`, and `labels` for manual sorting."""
    choices = [_build_order_choice(order, items, is_global) for order in orders]
    prompt = _("In which order do the labels go, from worst to best?")
    return ImportProblem(
        message=message,
        remedy=_("List all labels from worst to best."),
        option="--labels, or --item-labels where items differ",
        column=items[0].cells.column_name,
        question=ImportQuestion(text=prompt, choices=choices, labels_to_order=labels),
    )


def _has_end_labels_only(item: ItemAnswers, words: Counter[str]) -> bool:
    """Return whether only the endpoints are text, as in "Poor", 2, 3, 4, "Excellent", whatever their frequency."""
    return len(words) <= 2 and {2, 3} <= item.counts.keys()


def _collect_labels(items: Sequence[ItemAnswers]) -> list[str]:
    return list({normalize_answer(label): label for item in items for label in find_unordered_labels(item)}.values())


def _build_order_problem(items: Sequence[ItemAnswers], is_global: bool) -> ImportProblem:
    labels = _collect_labels(items)
    order = propose_order(labels)
    template = _("The answers are labels whose order is not confirmed: {labels}")
    message = template.format(labels=format_list(labels, MAX_CATEGORIES))
    return build_label_order_problem(message, items, order or labels, [order] if order else [], is_global)


def _build_category_count_problem(item: ItemAnswers) -> ImportProblem:
    """Return the problem for an item with too many distinct values.

    The message quotes no cell, because such a column may contain comments or ids.
    """
    distinct_count = len(item.unparsed_counts) + len(item.counts)
    template = _("The item {item} has {count} different answers, but a scale has at most {limit} categories")
    message = template.format(item=quote_text(item.name), count=format_number(distinct_count), limit=MAX_CATEGORIES)
    return ImportProblem(message=message, remedy=_("Leave it out of the items."), column=item.cells.column_name)


def _build_ideal_point_problem(item: ItemAnswers) -> ImportProblem:
    message = _("The item {item} runs from too little to too much: the middle is best")
    remedy = _("Leave it out of the items: it cannot be part of a scale from worst to best.")
    return ImportProblem(
        message=message.format(item=quote_text(item.name)), remedy=remedy, column=item.cells.column_name
    )
