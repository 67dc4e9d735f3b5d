"""Decide which figures one target's report shows, given the earlier reports that have been opened."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from raterlens.publication.contents import WithholdingReason
from raterlens.publication.gate.cells import OVERALL, CellTable, FigureKey
from raterlens.publication.gate.changes import ReportChange
from raterlens.publication.gate.mask_changes import find_added_masks, has_removed_group
from raterlens.publication.gate.masking import Mask, find_masks, splits_any_mask
from raterlens.publication.gate.retained_figures import can_retain_figures, find_retained_part, find_retained_report
from raterlens.publication.gate.sums import AnswerSums, CellSelection

Candidate = TypeVar("Candidate")


@dataclass
class ReportPlan:
    """The decisions on one target's figures. Each figure is a key of either `shown` or `withheld`."""

    table: CellTable
    shown: dict[FigureKey, list[int]] = field(default_factory=dict)  # the cells that each figure covers
    withheld: dict[FigureKey, WithholdingReason] = field(default_factory=dict)
    masks: list[Mask] = field(default_factory=list)
    # Withheld figures that a released figure replaces. The key OVERALL means that the whole report is retained.
    retained: dict[FigureKey, tuple[ReportChange, FigureKey]] = field(default_factory=dict)


class ReportPlanner:
    """A greedy selection of one target's figures under the isolation test.

    Parameters
    ----------
    table
        The target's current cells.
    opened
        The changes since each opened report, newest first.
    terms
        All terms in chronological order.
    min_raters
        The minimum number of raters that any combination of figures may depend on.
    """

    def __init__(self, table: CellTable, opened: Sequence[ReportChange], terms: Sequence[str], min_raters: int) -> None:
        self._table, self._min_raters = table, min_raters
        self._opened = opened
        self._terms = [term for term in (*terms, None) if term in table.terms]
        self._sums = AnswerSums(table, self._opened, min_raters)
        # Each report is also tested alone, because the reports together may satisfy only a lower minimum.
        version_sets = [[index] for index in range(len(opened))] + [list(range(len(opened)))] * (len(opened) > 1)
        self._checks = [(self._sums, versions) for versions in version_sets]
        self._checks += [check for change in opened for check in self._list_move_checks(change)]

    @cached_property
    def plan(self) -> ReportPlan:
        """The plan: first the cells that the overall figures cover, then the masks, then each further figure."""
        groups = self._select_cells()
        cells = sorted(cell for group in groups for cell in group)
        figures = self._list_figures()
        if retained_change := find_retained_report(self._opened, self._table, cells, self._min_raters):
            plan = ReportPlan(self._table, withheld=dict.fromkeys(figures, "earlier_release"))
            plan.retained[OVERALL] = retained_change, OVERALL
            return plan
        if not cells:
            reason = self._get_withholding_reason(OVERALL, figures[OVERALL])
            return ReportPlan(self._table, withheld=dict.fromkeys(figures, reason))
        masks = self._find_masks(cells)
        covered = {figure: [cell for cell in figure_cells if cell in cells] for figure, figure_cells in figures.items()}
        plan = self._admit_figures(groups, masks, covered)
        # If courses are withheld, also try course figures over the latest term only, and use the plan that shows
        # more of that term's courses.
        latest_only = covered | {
            figure: [cell for cell in figure_cells if cell in groups[0]] or figure_cells
            for figure, figure_cells in covered.items()
            if figure.kind == "course"
        }
        if latest_only != covered and any(figure.kind == "course" for figure in figures.keys() - plan.shown):
            alternative = self._admit_figures(groups, masks, latest_only)
            plan = max(plan, alternative, key=lambda candidate: self._count_latest_courses(candidate, groups[0]))
        for figure, figure_cells in figures.items():
            if figure not in plan.shown:
                plan.withheld[figure] = plan.withheld.get(figure) or self._get_withholding_reason(figure, figure_cells)
                if retained_part := find_retained_part(self._opened, figure, figure_cells, self._min_raters):
                    plan.retained[figure] = retained_part
        return plan

    def find_superseded_reports(self, unopened: Sequence[ReportChange]) -> list[ReportChange]:
        """Return the `unopened` reports that must be closed, since with the new report they isolate too few raters."""
        plan, changes, superseded = self.plan, [*self._opened, *unopened], []
        if not (plan.shown and unopened):
            return []
        sums, cells = AnswerSums(self._table, changes, self._min_raters), plan.shown[OVERALL]
        selections: list[CellSelection] = [
            (figure_cells, self._get_item_index(figure)) for figure, figure_cells in plan.shown.items()
        ]
        selections += [(mask.cells, mask.item) for mask in plan.masks if mask.extent != "added"]
        readable_versions = list(range(len(self._opened)))
        for index, change in enumerate(unopened, len(self._opened)):
            checks = [(sums, [index]), (sums, [*readable_versions, index]), *self._list_move_checks(change)]
            if (
                self._can_difference_reveal_answers(change, cells, plan.masks)
                or find_added_masks(change, cells, plan.masks, self._min_raters)
                or any(
                    answer_sums.can_isolate_raters_across_versions(selections, versions)
                    for answer_sums, versions in checks
                )
            ):
                superseded.append(change)
            else:
                readable_versions.append(index)
        return superseded

    def can_show_answers(self, selections: list[CellSelection]) -> bool:
        """Return whether the `selections`, each one item of one cell, can be shown beside the opened reports."""
        return not selections or not (
            self._find_withholding_reason(selections)
            or any(self._can_reveal_change(change, selections) for change in self._opened)
        )

    def find_withheld_answers(self, selections: list[CellSelection]) -> list[CellSelection]:
        """Return the `selections` that cannot be shown. Each is one item of one cell.

        Unchanged cells are admitted first, and otherwise the earlier selections.
        """
        changed = {cell for change in self._opened for cell in change.match.cells if not change.is_cell_unchanged(cell)}
        shown: list[CellSelection] = []

        def try_batch(batch: list[CellSelection]) -> bool:
            shown.extend(batch if (can_show := self.can_show_answers(shown + batch)) else ())
            return can_show

        _admit_by_bisection(sorted(selections, key=lambda selection: selection[0][0] in changed), try_batch)
        return [selection for selection in selections if selection not in shown]

    def _can_reveal_change(self, change: ReportChange, selections: list[CellSelection]) -> bool:
        """Return whether `selections` minus the earlier report give a few moved sheets, or an unfavourable group."""
        cells = sorted({cell for (cell,), _ in selections})
        if change.match.is_blocked:
            return not set(cells).isdisjoint(change.match.cells)
        if all(change.is_cell_unchanged(cell) for cell in cells if cell in change.match.cells):
            return False
        # The other terms of the report can be known from their own releases.
        terms = {self._table.terms[cell] for cell in cells}
        known = cells + [cell for cell in change.match.cells if self._table.terms[cell] not in terms]
        masks = find_masks(self._table, known, self._min_raters)
        added = find_added_masks(change, known, masks, self._min_raters)
        return has_removed_group(change, known, masks, self._min_raters) or any(
            item == mask.item and cell in mask.cells for mask in added for (cell,), item in selections
        )

    def _list_move_checks(self, change: ReportChange) -> list[tuple[AnswerSums, list[int]]]:
        """Return a list with one check that assumes that sheets moved between cells, or [] if `change` has no moves.

        Moved sheets involve fewer raters than an independent loss in one cell and gain in another.
        """
        return (
            [(AnswerSums(self._table, [change], self._min_raters, has_moves=True), [0])]
            if change.move_cell_pairs
            else []
        )

    def _can_difference_reveal_answers(self, change: ReportChange, cells: list[int], masks: list[Mask]) -> bool:
        """Return whether totals over `cells` differ from the report by too few sheets or an unfavourable group."""
        return change.can_totals_isolate_sheets(cells) or has_removed_group(change, cells, masks, self._min_raters)

    def _select_cells(self) -> list[list[int]]:
        """Return the cells that the overall figures cover, in groups by term.

        Terms are added from the latest backwards, so an earlier term never blocks a later one.
        """
        table, groups, excluded = self._table, list[list[int]](), []
        for term in reversed(self._terms):
            cells = [cell for cell in table.cells if table.terms[cell] == term]
            if self._can_disclose_totals([*groups, cells]):
                groups.append(cells)
            elif safe_cells := self._select_disclosable_cells(groups, cells):
                groups.append(safe_cells)
            else:
                excluded += cells
        # Terms that are too small alone may be large enough together.
        return [*groups, excluded] if excluded and self._can_disclose_totals([*groups, excluded]) else groups

    def _select_disclosable_cells(self, groups: list[list[int]], cells: list[int]) -> list[int]:
        """Return the `cells` of one term that can be added to `groups` one at a time, largest first.

        Return [] if `cells` has one element, or if an earlier report's figure is retained instead.
        """
        single_cells: list[list[int]] = []
        for cell in sorted(cells, key=lambda cell: -self._table.sheet_counts[cell]) if len(cells) > 1 else []:
            is_small_change = any(change.is_cell_slightly_changed(cell) for change in self._opened)
            if not is_small_change and self._can_disclose_totals([*groups, *single_cells, [cell]]):
                single_cells.append([cell])
        part = [cell for (cell,) in single_cells]
        # If an earlier report covers these cells unchanged and more of the term, its figure is retained instead.
        is_repeat = any(
            can_retain_figures(change, self._min_raters)
            and all(map(change.is_cell_unchanged, part))
            and None not in change.matched_cells
            and any(cell in change.matched_cells for cell in cells if cell not in part)
            for change in self._opened
        )
        return [] if is_repeat else part

    def _can_disclose_totals(self, groups: list[list[int]]) -> bool:
        """Return whether totals over the cell `groups` can be shown, assuming that those over `groups[:-1]` can."""
        cells = [cell for group in groups for cell in group]
        if self._table.count_raters(groups[-1]) < self._min_raters:
            return False
        masks = self._find_masks(cells)
        if any(self._can_difference_reveal_answers(change, cells, masks) for change in self._opened):
            return False
        return not self._find_withholding_reason(_list_revealed_sums(groups, masks))

    def _find_masks(self, cells: list[int]) -> list[Mask]:
        """Return the unfavourable groups among `cells`, and among the answers added since each opened report."""
        masks = find_masks(self._table, cells, self._min_raters) if self._min_raters > 1 else []
        for change in self._opened:
            masks += find_added_masks(change, cells, masks, self._min_raters)
        return masks

    def _find_withholding_reason(self, sums: list[CellSelection]) -> WithholdingReason | None:
        """Return why `sums` must not be shown together, or None if they may."""
        if self._sums.can_isolate_raters(sums):
            return "subtraction"
        can_isolate_raters_across_versions = any(
            answer_sums.can_isolate_raters_across_versions(sums, versions) for answer_sums, versions in self._checks
        )
        return "earlier_release" if can_isolate_raters_across_versions else None

    def _admit_figures(
        self, groups: list[list[int]], masks: list[Mask], covered: dict[FigureKey, list[int]]
    ) -> ReportPlan:
        """Return a plan that shows each figure of `covered`, in order, unless the isolation test then fails.

        `covered` has the cells of each figure. Courses without a cell in the latest term, `groups[0]`, are tried last.
        """
        plan, sums = ReportPlan(self._table, masks=masks), _list_revealed_sums(groups, masks)

        def try_batch(figures: list[FigureKey]) -> bool:
            added = [(covered[figure], self._get_item_index(figure)) for figure in figures]
            if not (reason := self._find_withholding_reason(sums + added)):
                sums.extend(added)
                plan.shown |= {figure: covered[figure] for figure in figures}
            elif len(figures) == 1:
                plan.withheld[figures[0]] = reason
            return not reason

        candidates = [
            figure
            for figure, cells in covered.items()
            if cells
            and not splits_any_mask(cells, masks)
            and self._table.count_raters(cells, self._get_item_index(figure)) >= self._min_raters
        ]
        candidates.sort(key=lambda figure: figure.kind == "course" and set(covered[figure]).isdisjoint(groups[0]))
        _admit_by_bisection(candidates, try_batch)
        return plan

    def _list_figures(self) -> dict[FigureKey, list[int]]:
        """Return the cells of each figure, in admission order: overall, items, terms and courses.

        Within a kind they are sorted by descending answer count, so the smallest is the first to be withheld.
        """
        table, all_cells = self._table, list(self._table.cells)
        by_item, by_cell = table.counts.sum(axis=(0, 2)), table.counts.sum(axis=(1, 2))
        figures = {OVERALL: all_cells}
        for item in sorted(by_item.nonzero()[0], key=lambda item: -by_item[item]):
            figures[FigureKey("item", table.items[item].name)] = all_cells
        for kind, labels in (("term", table.terms), ("course", table.courses)):
            parts = {label: [cell for cell in all_cells if labels[cell] == label] for label in labels if label}
            for label in sorted(parts, key=lambda label: (-by_cell[parts[label]].sum(), label)):
                figures[FigureKey("term" if kind == "term" else "course", label)] = parts[label]
        return figures

    def _get_withholding_reason(self, figure: FigureKey, cells: list[int]) -> WithholdingReason:
        """Return the reason for withholding a `figure` that did not reach the isolation test."""
        if self._table.count_raters(cells, self._get_item_index(figure)) < self._min_raters:
            return "few_raters"
        is_released = any(cell in change.match.cells for change in self._opened for cell in cells)
        return "earlier_release" if is_released else "subtraction"

    def _get_item_index(self, figure: FigureKey) -> int | None:
        return self._item_indices[figure.name] if figure.kind == "item" else None

    @cached_property
    def _item_indices(self) -> dict[str, int]:
        return {item.name: index for index, item in enumerate(self._table.items)}

    @staticmethod
    def _count_latest_courses(plan: ReportPlan, latest_cells: list[int]) -> int:
        """Count the shown course figures that cover any of `latest_cells`."""
        return sum(
            figure.kind == "course" and not set(cells).isdisjoint(latest_cells) for figure, cells in plan.shown.items()
        )


def _admit_by_bisection(candidates: list[Candidate], try_batch: Callable[[list[Candidate]], bool]) -> None:
    """Try all `candidates` at once, and else each half, which needs fewer tests than one per candidate."""
    if not try_batch(candidates) and len(candidates) > 1:
        _admit_by_bisection(candidates[: len(candidates) // 2], try_batch)
        _admit_by_bisection(candidates[len(candidates) // 2 :], try_batch)


def _list_revealed_sums(groups: list[list[int]], masks: list[Mask]) -> list[CellSelection]:
    """Return the sums that any report over `groups` reveals.

    A masked group's sum counts as revealed, since the bounds determine the sum of all other answers.
    """
    cells = [cell for group in groups for cell in group]
    return [
        *((group, None) for group in groups),
        *((cells, mask.item) for mask in masks),
        *((mask.cells, mask.item) for mask in masks if mask.extent != "added"),
    ]
