"""One target's answer counts by course and term. Every raw figure of its report is a sum over these cells."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from raterlens.arrays import Ints
from raterlens.data.ratings import MISSING, Facet, Ratings
from raterlens.publication.contents import OfferingKey

FigureKind = Literal["overall", "item", "course", "term"]


class FigureKey(NamedTuple):
    """The identifier of one figure of a report. `name` is that of the item, course or term."""

    kind: FigureKind
    name: str = ""


OVERALL = FigureKey("overall")


class CellTable:
    """The ratings `rows` of one target, grouped into cells.

    A cell is one course in one term. Its course or term is None if the ratings lack that facet.
    """

    def __init__(self, ratings: Ratings, rows: Ints) -> None:
        self.items = ratings.items
        self._answers = ratings.answers
        self._rater = ratings.rater
        keys = list(zip(_get_labels(ratings.course, rows), _get_labels(ratings.term, rows), strict=True))
        indices = {key: index for index, key in enumerate(dict.fromkeys(keys))}
        cell = np.array([indices[key] for key in keys])
        self.courses = [course for course, _ in indices]
        self.terms = [term for _, term in indices]
        self.rows = [rows[cell == index] for index in indices.values()]
        self.sheet_counts = np.bincount(cell)
        width = max(len(item.scores) for item in self.items) + 1
        flat_index = (cell[:, None] * len(self.items) + np.arange(len(self.items))) * width
        counts = np.bincount(
            (flat_index + ratings.answers[rows] - MISSING).ravel(), minlength=len(indices) * len(self.items) * width
        )
        self.counts = counts.reshape(len(indices), len(self.items), width)[:, :, 1:]  # (cell, item, category)

    @property
    def cells(self) -> range:
        """The indices of all cells."""
        return range(len(self.rows))

    @property
    def is_linked(self) -> bool:
        """Whether the ratings identify their raters."""
        return self._rater is not None

    @cached_property
    def rater_counts(self) -> list[list[int]]:
        """The number of distinct raters who answered, by cell and item."""
        counts: list[list[int]] = self.counts.sum(axis=2).tolist()
        for cell in self.cells if self.is_linked else []:
            if self.count_raters([cell]) < self.sheet_counts[cell]:
                counts[cell] = [len(self.find_raters([cell], item)) for item in range(len(self.items))]
        return counts

    @cached_property
    def has_shared_raters(self) -> bool:
        """Whether some rater occurs in more than one cell."""
        return self.count_raters(self.cells) < sum(self.count_raters([cell]) for cell in self.cells)

    def find_raters(self, cells: Sequence[int], item: int | None = None) -> frozenset[int]:
        """Return the ids of the raters who answered `item` in `cells`, or any item if `item` is None."""
        rows = self.get_rows(cells)
        rows = rows if item is None else rows[self._answers[rows, item] != MISSING]
        return frozenset(self.get_rater_ids(rows).tolist())

    def get_rater_ids(self, rows: Ints) -> Ints:
        """Return the rater id of each of `rows`. Without linked raters, each sheet counts as a distinct rater."""
        return self._rater.codes[rows] if self._rater else rows

    def get_rows(self, cells: Sequence[int]) -> Ints:
        """Return the row indices of the sheets in `cells`."""
        return np.concatenate([self.rows[cell] for cell in cells])

    def list_offerings(self, cells: Sequence[int]) -> list[OfferingKey]:
        """Return the course and term of each of `cells`, sorted by term and then by course."""
        offerings = [OfferingKey(course=self.courses[cell], term=self.terms[cell]) for cell in cells]
        return sorted(offerings, key=lambda offering: (offering.term or "", offering.course or ""))

    def count_raters(self, cells: Sequence[int], item: int | None = None) -> int:
        """Count the distinct raters who answered `item` in `cells`, or any item if `item` is None."""
        if self.is_linked:
            return len(self.find_raters(cells, item))
        return sum(len(self.rows[cell]) if item is None else self.rater_counts[cell][item] for cell in cells)

    def count_min_raters(self, cell: int | None, answer_count: int) -> int:
        """Return the fewest raters who can have given `answer_count` answers to one item.

        A linked rater may have several sheets. Only the sheets in `cell` are considered, or those of all cells if it is
        None.
        """
        if not self.is_linked:
            return answer_count
        cells = self.cells if cell is None else [cell]
        sheet_counts = [np.unique(self.get_rater_ids(self.rows[index]), return_counts=True)[1] for index in cells]
        largest_first = np.sort(np.concatenate([*sheet_counts, np.ones(answer_count, dtype=int)]))[::-1]
        return int(np.searchsorted(np.cumsum(largest_first), answer_count)) + 1 if answer_count else 0


def build_cell_tables(ratings: Ratings) -> dict[str, CellTable]:
    """Return the table of each target, in the order of `ratings.target.labels`."""
    by_target = np.split(np.argsort(ratings.target.codes, kind="stable"), np.cumsum(ratings.target.counts)[:-1])
    return {label: CellTable(ratings, rows) for label, rows in zip(ratings.target.labels, by_target, strict=True)}


def _get_labels(facet: Facet | None, rows: Ints) -> list[str | None]:
    return [facet.labels[code] for code in facet.codes[rows].tolist()] if facet else [None] * len(rows)
