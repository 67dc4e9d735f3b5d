"""Merging of duplicate columns, which hold one question and of which each row fills one."""

from collections.abc import Sequence

import numpy as np

from raterlens.arrays import Flags, Ints
from raterlens.data.layout.grouping import ColumnGrouping
from raterlens.data.layout.rows import Rows
from raterlens.data.problems import CellGroup, ImportLog, ImportProblem, format_list
from raterlens.data.questions import build_list_choice, build_question
from raterlens.data.table import Column, concatenate_columns
from raterlens.language import _


def merge_duplicate_columns(rows: Rows, grouping: ColumnGrouping, private_columns: list[str], log: ImportLog) -> None:
    """Add one merged column per group of duplicates to `rows`, and log rows with conflicting answers.

    The cells of the groups in `private_columns` are not quoted.
    """
    file_columns = dict(rows.columns)  # a group may be named like a member of another group
    for name, group in grouping.groups.items():
        if group.kind != "duplicates":
            continue
        names = list(group.columns.values())
        columns = [file_columns[member] for member in names]
        rows.columns[name], origin, conflicts = merge_columns(columns, grouping)
        rows.origins[name] = Column(origin, names)
        if conflicts.any():
            if name in private_columns:
                columns = [Column(np.zeros(len(origin), np.int8), [_("(hidden)")])] * len(names)
            cells = [
                CellGroup(member, rows.numbers[mask], column.take_rows(mask))
                for member, column, mask in zip(names, columns, conflicts, strict=True)
                if mask.any()
            ]
            log.problems.append(_build_conflict_problem(name, names).with_cells(cells))


def merge_columns(columns: Sequence[Column], grouping: ColumnGrouping) -> tuple[Column, Ints, Flags]:
    """Merge `columns` by taking the first answer in each row.

    Return the merged column, each row's source column index, and a mask of conflicting answers, shape (column,
    row).
    """
    is_filled = np.array([grouping.find_filled_cells(column) for column in columns])
    # In a row without an answer, prefer a no-answer code to a blank, so that the code is counted.
    origin = (is_filled.astype(np.int8) + np.array([~column.is_blank for column in columns])).argmax(axis=0)
    joined = concatenate_columns(columns)
    merged = joined.take_rows(origin * len(origin) + np.arange(len(origin)))
    return merged, origin, is_filled & (joined.codes.reshape(is_filled.shape) != merged.codes)


def _build_conflict_problem(name: str, columns: list[str]) -> ImportProblem:
    choice = build_list_choice(_("They are different questions"), "separate_columns", [name])
    template = _("The columns {columns} seem to be one question, but a row answers it twice")
    remedy = _("Keep one answer in each such row, or choose:")
    return build_question(template.format(columns=format_list(columns)), remedy, remedy, [choice])
