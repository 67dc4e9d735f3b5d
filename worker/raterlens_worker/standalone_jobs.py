"""The handlers of the jobs that belong to no analysis."""

import time
from collections.abc import Callable
from contextlib import suppress

from raterlens.analysis import Outcome
from raterlens.inference import ProgressCallback
from raterlens.language import LocalizedText, gettext
from raterlens_backend.analyses.stacking import STACKING_JOB, run_stacking_job
from raterlens_backend.batches.listing import IMPORT_JOB, REVIEW_JOB
from raterlens_backend.batches.processing import run_batch_job
from raterlens_backend.errors import ConflictError
from raterlens_backend.evaluations.prediction_checks import PREDICTION_JOB, run_prediction_job
from raterlens_backend.evaluations.preparation import run_preparation_job
from raterlens_backend.jobs.queue import PREPARATION_JOB, StaleAttemptError
from raterlens_backend.publications.pdf_exports import EXPORT_JOB, run_export_job
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Job

# The worker's own process must never render a PDF: Typst's thread pool deadlocks in a forked child.
# By `Job.key`. An exception fails the attempt. Only the message of a ConflictError, such as a full disk, is shown.
HANDLERS: dict[str, Callable[[Store, Job, ProgressCallback], None]] = {
    REVIEW_JOB: run_batch_job,
    IMPORT_JOB: run_batch_job,
    PREPARATION_JOB: run_preparation_job,
    PREDICTION_JOB: run_prediction_job,
    EXPORT_JOB: run_export_job,
    STACKING_JOB: run_stacking_job,
}


def preload_translations() -> None:
    """Load the translations, which each forked job would otherwise load again."""
    LocalizedText.from_callable(lambda: gettext(""))


def run_standalone_job(store: Store, job: Job, on_progress: ProgressCallback) -> Outcome:
    start = time.process_time()
    try:
        with suppress(StaleAttemptError):  # the queue ignores the outcome of such an attempt
            HANDLERS[job.key](store, job, on_progress)
    except ConflictError as error:
        return Outcome(error=str(error))
    return Outcome(cpu_seconds=time.process_time() - start)
