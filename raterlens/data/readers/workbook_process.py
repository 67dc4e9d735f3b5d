"""Subprocess script that measures an XLS or ODS workbook under a memory limit.

calamine allocates each sheet's entire bounding rectangle when it opens these formats, so a small file could exhaust
the memory. The arguments are the file path and the limit in bytes. The script prints the maximum column count and
the maximum cell count over all sheets.
"""

import resource
import sys
from pathlib import Path

from python_calamine import CalamineWorkbook


def main() -> None:
    memory_limit = int(sys.argv[2])
    resource.setrlimit(resource.RLIMIT_DATA, (memory_limit, memory_limit))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with Path(sys.argv[1]).open("rb") as stream:
        book = CalamineWorkbook.from_filelike(stream)
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
    last_cells = [sheet.end or (0, 0) for sheet in sheets]
    print(max(column + 1 for _, column in last_cells), max((row + 1) * (column + 1) for row, column in last_cells))


if __name__ == "__main__":
    main()
