"""Pages that start an analysis and show its progress and the queue."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from raterlens.models import MODELS
from raterlens.research import Topic
from raterlens_backend.analyses import activity, lifecycle
from raterlens_backend.analyses.stacking import list_queued_stackings
from raterlens_backend.batches.listing import list_open_batches
from raterlens_backend.datasets import management
from raterlens_backend.evaluations.lifecycle import list_queued_evaluations
from raterlens_backend.jobs.broker import IMPORT_QUEUE
from raterlens_backend.jobs.heartbeats import get_worker_status
from raterlens_backend.web.dependencies import Id, Queue, Storage
from raterlens_backend.web.forms.start_form import StartForm
from raterlens_backend.web.pages.research import select_initial_tab
from raterlens_backend.web.rendering import build_redirect, render_page

router = APIRouter()


@router.post("/datasets/{dataset_id}/analyses")
def start_analysis(
    queue: Queue, dataset_id: Id, form: Annotated[StartForm, Form()], scale: str | None = None
) -> Response:
    options = form.build_options(queue.store, management.get_dataset(queue.store, dataset_id).get_scale(scale))
    return build_redirect(f"/analyses/{lifecycle.start_analysis(queue, dataset_id, options, scale).id}")


@router.post("/analyses/{analysis_id}/cancel")
def cancel_analysis(store: Storage, analysis_id: Id) -> Response:
    lifecycle.cancel_analysis(store, analysis_id)
    return build_redirect(f"/analyses/{analysis_id}")


@router.post("/analyses/{analysis_id}/again")
def rerun_analysis(queue: Queue, analysis_id: Id) -> Response:
    return build_redirect(f"/analyses/{activity.rerun_analysis(queue, analysis_id).id}")


@router.get("/jobs")
def show_queue(request: Request, store: Storage) -> Response:
    return render_page(
        request,
        "jobs/queue.html",
        queue=activity.get_queue_view(store),
        workers=get_worker_status(store),
        batches=[batch for batch in list_open_batches(store) if batch.is_unfinished],
        evaluations=list_queued_evaluations(store),
        stackings=list_queued_stackings(store),
        import_workers=get_worker_status(store, [IMPORT_QUEUE]),
    )


@router.get("/analyses/{analysis_id}")
def show_progress(request: Request, store: Storage, analysis_id: Id, example: Topic | None = None) -> Response:
    if lifecycle.get_analysis(store, analysis_id).state == "finished":
        tab = select_initial_tab(lifecycle.open_results(store, analysis_id), example)
        return build_redirect(f"/analyses/{analysis_id}/{tab}")
    return show_log(request, store, analysis_id)


@router.get("/analyses/{analysis_id}/log")
def show_log(request: Request, store: Storage, analysis_id: Id) -> Response:
    analysis, steps = lifecycle.get_analysis(store, analysis_id), activity.list_steps(store, analysis_id)
    return render_page(
        request,
        "jobs/analysis.html",
        analysis=analysis,
        dataset=management.get_dataset(store, analysis.dataset_id),
        steps=steps,
        chains=activity.select_latest_chains(steps),
        workers=get_worker_status(store),
        preliminary_urls=_build_preliminary_urls(analysis),
    )


def _build_preliminary_urls(analysis: lifecycle.AnalysisView) -> dict[str, str]:
    """Return the URL of the results of each model that is done, or none if the analysis has only one model."""
    models = analysis.progress.models
    return {
        name: f"/analyses/{analysis.id}/{'diagnostics' if MODELS[name].kind == 'sources' else 'overview'}?model={name}"
        for name, model in models.items()
        if model.stage == "Done" and len(models) > 1
    }
