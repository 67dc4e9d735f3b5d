"""API routes for the job queue."""

from fastapi import APIRouter
from pydantic import BaseModel

from raterlens_backend.analyses import activity
from raterlens_backend.analyses.activity import QueueView, StepView
from raterlens_backend.analyses.lifecycle import AnalysisView
from raterlens_backend.web.dependencies import Id, Queue, Storage

router = APIRouter()


class StepList(BaseModel):
    steps: list[StepView]


@router.get("/jobs")
def get_queue(store: Storage) -> QueueView:
    """Return the running, queued and recently ended analyses."""
    return activity.get_queue_view(store)


@router.get("/analyses/{analysis_id}/steps")
def get_steps(store: Storage, analysis_id: Id) -> StepList:
    """Return the steps of an analysis, with the progress of each chain."""
    return StepList(steps=activity.list_steps(store, analysis_id))


@router.post("/analyses/{analysis_id}/again", name="run_again", status_code=202)
def rerun_analysis(queue: Queue, analysis_id: Id) -> AnalysisView:
    """Start a new analysis with the same options on the data set's current ratings."""
    return activity.rerun_analysis(queue, analysis_id)
