"""Detect unfavourable groups that only the difference between current and released counts would reveal."""

from collections.abc import Iterator, Sequence

import numpy as np

from raterlens.arrays import Ints
from raterlens.publication.contents import ExactDistribution
from raterlens.publication.gate.changes import ReportChange
from raterlens.publication.gate.masking import Mask, is_unfavourable


def find_added_masks(change: ReportChange, cells: Sequence[int], masks: Sequence[Mask], min_raters: int) -> list[Mask]:
    """Return masks for the unfavourable groups among the answers added to `cells` since the report.

    Answers that `masks` already cover are excluded.
    """
    matched_cells = [cell for cell in change.match.cells if cell in cells]
    changed_cells = [cell for cell in matched_cells if not change.is_cell_unchanged(cell)]
    return [
        Mask(item, changed_cells or matched_cells, difference, "added")
        for item, difference, _ in _subtract_counts(change, matched_cells, masks)
        if _is_unfavourable_group(change, item, difference, min_raters)
    ]


def has_removed_group(change: ReportChange, cells: Sequence[int], masks: Sequence[Mask], min_raters: int) -> bool:
    """Return whether the released minus the current unmasked counts over `cells` form an unfavourable group."""
    return set(cells) <= set(change.match.cells) and any(
        has_counts and _is_unfavourable_group(change, item, -difference, min_raters)
        for item, difference, has_counts in _subtract_counts(change, cells, masks)
    )


def _subtract_counts(
    change: ReportChange, cells: Sequence[int], masks: Sequence[Mask]
) -> Iterator[tuple[int, Ints, bool]]:
    """Yield each item, its current unmasked minus its released counts, and whether it has unmasked answers."""
    totals, items = change.table.counts[list(cells)].sum(axis=0), change.match.items
    for mask in masks:
        if mask.cells[0] in cells:
            totals[mask.item] -= mask.counts
    for question, distribution in change.disclosure.get_distributions().items():
        item, categories = items.items[question], items.categories[question]
        released = distribution.counts if isinstance(distribution, ExactDistribution) else distribution.other_counts
        if item is not None and released:
            difference = totals[item].copy()
            difference[categories[categories >= 0]] -= np.array(released)[categories >= 0]
            yield item, difference, bool(totals[item].any())


def _is_unfavourable_group(change: ReportChange, item: int, counts: Ints, min_raters: int) -> bool:
    """Return whether the difference `counts` is non-negative, large enough to be shown, and unfavourable."""
    is_group = counts.min() >= 0 and counts.sum() >= min(min_raters, change.disclosure.minimum_raters)
    return bool(is_group) and is_unfavourable(counts, len(change.table.items[item].scores))
