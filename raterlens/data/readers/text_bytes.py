"""Byte-level scanning and encoding detection for text files, before parsing."""

from pathlib import Path
from typing import NamedTuple

import chardet
import numpy as np

from raterlens.data.limits import HEAD_ROWS, MAX_COLUMNS, MAX_ROWS, check_limit
from raterlens.data.problems import build_import_error
from raterlens.language import _

# A file of numbers and a few names has too little text to distinguish legacy code pages. Any other encoding must be
# specified in the mapping.
WESTERN_ENCODING = "cp1252"
DETECTED_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", WESTERN_ENCODING)
BLOCK_BYTES = 2**20


class FileScan(NamedTuple):
    line_count: int
    separator_count: int
    is_ascii: bool


def scan_file(path: Path, separator: str) -> FileScan:
    """Count lines and separators block by block, rejecting an oversized file before it is loaded.

    The line count is approximate. Rows are counted exactly during parsing.
    """
    line_count, separator_count, is_ascii, ends_with_newline = 0, 0, True, True
    with path.open("rb") as stream:
        while block := stream.read(BLOCK_BYTES):
            block_line_count = _count_character(block, "\n") or _count_character(block, "\r")
            block_separator_count = _count_character(block, separator)
            # Reject an overlong row before it is split into millions of cells.
            if not block_line_count and len(block) == BLOCK_BYTES:
                check_limit(block_separator_count, MAX_COLUMNS, "columns")
            line_count += block_line_count
            separator_count += block_separator_count
            is_ascii = is_ascii and block.isascii()
            ends_with_newline = block.endswith((b"\n", b"\r"))
            check_limit(line_count - HEAD_ROWS, MAX_ROWS, "rows")
    return FileScan(line_count + (not ends_with_newline), separator_count, is_ascii)


def detect_encoding(path: Path, byte_count: int) -> str:
    """Detect the text encoding from the first `byte_count` bytes. Raise `ImportFailed` for a binary file."""
    with path.open("rb") as stream:
        data = stream.read(byte_count)
    detection = chardet.detect(data, max_bytes=byte_count, include_encodings=DETECTED_ENCODINGS, compat_names=False)
    if detection["encoding"] is None:
        raise build_import_error(
            _("The file is not a CSV, TSV, XLSX or SPSS file"), _("Export it in one of these formats.")
        )
    return detection["encoding"]


def _count_character(block: bytes, character: str) -> int:
    """Count the occurrences of the ASCII `character` in `block`, several times faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))
