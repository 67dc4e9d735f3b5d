"""Proposal of a mapping from a file's leading rows. After confirmation, the import validates every row."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from raterlens.data.answers.item_answers import ItemAnswers
from raterlens.data.layout.aggregates import find_aggregate
from raterlens.data.layout.duplicate_columns import merge_columns
from raterlens.data.layout.grouping import ColumnGrouping
from raterlens.data.layout.rater_columns import group_by_rater, has_rater_markers
from raterlens.data.lexicon.numbering import find_marker
from raterlens.data.lexicon.role_names import OBSERVER_WORDS, get_role_pattern, match_names
from raterlens.data.limits import MAX_COLUMNS, MAX_ITEMS
from raterlens.data.mapping.question_mapping import QuestionOptions
from raterlens.data.mapping.role_proposal import MULTI_COLUMN_ROLES, Roles, propose_roles
from raterlens.data.problems import format_list
from raterlens.data.proposal.answer_proposal import propose_answer_coding
from raterlens.data.proposal.column_profiles import ColumnProfile, profile_item, profile_other_column
from raterlens.data.proposal.course_columns import propose_course_columns
from raterlens.data.proposal.item_proposal import (
    ExclusionReason,
    describe_exclusion_reason,
    propose_items,
    read_item_answers,
)
from raterlens.data.proposal.late_answers import sample_late_answers
from raterlens.data.proposal.sheet_columns import infer_subjects, propose_response_id
from raterlens.data.readers.head import TableHead
from raterlens.data.table import Column, combine_codes, concatenate_columns
from raterlens.language import _


@dataclass(frozen=True)
class MappingProposal:
    fields: dict[str, Any]  # fields of a `Mapping`; the target or the items may be absent
    notes: list[str]
    excluded_columns: dict[str, str]  # by candidate column, the reason why it is not an item
    profiles: list[ColumnProfile]  # of the items and of the other columns without a role, in file order


def propose_mapping(head: TableHead, grouping: ColumnGrouping) -> MappingProposal:
    """Propose the roles, items and answer coding for the table `head`, whose repeated columns are `grouping`."""
    export = head.export_format
    groups = grouping.readable_groups
    members = {name: groups.get(name, [name]) for name in grouping.get_names(head.names)}
    parts = {name: [head.columns[column] for column in group] for name, group in members.items()}
    columns = {
        name: merge_columns(sources, grouping)[0] if name in groups else sources[0] for name, sources in parts.items()
    }
    descriptions = {name: head.descriptions.get(group[0], "") for name, group in members.items()}
    roles = propose_roles(columns, descriptions, export)
    roles |= {} if grouping.block_role else propose_response_id(columns, roles)
    details = propose_course_columns(columns, roles, bool(export and export.name == "evasys"))
    assigned = {grouping.further_targets, *(name for names in (roles | details).values() for name in names)}
    unassigned = [name for name in columns if name not in assigned and not (export and export.is_metadata(name))]
    known_codes = list(export.missing) if export else []
    blank_names = [name for name in unassigned if name not in groups and columns[name].is_blank.all()]
    late_answers = sample_late_answers(head, [] if "score_column" in roles else blank_names)
    parts |= {name: [column] for name, column in late_answers.items()}
    candidates = {name: concatenate_columns(parts[name]) for name in roles.get("score_column", unassigned)}
    proposed = propose_items(candidates, descriptions, known_codes)
    exclusions = {} if "score_column" in roles else proposed.excluded_columns
    items = proposed.items
    if not head.is_complete and "score_column" not in roles:
        exclusions |= {
            name: "empty" for name in unassigned if columns[name].is_blank.all() and name not in late_answers
        }
    for group in grouping.groups.values():
        if group.kind == "unassigned":
            exclusions |= {name: "other teacher" for index, name in group.columns.items() if index}
    items = [item for item in items if item.name not in exclusions]

    ids = [name for role, names in roles.items() if role not in ("score_column", "enrolment") for name in names]
    answers = roles.get("score_column") or [*(item.name for item in items), *exclusions]
    aggregate = None if grouping.block_role or "rater" in roles else find_aggregate(columns, ids, answers)
    fields: dict[str, Any] = {}
    notes = [export.note()] if export and export.note else []
    if aggregate:
        # Propose a mapping anyway, so that the import reports the same error in every interface.
        notes.append(str(aggregate.to_import_error()))
        exclusions, items = {}, []
        fields = {} if "score_column" in roles else {"items": answers[:MAX_ITEMS]}
    elif raters := _find_rater_columns(columns, roles, items, grouping):
        roles |= raters
        rater_role_columns = {name for names in raters.values() for name in names}
        exclusions = {name: reason for name, reason in exclusions.items() if name not in rater_role_columns}
        others = [item.name for item in items if item.name not in rater_role_columns]
        exclusions |= dict.fromkeys(others, "no rater")
        items = _read_rater_items(columns, raters, grouping, known_codes)
    elif items and "score_column" not in roles:
        fields["items"] = [item.name for item in items]
    list_fields = (*MULTI_COLUMN_ROLES, "rater_columns")
    fields = {role: names if role in list_fields else names[0] for role, names in (roles | details).items()} | fields
    profiled_items = _read_long_items(columns, roles, known_codes) if "item_column" in roles else items
    used = {*(item.name for item in profiled_items), *(name for names in roles.values() for name in names)}
    other_columns = {
        name: concatenate_columns(parts[name]) for name in unassigned if name not in used and not aggregate
    }
    is_wide = roles.keys().isdisjoint(("item_column", "rater_columns"))
    layout_reasons: dict[str, ExclusionReason] = {} if is_wide else dict.fromkeys(other_columns, "layout")
    profiles = _profile_columns(profiled_items, other_columns, layout_reasons | exclusions, descriptions, grouping)
    if grouping.block_role != "target":
        infer_subjects(profiles, columns, roles)
    questions = {profile.name: profile.options for profile in profiles if profile.kind}
    if described := {name: entry.model_dump() for name, entry in questions.items() if entry != QuestionOptions()}:
        fields["questions"] = described
    notes += _describe_groups(grouping) + _describe_exclusions(profiles)
    if "target" not in roles:
        notes.append(_("No column name says who was rated. Choose that column."))
    reasons = {name: describe_exclusion_reason(reason) for name, reason in exclusions.items()}
    return MappingProposal(fields | propose_answer_coding(items, known_codes), notes, reasons, profiles)


def _profile_columns(
    items: list[ItemAnswers],
    other_columns: dict[str, Column],
    reasons: dict[str, ExclusionReason],
    descriptions: dict[str, str],
    grouping: ColumnGrouping,
) -> list[ColumnProfile]:
    """Return the profiles of `items` and `other_columns`, in the order of `descriptions`, which has every column."""
    profiles = [
        profile_item(item, descriptions.get(item.name, ""), _is_per_teacher(item.name, grouping)) for item in items
    ]
    for name, column in other_columns.items():
        answers, is_per_teacher = read_item_answers(name, column, []), _is_per_teacher(name, grouping)
        profiles.append(profile_other_column(answers, descriptions[name], reasons.get(name), is_per_teacher))
    indices = {name: index for index, name in enumerate(descriptions)}
    return sorted(profiles, key=lambda profile: indices.get(profile.name, -1))


def _is_per_teacher(name: str, grouping: ColumnGrouping) -> bool | None:
    """Return whether the column or group `name` is part of the blocks per teacher, or None if there are none."""
    if grouping.block_role != "target":
        return None
    return name in grouping.groups and grouping.groups[name].kind == "block"


def _read_long_items(columns: dict[str, Column], roles: Roles, codes: list[str]) -> list[ItemAnswers]:
    """Return the answers of each item in the item column, up to `MAX_ITEMS`."""
    item_column = columns[roles["item_column"][0]]
    scores = [columns[name] for name in roles.get("score_column") or roles["rater_columns"]]
    masks = {name: item_column.match_text(name) for name in item_column.values[:MAX_ITEMS] if name}
    return [
        read_item_answers(name, concatenate_columns([column.take_rows(mask) for column in scores]), codes)
        for name, mask in masks.items()
        if mask.any()
    ]


def _find_rater_columns(
    columns: dict[str, Column], roles: Roles, items: list[ItemAnswers], grouping: ColumnGrouping
) -> Roles:
    """Return the roles of a column-per-rater layout, or {} for any other layout.

    It has columns named like "Rater 2", or several answer columns with one row per target and item.
    """
    if "rater" in roles or "score_column" in roles or grouping.block_role:
        return {}

    def find_role_column(role: str) -> list[str]:
        return [name for name in match_names(get_role_pattern(role), columns) if not columns[name].is_blank.any()][:1]

    row_roles = {role: role_columns for role in ("item_column", "occasion") if (role_columns := find_role_column(role))}
    names = [item.name for item in items if [item.name] not in row_roles.values()]
    if has_rater_markers(marked := [name for name in names if find_marker(OBSERVER_WORDS, name)]):
        return row_roles | {"rater_columns": marked}
    if "item_column" not in row_roles or "target" not in roles or len(names) < 2:
        return {}
    cells = combine_codes(
        [columns[name].codes for role_columns in (roles | row_roles).values() for name in role_columns]
    )
    counts = columns[row_roles["item_column"][0]].counts
    is_row_per_item = cells.max() + 1 == len(cells) and counts[counts > 0].mean() >= 2
    return row_roles | {"rater_columns": names} if is_row_per_item else {}


def _read_rater_items(
    columns: dict[str, Column], raters: Roles, grouping: ColumnGrouping, codes: list[str]
) -> list[ItemAnswers]:
    groups = group_by_rater(raters["rater_columns"], "item_column" in raters, grouping).groups
    return [
        read_item_answers(item, concatenate_columns([columns[name] for name in group.columns.values()]), codes)
        for item, group in groups.items()
        if group.kind == "block"
    ]


def _describe_groups(grouping: ColumnGrouping) -> list[str]:
    notes = []
    if duplicates := [name for name, group in grouping.groups.items() if group.kind == "duplicates"]:
        message = _("{names}: each is one question in several columns, of which a row fills one.")
        notes.append(message.format(names=format_list(duplicates)))
    if grouping.block_role == "target":
        notes.append(_("A row has a block of columns per teacher. Questions outside the blocks count for each."))
    elif grouping.block_role:
        notes.append(_("A row has a block of columns per rater. Each block is a rating."))
    return notes


def _describe_exclusions(profiles: list[ColumnProfile]) -> list[str]:
    by_reason: dict[ExclusionReason, list[str]] = defaultdict(list)
    for profile in profiles:
        if profile.exclusion:
            by_reason[profile.exclusion].append(profile.name)
    unscored = [profile.name for profile in profiles if profile.kind not in (None, "scale_item")]
    notes = [_("{items}: kept, but not scored.").format(items=format_list(unscored, MAX_COLUMNS))] if unscored else []
    return notes + [
        _("{items} left out: {reason}.").format(
            items=format_list(names, MAX_COLUMNS), reason=describe_exclusion_reason(reason)
        )
        for reason, names in by_reason.items()
    ]
