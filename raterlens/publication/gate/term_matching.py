"""Match the course reports of an earlier term's release to current blocks, even if names or labels have changed."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from raterlens.arrays import Ints
from raterlens.data.cells import normalize_name
from raterlens.data.ratings import Item
from raterlens.data.terms.term_order import is_same_term
from raterlens.publication.contents import ReleasedItem
from raterlens.publication.gate.disclosure import EarlierRelease
from raterlens.publication.gate.matching import MIN_REFUTING_EDITS
from raterlens.publication.gate.similarity import NO_EVIDENCE, MatchEvidence, compare_counts, count_edits, match_items
from raterlens.publication.gate.term_cells import TermCells
from raterlens.publication.gate.term_moves import CountChanges, find_moves
from raterlens.publication.terms.contents import CourseReport, ReleasedQuestion
from raterlens.publication.terms.disclosure import QuestionFormat, TermDisclosure, merge_formats, parse_formats

MAX_SAMPLE_SIZE = 40  # the number of reports that are sampled to match the term and the questions


class _ReleasedOffering(NamedTuple):
    """An entry of `DisclosureHeader.item_counts`."""

    disclosure: TermDisclosure
    position: int  # in the report's offerings
    course: str | None
    counts: list[int]


class QuestionMatch(NamedTuple):
    name: str  # in the earlier release
    format: QuestionFormat
    categories: list[int]  # by released category: the current category index, or -1


@dataclass(frozen=True, slots=True, eq=False)
class OpenedReport:
    """An opened course report that may cover sheets of a current block."""

    release_key: str
    disclosure: TermDisclosure
    report: CourseReport
    questions: dict[str, QuestionMatch]  # by current name
    is_certain: bool  # the teacher and the survey match unambiguously; required to retain its figures


class ReleaseMatch:
    """The relation of one earlier term's `release` to the current `cells`.

    Attributes
    ----------
    is_same_term
        Whether the release is about the term of `cells`, by its name or, if that differs, by the answer counts.
    is_same_survey
        Whether it is also about the same sheets, apart from corrections.
    has_common_blocks
        Whether one of its reports has the teacher and course of a current block.
    """

    def __init__(self, release: EarlierRelease, cells: TermCells, unopened: Collection[tuple[str, str]]) -> None:
        self.release, self._cells = release, cells
        self.disclosures = release.term_disclosures
        self.unopened = {each.header.name for each in self.disclosures if (release.key, each.header.name) in unopened}
        self._reports = [
            _ReleasedOffering(each, *entry) for each in self.disclosures for entry in each.header.item_counts
        ]
        self._block_indices = list(map(self._find_block, self._reports))
        pairs = [(index, block) for index, block in enumerate(self._block_indices) if block is not None]
        self.has_common_blocks = bool(pairs)
        sample = pairs[:: len(pairs) // MAX_SAMPLE_SIZE + 1]
        self._questions = self._match_questions(sample)
        released = self._count_released([index for index, _ in sample])[0]
        evidence = sum(map(compare_counts, released, cells.item_counts[[block for _, block in sample]]), NO_EVIDENCE)
        term = self.disclosures[0].term
        has_same_name = is_same_term_name(term, cells.term)
        is_copy = evidence.is_similar(0.1, 1e-6 if has_same_name is False else 1e-3)
        self.is_same_term = bool(has_same_name) or is_copy
        self._is_confirmed = self.is_same_term and (release.is_same_dataset or evidence.is_similar(0.5))
        is_presumed = evidence.expected_edits < MIN_REFUTING_EDITS and (release.is_same_dataset or term is not None)
        self.is_same_survey = self.is_same_term and (is_presumed or (bool(pairs) and evidence.is_similar(0.5)))

    def find_targets(self, disclosure: TermDisclosure) -> list[str]:
        """Return the current targets that a report's teacher can be: by id or successor, or else by name."""
        current, name = self._cells.display_names, disclosure.header.name
        targets = [target for target in (name, *self.release.successors.get(name, ())) if target in current]
        return targets or self._targets_by_name.get(normalize_name(disclosure.header.display_name), [])

    def list_opened_reports(self) -> list[tuple[int, OpenedReport]]:
        """Return each block index with an opened report that may cover its sheets."""
        return [
            (block, self._build_opened_report(index, block)) for index, block in (*self._changes[0], *self._moves[0])
        ]

    @property
    def blocked_items(self) -> dict[int, set[int]]:
        """By block index, the items whose counts would reveal a few of the sheets that moved between blocks."""
        return self._moves[1]

    def find_slightly_changed_blocks(self) -> set[int]:
        """Return the blocks in which some item differs from an opened report by too few answers."""
        pairs, changes = self._changes
        distances = changes.compute_distances()[: len(pairs)]
        is_slight = ((distances > 0) & (distances < self._cells.min_raters)).any(axis=1)
        return {pairs[index][1] for index in np.flatnonzero(is_slight)} | self.blocked_items.keys()

    @cached_property
    def _targets_by_name(self) -> dict[str, list[str]]:
        targets = defaultdict(list)
        for target, name in self._cells.display_names.items():
            targets[normalize_name(name.removesuffix(f" ({target})"))].append(target)
        return targets

    def _find_block(self, report: _ReleasedOffering) -> int | None:
        course, indices = normalize_name(report.course or ""), self._cells.indices_by_key
        keys = ((target, course) for target in self.find_targets(report.disclosure))
        return next((indices[key] for key in keys if key in indices), None)

    def _build_opened_report(self, index: int, block: int) -> OpenedReport:
        disclosure = self._reports[index].disclosure
        report = disclosure.report.offerings[self._reports[index].position]
        is_own = self._cells.blocks[block].target in self.find_targets(disclosure)
        is_certain = is_own and self._is_confirmed and report.target not in self.release.shared_reports
        return OpenedReport(self.release.key, disclosure, report, self._questions, is_certain)

    def _match_questions(self, sample: Sequence[tuple[int, int]]) -> dict[str, QuestionMatch]:
        """Match the released questions to current ones, given a `sample` of (report, block) pairs."""
        formats = merge_formats(self.disclosures)
        matches = self._match_items({name: each for name, each in formats.items() if each.scale is not None}, sample)
        return matches | _match_other_questions(self._cells.questions, formats, matches)

    def _match_items(
        self, formats: dict[str, QuestionFormat], sample: Sequence[tuple[int, int]]
    ) -> dict[str, QuestionMatch]:
        """Match the scored questions `formats` to the current items, by name and by counts."""
        if not formats:
            return {}
        names, items = list(formats), self._cells.questions[: len(self._cells.items)]
        released = [ReleasedItem(name=name, scores=formats[name].categories, reversed=False) for name in names]
        counts = np.zeros((len(sample), len(names), max(len(each.scores) for each in released)), dtype=int)
        for rows, name, columns in self._split_counts([index for index, _ in sample]):
            counts[rows, names.index(name), : columns.shape[1] - 1] = columns[:, 1:]
        pairs = [(counts[row], self._cells.item_counts[block]) for row, (_, block) in enumerate(sample)]
        item_map = match_items(released, [Item(each.name, tuple(each.numbers)) for each in items], pairs)
        return {
            items[item].name: QuestionMatch(name, formats[name], categories.tolist())
            for name, item, categories in zip(names, item_map.items, item_map.categories, strict=True)
            if item is not None
        }

    def _split_counts(self, indices: Sequence[int]) -> Iterator[tuple[list[int], str, Ints]]:
        """Yield positions in `indices`, a scored question, and these reports' `item_counts` of that question."""
        rows_by_format = defaultdict(list)
        for row, index in enumerate(indices):
            rows_by_format[self._reports[index].disclosure.header.formats_json].append(row)
        for formats_json, rows in rows_by_format.items():
            counts, start = np.array([self._reports[indices[row]].counts for row in rows], dtype=int), 0
            for name, each in parse_formats(formats_json).items():
                if each.scale is not None:
                    yield rows, name, counts[:, start : (start := start + len(each.categories) + 1)]

    def _count_released(self, indices: Sequence[int]) -> tuple[Ints, Ints]:
        """Return the exact counts (report, item, category) and the answer counts (report, item) of these reports."""
        counts = np.zeros((len(indices), *self._cells.item_counts.shape[1:]), dtype=int)
        sizes = np.zeros(counts.shape[:2], dtype=int)
        names = [item.name for item in self._cells.items]
        matches = {
            match.name: (names.index(name), np.array(match.categories))
            for name, match in self._questions.items()
            if name in names
        }
        for rows, name, columns in self._split_counts(indices):
            if name in matches:
                item, categories = matches[name]
                sizes[rows, item] = columns[:, 0]
                counts[np.array(rows)[:, None], item, categories[categories >= 0]] = columns[:, 1:][:, categories >= 0]
        return counts, sizes

    @cached_property
    def _changes(self) -> tuple[list[tuple[int, int]], CountChanges]:
        """The matched pairs of an opened report and a block, and the changes of those and then of all others."""
        opened = [
            index for index, report in enumerate(self._reports) if report.disclosure.header.name not in self.unopened
        ]
        counts, sizes = self._count_released(opened)
        current = self._cells.item_counts
        pairs = {row: block for row, index in enumerate(opened) if (block := self._block_indices[index]) is not None}
        if not self.is_same_survey:  # a single export may still have been imported under another term before
            is_nested = ~count_edits(counts[list(pairs)], current[list(pairs.values())]).any(axis=1)
            # Counts of very different sizes are nested by chance.
            is_nested &= 2 * np.abs(sizes[list(pairs)] - current[list(pairs.values())].sum(axis=2)).max(
                axis=1
            ) <= sizes[list(pairs)].max(axis=1)
            nested = (pair for pair, flag in zip(pairs.items(), is_nested, strict=True) if flag)
            pairs = {row: block for row, block in nested if _is_copy(compare_counts(counts[row], current[block]))}
        rows, blocks = list(pairs), list(pairs.values())
        if self.is_same_survey:
            removed = [row for row in range(len(opened)) if row not in pairs]
            added = sorted(set(range(len(current))).difference(blocks))
            rows, blocks = rows + removed + [-1] * len(added), blocks + [-1] * len(removed) + added
        # Index -1 selects the appended zeros, which stand for a missing report or block.
        counts, sizes, current = (
            np.concatenate([each, np.zeros((1, *each.shape[1:]), int)]) for each in (counts, sizes, current)
        )
        is_matched = np.array([item.name in self._questions for item in self._cells.items])
        indices = [opened[row] if row >= 0 else -1 for row in rows]
        changes = CountChanges(indices, blocks, counts[rows], sizes[rows], current[blocks] * is_matched[:, None])
        return [(opened[row], block) for row, block in pairs.items()], changes

    @cached_property
    def _moves(self) -> tuple[list[tuple[int, int]], dict[int, set[int]]]:
        changes = self._changes[1]
        labels = []
        for index, block in zip(changes.reports, changes.blocks, strict=True):
            if block >= 0:
                targets, course = [self._cells.blocks[block].target], self._cells.blocks[block].course
            else:
                report = self._reports[index]
                targets, course = self.find_targets(report.disclosure), report.course
            labels.append([*(("target", target) for target in targets), ("course", normalize_name(course or ""))])
        return find_moves(changes, labels, self._cells.min_raters)


