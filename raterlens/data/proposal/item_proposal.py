"""Selection of the columns to propose as items, with the reason for each exclusion."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from raterlens.arrays import Floats
from raterlens.data.answers.answer_questions import find_unordered_labels
from raterlens.data.answers.item_answers import NO_NUMBER, ItemAnswers, read_answers
from raterlens.data.answers.no_answer_codes import find_outliers
from raterlens.data.cells import normalize_answer, normalize_name
from raterlens.data.layout.aggregates import is_count_name, is_sequence_number
from raterlens.data.layout.item_cells import ItemCells
from raterlens.data.lexicon.answer_labels import SUMMARY_WORDS, is_ideal_point_scale, propose_order
from raterlens.data.lexicon.role_names import TARGET_WORDS, is_target_name, normalize_words
from raterlens.data.limits import HEAD_ROWS, MAX_CATEGORIES, MAX_ITEMS
from raterlens.data.mapping.ratings_mapping import ItemOptions
from raterlens.data.proposal.answer_proposal import is_no_answer_code
from raterlens.data.table import Column
from raterlens.language import _

ExclusionReason = Literal[
    "background", "middle", "numbers", "words", "limit", "empty", "other teacher", "no rater", "identifier", "layout"
]

# Applies only to short names, because a full sentence is an item even if it mentions the semester.
_BACKGROUND_WORD = re.compile(
    r"\b(id|age|gender|sex|alter|geschlecht|(fach)?semester|studien\w+|enrol\w+|attendance|repeat|absences?"
    r"|anwesenheit|teilnahme|major|gpa|compulsory|elective|mandatory|pflicht\w*|(?<!office )hours|stunden"
    r"|class size|year of study)\b|^(interest|interesse)$"
)
_BACKGROUND_QUESTION = re.compile(
    r"\b(prior|previous|initial|pre course) (\w+ )?(interest|knowledge|motivation)"
    r"|\b(interest\w*|desire|motivat\w+)\b.*\b(before|beforehand|prior to)\b"
    r"|\b(before|prior to)\b.*\b(interest|desire|motivat|wanted)"
    r"|\bvor(interesse|kenntnis|wissen)"
    r"|\b(vor (der|dem|beginn|besuch)|vorher|vorab|zuvor)\b.*\binteress"
    r"|\binteress\w+.*\b(vor (der|dem|beginn|besuch)|vorher|vorab|zuvor)\b"
    r"|\b(how many|number of|in|study|weekly) hours|\bhours (per|a|each|spent|of|did|do)\b|\bh (per )?week"
    r"|\b(wie ?viele?|in) stunden|\b(stunden|std|h) (pro |je |in der )?woche|\bwochenstunden"
    r"|\b(how (often|many|regularly)|(percent\w*|share|proportion|number) of)\b.*\b(attend|miss|absent)"
    r"|\b(attended|missed)\b.*\b(regularly|sessions|classes|lectures)\b|\b(my|your) attendance"
    r"|\b(wie (oft|häufig|regelmäßig|viele?)|regelmäßig)\b.*"
    r"\b(teilgenommen|besucht|gefehlt|anwesend|versäumt)"
    r"|\bfehl(termine|zeiten|tage)|\b(teilnahme|besuchs)(häufigkeit|grund)"
    r"|\b(expected|anticipated) (final )?(grade|mark)|\b(grade|mark) (do you|i|you) expect"
    r"|\bexpect to (get|receive)"
    r"|\berwartete (\w+ )?\w*note\b|\bnote\b.*\b(erwarte|rechne)|\bnotenerwartung"
    r"|\breason for (taking|attending)|\bwhy did you (take|attend|choose)"
    r"|\bgrund für (den besuch|die teilnahme)"
    r"|\bcourse (is |was )?(an? )?(required|compulsory|elective)\b( for|$)"
    r"|\b(which|what) (year|semester)\b|\bwelche[mn]? (fach)?semester"
)
# Overrides `_BACKGROUND_QUESTION`: "The teacher builds on my prior knowledge" evaluates the teaching.
_ABOUT_TEACHING = re.compile(
    rf"\b(the|die|der) ({TARGET_WORDS})\b|\b(buil[dt]s? (up)?on|adapted|matched|into account"
    r"|\w*knüpft|angepasst"
    r"|berücksichtigt|more interest\w*|than before|mehr als)\b"
)
_MIDDLE_IS_BEST = re.compile(r"\b(pace|tempo|difficulty|workload|schwierigkeit\w*|\w*aufwand|stoffumfang)\b")
_BOTH_EXTREMES = re.compile(r"\b(too|zu) \w+ (\w+ )*?(\d+|to|bis) (\w+ )?(too|zu) \w+")
_EVALUATIVE_WORD = re.compile(r"\b(appropriate|reasonable|adequate|manageable|suitable|angemessen)\b")
MAX_NO_ANSWER_CODES = 3
MIN_ITEM_CORRELATION = 0.45  # with the mean of the other items
MIN_CORRELATED_ROWS = 30
# A column with typos must still be proposed, so that the import can report them.
MIN_SHARE_ON_SCALE = 2 / 3


@dataclass(frozen=True)
class ItemProposal:
    items: list[ItemAnswers]
    excluded_columns: dict[str, ExclusionReason]  # the other columns, except free text


def describe_exclusion_reason(reason: ExclusionReason) -> str:
    return {
        "background": _("background information, not a judgement of the teaching"),
        "middle": _("the best answer seems to be the middle one"),
        "numbers": _("the numbers are not the categories of a scale"),
        "words": _("the words are not the labels of a known scale"),
        "limit": _("beyond the limit of {limit} items").format(limit=MAX_ITEMS),
        "empty": _("empty in the first {count} rows").format(count=HEAD_ROWS),
        "other teacher": _("about a further teacher, whom no column names"),
        "no rater": _("the header names no rater"),
        "identifier": _("names, ids or times, which are no answers and could identify a rater"),
        "layout": _("not an item, in a file with a row per item or a column per rater"),
    }[reason]


def read_item_answers(name: str, column: Column, missing: list[str]) -> ItemAnswers:
    cells = ItemCells(name, name, column, np.arange(len(column.codes)), slice(None))
    return read_answers(cells, ItemOptions(missing=missing))


def propose_items(columns: dict[str, Column], descriptions: dict[str, str], missing: list[str]) -> ItemProposal:
    """Select the items among `columns`, which have no other role. `missing` lists the known no-answer codes."""
    candidates = [read_item_answers(name, column, missing) for name, column in columns.items()]
    candidates = [item for item in candidates if not _is_free_text(item)]
    # In a small file, one item's answers may have gaps, so the scale is pooled over all items.
    scale = {number for item in candidates if _is_on_scale(item) for number in item.counts}
    scale -= set(find_outliers(scale))
    reasons = {item.name: _find_exclusion_reason(item, descriptions.get(item.name, ""), scale) for item in candidates}
    numeric_items = [item for item in candidates if item.counts and not reasons[item.name]]
    reasons |= {item.name: "numbers" for item in numeric_items if _is_count_or_total(item, numeric_items)}
    numeric_items = [item for item in numeric_items if not reasons[item.name]]
    for item in candidates:
        # A name such as "Pace" alone does not imply an ideal-point scale.
        is_named_only = reasons[item.name] == "middle" and not item.cells.column.value_labels
        text = normalize_words(f"{item.name} {descriptions.get(item.name, '')}")
        if is_named_only and not _BOTH_EXTREMES.search(text) and _correlates_with_item_mean(item, numeric_items):
            reasons[item.name] = None
    # Labels without a known order are items only if several columns share them. Otherwise they are background data.
    labels = {item.name: find_unordered_labels(item) for item in candidates if not reasons[item.name]}
    label_counts = Counter(normalize_answer(label) for item_labels in labels.values() for label in item_labels)
    for name, item_labels in labels.items():
        if (
            item_labels
            and not propose_order(item_labels)
            and all(label_counts[normalize_answer(label)] == 1 for label in item_labels)
        ):
            reasons[name] = "words"
    items = [item for item in candidates if not reasons[item.name]]
    reasons |= {item.name: "limit" for item in items[MAX_ITEMS:]}
    return ItemProposal(items[:MAX_ITEMS], {name: reason for name, reason in reasons.items() if reason})


def _get_cell_numbers(item: ItemAnswers) -> Floats:
    """Return the number in each cell of `item`, with NaN for missing answers and outliers."""
    is_missing = np.isin(item.numbers, [NO_NUMBER, *find_outliers(item.counts)])
    return np.where(is_missing, np.nan, item.numbers)[item.cells.column.codes]


def _is_count_or_total(item: ItemAnswers, items: list[ItemAnswers]) -> bool:
    """Return whether `item` is a sequence number or named as a count or sum, and exceeds `items`' median maximum."""
    maximum = max(item.counts.keys() - find_outliers(item.counts), default=0)
    maxima = [max(other.counts.keys() - find_outliers(other.counts), default=0) for other in items]
    if maximum <= np.median(maxima):
        return False
    is_named = is_count_name(item.name) or normalize_name(item.name) in SUMMARY_WORDS
    return bool(is_named and maximum > np.median(maxima) + 1) or is_sequence_number(_get_cell_numbers(item))


