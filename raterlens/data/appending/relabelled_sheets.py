"""Matching of earlier sheets by their answers when an added file labels them with another target or course.

The data frames have one row per sheet. `sheet_matching` defines their columns, and the concepts *unit* and *part*.
"""

import numpy as np
import pandas as pd

from raterlens.arrays import Flags
from raterlens.data.appending.copy_evidence import (
    MIN_EVIDENCE,
    MIN_MATCH_SHARE,
    are_samples_near_identical,
    compare_groups,
    find_covered_imports,
    join_groups,
)
from raterlens.data.ratings import Ratings


def match_relabelled_sheets(earlier: pd.DataFrame, added: pd.DataFrame, is_replaced: Flags) -> tuple[Flags, Flags]:
    """Return two masks of the `earlier` sheets: those certainly and those probably relabelled in `added`."""
    # An added sheet that copies an already replaced sheet cannot also be a copy of another one.
    keys = ["unit", "pattern"]
    known_counts = earlier[is_replaced].groupby(keys).size().rename("known")
    is_known = added.groupby(keys).cumcount() < added.join(known_counts, on=keys)["known"]
    units = added[~is_known]
    parts = earlier[~is_replaced & earlier["context"].isin(units["context"])].drop_duplicates("part")
    joins = [
        join_groups(parts, units.drop_duplicates("unit"), ["context", *key]) for key in ([], ["target"], ["course"])
    ]
    pairs = pd.concat(joins).drop_duplicates()
    if pairs.empty:
        return np.zeros_like(is_replaced), np.zeros_like(is_replaced)
    pairs = compare_groups(earlier, units, pairs)
    is_same_size = pairs["earlier_count"] == pairs["added_count"]
    is_equal = is_same_size & (pairs["match_count"] == pairs["earlier_count"]) & (pairs["match_count"] > 2)
    is_match = pairs["match_count"] >= MIN_MATCH_SHARE * pairs["earlier_count"]
    is_certain = is_match & (pairs["evidence"] > MIN_EVIDENCE + np.log(len(pairs)))
    # Only groups of equal size can be identical, so the multiple-comparison correction is smaller.
    is_certain |= is_equal & (pairs["evidence"] > MIN_EVIDENCE / 2 + np.log1p(is_same_size.sum()))
    is_certain_sheet = earlier["part"].isin(pairs["part"][is_certain]).to_numpy()

    # In a re-export of an import, a part that disappears while a similar unit appears requires less evidence.
    is_similar = pairs["match_count"] >= MIN_MATCH_SHARE * pairs["added_count"]
    pairs = pairs[is_match & (pairs["evidence"] >= 0) & (is_similar | (pairs["evidence"] > MIN_EVIDENCE / 2))]
    best = pairs.sort_values(["evidence", "match_count"], ascending=False).drop_duplicates("unit")
    is_probable_sheet = earlier["part"].isin(best["part"]).to_numpy()
    is_supported = earlier["part"].isin(best["part"][(best["evidence"] > 0) | is_equal[best.index]]).to_numpy()
    covered = find_covered_imports(earlier, is_replaced | is_certain_sheet | is_supported)
    return is_certain_sheet, is_probable_sheet & earlier["import"].isin(covered).to_numpy()


def match_repeated_imports(combined: Ratings, earlier: pd.DataFrame, added: pd.DataFrame) -> Flags:
    """Return a mask of the `earlier` sheets whose whole import the added file repeats, under any labels."""
    is_selected = np.zeros(len(earlier), dtype=bool)
    checksum = combined.imports[-1].checksum
    contexts = set(added["context"].unique())
    for _, sheets in earlier.groupby("import"):
        is_same_file = bool(checksum) and combined.imports[sheets["import"].iloc[0]].checksum == checksum
        is_copy = (is_same_file or set(sheets["context"].unique()) == contexts) and are_samples_near_identical(
            sheets["pattern"].to_numpy(), added["pattern"].to_numpy()
        )
        if is_same_file or is_copy:
            is_recurring = sheets["unit"].isin(added["unit"])
            # Units that the file lacks are kept, unless their sheets reappear under other labels.
            has_moved = (~added["unit"].isin(sheets["unit"])).sum() >= MIN_MATCH_SHARE * (~is_recurring).sum()
            is_selected[sheets.index] = is_recurring | (is_copy and has_moved)
    return is_selected
