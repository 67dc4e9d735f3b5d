from dataclasses import dataclass

import numpy as np

from raterlens.arrays import Floats
from raterlens.inference.stan.arrays_file import load_concatenated_arrays, save_arrays


@dataclass
class Record:
    values: Floats
    by_name: dict[str, Floats]


def test_records_of_different_lengths_are_concatenated_in_order(tmp_path):
    values = np.arange(14, dtype=np.float32).reshape(7, 2)
    paths = [tmp_path / f"{index}.npz" for index in range(3)]
    for path, part in zip(paths, np.split(values, [4, 5]), strict=True):
        save_arrays(path, Record(part, {"first": part[:, 0], "empty": part[:, :0]}))
    loaded = load_concatenated_arrays(paths, Record)
    np.testing.assert_array_equal(loaded.values, values, strict=True)
    np.testing.assert_array_equal(loaded.by_name["first"], values[:, 0])
    assert loaded.by_name["empty"].shape == (7, 0)
