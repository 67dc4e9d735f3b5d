"""Rates of import questions on clean simulated files (false positives) and on files with an injected fault."""

import itertools
from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd

from raterlens.data import ImportFailed
from tests.data.questionnaires import build_mapping, get_items, import_source, mirror_items, simulate_sheets

SIZES = (30, 60, 180, 600, 5000)
CATEGORY_COUNTS = (4, 5, 6, 7, 10, 11)
CORRELATIONS = (0.2, 0.4, 0.7)
SKEWS = (-1.0, 0.0, 0.5, 1.0)
ITEM_COUNTS = (4, 10)
CODE_SHARE = 0.05


def insert_missing_code(table: pd.DataFrame, code: int, seed: int) -> pd.DataFrame:
    items = table[get_items(table)]
    return table.assign(**items.mask(np.random.default_rng(seed).random(items.shape) < CODE_SHARE, code))


FAULTS: dict[str, Callable[[pd.DataFrame, int, int], pd.DataFrame]] = {
    "none": lambda table, max_category, seed: table,
    "code after the top": lambda table, max_category, seed: insert_missing_code(table, max_category + 1, seed + 10_000),
    "code 0": lambda table, max_category, seed: insert_missing_code(table, 0, seed + 10_000),
    "offset of 1 to 5": lambda table, max_category, seed: table.assign(Q1=table["Q1"] + 1 + seed % 5),
    "reversed item": lambda table, max_category, seed: mirror_items(table, ["Q1"], max_category),
}


def main() -> None:
    designs = list(itertools.product(CATEGORY_COUNTS, CORRELATIONS, SKEWS, ITEM_COUNTS))
    question_counts = Counter[tuple[str, int]]()
    for seed, (size, (max_category, correlation, skew, item_count)) in enumerate(itertools.product(SIZES, designs)):
        table = simulate_sheets(max_category, item_count, size, correlation, skew, seed)
        for fault, insert_fault in FAULTS.items():
            try:
                import_source(insert_fault(table, max_category, seed), build_mapping(table))
            except ImportFailed:
                question_counts[fault, size] += 1
    print(f"Files with a question, of {len(designs)} for each of the sizes {SIZES}")
    for fault in FAULTS:
        print(f"{fault:<20}", *(f"{question_counts[fault, size] / len(designs):6.1%}" for size in SIZES))


if __name__ == "__main__":
    main()
