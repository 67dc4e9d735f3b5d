"""Sampling of columns whose answers begin after the leading rows, as in a file that is sorted by questionnaire."""

from collections.abc import Sequence

import numpy as np

from raterlens.data.limits import HEAD_ROWS
from raterlens.data.problems import ImportFailed
from raterlens.data.readers.head import TableHead
from raterlens.data.table import Column


def sample_late_answers(head: TableHead, names: Sequence[str]) -> dict[str, Column]:
    """Return the first `HEAD_ROWS` non-blank cells of each of the columns `names` that has any in the table."""
    if head.is_complete or not names:
        return {}
    indices = {name: head.names.index(name) for name in names}
    try:
        body = head.table.read_body(head.header.row, head.header.end, list(indices.values()), [])
    except ImportFailed:
        return {}  # the import reports the cause
    samples = {}
    for name, index in indices.items():
        column = body.columns[index]
        # Concatenated exports repeat their header.
        rows = np.flatnonzero(~column.is_blank & ~column.match_text(name))[:HEAD_ROWS]
        if len(rows):
            samples[name] = column.take_rows(rows)
    return samples
