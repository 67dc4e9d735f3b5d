"""Extraction of rater names from the headers of a table with one column per rater."""

import re
from dataclasses import replace

from raterlens.data.cells import normalize_name
from raterlens.data.layout.grouping import ColumnGroup, ColumnGrouping
from raterlens.data.lexicon.numbering import find_marker, remove_marker
from raterlens.data.lexicon.role_names import OBSERVER_WORDS

# Not translated, because items are matched by name when files are appended.
SINGLE_ITEM = "Rating"
_TWO_PARTS = re.compile(r"(.+?)(?: ?[_:|/] ?| - |\.| [\[(])(.+?)[\])]?")
_ITEM_NAME = re.compile(r"(q|f|item|question|frage|crit\w*) ?\d+", re.IGNORECASE)


def has_rater_markers(columns: list[str]) -> bool:
    """Return whether all `columns` are named like "Rater 2" or "Q1 (Observer B)", with at least two raters."""
    markers = [find_marker(OBSERVER_WORDS, name) for name in columns]
    return all(markers) and len({marker["counter"] for marker in markers if marker}) > 1


def group_by_rater(columns: list[str], has_item_column: bool, grouping: ColumnGrouping) -> ColumnGrouping:
    """Return `grouping` with one block per rater and one group per item, parsed from the names `columns`."""
    pairs = None if has_item_column else _split_marked_names(columns) or _split_grid_names(columns)
    pairs = pairs or [(name, SINGLE_ITEM) for name in columns]
    raters = tuple(dict.fromkeys(rater for rater, _item in pairs))
    groups = {name: group for name, group in grouping.groups.items() if group.kind == "duplicates"}
    groups = {name: group for name, group in groups.items() if set(columns).isdisjoint(group.columns.values())}
    for column, (rater, item) in zip(columns, pairs, strict=True):
        groups.setdefault(item, ColumnGroup("block", {})).columns[raters.index(rater)] = column
    return replace(grouping, groups=groups, block_role="rater", further_targets=None, rater_names=raters)


def add_question_columns(grouping: ColumnGrouping, names: list[str], questions: list[str]) -> ColumnGrouping:
    """Return `grouping` with the columns among `names` that hold one rater's answer to one of the unscored `questions`.

    A question is named by its column, such as "Comment (Kaya)", or without the rater.
    """
    keys = set(map(normalize_name, questions))
    groups = {name: ColumnGroup(group.kind, dict(group.columns)) for name, group in grouping.groups.items()}
    assigned = {column for group in groups.values() if group.kind == "block" for column in group.columns.values()}
    # "Kaya" may also be a part of the name "Eva Kaya", so the longest name is tried first.
    for index, rater in sorted(enumerate(grouping.rater_names), key=lambda entry: -len(entry[1])):
        pattern = r"[\[(]?(?<![^\W_])" + r"[ _.#-]?".join(map(re.escape, rater.split())) + r"(?![^\W_])[\])]?"
        for column in names:
            if column not in assigned and (marker := re.search(pattern, column, re.IGNORECASE)):
                stem = remove_marker(marker)
                if stem and not keys.isdisjoint(map(normalize_name, (stem, column))):
                    if stem not in groups or groups[stem].kind != "block":
                        groups[stem] = ColumnGroup("block", {})
                    groups[stem].columns[index] = column
                    assigned.add(column)
    return replace(grouping, groups=groups)


def _split_marked_names(columns: list[str]) -> list[tuple[str, str]] | None:
    markers = [marker for name in columns if (marker := find_marker(OBSERVER_WORDS, name))]
    pairs = [(f"{m['word'].capitalize()} {m['counter']}", remove_marker(m) or SINGLE_ITEM) for m in markers]
    return pairs if len(set(pairs)) == len(columns) else None


def _split_grid_names(columns: list[str]) -> list[tuple[str, str]] | None:
    """Split names like "Smith_Q1" into (rater, item), or return None unless they form a rater-by-item grid.

    A part that is named like "Q1" is the item. Otherwise the rater is the part that is constant in adjacent
    columns.
    """
    matches = [_TWO_PARTS.fullmatch(name) or re.fullmatch(r"(.+) (\S+)", name) for name in columns]
    pairs = [(match[1], match[2]) for match in matches if match]
    firsts, seconds = ({pair[side] for pair in pairs} for side in (0, 1))
    # In a grid most parts repeat, unlike the first and last names of individual raters.
    if len(set(pairs)) < len(columns) or not min(len(firsts), len(seconds)) > 1:
        return None
    if 4 * len(pairs) < 3 * len(firsts) * len(seconds):
        return None
    is_item = [all(map(_ITEM_NAME.fullmatch, parts)) for parts in (firsts, seconds)]
    is_rater_first = is_item[1] if is_item[0] != is_item[1] else pairs[0][0] == pairs[1][0]
    return pairs if is_rater_first else [(rater, item) for item, rater in pairs]
