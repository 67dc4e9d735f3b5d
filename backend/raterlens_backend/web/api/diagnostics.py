"""API routes for the diagnostics of a fit (classes, items and chains) and for the comparison of models."""

from typing import Annotated, Any

import pandas as pd
from fastapi import APIRouter, Depends, Query
from fastapi.responses import FileResponse
from pydantic import BaseModel

from raterlens.comparison import HierarchicalStacking
from raterlens.language import _
from raterlens.messages import MessageAsString
from raterlens.presentation import (
    ClassProfile,
    Finding,
    Words,
    build_model_findings,
    build_stacking_finding,
    describe_priors,
)
from raterlens.results import list_stacked_models
from raterlens_backend.analyses import lifecycle
from raterlens_backend.analyses.diagnostics import FitDiagnostics, paginate_by_rhat
from raterlens_backend.analyses.stacking import await_stacking, cancel_stacking
from raterlens_backend.datasets import management
from raterlens_backend.errors import ConflictError
from raterlens_backend.table_pages import TablePage, TablePaging
from raterlens_backend.web.api.fits import MODEL_PATH, CurrentFit, FitDependency
from raterlens_backend.web.dependencies import Id, Queue, Storage

router = APIRouter()
TableRows = list[dict[str, Any]]
CovariateNames = Annotated[list[str], Query()]
STACKING_TIMEOUT_SECONDS = 600
WORKER_TIMEOUT_SECONDS = 20  # a server that has just started has no worker yet


class ClassesReply(BaseModel):
    findings: list[Finding]
    classes: list[ClassProfile]  # empty if there is an `uninterpreted_reason`
    uninterpreted_reason: MessageAsString | None


class ItemChecksReply(BaseModel):
    findings: list[Finding]
    item_fit: TableRows
    item_levels: TableRows
    invariance: TableRows  # empty if there are no groups to compare


class DiagnosticsReply(BaseModel):
    findings: list[Finding]
    chains: TableRows
    category_frequencies: TableRows
    priors: dict[str, str]
    compared: bool  # false in the preliminary results of a running analysis


class ModelChoice(BaseModel):
    findings: list[Finding]
    covariates: list[str]  # that hierarchical stacking can use


class StackingReply(HierarchicalStacking):
    finding: Finding


def get_dataset_words(store: Storage, analysis_id: Id) -> Words:
    analysis = lifecycle.get_analysis(store, analysis_id)
    dataset = management.get_dataset(store, analysis.dataset_id)
    return dataset.get_words(analysis.scale_facts)


DatasetWords = Annotated[Words, Depends(get_dataset_words)]


def create_fit_diagnostics(fit: FitDependency, words: DatasetWords) -> FitDiagnostics:
    return FitDiagnostics(fit.results, fit, words)


def create_current_diagnostics(fit: CurrentFit, words: DatasetWords) -> FitDiagnostics:
    return FitDiagnostics(fit.results, fit, words)


FitChecks = Annotated[FitDiagnostics, Depends(create_fit_diagnostics)]
CurrentChecks = Annotated[FitDiagnostics, Depends(create_current_diagnostics)]


@router.get(f"{MODEL_PATH}/classes")
def get_classes(checks: FitChecks) -> ClassesReply:
    """Return each class's share, its tendency towards extreme answers, and its classification certainty."""
    profiles, reason = checks.build_class_profiles(), checks.fit.summary.uninterpreted_reason
    return ClassesReply(findings=checks.list_class_findings(profiles), classes=profiles, uninterpreted_reason=reason)


@router.get(f"{MODEL_PATH}/item-checks")
def get_item_checks(checks: FitChecks) -> ItemChecksReply:
    """Return item fit, and differential item functioning across observers, occasions, sources or departments."""
    return ItemChecksReply(
        findings=checks.list_item_findings(),
        item_fit=_convert_to_records(checks.get_table("item_fit")),
        item_levels=_convert_to_records(checks.get_table("item_levels")),
        invariance=_convert_to_records(checks.get_invariance()),
    )


