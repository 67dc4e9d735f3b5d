"""Proposal of the no-answer codes and the label order for the proposed items."""

from typing import Any

from raterlens.data.answers.answer_questions import find_unordered_labels
from raterlens.data.answers.item_answers import ItemAnswers
from raterlens.data.answers.no_answer_codes import COMMON_CODE_PATTERN, find_outliers
from raterlens.data.cells import normalize_answer
from raterlens.data.lexicon.answer_labels import propose_order


def propose_answer_coding(items: list[ItemAnswers], known_codes: list[str]) -> dict[str, Any]:
    """Return the proposed answer-coding fields of a mapping. `known_codes` are the survey tool's no-answer codes."""
    codes = known_codes + _propose_no_answer_codes(items)
    return ({"missing": codes} if codes else {}) | _propose_label_orders(items)


def is_no_answer_code(item: ItemAnswers, text: str) -> bool:
    return item.is_no_answer(text) or COMMON_CODE_PATTERN.fullmatch(normalize_answer(text)) is not None


def _propose_no_answer_codes(items: list[ItemAnswers]) -> list[str]:
    """Return the no-answer phrases in `items`, and the outliers that match COMMON_CODE_PATTERN.

    Other outliers may be categories that are rare in the leading rows, so the import reports them as problems.
    """
    outliers = map(str, find_outliers({number for item in items for number in item.counts}))
    texts = {
        normalize_answer(text): text for item in items for text in item.unparsed_counts if is_no_answer_code(item, text)
    }
    return [*filter(COMMON_CODE_PATTERN.fullmatch, outliers), *texts.values()]


def _propose_label_orders(items: list[ItemAnswers]) -> dict[str, Any]:
    labels = {item.name: find_unordered_labels(item) for item in items}
    if all(labels.values()) and (
        order := propose_order(label for item_labels in labels.values() for label in item_labels)
    ):
        return {"labels": order}
    orders = {name: {"labels": order} for name, texts in labels.items() if texts and (order := propose_order(texts))}
    return {"item_options": orders} if orders else {}
