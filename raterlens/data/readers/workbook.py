"""Reader for XLSX, XLS and ODS workbooks."""

import re
import subprocess
import sys
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum

from raterlens.data.cells import format_cell
from raterlens.data.limits import (
    HEAD_ROWS,
    MAX_COLUMNS,
    MAX_UNPACKED_MEGABYTES,
    MAX_WORKBOOK_CELLS,
    MEGABYTE,
    check_limit,
)
from raterlens.data.notes import Note
from raterlens.data.problems import build_import_error
from raterlens.data.table import Column, TableBody
from raterlens.language import _

SIZE_CHECK_SCRIPT = Path(__file__).with_name("workbook_process.py")
# A self-closing cell element (<c r="A1" s="2"/>) has a style but no value.
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?r=["']([A-Z]{1,9})(\d{1,12})["'][^<>/]*>""")


class Workbook:
    def __init__(self, path: Path) -> None:
        with _translate_errors(), path.open("rb") as stream:
            part_names = _list_archive_members(stream)
            if any(name.startswith("xl/worksheets/") and name.endswith(".xml") for name in part_names):
                _check_xlsx_size(stream)
            else:
                _check_size_in_subprocess(path)
            self.has_merged_cells = "content.xml" not in part_names  # calamine cannot list the merged cells of ODS
            stream.seek(0)
            self.book = CalamineWorkbook.from_filelike(stream)
        sheets = self.book.sheets_metadata
        self.sheets = [sheet.name for sheet in sheets if sheet.typ == SheetTypeEnum.WorkSheet]

    def open_sheet(self, name: str) -> "Worksheet":
        with _translate_errors():
            return Worksheet(self.book, name, self.has_merged_cells)


class Worksheet:
    def __init__(self, book: CalamineWorkbook, name: str, has_merged_cells: bool) -> None:
        self.sheet = book.get_sheet_by_name(name, load_merged_cells=has_merged_cells)
        self.merged_ranges = self.sheet.merged_cell_ranges if has_merged_cells else []
        self.descriptions: list[str] = []
        self.head = [[format_cell(_get_display_value(cell)) for cell in row] for row in self._read_rows(HEAD_ROWS)]

    def read_body(
        self, header_row: int, skip_count: int, column_indices: Sequence[int], warnings: list[Note]
    ) -> TableBody:
        rows = self._read_rows(None)[skip_count:]
        columns = {
            index: Column.from_cells([_get_display_value(row[index]) for row in rows]) for index in column_indices
        }
        return TableBody(columns, np.array([row.count("") < len(row) for row in rows], dtype=bool))

    def _read_rows(self, row_count: int | None) -> Sequence[Sequence[object]]:
        # With the defaults, an error value such as #DIV/0! would be read as blank, and row numbers would shift.
        rows: list[list[Any]] = self.sheet.to_python(skip_empty_area=False, nrows=row_count, preserve_errors=True)
        # Copy the value of a vertically merged cell, such as a teacher's name, to all its rows.
        for (top, left), (bottom, _right) in self.merged_ranges:
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]
        return rows


def _get_display_value(cell: object) -> object:
    return cell.value if isinstance(cell, CellError) else cell


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, UnicodeError):
        raise build_import_error(
            _("The file is damaged, has a password or is too large when unpacked, or is no XLSX, XLS or ODS workbook"),
            _("Save it again as XLSX or CSV."),
        ) from None


def _list_archive_members(stream: IO[bytes]) -> list[str]:
    """Return the member names of a ZIP archive after checking its uncompressed size. Return [] for XLS."""
    if stream.read(2) != b"PK":
        return []
    with zipfile.ZipFile(stream) as archive:
        size = sum(part.file_size for part in archive.infolist())
        check_limit(size // MEGABYTE, MAX_UNPACKED_MEGABYTES, "MB unpacked")
        return archive.namelist()


def _check_size_in_subprocess(path: Path) -> None:
    command = [sys.executable, "-P", str(SIZE_CHECK_SCRIPT), str(path), str(MAX_UNPACKED_MEGABYTES * MEGABYTE)]
    process = subprocess.run(command, capture_output=True, check=False)
    if process.returncode:
        raise CalamineError
    width, cell_count = map(int, process.stdout.split())
    check_limit(width, MAX_COLUMNS, "columns")
    check_limit(cell_count, MAX_WORKBOOK_CELLS, "cells in a sheet")


def _check_xlsx_size(stream: IO[bytes]) -> None:
    with zipfile.ZipFile(stream) as archive:
        for part in archive.infolist():
            if part.filename.startswith("xl/worksheets/"):
                with archive.open(part) as xml:
                    _check_sheet_extent(xml)


def _check_sheet_extent(xml: IO[bytes]) -> None:
    """Check the bounding rectangle of the non-empty cells in a worksheet's `xml` against the size limits.

    calamine allocates the entire rectangle, so one distant cell could exhaust the memory.
    """
    height, width, overlap = 0, 0, b""
    while block := xml.read(MEGABYTE):
        if cells := _FILLED_CELL.findall(overlap + block):
            letters, rows = zip(*cells, strict=True)
            width = max(width, *map(_parse_column_letters, set(letters)))
            height = max(height, *map(int, set(rows)))
        check_limit(width, MAX_COLUMNS, "columns")
        check_limit(height * width, MAX_WORKBOOK_CELLS, "cells in a sheet")
        overlap = block[-200:]  # a cell element may span two blocks


def _parse_column_letters(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**exponent for exponent, letter in enumerate(reversed(letters)))
