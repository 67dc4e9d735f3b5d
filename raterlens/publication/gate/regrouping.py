"""Detect sheets that have moved to another target, whose reader or dean may also have read the earlier report."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from raterlens.publication.gate.cells import CellTable
from raterlens.publication.gate.disclosure import Disclosure
from raterlens.publication.gate.match import ReportMatch
from raterlens.publication.gate.similarity import count_edits, get_released_counts

MAX_EDITS = 1  # among moved answers; with more, two unrelated changes would often be classified as a move


def check_splits_and_merges(
    matches: Sequence[ReportMatch], tables: Mapping[str, CellTable], min_raters: int
) -> Iterator[ReportMatch]:
    """Yield `matches`, marking those of a split report or a merged target as uncertain.

    Such a match is also blocked if the released and current totals differ by 1 to `min_raters` - 1 answers.
    """
    by_report, by_target = defaultdict(list), defaultdict(list)
    for match in matches:
        by_report[match.key].append(match)
        by_target[match.target].append(match)
    for match in matches:
        parts, sources = by_report[match.key], by_target[match.target]
        if len(parts) == len(sources) == 1:
            yield match
            continue
        shown_parts = [part for part in parts if tables[part.target].count_raters(part.cells) >= min_raters]
        current = sum(
            part.items.convert_counts(tables[part.target].counts[part.cells]).sum(axis=(0, 2)) for part in shown_parts
        )
        released = np.sum([cell.answers for source in sources for cell in source.disclosure.cells], axis=0)
        differences = np.abs(current - released)[[item is not None for item in match.items.items]]
        is_blocked = bool(((differences > 0) & (differences < min_raters)).any())
        yield replace(match, is_repeat=False, is_certain=False, is_blocked=is_blocked)


def find_moved_courses(
    matches: Sequence[ReportMatch], tables: Mapping[str, CellTable], min_raters: int
) -> Iterator[ReportMatch]:
    """Yield a blocking match for each course that moved to another target and changed slightly in size.

    A slight change is one of 1 to `min_raters` - 1 sheets. `matches` are those of one release, and must not be empty.
    """
    cells_by_offering = defaultdict(list)
    for label, table in tables.items():
        for cell in table.cells:
            cells_by_offering[table.courses[cell], table.terms[cell]].append((label, cell))
    matched_pairs, first_match = {(match.disclosure.report.name, match.target) for match in matches}, matches[0]
    for disclosure in first_match.release.analysis_disclosures:
        for released in (cell for cell in disclosure.cells if cell.course):
            terms = first_match.terms.get(released.term, ())
            candidates = [candidate for term in terms for candidate in cells_by_offering[released.course, term]]
            if len(candidates) == 1 and (disclosure.report.name, candidates[0][0]) not in matched_pairs:
                ((target, cell),) = candidates
                if 0 < abs(tables[target].sheet_counts[cell] - released.sheets) < min_raters:
                    yield _build_blocking_match(first_match, disclosure, target, [cell])


def find_moved_sheets(
    matches: Sequence[ReportMatch], tables: Mapping[str, CellTable], min_raters: int
) -> Iterator[ReportMatch]:
    """Yield a blocking match for each target that has gained nearly the answers that another has lost.

    Only answer counts are compared, not course names. `matches` are those of one release, and must not be empty.
    """
    first_match, terms = matches[0], {term for labels in matches[0].terms.values() for term in labels}
    cells = {label: [cell for cell in table.cells if table.terms[cell] in terms] for label, table in tables.items()}
    matches_by_report = {each.disclosure.report.name: each for each in matches}
    shrunk_reports = []
    for disclosure in first_match.release.analysis_disclosures:
        match = matches_by_report.get(disclosure.report.name)
        released_count = sum(cell.sheets for cell in disclosure.cells if cell.term in first_match.terms)
        current_count = tables[match.target].sheet_counts[match.cells].sum() if match else 0
        if released_count - current_count >= min_raters:
            shrunk_reports.append((disclosure, match))
    if not shrunk_reports:
        return
    labels, released_by_target = list(tables), {each.target: get_released_counts(each.disclosure) for each in matches}
    convert_counts = first_match.items.convert_counts
    current = convert_counts(np.array([tables[label].counts[cells[label]].sum(axis=0) for label in labels]))
    previous = np.array([released_by_target.get(label, 0 * current[0]) for label in labels])
    # Counts that a report withheld are unknown; for a target without a report they were zero.
    is_known = previous.any(axis=2) | np.array([label not in released_by_target for label in labels])[:, None]
    for disclosure, match in shrunk_reports:
        released = get_released_counts(disclosure)
        loss = released - (convert_counts(tables[match.target].counts[match.cells].sum(axis=0)) if match else 0)
        gains, is_compared = current - previous, is_known & released.any(axis=1)
        change = np.maximum(np.maximum(gains - loss, 0).sum(axis=2), np.maximum(loss - gains, 0).sum(axis=2))
        change, edits = (change * is_compared).max(axis=1), count_edits(gains, loss) * is_compared
        is_near = (change > 0) & (change < min_raters) & (edits.sum(axis=1) <= MAX_EDITS)
        for index in np.flatnonzero(is_near & ((gains.sum(axis=2) * is_compared).max(axis=1) >= min_raters)):
            yield _build_blocking_match(first_match, disclosure, labels[index], cells[labels[index]])


def _build_blocking_match(match: ReportMatch, disclosure: Disclosure, target: str, cells: list[int]) -> ReportMatch:
    """Return a blocked match of `disclosure` to `cells` of `target`, with the mappings of `match`."""
    return ReportMatch(
        match.release, disclosure, target, match.terms, match.items, cells, is_certain=False, is_blocked=True
    )
