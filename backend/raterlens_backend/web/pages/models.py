"""The tab that compares the models: LOO, stacking and hierarchical stacking."""

from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Query, Response
from pydantic import BaseModel

from raterlens.errors import InputError
from raterlens.presentation import (
    build_convergence_table,
    build_elpd_chart,
    build_group_weights,
    build_loo_comparison,
    build_model_findings,
    build_score_shift_table,
    build_stacking_chart,
    build_stacking_finding,
    describe_loo_comparison,
    describe_usable_fits,
    format_covariate_title,
    format_k_threshold,
    list_compared_models,
)
from raterlens.results import list_stacked_models
from raterlens_backend.analyses.stacking import cancel_stacking, start_stacking
from raterlens_backend.web.dependencies import Id, Queue, Storage, get_job_queue
from raterlens_backend.web.pages.result_page import ResultPage, ResultTab
from raterlens_backend.web.rendering import build_redirect

router = APIRouter()


class StackingForm(BaseModel):
    by: list[str] = []
    model: str = ""

    def build_redirect(self, analysis_id: str) -> Response:
        query = urlencode({"model": self.model, "stack": "true", "by": self.by}, doseq=True)
        return build_redirect(f"/analyses/{analysis_id}/models?{query}#hierarchical")


@router.get("/analyses/{analysis_id}/models")
def show_models(page: ResultTab, by: Annotated[list[str] | None, Query()] = None, stack: bool = False) -> Response:
    """Show the model comparison. `stack` requests hierarchical stacking by the covariates in `by`."""
    summary = page.summary
    comparisons = {
        kind: (names, build_elpd_chart(summary, names), build_loo_comparison(summary, names))
        for kind, names in list_compared_models(summary).items()
    }
    return page.render(
        "models",
        findings=build_model_findings(page.results, page.words),
        comparisons=comparisons,
        loo_texts=describe_loo_comparison(),
        format_k_threshold=format_k_threshold,
        score_shifts=build_score_shift_table(summary),
        weights=build_stacking_chart(summary),
        hierarchical=_build_stacking_context(page, by or [], stack),
        usable_hint=describe_usable_fits(summary),
        convergence=build_convergence_table(summary, lambda name: page.build_url("diagnostics", model=name)),
    )


@router.post("/analyses/{analysis_id}/hierarchical-stacking")
def restart_stacking(queue: Queue, analysis_id: Id, form: Annotated[StackingForm, Form()]) -> Response:
    start_stacking(queue, analysis_id, form.by)
    return form.build_redirect(analysis_id)


@router.post("/analyses/{analysis_id}/hierarchical-stacking/cancel")
def cancel_stacking_job(store: Storage, analysis_id: Id, form: Annotated[StackingForm, Form()]) -> Response:
    cancel_stacking(store, analysis_id, form.by)
    return form.build_redirect(analysis_id)


def _build_stacking_context(page: ResultPage, selected: list[str], is_requested: bool) -> dict[str, Any] | None:
    """Return the template variables of hierarchical stacking, or None if no models can be stacked."""
    if not (stacked_models := list_stacked_models(page.results)):
        return None
    unit_covariates = page.results.load_unit_covariates(stacked_models[0])
    section: dict[str, Any] = {
        "titles": {covariate.name: format_covariate_title(covariate.name) for covariate in unit_covariates.covariates},
        "unusable": unit_covariates.unusable,
        "selected": selected,
        "job": None,
        "finding": None,
        "error": None,
        "charts": [],
    }
    if not is_requested:
        return section
    try:
        # The page polls its own URL, which must not restart a job that has failed or was cancelled.
        job = start_stacking(get_job_queue(page.request), page.analysis_id, selected, restart=False)
    except InputError as error:
        return section | {"error": str(error)}
    if (stacking := job.result) is None:
        return section | {"job": job}
    charts = build_group_weights(stacking, page.words) if stacking.convergence.converged else []
    return section | {"finding": build_stacking_finding(stacking, page.words), "charts": charts}
