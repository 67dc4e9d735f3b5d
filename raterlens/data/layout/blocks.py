"""Detection of column blocks that repeat within a row, once per target or rater."""

from collections.abc import Collection
from dataclasses import replace
from itertools import chain

import numpy as np

from raterlens.data.cells import normalize_name, parse_number
from raterlens.data.layout.grouping import ColumnGroup, ColumnGrouping, are_duplicate_columns
from raterlens.data.layout.sections import list_question_group_families, remove_group_code
from raterlens.data.lexicon import numbering
from raterlens.data.lexicon.answer_labels import is_possible_answer
from raterlens.data.lexicon.numbering import NUMBERINGS, ColumnFamily, find_column_families
from raterlens.data.lexicon.role_names import ADDITIONAL_TARGET_PATTERN, OBSERVER_WORDS, is_target_name, match_names
from raterlens.data.limits import MAX_CATEGORIES
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.readers.head import TableHead
from raterlens.data.readers.header_names import HeaderNameTable
from raterlens.data.table import Column


def find_blocks(
    head: TableHead, names: list[str], mapping: Mapping | None, grouping: ColumnGrouping
) -> ColumnGrouping | None:
    """Return `grouping` with the blocks that each contain their own target or rater column, or None."""
    families = [find_column_families(names, scheme) for scheme in NUMBERINGS]
    families += list_question_group_families(names)
    if isinstance(head.table, HeaderNameTable):
        return _group_named_blocks(head.table, head.names, names, grouping)
    for role in ("target", "rater"):
        mapped = set(map(normalize_name, mapping.roles.get(role, []))) if mapping else set()
        for anchor in (family for candidates in families for family in candidates):
            if not _is_role_family(anchor, role, mapped, head) or are_duplicate_columns(anchor, head, grouping):
                continue
            aligned = [
                [(family.stem, members) for family in candidates if (members := _align_family(family, anchor, head))]
                for candidates in families
            ]
            groups: dict[str, ColumnGroup] = {}
            assigned: set[str] = set()
            # "Q1_2" may be question 1 of block 2 or vice versa, so prefer the numbering that covers more columns.
            for stem, columns in (
                (anchor.stem, dict(enumerate(anchor.columns.values()))),
                *chain(*sorted(aligned, key=lambda entries: -sum(len(entry[1]) for entry in entries))),
            ):
                if assigned.isdisjoint(columns.values()):
                    groups[stem] = ColumnGroup("block", columns)
                    assigned.update(columns.values())
            if any(_is_answer_column(head.columns[column]) for column in assigned - {*anchor.columns.values()}):
                return replace(grouping, groups=groups, block_role=role)
    return None


def _group_named_blocks(
    table: HeaderNameTable, all_names: list[str], names: list[str], grouping: ColumnGrouping
) -> ColumnGrouping:
    """Return `grouping` with a block per teacher of `table`, restricted to the columns `names`."""
    groups: dict[str, ColumnGroup] = {}
    for index, (_teacher, section) in enumerate(table.sections):
        for name in (all_names[column] for column in (table.width + index, *section)):
            if name in names and (split := table.numbering(name)):
                groups.setdefault(split.stem, ColumnGroup("block", {})).columns[index] = name
    return replace(grouping, groups=groups, block_role="target")


def _is_role_family(family: ColumnFamily, role: str, mapped: Collection[str], head: TableHead) -> bool:
    columns = list(family.columns.values())
    is_mapped = any(normalize_name(name) in mapped for name in (family.stem, *columns))
    texts = (family.stem, remove_group_code(family.stem), head.descriptions.get(columns[0], ""))
    if role == "target":
        is_named = any(map(is_target_name, texts))
    else:
        is_named = bool(match_names(rf"({OBSERVER_WORDS})( ?id| name)?", texts))
    # "Second teacher" next to "Teacher" may list several people.
    is_team = "" in family.columns and match_names(ADDITIONAL_TARGET_PATTERN, columns)
    if is_team or not (is_mapped or is_named):
        return False
    if not any(_is_answer_column(head.columns[name]) for name in columns):
        return True
    # With small numeric values, teacher_1 to teacher_4 are items if adjacent, and ids if each starts a block.
    indices = [head.names.index(name) for name in columns]
    return bool(np.diff(indices).min() > 1 or (is_mapped and "" not in family.columns))


def _is_answer_column(column: Column) -> bool:
    def is_answer(text: str) -> bool:
        number = parse_number(text)
        return bool(text) and (is_possible_answer(text) if number is None else abs(number) < MAX_CATEGORIES)

    return column.matches_majority(is_answer)


def _align_family(family: ColumnFamily, anchor: ColumnFamily, head: TableHead) -> dict[int, str] | None:
    """Return the columns of `family` by block index, or None unless they align with the blocks of `anchor`."""
    counters = list(anchor.columns)
    starts = [head.names.index(name) for name in anchor.columns.values()]
    segments = set(np.searchsorted(starts, [head.names.index(name) for name in family.columns.values()]))
    if len(segments) == 1 and 0 < segments.pop() < len(starts):
        return None  # all columns are within one block
    if family.columns.keys() <= set(counters):
        return {counters.index(counter): name for counter, name in family.columns.items()}
    has_same_numbering = all(
        columns.keys() >= {"1"} and "" not in columns for columns in (family.columns, anchor.columns)
    )
    is_aligned = len(family.columns) == len(counters) and not has_same_numbering
    return dict(enumerate(family.columns.values())) if is_aligned else None


def find_marked_blocks(head: TableHead, names: list[str], grouping: ColumnGrouping) -> ColumnGrouping:
    """Return `grouping` with the blocks marked like "[Teacher 2] ...", whose further targets are in one column."""
    further_targets = next(iter(match_names(ADDITIONAL_TARGET_PATTERN, names)), None)
    marked = find_column_families(names, numbering.split_at_target, 1)
    marked = [family for family in marked if not is_target_name(family.stem)]
    if all(
        len(family.columns) < 2 or (not further_targets and are_duplicate_columns(family, head, grouping))
        for family in marked
    ):
        marked = []
    groups = {}
    for family in marked:
        columns = {_get_block_index(counter): name for counter, name in family.columns.items()}
        groups[family.stem] = ColumnGroup("block" if further_targets else "unassigned", columns)
    if further_targets and not groups:
        # Duplicate headers form a co-teacher's block if they are filled only in rows that name a co-teacher.
        is_single_target = ~grouping.find_filled_cells(head.columns[further_targets])
        for family in find_column_families(names, numbering.split_duplicate):
            filled_masks = [grouping.find_filled_cells(head.columns[name]) for name in family.columns.values()]
            if (
                not any(is_filled[is_single_target].any() for is_filled in filled_masks[1:])
                and (filled_masks[0] & filled_masks[1]).any()
            ):
                groups[family.stem] = ColumnGroup("block", dict(enumerate(family.columns.values())))
    if further_targets and groups:
        return replace(grouping, groups=groups, block_role="target", further_targets=further_targets)
    return replace(grouping, groups=groups)


def _get_block_index(counter: str) -> int:
    return max(int(counter or 1) - 1, 0) if not counter.isalpha() else ord(counter) - ord("A")
