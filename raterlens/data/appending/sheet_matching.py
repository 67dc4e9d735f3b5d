"""Detection of earlier ratings that an added file contains again, with or without rater ids.

A *unit* is an offering (target, course, term) on one occasion and from one source, as far as these facets are
mapped. A *part* is the subset of a unit that belongs to one earlier import.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from raterlens.arrays import Flags, Ints
from raterlens.data.appending.copy_evidence import (
    MIN_COVERAGE,
    MIN_EVIDENCE,
    MIN_MATCH_SHARE,
    are_samples_near_identical,
    compare_groups,
    count_matches,
    find_covered_imports,
    join_groups,
)
from raterlens.data.appending.relabelled_sheets import match_relabelled_sheets, match_repeated_imports
from raterlens.data.ratings import MISSING, Ratings
from raterlens.data.table import combine_codes

CONTEXT_ROLES = ("term", "occasion", "source")  # sheets that differ in one of these roles are distinct
MIN_CONTAINED_SHARE = 0.95
MIN_SHEETS_FOR_RETEST = 10
MIN_ITEM_AGREEMENT = 0.9
MIN_COPY_CORRELATION = 0.7


@dataclass(frozen=True)
class SheetMatch:
    replaced: Flags  # per earlier rating, whether the added file has a new version of it
    is_copy: bool  # some added sheets are certainly copies of earlier ones
    is_likely_copy: bool
    is_repeated: bool  # every added rating is a copy of an earlier one
    has_duplicate_import: bool  # no offering recurs, but an import of another term or occasion has the same answers


def match_sheets(combined: Ratings, earlier_count: int) -> SheetMatch:
    """Compare the first `earlier_count` ratings of `combined` with the remaining, added ones."""
    sheets = _tabulate_sheets(combined, earlier_count)
    earlier, added = sheets[:earlier_count], sheets[earlier_count:]
    sheet_codes = combine_codes([sheets[name].to_numpy() for name in ("unit", "rater", "pattern")])
    is_repeated = count_matches(sheet_codes[:earlier_count], sheet_codes[earlier_count:]) == len(added)

    pairs = compare_groups(earlier, added, join_groups(earlier, added, ["unit"]))
    copied_imports = _find_copied_imports(pairs)
    is_ambiguous = np.zeros(earlier_count, dtype=bool)
    if combined.rater:
        is_replaced, is_ambiguous = _match_raters(combined, earlier, added)
        is_likely_copy = bool(is_replaced.any())
        has_identical_sheet = np.isin(sheet_codes[:earlier_count], sheet_codes[earlier_count:])
        is_copy = is_repeated or bool((has_identical_sheet & is_replaced).sum() > is_replaced.sum() / 2)
        # Rater ids may differ between exports, and an anonymous source always gets new ones.
        pairs = pairs[~pairs["part"].isin(earlier["part"][is_replaced])]
        renumbered_imports = _find_copied_imports(pairs) + find_covered_imports(earlier, is_replaced)
        renumbered_parts = pairs["part"][pairs["import"].isin(renumbered_imports)]
        is_replaced = is_replaced | earlier["part"].isin(renumbered_parts).to_numpy()
        is_copy |= bool(copied_imports) and bool(is_replaced.any())
    else:
        pairs = _drop_uncopied_parts(pairs)
        is_replaced = earlier["part"].isin(pairs["part"]).to_numpy()
        is_equal = is_repeated and pairs["earlier_count"].sum() == len(added) > 2
        is_copy = bool(copied_imports) or bool(is_equal)
        is_likely_copy = _is_smaller_input_contained(pairs)

    is_in_repeated_file = match_repeated_imports(combined, earlier, added)
    is_relabelled, is_probably_relabelled = match_relabelled_sheets(earlier, added, is_replaced)
    is_copy |= bool(is_relabelled.any() or is_in_repeated_file.any())
    is_likely_copy |= is_copy
    is_replaced = is_replaced | is_in_repeated_file | is_relabelled | (is_probably_relabelled & is_likely_copy)
    has_duplicate_import = not is_replaced.any() and any(
        are_samples_near_identical(patterns.to_numpy(), added["pattern"].to_numpy())
        for _, patterns in earlier.groupby("import")["pattern"]
    )
    # A second survey is indistinguishable from an extensive correction, so the user must decide.
    is_replaced = is_replaced if is_replaced.any() else is_ambiguous
    return SheetMatch(is_replaced, is_copy, is_likely_copy, is_copy and is_repeated, has_duplicate_import)


def _is_smaller_input_contained(pairs: pd.DataFrame) -> bool:
    """Return whether nearly all sheets of the smaller input have an identical sheet, possibly by chance."""
    count = min(pairs["earlier_count"].sum(), pairs["added_count"].sum())
    required = max(min(MIN_CONTAINED_SHARE * count, count - 1), MIN_MATCH_SHARE * count)
    return bool(pairs["match_count"].sum() >= required > 0 and pairs["evidence"].sum() >= 0)


def _tabulate_sheets(combined: Ratings, earlier_count: int) -> pd.DataFrame:
    def combine_roles(*roles: str) -> Ints:
        codes = [facet.codes for role, facet in combined.facets.items() if role in roles]
        return combine_codes(codes or [np.zeros(combined.size, dtype=np.int64)])

    columns = {role: combine_roles(role) for role in ("target", "course", "rater")}
    columns |= {"context": combine_roles(*CONTEXT_ROLES), "import": combined.get_import_codes()}
    columns["unit"] = combine_codes([columns[name] for name in ("context", "target", "course")])
    columns["part"] = combine_codes([columns["import"], columns["unit"]])
    columns["pattern"] = combine_codes(list(_get_common_answers(combined, earlier_count).T - MISSING))
    return pd.DataFrame(columns)


def _get_common_answers(combined: Ratings, earlier_count: int) -> Ints:
    """Return the answers to the items that both the earlier and the added ratings answer; all answers if none."""
    is_answered = combined.answers != MISSING
    is_common = is_answered[:earlier_count].any(axis=0) & is_answered[earlier_count:].any(axis=0)
    return combined.answers[:, is_common] if is_common.any() else combined.answers


def _find_copied_imports(pairs: pd.DataFrame) -> list[int]:
    """Return the codes of the imports with evidence of copies, either summed over `pairs` or in a single pair."""
    evidence = pairs.groupby("import")["evidence"].agg(["sum", "max", "size"])
    is_copied = (evidence["sum"] > MIN_EVIDENCE) | (evidence["max"] > MIN_EVIDENCE + np.log(evidence["size"]))
    return list(evidence.index[is_copied])


def _drop_uncopied_parts(pairs: pd.DataFrame) -> pd.DataFrame:
    """Drop the parts without copies from units that also have a copied part.

    For example, a re-export of a unit's online sheets must not replace its paper sheets.
    """
    totals = pairs.groupby("import")[["match_count", "earlier_count", "evidence"]].transform("sum")
    is_copied = totals["match_count"] >= MIN_COVERAGE * totals["earlier_count"]
    has_copied_part = is_copied.groupby(pairs["unit"]).transform("any")
    return pairs[is_copied | ~has_copied_part | (totals["evidence"] > MIN_EVIDENCE)]


def _match_raters(combined: Ratings, earlier: pd.DataFrame, added: pd.DataFrame) -> tuple[Flags, Flags]:
    """Return two masks of the `earlier` sheets whose rater rates the unit again or that a re-export omits.

    The first marks probable corrections. The second marks sheets that may instead have been surveyed again.
    """
    keys = ["unit", "rater"]
    matches = earlier[[*keys, "import"]].reset_index(names="before")
    matches = matches.merge(added[keys].drop_duplicates().reset_index(names="after"))
    answers = _get_common_answers(combined, len(earlier))
    is_replaced, is_ambiguous = np.zeros((2, len(earlier)), dtype=bool)
    for _, rows in matches.groupby("import"):
        # Without a term or occasion, only the answers can indicate a repeated survey of the same raters.
        before, after = answers[rows["before"]], answers[rows["after"]]
        is_retest = not (combined.term or combined.occasion) and _is_retest(before, after)
        if is_retest and not _are_sheets_correlated(before, after):
            continue
        mask = is_ambiguous if is_retest else is_replaced
        mask[rows["before"]] = True
        is_in_parts = earlier["part"].isin(earlier["part"][rows["before"]]).to_numpy()
        mask |= is_in_parts & (len(rows) > MIN_COVERAGE * is_in_parts.sum())
    return is_replaced, is_ambiguous


def _is_retest(before: Ints, after: Ints) -> bool:
    """Return whether `before` and `after`, shape (sheet, item), differ too often on every item to be a correction."""
    is_comparable = (before != MISSING) & (after != MISSING)
    is_mirrored = before + after == np.median(before + after, axis=0)
    agreement_counts = (np.array([before == after, is_mirrored]) & is_comparable).sum(axis=1)
    agreement = agreement_counts / np.maximum(is_comparable.sum(axis=0), 1)
    return len(before) >= MIN_SHEETS_FOR_RETEST and bool(agreement.max() < MIN_ITEM_AGREEMENT)


def _are_sheets_correlated(before: Ints, after: Ints) -> bool:
    """Return whether `before` and `after` reach an absolute correlation of `MIN_COPY_CORRELATION` on some item."""
    for pairs in np.stack([before, after]).transpose(2, 0, 1):
        pairs = pairs[:, (pairs != MISSING).all(axis=0)]
        is_usable = pairs.shape[1] >= MIN_SHEETS_FOR_RETEST and pairs.std(axis=1).all()
        if is_usable and abs(np.corrcoef(pairs)[0, 1]) >= MIN_COPY_CORRELATION:
            return True
    return False
