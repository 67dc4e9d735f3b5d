"""The office's views of targets: the filtered list, and the details of one target."""

from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from raterlens.data import get_natural_sort_key
from raterlens.language import _
from raterlens.publication import FigureKey
from raterlens.scoring import Breakdown, CategoryDistribution, Standing, compute_distributions
from raterlens_backend.analyses.fits import FittedModel, ScoreComparison
from raterlens_backend.dashboard.trends import TrendPoint, build_target_trend
from raterlens_backend.errors import NotFoundError
from raterlens_backend.publications.withholding import ReasonLookup, Withholding
from raterlens_backend.storage.store import Store
from raterlens_backend.table_pages import TablePage, TablePaging, paginate_table

Row = dict[str, Any]


class TargetFilter(TablePaging, ScoreComparison):
    department: str | None = None
    standing: Standing | None = Field(None, description="Compared with the average of all targets")
    department_standing: Standing | None = Field(None, description="Compared with the target's department")
    withheld: bool = Field(False, description="Only the targets that a release would withhold")
    # Sorting by score is not offered, because it would present a ranking.
    order: Literal["name", "adjustment", "ratings"] = Field(
        "name", description="The sort order: by name, largest adjustment first, or fewest ratings first"
    )


class ItemDistribution(CategoryDistribution):
    mean_of_all: float | None
    withheld: str | None


class TargetDetail(BaseModel):
    """`withheld` is the reason why a release would not show a figure, or null."""

    converged: bool
    usable: bool
    compared: bool  # false in the preliminary results of a running analysis
    score: Row = Field(description="The target's row in the list")
    average: float = Field(description="The mean of the adjusted scores of all targets")
    items: list[ItemDistribution]
    courses: list[Row]
    terms: list[Row] = Field(description="In chronological order")
    analyses: list[TrendPoint] = Field(
        description="The target's scores on the same fixed calibration, including those in other data sets"
    )


def list_targets(fit: FittedModel, withholding: Withholding, query: TargetFilter) -> TablePage:
    table = withholding.add_withheld_column(fit.build_target_table(query))
    for column in ("department", "standing", "department_standing"):
        if value := getattr(query, column):
            table = table[table[column] == value] if column in table else table[:0]
    if query.withheld:
        table = table[table["withheld"].notna()]
    sort_keys = {"adjustment": -(table["adjusted_mean"] - table["raw_mean"]).abs(), "ratings": table["ratings"]}
    return paginate_table(table, "name", query, sort_key=sort_keys.get(query.order), id_column="target")


def list_departments(fit: FittedModel, withholding: Withholding, paging: TablePaging) -> TablePage | None:
    """Return one page of departments with their counts of withheld targets, or None if no department is mapped."""
    table = fit.get_departments()
    if table is None:
        return None
    withheld = withholding.add_withheld_column(fit.get_stored_targets()).groupby("department")["withheld"].count()
    return paginate_table(table.assign(withheld_targets=table["department"].map(withheld)), "department", paging)


def build_target_detail(store: Store, fit: FittedModel, withholding: Withholding, name: str) -> TargetDetail:
    table, ratings = withholding.add_withheld_column(fit.build_target_table()), fit.ratings
    records: Any = table[table["target"] == name].to_dict("records")
    if not records:
        raise NotFoundError(_("These results have nobody of that name."))
    reasons = withholding.build_reason_lookup(name)
    rows = np.flatnonzero(ratings.target.codes == ratings.target.labels.index(name))
    return TargetDetail(
        converged=fit.summary.converged,
        usable=fit.summary.usable,
        compared=fit.is_compared,
        score=records[0],
        average=table["adjusted_mean"].mean(),
        items=[
            ItemDistribution(**dict(item), mean_of_all=overall.mean, withheld=reasons(FigureKey("item", item.item)))
            for item, overall in zip(compute_distributions(ratings, rows), compute_distributions(ratings), strict=True)
        ],
        courses=_build_breakdown_rows(fit, "course", name, reasons),
        terms=_build_breakdown_rows(fit, "term", name, reasons),
        analyses=build_target_trend(store, fit, name),
    )


def _build_breakdown_rows(fit: FittedModel, by: Breakdown, name: str, reasons: ReasonLookup) -> list[Row]:
    table = fit.get_breakdown(by)
    if table is None:
        return []
    rows_by_label: Any = table[table["target"] == name].set_index(by, drop=False).to_dict("index")
    order = list(rows_by_label) if by == "term" else sorted(rows_by_label, key=get_natural_sort_key)
    return [rows_by_label[label] | {"withheld": reasons(FigureKey(by, label))} for label in order]
