"""One target's scores across data sets, which are comparable only under a fixed calibration."""

from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from sqlalchemy import select

from raterlens.analysis import Workspace
from raterlens.data import is_earlier
from raterlens.scoring import TERM_SEPARATOR
from raterlens_backend.analyses.fits import FittedModel
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Analysis, Dataset


class TrendPoint(BaseModel):
    analysis_id: str
    dataset_name: str
    created_at: datetime  # of the data set
    covered_terms: str = ""
    ratings: int
    raw_mean: float
    adjusted_mean: float
    adjusted_lower: float
    adjusted_upper: float


def build_target_trend(store: Store, fit: FittedModel, name: str) -> list[TrendPoint]:
    """Return the scores of the target `name` that are comparable with `fit`, one per data set, sorted chronologically.

    The data set of `fit` contributes `fit`, and every other one its latest comparable analysis. The result is empty if
    there are fewer than two points, or `fit` is preliminary.
    """
    scale_key = _compute_comparability_key(fit.root, fit.model) if fit.is_compared else None
    if scale_key is None:
        return []
    finished = select(Analysis, Dataset).join(Dataset).where(Analysis.state == "finished")
    with store.transaction() as session:
        rows = session.execute(finished.order_by(Dataset.created_at, Analysis.created_at)).all()
    get_path = store.directory.get_analysis_path
    comparable = [
        (analysis, dataset)
        for analysis, dataset in rows
        if fit.model in analysis.options["models"]
        and (not analysis.evaluation_id or get_path(analysis) == fit.root)  # those cover only a window of terms
        and _compute_comparability_key(get_path(analysis), fit.model) == scale_key
    ]
    # The analysis of `fit` represents its data set even if a later one exists.
    current = [(analysis, dataset) for analysis, dataset in comparable if get_path(analysis) == fit.root]
    selected = {dataset.id: (analysis, dataset) for analysis, dataset in comparable + current}
    points = [
        TrendPoint(analysis_id=analysis.id, dataset_name=dataset.name, created_at=dataset.created_at, **row)
        for analysis, dataset in selected.values()
        for row in _get_target_rows(FittedModel(Workspace(get_path(analysis)), fit.model), name)
    ]
    return sort_points(points) if len(points) > 1 else []


def sort_points(points: list[TrendPoint]) -> list[TrendPoint]:
    """Sort `points` chronologically by first term or, without terms, by data set name.

    The sort is stable for labels that imply no order.
    """

    def get_label(point: TrendPoint) -> str:
        return point.covered_terms.split(TERM_SEPARATOR)[0] or point.dataset_name

    return sorted(points, key=lambda point: sum(is_earlier(get_label(other), get_label(point)) for other in points))


def _get_target_rows(fit: FittedModel, name: str) -> list[dict[str, Any]]:
    table = fit.get_stored_targets()
    rows: Any = table[table["target"] == name].to_dict("records")
    return list(rows)


@lru_cache(maxsize=1024)
def _compute_comparability_key(
    workspace_root: Path, model: str
) -> tuple[str, frozenset[tuple[str, tuple[float, ...]]]] | None:
    """Return a key that is equal for fits with comparable scores, or None without convergence or a calibration.

    The key consists of the calibration that `model` used as fixed, or else produced, and of the items with their
    category scores, on which the mean depends. A deleted workspace also gives None.
    """
    workspace = Workspace(workspace_root)
    try:
        options, results = workspace.options, workspace.open_results()
        fit = results.summary.models[model]
    except FileNotFoundError:  # deleted concurrently
        return None
    if not fit.converged:
        return None
    is_fixed = options.calibration and options.calibration_use == "fixed"
    calibration = options.calibration if is_fixed else results.calibration(model)
    items = frozenset((name, tuple(numbers)) for name, numbers in results.summary.categories.items())
    return (calibration.model_dump_json(), items) if calibration else None
