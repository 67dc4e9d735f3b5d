"""Infer how a target's ratings have changed since an earlier report, from that report's figures.

A released figure that the current ratings reproduce is treated as a sum over the current ratings, since it gives its
reader the same information as unchanged ratings would. For any other figure, the smallest change that explains the
difference is assumed, which is the worst case for privacy.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from raterlens.arrays import Floats, Ints
from raterlens.data.cells import normalize_name
from raterlens.publication.contents import Bounds, ExactDistribution, PartScore, Score
from raterlens.publication.gate.cells import OVERALL, CellTable, FigureKey
from raterlens.publication.gate.masking import is_unfavourable
from raterlens.publication.gate.match import ReportMatch
from raterlens.scoring.standing import SCORE_DIGITS

ROUNDING_ERROR = 0.5 * 10**-SCORE_DIGITS + 1e-9


class ReportChange:
    """The difference between the earlier report in `match` and the target's current `table`.

    Arrays are indexed by the report's questions and categories. A "released" cell is an index into `disclosure.cells`;
    any other cell is an index into `table`.
    """

    def __init__(self, match: ReportMatch, table: CellTable, min_raters: int) -> None:
        self.match, self.disclosure, self.table, self._min_raters = match, match.disclosure, table, min_raters
        self._counts = match.items.convert_counts(table.counts)
        self._is_matched = np.array([item is not None for item in match.items.items])
        self._answer_counts = table.counts.sum(axis=2)[:, [item or 0 for item in match.items.items]] * self._is_matched
        self._released_counts = np.array([cell.answers for cell in self.disclosure.cells])
        self._scores = np.zeros(self._counts.shape[1:])
        for scores, question in zip(self._scores, self.disclosure.questions, strict=True):
            scores[: len(question.scores)] = question.scores
        self.matched_cells = self._pair_cells()  # by released cell: the current cell, or None
        current = [
            np.zeros_like(self._answer_counts[0]) if cell is None else self._answer_counts[cell]
            for cell in self.matched_cells
        ]
        self._count_deltas = (np.array(current) - self._released_counts) * self._is_matched  # (released cell, question)
        self._new_cells = [cell for cell in match.cells if cell not in self.matched_cells]

    @cached_property
    def edits(self) -> dict[int | None, dict[int, int]]:
        """A lower bound on the number of edited answers, by released cell and question.

        Only cells and questions that may have edits are listed, so a bound can be 0. The key None has edits that cannot
        be attributed to a cell, if there are at least `min_raters` of them.
        """
        all_released = range(len(self.matched_cells))
        resized = {cell for cell in all_released if self._count_deltas[cell].any()}
        confirmed, differing = set[int](), []
        for cells, is_reproduced in self._compare_released_means():
            if is_reproduced:
                confirmed.update(cells)
            else:
                differing.append(set(cells))
        current_cells = [cell for cell in self.matched_cells if cell is not None]
        changed_counts = self._count_changed_answers(current_cells)
        if changed_counts.any() and not resized and not differing:
            differing.append(set(all_released))
        # A differing mean is attributed to its unconfirmed cells, or to all its cells if each is confirmed.
        suspected = {cell for cells in differing for cell in cells - confirmed or cells}
        min_edits = np.maximum(changed_counts - np.abs(self._count_deltas).sum(axis=0), 0).tolist()
        distributions = self.disclosure.get_distributions()
        matched_questions = np.flatnonzero(self._is_matched).tolist()
        editable_questions = [
            question
            for question in matched_questions
            if changed_counts[question] or question not in distributions or not changed_counts.any()
        ]
        # If only one cell can have been edited, all edits are located in it.
        if len(unconfirmed := suspected | (set(all_released) - confirmed)) == 1:
            located = {index: min_edits[index] for index in editable_questions if min_edits[index] or suspected}
            return {unconfirmed.pop(): located}
        edits: dict[int | None, dict[int, int]] = {cell: dict.fromkeys(editable_questions, 0) for cell in suspected}
        edits[None] = {index: min_edits[index] for index in matched_questions if min_edits[index] >= self._min_raters}
        return edits

    @cached_property
    def move_cell_pairs(self) -> list[tuple[int, int]]:
        """The pairs of a shrunk released cell and a grown current cell, those with the most similar change first."""
        sheet_counts, released = self.table.sheet_counts, self.disclosure.cells
        previous_counts = {current: cell.sheets for current, cell in zip(self.matched_cells, released, strict=True)}
        gains = {cell: sheet_counts[cell] - previous_counts.get(cell, 0) for cell in self.match.cells}
        losses = {
            index: cell.sheets - (0 if current is None else sheet_counts[current])
            for index, (current, cell) in enumerate(zip(self.matched_cells, released, strict=True))
            if cell.term in self.match.terms
        }
        pairs = [(source, cell) for source in losses for cell in gains if losses[source] > 0 and gains[cell] > 0]
        return sorted(pairs, key=lambda pair: abs(losses[pair[0]] - gains[pair[1]]))

    def count_lost_sheets(self) -> int:
        """Return the released minus the current number of sheets, over the terms that are matched."""
        released_count = sum(cell.sheets for cell in self.disclosure.cells if cell.term in self.match.terms)
        return released_count - int(self.table.sheet_counts[self.match.cells].sum())

    def is_cell_unchanged(self, cell: int) -> bool:
        """Return whether the current `cell` was released with the same answer counts and has no possible edits."""
        if cell not in self.matched_cells:
            return False
        released = self.matched_cells.index(cell)
        return not self._count_deltas[released].any() and not self.edits.get(released)

    def is_cell_slightly_changed(self, cell: int) -> bool:
        """Return whether the current `cell` has changed, but by fewer than `min_raters` answers per question."""
        if cell not in self.matched_cells or self.is_cell_unchanged(cell):
            return False
        released = self.matched_cells.index(cell)
        edits = self.edits.get(released, {})
        size_changes = enumerate(np.abs(self._count_deltas[released]))
        return all(count + edits.get(question, 0) < self._min_raters for question, count in size_changes)

    def can_totals_isolate_sheets(self, cells: Sequence[int]) -> bool:
        """Return whether totals over the current `cells` differ from a released figure by 1 to `min_raters` - 1 sheets.

        This covers sheets that may have moved between cells, which a cell-by-cell comparison counts twice.
        For a blocked match, return whether `cells` include any of its cells.
        """
        matched = [cell for cell in self.match.cells if cell in cells]
        if self.match.is_blocked or not matched:
            return bool(matched)
        for figure, released, score in self.disclosure.list_scores():
            counterparts = [self.matched_cells[cell] for cell in released]
            terms = {term for cell in released for term in self.match.terms.get(self.disclosure.cells[cell].term, ())}
            added = [cell for cell in self._new_cells if figure.kind != "course" and self.table.terms[cell] in terms]
            compared = [cell for cell in matched if cell in counterparts or cell in added]
            has_grown = (self._count_deltas[released] > 0).any() or set(added) & set(compared)
            has_shrunk = (self._count_deltas[released] < 0).any() or not set(counterparts) <= set(compared)
            if compared and (figure == OVERALL or (has_grown and has_shrunk)):
                change = max(
                    abs(self.table.sheet_counts[compared].sum() - score.ratings),
                    self._count_min_edited_sheets(compared, released, score),
                )
                if figure == OVERALL or len(released) == len(self.matched_cells):
                    change = max(change, self._count_changed_answers(compared).max())
                if 0 < change < self._min_raters:
                    return True
        return False

    def find_released_part(self, figure: FigureKey, cells: Sequence[int]) -> FigureKey | None:
        """Return the key of the first released figure of `figure.kind` whose cells all map into `cells`, or None."""
        parts = (score for score in self.disclosure.list_scores() if score[0].kind == figure.kind)
        return next(
            (key for key, released, _ in parts if all(self.matched_cells[cell] in cells for cell in released)), None
        )

    def _pair_cells(self) -> list[int | None]:
        """Return the current cell for each released cell, or None.

        Cells are paired by course name within a term. The remaining ones are paired as renamed courses if their sizes
        differ by fewer than `min_raters` sheets.
        """
        table, released = self.table, self.disclosure.cells
        candidates = []
        for index, cell in enumerate(released):
            same_term = [
                current for current in self.match.cells if table.terms[current] in self.match.terms.get(cell.term, ())
            ]
            same_course = [
                current
                for current in same_term
                if normalize_name(table.courses[current] or "") == normalize_name(cell.course or "")
            ]
            for current in same_course or same_term:
                size_difference = abs(table.sheet_counts[current] - cell.sheets)
                if same_course or size_difference < self._min_raters:
                    edit_count = 0 if len(same_course) == 1 else self._count_cell_edits(index, current)
                    candidates.append((not same_course, size_difference, edit_count, index, current))
        counterparts: list[int | None] = [None] * len(released)
        for *_, index, current in sorted(candidates):
            if counterparts[index] is None and current not in counterparts:
                counterparts[index] = current
        return counterparts

    def _count_cell_edits(self, released: int, cell: int) -> int:
        """Return the minimum number of sheets to edit in the current `cell` to reproduce the mean of `released`.

        Return 0 if the report showed no mean for the released cell with index `released` alone.
        """
        scores = (score for _, cells, score in self.disclosure.list_scores() if cells == [released])
        return max((self._count_min_edited_sheets([cell], [released], score) for score in scores), default=0)

    def _compare_released_means(self) -> list[tuple[list[int], bool]]:
        """Return sets of released cells of unchanged size, each with whether its released mean is reproduced.

        The sets are the shown courses and terms, and the remainders that subtracting those from the overall figure
        gives.
        """
        (_, all_released, overall), *parts = self.disclosure.list_scores()
        checks = [(cells, [(1, cells, score)]) for _, cells, score in parts]
        for kind in ("term", "course"):
            subtracted = [(-1, cells, score) for figure, cells, score in parts if figure.kind == kind]
            if remainder := [cell for cell in all_released if not any(cell in cells for _, cells, _ in subtracted)]:
                checks.append((remainder, [(1, all_released, overall), *subtracted]))
        results, totals = [], (self._counts * self._scores).sum(axis=(1, 2))
        for cells, summands in checks:
            if not self._count_deltas[cells].any() and self._is_matched.all():
                bounds = [
                    np.sort(sign * self._compute_total_bounds(released, score)) for sign, released, score in summands
                ]
                lower, upper = np.sum(bounds, axis=0)
                total = totals[[self.matched_cells[cell] or 0 for cell in cells]].sum()
                results.append((cells, bool(lower <= total <= upper)))
        return results

    def _compute_total_bounds(self, released: list[int], score: Score | PartScore) -> Floats:
        """Return the bounds on the sum of the answers in the `released` cells that the raw mean of `score` implies."""
        mean = score.raw_mean
        bounds = (
            (mean.lower, mean.upper) if isinstance(mean, Bounds) else (mean - ROUNDING_ERROR, mean + ROUNDING_ERROR)
        )
        return np.asarray(np.array(bounds) * self._released_counts[released].sum())

    def _count_min_edited_sheets(self, cells: list[int], released: list[int], score: Score | PartScore) -> int:
        """Return the minimum number of sheets to edit in the current `cells` to reproduce the raw mean of `score`.

        `released` lists the released cells of `score`. Return 0 if a question is unmatched or `cells` have no answers.
        """
        answer_count = self._answer_counts[cells].sum()
        if not self._is_matched.all() or not answer_count:
            return 0
        lower, upper = self._compute_total_bounds(released, score) / self._released_counts[released].sum()
        mean = (self._counts[cells] * self._scores).sum() / answer_count
        scale_range = max(np.ptp(question.scores) for question in self.disclosure.questions)
        return math.ceil(float(max(lower - mean, mean - upper, 0) * self.table.sheet_counts[cells].sum() / scale_range))

    def _count_changed_answers(self, cells: list[int]) -> Ints:
        """Return, by question, the fewest answers by which the current `cells` differ from the released counts."""
        changed = np.zeros(len(self._is_matched), dtype=int)
        for question, distribution in self.disclosure.get_distributions().items():
            masked = [
                cell
                for masked_question, group in self.disclosure.masks
                if masked_question == question
                for cell in group
            ]
            unmasked = [cell for cell in cells if cell not in [self.matched_cells[released] for released in masked]]
            released_counts = (
                distribution.counts if isinstance(distribution, ExactDistribution) else distribution.other_counts or [0]
            )
            difference = self._counts[unmasked, question].sum(axis=0)
            difference[: len(released_counts)] -= released_counts
            # Answers under a mask of extent "added" are in none of the released counts.
            uncounted = np.delete(self._released_counts[:, question], masked).sum() - sum(released_counts)
            changed[question] = max(difference[difference > 0].sum() - uncounted, -difference[difference < 0].sum())
        for question, group in self.disclosure.masks:
            item, current_cells = self.match.items.items[question], [self.matched_cells[cell] for cell in group]
            if item is not None and not self._count_deltas[group, question].any():
                counts = self.table.counts[[cell or 0 for cell in current_cells], item].sum(axis=0)
                changed[question] = max(
                    changed[question], not is_unfavourable(counts, len(self.table.items[item].scores))
                )
        return np.asarray(changed * self._is_matched)
