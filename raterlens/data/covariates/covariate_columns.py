"""Parsing of a covariate, enrolment or outcome column. Ambiguous values raise a question."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from raterlens.arrays import Floats
from raterlens.data.answers.no_answer_codes import COMMON_CODE_PATTERN
from raterlens.data.cells import format_cell, is_blank_answer, normalize_answer, normalize_name, parse_number
from raterlens.data.covariates.covariate_questions import CovariateProblemReporter
from raterlens.data.layout.rows import Rows
from raterlens.data.lexicon.answer_labels import is_no_answer_label
from raterlens.data.lexicon.number_parsing import parse_numbers
from raterlens.data.limits import MAX_LEVELS
from raterlens.data.mapping.table_mapping import TableMapping
from raterlens.data.problems import ImportLog
from raterlens.data.ratings import Covariate


class BackgroundColumn:
    """A parser for one attribute column. Its `read_*` methods return one value per row and log any problems.

    A problem offers to read invalid texts as missing only if there are at most `max_missing_text_count` of them.
    """

    def __init__(
        self, name: str, rows: Rows, mapping: TableMapping, log: ImportLog, max_missing_text_count: int = 20
    ) -> None:
        self.name, self.column, self.mapping = name, rows.columns[name], mapping
        self.reporter = CovariateProblemReporter(name, rows, log, max_missing_text_count)
        self.confirmed = mapping.get_confirmed_values(name)
        missing = mapping.get_missing_codes(name)
        self.counts = Counter[str]()
        for text, count in zip(self.column.values, self.column.counts.tolist(), strict=True):
            is_missing = not count or is_blank_answer(text) or text in self.column.declared_missing
            if not (is_missing or (missing and missing & self._get_match_keys(text))):
                self.counts[text] = count

    def read_covariate(self) -> Covariate:
        """Parse the column as a numeric or a categorical covariate, depending on the mapping and on its values."""
        parsed = parse_numbers(self.counts, self.mapping.decimal).values
        text_count = sum(n for text, n in self.counts.items() if text not in parsed and not is_no_answer_label(text))
        is_labelled = self.counts.keys() <= self.column.value_labels.keys()
        is_declared_categorical = normalize_name(self.name) in map(normalize_name, self.mapping.categorical)
        if not (is_declared_categorical or is_labelled or text_count > sum(self.counts[text] for text in parsed)):
            return Covariate(self.name, self.read_numeric_values(may_be_categories=True))
        self._resolve_missing_codes(parsed)
        levels = self._list_levels()
        if len(levels) > MAX_LEVELS:
            self.reporter.report_too_many_levels(len(levels))
        elif not (is_declared_categorical or is_labelled) and _has_unit_suffix(levels):
            self.reporter.warn_unit_suffix(levels[0])
        level_indices = {normalize_level(level): index for index, level in enumerate(levels)}
        values = {text: level_indices[normalize_level(self._get_label(text))] for text in self.counts}
        return Covariate(self.name, self._get_row_values(values), levels)

    def read_numeric_values(self, may_be_categories: bool = False) -> Floats:
        parsed = parse_numbers(self.counts, self.mapping.decimal)
        if parsed.ambiguous:
            self.reporter.report_ambiguous_decimal(parsed.ambiguous[0])
        else:
            self._resolve_missing_codes(parsed.values, should_check_text=False)
        self._check_numeric_values(parsed.values, may_be_categories)
        return self._get_row_values({text: value for text, value in parsed.values.items() if text in self.counts})

    def read_enrolments(self) -> Floats:
        """Parse the column as positive integers, so "1.200" is 1200. Zero and negative values mean unknown."""
        with_point, with_comma = (parse_numbers(self.counts, mark).values for mark in ".,")
        larger = {text: max(value, with_comma[text]) for text, value in with_point.items()}
        integers = {text: value for text, value in larger.items() if value.is_integer()}
        self._check_numeric_values(integers, may_be_categories=False, requires_integers=True)
        return self._get_row_values({text: value for text, value in integers.items() if value > 0})

    def _check_numeric_values(
        self, numbers: Collection[str], may_be_categories: bool, requires_integers: bool = False
    ) -> None:
        declared = set(map(normalize_answer, self.mapping.missing))
        if words := [text for text in self.counts if text not in numbers and normalize_answer(text) not in declared]:
            self.reporter.report_non_numeric_values(words, may_be_categories, requires_integers)

    def _resolve_missing_codes(self, numbers: dict[str, float], should_check_text: bool = True) -> None:
        """Remove each possible missing-value code from `self.counts`, or log a question or a warning about it.

        A code in `mapping.missing` is removed without a question only if it also resembles a code in this column,
        because 0 may be a valid value.
        """
        declared = set(map(normalize_answer, self.mapping.missing))
        out_of_range = _find_out_of_range_codes(numbers)
        label_texts = self.counts if should_check_text else self.column.value_labels.keys() & self.counts.keys()
        no_answers = [text for text in label_texts if is_no_answer_label(self._get_label(text))]
        for text in list(self.counts):
            is_suspected = out_of_range.get(text) or text in no_answers
            if not (is_suspected or declared or text in out_of_range) or normalize_answer(text) in self.confirmed:
                continue
            if normalize_answer(text) in declared and (is_suspected or text in out_of_range or text not in numbers):
                del self.counts[text]
            elif is_suspected or normalize_answer(text) in declared:
                self.reporter.report_possible_code(text)
            elif text in out_of_range:
                self.reporter.warn_possible_code(text)

    def _list_levels(self) -> tuple[str, ...]:
        """Return the sorted levels. Spellings equal under `normalize_level` merge into the most frequent one."""
        most_frequent: dict[str, str] = {}
        for text in sorted(self.counts, key=lambda text: (-self.counts[text], text)):
            most_frequent.setdefault(normalize_level(self._get_label(text)), text)
        return tuple(map(self._get_label, _sort_levels(most_frequent.values())))

    def _get_label(self, text: str) -> str:
        return self.column.value_labels.get(text) or text

    def _get_match_keys(self, text: str) -> set[str]:
        return {normalize_answer(text), normalize_answer(self._get_label(text))}

    def _get_row_values(self, values: dict[str, float] | dict[str, int]) -> Floats:
        if not values:
            self.reporter.warn_empty_column()
        return np.array([values.get(text, np.nan) for text in self.column.values], float)[self.column.codes]


def normalize_level(level: str) -> str:
    """Return a comparison key for a category label, under which "1.0" equals "1" but "1.10" differs from "1.1"."""
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", normalize_name(level).removesuffix("."))


def convert_to_levels(covariate: Covariate) -> Covariate:
    """Return `covariate` as a categorical one, with a level for each distinct number if it is numeric."""
    if covariate.levels:
        return covariate
    values, is_observed = covariate.values.copy(), ~np.isnan(covariate.values)
    numbers, values[is_observed] = np.unique(values[is_observed], return_inverse=True)
    return Covariate(covariate.name, values, tuple(map(format_cell, numbers.tolist())))


def concatenate_covariates(earlier: Covariate, added: Covariate) -> Covariate:
    """Concatenate two covariates and unify their levels.

    Both must be numeric or both categorical, unless one is entirely missing.
    """
    levels = {normalize_level(level): level for level in earlier.levels}
    for level in added.levels:
        levels.setdefault(normalize_level(level), level)
    values = added.values.copy()
    if added.levels:
        level_indices = np.array([list(levels).index(normalize_level(level)) for level in added.levels])
        is_observed = ~np.isnan(values)
        values[is_observed] = level_indices[values[is_observed].astype(int)]
    return Covariate(earlier.name, np.concatenate([earlier.values, values]), tuple(levels.values()))


def _has_unit_suffix(levels: Sequence[str]) -> bool:
    """Return whether all `levels` are numbers with the same unit, such as "45 min" and "90 min"."""
    matches = [re.fullmatch(r"[+-]?\d[\d.,]* ?(\D+)", normalize_name(level)) for level in levels]
    return len(levels) > 1 and all(matches) and len({match[1] for match in matches if match}) == 1


def _sort_levels(texts: Iterable[str]) -> Sequence[str]:
    return sorted(texts, key=lambda text: (parse_number(text) is None, parse_number(text) or 0, normalize_name(text)))


def _find_out_of_range_codes(numbers: dict[str, float]) -> dict[str, bool]:
    """Return the common missing-value codes outside the range of the other `numbers`.

    Each maps to True if it is distant enough to raise a question, and to False if it warrants only a warning.
    """
    codes = {text: n for text, n in numbers.items() if n.is_integer() and COMMON_CODE_PATTERN.fullmatch(f"{n:.0f}")}
    others = [number for text, number in numbers.items() if text not in codes] or [0.0]
    low, high = min(others), max(others)
    out_of_range = {}
    for text, code in codes.items():
        gap = max(low - code, code - high)
        is_effect_coded = code == -1 and high == 1
        if (code < 0 <= low and not is_effect_coded) or (gap > max(1, (high - low) / 2) and not is_effect_coded):
            out_of_range[text] = True
        elif gap > 1 and not is_effect_coded:
            out_of_range[text] = False
    return out_of_range
