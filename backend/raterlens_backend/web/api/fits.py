"""API routes for one fitted model's targets, raters, items and D-studies."""

from typing import Annotated

import pandas as pd
from fastapi import APIRouter, Depends, Query

from raterlens.language import _
from raterlens.models import Calibration
from raterlens.results import ItemCurves
from raterlens_backend.analyses import fits, lifecycle, planning
from raterlens_backend.analyses.planning import DStudyAnswer, DStudyQuestion
from raterlens_backend.analyses.preliminary import open_current_results
from raterlens_backend.dashboard import targets
from raterlens_backend.datasets import management
from raterlens_backend.errors import NotFoundError
from raterlens_backend.publications import withholding
from raterlens_backend.table_pages import TablePage, TablePaging, paginate_table
from raterlens_backend.web.dependencies import FormQuery, Id, Storage

router = APIRouter()
MODEL_PATH = "/analyses/{analysis_id}/models/{model}"
Preliminary = Annotated[
    bool,
    Query(
        description="While the analysis runs, answer for the models whose stage is `Done`, with `compared` false, "
        "instead of with 409."
    ),
]


class TargetQuery(FormQuery, targets.TargetFilter):
    pass


class RaterQuery(FormQuery, TablePaging):
    group: fits.RaterGroup | None = None


class ScorePage(TablePage):
    converged: bool
    usable: bool  # the scores may be used, even if the classes' parameters have not converged
    compared: bool  # false in the preliminary results of a running analysis


def open_fit(store: Storage, analysis_id: Id, model: str) -> fits.FittedModel:
    return fits.FittedModel(lifecycle.open_finished_workspace(store, analysis_id), model)


def open_current_fit(store: Storage, analysis_id: Id, model: str, preliminary: Preliminary = False) -> fits.FittedModel:
    workspace, results = open_current_results(store, analysis_id, preliminary)
    return fits.FittedModel(workspace, model, results)


FitDependency = Annotated[fits.FittedModel, Depends(open_fit)]
CurrentFit = Annotated[fits.FittedModel, Depends(open_current_fit)]


def create_withholding(store: Storage, analysis_id: Id) -> withholding.Withholding:
    return withholding.Withholding(store, analysis_id)


WithholdingDependency = Annotated[withholding.Withholding, Depends(create_withholding)]


@router.get(f"{MODEL_PATH}/targets")
def list_targets(fit: CurrentFit, marks: WithholdingDependency, query: Annotated[TargetQuery, Query()]) -> ScorePage:
    """List the targets' scores.

    `withheld` is the reason why a release would not show a row. `cut` and `other` require a usable model.
    """
    return _build_score_page(fit, targets.list_targets(fit, marks, query))


@router.get(f"{MODEL_PATH}/target")
def get_target(store: Storage, fit: CurrentFit, marks: WithholdingDependency, name: str) -> targets.TargetDetail:
    """Return one target's score, answers, courses and terms. `name` is its id, as in the column `target`."""
    return targets.build_target_detail(store, fit, marks, name)


@router.get(f"{MODEL_PATH}/departments")
def list_departments(
    fit: CurrentFit, marks: WithholdingDependency, query: Annotated[TablePaging, Query()]
) -> ScorePage:
    """List the departments. Each target counts once in the mean of its department."""
    page = targets.list_departments(fit, marks, query)
    if page is None:
        raise NotFoundError(_("These ratings name no departments."))
    return _build_score_page(fit, page)


@router.get(f"{MODEL_PATH}/raters")
def list_raters(fit: FitDependency, query: Annotated[RaterQuery, Query()]) -> ScorePage:
    """List the raters with class, leniency, severity and its interval, and inconsistency.

    A rater is `harsh` or `lenient` if the interval of the severity excludes zero, and `erratic` if the inconsistency
    exceeds the 99th percentile of its chi-squared distribution.
    """
    table = fits.select_rater_group(_require_rater_table(fit.build_rater_table()), query.group)
    return _build_score_page(fit, paginate_table(table, "rater", query))


@router.get(f"{MODEL_PATH}/unusual-pairs")
def list_unusual_pairs(fit: FitDependency, query: Annotated[TablePaging, Query()]) -> ScorePage:
    """List rater-target pairs that the rater's severity does not explain. A positive deviation is more lenient."""
    return _build_score_page(fit, paginate_table(_require_rater_table(fit.get_unusual_pairs()), "rater", query))


@router.get(f"{MODEL_PATH}/item-curves")
def get_item_curves(fit: FitDependency) -> ItemCurves:
    """Return category probabilities and item information. The item parameters are in the results."""
    return fit.compute_item_curves()


@router.get(f"{MODEL_PATH}/calibration")
def get_calibration(fit: FitDependency) -> Calibration:
    """Return the item parameters of a converged GT-IRT model, for the options of a later analysis."""
    return fit.get_calibration()


@router.post(f"{MODEL_PATH}/dstudy", name="ask_dstudy")
def run_dstudy(store: Storage, analysis_id: Id, fit: FitDependency, question: DStudyQuestion) -> DStudyAnswer:
    """Predict reliability and agreement of a planned design from a usable model's draws. Nothing is stored."""
    dataset = management.get_dataset(store, lifecycle.get_analysis(store, analysis_id).dataset_id)
    return planning.answer_dstudy_question(fit.get_dstudy(), question, named_raters=dataset.named_raters)


def _require_rater_table(table: pd.DataFrame | None) -> pd.DataFrame:
    if table is None:
        raise NotFoundError(_("These ratings are not linked to raters, or the model leaves them out."))
    return table


def _build_score_page(fit: fits.FittedModel, page: TablePage) -> ScorePage:
    return ScorePage(converged=fit.summary.converged, usable=fit.summary.usable, compared=fit.is_compared, **dict(page))
