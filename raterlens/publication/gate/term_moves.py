"""Detect sheets that have moved between blocks, as when a course is renamed, merged, split or given to a colleague.

Each block's own change is then large, but the changes nearly cancel, and their sum is the answers of a few raters.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice

import numpy as np

from raterlens.arrays import Flags, Ints
from raterlens.publication.gate.similarity import compare_counts, count_edits

MAX_MERGE_SIZE = 5  # the number of changes of one teacher or course that are added up
MAX_COMBINATION_COUNT = 500  # per teacher or course, smallest combinations first


@dataclass(frozen=True)
class CountChanges:
    """The released and the current item counts of blocks. An index of -1 means that the report or block is missing."""

    reports: list[int]
    blocks: list[int]
    released: Ints  # (change, item, category); zero where no exact counts were shown
    released_sizes: Ints  # (change, item)
    current: Ints

    @cached_property
    def is_exact(self) -> Flags:
        """Whether all released answers are in `released`, shape (change, item)."""
        return np.asarray(self.released.sum(axis=2) == self.released_sizes)

    @cached_property
    def differences(self) -> Ints:
        return self.current - self.released

    @cached_property
    def size_differences(self) -> Ints:
        return np.asarray(self.current.sum(axis=2) - self.released_sizes)

    def compute_distances(self, indices: Sequence[int] | None = None) -> Ints:
        """Return a lower bound on the answers that differ, by change and item, or by item for the sum of `indices`."""
        differences, sizes, is_exact = self.differences, self.size_differences, self.is_exact
        if indices is not None:
            rows = list(indices)
            differences, sizes, is_exact = (
                differences[rows].sum(0),
                sizes[rows].sum(0),
                np.asarray(is_exact[rows].all(0)),
            )
        return np.asarray(np.abs(sizes) + count_edits(differences, 0 * differences) * is_exact)


def find_moves(
    changes: CountChanges, labels: Sequence[Sequence[Hashable]], min_raters: int
) -> tuple[list[tuple[int, int]], dict[int, set[int]]]:
    """Return the (report, block) pairs that were renamed, and by block the items that must not be shown.

    `labels` has the teachers and the course of each change. Changes without a common label need stronger evidence.
    """
    renamed: list[tuple[int, int]] = []
    blocked: dict[int, set[int]] = defaultdict(set)
    magnitudes = changes.compute_distances().max(axis=1, initial=0)
    remaining = set(np.flatnonzero(magnitudes >= min_raters).tolist())
    has_losses = np.asarray((changes.differences < 0).any(axis=(1, 2)) | (changes.size_differences < 0).any(axis=1))
    if not has_losses[list(remaining)].any():
        return renamed, blocked
    for indices, max_ratio, max_p_value in _list_candidates(changes, labels, remaining, has_losses, min_raters):
        distances = changes.compute_distances(indices)
        if not (distances < min_raters).any():
            continue
        parts = changes.differences[indices] * np.asarray(changes.is_exact[indices].all(axis=0))[:, None]
        gains, losses = np.maximum(parts, 0).sum(axis=0), np.maximum(-parts, 0).sum(axis=0)
        sizes = changes.size_differences[indices]
        # Items that only one side has say nothing about a move.
        is_moved = (sizes < 0).any(axis=0) & (sizes > 0).any(axis=0) | gains.any(axis=1) & losses.any(axis=1)
        if not (is_moved & (distances < min_raters)).any():
            continue
        if not compare_counts(losses, gains).is_similar(max_ratio, max_p_value):
            continue
        reports = [changes.reports[index] for index in indices if changes.reports[index] >= 0]
        blocks = [changes.blocks[index] for index in indices if changes.blocks[index] >= 0]
        if len(reports) == len(blocks) == 1:
            renamed.append((reports[0], blocks[0]))
        elif items := np.flatnonzero((distances > 0) & (distances < min_raters)).tolist():
            for block in blocks:
                blocked[block].update(items)
        if not distances.any():
            remaining.difference_update(indices)
    return renamed, blocked


def _list_candidates(
    changes: CountChanges, labels: Sequence[Sequence[Hashable]], remaining: set[int], has_losses: Flags, min_raters: int
) -> Iterator[tuple[list[int], float, float]]:
    """Yield sets of changes that may cancel, with the thresholds for their evidence.

    The caller removes the changes that it has explained from `remaining`.
    """
    by_label = defaultdict(list)
    for index in sorted(remaining):
        for label in labels[index]:
            by_label[label].append(index)
    sizes = changes.size_differences.tolist()
    for group in by_label.values():
        subsets = (subset for size in range(2, MAX_MERGE_SIZE + 1) for subset in combinations(group, size))
        for subset in map(list, islice(subsets, MAX_COMBINATION_COUNT)):
            if remaining.issuperset(subset) and has_losses[subset].any():
                columns = zip(*(sizes[index] for index in subset), strict=True)
                if any(abs(sum(column)) < min_raters and any(column) for column in columns) or not any(
                    sizes[subset[0]]
                ):
                    yield subset, 0.5, 1.0
    others = np.array(sorted(remaining), dtype=int)
    totals = changes.size_differences[others].max(axis=1) + changes.size_differences[others].min(axis=1)
    for index, total in zip(others.tolist(), totals.tolist(), strict=True):
        if has_losses[index] and index in remaining:
            partners = others[(np.abs(totals + total) < 4 * min_raters) & (others != index)]
            comparison_count = len(partners)
            for item in np.flatnonzero(changes.is_exact[index] & changes.differences[index].any(axis=1)):
                sums = changes.differences[partners, item] + changes.differences[index, item]
                is_near = (count_edits(sums, 0 * sums) <= 1) & (np.abs(sums.sum(axis=1)) < 2 * min_raters)
                partners = partners[is_near | ~changes.is_exact[partners, item]]
                if not len(partners):
                    break
            for partner in partners.tolist():
                if partner in remaining and index in remaining:
                    yield [index, partner], 0.25, 0.01 / comparison_count
