"""The number of answers in each cell in each version: the current ratings and each earlier report."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from raterlens.publication.gate.cells import CellTable
from raterlens.publication.gate.changes import ReportChange

CURRENT_VERSION = -1  # an earlier report's version is the index of its change
WHOLE_REPORT = -1  # the cell index of edits that cannot be attributed to a cell
Position = tuple[int, int]  # a cell index and an item index, in the numbering of one version


@dataclass(slots=True)
class CellVersions:
    """The sizes of one cell's answers to one item. Each dictionary is keyed by version."""

    positions: dict[int, Position] = field(default_factory=dict)
    answer_counts: dict[int, int] = field(default_factory=dict)
    sheet_counts: dict[int, int] = field(default_factory=dict)
    edit_counts: dict[int, int] = field(default_factory=dict)  # lower bounds, for versions that may have edits
    has_moves: bool = False

    @property
    def is_current(self) -> bool:
        """Whether every version equals the current one, whose raters are known."""
        return set(self.answer_counts.values()) == {self.answer_counts.get(CURRENT_VERSION)} and not (
            self.edit_counts or self.has_moves
        )


VersionsByKey = dict[tuple[Hashable, Hashable], CellVersions]


def collect_versions(table: CellTable, changes: Sequence[ReportChange]) -> VersionsByKey:
    """Return the versions by (cell, item).

    A key is the current index, or the released name if the cell or item no longer exists.
    """
    collected: VersionsByKey = defaultdict(CellVersions)
    for cell, by_item in enumerate(table.counts.sum(axis=2).tolist()):
        for item, count in enumerate(by_item):
            collected[cell, item] = CellVersions(
                {CURRENT_VERSION: (cell, item)}, {CURRENT_VERSION: count}, {CURRENT_VERSION: table.sheet_counts[cell]}
            )
    for version, change in enumerate(changes):
        questions, indices = change.disclosure.questions, change.match.items.items
        items = [question.name if index is None else index for question, index in zip(questions, indices, strict=True)]
        for index, released in enumerate(change.disclosure.cells):
            for question, item_key in enumerate(items):
                versions = collected[_get_cell_key(change, index), item_key]
                versions.positions[version] = index, question
                versions.answer_counts[version], versions.sheet_counts[version] = (
                    released.answers[question],
                    released.sheets,
                )
                if index in change.edits and question in change.edits[index]:
                    versions.edit_counts[version] = change.edits[index][question]
        for question, count in change.edits.get(None, {}).items():
            versions = collected["whole report", items[question]]
            versions.positions[version], versions.edit_counts[version] = (WHOLE_REPORT, question), count
    return collected


def separate_moves(collected: VersionsByKey, change: ReportChange) -> None:
    """Split the answers that may have moved between cells into separate entries of `collected`, in place.

    `change` must be version 0.
    """
    for source, destination in change.move_cell_pairs:
        for item in (index for index in change.match.items.items if index is not None):
            old, new = collected[_get_cell_key(change, source), item], collected[destination, item]
            removed_count = old.answer_counts[0] - old.answer_counts.get(CURRENT_VERSION, 0)
            if (
                moved_count := min(removed_count, new.answer_counts[CURRENT_VERSION] - new.answer_counts.get(0, 0))
            ) > 0:
                old.answer_counts[0] -= moved_count
                new.answer_counts[CURRENT_VERSION] -= moved_count
                old.has_moves = new.has_moves = True
                positions = {0: old.positions[0], CURRENT_VERSION: new.positions[CURRENT_VERSION]}
                sizes = dict.fromkeys(positions, moved_count)
                collected[(source, destination), item] = CellVersions(positions, sizes, sizes, has_moves=True)


def _get_cell_key(change: ReportChange, index: int) -> Hashable:
    """Return the current index of the released cell `index`, or its (course, term) if it has none."""
    current, released = change.matched_cells[index], change.disclosure.cells[index]
    return (released.course, released.term) if current is None else current
