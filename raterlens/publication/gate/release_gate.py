"""The release gate: decide which figures about a target may be shown to teachers and deans.

The gate protects the raters: neither a shown figure nor a linear combination of shown figures, including those of
earlier reports, may depend on fewer than `min_raters` raters. It decides on a target's overall result and on each of
its items, courses and terms. Figures about departments and the institution are computed from shown figures only, so
they need no decision.

Definitions for this package:

sheet
    One rating: one rater's answers about one target.
cell
    One target's sheets in one course and term. Every raw figure is a sum over cells.
disclosure
    The stored record of an earlier report. Its cells are the "released cells", and its items the "questions".
opened
    Of a report: read by at least one user, so that its figures must be assumed known.
mask
    A group of nearly unanimous unfavourable answers, which figures include only as bounds.
retained
    Of a figure: copied from an earlier report, because too few sheets have changed to show a new one.

The modules, in the order in which they run:

1. `cells` counts each target's answers by cell, item and category.
2. `matching`, with `similarity`, `regrouping` and `successors`, maps each `disclosure` to current targets, terms and
   items.
3. `changes` derives the smallest change of the ratings that explains each difference from a disclosure.
4. `sums`, with `versions`, expresses current and released figures as sums over disjoint groups of answers.
5. `subtraction` tests whether a linear combination of those sums isolates too few raters.
6. `planning` admits figures while that test passes, and applies `masking`, `mask_changes` and `retained_figures`.

A term's release shows each cell's own distributions, and no cell below the minimum. Its figures share no answers, so
only the versions of a cell need a test. `term_cells` counts; `term_matching`, `term_moves` and `term_history` find the
opened versions; `term_answers` decides on one cell and `term_plan` on all. `group_selection` protects the teachers in
groups of offerings. `cross_checks` and `term_conversion` run the stages above between a term and an analysis.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from copy import copy
from functools import cached_property

from threadpoolctl import threadpool_limits

from raterlens.data.rater_threshold import DEFAULT_MIN_RATERS
from raterlens.data.ratings import Ratings
from raterlens.publication.contents import WithholdingReason
from raterlens.publication.gate.cells import OVERALL, CellTable, FigureKey, build_cell_tables
from raterlens.publication.gate.changes import ReportChange
from raterlens.publication.gate.disclosure import EarlierRelease
from raterlens.publication.gate.match import ReportMatch
from raterlens.publication.gate.matching import ReportMatcher
from raterlens.publication.gate.planning import ReportPlan, ReportPlanner
from raterlens.publication.gate.sums import CellSelection
from raterlens.publication.gate.term_conversion import convert_term_release


class Gate:
    """The decisions on all figures of one analysis.

    Parameters
    ----------
    ratings
        The analysed ratings.
    minimum
        The minimum number of raters per figure. With 1, for named raters, nothing is withheld.
    earlier
        Earlier releases to check against. All their reports count as opened; see `with_unopened`.
    """

    def __init__(
        self, ratings: Ratings, minimum: int = DEFAULT_MIN_RATERS, earlier: Iterable[EarlierRelease] = ()
    ) -> None:
        ratings = ratings.select_scored()  # a sheet without an answer must not count towards the minimum
        self.ratings, self.min_raters = ratings, minimum
        self._unopened: Collection[tuple[str, str]] = ()
        self._tables, self._terms = build_cell_tables(ratings), ratings.terms_in_time_order
        self._matches: dict[str, list[ReportMatch]] = defaultdict(list)
        converted = (convert_term_release(release, ratings.items) for release in earlier if minimum > 1)
        releases = [release for release in converted if release.disclosures]
        matcher = ReportMatcher(ratings, self._tables, minimum)
        for release in sorted(releases, key=lambda release: release.disclosures[0].released_at, reverse=True):
            for match in matcher.match_release(release):
                self._matches[match.target].append(match)

    def with_unopened(self, unopened: Collection[tuple[str, str]]) -> "Gate":
        """Return a copy in which the `unopened` reports, keyed by (release key, target), cause no withholding.

        The copy shares the result of the matching.
        """
        gate = copy(self)
        gate._unopened = unopened
        for name in ("plans", "withheld_targets"):
            vars(gate).pop(name, None)
        return gate

    @cached_property
    def plans(self) -> dict[str, ReportPlan]:
        """The plan of each target's report, in the order of `ratings.target.labels`."""
        with threadpool_limits(1):  # for small matrices, BLAS thread synchronisation outweighs the speed-up
            return {target: self._create_planner(target).plan for target in self._tables}

    def compute_withholding_reasons(self, target: str) -> dict[FigureKey, WithholdingReason]:
        """Return the reason for each withheld figure of `target`, including those with a retained figure."""
        return self._create_planner(target).plan.withheld

    @cached_property
    def withheld_targets(self) -> dict[str, WithholdingReason]:
        """The reason for each target without any new figure. Much faster to compute than `plans`."""
        reasons: dict[str, WithholdingReason] = {}
        with threadpool_limits(1):
            for target, table in self._tables.items():
                if not all(match.key in self._unopened or match.is_repeat for match in self._matches.get(target, ())):
                    reasons |= (
                        {target: reason} if (reason := self.compute_withholding_reasons(target).get(OVERALL)) else {}
                    )
                elif table.count_raters(table.cells) < self.min_raters:
                    reasons[target] = "few_raters"
        return reasons

    def find_superseded_reports(self) -> set[tuple[str, str]]:
        """Return the (release key, target) of each unopened report that must be closed on publishing this release."""
        with threadpool_limits(1):
            return {
                change.match.key
                for target in self._matches
                if (unopened := self._list_changes(target, is_opened=False))
                for change in self._create_planner(target).find_superseded_reports(unopened)
            }

    def list_matched_tables(self, release_keys: Collection[str]) -> list[tuple[str, CellTable]]:
        """Return each target that a report of the releases `release_keys` is about, with its cells."""
        return [
            (target, self._tables[target])
            for target, matches in self._matches.items()
            if any(match.release.key in release_keys for match in matches)
        ]

    def check_cell_answers(
        self, target: str, selections: list[CellSelection], release_keys: Collection[str]
    ) -> tuple[list[CellSelection], set[tuple[str, str]]]:
        """Check the distributions of single cells, which a term's release shows, against the earlier reports.

        Return the `selections` that must be withheld, and the unopened reports of `release_keys` that must be closed.
        """
        table = self._tables[target]
        has_small_cells = any(0 < count < self.min_raters for counts in table.rater_counts for count in counts)
        if not selections or (not has_small_cells and all(match.is_repeat for match in self._matches[target])):
            return [], set()
        changes = self._list_changes(target, is_opened=True)
        withheld, superseded = [], set()
        if any(change.match.release.key in release_keys for change in changes):
            withheld = ReportPlanner(table, changes, self._terms, self.min_raters).find_withheld_answers(selections)
        shown = [selection for selection in selections if selection not in withheld]
        for change in self._list_changes(target, is_opened=False):
            if change.match.release.key in release_keys:
                planner = ReportPlanner(table, [*changes, change], self._terms, self.min_raters)
                if planner.can_show_answers(shown):
                    changes.append(change)
                else:
                    superseded.add(change.match.key)
        return withheld, superseded

    def _create_planner(self, target: str) -> ReportPlanner:
        # Not cached: the server caches gates, and the planners of all targets would use too much memory.
        return ReportPlanner(
            self._tables[target], self._list_changes(target, is_opened=True), self._terms, self.min_raters
        )

    def _list_changes(self, target: str, is_opened: bool) -> list[ReportChange]:
        """Return the changes since the opened, or the unopened, reports about `target`, newest first."""
        matches = (match for match in self._matches.get(target, ()) if (match.key not in self._unopened) == is_opened)
        return [ReportChange(match, self._tables[target], self.min_raters) for match in matches]
