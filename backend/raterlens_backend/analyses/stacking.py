"""Hierarchical stacking as a job of a finished analysis. Its result is stored until the analysis is deleted."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from raterlens.analysis import Outcome
from raterlens.comparison import HierarchicalStacking
from raterlens.errors import FitError, ToolchainError
from raterlens.inference import ProgressCallback
from raterlens.language import _
from raterlens.presentation import fit_labelled_stacking, translate_stacking
from raterlens.results import select_stacking_covariates
from raterlens_backend.analyses.lifecycle import open_results
from raterlens_backend.errors import ConflictError
from raterlens_backend.jobs.broker import LONG_QUEUE, SHORT_QUEUE
from raterlens_backend.jobs.heartbeats import WorkerStatus, get_worker_status
from raterlens_backend.jobs.queue import JobQueue, require_current_attempt
from raterlens_backend.storage.store import Store, find_row, lock_row
from raterlens_backend.storage.tables import UNFINISHED_STATES, Analysis, AnalysisState, Dataset, Job, Stacking

STACKING_JOB = "hierarchical-stacking"
MAX_SHORT_UNIT_COUNT = 5000  # with more units, the job would delay the short queue's convergence checks
POLL_INTERVAL_SECONDS = 0.25


@dataclass(frozen=True)
class StackingView:
    state: AnalysisState
    error: str | None = None
    workers: WorkerStatus | None = None  # while it is unfinished
    result: HierarchicalStacking | None = None

    @property
    def is_unfinished(self) -> bool:
        return self.state in UNFINISHED_STATES


@dataclass(frozen=True)
class QueuedStacking:
    analysis_id: str
    dataset_name: str
    scale: str | None
    covariates: list[str]
    is_running: bool


def list_queued_stackings(store: Store) -> list[QueuedStacking]:
    """Return the stackings whose jobs are queued or running, oldest first."""
    query = (
        select(Analysis.id, Dataset.name, Analysis.scale, Stacking.covariates, Job.state)
        .select_from(Stacking)
        .join(Stacking.job)
        .join(Analysis, Analysis.id == Stacking.analysis_id)
        .join(Analysis.dataset)
        .where(Job.state.in_(UNFINISHED_STATES))
        .order_by(Job.created_at)
    )
    with store.transaction() as session:
        return [
            QueuedStacking(analysis_id, dataset_name, scale, json.loads(covariates), state == "running")
            for analysis_id, dataset_name, scale, covariates, state in session.execute(query)
        ]


def start_stacking(queue: JobQueue, analysis_id: str, covariates: Sequence[str], restart: bool = True) -> StackingView:
    """Queue the stacking by `covariates` unless it exists; with `restart`, also if it has failed or was cancelled.

    Raise InputError if the analysis cannot be stacked by `covariates`.
    """
    store, jobs = queue.store, []
    unit_count = len(select_stacking_covariates(open_results(store, analysis_id), covariates)[0].values)

    def needs_job(stacking: Stacking | None) -> bool:
        return stacking is None or (restart and not stacking.result and stacking.job.state not in UNFINISHED_STATES)

    with store.transaction() as session:
        is_needed = needs_job(_find_stacking(session, analysis_id, covariates))
    if is_needed:  # checked twice, so that a polling page takes no lock
        with store.transaction() as session:
            lock_row(session, Analysis, analysis_id)
            find_row(session, Analysis, analysis_id)
            if needs_job(_find_stacking(session, analysis_id, covariates)):
                fields = {"analysis_id": analysis_id, "covariates": _encode_covariates(covariates)}
                session.execute(delete(Stacking).filter_by(**fields))
                queue_name = SHORT_QUEUE if unit_count <= MAX_SHORT_UNIT_COUNT else LONG_QUEUE
                jobs.append(Job(key=STACKING_JOB, step={}, queue=queue_name))
                session.add(Stacking(**fields, job=jobs[0]))
        queue.broker.send_jobs(jobs)
    return get_stacking(store, analysis_id, covariates)


def get_stacking(store: Store, analysis_id: str, covariates: Sequence[str]) -> StackingView:
    """Return the state of a stacking that was started. One that was deleted with its analysis counts as cancelled."""
    with store.transaction() as session:
        stacking = _find_stacking(session, analysis_id, covariates)
    if stacking is None:
        return StackingView("cancelled")
    if stacking.result:
        return StackingView("finished", result=translate_stacking(HierarchicalStacking.model_validate(stacking.result)))
    job = stacking.job
    if job.state == "done":
        error = Outcome.model_validate(job.outcome).error
        return StackingView("failed", error=error and _(error))
    return StackingView(
        job.state, workers=get_worker_status(store, [job.queue]) if job.state in UNFINISHED_STATES else None
    )


def await_stacking(
    queue: JobQueue, analysis_id: str, covariates: Sequence[str], timeout: float, absence_timeout: float = 0
) -> StackingView:
    """Start the stacking, and wait for its end for `timeout` seconds, or `absence_timeout` if no worker is running.

    The job outlasts the wait.
    """
    stacking, start_time = start_stacking(queue, analysis_id, covariates), time.monotonic()
    while stacking.is_unfinished:
        if time.monotonic() - start_time >= (absence_timeout if stacking.workers == "absent" else timeout):
            break
        time.sleep(POLL_INTERVAL_SECONDS)
        stacking = get_stacking(queue.store, analysis_id, covariates)
    return stacking


def cancel_stacking(store: Store, analysis_id: str, covariates: Sequence[str]) -> None:
    with store.transaction() as session:
        lock_row(session, Analysis, analysis_id)
        find_row(session, Analysis, analysis_id)
        stacking = _find_stacking(session, analysis_id, covariates)
        if stacking is None or stacking.result or stacking.job.state not in UNFINISHED_STATES:
            raise ConflictError(_("There is nothing to cancel, because these weights are not being computed."))
        stacking.job.state = "cancelled"


def run_stacking_job(store: Store, job: Job, _on_progress: ProgressCallback) -> None:
    with store.transaction() as session:
        require_current_attempt(session, job)
        stacking = session.get_one(Stacking, job.stacking_id)
    if stacking.result:
        return
    temporary_directory = store.directory.get_temporary_path(job)
    temporary_directory.mkdir()
    results = open_results(store, stacking.analysis_id)
    try:
        result = fit_labelled_stacking(results, json.loads(stacking.covariates), temporary_directory)
    except (FitError, ToolchainError) as error:
        raise ConflictError(str(error)) from error
    with store.transaction() as session:
        lock_row(session, Analysis, stacking.analysis_id)
        require_current_attempt(session, job)
        session.get_one(Stacking, stacking.id).result = result.model_dump(mode="json")


def _find_stacking(session: Session, analysis_id: str, covariates: Sequence[str]) -> Stacking | None:
    """Load the stacking and its job, in one query so that their states are consistent."""
    return session.scalar(
        select(Stacking).filter_by(analysis_id=analysis_id, covariates=_encode_covariates(covariates))
    )


def _encode_covariates(covariates: Sequence[str]) -> str:
    return json.dumps(sorted(set(covariates)), ensure_ascii=False)
