"""Reader for SPSS files, including their value labels and user-missing codes."""

import json
import pickle
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from raterlens.data.cells import format_cell, normalize_text, parse_number
from raterlens.data.limits import HEAD_ROWS, MAX_COLUMNS, MAX_ROWS, MAX_UNPACKED_MEGABYTES, MEGABYTE, check_limit
from raterlens.data.notes import Note
from raterlens.data.problems import build_import_error
from raterlens.data.readers.frame import FrameTable
from raterlens.data.table import Column, TableBody
from raterlens.language import _

READER_SCRIPT = Path(__file__).with_name("spss_process.py")
BYTES_PER_CELL = 8


class SpssFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        first_rows, self.metadata = self._run_reader(row_limit=HEAD_ROWS, output_format="dict")
        row_count, width = self.metadata.number_rows or 0, len(self.metadata.column_names)
        check_limit(width, MAX_COLUMNS, "columns")
        check_limit(row_count, MAX_ROWS, "rows")
        check_limit(row_count * width * BYTES_PER_CELL // MEGABYTE, MAX_UNPACKED_MEGABYTES, "MB unpacked")
        self.head = FrameTable(pd.DataFrame(first_rows)).head
        self.descriptions = [label or "" for label in self.metadata.column_labels]

    def read_body(
        self, header_row: int, skip_count: int, column_indices: Sequence[int], warnings: list[Note]
    ) -> TableBody:
        names = [self.metadata.column_names[index] for index in column_indices]
        # The row limit bounds memory use for files whose header has no row count.
        frame, _ = self._run_reader(usecols=names, row_limit=MAX_ROWS + 1)
        body = FrameTable(frame[names]).read_body(header_row, skip_count, range(len(names)), warnings)
        columns = map(self.attach_metadata, column_indices, body.columns.values())
        return TableBody(dict(zip(column_indices, columns, strict=True)), body.is_filled)

    def attach_metadata(self, index: int, column: Column) -> Column:
        """Return `column` with the value labels and user-missing codes of the SPSS variable at `index`."""
        name = self.metadata.column_names[index]
        raw_labels = self.metadata.variable_value_labels.get(name, {})
        labels = {normalize_text(format_cell(value)): normalize_text(label) for value, label in raw_labels.items()}
        missing_ranges = self.metadata.missing_ranges.get(name, [])
        values = (*column.values, *labels)
        missing = {value for value in values if any(_is_in_missing_range(value, bounds) for bounds in missing_ranges)}
        return replace(column, value_labels=labels, declared_missing=frozenset(missing))

    def _run_reader(self, **options: Any) -> tuple[Any, Any]:
        command = [sys.executable, "-P", str(READER_SCRIPT), str(self.path)]
        process = subprocess.run(command, input=json.dumps(options).encode(), capture_output=True, check=False)
        if process.returncode:
            raise build_import_error(
                _("The SPSS file is damaged and cannot be read"), _("Save it again as .sav, or as CSV.")
            )
        data, metadata = pickle.loads(process.stdout)
        return data, metadata


def _is_in_missing_range(value: str, missing_range: dict[str, Any]) -> bool:
    if isinstance(missing_range["lo"], str):
        return value == normalize_text(missing_range["lo"])
    number = parse_number(value)
    return number is not None and missing_range["lo"] <= number <= missing_range["hi"]
