"""Parsing of one item's answers to numbers on the file's scale."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from raterlens.arrays import Ints
from raterlens.data.cells import is_blank_answer, normalize_answer, parse_number
from raterlens.data.layout.item_cells import ItemCells
from raterlens.data.lexicon.answer_labels import (
    find_label_scale,
    is_no_answer_label,
    parse_coded_answer,
    parse_header_labels,
)
from raterlens.data.lexicon.valence import get_valence
from raterlens.data.limits import MAX_CATEGORIES, MAX_CATEGORY_NUMBER
from raterlens.data.mapping.ratings_mapping import ItemOptions
from raterlens.data.problems import CellGroup, group_cells

NO_NUMBER = np.iinfo(np.int16).min
# A column with more distinct values is probably not an item, and parsing each value would only delay the error.
MAX_DISTINCT_VALUES = 1_000
# Minimum share of an item's cells that its most frequent values cover, regardless of the number of distinct typos.
MIN_CATEGORY_SHARE = 0.9


@dataclass
class ItemAnswers:
    """The parsed answers of one item, with the frequencies of its numbers, no-answer codes and unparsed texts."""

    cells: ItemCells
    options: ItemOptions
    numbers: Ints  # per distinct value of the column, or NO_NUMBER
    counts: Counter[int] = field(default_factory=Counter)  # by number
    no_answer_counts: Counter[str] = field(default_factory=Counter)  # by code
    unparsed_counts: Counter[str] = field(default_factory=Counter)  # by text
    coded_example: str | None = None  # an answer that was parsed from its embedded number alone

    @property
    def name(self) -> str:
        return self.cells.name

    @property
    def stated_range(self) -> tuple[int, int] | None:
        return (1, len(self.options.labels)) if self.options.labels else self.options.scale_range

    @property
    def offset(self) -> int:
        return 0 if self.options.labels else self.options.offset or 0

    @property
    def _parsed_codes(self) -> list[int]:
        return np.flatnonzero(self.numbers != NO_NUMBER).tolist()

    @property
    def parsed_texts(self) -> list[str]:
        """The distinct column values that were parsed as numbers."""
        return [self.cells.column.values[code] for code in self._parsed_codes]

    @property
    def category_texts(self) -> list[str]:
        """The item's categories in the file's notation."""
        bounds = self.options.scale_range
        numbers = range(bounds[0], bounds[1] + 1) if bounds else sorted({*self.counts, *self.declared_categories})
        return self.options.labels or [str(number + self.offset) for number in numbers][:MAX_CATEGORIES]

    @property
    def declared_categories(self) -> set[int]:
        """The categories that have SPSS value labels, including unobserved ones."""
        return {number for value in self.cells.column.value_labels if (number := self._get_category(value)) is not None}

    @property
    def header_labels(self) -> dict[int, str]:
        """The labels by number that are declared in the item's name or question text."""
        labels = parse_header_labels(f"{self.name}; {self.cells.description}")
        return {number - self.offset: label for number, label in labels.items()}

    def is_no_answer(self, text: str) -> bool:
        """Return whether `text` (its label, if any) means no answer. "-" is a category if the column has "+"."""
        label, column = self.get_label(text) or text, self.cells.column
        if label in ("-", "--") and not {"+", "++"}.isdisjoint([*column.values, *column.value_labels.values()]):
            return False
        return is_no_answer_label(label)

    def _get_category(self, text: str) -> int | None:
        """Return the category number in `text`, or None if there is none or it is a no-answer code or recoded."""
        coded, label = parse_coded_answer(text), self.get_label(text)
        number = coded.number if coded else parse_number(text)
        if number is None or number != int(number) or text in self.cells.column.declared_missing:
            return None
        codes = set(map(normalize_answer, [*self.options.missing, *self.options.recode]))
        is_code = codes & {normalize_answer(text), str(int(number)), normalize_answer(label or text)}
        return None if is_code or (label and self.is_no_answer(text)) else int(number) - self.offset

    def get_number_labels(self) -> dict[int, str]:
        """Return the labels by number from the header, the SPSS value labels and the cell texts."""
        if self.options.labels:
            return {}
        column = self.cells.column
        labels = {number: label for number, label in self.header_labels.items() if not is_no_answer_label(label)}
        numbers = {text: self._get_category(text) for text in column.value_labels}
        numbers |= {column.values[code]: int(self.numbers[code]) for code in self._parsed_codes}
        recoded = set(map(normalize_answer, self.options.recode))
        for text, number in numbers.items():
            label = self.get_label(text)
            if normalize_answer(text) in recoded:  # either a typo or the label of an endpoint
                label = (label or text) if get_valence(label or text) is not None else ""
            if number is not None and (any(map(str.isalpha, label)) or find_label_scale([label]) is not None):
                labels[number] = label
        return labels

    def get_label(self, text: str) -> str:
        """Return the label of the numbered answer `text`, or "" if it has none."""
        label = self.cells.column.value_labels.get(text, "")
        coded = parse_coded_answer(label or text)
        return coded.label if coded and (coded.label or not label) else label

    def has_category(self, text: str) -> bool:
        return normalize_answer(text) in map(normalize_answer, self.category_texts)

    def find_cells(self, *, numbers: Collection[int] = (), texts: Collection[str] = ()) -> list[CellGroup]:
        """Return the cells that were parsed as one of `numbers` or equal one of `texts`, grouped by source column."""
        column = self.cells.column
        is_match = np.isin(self.numbers, list(numbers))[column.codes] | column.match_predicate({*texts}.__contains__)
        indices = np.flatnonzero(is_match)
        indices = indices[np.argsort(self.cells.row_numbers[indices], kind="stable")]
        return group_cells(column, self.cells.row_numbers, indices, self.cells.origins or self.cells.column_name)


