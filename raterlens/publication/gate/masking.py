"""Mask unfavourable groups: those in which all, or all but one, answered an item worse than its midpoint.

The counts of such a group would reveal each member's answer. A figure that contains the group is therefore given as
bounds: the sum of the other answers plus the minimum and the maximum sum of an unfavourable group of that size. The
bounds depend only on the size of the group.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from raterlens.arrays import Ints
from raterlens.publication.contents import BoundedDistribution, Bounds, ExactDistribution, MaskExtent, UnfavourableGroup
from raterlens.publication.gate.cells import CellTable
from raterlens.scoring.standing import SCORE_DIGITS


@dataclass(frozen=True)
class Mask:
    """The answers to `item` in `cells` that form an unfavourable group."""

    item: int
    cells: list[int]
    counts: Ints  # of the masked answers, by category
    extent: MaskExtent


def is_unfavourable(counts: Ints | Sequence[int], category_count: int) -> bool:
    """Return whether at most one answer is at the midpoint or better. `counts` runs from worst to best."""
    return int(sum(counts[category_count // 2 :])) <= 1


def find_masks(table: CellTable, cells: Sequence[int], min_raters: int) -> list[Mask]:
    """Return disjoint unfavourable groups of at least `min_raters` raters among `cells`.

    A union of cells is unfavourable only if each of its cells is. So besides single cells, only unions of cells with
    fewer than `min_raters` raters need a test; see `_list_cell_unions`.
    """
    masks = []
    category_counts = np.array([len(item.scores) for item in table.items])
    is_worse = np.arange(table.counts.shape[2]) < category_counts[:, None] // 2
    is_candidate = ((table.counts * ~is_worse).sum(axis=2) <= 1) & table.counts.any(axis=2)
    for item in np.flatnonzero(is_candidate[list(cells)].any(axis=0)).tolist():
        category_count, counts = category_counts[item], table.counts[:, item]
        small_cells = [cell for cell in cells if 0 < table.rater_counts[cell][item] < min_raters]
        groups = [[cell] for cell in cells if is_candidate[cell, item] and cell not in small_cells]
        groups += _list_cell_unions(table, small_cells, cells, min_raters) if len(small_cells) > 1 else []
        masked: set[int] = set()
        for group in groups:
            unmasked = [cell for cell in group if cell not in masked]
            if (
                unmasked
                and is_unfavourable(counts[unmasked].sum(axis=0), category_count)
                and table.count_raters(unmasked, item) >= min_raters
            ):
                masked.update(unmasked)
                extent: MaskExtent = "all" if len(unmasked) == 1 or len(unmasked) == len(cells) else "small_offerings"
                masks.append(Mask(item, unmasked, counts[unmasked].sum(axis=0), extent))
    return masks


def _list_cell_unions(
    table: CellTable, small_cells: list[int], cells: Sequence[int], min_raters: int
) -> list[list[int]]:
    """Return unions of `small_cells`: all, those of courses below `min_raters`, and those per term or course."""

    def select_small_courses(candidates: Sequence[int]) -> list[int]:
        by_course = ([cell for cell in candidates if table.courses[cell] == course] for course in set(table.courses))
        return sorted(
            cell
            for course_cells in by_course
            if course_cells and table.count_raters(course_cells) < min_raters
            for cell in course_cells
            if cell in small_cells
        )

    unions = [small_cells, select_small_courses(cells)]
    for labels in (table.terms, table.courses):
        unions += [[cell for cell in small_cells if labels[cell] == label] for label in dict.fromkeys(labels)]
    return unions


def splits_any_mask(cells: Sequence[int], masks: Iterable[Mask]) -> bool:
    """Return whether `cells` contain some but not all cells of a mask, so that no bounds can be computed."""
    return any(0 < len(set(mask.cells) & set(cells)) < len(mask.cells) for mask in masks)


def compute_raw_mean(
    table: CellTable, cells: Sequence[int], masks: Iterable[Mask], item: int | None = None
) -> float | Bounds:
    """Return the mean answer in `cells` to `item`, or to all items; as bounds if it includes a mask.

    `cells` must not split any of `masks`.
    """
    items = range(len(table.items)) if item is None else [item]
    counts = table.counts[list(cells)].sum(axis=0)
    answer_count, lower, upper = int(counts[items].sum()), 0.0, 0.0
    included_masks = [mask for mask in masks if mask.item in items and mask.cells[0] in cells]
    for mask in included_masks:
        counts[mask.item] -= mask.counts
        smallest, largest = compute_masked_sum_bounds(table.items[mask.item].scores, int(mask.counts.sum()))
        lower, upper = lower + smallest, upper + largest
    total = sum(counts[index, : len(table.items[index].scores)] @ table.items[index].scores for index in items)
    if not included_masks:
        return float(total / answer_count)
    return round_bounds_outward((total + lower) / answer_count, (total + upper) / answer_count)


def compute_masked_sum_bounds(scores: Sequence[float], size: int) -> tuple[float, float]:
    """Return the smallest and largest sum of an unfavourable group of `size` answers. `scores` run from the worst."""
    extremes = size * scores[0], (size - 1) * scores[len(scores) // 2 - 1] + scores[-1]
    return min(extremes), max(extremes)


def round_bounds_outward(lower: float, upper: float) -> Bounds:
    """Round `lower` down and `upper` up to SCORE_DIGITS decimals."""
    # The inner rounding prevents a floating-point error from changing the last digit of a bound.
    scale = 10**SCORE_DIGITS
    return Bounds(lower=math.floor(round(lower * scale, 6)) / scale, upper=math.ceil(round(upper * scale, 6)) / scale)


def build_item_distribution(
    table: CellTable, cells: Sequence[int], masks: Sequence[Mask], item: int
) -> ExactDistribution | BoundedDistribution:
    """Return the category counts of `item` in `cells`, with masked groups reduced to their sizes."""
    category_count = len(table.items[item].scores)
    counts, mean = (
        table.counts[list(cells), item, :category_count].sum(axis=0),
        compute_raw_mean(table, cells, masks, item),
    )
    if not isinstance(mean, Bounds):
        return ExactDistribution(counts=counts.tolist(), mean=mean)
    item_masks = [mask for mask in masks if mask.item == item]
    unmasked_counts = counts - np.sum([mask.counts[:category_count] for mask in item_masks], axis=0)
    groups = [
        UnfavourableGroup(
            course=_get_common_label(table.courses, mask.cells),
            term=_get_common_label(table.terms, mask.cells),
            answers=int(mask.counts.sum()),
            extent=mask.extent,
        )
        for mask in item_masks
    ]
    groups.sort(key=lambda group: (group.term or "", group.course or ""))
    return BoundedDistribution(
        answers=int(counts.sum()),
        unfavourable=groups,
        other_counts=unmasked_counts.tolist() if unmasked_counts.any() else None,
        mean=mean,
    )


def _get_common_label(labels: Sequence[str | None], cells: Sequence[int]) -> str | None:
    """Return the label that all `cells` share, or None if they differ."""
    distinct = {labels[cell] for cell in cells}
    return distinct.pop() if len(distinct) == 1 else None
