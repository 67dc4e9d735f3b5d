"""An adapter that adds teacher columns to a table whose teachers are named only in its headers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from raterlens.data.lexicon import numbering
from raterlens.data.lexicon.answer_labels import is_empty_comment
from raterlens.data.lexicon.numbering import find_column_families
from raterlens.data.lexicon.role_names import is_target_name
from raterlens.data.notes import Note
from raterlens.data.readers.header import MAX_TITLE_ROWS, build_column_names
from raterlens.data.table import Column, Table, TableBody

# Not translated, because mappings refer to it.
TARGET_STEM = "Teacher"
_SCHEMES = {"{stem} [{name}]": numbering.split_bracketed_counter, "{name} [{stem}]": numbering.split_bracketed_stem}


class HeaderNameTable:
    """A `Table` with a column "Teacher [Ada Roth]" for each teacher, filled where a row answers about that teacher.

    `sections` holds each teacher's column indices, and `header_row` the index of the header in `table.head`.
    `pattern` is the format of the headers, a key of `_SCHEMES`.
    """

    def __init__(self, table: Table, header_row: int, sections: dict[str, list[int]], pattern: str) -> None:
        self.numbering = _SCHEMES[pattern]
        self.table, self.sections, self.descriptions = table, list(sections.items()), table.descriptions
        self.width = len(table.head[header_row])
        self.head = table.head[:header_row]
        for row in table.head[header_row:]:
            cells = [*row, *[""] * self.width][: self.width]
            if row == table.head[header_row]:
                added = [pattern.format(stem=TARGET_STEM, name=name) for name in sections]
            else:
                added = [
                    name * (not all(is_empty_comment(cells[i]) for i in section)) for name, section in self.sections
                ]
            self.head.append([*cells, *added])

    def read_body(
        self, header_row: int, skip_count: int, column_indices: Sequence[int], warnings: list[Note]
    ) -> TableBody:
        added = {index: self.sections[index - self.width] for index in column_indices if index >= self.width}
        indices = {*column_indices, *(index for _name, section in added.values() for index in section)} - added.keys()
        body = self.table.read_body(header_row, skip_count, sorted(indices), warnings)
        columns = dict(body.columns)
        for index, (name, section) in added.items():
            is_empty = np.all([body.columns[member].match_predicate(is_empty_comment) for member in section], axis=0)
            columns[index] = Column(is_empty.astype(np.int8), [name, ""])
        return replace(body, columns=columns)


def add_teacher_columns(table: Table) -> Table:
    """Return `table` as a `HeaderNameTable` if its headers are a grid of questions and full names, else unchanged.

    No other column may hold the teachers' names, or be named like a teacher column.
    """
    rows = enumerate(table.head[:MAX_TITLE_ROWS])
    header_row = next((index for index, row in rows if sum(cell.rstrip().endswith("]") for cell in row) >= 4), None)
    if header_row is None:
        return table
    names = build_column_names(table.head[header_row])
    if any(map(is_target_name, names)):
        return table
    grids = []
    for pattern, scheme in _SCHEMES.items():
        families = [f for f in find_column_families(names, scheme) if all(map(numbering.is_full_name, f.columns))]
        sections = defaultdict(list)
        for family in families:
            for name, column in family.columns.items():
                sections[name].append(names.index(column))
        if sum(len(section) > 1 for section in sections.values()) > 1:
            grids.append((pattern, sections))
    # If both parts of the headers resemble names, the teachers cannot be told from the questions.
    if len(grids) != 1:
        return table
    pattern, sections = grids[0]
    if any(cell.strip() in sections for row in table.head[header_row + 1 :] for cell in row):
        return table
    return HeaderNameTable(table, header_row, sections, pattern)
