"""Resolution of a mapping's column names, which may refer to a column group or to some of its members."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

from raterlens.data.cells import normalize_name
from raterlens.data.layout.grouping import ColumnGroup, ColumnGrouping
from raterlens.data.layout.rater_columns import add_question_columns, group_by_rater, has_rater_markers
from raterlens.data.lexicon.numbering import has_target_markers
from raterlens.data.lexicon.role_names import get_role_pattern, match_names
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.problems import ImportLog, build_import_error, format_list, quote_text
from raterlens.data.readers.head import TableHead
from raterlens.data.readers.header import find_name_indices
from raterlens.language import _

RATER_COLUMN = "Rater (from the header)"
_LIST_FIELDS = (
    "target",
    "target_name",
    "items",
    "reverse",
    "covariates",
    "categorical",
    "rater_columns",
    "course_attributes",
)
_COLUMN_FIELDS = ("enrolment", "item_column", "score_column", "response_id", "course_title", "course_type", "programme")


@dataclass(frozen=True)
class GroupResolution:
    mapping: Mapping  # in standard wide or long format; refers to groups by name
    grouping: ColumnGrouping  # restricted to the groups and columns that the mapping reads


def resolve_groups(mapping: Mapping, grouping: ColumnGrouping, head: TableHead, log: ImportLog) -> GroupResolution:
    """Resolve the references of `mapping` to column groups.

    Raise `ImportFailed` if answers about several teachers would be attributed to one.
    """
    if not mapping.rater and not mapping.item_column and has_rater_markers(mapping.items):
        mapping = mapping.changed({"rater_columns": mapping.items, "items": [], "reverse": [], "scales": {}})
    if mapping.rater_columns:
        mapping, grouping = _resolve_rater_columns(mapping, grouping, head)
    references_by_group = _find_referenced_members(mapping, grouping)
    # If read as separate items, the "[Teacher 2]" columns would be attributed to the first teacher.
    marked = {
        normalize_name(n)
        for n, group in grouping.groups.items()
        if group.kind == "block" and has_target_markers(group.columns.values())
    }
    separate_columns = [name for name in mapping.separate_columns if normalize_name(name) not in marked]
    mapping = mapping.model_copy(update={"separate_columns": separate_columns})
    separate = set(map(normalize_name, mapping.separate_columns))
    block_indices = _find_block_indices(mapping, grouping, references_by_group, head)
    groups: dict[str, ColumnGroup] = {}
    replacements: dict[str, list[str]] = {}
    unread_columns = []
    for name, references in references_by_group.items():
        group = grouping.groups[name]
        is_answer = not references.keys().isdisjoint([*mapping.answer_columns, *mapping.question_columns])
        indices = set().union(*references.values())
        if group.kind == "block" and block_indices and not is_answer:
            indices = block_indices
        columns = {index: column for index, column in group.columns.items() if index in indices}
        unread_columns += [column for index, column in group.columns.items() if is_answer and index not in indices]
        if normalize_name(name) in separate or (group.kind != "duplicates" and not block_indices):
            if group.kind == "unassigned" and len(columns) > 1 and _is_teacher_target(mapping, head):
                _reject_unassigned_columns(list(columns.values()))
            for reference, referenced_indices in references.items():
                replacements[reference] = [group.columns[index] for index in sorted(referenced_indices)]
        elif group.kind == "block" or len(columns) > 1 or normalize_name(name) in map(normalize_name, references):
            # Preserve the user's spelling, as for a single column.
            spelling = next((text for text in references if normalize_name(text) == normalize_name(name)), name)
            groups[spelling] = ColumnGroup(group.kind, columns)
            replacements |= {reference: [spelling] for reference in references}
    if unread_columns:
        log.add_warning(
            lambda: _("The columns {columns} repeat the questions of the items, but were not read.").format(
                columns=format_list(unread_columns)
            )
        )
    grouping = replace(grouping, groups=groups, block_role=grouping.block_role if block_indices else None)
    return GroupResolution(rename_columns(mapping, replacements), grouping)


def _resolve_rater_columns(
    mapping: Mapping, grouping: ColumnGrouping, head: TableHead
) -> tuple[Mapping, ColumnGrouping]:
    columns = [head.names[index] for index in find_name_indices(mapping.rater_columns, head.names).values()]
    grouping = group_by_rater(columns, bool(mapping.item_column), grouping)
    grouping = add_question_columns(grouping, head.names, mapping.unscored_questions)
    unscored = set(map(normalize_name, mapping.question_columns))
    items = [
        name
        for name, group in grouping.groups.items()
        if group.kind == "block" and unscored.isdisjoint(map(normalize_name, [name, *group.columns.values()]))
    ]
    change: dict[str, Any] = {"rater": RATER_COLUMN, "rater_columns": []}
    if mapping.item_column:
        return mapping.changed(change | {"score_column": items[0]}), grouping
    find_name_indices(mapping.items, items, "item")
    return mapping.changed(change | {"items": mapping.items or items}), grouping


def _find_referenced_members(mapping: Mapping, grouping: ColumnGrouping) -> dict[str, dict[str, set[int]]]:
    """Return the member indices that `mapping` refers to, by group name and by reference."""
    members_by_key = {
        normalize_name(column): (name, {index})
        for name, group in grouping.groups.items()
        for index, column in group.columns.items()
    }
    members_by_key |= {normalize_name(name): (name, set(group.columns)) for name, group in grouping.groups.items()}
    references_by_group: dict[str, dict[str, set[int]]] = defaultdict(dict)
    for reference in mapping.columns:
        if members := members_by_key.get(normalize_name(reference)):
            references_by_group[members[0]][reference] = members[1]
    return references_by_group


def _find_block_indices(
    mapping: Mapping, grouping: ColumnGrouping, references_by_group: dict[str, dict[str, set[int]]], head: TableHead
) -> set[int]:
    """Return the indices of the blocks to stack, or an empty set if no stacking is needed."""
    references = {
        reference: indices
        for name, group_references in references_by_group.items()
        for reference, indices in group_references.items()
        if grouping.groups[name].kind == "block"
        and normalize_name(name) not in map(normalize_name, mapping.separate_columns)
    }
    indices = set().union(*(references.get(name, ()) for name in (*mapping.answer_columns, *mapping.question_columns)))
    if grouping.further_targets:
        is_additional_target = normalize_name(grouping.further_targets) in map(normalize_name, mapping.target)
        return indices if _is_teacher_target(mapping, head) and not is_additional_target else set()
    if grouping.block_role == "target" and not any(name in references for name in mapping.target):
        return set()
    is_one_block = len(set().union(*references.values())) == 1 and not grouping.rater_names
    return set() if is_one_block else indices or set().union(*references.values())


def _is_teacher_target(mapping: Mapping, head: TableHead) -> bool:
    """Return whether the target is a person. If it is a course or department, all blocks share it."""
    roles = ("course", "department")
    exported = [key for role in roles for key in head.export_format.roles.get(role, ())] if head.export_format else []
    named = match_names("|".join(map(get_role_pattern, roles)), mapping.target)
    return not all(normalize_name(name) in exported or name in named for name in mapping.target)


def _reject_unassigned_columns(columns: list[str]) -> None:
    message = _("The columns {columns} are about different teachers, but the file names only one")
    remedy = _("Add a column {name} with the others' names, or use only the first teacher's columns.")
    raise build_import_error(
        message.format(columns=format_list(columns)), remedy.format(name=quote_text("Co-teachers"))
    )


def rename_columns(mapping: Mapping, replacements: dict[str, list[str]]) -> Mapping:
    """Return `mapping` with each column or item name replaced by its `replacements`, which may be empty."""
    if not replacements:
        return mapping
    by_key = {normalize_name(name): new_names for name, new_names in replacements.items()}

    def replace_names(names: list[str]) -> list[str]:
        return list(dict.fromkeys(new for name in names for new in by_key.get(normalize_name(name), [name])))

    fields: dict[str, Any] = mapping.model_dump() | {"added_items": {}}
    for name in _LIST_FIELDS:
        fields[name] = replace_names(fields[name])
    for name in (*mapping.roles, *_COLUMN_FIELDS):
        if isinstance(fields[name], str):
            fields[name] = next(iter(replace_names([fields[name]])), None)
    for name in ("item_options", "questions", "exclude", "column_missing", "column_values"):
        fields[name] = {new: value for old, value in fields[name].items() for new in replace_names([old])}
    fields["scales"] = {
        scale: new_names for scale, names in mapping.scales.items() if (new_names := replace_names(names))
    }
    return Mapping.parse(fields)
