"""API routes for evaluations, their settings and their scores."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from raterlens.evaluation import EvaluationSummary
from raterlens_backend.analyses.lifecycle import AnalysisView
from raterlens_backend.directory.names import RecordId
from raterlens_backend.evaluations import configuration, lifecycle, prediction_checks, scale_analyses, score_tables
from raterlens_backend.evaluations.configuration import SettingsView
from raterlens_backend.evaluations.lifecycle import EvaluationView
from raterlens_backend.evaluations.prediction_checks import PredictionCheckView
from raterlens_backend.evaluations.results import open_evaluation_results, read_score_file
from raterlens_backend.evaluations.score_tables import OfferingScoreQuery, TeacherScoreQuery
from raterlens_backend.evaluations.settings import EvaluationSettings
from raterlens_backend.pagination import Listing, paginate_items
from raterlens_backend.table_pages import TablePage
from raterlens_backend.web.dependencies import Id, PagingQuery, Queue, Storage
from raterlens_backend.web.downloads import build_download, declare_file_types

router = APIRouter()


class EvaluationRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    term_id: RecordId | None = Field(None, description="By default the data set's latest term")


@router.get("/datasets/{dataset_id}/evaluation-settings")
def get_evaluation_settings(store: Storage, dataset_id: Id) -> SettingsView:
    """Return the standing settings, with the circumstances and scales that they can name."""
    return configuration.get_settings_view(store, dataset_id)


@router.put("/datasets/{dataset_id}/evaluation-settings")
def change_evaluation_settings(queue: Queue, dataset_id: Id, settings: EvaluationSettings) -> SettingsView:
    """Replace the settings. Other circumstances or another minimum rerun the latest evaluated term."""
    return configuration.change_settings(queue, dataset_id, settings)


@router.post("/datasets/{dataset_id}/evaluations", status_code=202)
def start_evaluation(queue: Queue, dataset_id: Id, body: EvaluationRequest | None = None) -> EvaluationView:
    """Evaluate a term, or evaluate it again. The term's earlier evaluation is deleted when this one has finished."""
    return lifecycle.start_evaluation(queue, dataset_id, body.term_id if body else None)


@router.get("/datasets/{dataset_id}/evaluations")
def list_evaluations(store: Storage, dataset_id: Id, paging: PagingQuery) -> Listing[EvaluationView]:
    """List the data set's evaluations, the latest term first, and within a term the newest first."""
    return paginate_items(lifecycle.list_evaluations(store, dataset_id), paging)


@router.get("/evaluations/{evaluation_id}")
def get_evaluation(store: Storage, evaluation_id: Id) -> EvaluationView:
    """Return the state and progress of an evaluation, and whether it is outdated."""
    return lifecycle.get_evaluation(store, evaluation_id)


@router.post("/evaluations/{evaluation_id}/cancel")
def cancel_evaluation(store: Storage, evaluation_id: Id) -> EvaluationView:
    """Cancel an evaluation, and end its running jobs."""
    return lifecycle.cancel_evaluation(store, evaluation_id)


@router.get("/evaluations/{evaluation_id}/summary")
def get_evaluation_summary(store: Storage, evaluation_id: Id) -> EvaluationSummary:
    """Return the window, the removed circumstances, and each scale's reliability, engine and messages."""
    return open_evaluation_results(store, evaluation_id).summary


@router.get("/evaluations/{evaluation_id}/teachers")
def list_teacher_scores(store: Storage, evaluation_id: Id, query: Annotated[TeacherScoreQuery, Query()]) -> TablePage:
    """List each teacher's scores in the term and in the long run, by name."""
    return score_tables.list_teacher_scores(store, evaluation_id, query)


@router.get("/evaluations/{evaluation_id}/offerings")
def list_offering_scores(store: Storage, evaluation_id: Id, query: Annotated[OfferingScoreQuery, Query()]) -> TablePage:
    """List the scores and comparisons per offering, teacher and scale, by the teacher's name."""
    return score_tables.list_offering_scores(store, evaluation_id, query)


@router.get("/evaluations/{evaluation_id}/files/{score_file}", **declare_file_types(".csv"))
def download_score_file(
    store: Storage, evaluation_id: Id, score_file: Literal["teacher_scores.csv", "course_scores.csv"]
) -> Response:
    """Download a table as `raterlens evaluate` writes it."""
    title = open_evaluation_results(store, evaluation_id).summary.term or "Raterlens"
    return build_download(read_score_file(store, evaluation_id, score_file), title, score_file)


@router.post("/evaluations/{evaluation_id}/analyses", status_code=202)
def open_scale_analysis(queue: Queue, evaluation_id: Id, scale: str) -> AnalysisView:
    """Start a full Stan analysis of `scale` with the evaluation's ratings and settings, or return the existing one."""
    return scale_analyses.open_scale_analysis(queue, evaluation_id, scale)


@router.post("/evaluations/{evaluation_id}/prediction-check", status_code=202)
def start_prediction_check(queue: Queue, evaluation_id: Id) -> PredictionCheckView:
    """Check how well the earlier terms predict this term's course means, or return the existing check."""
    return prediction_checks.start_prediction_check(queue, evaluation_id)


@router.get("/evaluations/{evaluation_id}/prediction-check")
def get_prediction_check(store: Storage, evaluation_id: Id) -> PredictionCheckView:
    """Return the check's state, which is null until it is started, and its result."""
    return prediction_checks.get_prediction_check(store, evaluation_id)


@router.post("/evaluations/{evaluation_id}/prediction-check/cancel")
def cancel_prediction_check(store: Storage, evaluation_id: Id) -> PredictionCheckView:
    """Cancel the prediction check."""
    return prediction_checks.cancel_prediction_check(store, evaluation_id)
