"""The remaining rows of an import, with a record of the excluded ones."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from raterlens.arrays import Flags, Ints
from raterlens.data.notes import Note
from raterlens.data.problems import CellGroup, ImportFailed, ImportLog, ImportProblem, group_cells
from raterlens.data.report import ExcludedRows, RowCounts
from raterlens.data.table import Column
from raterlens.language import _, ngettext
from raterlens.number_formats import format_number

MAX_LISTED_ROWS = 10


@dataclass
class Rows:
    """The mapped columns of the rows that have not been excluded."""

    columns: dict[str, Column]  # by the name in the mapping
    numbers: Ints  # 1-based row numbers, as in a spreadsheet
    exclusions: list[ExcludedRows] = field(default_factory=list)
    # All columns of the file, plus the items of a long-format file.
    file_columns: list[str] = field(default_factory=list)
    origins: dict[str, Column] = field(default_factory=dict)  # by merged column, each cell's source column
    descriptions: dict[str, str] = field(default_factory=dict)  # question text by column
    is_stacked: bool = False  # if true, each block is a row, so `numbers` has duplicates
    sheet_codes: Ints | None = None  # per row; set if a sheet may be about several teachers
    course_questions: frozenset[str] = frozenset()  # normalized names of the questions that such a sheet answers once

    def drop_rows(self, mask: Flags, reason: Callable[[], str], log: ImportLog | None = None) -> None:
        """Remove the rows in `mask` and record the `reason`. If `log` is given, also add a warning."""
        if not mask.any():
            return
        numbers = whole_rows = self.numbers[mask]
        if self.is_stacked:
            # A file row counts as read while at least one of its blocks remains.
            whole_rows = np.setdiff1d(numbers, self.numbers[~mask])
        if len(whole_rows):
            self.exclusions.append(build_exclusion(reason, whole_rows))
        if log and self.is_stacked:
            log.add_warning(
                lambda: _("Blocks left out: {count}, first in row {row}: {reason}.").format(
                    count=format_number(len(numbers)), row=numbers[0], reason=reason()
                )
            )
        elif log:
            log.add_warning(
                lambda: ngettext(
                    "Left out row {row}: {reason}.", "Left out row {row} and {more} more: {reason}.", len(numbers)
                ).format(row=numbers[0], more=format_number(len(numbers) - 1), reason=reason())
            )
        is_retained = ~mask
        self.columns = {name: column.take_rows(is_retained) for name, column in self.columns.items()}
        self.origins = {name: column.take_rows(is_retained) for name, column in self.origins.items()}
        self.numbers = self.numbers[is_retained]
        self.sheet_codes = None if self.sheet_codes is None else self.sheet_codes[is_retained]

    def get_cells(self, name: str, mask: Flags) -> list[CellGroup]:
        """Return the cells in `mask` of the mapped column `name`, grouped by their source column in the file."""
        return group_cells(self.columns[name], self.numbers, np.flatnonzero(mask), self.origins.get(name, name))

    def build_empty_table_error(self, message: str, log: ImportLog) -> ImportFailed:
        """Return the error for a table without data rows. `message` must contain a `{reasons}` placeholder."""
        reasons = "; ".join(f"{entry.reason}: {format_number(entry.count)}" for entry in self.exclusions)
        problem = ImportProblem(message=message.format(reasons=reasons), remedy=_("Check the export and the mapping."))
        return ImportFailed([*log.problems, problem])

    def count_rows(self) -> RowCounts:
        read_count = len(np.unique(self.numbers) if self.is_stacked else self.numbers)
        total = read_count + sum(entry.count for entry in self.exclusions)
        return RowCounts(total=total, read=read_count, left_out=self.exclusions)


def build_exclusion(reason: Callable[[], str], numbers: Ints) -> ExcludedRows:
    return ExcludedRows(reason=Note.from_callable(reason), count=len(numbers), rows=numbers[:MAX_LISTED_ROWS].tolist())
