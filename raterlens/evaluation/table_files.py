"""Binary storage of data frames, which is much faster than JSON for a university's tables."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from raterlens.data.archive import Arrays, read_archive, write_archive

FORMAT_VERSION = 1


def save_table(table: pd.DataFrame, path: Path) -> None:
    """Write `table` without its index. A column that is not numeric may hold strings, tuples of strings and None."""
    arrays, labels = {}, {}
    for name, column in table.items():
        if column.dtype.kind in "biuf":
            arrays[str(name)] = column.to_numpy()
        else:
            codes, values = pd.factorize(column)
            arrays[str(name)], labels[name] = codes.astype("<i4"), values.tolist()
    write_archive(path, "table", FORMAT_VERSION, {"labels": labels}, arrays)


def load_table(path: Path) -> pd.DataFrame:
    """Read a table that `save_table` wrote. Columns that are not numeric have the dtype `object`."""
    return read_archive(path, "table", FORMAT_VERSION, _deserialize_table)


def _deserialize_table(metadata: dict[str, Any], arrays: Arrays) -> pd.DataFrame:
    columns: dict[str, Any] = dict(arrays)
    for name, labels in metadata["labels"].items():
        values = [tuple(label) if isinstance(label, list) else label for label in labels]
        # The code of a missing value is -1.
        columns[name] = pd.Series(np.fromiter([*values, None], dtype=object)[arrays[name]], dtype=object)
    return pd.DataFrame(columns)
