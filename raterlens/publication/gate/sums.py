"""Express current and released figures as sums over disjoint groups of answers that no figure splits.

The versions of a cell are assumed to be nested by size. That makes the groups between two versions as small as
possible, which is the worst case for privacy.
"""

from collections.abc import Hashable, Sequence

import numpy as np

from raterlens.arrays import Flags, Ints
from raterlens.publication.gate.cells import CellTable
from raterlens.publication.gate.changes import ReportChange
from raterlens.publication.gate.subtraction import can_isolate_raters
from raterlens.publication.gate.versions import (
    CURRENT_VERSION,
    WHOLE_REPORT,
    CellVersions,
    Position,
    collect_versions,
    separate_moves,
)

CellSelection = tuple[Sequence[int], int | None]  # current cells, and one item index or None for all items


class AnswerSums:
    """The groups of one target's answers over all versions, and the isolation tests on sums of them.

    A version is the current `table` or the report of one of `changes`. Each group has a set of raters, and a (cell,
    item) position in each version that contains it. With `has_moves`, `changes` must have one element, and answers that
    left one cell are assumed to have moved to another.
    """

    def __init__(
        self, table: CellTable, changes: Sequence[ReportChange], min_raters: int, has_moves: bool = False
    ) -> None:
        self._table, self._min_raters, self._changes = table, min_raters, changes
        self._placeholder_raters = frozenset(range(min_raters))
        self._raters: list[frozenset[Hashable]] = []
        self._positions: list[dict[int, Position]] = []
        self._selection_cache: dict[tuple[tuple[int, ...], int], Flags] = {}
        self._isolation_cache: dict[tuple[frozenset[bytes], int], bool] = {}
        # An item that not every version has may have been answered by the raters of any group.
        self._are_items_equal = all(set(change.match.items.items) == set(range(len(table.items))) for change in changes)
        collected = collect_versions(table, changes) if changes else {}
        if has_moves:
            separate_moves(collected, *changes)
        changed_cells = {cell for (cell, _), versions in collected.items() if not versions.is_current}
        for (cell, _), versions in collected.items():
            self._add_groups(cell, versions, is_estimated=cell in changed_cells)
        for cell, item in [] if changes else np.argwhere(table.counts.any(axis=2)).tolist():
            self._positions.append({CURRENT_VERSION: (cell, item)})
            self._add_current_raters(cell, item)
        if changed_cells and table.is_linked and (table.has_shared_raters or changed_cells - set(table.cells)):
            # A rater may occur in several cells, and the raters of earlier versions are unknown, so all groups are
            # assumed to overlap as much as possible.
            self._raters = [frozenset(range(len(raters))) for raters in self._raters]
        self._min_group_size = min(map(len, self._raters))
        self._cells: dict[int, Ints] = {}
        self._items: dict[int, Ints] = {}
        for version in (CURRENT_VERSION, *range(len(changes))):
            positions = np.array([by_version.get(version, (-2, -2)) for by_version in self._positions])
            self._cells[version], self._items[version] = positions.T
        self._released = [self._list_released_sums(index, change) for index, change in enumerate(changes)]

    def _select_groups(self, cells: Sequence[int], item: int | None = None, version: int = CURRENT_VERSION) -> Flags:
        """Return a boolean mask of the groups that form the answers in `cells` to `item`, or to all items."""
        if (key := (tuple(cells), version)) not in self._selection_cache:
            self._selection_cache[key] = (self._cells[version][:, None] == cells).any(axis=1)
        selected = self._selection_cache[key]
        return selected if item is None else selected & (self._items[version] == item)

    def can_isolate_raters(self, selections: Sequence[CellSelection]) -> bool:
        """Return whether a linear combination of the current `selections` isolates fewer than `min_raters`."""
        return self._min_group_size < self._min_raters and self._check_isolation(
            [self._select_groups(*selection) for selection in selections], self._min_raters
        )

    def can_isolate_raters_across_versions(self, selections: Sequence[CellSelection], versions: Sequence[int]) -> bool:
        """Return whether the current `selections` and the reports of `versions` together isolate too few raters."""
        if self._min_group_size >= self._min_raters:
            return False
        sums = [self._select_groups(*selection) for selection in selections]
        released_sums = [groups for version in versions for groups in self._released[version]]
        if (new_sums := self._remove_known_answers(sums, released_sums)) is not None:
            return self._check_isolation(new_sums, self._min_raters)
        # A report with a lower minimum may already isolate a smaller group, so test against the largest minimum
        # that the released sums still satisfy.
        lowest_minimum = min(
            self._min_raters, *(self._changes[version].disclosure.minimum_raters for version in versions)
        )
        min_raters = next(
            (
                count
                for count in range(self._min_raters, lowest_minimum, -1)
                if not self._check_isolation(released_sums, count)
            ),
            lowest_minimum,
        )
        return self._check_isolation([*released_sums, *sums], min_raters)

    def _check_isolation(self, sums: Sequence[Flags], min_raters: int) -> bool:
        """Return the cached result of `subtraction.can_isolate_raters` for `sums`, each a mask over the groups."""
        if not sums or self._min_group_size >= min_raters:
            return False
        distinct = {groups.tobytes(): groups for groups in sums}
        key = frozenset(distinct), min_raters
        if key not in self._isolation_cache:  # releases repeat most of their figures
            membership = np.array(list(distinct.values()), dtype=float).T
            self._isolation_cache[key] = can_isolate_raters(membership, self._raters, min_raters)
        return self._isolation_cache[key]

    def _remove_known_answers(self, sums: Sequence[Flags], known: Sequence[Flags]) -> list[Flags] | None:
        """Return `sums` restricted to the groups that are in no sum of `known`.

        Return None if the removed parts are not in the linear span of `known`, since they then disclose additional
        information.
        """
        basis, new_sums = np.array(known, dtype=float), np.array(sums)
        is_known = basis.any(axis=0)
        if (new_sums & is_known).any():
            parts = (new_sums & is_known).T.astype(float)
            if not np.allclose(basis.T @ np.linalg.lstsq(basis.T, parts)[0], parts, atol=1e-6):
                return None
        return list(new_sums & ~is_known)

    def _add_groups(self, cell: Hashable, versions: CellVersions, is_estimated: bool) -> None:
        """Append one group for each step between the sorted sizes of `versions`, and one for edited answers.

        With `is_estimated` the raters are unknown, and the fewest possible are assumed.
        """
        sizes = sorted(set(versions.answer_counts.values()) - {0})
        for smaller, size in zip([0, *sizes], sizes, strict=False):
            containing_versions = [version for version, count in versions.answer_counts.items() if count >= size]
            self._positions.append({version: versions.positions[version] for version in containing_versions})
            if is_estimated:
                # Rater ids continue from the sheet count of the next smaller version, equally for all items,
                # because the added answers to different items may come from the same raters.
                first_index = max(
                    (count for version, count in versions.sheet_counts.items() if version not in containing_versions),
                    default=0,
                )
                self._add_estimated_raters(cell, first_index if self._are_items_equal else 0, size - smaller)
            else:
                self._add_current_raters(*versions.positions[CURRENT_VERSION])
        if versions.edit_counts:
            self._positions.append({version: versions.positions[version] for version in versions.edit_counts})
            self._add_estimated_raters(cell, -self._min_raters, min(versions.edit_counts.values()))

    def _add_current_raters(self, cell: int, item: int) -> None:
        """Append the set of raters who answered `item` in the current `cell`."""
        # A group with min_raters or more is safe regardless of its raters' ids, so their lookup is skipped.
        is_large = self._table.rater_counts[cell][item] >= self._min_raters
        self._raters.append(self._placeholder_raters if is_large else self._table.find_raters([cell], item))

    def _add_estimated_raters(self, cell: Hashable, first_index: int, answer_count: int) -> None:
        """Append the smallest set of synthetic rater ids that can have given `answer_count` answers."""
        rater_count = self._table.count_min_raters(cell if isinstance(cell, int) else None, answer_count)
        self._raters.append(
            frozenset((cell, first_index + offset) for offset in range(min(rater_count, self._min_raters)))
        )

    def _list_released_sums(self, version: int, change: ReportChange) -> list[Flags]:
        """Return a mask over the groups for each distribution, masked group and mean of the earlier report."""
        disclosure = change.disclosure
        all_cells = [*range(len(disclosure.cells)), WHOLE_REPORT]
        sums = [self._select_groups(all_cells, question, version) for question in disclosure.get_distributions()]
        sums += [self._select_groups(cells, question, version) for question, cells in disclosure.masks]
        for index, cell in enumerate(disclosure.cells if disclosure.has_cell_distributions else ()):
            sums += [
                self._select_groups([index], question, version) for question in np.flatnonzero(cell.answers).tolist()
            ]
        for _, cells, _ in disclosure.list_scores():
            sums.append(self._select_groups(all_cells if len(cells) == len(disclosure.cells) else cells, None, version))
        return sums
