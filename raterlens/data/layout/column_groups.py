"""Detection of all groups of repeated columns in a table."""

from dataclasses import replace

from raterlens.data.cells import normalize_answer, normalize_name
from raterlens.data.layout.block_members import add_block_members
from raterlens.data.layout.blocks import find_blocks, find_marked_blocks
from raterlens.data.layout.grouping import ColumnGroup, ColumnGrouping, are_duplicate_columns
from raterlens.data.layout.sections import find_named_sections, find_numbered_sections
from raterlens.data.lexicon import numbering
from raterlens.data.lexicon.numbering import ColumnFamily, find_column_families
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.readers.head import TableHead

# Codes that survey tools write for sections that a respondent was not shown.
_NOT_SHOWN_CODES = frozenset({"-1", "-9", "-66", "-77", "-99"})


def find_grouping(head: TableHead, mapping: Mapping | None = None) -> ColumnGrouping:
    """Group the columns of `head` by their names and leading rows, applying the overrides in `mapping`."""
    codes = [*(head.export_format.missing if head.export_format else ()), *(mapping.missing if mapping else ())]
    grouping = ColumnGrouping(no_answer_codes=_NOT_SHOWN_CODES | set(map(normalize_answer, codes)))
    merged = _list_merged_columns(mapping.merged_columns if mapping else {})
    stated = {name: head.find_columns(members) for name, members in merged.items()}
    assigned = {column for members in stated.values() if len(members) > 1 for column in members}
    names = [name for name in head.names if name not in assigned]

    blocks = find_blocks(head, names, mapping, grouping) or find_marked_blocks(head, names, grouping)
    groups = dict(add_block_members(names, blocks).groups)
    if not groups:
        targets = head.find_columns(mapping.target) if mapping else []
        groups = find_named_sections(head, names, grouping) or find_numbered_sections(head, names, targets, grouping)
    assigned = {column for group in groups.values() for column in group.columns.values()}
    # "Rater 1" and "Rater 2" are never duplicates of one question, even if no row fills both.
    assigned.update(name for name in names if numbering.split_at_observer(name))
    groups |= _find_duplicate_columns(head, [name for name in names if name not in assigned], grouping)
    stated_groups = {}
    for name, members in merged.items():
        # A group may have the name of its first column, as in "Q1", "Q1.1".
        if renamed := [other for other in members if other in groups and (other != name or not stated[name])]:
            stated_groups[name] = groups.pop(renamed[0])
        elif columns := list(dict.fromkeys(stated[name])):
            stated_groups[name] = ColumnGroup("duplicates", dict(enumerate(columns)))
    return replace(blocks, groups=groups | stated_groups)


def _list_merged_columns(merged_columns: dict[str, list[str]]) -> dict[str, list[str]]:
    """Return the columns of each question: those listed, after its own unless another question lists that."""
    owners = {normalize_name(member): name for name, members in merged_columns.items() for member in members}
    return {
        name: [name, *members] if owners.get(normalize_name(name), name) == name else members
        for name, members in merged_columns.items()
    }


def _find_duplicate_columns(head: TableHead, names: list[str], grouping: ColumnGrouping) -> dict[str, ColumnGroup]:
    by_description: dict[str, ColumnFamily] = {}
    for name in filter(head.descriptions.__contains__, names):
        by_description.setdefault(normalize_name(head.descriptions[name]), ColumnFamily(name, {})).columns[name] = name
    schemes = (numbering.split_duplicate, numbering.split_at_target, numbering.split_suffix)
    families = [family for scheme in schemes for family in find_column_families(names, scheme)]
    families += [family for family in find_column_families(names, numbering.split_attached) if "" in family.columns]
    families += find_column_families(names, numbering.split_prefix)
    groups: dict[str, ColumnGroup] = {}
    assigned: set[str] = set()
    for family in (*families, *(entry for entry in by_description.values() if len(entry.columns) > 1)):
        columns = list(family.columns.values())
        texts = {normalize_name(head.descriptions[name]) for name in columns if name in head.descriptions}
        is_same_text = len(texts - set(map(normalize_name, columns))) <= 1
        if is_same_text and assigned.isdisjoint(columns) and are_duplicate_columns(family, head, grouping):
            groups.setdefault(family.stem, ColumnGroup("duplicates", dict(enumerate(columns))))
            assigned.update(columns)
    return groups
