"""Relate a term's blocks and teachers to all earlier releases of terms."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from raterlens.publication.gate.disclosure import EarlierRelease
from raterlens.publication.gate.term_cells import TermCells
from raterlens.publication.gate.term_matching import OpenedReport, ReleaseMatch, is_same_term_name
from raterlens.publication.terms.contents import TeacherReport
from raterlens.publication.terms.disclosure import TermDisclosure

# The number of latest releases outside the window that are checked, in case that their term's name was wrong.
MAX_OTHER_RELEASE_COUNT = 3


class TermHistory:
    """What the `earlier` releases have shown of the last of `window`, and of the terms before it.

    Attributes
    ----------
    same_term
        The releases of this term that the new one corrects, newest first.
    opened_reports
        By block index, the opened reports that may cover its sheets, newest first.
    blocked_questions
        By block index, the questions that would reveal a few of the sheets that moved between blocks.
    opened_teachers
        By target, the opened disclosures of any term, newest first, each with whether it is of this term.
    latest_reports
        By target, the newest report of this term, whether opened or not.
    slightly_changed_terms
        By target, the earlier terms that differ from an opened report by too few sheets.
    superseded
        The (release key, target) of the unopened reports that the new release replaces.
    """

    def __init__(
        self, window: Sequence[TermCells], earlier: Iterable[EarlierRelease], unopened: Collection[tuple[str, str]]
    ) -> None:
        *history, self._cells = window
        self.same_term: list[ReleaseMatch] = []
        self.opened_reports: dict[int, list[OpenedReport]] = defaultdict(list)
        self.blocked_questions: dict[int, set[str]] = defaultdict(set)
        self.opened_teachers: dict[str, list[tuple[TermDisclosure, bool]]] = defaultdict(list)
        self.latest_reports: dict[str, TeacherReport] = {}
        self.slightly_changed_terms: dict[str, set[str | None]] = defaultdict(set)
        self.superseded: set[tuple[str, str]] = set()
        for release in _select_releases(earlier, [cells.term for cells in window]):
            match = ReleaseMatch(release, self._cells, unopened)
            is_correction = (
                match.is_same_term if release.is_same_dataset else match.is_same_survey and match.has_common_blocks
            )
            if is_correction:
                self.same_term.append(match)
            self._add_teachers(match, is_correction)
            if self._cells.min_raters > 1 and len(match.unopened) < len(match.disclosures):
                self._add_blocks(match)
                for cells in history:
                    if is_same_term_name(match.disclosures[0].term, cells.term):
                        for block in ReleaseMatch(release, cells, unopened).find_slightly_changed_blocks():
                            self.slightly_changed_terms[cells.blocks[block].target].add(cells.term)

    def _add_teachers(self, match: ReleaseMatch, is_correction: bool) -> None:
        for disclosure in match.disclosures:
            header = disclosure.header
            targets = match.find_targets(disclosure)
            if is_correction and header.name in match.unopened and (targets or match.release.is_same_dataset):
                self.superseded.add((match.release.key, header.name))
            for target in targets if header.name not in match.release.shared_reports and len(targets) == 1 else ():
                if is_correction:
                    self.latest_reports.setdefault(target, disclosure.report)
                if header.name not in match.unopened:
                    self.opened_teachers[target].append((disclosure, match.is_same_survey))

    def _add_blocks(self, match: ReleaseMatch) -> None:
        for block, report in match.list_opened_reports():
            self.opened_reports[block].append(report)
        cells = self._cells
        unscored = [question.name for question in cells.questions[len(cells.items) :]]
        for block, items in match.blocked_items.items():
            self.blocked_questions[block].update(unscored, (cells.items[item].name for item in items))


def _select_releases(earlier: Iterable[EarlierRelease], terms: Sequence[str | None]) -> list[EarlierRelease]:
    """Return the releases that may be of one of `terms`, and the latest few of other terms, newest first."""
    releases = [release for release in earlier if release.term_disclosures]
    releases.sort(key=lambda release: release.term_disclosures[0].released_at, reverse=True)
    others = [
        release.key
        for release in releases
        if all(is_same_term_name(release.term_disclosures[0].term, term) is False for term in terms)
    ]
    return [release for release in releases if release.key not in others[MAX_OTHER_RELEASE_COUNT:]]
