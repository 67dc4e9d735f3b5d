"""The state transitions of jobs.

Every transaction that ends a step first locks its run, so that two steps which end concurrently see each
other's outcome when the next steps are scheduled.

A standalone job commits its own result, in a transaction that calls `require_current_attempt`. Its process may die
between that commit and the job's end, so a second attempt must be a no-op. Its owner reads the state from the job's
row, and cancels it by setting that state or by deleting the row.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, delete, func, select, text, update
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from raterlens.analysis import (
    REPORT_STEP,
    EvaluationWorkspace,
    Outcome,
    Progress,
    Step,
    Workspace,
    compute_progress,
    list_next_steps,
    parse_options,
)
from raterlens.language import _
from raterlens_backend.jobs.broker import EVALUATION_QUEUE, LONG_QUEUE, SHORT_QUEUE, Broker
from raterlens_backend.jobs.heartbeats import get_process_name
from raterlens_backend.jobs.orphan_cleanup import remove_step_files
from raterlens_backend.storage.data_directory import remove_tree
from raterlens_backend.storage.store import Store, lock_row
from raterlens_backend.storage.tables import UNFINISHED_STATES, Job, Run, get_utc_now

MAX_FAILED_ATTEMPTS = 3
LOCK_TIMEOUT_CODES = ("SQLITE_BUSY", "55P03")  # the second is PostgreSQL's lock_not_available
PREPARATION_JOB = "prepare-evaluation"  # the standalone job that creates an evaluation's workspace and first steps
# Stored in English, which is also the message id for translation.
CRASH_OUTCOME = Outcome(error=_("Its process died three times. The machine may have too little memory."))


class StaleAttemptError(RuntimeError):
    """The job was cancelled, deleted or reassigned while this attempt was running."""


class JobQueue:
    def __init__(self, store: Store, broker: Broker) -> None:
        self.store = store
        self.broker = broker

    def claim_job(self, job_id: str) -> tuple[Job, Workspace | EvaluationWorkspace | None] | None:
        """Begin a new attempt, and return the job with the workspace of its run if it is a step.

        Return None if the job is not queued or has been deleted.
        """
        with self._begin_transaction() as session:
            queued = session.get(Job, job_id)
            if run_id := queued and _get_run_id(queued):
                lock_row(session, Run, run_id)
            statement = update(Job).where(Job.id == job_id, Job.state == "queued").returning(Job)
            statement = statement.values(
                state="running", attempt=Job.attempt + 1, lease_until=self._compute_lease_expiry()
            )
            job = session.scalar(statement.values(worker=get_process_name()).execution_options(populate_existing=True))
            if job is None:
                return None
            if not run_id:
                return job, None
            run = session.get_one(Run, run_id)
            run.state, run.started_at = "running", run.started_at or get_utc_now()
            workspace_type = Workspace if run.kind == "analysis" else EvaluationWorkspace
            return job, workspace_type(self.store.directory.get_analysis_path(run)) if job.analysis_id else None

    def renew_lease(self, job: Job, fraction: float) -> bool:
        """Extend the lease and store `fraction`; return False if the job was cancelled, deleted or reassigned.

        If the job's row is locked, return True without a renewal. The job itself may hold the lock for a long import,
        and nobody can reassign it meanwhile.
        """
        try:
            with self._begin_transaction() as session:
                setting = "PRAGMA busy_timeout" if self.store.is_sqlite else "SET LOCAL lock_timeout"
                session.execute(text(f"{setting} = {int(1000 * self.store.settings.lease_seconds / 4)}"))
                return _update_job(session, job, fraction=fraction, lease_until=self._compute_lease_expiry())
        except OperationalError as error:
            if (
                getattr(error.orig, "sqlite_errorname" if self.store.is_sqlite else "sqlstate", "")
                in LOCK_TIMEOUT_CODES
            ):
                return True
            raise

    def release_job(self, job: Job) -> None:
        """Requeue the job on a worker's graceful shutdown, without counting a failed attempt."""
        with self._begin_transaction() as session:
            _update_job(session, job, state="queued", fraction=0.0)

    def fail_attempt(self, job: Job, *conditions: ColumnElement[bool], failure: Outcome = CRASH_OUTCOME) -> None:
        """Requeue `job`, or finish it with `failure` if MAX_FAILED_ATTEMPTS attempts have now failed.

        Nothing changes unless this attempt is current and `conditions` hold.
        """
        if job.losses + 1 >= MAX_FAILED_ATTEMPTS:
            self.finish_job(job, failure, *conditions)
            return
        with self._begin_transaction() as session:
            is_requeued = _update_job(session, job, *conditions, state="queued", fraction=0.0, losses=Job.losses + 1)
        if is_requeued:
            self.broker.send_jobs([job])

    def finish_job(self, job: Job, outcome: Outcome, *conditions: ColumnElement[bool]) -> None:
        """Finish the job if this attempt is current and `conditions` hold.

        Store `outcome`. For a step, also publish the attempt's files unless it failed, and schedule the next jobs.
        A failed preparation fails its evaluation.
        """
        with self._begin_transaction() as session:
            if run_id := _get_run_id(job):
                lock_row(session, Run, run_id)
            if not _update_job(session, job, *conditions, state="done", outcome=outcome.model_dump(mode="json")):
                return
            run = session.get_one(Run, run_id) if run_id else None
            if run and job.analysis_id:
                if outcome.error is None:
                    self._publish_files(job, run)
                planned = schedule_jobs(session, run)
            else:
                planned = _list_new_jobs(session, job.created_at)  # its handler has no broker
                if run and outcome.error and not (run.is_prepared or run.ended_at):
                    mark_run_failed(run, outcome.error)
        self.broker.send_jobs(planned)
        if run and run.ended_at:
            remove_step_files(self.store)

    def send_new_jobs(self, since: datetime) -> None:
        """Send the jobs of evaluations that code without a broker, such as an import, has queued after `since`."""
        with self._begin_transaction() as session:
            jobs = _list_new_jobs(session, since)
        if jobs:
            self.broker.send_jobs(jobs)

    def recover_jobs(self) -> None:
        """Requeue the jobs whose lease has expired, and resend the ids that Redis may have lost."""
        expired = Job.lease_until < get_utc_now()
        for job in self._list_jobs(Job.state == "running", expired):
            self.fail_attempt(job, expired)
        if queued_jobs := self._list_jobs(Job.state == "queued"):
            self.broker.send_jobs(queued_jobs, only_to_empty_queues=True)

    @contextmanager
    def _begin_transaction(self) -> Iterator[Session]:
        with self.store.transaction() as session:
            if not self.store.is_sqlite:
                # A worker that hangs or disconnects here must not hold its locks for longer than its lease.
                timeout = f"{self.store.settings.lease_seconds}s"
                session.execute(select(func.set_config("idle_in_transaction_session_timeout", timeout, True)))
            yield session

    def _publish_files(self, job: Job, run: Run) -> None:
        destination = Workspace(self.store.directory.get_analysis_path(run)).get_step_directory(
            Step.model_validate(job.step)
        )
        remove_tree(destination)  # from an attempt that crashed between the rename and the commit
        destination.parent.mkdir(exist_ok=True)
        self.store.directory.get_attempt_path(job).rename(destination)

    def _list_jobs(self, *conditions: ColumnElement[bool]) -> list[Job]:
        with self._begin_transaction() as session:
            return list(session.scalars(select(Job).where(*conditions).order_by(Job.created_at)))

    def _compute_lease_expiry(self) -> datetime:
        return get_utc_now() + timedelta(seconds=self.store.settings.lease_seconds)


