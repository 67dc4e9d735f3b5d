"""The header and leading rows of a table, which are used for layout detection."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

from raterlens.data.cells import normalize_name
from raterlens.data.lexicon.exports import ExportFormat, detect_export_format
from raterlens.data.limits import HEAD_ROWS
from raterlens.data.readers.header import Header
from raterlens.data.readers.spss import SpssFile
from raterlens.data.table import Column, Table


@dataclass(frozen=True)
class TableHead:
    table: Table
    header: Header

    @property
    def names(self) -> list[str]:
        return self.header.names

    @property
    def is_complete(self) -> bool:
        """Whether the leading rows are the entire table."""
        return len(self.table.head) < HEAD_ROWS

    @cached_property
    def export_format(self) -> ExportFormat | None:
        return detect_export_format(self.names)

    @cached_property
    def descriptions(self) -> dict[str, str]:
        texts = zip(self.names, self.table.descriptions or self.header.descriptions, strict=False)
        return {name: text for name, text in texts if text}

    @cached_property
    def columns(self) -> dict[str, Column]:
        """The leading data rows by column name, excluding empty rows and repeated headers."""
        header_rows = self.table.head[self.header.row : self.header.end]
        rows = [row[: len(self.names)] for row in self.table.head[self.header.end :] if row not in header_rows]
        cells = zip_longest(self.names, *(row for row in rows if "".join(row).strip()), fillvalue="")
        columns = [Column.from_cells(column_cells[1:]) for column_cells in cells]
        if isinstance(self.table, SpssFile):
            columns = [self.table.attach_metadata(index, column) for index, column in enumerate(columns)]
        return dict(zip(self.names, columns, strict=True))

    def find_columns(self, names: Sequence[str]) -> list[str]:
        """Return the `names` that match a column, in the table's spelling."""
        spellings = {normalize_name(name): name for name in self.names}
        return [n if n in self.names else spellings[normalize_name(n)] for n in names if normalize_name(n) in spellings]
