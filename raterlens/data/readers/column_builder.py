"""Incremental construction of a dictionary-encoded column from the chunks of a text file."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raterlens.arrays import Ints
from raterlens.data.cells import is_plain_ascii
from raterlens.data.table import Column, select_code_dtype

PACKED_BYTES = 8


class ColumnBuilder:
    """Accumulator for the chunks of one column.

    In packed mode, cells are read as 8 bytes and factorized as integers, at a third of the cost of strings.
    """

    def __init__(self, is_packed: bool) -> None:
        self.is_packed = is_packed
        self.dtype = np.dtype(f"S{PACKED_BYTES}" if is_packed else object)
        self._codes: list[Ints] = [np.zeros(0, np.int8)]
        self._distinct: list[NDArray[Any]] = [np.zeros(0, np.uint64 if is_packed else object)]

    def add_cells(self, cells: NDArray[Any]) -> None:
        keys = cells.astype(self.dtype, copy=False).view(np.uint64) if self.is_packed else cells
        codes, distinct = pd.factorize(keys)
        code_offset = sum(map(len, self._distinct))
        self._distinct.append(distinct)
        self._codes.append(codes.astype(select_code_dtype(code_offset + len(distinct))) + code_offset)

    @property
    def is_truncated(self) -> bool:
        """Whether a cell may have exceeded the packed width, so that the column must be read again unpacked."""
        return self.is_packed and any(
            part.view(np.uint8)[PACKED_BYTES - 1 :: PACKED_BYTES].any() for part in self._distinct
        )

    def build_column(self) -> Column:
        code_map, distinct = pd.factorize(np.concatenate(self._distinct))
        texts = list(map(bytes.decode, distinct.view(self.dtype).tolist())) if self.is_packed else distinct.tolist()
        # Texts that need no normalization remain distinct, so a second factorization is unnecessary.
        is_normalized = is_plain_ascii(texts)
        column = (
            Column(code_map.astype(select_code_dtype(len(texts))), texts)
            if is_normalized
            else Column.from_codes(code_map, texts)
        )
        return column.take_rows(np.concatenate(self._codes))


def can_pack_cells(first_cells: Iterable[str]) -> bool:
    return all(len(cell.encode()) < PACKED_BYTES for cell in first_cells)
