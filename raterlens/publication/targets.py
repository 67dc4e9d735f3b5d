"""Build each target's report from the figures that the gate admits."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from raterlens.arrays import Ints
from raterlens.data.effects import compute_joint_codes
from raterlens.data.ratings import Ratings
from raterlens.data.terms.term_order import get_natural_sort_key
from raterlens.publication.contents import (
    Bounds,
    Interval,
    ItemResult,
    PartResult,
    PartScore,
    ReleasedItem,
    Score,
    TargetReport,
    Withheld,
)
from raterlens.publication.gate.cells import OVERALL, CellTable, FigureKey
from raterlens.publication.gate.masking import build_item_distribution, compute_raw_mean
from raterlens.publication.gate.planning import ReportPlan
from raterlens.publication.gate.release_gate import Gate
from raterlens.publication.gate.retained_figures import build_retained_part, build_retained_report
from raterlens.scoring.breakdown import Breakdown
from raterlens.scoring.standing import SCORE_DIGITS

ScoreRow = dict[Any, Any]
ADJUSTMENT_STEPS = ("who_rated", "circumstances", "which_courses")


def build_target_reports(
    gate: Gate, scores: pd.DataFrame, breakdowns: Mapping[Breakdown, pd.DataFrame]
) -> list[TargetReport]:
    """Return a report for each row of a model's `scores`, without comparisons to a group."""
    builder = _ReportBuilder(gate.ratings, breakdowns)
    return [builder.build_report(score, gate.plans[score["target"]]) for score in scores.to_dict("records")]


def list_released_items(ratings: Ratings) -> list[ReleasedItem]:
    return [ReleasedItem(name=item.name, scores=list(item.scores), reversed=item.reversed) for item in ratings.items]


class _ReportBuilder:
    def __init__(self, ratings: Ratings, breakdowns: Mapping[Breakdown, pd.DataFrame]) -> None:
        self._ratings, self._terms = ratings, ratings.terms_in_time_order
        self._display_names = ratings.target.display_names
        self._parts = {
            by: {(row["target"], row[by]): row for row in table.to_dict("records")} for by, table in breakdowns.items()
        }

    def build_report(self, score: ScoreRow, plan: ReportPlan) -> TargetReport:
        name, table = score["target"], plan.table
        identity = {"name": name, "display_name": self._display_names[name], "department": score.get("department")}
        if OVERALL in plan.retained:
            return build_retained_report(plan.retained[OVERALL][0], self._terms).model_copy(update=identity)
        if not plan.shown:
            terms = self._list_terms(table, list(table.cells))
            return TargetReport(**identity, result=Withheld(withheld=plan.withheld[OVERALL]), covered_terms=terms)
        cells = plan.shown[OVERALL]
        result = Score(**self._collect_figures(score, plan, cells))
        if len(cells) == len(table.cells) and table.count_raters(cells) > 1 and not isinstance(result.raw_mean, Bounds):
            steps = {step: round(score[step], SCORE_DIGITS) for step in ADJUSTMENT_STEPS if step in score}
            # The remainder, so that the rounded steps sum to the shown difference.
            steps["how_few"] = result.adjusted.value - result.raw_mean - sum(steps.values())
            result = Score(**dict(result) | steps)
        return TargetReport(
            **identity,
            result=result,
            covered_terms=self._list_terms(table, cells),
            items=self._list_items(plan),
            courses=self._list_parts("course", name, plan),
            terms=self._list_parts("term", name, plan),
            left_out=table.list_offerings([cell for cell in table.cells if cell not in cells]),
        )

    def _list_items(self, plan: ReportPlan) -> list[ItemResult]:
        items = []
        for index, item in enumerate(self._ratings.items):
            if (figure := FigureKey("item", item.name)) in plan.shown:
                result = build_item_distribution(plan.table, plan.shown[figure], plan.masks, index)
                items.append(ItemResult(name=item.name, result=result))
            elif figure in plan.withheld:  # an item without answers is neither shown nor withheld
                items.append(ItemResult(name=item.name, result=Withheld(withheld=plan.withheld[figure])))
        return items

    def _list_parts(self, by: Breakdown, target: str, plan: ReportPlan) -> list[PartResult]:
        """Return the result of each course or term of `target`: retained, withheld or newly computed."""
        table, parts = plan.table, []
        labels = table.terms if by == "term" else table.courses
        names = self._terms if by == "term" else sorted(filter(None, set(labels)), key=get_natural_sort_key)
        for name in (name for name in names if name in labels):
            if (figure := FigureKey(by, name)) in plan.retained:
                parts.append(build_retained_part(*plan.retained[figure], name))
            elif figure in plan.withheld:
                parts.append(PartResult(name=name, result=Withheld(withheld=plan.withheld[figure])))
            else:
                cells = plan.shown[figure]
                figures = self._collect_figures(self._parts[by][target, name], plan, cells)
                if len(cells) < labels.count(name):  # the adjusted score covers more cells than the raw mean
                    figures["adjusted"] = None
                terms = self._list_terms(table, cells) if by == "course" else []
                parts.append(PartResult(name=name, result=PartScore(**figures), covered_terms=terms))
        return parts

    def _list_terms(self, table: CellTable, cells: list[int]) -> list[str]:
        """Return the terms of `cells` in chronological order."""
        covered = {table.terms[cell] for cell in cells}
        return [term for term in self._terms if term in covered]

    def _collect_figures(self, row: ScoreRow, plan: ReportPlan, cells: list[int]) -> dict[str, Any]:
        """Return the fields that `Score` and `PartScore` share, with the adjusted score from `row`."""
        adjusted = Interval(value=row["adjusted_mean"], lower=row["adjusted_lower"], upper=row["adjusted_upper"])
        rows = plan.table.get_rows(cells)
        return {
            "ratings": len(rows),
            "raw_mean": compute_raw_mean(plan.table, cells, plan.masks),
            "adjusted": None if np.isnan(adjusted.value) else adjusted,
            "response_rate": self._compute_response_rate(plan.table, rows),
        }

    def _compute_response_rate(self, table: CellTable, rows: Ints) -> float | None:
        """Return the rater count of `rows` divided by their enrolment, or None if that is unknown or inconsistent.

        A course has one enrolment per term and occasion. Several values indicate that different courses share a label.
        """
        ratings = self._ratings
        if ratings.enrolment is None:
            return None
        facets = filter(None, (ratings.target, ratings.course, ratings.term, ratings.occasion))
        cell, enrolment = compute_joint_codes(facet.codes[rows] for facet in facets), ratings.enrolment[rows]
        enrolled_count = answered_count = 0
        for is_in_cell in (cell == code for code in np.unique(cell)):
            rater_count, cell_enrolment = len(np.unique(table.get_rater_ids(rows[is_in_cell]))), enrolment[is_in_cell]
            if not rater_count <= cell_enrolment.min() == cell_enrolment.max():
                return None
            enrolled_count, answered_count = enrolled_count + cell_enrolment[0], answered_count + rater_count
        return float(answered_count / enrolled_count)
