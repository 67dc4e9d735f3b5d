"""The page of a data set."""

from datetime import date
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import Field

from raterlens.analysis import Options
from raterlens.presentation import describe_limitations, plot_raw_means
from raterlens_backend import table_pages
from raterlens_backend.analyses import calibrations, lifecycle
from raterlens_backend.datasets import design, management
from raterlens_backend.datasets.management import DatasetView, Scale
from raterlens_backend.evaluations.lifecycle import list_evaluations
from raterlens_backend.imports import records, revisions
from raterlens_backend.pagination import ListPaging
from raterlens_backend.storage.store import Store
from raterlens_backend.terms import term_datasets
from raterlens_backend.web.api.datasets import ScaleQuery
from raterlens_backend.web.dependencies import Id, Storage
from raterlens_backend.web.rendering import build_redirect, render_page

router = APIRouter()

MAX_INLINE_ANSWER_COUNT = 200_000  # with more, the page loads classical reliability in a second request


class DatasetPageQuery(ScaleQuery):
    size: int = Field(10, ge=1, le=1000)
    classical: bool = False  # compute classical reliability regardless of MAX_INLINE_ANSWER_COUNT
    replace: str = ""  # the import that the next upload is to replace
    tab: Literal["terms", "studies"] | None = None  # None: "studies" if another parameter belongs to that tab


@router.get("/datasets/{dataset_id}")
def show_dataset(
    request: Request, store: Storage, dataset_id: Id, query: Annotated[DatasetPageQuery, Query()]
) -> Response:
    """Show a data set. An office's has one tab for its terms and files, and one for studies; any other has no tabs."""
    dataset = management.get_dataset(store, dataset_id)
    scale = dataset.get_scale(query.scale or dataset.scales[0].name)
    tab = None
    if dataset_id in term_datasets.find_term_dataset_ids(store):
        tab = query.tab or ("studies" if query.scale or query.search or query.classical else "terms")
    context = {"dataset": dataset, "scale": scale, "tab": tab, "query": query, "words": dataset.get_words(scale)}
    if tab != "studies":
        context |= _build_record_context(store, dataset)
    if tab != "terms":
        context |= _build_study_context(store, dataset, scale, query)
    return render_page(request, "datasets/dataset.html", **context)


def _build_record_context(store: Store, dataset: DatasetView) -> dict[str, Any]:
    """Return the template variables of a data set's terms, scores and files."""
    return {
        "term_names": term_datasets.get_term_names(store, dataset.id),
        "release_ids": term_datasets.get_current_release_ids(store, dataset.id),
        "evaluations": list_evaluations(store, dataset.id),
        "offerings": {file.id: records.list_offerings(store, file.id, ListPaging()) for file in dataset.files},
        "file_terms": {file.id: records.list_import_terms(store, file.id) for file in dataset.files},
    }


def _build_study_context(store: Store, dataset: DatasetView, scale: Scale, query: DatasetPageQuery) -> dict[str, Any]:
    """Return the variables of the template datasets/study.html."""
    # An analysis of a scale that the data set no longer has is listed under every scale.
    other_scales = [each.name for each in dataset.scales if each != scale]
    analyses = [each for each in lifecycle.list_analyses(store, dataset.id) if each.scale not in other_scales]
    if not dataset.has_sheets:
        return {"analyses": analyses}
    raw, words = design.build_raw_mean_table(store, dataset, scale), dataset.get_words(scale)
    defers_classical = dataset.counts.answers > MAX_INLINE_ANSWER_COUNT and not query.classical
    classical = None if defers_classical else design.get_classical_analysis(store, dataset, scale)
    return {
        "analyses": analyses,
        "page": table_pages.paginate_table(raw, "name", query),
        "histogram": plot_raw_means(raw["raw_mean"], words.targets, -1 if scale.low_is_best else 1),
        "defers_classical": defers_classical,
        "classical": classical,
        "classical_notes": describe_limitations(classical, words) if classical else [],
        "defaults": Options(),
        "calibrations": calibrations.list_saved_calibrations(store, scale),
    }


@router.post("/datasets/{dataset_id}/retention")
def set_retention(store: Storage, dataset_id: Id, delete_on: Annotated[date | None, Form()] = None) -> Response:
    management.set_retention(store, dataset_id, delete_on)
    return build_redirect(f"/datasets/{dataset_id}#retention")


@router.post("/datasets/{dataset_id}/imports/{import_id}/delete")
def delete_import(store: Storage, dataset_id: Id, import_id: Id) -> Response:
    revisions.delete_import(store, dataset_id, import_id)
    return build_redirect(f"/datasets/{dataset_id}#files")


@router.post("/datasets/{dataset_id}/delete")
def delete_dataset(store: Storage, dataset_id: Id) -> Response:
    management.delete_dataset(store, dataset_id)
    return build_redirect("/")
