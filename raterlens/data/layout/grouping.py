"""Types for groups of repeated columns: duplicates, of which each row fills one, and columns of blocks."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from raterlens.arrays import Flags
from raterlens.data.cells import normalize_answer
from raterlens.data.lexicon import numbering
from raterlens.data.lexicon.answer_labels import is_no_answer_label
from raterlens.data.lexicon.numbering import ColumnFamily
from raterlens.data.readers.head import TableHead
from raterlens.data.table import Column

# Duplicate columns may overlap in this share of rows, so that the import can report those rows as conflicts.
MAX_OVERLAP_SHARE = 0.05


@dataclass(frozen=True)
class ColumnGroup:
    """The columns that repeat one question. Kind "unassigned" has one per teacher, but only one teacher is named."""

    kind: Literal["duplicates", "block", "unassigned"]
    columns: dict[int, str]  # by index of the duplicate or block


@dataclass(frozen=True)
class ColumnGrouping:
    groups: dict[str, ColumnGroup] = field(default_factory=dict)  # by name, which is usually the stem
    block_role: Literal["target", "rater", None] = None  # what differs between the blocks of a row
    further_targets: str | None = None  # the column that lists the targets of all blocks after the first
    rater_names: tuple[str, ...] = ()  # per block, if the headers name the raters
    no_answer_codes: frozenset[str] = frozenset()

    @property
    def readable_groups(self) -> dict[str, list[str]]:
        """The member columns of each group that can be read as a single column."""
        return {name: [*group.columns.values()] for name, group in self.groups.items() if group.kind != "unassigned"}

    def get_names(self, columns: Iterable[str]) -> list[str]:
        """Return `columns` with the members of each group replaced by the group's name, deduplicated in order."""
        names = {column: name for name, members in self.readable_groups.items() for column in members}
        return list(dict.fromkeys(names.get(column, column) for column in columns))

    def find_filled_cells(self, column: Column) -> Flags:
        codes = self.no_answer_codes | column.declared_missing
        return column.match_predicate(lambda text: not is_no_answer_label(text) and normalize_answer(text) not in codes)


def are_duplicate_columns(family: ColumnFamily, head: TableHead, grouping: ColumnGrouping) -> bool:
    """Return whether the columns of `family` are mutually exclusive, i.e. rarely filled in the same row."""
    filled = np.array([grouping.find_filled_cells(head.columns[name]) for name in family.columns.values()])
    counts = filled.sum(axis=1)
    if np.count_nonzero(counts) < 2:
        # A section that is empty, at least in the leading rows, has no overlap either.
        is_duplicate = all(map(numbering.split_duplicate, family.columns.values()))
        return is_duplicate or "" in family.columns or (counts.any() and not head.is_complete)
    overlap_count = (filled.sum(axis=0) > 1).sum()
    return bool(overlap_count <= MAX_OVERLAP_SHARE * (counts.sum() - counts.max()))
