"""Match earlier reports to the current ratings, even if ids, names or the data set have changed."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from raterlens.arrays import Ints
from raterlens.data.cells import normalize_name
from raterlens.data.ratings import Ratings
from raterlens.data.terms.term_order import is_same_term
from raterlens.publication.gate.cells import CellTable
from raterlens.publication.gate.disclosure import Disclosure, EarlierRelease
from raterlens.publication.gate.match import ReportMatch, TermLabel, TermMap
from raterlens.publication.gate.regrouping import check_splits_and_merges, find_moved_courses, find_moved_sheets
from raterlens.publication.gate.similarity import (
    MAX_SAMPLE_SIZE,
    NO_EVIDENCE,
    ItemMap,
    MatchEvidence,
    count_edits,
    get_released_counts,
    match_items,
)
from raterlens.publication.gate.successors import find_regrouped_terms

# With fewer expected edits than this, differing counts are insufficient evidence to refute a match by name.
MIN_REFUTING_EDITS = 30


class _Pair(NamedTuple):
    """A candidate match: a report, a current target and its cells, and the answer counts of both."""

    disclosure: Disclosure
    target: str
    cells: list[int]
    released: Ints  # (question, category)
    current: Ints  # (item, category)


class ReportMatcher:
    """A matcher of earlier releases to the current `ratings`, whose cell `tables` are keyed by target."""

    def __init__(self, ratings: Ratings, tables: dict[str, CellTable], min_raters: int) -> None:
        self._ratings, self._tables, self._min_raters = ratings, tables, min_raters
        self._terms: list[TermLabel] = [*ratings.term.labels] if ratings.term else [None]
        names = ratings.target.names or ratings.target.labels
        self._name_tokens = dict(zip(ratings.target.labels, map(_split_name, names), strict=True))
        self._targets_by_token: dict[str, set[str]] = defaultdict(set)
        for label, tokens in self._name_tokens.items():
            for token in tokens:
                self._targets_by_token[token].add(label)

    def match_release(self, release: EarlierRelease) -> list[ReportMatch]:
        """Return the matches of all reports of `release`; none if it is about another survey.

        Terms are matched first, then targets by id, name or `release.successors`, then items. Other reports are
        matched by their counts alone. Last, blocking matches are added for sheets that have moved between targets.
        """
        disclosures = release.analysis_disclosures
        released_terms = list(dict.fromkeys(cell.term for disclosure in disclosures for cell in disclosure.cells))
        matched_terms = {
            term: equivalents
            for term in released_terms
            if (
                equivalents := [
                    label for label in self._terms if label == term or (label and term and is_same_term(label, term))
                ]
            )
        }
        candidates = [
            (disclosure, target) for disclosure in disclosures for target in self._find_targets(release, disclosure)
        ]
        terms = self._match_renamed_terms(matched_terms, released_terms, candidates, release)
        pairs = self._build_pairs(candidates, terms)
        items = match_items(disclosures[0].questions, self._ratings.items, [pair[3:] for pair in pairs])
        if not terms or set(items.items) == {None}:
            return []
        matches = [
            ReportMatch(
                release,
                pair.disclosure,
                pair.target,
                terms,
                items,
                pair.cells,
                self._has_identical_counts(pair, items),
                is_similar and pair.disclosure.report.name not in release.shared_reports,
            )
            for pair, is_similar in self._confirm_pairs(pairs, items, release, None in matched_terms)
        ]
        matches += list(self._match_reports_by_counts(release, matches, terms, items))
        if not matches:  # another survey
            return []
        blocking_matches = [
            match
            for find_moves in (find_moved_courses, find_moved_sheets, find_regrouped_terms)
            for match in find_moves(matches, self._tables, self._min_raters)
        ]
        return [*check_splits_and_merges(matches, self._tables, self._min_raters), *blocking_matches]

    def _find_targets(self, release: EarlierRelease, disclosure: Disclosure) -> list[str]:
        """Return the current targets that are successors of the report's target, or have its id or name."""
        successors = self._tables.keys() & release.successors.get(disclosure.report.name, ())
        return sorted(successors.union(self._find_named_targets(disclosure)))

    def _find_named_targets(self, disclosure: Disclosure) -> list[str]:
        """Return the current targets that have the id or the name of the report's target.

        If the id no longer exists, any target matches whose name tokens are a superset or a subset of the report's, so
        a surname matches every target with that surname.
        """
        report = disclosure.report
        tokens = _split_name(report.display_name.removesuffix(f" ({report.name})"))
        supersets = (
            set.intersection(*(self._targets_by_token.get(token, set()) for token in tokens)) if tokens else set()
        )
        if report.name in self._tables:
            # Two people with one name may have been split since, and the second one then has a new id.
            return sorted({report.name, *(target for target in supersets if self._name_tokens[target] == tokens)})
        subsets = {
            target
            for token in tokens
            for target in self._targets_by_token.get(token, ())
            if self._name_tokens[target] <= tokens
        }
        return sorted(supersets | subsets)

    def _build_pairs(self, candidates: Sequence[tuple[Disclosure, str]], terms: TermMap) -> list[_Pair]:
        """Return a pair with both counts for each of `candidates` whose target has cells in the report's terms."""
        pairs = []
        for disclosure, target in candidates:
            table = self._tables[target]
            if cells := _select_cells(table, disclosure, terms):
                counts = get_released_counts(disclosure), table.counts[cells].sum(axis=0)
                pairs.append(_Pair(disclosure, target, cells, *counts))
        return pairs

    def _match_renamed_terms(
        self,
        matched_terms: TermMap,
        released_terms: list[TermLabel],
        candidates: list[tuple[Disclosure, str]],
        release: EarlierRelease,
    ) -> TermMap:
        """Return `matched_terms` extended by renamed terms, if the answer counts support the renaming.

        The unmatched released terms are tried against each unmatched current term, and against all of those together.
        The significance level is stricter if the names denote different terms.
        """
        unmatched_released = [term for term in released_terms if term not in matched_terms]
        unmatched_current = [
            term for term in self._terms if not any(term in equivalents for equivalents in matched_terms.values())
        ]
        affected = [pair for pair in candidates if any(cell.term in unmatched_released for cell in pair[0].cells)]
        affected = affected[:: len(affected) // MAX_SAMPLE_SIZE + 1]
        best_terms, best_margin = matched_terms, -1.0
        for current_terms in [[term] for term in unmatched_current] + [unmatched_current] * (
            len(unmatched_current) > 1
        ):
            terms = matched_terms | dict.fromkeys(unmatched_released, current_terms)
            pairs = self._build_pairs(affected, terms)
            items = match_items(
                release.analysis_disclosures[0].questions, self._ratings.items, [pair[3:] for pair in pairs]
            )
            evidence = sum((items.compare_counts(*pair[3:]) for pair in pairs), NO_EVIDENCE)
            names = [(first, second) for first in unmatched_released for second in current_terms]
            if any(None in pair for pair in names):
                is_same = evidence.is_similar(0.5)
            else:
                are_distinct = all(is_same_term(str(first), str(second)) is False for first, second in names)
                is_same = evidence.is_similar(0.1, 1e-6 if are_distinct else 1e-3)
            if pairs and is_same and (margin := evidence.expected_edits - 2 * evidence.edits) > best_margin:
                best_terms, best_margin = terms, margin
        return best_terms

    def _confirm_pairs(
        self, pairs: list[_Pair], items: ItemMap, release: EarlierRelease, lacks_terms: bool
    ) -> Iterator[tuple[_Pair, bool]]:
        """Yield each pair that may cover the same sheets, and whether its counts support that.

        A matching name may still denote another survey: of another course, or of another term if `lacks_terms`.
        """
        evidence, is_same_dataset = [items.compare_counts(*pair[3:]) for pair in pairs], release.is_same_dataset
        pooled: MatchEvidence = sum(evidence, NO_EVIDENCE)
        is_presumed = (is_same_dataset or not lacks_terms) and pooled.expected_edits < MIN_REFUTING_EDITS
        is_same_survey = is_presumed or pooled.is_similar(0.5)
        is_copy = pooled.is_copy or (is_same_dataset and is_same_survey)
        for pair, pair_evidence in zip(pairs, evidence, strict=True):
            released_courses = {normalize_name(cell.course or "") for cell in pair.disclosure.cells}
            current_courses = {normalize_name(self._tables[pair.target].courses[cell] or "") for cell in pair.cells}
            shares_course = "" in released_courses | current_courses or not released_courses.isdisjoint(current_courses)
            is_namesake = pair.disclosure.report.name in self._tables.keys() - {pair.target}
            is_successor = pair.target in release.successors.get(pair.disclosure.report.name, ())
            if (
                (is_same_survey and shares_course and not is_namesake)
                or (is_successor and shares_course and (is_same_dataset or is_same_survey))
                or (is_copy and pair_evidence.is_similar(0.5) and (shares_course or not is_namesake))
                or pair_evidence.is_similar(0.25, 1e-3)
            ):
                yield pair, pooled.is_similar(0.5) or pair_evidence.is_similar(0.25)

    def _has_identical_counts(self, pair: _Pair, items: ItemMap) -> bool:
        """Return whether the report covered all of the target's current cells with identical counts."""
        covers_all_cells = len(pair.cells) == len(self._tables[pair.target].cells)
        return (
            covers_all_cells
            and pair.current.sum() == pair.released.sum()
            and np.array_equal(items.convert_counts(pair.current), pair.released)
        )

    def _match_reports_by_counts(
        self, release: EarlierRelease, matches: list[ReportMatch], terms: TermMap, items: ItemMap
    ) -> Iterator[ReportMatch]:
        """Match the reports of `release` whose id and name no longer exist to unmatched targets, by answer counts."""
        unmatched_reports = [
            disclosure for disclosure in release.analysis_disclosures if not self._find_targets(release, disclosure)
        ]
        targets = sorted(self._tables.keys() - {match.target for match in matches})
        candidates: list[tuple[ReportMatch, MatchEvidence, int]] = []
        counts_by_terms: dict[frozenset[TermLabel], tuple[Ints, Ints]] = {}
        for disclosure in unmatched_reports if targets else []:
            if (key := frozenset(cell.term for cell in disclosure.cells)) not in counts_by_terms:
                tables = [self._tables[target] for target in targets]
                counts = np.array(
                    [table.counts[_select_cells(table, disclosure, terms)].sum(axis=0) for table in tables]
                )
                counts_by_terms[key] = counts, counts.sum(axis=2).max(axis=1)
            (counts, sizes), released = counts_by_terms[key], get_released_counts(disclosure)
            similar_sized = np.flatnonzero(
                (sizes > 0) & (np.abs(sizes - released.sum(axis=1).max()) < self._min_raters)
            )
            for index in similar_sized[~count_edits(items.convert_counts(counts[similar_sized]), released).any(axis=1)]:
                cells = _select_cells(self._tables[targets[index]], disclosure, terms)
                match = ReportMatch(release, disclosure, targets[index], terms, items, cells, is_certain=False)
                candidates.append((match, items.compare_counts(released, counts[index]), len(similar_sized)))
        # Among many targets a small one may match by chance, hence the Bonferroni correction. If most reports
        # have a plausible match, chance matches are implausible and the correction is omitted.
        plausible = [
            match for match, evidence, comparison_count in candidates if evidence.is_similar(0, 0.1 / comparison_count)
        ]
        if len({match.disclosure.report.name for match in plausible}) > max(2, len(unmatched_reports) / 2):
            return (match for match, evidence, _ in candidates if evidence.is_copy)
        return (
            match
            for match, evidence, comparison_count in candidates
            if evidence.is_similar(0, 0.001 / comparison_count)
        )


def _select_cells(table: CellTable, disclosure: Disclosure, terms: TermMap) -> list[int]:
    """Return the current cells of `table` in the terms that `disclosure` covered."""
    current_terms = {term for cell in disclosure.cells for term in terms.get(cell.term, ())}
    return [cell for cell in table.cells if table.terms[cell] in current_terms]


def _split_name(name: str) -> frozenset[str]:
    """Return the tokens of `name`, case-folded and without diacritics."""
    letters = unicodedata.normalize("NFKD", name.casefold())
    return frozenset(
        re.findall(r"\w+", "".join(character for character in letters if not unicodedata.combining(character)))
    )
