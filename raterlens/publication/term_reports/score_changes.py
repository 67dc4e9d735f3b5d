"""Track which teachers' adjusted scores could reveal a small correction.

Adjusted scores are no sums, but the difference between two of them estimates the sheets that were corrected between.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from raterlens.publication.contents import Interval
from raterlens.publication.gate.term_cells import TermCells
from raterlens.publication.gate.term_history import TermHistory
from raterlens.publication.gate.term_plan import BlockPlan, TermPlan
from raterlens.publication.term_reports.metadata import hash_scale_settings
from raterlens.publication.terms.contents import TermMetadata
from raterlens.publication.terms.disclosure import TermDisclosure

# The share of an interval's width by which a repeated fit moves it, through Monte Carlo error and others' corrections.
NOISE_SHARE = 0.1
MIN_NOISE = 0.021
BOUND_NOISE_FACTOR = 2  # the 5% quantile of normal draws has about twice the Monte Carlo error of their mean


class ScoreChanges:
    """The size of each teacher's changes since the opened reports.

    Attributes
    ----------
    settings
        By scale, a hash that is equal for comparable adjusted scores.
    sheet_counts
        By target and earlier term of the window, the current number of sheets.
    """

    def __init__(
        self, about: TermMetadata, history: TermHistory, earlier_terms: Sequence[TermCells], plan: TermPlan
    ) -> None:
        self._about, self._history, self.settings = about, history, hash_scale_settings(about)
        self.sheet_counts: dict[str, dict[str, int]] = defaultdict(dict)
        for cells in earlier_terms:
            for block in cells.blocks:
                counts, term = self.sheet_counts[block.target], cells.term or ""
                if block.rater_count >= about.minimum_raters:
                    counts[term] = counts.get(term, 0) + block.sheet_count
        self._plans: dict[str, list[BlockPlan]] = defaultdict(list)
        for block_plan in plan.blocks:
            self._plans[block_plan.block.target].append(block_plan)
        self._slightly_changed_terms = {target: self._find_slightly_changed_terms(target) for target in self._plans}

    def are_settings_equal(self, disclosure: TermDisclosure, released_scale: str, scale: str) -> bool:
        """Return whether the intervals of `released_scale` in `disclosure` are valid for the current `scale`."""
        return (
            disclosure.settings.get(released_scale) == self.settings[scale]
            and disclosure.header.interval == self._about.interval
            and disclosure.minimum_raters >= self._about.minimum_raters
        )

    def is_term_slightly_changed(self, target: str, term: str | None) -> bool:
        """Return whether the teacher's sheets in the earlier `term` differ from an opened report's by too few."""
        return term in self._slightly_changed_terms[target]

    def _find_slightly_changed_terms(self, target: str) -> set[str | None]:
        counts = self.sheet_counts.get(target, {})
        return self._history.slightly_changed_terms.get(target, set()) | {
            term
            for disclosure, _ in self._history.opened_teachers.get(target, ())
            for term, count in disclosure.header.history
            if 0 < abs(counts.get(term, count) - count) < self._about.minimum_raters
        }

    def has_only_small_changes(self, target: str, scale: str, disclosure: TermDisclosure | None) -> bool:
        """Return whether the teacher has small corrections on `scale`, and no larger change since `disclosure`."""
        counts, plans = self.sheet_counts.get(target, {}), self._plans[target]
        questions = self._about.scales_by_name[scale].questions
        if not any(plan.is_stale(questions) for plan in plans) and not self._slightly_changed_terms[target]:
            return False
        released = disclosure.history if disclosure else counts
        differences = (abs(counts.get(term, 0) - released.get(term, 0)) for term in counts.keys() | released.keys())
        return max(differences, default=0) < self._about.minimum_raters and not any(
            plan.is_changed(questions) for plan in plans
        )


def is_within_noise(first: Interval | None, second: Interval | None) -> bool:
    """Return whether two estimates differ by no more than repeated fits of the same sheets do."""
    if first is None or second is None:
        return first is second
    tolerance = max(MIN_NOISE, NOISE_SHARE * (first.upper - first.lower))
    bound_shift = max(abs(first.lower - second.lower), abs(first.upper - second.upper))
    return abs(first.value - second.value) <= tolerance and bound_shift <= BOUND_NOISE_FACTOR * tolerance


def read_interval(row: Mapping[str, Any], value_column: str, prefix: str) -> Interval | None:
    """Return the interval in a table's `row`, whose bounds' columns begin with `prefix`, or None if it is NaN."""
    value = row[value_column]
    return (
        None if math.isnan(value) else Interval(value=value, lower=row[f"{prefix}_lower"], upper=row[f"{prefix}_upper"])
    )


def list_rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return the rows of `table` as dictionaries; several times faster than `DataFrame.to_dict`."""
    names = list(table.columns)
    return [dict(zip(names, row, strict=True)) for row in zip(*(table[name].tolist() for name in names), strict=True)]