def require_current_attempt(session: Session, job: Job) -> None:
    """Lock the row of `job` until the transaction ends, or raise StaleAttemptError if this attempt is not running."""
    if not _update_job(session, job, attempt=Job.attempt):
        raise StaleAttemptError(job.id)


def get_outcomes(run: Run) -> dict[str, Outcome]:
    return {job.key: Outcome.model_validate(job.outcome) for job in run.jobs if job.outcome is not None}


def compute_run_progress(run: Run) -> Progress:
    if not run.is_prepared:
        return Progress(fraction=0.0, models={})
    running = {job.key: job.fraction for job in run.jobs if job.state == "running"}
    return compute_progress(parse_options(run.options), get_outcomes(run), running)


def schedule_jobs(session: Session, run: Run) -> list[Job]:
    """Add and return the jobs of `run` that have become ready, and cancel those that are no longer needed.

    If no step remains, mark the run as finished or failed. The caller must hold the run's lock.
    """
    outcomes = get_outcomes(run)
    steps = list_next_steps(parse_options(run.options), outcomes)
    if not steps:
        run.error = outcomes[REPORT_STEP.key].error
        run.state, run.ended_at = "failed" if run.error else "finished", get_utc_now()
    # After one chain of a model has failed, its other chains are unnecessary.
    _cancel_jobs(session, Job.analysis_id == run.id, Job.key.not_in([step.key for step in steps]))
    existing_keys = {job.key for job in run.jobs}
    planned = [
        Job(key=step.key, step=step.model_dump(mode="json"), queue=_choose_queue(run, step))
        for step in steps
        if step.key not in existing_keys
    ]
    run.jobs.extend(planned)
    session.flush()
    return planned


