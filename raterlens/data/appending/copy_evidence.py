"""Statistical evidence that answer sheets are copies rather than equal by chance."""

import numpy as np
import pandas as pd
from scipy.special import chdtr

from raterlens.arrays import Flags, Ints

MIN_EVIDENCE = 7.0  # log of a likelihood ratio of about 1,000; the log of the number of comparisons is added
MIN_MATCH_SHARE = 0.6
MIN_COVERAGE = 0.7  # share of an import's sheets above which a file is a re-export rather than a supplement
MAX_PAIRS_PER_KEY = 10_000
UNCHANGED_SHARE = 0.9  # expected share of unchanged sheets in a corrected export
# Answer patterns are more concentrated within a target than in the whole data set.
PATTERN_PROBABILITY_INFLATION = 3
MAX_HOMOGENEITY_P_VALUE = 1e-3


def compare_groups(earlier: pd.DataFrame, added: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    """Compute the evidence that groups of added sheets are copies of groups of earlier sheets.

    Parameters
    ----------
    earlier
        One row per sheet, with the columns `part` and `pattern`. Sheets with equal answers have the same `pattern`.
    added
        One row per sheet, with the columns `unit` and `pattern`.
    pairs
        The `part` and `unit` of each pair of groups to compare.

    Returns
    -------
    DataFrame
        `pairs` with the columns `earlier_count`, `added_count`, `match_count` (sheets that can be paired with an
        identical one) and `evidence`, the log likelihood ratio of copies to independent sheets. For independent
        sheets, it exceeds x with a probability of at most about exp(-x).
    """
    patterns = np.concatenate([earlier["pattern"], added["pattern"]])
    pairs = pairs.reset_index(drop=True)
    earlier = earlier[earlier["part"].isin(pairs["part"])]
    pairs["earlier_count"] = pairs["part"].map(earlier["part"].value_counts())
    pairs["added_count"] = pairs["unit"].map(added["unit"].value_counts())
    cells = (
        pairs.reset_index(names="pair")
        .merge(earlier.groupby(["part", "pattern"]).size().rename("before").reset_index())
        .merge(added.groupby(["unit", "pattern"]).size().rename("after").reset_index(), how="left")
    )
    is_found = cells["after"].notna().to_numpy()
    # A sheet and its copy count as one observation of their pattern.
    frequency = (np.bincount(patterns)[cells["pattern"].to_numpy(int)] - is_found) / len(patterns)
    added_count, earlier_count = (cells[name].to_numpy(float) for name in ("added_count", "earlier_count"))
    chance_probability = 1 - (1 - np.minimum(PATTERN_PROBABILITY_INFLATION * frequency, 1)) ** added_count
    copy_probability = UNCHANGED_SHARE * np.minimum(added_count / earlier_count, 1)
    # A frequent pattern is evidence for neither hypothesis.
    chance_probability = np.minimum(chance_probability, copy_probability)
    ratio = np.where(is_found, copy_probability / chance_probability, (1 - copy_probability) / (1 - chance_probability))
    cells["evidence"] = np.log(ratio)
    cells["match_count"] = np.minimum(cells["before"], cells["after"].fillna(0))
    return pairs.join(cells.groupby("pair")[["evidence", "match_count"]].sum())


def are_samples_near_identical(earlier: Ints, added: Ints) -> bool:
    """Return whether two samples of pattern codes are more similar than independent samples would be.

    This is the lower tail of the chi-squared test of homogeneity. It requires no ids and few items.
    """
    pattern_count = max(earlier.max(), added.max()) + 1
    observed = np.array([np.bincount(codes, minlength=pattern_count) for codes in (earlier, added)])
    observed = observed[:, observed.any(axis=0)]
    total = observed.sum()
    if observed.shape[1] < 2 or observed.min(axis=0).sum() < UNCHANGED_SHARE * max(len(earlier), len(added)):
        return False
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / total
    # Counts are discrete, so the statistic is bounded below by a difference of one sheet per pattern.
    statistic = max(((observed - expected) ** 2 / expected).sum(), observed.shape[1] ** 2 / total)
    return bool(chdtr(observed.shape[1] - 1, statistic) < MAX_HOMOGENEITY_P_VALUE)


def count_matches(earlier: Ints, added: Ints) -> int:
    """Return the size of the multiset intersection of the codes in `earlier` and `added`."""
    code_count = max(earlier.max(initial=0), added.max(initial=0)) + 1
    return int(np.minimum(*(np.bincount(codes, minlength=code_count) for codes in (earlier, added))).sum())


def join_groups(earlier: pd.DataFrame, added: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Return the pairs of a part in `earlier` and a unit in `added` that are equal in the columns `keys`.

    A key with more than `MAX_PAIRS_PER_KEY` pairs is skipped entirely.
    """
    parts = earlier.drop_duplicates("part")[["part", "import", *keys]]
    units = added.drop_duplicates("unit")[list(dict.fromkeys(["unit", *keys]))]
    pair_counts = (parts.groupby(keys).size() * units.groupby(keys).size()).rename("pair_count").reset_index()
    parts = parts.merge(pair_counts[pair_counts["pair_count"] <= MAX_PAIRS_PER_KEY])
    return parts.merge(units, on=keys)[["part", "import", "unit"]]


def find_covered_imports(earlier: pd.DataFrame, is_replaced: Flags) -> list[int]:
    """Return the codes of the imports of which `is_replaced` selects a share above `MIN_COVERAGE`."""
    coverage = earlier.assign(replaced=is_replaced).groupby("import")["replaced"].mean()
    return list(coverage.index[coverage > MIN_COVERAGE])
