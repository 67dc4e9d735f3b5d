"""The Celery worker process."""

import gc
import logging
import os
import warnings
from collections.abc import Sequence
from typing import Any

from celery import bootsteps, signals
from celery.exceptions import SecurityWarning
from sqlalchemy.exc import OperationalError

from raterlens.analysis import ENGINES, load_evaluation_kernels, load_kernels
from raterlens_backend.errors import DiskFullError
from raterlens_backend.jobs import heartbeats
from raterlens_backend.jobs.broker import ANALYSIS_QUEUES, EVALUATION_QUEUE, TASK_NAME
from raterlens_backend.jobs.capacity import get_worker_memory
from raterlens_backend.jobs.orphan_cleanup import remove_orphaned_attempts
from raterlens_backend.jobs.queue import JobQueue
from raterlens_worker.standalone_jobs import preload_translations
from raterlens_worker.tasks import run_job

log = logging.getLogger(__name__)


def run_worker(queue: JobQueue, queue_names: Sequence[str], concurrency: int) -> int:
    """Process jobs from `queue_names` until shutdown, and return the exit status."""
    warnings.simplefilter("ignore", SecurityWarning)  # it recommends an option that this command does not have
    if os.geteuid() == 0:
        log.warning("This worker runs as root. Give Raterlens a user of its own.")
    with heartbeats.send_startup_heartbeats(queue.store, queue_names):
        if set(queue_names) & set(ANALYSIS_QUEUES):
            for engine in ENGINES.values():
                engine.prepare()
            load_kernels()
        elif EVALUATION_QUEUE in queue_names:
            load_evaluation_kernels()  # at a first start, the analyses' kernels would delay the first scores
    preload_translations()
    gc.freeze()  # otherwise each full collection in a job traverses the objects of all imported modules

    def run_task(job_id: str) -> None:
        run_job(queue, job_id)

    def send_heartbeat() -> None:
        try:
            heartbeats.send_heartbeat(queue.store, "working", get_worker_memory(queue.store.settings), queue_names)
            (queue.store.directory.temporary / "alive").touch()  # for a container's health check
            remove_orphaned_attempts(queue.store)
        except (OperationalError, DiskFullError) as error:  # raised in `start`, it would end the worker
            log.warning("The worker's heartbeat could not be stored (%s).", error)

    class HeartbeatStep(bootsteps.StartStopStep):  # type: ignore[misc]
        """A consumer step, which runs only while Redis is connected, so a disconnected worker counts as absent."""

        def start(self, consumer: Any) -> None:
            send_heartbeat()
            self.timer = consumer.timer.call_repeatedly(heartbeats.HEARTBEAT_INTERVAL_SECONDS, send_heartbeat)

        def stop(self, consumer: Any) -> None:
            self.timer.cancel()

    # With a receiver, Celery does not reconfigure logging.
    signals.setup_logging.connect(lambda **_arguments: None, weak=False)
    celery = queue.broker.celery
    celery.task(name=TASK_NAME)(run_task)
    celery.steps["consumer"].add(HeartbeatStep)
    worker = celery.Worker(
        hostname=heartbeats.get_process_name(),
        queues=list(queue_names),
        concurrency=concurrency,
        quiet=True,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )
    worker.start()
    return int(worker.exitcode or 0)