def mark_run_cancelled(session: Session, run: Run) -> None:
    """Cancel the run and its jobs, which workers detect on lease renewal. The caller holds its lock."""
    run.state, run.ended_at = "cancelled", get_utc_now()
    _cancel_jobs(session, (Job.analysis_id == run.id) | (Job.evaluation_id == run.id))


def mark_run_failed(run: Run, error: str) -> None:
    run.state, run.error, run.ended_at = "failed", error, get_utc_now()


def restart_unfinished_runs(session: Session) -> None:
    """Schedule each unfinished run from its first step, after a restore. Preparations are requeued by their lease."""
    for run in session.scalars(select(Run).where(Run.state.in_(UNFINISHED_STATES), Run.is_prepared)).all():
        session.execute(delete(Job).where(Job.analysis_id == run.id))
        run.state, run.started_at = "queued", None
        schedule_jobs(session, run)


def _choose_queue(run: Run, step: Step) -> str:
    if run.kind == "evaluation" and not (step.model and step.engine == "stan"):
        return EVALUATION_QUEUE
    return SHORT_QUEUE if step.is_short else LONG_QUEUE


def _get_run_id(job: Job) -> str | None:
    """Return the id of the run whose state depends on `job`, or None if there is none."""
    return job.evaluation_id if job.key == PREPARATION_JOB else job.analysis_id


def _list_new_jobs(session: Session, since: datetime) -> list[Job]:
    """Return the unclaimed jobs of evaluations that were created after `since`. Sending one twice is harmless."""
    evaluation_ids = select(Run.id).filter_by(kind="evaluation")
    query = select(Job).filter_by(state="queued", attempt=0).where(Job.created_at > since)
    is_owned = func.coalesce(Job.analysis_id, Job.evaluation_id).in_(evaluation_ids)
    return list(session.scalars(query.where(is_owned).order_by(Job.created_at)))


def _cancel_jobs(session: Session, *conditions: ColumnElement[bool]) -> None:
    session.execute(update(Job).where(Job.state.in_(UNFINISHED_STATES), *conditions).values(state="cancelled"))


def _update_job(session: Session, job: Job, *conditions: ColumnElement[bool], **values: Any) -> bool:
    """Set `values` on the row of `job` if this attempt is running and `conditions` hold; return whether it was set."""
    current = update(Job).where(Job.id == job.id, Job.attempt == job.attempt, Job.state == "running", *conditions)
    return session.scalar(current.values(**values).returning(Job.id)) is not None
