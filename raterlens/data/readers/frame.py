"""Adapter from a pandas data frame to the `Table` protocol."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from raterlens.data.cells import format_cell
from raterlens.data.limits import HEAD_ROWS
from raterlens.data.notes import Note
from raterlens.data.table import Column, TableBody


class FrameTable:
    """A `Table` backed by a data frame, whose column names are row 1."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.descriptions: list[str] = []
        first_rows = frame.head(HEAD_ROWS)
        cells = np.where(first_rows.isna(), "", first_rows.to_numpy(dtype=object))
        self.head = [list(map(format_cell, row)) for row in (frame.columns, *cells)]

    def read_body(
        self, header_row: int, skip_count: int, column_indices: Sequence[int], warnings: list[Note]
    ) -> TableBody:
        rows = self.frame.iloc[skip_count - 1 :]
        columns = {index: Column.from_cells(rows.iloc[:, index]) for index in column_indices}
        return TableBody(columns, np.asarray(rows.notna().any(axis=1)))
