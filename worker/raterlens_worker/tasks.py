"""The Celery task that claims a job, runs it and commits its result."""

import logging
from functools import partial

from sqlalchemy.exc import SQLAlchemyError

from raterlens.analysis import Outcome
from raterlens.inference import ProgressCallback
from raterlens_backend.jobs.queue import CRASH_OUTCOME, JobQueue
from raterlens_backend.storage.data_directory import remove_tree
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Job
from raterlens_worker.attempt import run_attempt
from raterlens_worker.isolation import Computation, run_in_subprocess
from raterlens_worker.standalone_jobs import run_standalone_job

log = logging.getLogger(__name__)


def run_job(queue: JobQueue, job_id: str) -> None:
    claimed = queue.claim_job(job_id)
    if claimed is None:
        return
    (job, workspace), store = claimed, queue.store
    fields = {"analysis": job.analysis_id, "step": job.key, "attempt": job.attempt}
    try:
        computation: Computation = (
            partial(run_attempt, store, job, workspace) if workspace else partial(run_standalone_job, store, job)
        )
        computation = partial(_compute_with_log_filter, store, job, computation)
        outcome = (
            run_in_subprocess(computation, partial(queue.renew_lease, job), store.settings.lease_seconds)
            or CRASH_OUTCOME
        )
        # Neither call changes a job that has been cancelled or reassigned.
        if outcome.error:
            # A killed CmdStan is indistinguishable from other failures, and retrying those is cheap.
            queue.fail_attempt(job, failure=outcome)
            log.info("An attempt ended without a result.", extra=fields)
        else:
            queue.finish_job(job, outcome)
            log.info("An attempt succeeded.", extra=fields | {"cpu_seconds": round(outcome.cpu_seconds, 2)})
    except SystemExit:
        queue.release_job(job)
        raise
    finally:
        remove_tree(store.directory.get_temporary_path(job))
        remove_tree(store.directory.get_attempt_path(job))


def _compute_with_log_filter(store: Store, job: Job, compute: Computation, on_progress: ProgressCallback) -> Outcome:
    """Run `compute` in the attempt's own process, and log its exceptions only while the attempt is current.

    After a cancel or a deletion, the attempt's files can be removed before its process is killed.
    """
    for handler in logging.getLogger().handlers:
        handler.addFilter(lambda record: not (record.exc_info and _is_attempt_stale(store, job)))
    return compute(on_progress)


def _is_attempt_stale(store: Store, job: Job) -> bool:
    try:
        with store.transaction() as session:
            stored = session.get(Job, job.id)
    except SQLAlchemyError:
        return False
    return stored is None or (stored.state, stored.attempt) != ("running", job.attempt)
