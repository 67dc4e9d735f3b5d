"""Queries on one fitted model of an analysis."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Literal

import pandas as pd
from pydantic import BaseModel, Field
from scipy.special import chdtri

from raterlens.analysis import Results, Workspace
from raterlens.data import Ratings
from raterlens.language import _
from raterlens.models import MODELS, Calibration
from raterlens.number_formats import NO_VALUE
from raterlens.presentation import ERRATIC_FALSE_POSITIVE_RATE
from raterlens.reliability import DStudy
from raterlens.results import ItemCurves, compute_item_curves
from raterlens.scoring import Breakdown
from raterlens_backend.datasets.design import count_distinct_raters
from raterlens_backend.errors import ConflictError, NotFoundError

RaterGroup = Literal["harsh", "lenient", "erratic"]


class ScoreComparison(BaseModel):
    cut: float | None = Field(
        None, allow_inf_nan=False, description="Adds `p_better_than_cut`, for a score on the questionnaire's scale"
    )
    other: str | None = Field(None, description="Adds `p_better_than_other`, for the target with this id or name")


class FittedModel:
    def __init__(self, workspace: Workspace, model: str, results: Results | None = None) -> None:
        self.root, self.results, self.model = workspace.root, results or workspace.open_results(), model
        if model not in (fitted := list_fitted_models(self.results)):
            message = _("This model has no results here. Fitted were: {names}.")
            raise NotFoundError(message.format(names=", ".join(fitted) or NO_VALUE))
        self.summary = self.results.summary.models[model]

    @property
    def is_compared(self) -> bool:
        """Whether these are the final results, and not the preliminary ones of a running analysis."""
        return self.results.summary.compared

    @property
    def ratings(self) -> Ratings:
        return load_workspace_ratings(self.root)

    def get_stored_targets(self) -> pd.DataFrame:
        table = self._get_table(Results.targets)
        assert table is not None
        return table

    def build_target_table(self, comparison: ScoreComparison | None = None) -> pd.DataFrame:
        """Return the target scores, with rater counts and the probabilities that `comparison` requests."""
        results, table = self.results, self.get_stored_targets()
        table["raters"] = _count_workspace_raters(self.root)
        if comparison and comparison.cut is not None:
            self._require_usable_fit()
            probabilities = results.probability_better_than_cut(self.model, comparison.cut)
            table["p_better_than_cut"] = table["target"].map(probabilities)
        if comparison and comparison.other:
            self._require_usable_fit()
            probabilities = results.probability_better_than_target(self.model, comparison.other)
            table["p_better_than_other"] = table["target"].map(probabilities)
        return table

    def get_departments(self) -> pd.DataFrame | None:
        return self._get_table(Results.departments)

    def get_breakdown(self, by: Breakdown) -> pd.DataFrame | None:
        return self._get_table(Results.breakdown, by)

    def build_rater_table(self) -> pd.DataFrame | None:
        """Return the rater table with severity and a boolean column per RaterGroup, or None without a rater effect."""
        table = self._get_table(Results.load_interpreted_table, "raters")
        if table is None:
            return None
        rating_counts = table["ratings"].to_numpy()
        return table.assign(
            severity=-table["leniency"],
            severity_lower=-table["leniency_upper"],
            severity_upper=-table["leniency_lower"],
            harsh=table["leniency_upper"] < 0,
            lenient=table["leniency_lower"] > 0,
            # Inconsistency is a mean of squared standard normals, so it is tested against a chi-squared quantile with
            # one degree of freedom per rating.
            erratic=table["inconsistency"] * rating_counts > chdtri(rating_counts, ERRATIC_FALSE_POSITIVE_RATE),
        )

    def get_unusual_pairs(self) -> pd.DataFrame | None:
        return self._get_table(Results.unusual_pairs)

    def compute_item_curves(self) -> ItemCurves:
        self.results.require_scores()
        if not self.summary.classes_interpreted:
            raise ConflictError(str(self.summary.uninterpreted_reason))
        return compute_item_curves(self.summary, MODELS[self.model].family, self.results.summary.categories)

    def get_dstudy(self) -> DStudy:
        self._require_usable_fit()
        return self.results.dstudy(self.model)

    def get_calibration(self) -> Calibration:
        self._require_usable_fit()
        calibration = self.results.calibration(self.model)
        if calibration is None:
            raise NotFoundError(_("Only a GT-IRT model whose items were not fixed gives a calibration."))
        return calibration

    def _require_usable_fit(self) -> None:
        if not self.summary.usable:
            raise ConflictError(
                _("{model} has not converged, so its draws answer no questions.").format(model=self.model)
            )

    def _get_table(self, read: Callable[..., pd.DataFrame | None], *arguments: str) -> pd.DataFrame | None:
        self.results.require_scores()
        table = _read_cached_table(read, self.results, self.model, *arguments)
        return None if table is None else table.copy()


def list_fitted_models(results: Results) -> list[str]:
    return [name for name, model in results.summary.models.items() if model.error is None]


def get_default_model(results: Results) -> str:
    """Return the recommended model, or else the first fitted one, or "" if every model failed."""
    return results.summary.recommended or next(iter(list_fitted_models(results)), "")


def select_rater_group(raters: pd.DataFrame, group: RaterGroup | None) -> pd.DataFrame:
    return raters[raters[group]] if group else raters


# The files of an analysis are immutable, so their paths are valid cache keys.
@lru_cache(maxsize=4)
def load_workspace_ratings(workspace_root: Path) -> Ratings:
    return Workspace(workspace_root).ratings


@lru_cache(maxsize=64)
def _read_cached_table(
    read: Callable[..., pd.DataFrame | None], results: Results, *arguments: str
) -> pd.DataFrame | None:
    return read(results, *arguments)


@lru_cache(maxsize=32)
def _count_workspace_raters(workspace_root: Path) -> list[int] | None:
    return count_distinct_raters(load_workspace_ratings(workspace_root))
