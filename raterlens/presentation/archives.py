"""Spreadsheets and ZIP archives of tables and PDFs."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import pandas as pd
import xlsxwriter

from raterlens.errors import InputError
from raterlens.language import Language, _, speaking
from raterlens.presentation.released_reports.target_report import build_target_document
from raterlens.presentation.rendering.blocks import Letterhead
from raterlens.presentation.rendering.pdf import render_pdf
from raterlens.publication.contents import ReleaseMetadata, TargetReport

MAX_SHEET_ROWS = 1_048_575  # excluding the header row
MAX_FILE_NAME_LENGTH = 50  # characters, so that it stays under 255 bytes in any script
MAX_FILE_STEM_BYTES = 240  # for a file name of several parts


def render_xlsx(tables: dict[str, pd.DataFrame]) -> bytes:
    """Render tables as an Excel workbook in which no string becomes a formula or a link.

    Parameters
    ----------
    tables
        The content of each worksheet, by worksheet name.

    Returns
    -------
    bytes
        The XLSX file.

    Raises
    ------
    InputError
        If a table has more than `MAX_SHEET_ROWS` rows.
    """
    if any(len(table) > MAX_SHEET_ROWS for table in tables.values()):
        raise InputError(_("A table has more rows than a spreadsheet holds. Take the CSV files."))
    file = io.BytesIO()
    # Without `in_memory`, XlsxWriter writes the data to the system's temporary directory.
    options = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(file, options) as workbook:
        bold = workbook.add_format({"bold": True, "bottom": 1})
        for name, table in tables.items():
            sheet = workbook.add_worksheet(name)
            # write() would parse "{=1+1}" as an array formula despite the options.
            sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
            sheet.write_row(0, 0, table.columns, bold)
            for index, (_name, column) in enumerate(table.items()):
                sheet.write_column(1, index, column.astype(object).where(column.notna(), None).tolist())
            sheet.freeze_panes(1, 1)
            if len(table.columns) > 1:
                sheet.autofilter(0, 0, len(table), len(table.columns) - 1)
            sheet.autofit()
    return file.getvalue()


def render_csv_archive(tables: dict[str, pd.DataFrame], encode: Callable[[pd.DataFrame], bytes]) -> bytes:
    """Return a ZIP archive with a CSV file per table, whose content is `encode(table)`."""
    return b"".join(stream_zip((f"{name}.csv", encode(table)) for name, table in tables.items()))


def render_target_pdfs(
    metadata: ReleaseMetadata, targets: Iterable[TargetReport], letterhead: Letterhead, language: Language
) -> Iterator[tuple[str, bytes]]:
    """Yield the file name and the PDF of each target's released report, rendered lazily in `language`."""
    for position, target in enumerate(targets, 1):
        with speaking(language):  # per file, since a streaming response may resume in another thread
            pdf = render_pdf(build_target_document(metadata, target), letterhead)
        yield format_pdf_name(position, target.display_name), pdf


def format_pdf_name(position: int, *names: str) -> str:
    """Return a PDF file name of `names`, prefixed with `position` so that equal sanitized names stay unique."""
    stem = f"{position:04d} {' - '.join(map(sanitize_file_name, names))}"
    return f"{stem.encode()[:MAX_FILE_STEM_BYTES].decode(errors='ignore')}.pdf"


def sanitize_file_name(name: str) -> str:
    """Return the words of `name`, truncated to `MAX_FILE_NAME_LENGTH` characters, or "report" if it has none."""
    return " ".join(re.findall(r"\w[\w-]*", name))[:MAX_FILE_NAME_LENGTH].strip() or "report"


def stream_zip(files: Iterable[tuple[str, bytes]]) -> Iterator[bytes]:
    """Yield a ZIP archive of (name, content) pairs in chunks, with one file in memory at a time."""
    buffer: Any = _WriteBuffer()
    with ZipFile(buffer, "w", ZIP_DEFLATED) as archive:
        for name, content in files:
            archive.writestr(name, content)
            yield buffer.drain_bytes()
    yield buffer.drain_bytes()


class _WriteBuffer(io.RawIOBase):
    """A write-only, non-seekable stream that accumulates bytes until they are drained."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def write(self, data: Any) -> int:
        self._buffer += data
        return len(data)

    def drain_bytes(self) -> bytes:
        """Return the buffered bytes and clear the buffer."""
        content, self._buffer = bytes(self._buffer), bytearray()
        return content
