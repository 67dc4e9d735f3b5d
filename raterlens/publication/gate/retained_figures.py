"""Retain the figures of an earlier report where too few sheets have changed for new figures to be shown."""

from collections.abc import Sequence

from raterlens.publication.contents import ItemResult, PartResult, TargetReport, Withheld
from raterlens.publication.gate.cells import CellTable, FigureKey
from raterlens.publication.gate.changes import ReportChange


def can_retain_figures(change: ReportChange, min_raters: int) -> bool:
    """Return whether the figures of the earlier report in `change` are still valid.

    That requires a certain match, the same items with the same scores and directions, and a minimum of at least
    `min_raters` at the time of the release.
    """
    match, questions = change.match, change.disclosure.questions
    if not (match.is_certain and match.items.is_certain) or change.disclosure.minimum_raters < min_raters:
        return False
    items = [change.table.items[item] for item in match.items.items if item is not None]
    return len(items) == len(change.table.items) and [(list(item.scores), item.reversed) for item in items] == [
        (question.scores, question.reversed) for question in questions
    ]


def find_retained_report(
    changes: Sequence[ReportChange], table: CellTable, cells: Sequence[int], min_raters: int
) -> ReportChange | None:
    """Return the change of the newest report to retain as a whole, or None.

    A report is retained if the showable `cells` are unchanged while other cells have changed. The adjusted score covers
    those other cells too, so a new one would reveal the answers of their few raters.
    """
    for change in changes:
        # A course that has moved to another target must not be counted for both targets.
        is_complete = change.count_lost_sheets() < min_raters
        if is_complete and can_retain_figures(change, min_raters) and all(map(change.is_cell_unchanged, cells)):
            left_out = change.disclosure.report.left_out
            has_new_omission = any(
                offering not in left_out
                for offering in table.list_offerings([cell for cell in table.cells if cell not in cells])
            )
            if not cells or (has_new_omission and None not in change.matched_cells):
                return change
    return None


def find_retained_part(
    changes: Sequence[ReportChange], figure: FigureKey, cells: Sequence[int], min_raters: int
) -> tuple[ReportChange, FigureKey] | None:
    """Return the newest valid released figure for the course or term `figure`, with its change, or None."""
    for change in changes if figure.kind in ("course", "term") else []:
        if can_retain_figures(change, min_raters) and (released := change.find_released_part(figure, cells)):
            return change, released
    return None


def build_retained_report(change: ReportChange, terms: Sequence[str]) -> TargetReport:
    """Return the earlier report with current item names, and with new offerings listed in `left_out`."""
    table, report = change.table, change.disclosure.report.model_copy(deep=True)
    results = {item.name: item.result for item in report.items}
    by_item = zip(change.match.items.items, change.disclosure.questions, strict=True)
    report.items = [
        ItemResult(name=table.items[item].name, result=results[question.name])
        for item, question in sorted(by_item, key=lambda pair: pair[0] or 0)
        if item is not None and question.name in results
    ]
    report.stands_since = change.disclosure.released_at
    new_offerings = table.list_offerings([cell for cell in table.cells if cell not in change.matched_cells])
    report.left_out += [offering for offering in new_offerings if offering not in report.left_out]
    listed_terms = {term for part in report.terms for term in change.match.terms.get(part.name, [part.name])}
    listed_terms |= set(change.match.terms.get(None, ()))
    withheld = Withheld(withheld="earlier_release")
    report.terms += [
        PartResult(name=term, result=withheld) for term in terms if term in table.terms and term not in listed_terms
    ]
    return report


def build_retained_part(change: ReportChange, released: FigureKey, name: str) -> PartResult:
    """Return the released course or term figure `released` under its current `name`."""
    report = change.disclosure.report
    (part,) = (
        candidate
        for candidate in (report.terms if released.kind == "term" else report.courses)
        if candidate.name == released.name
    )
    return part.model_copy(update={"name": name, "stands_since": change.disclosure.released_at})
