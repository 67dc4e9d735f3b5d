"""Reader for CSV and TSV files."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any, TextIO, get_args

import clevercsv
import numpy as np
import pandas as pd

from raterlens.arrays import Flags
from raterlens.data.limits import HEAD_ROWS, MAX_CELLS, MAX_COLUMNS, check_limit
from raterlens.data.mapping.ratings_mapping import Separator
from raterlens.data.notes import Note
from raterlens.data.problems import ImportFailed, build_import_error, quote_text
from raterlens.data.readers.column_builder import ColumnBuilder, can_pack_cells
from raterlens.data.readers.text_bytes import WESTERN_ENCODING, detect_encoding, scan_file
from raterlens.data.table import TableBody
from raterlens.language import _
from raterlens.number_formats import format_number

SAMPLE_BYTES = 2**19
SNIFFED_LINES = 40
SNIFFED_CHARACTERS = 50_000
CHUNK_CELLS = 2_000_000


class DelimitedFile:
    """A delimited text file. The encoding and the separator are detected unless they are given."""

    def __init__(self, path: Path, encoding: str | None, separator: str | None) -> None:
        self.path = path
        # A leading sample suffices to reject a file with too many columns.
        self.encoding = encoding or detect_encoding(path, SAMPLE_BYTES)
        with self._open_stream(errors="replace") as stream:
            sample = stream.read(SAMPLE_BYTES // 4)
            self.separator = separator or _sniff_separator(sample)
            for row in islice(self._read_rows(StringIO(sample)), HEAD_ROWS):
                _check_column_count(row)
        self.line_count, self.separator_count, is_ascii = scan_file(path, self.separator)
        if not (encoding or is_ascii):
            self.encoding = detect_encoding(path, path.stat().st_size)
        self.is_encoding_guessed = not encoding and self.encoding == WESTERN_ENCODING
        self.descriptions: list[str] = []
        self.head: list[list[str]] = []
        with self._open_stream() as stream:
            for row in islice(self._read_rows(stream), HEAD_ROWS):
                _check_column_count(row)
                self.head.append(row)

    def read_body(
        self, header_row: int, skip_count: int, column_indices: Sequence[int], warnings: list[Note]
    ) -> TableBody:
        header_width = len(self.head[header_row])
        # One extra column detects rows with too many cells, e.g. due to an unquoted separator in a name.
        width = max(map(len, self.head[header_row:])) + 1
        check_limit((self.line_count - skip_count) * (width - 1), MAX_CELLS, "cells")
        first_rows = self.head[skip_count:]
        builders = {
            index: ColumnBuilder(can_pack_cells(row[index] for row in first_rows if index < len(row)))
            for index in column_indices
        }
        is_filled, has_extra_cells = self._read_columns(skip_count, width, header_width, builders)
        if unpacked_builders := {
            index: ColumnBuilder(is_packed=False) for index in column_indices if builders[index].is_truncated
        }:
            self._read_columns(skip_count, width, header_width, unpacked_builders)
        columns = {index: builder.build_column() for index, builder in (builders | unpacked_builders).items()}
        for column in columns.values():
            is_filled |= ~column.is_blank
        if has_extra_cells.any():
            raise _build_extra_cells_error(skip_count + int(has_extra_cells.argmax()) + 1, int(has_extra_cells.sum()))
        separator_count = self.separator_count - sum(max(len(row) - 1, 0) for row in self.head[:skip_count])
        if skip_count + len(is_filled) != self.line_count or separator_count < is_filled.sum() * (header_width - 1):
            warnings.extend(self._check_irregular_rows(skip_count, header_width))
        return TableBody(columns, is_filled, self.is_encoding_guessed)

    @contextmanager
    def _open_stream(self, errors: str = "strict") -> Iterator[TextIO]:
        try:
            with self.path.open(encoding=self.encoding, errors=errors) as stream:
                yield stream
        except (UnicodeError, LookupError):
            message = _("The file cannot be read as text in the encoding {encoding}").format(
                encoding=quote_text(self.encoding)
            )
            remedy = _("Save it as CSV UTF-8, or name its encoding.")
            raise build_import_error(message, remedy, option="--encoding cp1250") from None
        except csv.Error:
            raise build_import_error(
                _("A cell runs on without end, as after an unclosed quote"), _describe_quote_remedy()
            ) from None

    def _read_rows(self, stream: TextIO) -> Iterator[list[str]]:
        return csv.reader(stream, delimiter=self.separator, skipinitialspace=True)

    def _read_columns(
        self, skip_count: int, width: int, header_width: int, builders: dict[int, ColumnBuilder]
    ) -> tuple[Flags, Flags]:
        """Pass the cells to `builders`, and return two row masks.

        The first marks rows with a non-blank cell in a column that has no builder, and the second marks rows with a
        non-blank cell beyond `header_width`.
        """
        other_indices = [index for index in range(width) if index not in builders]
        # Only the first byte of the other cells is read, which suffices to detect non-blank cells.
        dtypes = {index: builders[index].dtype if index in builders else np.dtype("S1") for index in range(width)}
        is_filled: list[Flags] = [np.zeros(0, bool)]
        has_extra_cells = is_filled.copy()
        for chunk in self._read_chunks(skip_count, dtypes):
            for index, builder in builders.items():
                builder.add_cells(chunk[index].to_numpy())
            is_nonblank = np.array([chunk[index].to_numpy("S1").view(np.uint8) > ord(" ") for index in other_indices])
            is_filled.append(np.logical_or.reduce(is_nonblank))
            has_extra_cells.append(np.logical_or.reduce(is_nonblank[header_width - width :]))
        return np.concatenate(is_filled), np.concatenate(has_extra_cells)

    def _read_chunks(self, skip_count: int, dtypes: dict[int, np.dtype[Any]]) -> Iterator[pd.DataFrame]:
        with self._open_stream() as stream:
            list(islice(self._read_rows(stream), skip_count))
            try:
                yield from pd.read_csv(
                    stream,
                    sep=self.separator,
                    header=None,
                    names=range(len(dtypes)),
                    index_col=False,
                    dtype=dtypes,
                    na_filter=False,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                    chunksize=CHUNK_CELLS // len(dtypes),
                    low_memory=False,
                )
            except pd.errors.ParserError as error:
                raise _convert_parser_error(str(error), skip_count) from None

    def _check_irregular_rows(self, skip_count: int, header_width: int) -> Iterator[Note]:
        """Yield warnings for defects that pandas ignores: short rows, and rows enclosed by an unbalanced quote."""
        short_rows, enclosing_rows = [], []
        with self._open_stream() as stream:
            for row_number, row in enumerate(islice(self._read_rows(stream), skip_count, None), start=skip_count + 1):
                joined = "".join(row)
                if 1 < len(row) < header_width and joined.strip():
                    short_rows.append(row_number)
                may_enclose_row = "\n" in joined and joined.count(self.separator) >= header_width - 1
                if may_enclose_row and any(self._has_embedded_row(cell, header_width) for cell in row):
                    enclosing_rows.append(row_number)
        if short_rows:
            yield Note.from_callable(
                lambda: _(
                    "Row {row} has fewer cells than the header ({count} such rows). The cells "
                    "at its end were read as blank; check that the file is complete."
                ).format(row=short_rows[0], count=format_number(len(short_rows)))
            )
        if enclosing_rows:
            yield Note.from_callable(
                lambda: _(
                    "A quoted text in row {row} seems to contain further rows, which were not read "
                    "({count} such texts). Check that its quotes are closed."
                ).format(row=enclosing_rows[0], count=format_number(len(enclosing_rows)))
            )

    def _has_embedded_row(self, cell: str, header_width: int) -> bool:
        return any(line.count(self.separator) == header_width - 1 for line in cell.split("\n")[1:])


def _sniff_separator(text: str) -> str:
    lines = text[:SNIFFED_CHARACTERS].split("\n")[:SNIFFED_LINES]
    sample = "\n".join(lines).replace("\0", "")  # the sniffer rejects NUL, which some exports use as padding
    # The sniffer also scores these characters as quotes and escapes, which they never are here, and fails on a tie.
    sample = sample.translate(str.maketrans("'~\\", "xxx"))
    dialect = clevercsv.Detector().detect(sample, delimiters=list(get_args(Separator)))
    if dialect is None or not dialect.delimiter:
        remedy = _("Separate columns by commas, semicolons, tabs or |, or name the separator.")
        raise build_import_error(_("No table with columns was found in the file"), remedy, option="--separator")
    return str(dialect.delimiter)


def _check_column_count(row: list[str]) -> None:
    check_limit(len(row) - (row[-1:] == [""]), MAX_COLUMNS, "columns")


def _describe_quote_remedy() -> str:
    return _('Put a text that contains the separator in double quotes, and write a quote inside it as "".')


def _convert_parser_error(parser_message: str, skip_count: int) -> ImportFailed:
    if match := re.search(r"fields in line (\d+)", parser_message):
        return _build_extra_cells_error(skip_count + int(match[1]), 1)
    if match := re.search(r"inside string starting at row (\d+)", parser_message):
        row = skip_count + int(match[1]) + 1
        return build_import_error(_("A quote is never closed"), _describe_quote_remedy(), row=row)
    return build_import_error(_("The rows of the file cannot be told apart"), _("Export the file again."))


def _build_extra_cells_error(row: int, count: int) -> ImportFailed:
    return build_import_error(_("A row has more cells than the header"), _describe_quote_remedy(), row=row, count=count)
