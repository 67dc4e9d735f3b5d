"""Check a term's answers against the releases of single analyses, whose totals can include its small cells."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from raterlens.data.cells import normalize_name
from raterlens.data.ratings import Ratings
from raterlens.publication.gate.disclosure import EarlierRelease
from raterlens.publication.gate.release_gate import Gate
from raterlens.publication.gate.sums import CellSelection
from raterlens.publication.gate.term_answers import AnswerDecision
from raterlens.publication.gate.term_cells import TermCells
from raterlens.publication.gate.term_matching import is_same_term_name


def check_against_analyses(
    ratings: Ratings,
    cells: TermCells,
    decisions: Sequence[Mapping[str, AnswerDecision]],
    earlier: Sequence[EarlierRelease],
    unopened: Collection[tuple[str, str]],
) -> tuple[dict[int, set[str]], set[tuple[str, str]]]:
    """Return the questions to withhold by block index, and the unopened reports of analyses that must be closed.

    Parameters
    ----------
    ratings
        The ratings of the window, including the cells below the minimum.
    cells
        The blocks of the term.
    decisions
        By block index and question, the decisions without this check.
    earlier, unopened
        As for `TermGate`. Releases of terms matter here only as further sums to subtract from an analysis's totals.
    """
    analyses = [release for release in earlier if _may_cover_term(release, cells.term, ratings.terms_in_time_order)]
    if not analyses or cells.min_raters == 1:
        return {}, set()
    terms = {term for release in analyses for term in _list_terms(release)}
    other_terms = [
        release
        for release in earlier
        if release.term_disclosures
        and any(is_same_term_name(release.term_disclosures[0].term, term) is not False for term in terms)
    ]
    # The time grows with the number of items, and only those of the analyses matter, unless some have other names now.
    names = {question.name for release in analyses for question in release.analysis_disclosures[0].questions}
    item_names = [item.name for item in ratings.items]
    if names.issubset(item_names):
        columns = [index for index, name in enumerate(item_names) if name in names]
        items = tuple(ratings.items[index] for index in columns)
        ratings, item_names = (
            replace(ratings, answers=ratings.answers[:, columns], items=items),
            [each.name for each in items],
        )
    gate = Gate(ratings, cells.min_raters, [*analyses, *other_terms]).with_unopened(unopened)
    keys = {release.key for release in analyses}
    blocked: dict[int, set[str]] = defaultdict(set)
    superseded: set[tuple[str, str]] = set()
    for target, table in gate.list_matched_tables(keys):
        blocks = {
            cell: cells.indices_by_key[target, normalize_name(table.courses[cell] or "")]
            for cell in sorted(table.cells, key=lambda cell: -table.sheet_counts[cell])
            if table.terms[cell] == cells.term
        }
        selections: list[CellSelection] = [
            ([cell], item)
            for cell, block in blocks.items()
            for item, name in enumerate(item_names)
            if name in decisions[block] and decisions[block][name].is_new
        ]
        withheld, closed = gate.check_cell_answers(target, selections, keys)
        superseded |= closed
        for (cell,), item in withheld:
            blocked[blocks[cell]].add(item_names[item or 0])
    return blocked, superseded


def _list_terms(release: EarlierRelease) -> set[str | None]:
    return {cell.term for each in release.analysis_disclosures for cell in each.cells}


def _may_cover_term(release: EarlierRelease, term: str | None, window: Sequence[str]) -> bool:
    """Return whether `release` is of an analysis and has a term that is not one of the earlier terms of `window`."""
    return any(
        released == term or not any(is_same_term_name(released, earlier) for earlier in window[:-1])
        for released in _list_terms(release)
    )