@router.get(f"{MODEL_PATH}/diagnostics")
def get_diagnostics(checks: CurrentChecks) -> DiagnosticsReply:
    """Return each chain's divergences and E-BFMI, observed and expected category frequencies, and the priors."""
    return DiagnosticsReply(
        findings=checks.list_findings(),
        chains=_convert_to_records(checks.get_table("chains")),
        category_frequencies=_convert_to_records(checks.get_frequencies()),
        priors=describe_priors(checks.results.summary, checks.fit.model),
        compared=checks.fit.is_compared,
    )


@router.get(f"{MODEL_PATH}/parameters")
def list_parameters(checks: FitChecks, query: Annotated[TablePaging, Query()]) -> TablePage:
    """List R-hat, bulk ESS and Monte Carlo error by parameter, the largest R-hat first."""
    return paginate_by_rhat(checks.get_table("parameters"), query)


@router.get(f"{MODEL_PATH}/traces")
def get_traces(checks: FitChecks) -> dict[str, list[float]]:
    """Return thinned draws by parameter, with their `chain` and `draw` numbers."""
    return {str(name): column.tolist() for name, column in checks.get_table("traces").items()}


@router.get(
    f"{MODEL_PATH}/draws", response_class=FileResponse, responses={200: {"content": {"application/x-netcdf": {}}}}
)
def get_draws(checks: FitChecks) -> FileResponse:
    """Download the draws, sampler statistics and pointwise log likelihood as a NetCDF file for ArviZ."""
    return FileResponse(checks.get_draws_path(), media_type="application/x-netcdf", filename=f"{checks.fit.model}.nc")


@router.get("/analyses/{analysis_id}/model-choice")
def get_model_choice(store: Storage, analysis_id: Id, words: DatasetWords) -> ModelChoice:
    """Return the recommended model and whether the choice affects the scores.

    The LOO table and the stacks are in the results.
    """
    results = lifecycle.open_results(store, analysis_id)
    models = list_stacked_models(results)
    return ModelChoice(
        findings=build_model_findings(results, words),
        covariates=[covariate.name for covariate in results.load_unit_covariates(models[0]).covariates]
        if models
        else [],
    )


@router.get("/analyses/{analysis_id}/hierarchical-stacking")
def get_hierarchical_stacking(queue: Queue, analysis_id: Id, words: DatasetWords, by: CovariateNames) -> StackingReply:
    """Return model weights that vary with the covariates in `by`. Use them only if `convergence.converged` is true.

    The first request queues a job and waits for it. The status is 409 if the job fails or is cancelled, if no worker is
    running, or after ten minutes. A repeated request resumes the wait, or starts the job again.
    """
    stacking = await_stacking(queue, analysis_id, by, STACKING_TIMEOUT_SECONDS, WORKER_TIMEOUT_SECONDS)
    if stacking.result:
        return StackingReply(finding=build_stacking_finding(stacking.result, words), **dict(stacking.result))
    if stacking.workers == "absent":
        raise ConflictError(_("No worker is running. The weights will be computed once one is; ask again then."))
    if stacking.is_unfinished:
        raise ConflictError(_("The weights are still being computed. Ask again later."))
    raise ConflictError(stacking.error or _("The computation was cancelled."))


@router.post("/analyses/{analysis_id}/hierarchical-stacking/cancel", status_code=204)
def cancel_hierarchical_stacking(store: Storage, analysis_id: Id, by: CovariateNames) -> None:
    """Cancel the job that computes the weights for the covariates in `by`."""
    cancel_stacking(store, analysis_id, by)


def _convert_to_records(table: pd.DataFrame | None) -> TableRows:
    if table is None:
        return []
    return [{str(name): value for name, value in row.items()} for row in table.to_dict("records")]
