"""The check of how well earlier terms predict an evaluated term's course means, as a job of its evaluation."""

from pydantic import BaseModel
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from raterlens.analysis import PREDICTION_STEP, Outcome, run_step
from raterlens.evaluation import PredictionCheck, read_prediction_check
from raterlens.inference import ProgressCallback
from raterlens.language import _
from raterlens_backend.errors import ConflictError
from raterlens_backend.evaluations.results import open_evaluation_results, open_evaluation_workspace
from raterlens_backend.jobs.broker import EVALUATION_QUEUE, LONG_QUEUE
from raterlens_backend.jobs.heartbeats import WorkerStatus, get_worker_status
from raterlens_backend.jobs.queue import JobQueue, require_current_attempt
from raterlens_backend.storage.store import Store, find_row, lock_row
from raterlens_backend.storage.tables import UNFINISHED_STATES, AnalysisState, Evaluation, Job

PREDICTION_JOB = "prediction-check"


class PredictionCheckView(BaseModel):
    state: AnalysisState | None  # None until it is first started
    fraction: float = 0.0
    error: str | None = None
    workers: WorkerStatus | None = None  # while it is unfinished
    result: PredictionCheck | None = None

    @property
    def is_unfinished(self) -> bool:
        return self.state in UNFINISHED_STATES


def start_prediction_check(queue: JobQueue, evaluation_id: str) -> PredictionCheckView:
    """Queue the check of a finished evaluation, unless it is unfinished or has a result."""
    store = queue.store
    uses_stan = any(scale.engine == "stan" for scale in open_evaluation_results(store, evaluation_id).summary.scales)
    with store.transaction() as session:
        lock_row(session, Evaluation, evaluation_id)
        evaluation, earlier = find_row(session, Evaluation, evaluation_id), _find_job(session, evaluation_id)
        jobs = []
        if not (evaluation.prediction_check or (earlier and earlier.state in UNFINISHED_STATES)):
            session.execute(delete(Job).filter_by(evaluation_id=evaluation_id, key=PREDICTION_JOB))
            queue_name = LONG_QUEUE if uses_stan else EVALUATION_QUEUE
            jobs.append(Job(evaluation_id=evaluation_id, key=PREDICTION_JOB, step={}, queue=queue_name))
            session.add_all(jobs)
    queue.broker.send_jobs(jobs)
    return get_prediction_check(store, evaluation_id)


def cancel_prediction_check(store: Store, evaluation_id: str) -> PredictionCheckView:
    with store.transaction() as session:
        lock_row(session, Evaluation, evaluation_id)
        evaluation, job = find_row(session, Evaluation, evaluation_id), _find_job(session, evaluation_id)
        if evaluation.prediction_check or not job or job.state not in UNFINISHED_STATES:
            raise ConflictError(_("There is nothing to cancel, because no prediction check is running."))
        job.state = "cancelled"
    return get_prediction_check(store, evaluation_id)


def get_prediction_check(store: Store, evaluation_id: str) -> PredictionCheckView:
    with store.transaction() as session:
        # In this order, because a job ends after it has stored its result.
        job, evaluation = _find_job(session, evaluation_id), find_row(session, Evaluation, evaluation_id)
    if evaluation.prediction_check:
        result = PredictionCheck.model_validate(evaluation.prediction_check)
        return PredictionCheckView(state="finished", fraction=1.0, result=result)
    if job is None:
        return PredictionCheckView(state=None)
    if job.state == "done":
        error = Outcome.model_validate(job.outcome).error
        return PredictionCheckView(state="failed", error=error and _(error))
    workers = get_worker_status(store, [job.queue]) if job.state in UNFINISHED_STATES else None
    return PredictionCheckView(state=job.state, fraction=job.fraction, workers=workers)


def run_prediction_job(store: Store, job: Job, on_progress: ProgressCallback) -> None:
    evaluation_id, output_directory = str(job.evaluation_id), store.directory.get_temporary_path(job)
    output_directory.mkdir()
    outcome = run_step(open_evaluation_workspace(store, evaluation_id), PREDICTION_STEP, output_directory, on_progress)
    if outcome.error:
        raise ConflictError(outcome.error)
    result = read_prediction_check(output_directory).model_dump(mode="json")
    with store.transaction() as session:
        lock_row(session, Evaluation, evaluation_id)
        require_current_attempt(session, job)
        session.get_one(Evaluation, evaluation_id).prediction_check = result


def _find_job(session: Session, evaluation_id: str) -> Job | None:
    return session.scalar(select(Job).filter_by(evaluation_id=evaluation_id, key=PREDICTION_JOB))
