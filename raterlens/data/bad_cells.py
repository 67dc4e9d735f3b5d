"""CSV export of all cells that caused an import to fail."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from raterlens.data.problems import CellGroup, ImportProblem
from raterlens.data.table import Column
from raterlens.tables import FORMULA_START


def format_bad_cells(problems: Sequence[ImportProblem]) -> bytes:
    """Return a CSV file with one line per cell that `problems` affect, in ascending row order.

    Parameters
    ----------
    problems
        The `problems` of an `ImportFailed`. A problem without a row, such as a question about an item, adds no line.

    Returns
    -------
    bytes
        UTF-8 with a byte order mark, for Excel. The columns are `row`, `column`, `value` and `problem`.
        Text that starts like a formula is prefixed with an apostrophe.
    """
    row_numbers, line_suffixes = [np.zeros(0, dtype=np.int64)], [np.zeros(0, dtype=object)]
    for problem in problems:
        for group in problem.cell_groups or _build_first_cell_group(problem):
            # Format each distinct value once, regardless of its frequency.
            indices, codes = pd.factorize(group.column.codes)
            fields = [(group.column_name, group.column.values[code], problem.message) for code in codes]
            row_numbers.append(group.row_numbers)
            line_suffixes.append(np.array([",".join(map(_quote_field, record)) for record in fields], object)[indices])
    rows, suffixes = np.concatenate(row_numbers), np.concatenate(line_suffixes)
    order = np.argsort(rows, kind="stable")
    lines = (f"{row},{end}\n" for row, end in zip(rows[order].tolist(), suffixes[order], strict=True))
    return ("row,column,value,problem\n" + "".join(lines)).encode("utf-8-sig")


def _build_first_cell_group(problem: ImportProblem) -> list[CellGroup]:
    if problem.row is None:
        return []
    column = Column(np.zeros(1, dtype=np.int8), [problem.value or ""])
    return [CellGroup(problem.column or "", np.array([problem.row]), column)]


def _quote_field(text: str) -> str:
    # In locales whose list separator is a semicolon, Excel splits cells at semicolons even inside these quotes.
    parts = [_escape_formula(part) for part in text.split(";")]
    return '"' + ";".join(parts).replace('"', '""') + '"'


def _escape_formula(text: str) -> str:
    return "'" + text if FORMULA_START.match(text.lstrip(' "')) else text