def _match_other_questions(
    questions: Sequence[ReleasedQuestion], formats: dict[str, QuestionFormat], matches: dict[str, QuestionMatch]
) -> dict[str, QuestionMatch]:
    """Match the `questions` and `formats` that are not in `matches`: by name, or else in order if they are unscored."""
    matched_names = {match.name for match in matches.values()}
    unmatched = {normalize_name(name): name for name in formats if name not in matched_names}
    questions = [question for question in questions if question.name not in matches]
    names = {question.name: unmatched.pop(normalize_name(question.name), None) for question in questions}
    renamed, added = [name for name in unmatched.values() if formats[name].scale is None], {}
    for question in questions:
        keys: list[int | str] = [*(question.numbers or question.labels)]
        name = names[question.name]
        if name is None and question.best not in ("lowest", "highest"):
            name = next((each for each in renamed if formats[each].categories == keys), None)
            renamed = [each for each in renamed if each != name]
        if name is not None:
            categories = [keys.index(key) if key in keys else -1 for key in formats[name].categories]
            added[question.name] = QuestionMatch(name, formats[name], categories)
    return added


def is_same_term_name(first: str | None, second: str | None) -> bool | None:
    """Return whether both labels, which are None without terms, denote the same term; None if that is undetermined."""
    return is_same_term(first, second) if first and second else (first == second or None)


def _is_copy(evidence: MatchEvidence) -> bool:
    return evidence.is_similar(0, 1e-5)  # thousands of courses are compared with their other terms
