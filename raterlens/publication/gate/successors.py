"""Block the terms in which reports from before and after a known merge or split could isolate too few raters.

The planner compares one target with each earlier report. That misses a combination of several targets' figures, and
a cell that is the sum of two released cells. Both can isolate a small group only in a term that has one.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from raterlens.arrays import Ints
from raterlens.data.cells import normalize_name
from raterlens.publication.gate.cells import CellTable
from raterlens.publication.gate.match import ReportMatch, TermLabel
from raterlens.publication.gate.subtraction import can_isolate_raters

# By course and term, the answer counts per question of each report's, or each target's, cell.
CellCounts = dict[tuple[str, TermLabel], list[Ints]]


def find_regrouped_terms(
    matches: Sequence[ReportMatch], tables: Mapping[str, CellTable], min_raters: int
) -> Iterator[ReportMatch]:
    """Yield a blocking match for the cells of merged or split targets that must not be shown.

    `matches` are those of one release.
    """
    for component in _find_components(matches):
        by_report = {match.key: match for match in component}
        released, current = _count_released_answers(list(by_report.values())), _count_current_answers(component, tables)
        if len({match.target for match in component}) == 1 and all(len(cells) == 1 for cells in released.values()):
            continue  # the planner's test is exact for a merge of distinct cells
        terms = {
            term
            for course, term in released.keys() | current.keys()
            if _has_small_part(released.get((course, term), []), current.get((course, term), []), min_raters)
        }
        blocks_all_terms = not all(_can_separate_terms(match, terms, min_raters) for match in by_report.values())
        for match in component:
            cells = [cell for cell in match.cells if blocks_all_terms or tables[match.target].terms[cell] in terms]
            if cells:
                yield replace(match, cells=cells, is_repeat=False, is_certain=False, is_blocked=True)


def _find_components(matches: Sequence[ReportMatch]) -> Iterator[list[ReportMatch]]:
    """Yield each set of several matches that is connected by reports and targets, and includes a known successor."""
    remaining = [match for match in matches if match.target in match.release.successors.get(match.key[1], ())]
    while remaining:
        component, size = remaining[:1], 0
        while len(component) > size:
            size, keys, targets = len(component), {each.key for each in component}, {each.target for each in component}
            component = [match for match in matches if match.key in keys or match.target in targets]
        remaining = [match for match in remaining if match.key not in keys]
        if size > 1:
            yield component


def _count_released_answers(matches: Sequence[ReportMatch]) -> CellCounts:
    counts: CellCounts = defaultdict(list)
    for match in matches:
        is_matched = np.array([item is not None for item in match.items.items])
        for cell in match.disclosure.cells:
            for term in match.terms.get(cell.term, ()):
                counts[normalize_name(cell.course or ""), term].append(np.array(cell.answers) * is_matched)
    return counts


def _count_current_answers(matches: Sequence[ReportMatch], tables: Mapping[str, CellTable]) -> CellCounts:
    counts: CellCounts = defaultdict(list)
    for target, cell in {(match.target, cell) for match in matches for cell in match.cells}:
        table = tables[target]
        answers = matches[0].items.convert_counts(table.counts[cell]).sum(axis=1)
        counts[normalize_name(table.courses[cell] or ""), table.terms[cell]].append(answers)
    return counts


def _has_small_part(released: Sequence[Ints], current: Sequence[Ints], min_raters: int) -> bool:
    """Return whether some `released` cells minus some `current` cells have 1 to `min_raters` - 1 answers."""
    differences = np.zeros((1, len([*released, *current][0])), dtype=int)
    for counts in (*released, *(-counts for counts in current)):
        differences = np.unique(np.concatenate([differences, differences + counts]), axis=0)
    return bool(((differences != 0) & (np.abs(differences) < min_raters)).any())


def _can_separate_terms(match: ReportMatch, terms: set[TermLabel], min_raters: int) -> bool:
    """Return whether the report isolates no small group in `terms`, even if all other terms' answers are known."""
    disclosure = match.disclosure
    groups = [
        (index, question, count)
        for index, cell in enumerate(disclosure.cells)
        if terms.intersection(match.terms.get(cell.term, ()))
        for question, count in enumerate(cell.answers)
        if count
    ]
    if not groups:
        return True
    cells, questions, _counts = np.array(groups).T
    sums = [np.isin(cells, covered) for _figure, covered, _score in disclosure.list_scores()]
    sums += [questions == question for question in disclosure.get_distributions()]
    sums += [np.isin(cells, covered) & (questions == question) for question, covered in disclosure.masks]
    raters = [frozenset((cell, rater) for rater in range(min(count, min_raters))) for cell, _question, count in groups]
    return not can_isolate_raters(np.array(sums, dtype=float).T, raters, min_raters)
