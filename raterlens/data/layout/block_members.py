"""Assignment to the teachers' blocks of the repeated columns that the detection of blocks leaves over.

A teacher's comment column is often empty in the leading rows, or numbered differently from the items. Outside its
block it would be read as a question about the course, and shown to the co-teachers.
"""

from dataclasses import replace

from raterlens.data.layout.grouping import ColumnGroup, ColumnGrouping
from raterlens.data.lexicon import numbering
from raterlens.data.lexicon.numbering import find_column_families
from raterlens.data.lexicon.role_names import is_target_name

_SCHEMES = (numbering.split_duplicate, numbering.split_suffix, numbering.split_attached, numbering.split_prefix)


def add_block_members(names: list[str], grouping: ColumnGrouping) -> ColumnGrouping:
    """Return `grouping` with the columns among `names`, in file order, that belong to a teacher's block."""
    if grouping.block_role != "target":
        return grouping
    groups = dict(grouping.groups)
    blocks = {column: index for group in groups.values() for index, column in group.columns.items()}
    # The block indices that the markers stand for, such as 1 for "[Teacher 2]".
    marked = {split.counter: index for column, index in blocks.items() if (split := numbering.split_at_target(column))}
    remaining = [name for name in names if name not in blocks]
    for family in find_column_families(remaining, numbering.split_at_target, 1):
        if family.columns.keys() <= marked.keys() and family.stem not in groups and not is_target_name(family.stem):
            groups[family.stem] = ColumnGroup("block", {marked[key]: name for key, name in family.columns.items()})
    for scheme in _SCHEMES:
        assigned = {column for group in groups.values() for column in group.columns.values()}
        for family in find_column_families([name for name in names if name not in assigned], scheme):
            columns = _match_positions(
                list(family.columns.values()), names, blocks, scheme is numbering.split_duplicate
            )
            if columns and family.stem not in groups:
                groups[family.stem] = ColumnGroup("block", columns)
    return replace(grouping, groups=groups)


def _match_positions(
    columns: list[str], names: list[str], blocks: dict[str, int], has_same_header: bool
) -> dict[int, str]:
    """Return by block index the first of `columns` that follows a column of that block, or {} if a block lacks one.

    Equal headers that are as many as the blocks are assigned in order, wherever they are.
    """
    indices = sorted(set(blocks.values()))
    if has_same_header and len(columns) == len(indices):
        return dict(zip(indices, columns, strict=True))
    matches: dict[int, str] = {}
    index = None
    for name in names:
        index = blocks.get(name, index)
        if name in columns and index is not None:
            matches.setdefault(index, name)
    return matches if len(indices) > 1 and sorted(matches) == indices else {}
