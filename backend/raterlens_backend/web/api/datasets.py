"""API routes for data sets."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict

from raterlens.data import Design
from raterlens.presentation import ClassicalView
from raterlens_backend import table_pages
from raterlens_backend.analyses import calibrations, example, planning
from raterlens_backend.analyses.calibrations import SavedCalibration
from raterlens_backend.analyses.lifecycle import AnalysisView
from raterlens_backend.analyses.planning import DStudyAnswer, DStudyQuestion
from raterlens_backend.datasets import design, management
from raterlens_backend.datasets.management import DatasetView
from raterlens_backend.imports import records, revisions
from raterlens_backend.imports.records import OfferingView
from raterlens_backend.pagination import Listing, paginate_items
from raterlens_backend.table_pages import TablePage, TablePaging
from raterlens_backend.web.dependencies import Id, PagingQuery, Queue, ScaleListQuery, Storage

router = APIRouter()


class ScaleQuery(TablePaging):
    scale: str | None = None


class Retention(BaseModel):
    model_config = ConfigDict(extra="forbid")

    delete_on: date | None


@router.get("/datasets")
def list_datasets(store: Storage, paging: PagingQuery) -> Listing[DatasetView]:
    """List the data sets, newest first."""
    return paginate_items(management.list_datasets(store), paging)


@router.get("/datasets/{dataset_id}")
def get_dataset(store: Storage, dataset_id: Id) -> DatasetView:
    """Return the counts, the design check of each scale, and the import report of each file."""
    return management.get_dataset(store, dataset_id)


@router.get("/datasets/{dataset_id}/targets")
def list_raw_means(store: Storage, dataset_id: Id, query: Annotated[ScaleQuery, Query()]) -> TablePage:
    """List the targets' raw means. `raters` is null where there are no rater ids."""
    dataset = management.get_dataset(store, dataset_id)
    return table_pages.paginate_table(
        design.build_raw_mean_table(store, dataset, dataset.get_scale(query.scale)), "target", query
    )


@router.get("/datasets/{dataset_id}/design")
def check_design(
    store: Storage, dataset_id: Id, scale: str | None = None, terms: Annotated[list[str] | None, Query()] = None
) -> Design:
    """Check the design for the GT-IRT effects named in `terms`. The notes give the reason for each excluded effect."""
    dataset = management.get_dataset(store, dataset_id)
    return design.check_scale_design(store, dataset, dataset.get_scale(scale), terms)


@router.get("/datasets/{dataset_id}/classical", name="get_classical")
def get_classical_analysis(store: Storage, dataset_id: Id, scale: str | None = None) -> ClassicalView | None:
    """Return classical G-theory and ICCs of the raw answers; null if the design confounds targets with error."""
    dataset = management.get_dataset(store, dataset_id)
    analysis = design.get_classical_analysis(store, dataset, dataset.get_scale(scale))
    return ClassicalView.model_validate(analysis, from_attributes=True) if analysis else None


@router.post("/datasets/{dataset_id}/classical/dstudy", name="ask_classical_dstudy")
def run_classical_dstudy(
    store: Storage, dataset_id: Id, question: DStudyQuestion, scale: str | None = None
) -> DStudyAnswer:
    """Run a D-study of the raw means. It uses point estimates, so its intervals have zero width."""
    dataset = management.get_dataset(store, dataset_id)
    selected_scale = dataset.get_scale(scale)
    study = design.get_classical_dstudy(store, dataset, selected_scale)
    return planning.answer_dstudy_question(study, question, dataset.get_words(selected_scale), dataset.named_raters)


@router.get("/datasets/{dataset_id}/calibrations")
def list_calibrations(
    store: Storage, dataset_id: Id, query: Annotated[ScaleListQuery, Query()]
) -> Listing[SavedCalibration]:
    """List the calibrations of converged analyses, of any data set, that include all items of this scale."""
    scale = management.get_dataset(store, dataset_id).get_scale(query.scale)
    return paginate_items(calibrations.list_saved_calibrations(store, scale), query)


@router.get("/datasets/{dataset_id}/imports/{import_id}/offerings")
def list_offerings(store: Storage, dataset_id: Id, import_id: Id, paging: PagingQuery) -> Listing[OfferingView]:
    """List the teachers, courses and terms for which the data set has ratings from this file."""
    management.get_dataset(store, dataset_id).get_file(import_id)
    return records.list_offerings(store, import_id, paging)


@router.delete("/datasets/{dataset_id}/imports/{import_id}", status_code=204)
def delete_import(store: Storage, dataset_id: Id, import_id: Id) -> None:
    """Delete one file's ratings and its uploaded file. Earlier analyses remain, and are marked as outdated."""
    revisions.delete_import(store, dataset_id, import_id)


@router.put("/datasets/{dataset_id}/retention")
def set_retention(store: Storage, dataset_id: Id, retention: Retention) -> DatasetView:
    """Set the date on which the data set is deleted, at 00:00 UTC. With null it is never deleted."""
    return management.set_retention(store, dataset_id, retention.delete_on)


@router.delete("/datasets/{dataset_id}", status_code=204)
def delete_dataset(store: Storage, dataset_id: Id) -> None:
    """Delete the data set with its uploaded files, ratings, analyses and results."""
    management.delete_dataset(store, dataset_id)


@router.post("/example", status_code=202)
def run_example(queue: Queue) -> AnalysisView:
    """Create a simulated data set and start its analysis."""
    return example.run_example(queue)
