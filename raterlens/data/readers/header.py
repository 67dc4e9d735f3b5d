"""Header row detection, and lookup of the mapped columns in the header."""

import difflib
import html
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from raterlens.data.cells import normalize_name, normalize_text
from raterlens.data.lexicon.numbering import get_stems
from raterlens.data.problems import ImportFailed, ImportProblem, build_import_error, format_list, quote_text
from raterlens.language import _

MAX_TITLE_ROWS = 50

NameKind = Literal["column", "item"]
TextRows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Header:
    row: int  # 0-based index, which equals the number of title rows
    height: int  # Qualtrics has two or three header rows
    names: list[str]  # distinct and never blank
    descriptions: list[str]  # the question texts of a second header row

    @property
    def end(self) -> int:
        return self.row + self.height


def find_header(head: TextRows, expected_names: Sequence[str] = ()) -> Header:
    """Detect the header among the leading rows `head`.

    Select the first row with the most `expected_names`. If none matches, select the first row whose count of runs of
    equal non-empty cells exceeds 75% of the largest count of distinct values in a row.
    """
    match_counts = _count_matches_per_row(head, expected_names)
    distinct_counts = [len({normalize_text(cell) for cell in row} - {""}) for row in head[:MAX_TITLE_ROWS]]
    if not any(distinct_counts):
        raise build_import_error(
            _("The file has no header row near its top"), _("Put the column names in the first row.")
        )
    if any(match_counts):
        return parse_header(head, match_counts.index(max(match_counts)))
    # A title may be merged across columns, and a header may repeat a block, so count runs of equal cells.
    run_counts = [sum(bool(text) for text, _run in groupby(map(normalize_text, row))) for row in head[:MAX_TITLE_ROWS]]
    return parse_header(head, next(row for row, count in enumerate(run_counts) if count > 0.75 * max(distinct_counts)))


def parse_header(head: TextRows, row: int) -> Header:
    """Parse the header that starts at index `row`, including the additional header rows of a Qualtrics export."""
    next_rows = [{normalize_text(cell) for cell in cells} for cells in head[row + 1 : row + 3]]
    has_import_ids = [any(cell.startswith('{"ImportId"') for cell in cells) for cells in next_rows]
    if any(has_import_ids):
        height = has_import_ids.index(True) + 2
    else:
        height = 2 if next_rows and {"ResponseID", "ResponseSet"} <= next_rows[0] else 1
    has_descriptions = height > 1 and not has_import_ids[0]
    return Header(
        row, height, build_column_names(head[row]), list(map(normalize_text, head[row + 1])) if has_descriptions else []
    )


def has_columns(head: TextRows, expected_names: Sequence[str]) -> bool:
    return len(set(map(normalize_name, expected_names))) in _count_matches_per_row(head, expected_names)


def build_column_names(cells: Sequence[str]) -> list[str]:
    """Return unique, non-blank column names for the header `cells`.

    A blank name becomes "Column 3". Duplicates become "Q #1" and "Q #2", so that "Q" matches neither by accident.
    """
    names = [normalize_text(html.unescape(cell)) or f"Column {number}" for number, cell in enumerate(cells, start=1)]
    totals, occurrences = Counter(names), Counter[str]()
    numbered = []
    for name in names:
        occurrences[name] += 1
        numbered.append(f"{name} #{occurrences[name]}" if totals[name] > 1 else name)
    return numbered


def find_name_indices(
    expected_names: Sequence[str],
    names: Sequence[str],
    kind: NameKind = "column",
    repeatable_names: Collection[str] = (),
) -> dict[str, int]:
    """Return the index in `names` of each of `expected_names`: by exact match, or else by `normalize_name`.

    Raise `ImportFailed` if a name is absent or ambiguous, or if two names match the same entry and the second is
    not in `repeatable_names`.
    """
    keys = [normalize_name(name) for name in names]
    indices: dict[str, int] = {}
    problems = []
    for name in dict.fromkeys(expected_names):
        key = normalize_name(name)
        matches = [names.index(name)] if name in names else [index for index, other in enumerate(keys) if other == key]
        if len(matches) != 1:
            problems.append(_build_not_found_problem(name, names, kind))
        elif matches[0] in indices.values() and name not in repeatable_names:
            message = _("{name} is named twice").format(name=quote_text(name))
            problems.append(ImportProblem(message=message, remedy=_("Name it once.")))
        else:
            indices[name] = matches[0]
    if problems:
        raise ImportFailed(problems)
    return indices


def _count_matches_per_row(head: TextRows, expected_names: Sequence[str]) -> list[int]:
    keys = set(map(normalize_name, expected_names))
    rows = [build_column_names(row) for row in head[:MAX_TITLE_ROWS]]
    counts = [len(keys.intersection(map(normalize_name, names))) for names in rows]
    if len(keys) in counts:
        return counts
    # A mapping refers to repeated columns by their stem.
    for index, names in enumerate(rows):
        counts[index] = len(keys.intersection(map(normalize_name, [*names, *get_stems(names)])))
        if counts[index] == len(keys):
            break
    return counts


def _build_not_found_problem(name: str, names: Sequence[str], kind: NameKind) -> ImportProblem:
    key, is_column, option = normalize_name(name), kind == "column", ""
    if duplicates := [other for other in names if normalize_name(other).rsplit(" #", 1)[0] == key]:
        message = _("More than one column is called {name}") if is_column else _("More than one item is called {name}")
        remedies = [_("Choose from {names}.").format(names=format_list(duplicates))]
    else:
        message = _("There is no column {name}") if is_column else _("There is no item {name}")
        names_template = _("The columns are {names}.") if is_column else _("The items are {names}.")
        close_matches = difflib.get_close_matches(name, names, n=1)
        remedies = [_("Did you mean {name}?").format(name=quote_text(other)) for other in close_matches]
        remedies.append(names_template.format(names=format_list(names, 30)))
        if is_column and any(key in re.split("[,;| ]", normalize_name(other)) for other in names):
            remedies.append(_("If they were split wrongly, name the separator."))
            option = "--separator"
    return ImportProblem(
        message=message.format(name=quote_text(name)), remedy=" ".join(remedies), option=option, value=name
    )