def _correlates_with_item_mean(item: ItemAnswers, items: list[ItemAnswers]) -> bool:
    numbers = _get_cell_numbers(item)
    others = pd.DataFrame([values for values in map(_get_cell_numbers, items) if len(values) == len(numbers)])
    pairs = pd.DataFrame({"item": pd.Series(numbers), "others": others.mean()})
    return bool(pairs.corr(min_periods=MIN_CORRELATED_ROWS).to_numpy()[0, 1] >= MIN_ITEM_CORRELATION)


def _is_free_text(item: ItemAnswers) -> bool:
    """Return whether `item` holds comments or no answers. Unknown texts count as labels only if they repeat."""
    if not (labels := find_unordered_labels(item)):
        return not item.counts and all(is_no_answer_code(item, text) for text in item.unparsed_counts)
    has_repeats = len(labels) <= MAX_CATEGORIES and item.unparsed_counts.total() >= 3 * len(labels)
    return not has_repeats and propose_order(labels) is None


def _find_exclusion_reason(item: ItemAnswers, description: str, scale: set[int]) -> ExclusionReason | None:
    name, text = normalize_words(item.name), normalize_words(f"{item.name} {description}")
    if any(
        _BACKGROUND_WORD.search(candidate) and len(candidate.split()) <= 3
        for candidate in (name, normalize_words(description))
    ):
        return "background"
    if _BACKGROUND_QUESTION.search(text) and not _ABOUT_TEACHING.search(text):
        return "background"
    words = find_unordered_labels(item)
    if not words and not _is_on_scale(item) and (item.unparsed_counts or not item.counts.keys() <= scale):
        return "numbers"
    if words and not propose_order(words) and is_target_name(re.sub(r"\d+", "", item.name)):
        return "words"
    if labels := [*words, *item.cells.column.value_labels.values()]:
        return "middle" if is_ideal_point_scale(labels) else None
    is_middle = _BOTH_EXTREMES.search(text) or (_MIDDLE_IS_BEST.search(text) and not _EVALUATIVE_WORD.search(text))
    return "middle" if is_middle else None


def _is_on_scale(item: ItemAnswers) -> bool:
    outliers = find_outliers(item.counts)
    scale = item.counts.keys() - outliers
    if not scale or max(scale) >= MAX_CATEGORIES:
        return False
    valid_count = sum(item.counts[number] for number in scale)
    invalid_count = sum(count for text, count in item.unparsed_counts.items() if not is_no_answer_code(item, text))
    if len(outliers) > MAX_NO_ANSWER_CODES:
        invalid_count += sum(item.counts[number] for number in outliers)
    return valid_count >= MIN_SHARE_ON_SCALE * (valid_count + invalid_count)
