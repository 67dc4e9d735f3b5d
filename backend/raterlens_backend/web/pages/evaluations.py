"""Pages that start evaluations and their checks, and that change their standing settings."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Request, Response

from raterlens.presentation import build_prediction_table, build_scale_section, describe_evaluation_basis
from raterlens_backend.datasets.management import get_dataset
from raterlens_backend.directory.names import RecordId
from raterlens_backend.evaluations import configuration, lifecycle, prediction_checks, scale_analyses
from raterlens_backend.evaluations.lifecycle import EvaluationView
from raterlens_backend.evaluations.settings import get_settings
from raterlens_backend.storage.store import Store
from raterlens_backend.terms.scores import TermScores, open_term_scores
from raterlens_backend.web.dependencies import FormQuery, Id, Queue, Storage
from raterlens_backend.web.forms.account_forms import render_form_error
from raterlens_backend.web.forms.directory_forms import FORM_ERRORS
from raterlens_backend.web.forms.evaluation_settings_form import EvaluationSettingsForm
from raterlens_backend.web.rendering import build_redirect, render_page

router = APIRouter()


class TermChoice(FormQuery):
    term_id: RecordId | None = None


TermQuery = Annotated[TermChoice, Query()]


def build_scale_context(store: Store, scores: TermScores | None) -> dict[str, Any]:
    """Return the variables of the template evaluations/scales.html."""
    if scores is None:
        return {"scores": None}
    summary, evaluation_id = scores.summary, scores.evaluation.id
    check = prediction_checks.get_prediction_check(store, evaluation_id)
    return {
        "scores": scores,
        "basis": describe_evaluation_basis(summary),
        "scales": [
            (
                scale,
                build_scale_section(summary, scale),
                scale_analyses.find_scale_analysis(store, evaluation_id, scale.name),
            )
            for scale in summary.scales
        ],
        "check": check,
        "check_table": build_prediction_table(check.result, summary) if check.result else None,
    }


@router.post("/datasets/{dataset_id}/evaluations")
def start_evaluation(queue: Queue, dataset_id: Id, query: TermQuery) -> Response:
    return build_redirect(_get_page_path(lifecycle.start_evaluation(queue, dataset_id, query.term_id)))


@router.get("/evaluations/{evaluation_id}")
def show_evaluation(request: Request, store: Storage, evaluation_id: Id) -> Response:
    """Redirect to the evaluation's term, or show its scales if the data set has no terms."""
    evaluation = lifecycle.get_evaluation(store, evaluation_id)
    if evaluation.term_id:
        return build_redirect(_get_page_path(evaluation))
    context = build_scale_context(
        store, open_term_scores(store, evaluation if evaluation.state == "finished" else None)
    )
    return render_page(request, "evaluations/without_term.html", evaluation=evaluation, **context)


@router.post("/evaluations/{evaluation_id}/cancel")
def cancel_evaluation(store: Storage, evaluation_id: Id) -> Response:
    return build_redirect(_get_page_path(lifecycle.cancel_evaluation(store, evaluation_id)))


@router.post("/evaluations/{evaluation_id}/analyses")
def open_scale_analysis(queue: Queue, evaluation_id: Id, scale: Annotated[str, Form()]) -> Response:
    return build_redirect(f"/analyses/{scale_analyses.open_scale_analysis(queue, evaluation_id, scale).id}")


@router.post("/evaluations/{evaluation_id}/prediction-check")
def start_prediction_check(queue: Queue, evaluation_id: Id) -> Response:
    prediction_checks.start_prediction_check(queue, evaluation_id)
    return _build_check_redirect(queue.store, evaluation_id)


@router.post("/evaluations/{evaluation_id}/prediction-check/cancel")
def cancel_prediction_check(store: Storage, evaluation_id: Id) -> Response:
    prediction_checks.cancel_prediction_check(store, evaluation_id)
    return _build_check_redirect(store, evaluation_id)


@router.get("/datasets/{dataset_id}/evaluation-settings")
def show_settings(request: Request, store: Storage, dataset_id: Id, query: TermQuery) -> Response:
    form = EvaluationSettingsForm.from_settings(get_settings(store, dataset_id))
    return render_page(
        request, "evaluations/settings.html", form=form, **_build_settings_context(store, dataset_id, query)
    )


@router.post("/datasets/{dataset_id}/evaluation-settings")
def change_settings(
    request: Request, queue: Queue, dataset_id: Id, query: TermQuery, form: Annotated[EvaluationSettingsForm, Form()]
) -> Response:
    try:
        configuration.change_settings(queue, dataset_id, form.build_settings(get_settings(queue.store, dataset_id)))
    except FORM_ERRORS as error:
        context = _build_settings_context(queue.store, dataset_id, query)
        return render_form_error(request, error, "evaluations/settings.html", form=form, **context)
    return build_redirect(
        f"/terms/{query.term_id}?dataset_id={dataset_id}" if query.term_id else f"/datasets/{dataset_id}"
    )


def _build_settings_context(store: Store, dataset_id: str, query: TermChoice) -> dict[str, Any]:
    settings = configuration.get_settings_view(store, dataset_id)
    return {
        "dataset": get_dataset(store, dataset_id),
        "settings": settings,
        "scale_choices": [(scale.name, scale.title) for scale in settings.available_scales],
        "term_id": query.term_id,
    }


def _get_page_path(evaluation: EvaluationView, tab: str = "") -> str:
    if evaluation.term_id is None:
        return f"/evaluations/{evaluation.id}"
    return f"/terms/{evaluation.term_id}{tab}?dataset_id={evaluation.dataset_id}"


def _build_check_redirect(store: Store, evaluation_id: str) -> Response:
    return build_redirect(_get_page_path(lifecycle.get_evaluation(store, evaluation_id), "/scales") + "#prediction")
