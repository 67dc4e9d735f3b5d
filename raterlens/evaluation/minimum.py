"""The minimum number of raters per cell: one question in one offering and teacher block."""

from dataclasses import replace

import numpy as np

from raterlens.arrays import Flags, Ints
from raterlens.data.cells import normalize_name
from raterlens.data.ratings import MISSING, Ratings
from raterlens.data.table import combine_codes, find_first_rows


def is_per_teacher(ratings: Ratings, question: str) -> bool:
    """Return whether a sheet about several teachers answers `question` for each of them."""
    return normalize_name(question) in map(normalize_name, ratings.teacher_questions)


def blank_small_cells(ratings: Ratings, offering_codes: Ints, minimum: int) -> Ratings:
    """Return `ratings` without the scored and unscored answers in cells that have fewer than `minimum` raters.

    A rater counts once per cell. Without a rater facet, each sheet is a rater. The cell of a question that is not
    answered per teacher spans all blocks of its offering. No row is removed.
    """
    raters = ratings.rater.codes if ratings.rater else ratings.compute_sheet_codes()
    groups = {False: offering_codes}
    if ratings.teacher_questions:
        groups[True] = combine_codes([offering_codes, ratings.target.codes])
    pairs = {key: combine_codes([codes, raters]) for key, codes in groups.items()}
    pair_groups = {key: groups[key][find_first_rows(codes)] for key, codes in pairs.items()}

    def find_small_cells(question: str, is_answered: Flags) -> Flags:
        key = is_per_teacher(ratings, question)
        rater_counts = np.bincount(pair_groups[key], np.bincount(pairs[key], is_answered) > 0)
        return np.asarray((rater_counts < minimum)[groups[key]])

    answers = np.array(ratings.answers, order="F")
    for item, column in zip(ratings.items, answers.T, strict=True):
        column[find_small_cells(item.name, column != MISSING)] = MISSING
    unscored = tuple(
        replace(each, values=np.where(find_small_cells(each.name, ~np.isnan(each.values)), np.nan, each.values))
        for each in ratings.unscored
    )
    return replace(ratings, answers=answers, unscored=unscored)
