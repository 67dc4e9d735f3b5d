"""Detection of forms with one section per teacher, whose headers name the teacher or number the section."""

import re
from collections import defaultdict

import numpy as np

from raterlens.arrays import Flags, Ints
from raterlens.data.cells import normalize_name
from raterlens.data.layout.grouping import MAX_OVERLAP_SHARE, ColumnGroup, ColumnGrouping
from raterlens.data.lexicon import numbering
from raterlens.data.lexicon.numbering import ColumnFamily, find_column_families
from raterlens.data.lexicon.role_names import is_target_name
from raterlens.data.readers.head import TableHead
from raterlens.data.table import Column, combine_codes

# LimeSurvey: G02Q05, G02Q05[SQ001], or "G02Q05. Explains clearly". Questions may be numbered across groups.
_GROUP_CODE = re.compile(r"G(?P<group>\d{1,3})Q\d{1,3}(?P<rest>\D.*)?")


def find_named_sections(head: TableHead, names: list[str], grouping: ColumnGrouping) -> dict[str, ColumnGroup]:
    """Group columns like "Clear [Ada Roth]" and "Ada Roth [Clear]" if another column holds these teachers' names.

    The groups are duplicates if each row fills only its teacher's section, and are "unassigned" otherwise.
    """
    for scheme in (numbering.split_bracketed_counter, numbering.split_bracketed_stem):
        families = find_column_families(names, scheme)
        sections: dict[str, list[str]] = defaultdict(list)
        for family in families:
            for counter, name in family.columns.items():
                sections[normalize_name(counter)].append(name)
        for column in (head.columns[name] for name in names if sections and not scheme(name)):
            listed = "|".join(map(normalize_name, column.values))
            teachers = {key for key in sections if key and re.search(rf"(?<!\w){re.escape(key)}(?!\w)", listed)}
            matching = [f for f in families if "" not in f.columns and teachers & {*map(normalize_name, f.columns)}]
            if not matching or not column.matches_majority(lambda text, keys=teachers: _starts_with_any(text, keys)):  # type: ignore[misc]
                continue
            keys = {normalize_name(counter) for family in matching for counter in family.columns}
            filled = {key: _find_filled_rows(head, sections[key], grouping) for key in keys}
            foreign_count = sum(
                (mask & column.match_predicate(lambda text, key=key: normalize_name(text) not in ("", key))).sum()  # type: ignore[misc]
                for key, mask in filled.items()
            )
            if foreign_count <= MAX_OVERLAP_SHARE * sum(mask.sum() for mask in filled.values()):
                return {f.stem: ColumnGroup("duplicates", dict(enumerate(f.columns.values()))) for f in matching}
            if all(map(numbering.is_full_name, matching[0].columns)):
                return {f.stem: ColumnGroup("unassigned", dict(enumerate(f.columns.values()))) for f in matching}
    return {}


def list_question_group_families(names: list[str]) -> list[list[ColumnFamily]]:
    """Return, for each set of LimeSurvey question groups with the same structure, a family per question."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        if match := _GROUP_CODE.fullmatch(name):
            groups[match["group"]][name] = normalize_name(match["rest"] or "")
    by_structure: dict[tuple[str, ...], dict[str, list[str]]] = defaultdict(dict)
    for counter, suffixes in groups.items():
        by_structure[tuple(suffixes.values())][counter] = list(suffixes)
    return [
        [
            ColumnFamily(columns[0], dict(zip(sections, columns, strict=True)))
            for columns in zip(*sections.values(), strict=True)
        ]
        for sections in by_structure.values()
        if len(sections) > 1
    ]


def find_numbered_sections(
    head: TableHead, names: list[str], targets: list[str], grouping: ColumnGrouping
) -> dict[str, ColumnGroup]:
    """Group the questions of LimeSurvey groups that have the same structure and are each shown for one teacher.

    `targets` are the mapped target columns, if any. Codes alone cannot tell these groups from different questions for
    lectures and seminars, so the teacher must determine the section and the section the teacher.
    """
    groups: dict[str, ColumnGroup] = {}
    for families in list_question_group_families(names):
        sections = list(zip(*(family.columns.values() for family in families), strict=True))
        filled = np.array([_find_filled_rows(head, list(section), grouping) for section in sections])
        is_answered = np.asarray(filled.any(axis=0))
        if not is_answered.any() or (filled.sum(axis=0) > 1).sum() > MAX_OVERLAP_SHARE * is_answered.sum():
            continue
        others = [name for name in names if not any(name in section for section in sections)]
        candidates = targets or [name for name in others if is_target_name(remove_group_code(name))] or others
        section_codes = filled.argmax(axis=0)[is_answered]
        # In a sorted file, the leading rows may all be about one teacher.
        has_evidence = len(set(section_codes)) > 1 or not head.is_complete
        if has_evidence and any(
            _is_one_to_one(head.columns[n].take_rows(is_answered), section_codes) for n in candidates
        ):
            groups |= {f.stem: ColumnGroup("duplicates", dict(enumerate(f.columns.values()))) for f in families}
    return groups


def _starts_with_any(text: str, keys: set[str]) -> bool:
    return normalize_name(text).startswith(tuple(keys))


def remove_group_code(name: str) -> str:
    """Return the column `name` without a leading LimeSurvey code such as "G01Q02"."""
    match = _GROUP_CODE.fullmatch(name)
    return (match["rest"] or "") if match else name


def _find_filled_rows(head: TableHead, names: list[str], grouping: ColumnGrouping) -> Flags:
    return np.asarray(np.any([grouping.find_filled_cells(head.columns[name]) for name in names], axis=0))


def _is_one_to_one(column: Column, section_codes: Ints) -> bool:
    pair_count = combine_codes([column.codes, section_codes]).max() + 1
    return not column.is_blank.any() and pair_count == len(set(column.codes)) == len(set(section_codes))
