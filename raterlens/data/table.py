"""Format-independent types for tables of text.

Columns are dictionary-encoded, so validation runs once per distinct value instead of once per cell.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from raterlens.arrays import Flags, Ints
from raterlens.data.cells import format_cell, is_plain_ascii, normalize_lines, normalize_text
from raterlens.data.notes import Note


@dataclass(frozen=True)
class Column:
    """A dictionary-encoded text column: `codes` holds an index into `values` for each row."""

    codes: Ints
    values: list[str]  # normalized and distinct; "" is a blank cell
    # Metadata that only SPSS files provide.
    value_labels: dict[str, str] = field(default_factory=dict)
    declared_missing: frozenset[str] = frozenset()
    multiline_texts: dict[str, str] = field(default_factory=dict)  # by value, its text with line breaks, if it has any

    @classmethod
    def from_codes(cls, codes: Ints, texts: Sequence[str]) -> Self:
        """Create a column from indices into `texts`, which are normalized and deduplicated."""
        normalized = texts if is_plain_ascii(texts) else list(map(normalize_text, texts))
        code_map, values = pd.factorize(np.array(normalized, dtype=object))
        multiline = {
            value: normalize_lines(text)
            for value, text in zip(normalized, texts, strict=True)
            if "\n" in text or "\r" in text
        }
        return cls(code_map.astype(select_code_dtype(len(values)))[codes], values.tolist(), multiline_texts=multiline)

    @classmethod
    def from_cells(cls, cells: "Sequence[Any] | pd.Series[Any]") -> Self:
        codes, distinct = pd.factorize(cells if isinstance(cells, pd.Series) else pd.Series(cells, dtype=object))
        # pandas assigns code -1 to missing cells, which indexes the trailing empty string.
        return cls.from_codes(codes, [*map(format_cell, distinct.tolist()), ""])

    @property
    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.values))

    @property
    def is_blank(self) -> Flags:
        return self.match_text("")

    def match_text(self, text: str) -> Flags:
        code = self.values.index(text) if text in self.values else -1
        return np.equal(self.codes, code)

    def match_predicate(self, predicate: Callable[[str], bool]) -> Flags:
        return np.array([predicate(value) for value in self.values], dtype=bool)[self.codes]

    def matches_majority(self, predicate: Callable[[str], bool]) -> bool:
        """Return whether `predicate` holds for more than half of the non-blank cells. It must reject blank cells."""
        return bool(2 * self.match_predicate(predicate).sum() > (~self.is_blank).sum())

    def get_text(self, row: int) -> str:
        return self.values[int(self.codes[row])]

    def take_rows(self, rows: Ints | Flags) -> Self:
        return replace(self, codes=self.codes[rows])

    def drop_unused(self) -> Self:
        """Return the column without the values that no row has."""
        is_used = self.counts > 0
        values = [self.values[code] for code in np.flatnonzero(is_used).tolist()]
        return replace(self, codes=(np.cumsum(is_used) - 1)[self.codes], values=values)


@dataclass(frozen=True)
class TableBody:
    """The data rows of a table, below its header."""

    columns: dict[int, Column]  # the requested columns, by index
    is_filled: Flags  # per row, whether any cell is non-blank, in any column
    is_encoding_guessed: bool = False


class Table(Protocol):
    """The reader interface for a file or one of its worksheets."""

    head: list[list[str]]  # the first `HEAD_ROWS` rows, including title rows
    descriptions: list[str]  # per column, if the format stores descriptions as metadata

    def read_body(
        self, header_row: int, skip_count: int, column_indices: Sequence[int], warnings: list[Note]
    ) -> TableBody:
        """Read the columns at `column_indices`, skipping the first `skip_count` rows, and append to `warnings`."""


def find_blank_rows(columns: Iterable[Column]) -> Flags:
    """Return a mask of the rows that are blank in all `columns`."""
    return np.asarray(np.all([column.is_blank for column in columns], axis=0))


def select_code_dtype(count: int) -> np.dtype[Any]:
    """Return the smallest signed integer dtype that can hold the value `count`."""
    return np.min_scalar_type(-count - 1)


def combine_codes(codes: Sequence[Ints]) -> Ints:
    """Return one code per distinct combination of the `codes` arrays, numbered in order of first appearance."""
    combined = codes[0]
    for part in codes[1:]:
        level_count = int(part.max(initial=0)) + 1
        # Renumbering is the costly step, so it is only done where the next product could overflow.
        if int(combined.max(initial=0)) * level_count > 2**62:
            combined = pd.factorize(combined)[0]
        combined = combined.astype(np.int64, copy=False) * level_count + part
    numbered: Ints = pd.factorize(combined)[0]
    return numbered


def find_first_rows(codes: Ints) -> Ints:
    """Return the index of each code's first occurrence. `codes` must be numbered in order of first appearance."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def concatenate_columns(columns: Sequence[Column]) -> Column:
    offsets = np.cumsum([0, *(len(column.values) for column in columns)])
    offsets = offsets.astype(select_code_dtype(offsets[-1]))
    codes = np.concatenate([column.codes + offset for column, offset in zip(columns, offsets, strict=False)])
    return replace(
        Column.from_codes(codes, [value for column in columns for value in column.values]),
        value_labels={value: label for column in columns[::-1] for value, label in column.value_labels.items()},
        declared_missing=frozenset().union(*(column.declared_missing for column in columns)),
        multiline_texts={value: text for column in columns for value, text in column.multiline_texts.items()},
    )
