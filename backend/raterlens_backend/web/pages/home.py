"""The two entry pages: the home page for an office's term, and the page of studies."""

from typing import Any

from fastapi import APIRouter, Request, Response

from raterlens.analysis import TOPICS
from raterlens.presentation import describe_topic
from raterlens_backend.analyses.activity import find_latest_analyses
from raterlens_backend.batches.listing import list_open_batches
from raterlens_backend.datasets.management import list_datasets
from raterlens_backend.datasets.uploads import list_uploads
from raterlens_backend.jobs.heartbeats import get_worker_status
from raterlens_backend.publications.missing_accounts import count_teachers_without_account
from raterlens_backend.storage.store import Store
from raterlens_backend.terms.current_term import CurrentTerm, choose_next_step, find_current_term
from raterlens_backend.terms.scores import list_offered_circumstances
from raterlens_backend.terms.term_datasets import find_term_dataset_ids
from raterlens_backend.web.dependencies import Storage
from raterlens_backend.web.rendering import render_page

router = APIRouter()

MAX_RECENT_STUDY_COUNT = 5


@router.get("/")
def show_home(request: Request, store: Storage) -> Response:
    term, batches, context = find_current_term(store), list_open_batches(store), _build_study_context(store)
    studies = [
        dataset
        for dataset in context["datasets"]
        if dataset.id in context["latest_analyses"] or dataset.id not in context["term_dataset_ids"]
    ]
    return render_page(
        request,
        "home.html",
        term=term,
        batches=batches,
        step=choose_next_step(store, term, batches),
        recent_studies=studies[:MAX_RECENT_STUDY_COUNT],
        uploads=list_uploads(store),
        **context,
        **_build_reminder_context(store, term),
    )


@router.get("/studies")
def show_studies(request: Request, store: Storage) -> Response:
    return render_page(request, "studies.html", **_build_study_context(store))


def _build_reminder_context(store: Store, term: CurrentTerm | None) -> dict[str, Any]:
    """Return the template variables of what the office may overlook just before and after the release of `term`."""
    asks_circumstances, missing_account_count = False, 0
    if term and term.dataset and (progress := term.progress):
        if progress.step == "release" and progress.finished_evaluation and not term.dataset.has_settings:
            asks_circumstances = bool(list_offered_circumstances(store, progress.finished_evaluation.id))
        if progress.step == "released" and progress.release:
            missing_account_count = count_teachers_without_account(store, progress.release.release_id)
    return {"asks_circumstances": asks_circumstances, "missing_account_count": missing_account_count}


def _build_study_context(store: Store) -> dict[str, Any]:
    return {
        "datasets": list_datasets(store),
        "term_dataset_ids": find_term_dataset_ids(store),
        "latest_analyses": find_latest_analyses(store),
        "workers": get_worker_status(store),
        "examples": {topic: describe_topic(topic) for topic in TOPICS},
    }
