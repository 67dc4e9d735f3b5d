"""Periodic maintenance tasks. Several servers may run them concurrently."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial

from raterlens_backend.datasets.erasure import erase_deleted_data
from raterlens_backend.datasets.management import delete_expired_datasets
from raterlens_backend.datasets.uploads import remove_expired_uploads
from raterlens_backend.jobs.evaluation_jobs import delete_superseded_evaluations, start_waiting_evaluation
from raterlens_backend.jobs.orphan_cleanup import remove_orphaned_attempts, remove_step_files
from raterlens_backend.jobs.queue import JobQueue
from raterlens_backend.periodic_tasks import run_periodic_tasks
from raterlens_backend.publications.notices import notify_due_stages
from raterlens_backend.publications.preloading import preload_newest_release
from raterlens_backend.retention.expiry import enforce_retention
from raterlens_backend.storage.disk_space import maintain_disk_reserve
from raterlens_backend.storage.exports import delete_expired_exports
from raterlens_backend.storage.temporary_files import remove_stale_temporary_files

SWEEP_SECONDS = 2
MAINTENANCE_TASKS = (
    notify_due_stages,
    maintain_disk_reserve,
    remove_orphaned_attempts,
    remove_step_files,
    delete_superseded_evaluations,
    remove_expired_uploads,
    remove_stale_temporary_files,
    delete_expired_exports,
    delete_expired_datasets,
    enforce_retention,
    erase_deleted_data,
    preload_newest_release,
)


def run_sweeper(queue: JobQueue, *tasks: Callable[[], None]) -> AbstractContextManager[None]:
    """Return a context manager that runs the job queue's tasks, `tasks` and the maintenance tasks periodically."""
    maintenance_tasks = (partial(task, queue.store) for task in MAINTENANCE_TASKS)
    job_tasks = (queue.recover_jobs, partial(start_waiting_evaluation, queue))
    return run_periodic_tasks(SWEEP_SECONDS, *job_tasks, *tasks, *maintenance_tasks)
