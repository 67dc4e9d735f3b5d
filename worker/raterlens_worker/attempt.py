"""One attempt at a job: compute in the worker's temporary directory, then move the files to the data directory."""

import logging
import shutil
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from raterlens.analysis import (
    EvaluationWorkspace,
    Outcome,
    Step,
    Workspace,
    estimate_disk_bytes,
    estimate_peak_bytes,
    run_step,
)
from raterlens.inference import ProgressCallback
from raterlens.language import _
from raterlens_backend.errors import DiskFullError
from raterlens_backend.jobs.capacity import get_worker_memory
from raterlens_backend.storage.data_directory import list_tree_files, sync_file
from raterlens_backend.storage.disk_space import get_free_bytes, guard_disk_space
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Job

INSUFFICIENT_MEMORY_OUTCOME = Outcome(
    error=_("The worker has too little memory for these ratings, so the step was not begun.")
)
INSUFFICIENT_DISK_OUTCOME = Outcome(error=_("The worker's scratch folder has too little free space for these ratings."))

log = logging.getLogger(__name__)


def run_attempt(
    store: Store, job: Job, workspace: Workspace | EvaluationWorkspace, on_progress: ProgressCallback
) -> Outcome:
    """Run the step of `job` and return its outcome. On success, move its files to the attempt's directory.

    The move can be slow, so it is done here, while the parent process renews the lease.
    """
    step, output_directory = Step.model_validate(job.step), store.directory.get_temporary_path(job)
    try:
        with guard_disk_space(store), ExitStack() as stack:
            if step.model:
                posterior = workspace.build_posterior(step.model)
                slot_count = get_worker_memory(store.settings) // estimate_peak_bytes(
                    posterior, step.draws, step.engine
                )
                if not slot_count:
                    return INSUFFICIENT_MEMORY_OUTCOME
                stack.callback(acquire_memory_slot(store.directory.temporary, slot_count, on_progress).release)
                if get_free_bytes(store.directory.temporary) < estimate_disk_bytes(posterior, step.draws, step.engine):
                    return INSUFFICIENT_DISK_OUTCOME
            output_directory.mkdir()
            outcome = run_step(workspace, step, output_directory, on_progress)
        if outcome.error is None:
            _move_outputs(store, output_directory, store.directory.get_attempt_path(job))
    except DiskFullError as error:
        return Outcome(error=str(error))
    except OSError:
        log.exception("The files of step %s could not be read or written.", step.key)
        return Outcome(error=_("The worker could not read or write its files. The log has the details."))
    return outcome


def acquire_memory_slot(directory: Path, slot_count: int, on_progress: ProgressCallback) -> BaseFileLock:
    """Wait for one of `slot_count` file locks, which limit concurrent steps to what fits into memory.

    The lock of a process that dies is released.
    """
    while True:
        # In descending order, so that small steps leave the low indices free; large steps can use only those.
        for index in reversed(range(slot_count)):
            lock = FileLock(directory / f"slot-{index}.lock")
            with suppress(Timeout):
                lock.acquire(blocking=False)
                return lock
        on_progress(0.0)  # otherwise the watchdog would treat the wait as a hang
        time.sleep(1)


def _move_outputs(store: Store, source: Path, destination: Path) -> None:
    """Move `source` to `destination` and sync its files. A partial copy is never read, because it is not committed."""
    with guard_disk_space(store, sum(path.stat().st_size for path in list_tree_files(source))):
        shutil.move(source, destination)
        for path in list_tree_files(destination):
            sync_file(path)
