"""Reading of the columns that describe an offering: title, type, programmes and attributes."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from raterlens.arrays import Ints
from raterlens.data.layout.rows import Rows
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.problems import ImportLog, format_list
from raterlens.data.ratings import Ratings
from raterlens.data.sheets.offerings import OfferingDetails, find_offerings
from raterlens.data.table import Column
from raterlens.language import _

# Commas and "and" occur within names, as in "Politics, Philosophy and Economics".
_PROGRAMME_SEPARATOR = re.compile(r"[;|\n]")
_NO_VALUE = ("", "-", "NA", "N/A", "n/a", "#N/A")


def read_offering_details(
    rows: Rows, row_indices: Ints, ratings: Ratings, mapping: Mapping, log: ImportLog
) -> tuple[OfferingDetails, ...]:
    """Return the details of each offering of `ratings`, whose first rows are `row_indices`.

    An offering has every programme that its rows name, and the most frequent value of each other column.
    """
    if not mapping.detail_columns:
        return ()
    found = find_offerings(ratings)
    values, varying = {}, []
    for name in mapping.detail_columns:
        pairs = _list_values(rows.columns[name].take_rows(row_indices), found.codes, name == mapping.programme)
        values[name] = dict(reversed(pairs))
        if name == mapping.programme:
            programmes = _collect_programmes(pairs)
        elif len(values[name]) < len(pairs):
            varying.append(name)
    if varying:
        log.add_warning(
            lambda: _("The rows of one offering differ in {columns}. The most frequent value was used.").format(
                columns=format_list(varying)
            )
        )
    titles, types = (values.get(name or "", {}) for name in (mapping.course_title, mapping.course_type))
    return tuple(
        OfferingDetails(
            offering.term,
            offering.course,
            titles.get(index),
            types.get(index),
            tuple(sorted(programmes[index])) if mapping.programme else (),
            {name: values[name][index] for name in mapping.course_attributes if index in values[name]},
            offering.targets,
        )
        for index, offering in enumerate(found.offerings)
    )


def _list_values(column: Column, offering_codes: Ints, keeps_line_breaks: bool) -> list[tuple[int, str]]:
    """Return the distinct pairs of an offering's index and a non-blank text of `column`, the most frequent first."""
    replacements = (column.multiline_texts if keeps_line_breaks else {}) | column.value_labels
    texts = [replacements.get(text, text) for text in column.values]
    pair_codes, pairs = pd.factorize(offering_codes.astype(np.int64) * len(texts) + column.codes)
    offerings, codes = np.divmod(pairs[np.argsort(-np.bincount(pair_codes), kind="stable")], len(texts))
    entries = zip(offerings.tolist(), map(texts.__getitem__, codes.tolist()), strict=True)
    return [entry for entry in entries if entry[1] not in _NO_VALUE]


def _collect_programmes(pairs: list[tuple[int, str]]) -> dict[int, set[str]]:
    programmes: dict[int, set[str]] = defaultdict(set)
    for index, text in pairs:
        programmes[index].update(filter(None, map(str.strip, _PROGRAMME_SEPARATOR.split(text))))
    return programmes