def is_categorical(counts: Collection[int]) -> bool:
    """Return whether value frequencies `counts` are consistent with an ordinal item, allowing for typos."""
    descending = sorted(counts, reverse=True)
    is_concentrated = sum(descending[:MAX_CATEGORIES]) >= MIN_CATEGORY_SHARE * sum(descending)
    return len(descending) <= 2 * MAX_CATEGORIES or is_concentrated


def read_answers(cells: ItemCells, options: ItemOptions) -> ItemAnswers:
    """Parse each distinct value of `cells` as a category number, a no-answer code or an unparsed text."""
    column = cells.column
    answers = ItemAnswers(cells, options, np.full(len(column.values), NO_NUMBER, dtype=np.int16))
    missing = set(map(normalize_answer, options.missing))
    labels = {normalize_answer(label): number for number, label in enumerate(options.labels, start=1)}
    recode = {normalize_answer(text): answer for text, answer in options.recode.items()}
    counts = column.counts
    used_codes = np.flatnonzero(counts).tolist()
    if len(used_codes) > MAX_DISTINCT_VALUES and not is_categorical(counts[used_codes].tolist()):
        answers.unparsed_counts.update({column.values[code]: int(counts[code]) for code in used_codes})
        return answers
    count_by_text = {column.values[code]: counts[code] for code in used_codes}
    for code in used_codes:
        original, count = column.values[code], int(counts[code])
        coded = parse_coded_answer(original)
        text = recode.get(normalize_answer(original), recode.get(str(coded.number), original) if coded else original)
        coded, label = parse_coded_answer(text), answers.get_label(text)
        # An answer can be matched by its text, its label or its embedded number.
        names = (text, label, column.value_labels.get(text), str(coded.number) if coded else "")
        keys = [normalize_answer(name) for name in names if name]
        number: float | None = next((labels[key] for key in keys if key in labels), None)
        if number is None and (is_blank_answer(text) or text in column.declared_missing or missing & {*keys}):
            answers.no_answer_counts[text] += count
            continue
        if not labels and not (label and answers.is_no_answer(text)):
            number = coded.number if coded else parse_number(text)
        # Among plain numbers, a rare "3 or 4" is a typo, not the number 3 with a label.
        is_typo = coded and get_valence(label) is None and count_by_text.get(str(coded.number), 0) > 10 * count
        if number is None or number != int(number) or abs(number) > MAX_CATEGORY_NUMBER or is_typo:
            answers.unparsed_counts[original] += count
        else:
            answers.numbers[code] = number - answers.offset
            answers.counts[int(number) - answers.offset] += count
            if coded and not labels and get_valence(label) is None:
                answers.coded_example = text
    return answers


def build_number_matrix(items: list[ItemAnswers], rating_count: int) -> Ints:
    """Return the parsed numbers, shape (rating, item), with `NO_NUMBER` for a missing answer."""
    numbers = np.full((rating_count, len(items)), NO_NUMBER, dtype=np.int16, order="F")
    for item, column in zip(items, numbers.T, strict=True):
        column[item.cells.ratings] = item.numbers[item.cells.column.codes]
    return numbers
