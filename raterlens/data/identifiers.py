"""Conversion of id columns to facets. Ids are compared as text, so "007" differs from "7"."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Sequence

import numpy as np

from raterlens.arrays import Ints
from raterlens.data.notes import Note
from raterlens.data.problems import format_list, translate_role
from raterlens.data.ratings import Facet
from raterlens.data.table import Column, combine_codes, find_first_rows
from raterlens.language import _
from raterlens.number_formats import format_number

NOT_GIVEN = "(not given)"

_PLACEHOLDERS = ("NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "-", "anonymous")
_PADDING = re.compile(r"^(?=0|\d+[.,])0*(\d+)(?:[.,]0+)?$", re.MULTILINE)  # as in 007 or 7.0
_ROUNDED_BY_SPREADSHEET = re.compile(r"\d[.,]\d+E\+\d\d")


def build_facet(columns: Sequence[Column]) -> Facet:
    """Build a facet from id `columns`. The values of multiple columns are joined with a space."""
    if len(columns) == 1:
        return build_sorted_facet(columns[0].codes, [name or NOT_GIVEN for name in _get_id_labels(columns[0])])
    codes = combine_codes([column.codes for column in columns])
    first_rows = find_first_rows(codes)
    parts = [np.array(_get_id_labels(column), dtype=object)[column.codes[first_rows]] for column in columns]
    combinations = list(zip(*parts, strict=True))
    labels = [" ".join(filter(None, combination)) for combination in combinations]
    return build_sorted_facet(codes, _disambiguate_labels(labels, combinations))


def build_sorted_facet(codes: Ints, labels: Sequence[str]) -> Facet:
    """Build a facet whose labels are used, distinct and sorted, and therefore independent of the row order."""
    used_codes = np.flatnonzero(np.bincount(codes, minlength=len(labels)))
    names = [labels[code] for code in used_codes.tolist()]
    order = np.array(sorted(range(len(names)), key=names.__getitem__), dtype=np.int64)
    lookup = np.zeros(len(labels), dtype=np.int64)
    ordered = np.array(names, dtype=object)[order]
    is_new = np.ones(len(ordered), dtype=bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    lookup[used_codes[order]] = np.cumsum(is_new) - 1
    return Facet(lookup[codes], tuple(ordered[is_new].tolist()))


def find_code_pairs(first: Facet, second: Facet) -> tuple[Ints, list[tuple[int, int]]]:
    """Return each rating's index into the distinct pairs of codes, and those pairs."""
    codes = combine_codes([first.codes, second.codes])
    rows = find_first_rows(codes)
    return codes, list(zip(first.codes[rows].tolist(), second.codes[rows].tolist(), strict=True))


def apply_aliases(labels: Sequence[str], aliases: dict[str, str], known_labels: Container[str]) -> list[str]:
    """Return the canonical label for each of `labels`.

    A label in `known_labels` takes precedence over its alias, so that both "old = new" and "new = old" map to the
    known target.
    """
    known_spellings = {
        label: spelling for spelling, label in aliases.items() if spelling in known_labels and label not in known_labels
    }
    resolved = (aliases.get(label, label) for label in labels)
    return [known_spellings.get(label, label) for label in resolved]


def get_id_warnings(role: str, facet: Facet, should_hide_ids: bool = False) -> list[Note]:
    """Return warnings about near-duplicate, placeholder, rounded and blank ids. `should_hide_ids` omits the ids."""
    labels = facet.labels
    warnings = []

    def add_warning(message: Callable[[], str], ids: Sequence[str] = (), count: int = 0) -> None:
        def format_warning() -> str:
            formatted_ids = _("(hidden)") if should_hide_ids else format_list(ids)
            return message().format(role=translate_role(role), ids=formatted_ids, count=format_number(count))

        warnings.append(Note.from_callable(format_warning))

    if similar_groups := _find_similar_ids(labels):
        add_warning(
            lambda: _(
                "The {role} ids {ids} differ only in case, zeros or a full stop and were kept "
                "apart ({count} such groups). Correct the file if they are the same."
            ),
            similar_groups[0],
            len(similar_groups),
        )
    if placeholders := sorted(set(_PLACEHOLDERS).intersection(labels)):
        add_warning(lambda: _("{ids} was read as the id of one {role}. Clear the cells if it is none."), placeholders)
    if rounded := [label for label in labels if "E+" in label and _ROUNDED_BY_SPREADSHEET.fullmatch(label)]:
        add_warning(
            lambda: _(
                "A spreadsheet seems to have rounded {role} ids such as {ids}, which can merge "
                "different ones. Export the file again with the ids as text."
            ),
            rounded[:1],
        )
    if NOT_GIVEN in labels:
        blank_count = int(facet.counts[labels.index(NOT_GIVEN)])
        add_warning(
            lambda: _("The {role} is blank in {count} ratings; they are grouped as {ids}."), [NOT_GIVEN], blank_count
        )
    return warnings


def _get_id_labels(column: Column) -> list[str]:
    """Return `column.values` with each id replaced by its SPSS value label, or unchanged if that gives duplicates."""
    if not column.value_labels:
        return column.values
    names = [column.value_labels.get(value, value) for value in column.values]
    return names if len(set(names)) == len(names) else column.values


def _disambiguate_labels(labels: list[str], combinations: list[tuple[str, ...]]) -> list[str]:
    """Return `labels`, with " | " between the parts of those that collide, like "A B" + "C" and "A" + "B C"."""
    counts = Counter(labels)
    return [
        label if counts[label] == 1 else " | ".join(combination)
        for label, combination in zip(labels, combinations, strict=True)
    ]


def _find_similar_ids(labels: Sequence[str]) -> list[list[str]]:
    # Normalize all labels as one string, because there may be a million.
    text = unicodedata.normalize("NFKC", "\n".join(labels) + "\n").casefold().replace(".\n", "\n")
    keys = _PADDING.sub(r"\1", text).split("\n")[:-1]
    if len(set(keys)) == len(keys):
        return []
    groups = defaultdict(list)
    for key, label in zip(keys, labels, strict=True):
        groups[key].append(label)
    return [group for group in groups.values() if len(group) > 1]
