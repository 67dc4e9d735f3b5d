"""Format detection by file signature, and worksheet selection. The file name is ignored."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from raterlens.data.cells import normalize_name
from raterlens.data.limits import MAX_FILE_MEGABYTES, MEGABYTE, check_limit
from raterlens.data.mapping.table_mapping import TableMapping
from raterlens.data.problems import Choice, ImportFailed, build_import_error, format_list, quote_text
from raterlens.data.questions import build_question
from raterlens.data.readers.delimited import DelimitedFile
from raterlens.data.readers.header import has_columns
from raterlens.data.readers.header_names import add_teacher_columns
from raterlens.data.readers.spss import SpssFile
from raterlens.data.readers.workbook import Workbook
from raterlens.data.table import Table
from raterlens.language import _

WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # XLSX and ODS; XLS
SPSS_SIGNATURES = (b"$FL2", b"$FL3")


@dataclass(frozen=True)
class OpenFile:
    """An opened file, containing either one table or a workbook."""

    content: Table | Workbook

    @property
    def sheets(self) -> list[str]:
        return self.content.sheets if isinstance(self.content, Workbook) else []

    def iterate_tables(self, sheet: str | None) -> Iterator[tuple[str | None, Table]]:
        """Yield (name, table) for `sheet`, or for every worksheet if it is None. Other formats yield (None, table)."""
        if not isinstance(self.content, Workbook):
            yield None, add_teacher_columns(self.content)
            return
        names = [name for name in self.sheets if sheet is None or normalize_name(name) == normalize_name(sheet)]
        if not names:
            remedy = _("The sheets are {sheets}.").format(sheets=format_list(self.sheets))
            raise build_import_error(_("There is no sheet {sheet}").format(sheet=quote_text(sheet)), remedy)
        for name in names:
            yield name, add_teacher_columns(self.content.open_sheet(name))


def open_table(path: Path, mapping: TableMapping) -> Table:
    """Open the table at `path`. In a workbook, select `mapping.sheet` or the only sheet with the mapped columns."""
    file = open_file(path, mapping.encoding, mapping.separator)
    if mapping.sheet is not None or len(file.sheets) < 2:
        return next(file.iterate_tables(mapping.sheet))[1]
    matching_sheets = [name for name, table in file.iterate_tables(None) if has_columns(table.head, mapping.columns)]
    if len(matching_sheets) == 1:
        return next(file.iterate_tables(matching_sheets[0]))[1]
    choices = []
    for name in matching_sheets or file.sheets:
        label = _("Sheet {sheet}").format(sheet=quote_text(name))
        choices.append(Choice(label=label, change={"sheet": name}, option=f"--sheet {quote_text(name)}"))
    if matching_sheets:
        message = _("More than one sheet has the columns {columns}").format(columns=format_list(mapping.columns))
    else:
        message = _("No sheet has the columns {columns}").format(columns=format_list(mapping.columns))
    raise ImportFailed([build_question(message, _("Choose a sheet."), _("Which sheet holds the data?"), choices)])


def open_file(path: Path, encoding: str | None, separator: str | None) -> OpenFile:
    """Check the size of the file at `path`, and open it with the reader for its signature."""
    try:
        size = path.stat().st_size
        with path.open("rb") as stream:
            signature = stream.read(4)
    except OSError as error:
        message = _("{file} cannot be opened: {cause}").format(file=quote_text(path, 200), cause=error.strerror)
        raise build_import_error(message, _("Check the path.")) from None
    if size == 0:
        raise build_import_error(_("The file is empty"), _("Export it again."))
    check_limit(-(-size // MEGABYTE), MAX_FILE_MEGABYTES, "MB")
    if signature in WORKBOOK_SIGNATURES:
        return OpenFile(Workbook(path))
    return OpenFile(SpssFile(path) if signature in SPSS_SIGNATURES else DelimitedFile(path, encoding, separator))
