"""Proposal of the columns for the target, rater, course, term and other roles."""

import numpy as np

from raterlens.data.cells import normalize_name
from raterlens.data.lexicon.exports import ExportFormat
from raterlens.data.lexicon.role_names import (
    AMBIGUOUS_TARGET_ID,
    FULL_NAME,
    ID_ENDING,
    NAME_PARTS,
    ROLE_NAMES,
    TARGET_ID,
    get_role_pattern,
    match_names,
    normalize_words,
)
from raterlens.data.table import Column, combine_codes, find_blank_rows

Roles = dict[str, list[str]]
MULTI_COLUMN_ROLES = ("target", "target_name", "course_attributes")
# Namesakes and name changes make the counts of distinct ids and names differ, by at most this factor.
MAX_ID_NAME_RATIO = 2
MIN_SHARE_WITH_ID = 0.5


def propose_roles(columns: dict[str, Column], descriptions: dict[str, str], export: ExportFormat | None) -> Roles:
    """Return the columns by role. If the target has an id and a name column, the name becomes `target_name`."""
    filled = [name for name, column in columns.items() if not column.is_blank.all()]
    unassigned = [name for name in filled if not (export and export.is_metadata(name))]
    if export and export.roles:
        matches = {role: [n for n in filled if normalize_name(n) in keys] for role, keys in export.roles.items()}
        roles = {role: names for role, names in matches.items() if names}
    else:
        roles = match_role_names(unassigned, descriptions)
    assigned = {name for role, names in roles.items() if role not in ("target", "department") for name in names}
    unassigned = [name for name in unassigned if name not in assigned]

    def find_columns(pattern: str) -> list[str]:
        return _find_matching_names(pattern, unassigned, descriptions)

    ids = find_columns(TARGET_ID)
    others = [name for name in find_columns(get_role_pattern("target")) if name not in ids]
    if len(others) > 1 and not ids:  # next to "Teacher name", "Teacher" holds the ids
        named = [name for name in others if normalize_words(name).endswith("name")]
        ids = [name for name in others if name not in named] if named else []
        others = named or others
    parts = [name for pattern in NAME_PARTS for name in find_columns(pattern)[:1]]
    names = roles.get("target", []) if export and export.roles else others[:1]
    names = names or (parts if len(parts) == len(NAME_PARTS) else ids and find_columns(FULL_NAME)[:1])
    if not names:
        return roles | ({"target": ids[:1]} if ids else {})
    name_columns = [columns[name] for name in names]
    ids = [name for name in ids if _ids_match_names(columns[name], name_columns, MAX_ID_NAME_RATIO)]
    ids += [name for name in find_columns(AMBIGUOUS_TARGET_ID) if is_ambiguous_id_match(columns[name], name_columns)]
    if not ids:
        return roles | {"target": roles["target"] if roles.get("target") and not others else names}
    roles = {role: role_columns for role, role_columns in roles.items() if ids[0] not in role_columns}
    return roles | {"target": ids[:1], "target_name": names}


def match_role_names(names: list[str], descriptions: dict[str, str]) -> Roles:
    """Return the columns by role, matched only by their `names` and `descriptions`."""
    roles: Roles = {}

    def find_first_column(pattern: str) -> list[str]:
        assigned = {name for role_columns in roles.values() for name in role_columns}
        return _find_matching_names(pattern, [name for name in names if name not in assigned], descriptions)[:1]

    for role, words in ROLE_NAMES.items():
        ids = find_first_column(f"({words}){ID_ENDING}") if role in ("rater", "course") else []
        if (
            matches := ids
            or find_first_column(f"({words})({ID_ENDING}| ?name)?")
            or find_first_column(get_role_pattern(role))
        ):
            roles[role] = matches
    if "target" not in roles and all(parts := [find_first_column(pattern) for pattern in NAME_PARTS]):
        roles["target"] = parts[0] + parts[1]
    if "rater" not in roles:
        roles.pop("occasion", None)  # in an anonymous survey, "Task" or "Lesson" is an item
    if not {"item_column", "score_column"} <= roles.keys():
        roles = {role: columns for role, columns in roles.items() if not role.endswith("_column")}
    return roles


def _find_matching_names(pattern: str, names: list[str], descriptions: dict[str, str]) -> list[str]:
    return [name for name in names if match_names(pattern, [name, descriptions.get(name, "")])]


def _ids_match_names(ids: Column, names: list[Column], max_ratio: float) -> bool:
    """Return whether most rows with `names` have `ids`, and the two correspond nearly one-to-one.

    The number of distinct pairs may be at most `max_ratio` times that of distinct ids, and of distinct names.
    """
    has_name = ~find_blank_rows(names)
    has_both = has_name & ~ids.is_blank
    if has_both.sum() <= MIN_SHARE_WITH_ID * has_name.sum():
        return False
    id_codes, name_codes = ids.codes[has_both], combine_codes([column.codes[has_both] for column in names])
    pair_count = combine_codes([id_codes, name_codes]).max() + 1
    return bool(pair_count <= max_ratio * min(len(np.unique(codes)) for codes in (id_codes, name_codes)))


def is_ambiguous_id_match(ids: Column, names: list[Column]) -> bool:
    """Return whether a generic id column corresponds to `names` and has repeated values.

    Without the second condition, a row number would match wherever each name occurs once.
    """
    return _ids_match_names(ids, names, 1.25) and 2 * int(np.count_nonzero(ids.counts)) <= len(ids.codes)
