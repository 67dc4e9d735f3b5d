"""Delivery of job ids through Celery. A lost message delays a job by seconds, until the sweeper resends it."""

import logging
from collections.abc import Iterable

from celery import Celery
from kombu.exceptions import OperationalError
from redis import RedisError

from raterlens.models import MODELS
from raterlens_backend.storage.tables import Job

TASK_NAME = "raterlens.run_job"
LONG_QUEUE, SHORT_QUEUE, IMPORT_QUEUE, EVALUATION_QUEUE = "long", "short", "import", "evaluation"
ANALYSIS_QUEUES = (LONG_QUEUE, SHORT_QUEUE)  # their workers need the compiled models
PRIORITY_STEP = 3  # Celery's Redis transport has the priorities 0, 3, 6 and 9, and delivers 0 first
CONNECTION_ERRORS = (OperationalError, RedisError)
FAIL_FAST_OPTIONS = {"max_retries": 0, "socket_timeout": 5, "socket_connect_timeout": 2}

log = logging.getLogger(__name__)


class Broker:
    def __init__(self, redis_url: str) -> None:
        self.celery = Celery("raterlens", broker=redis_url, set_as_current=False)
        self.celery.conf.update(
            task_ignore_result=True,
            task_publish_retry=False,
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            # No effect with early acknowledgement, except that Celery warns unless it is set.
            worker_cancel_long_running_tasks_on_connection_loss=True,
            worker_disable_prefetch=True,
            worker_enable_remote_control=False,
            worker_redirect_stdouts=False,
        )

    def is_reachable(self) -> bool:
        try:
            with self.celery.connection_for_write(transport_options=FAIL_FAST_OPTIONS) as connection:
                return bool(connection.default_channel.client.ping())
        except CONNECTION_ERRORS:
            return False

    def send_jobs(self, jobs: Iterable[Job], only_to_empty_queues: bool = False) -> None:
        """Send the ids of `jobs`, or nothing if Redis is down.

        `only_to_empty_queues` avoids duplicates, since a non-empty queue may still hold these ids.
        """
        try:
            with self.celery.connection_for_write(transport_options=FAIL_FAST_OPTIONS) as connection:
                if only_to_empty_queues:
                    declare_queue = connection.default_channel.queue_declare  # counts the messages of all priorities
                    jobs = [job for job in jobs if not declare_queue(job.queue).message_count]
                for job in jobs:
                    priority = _get_priority(job)
                    self.celery.send_task(
                        TASK_NAME, [job.id], queue=job.queue, priority=priority, connection=connection
                    )
        except CONNECTION_ERRORS as error:
            log.info("Redis is not reachable, so the jobs wait in the database (%s).", error)


def _get_priority(job: Job) -> int:
    """Rank long steps by their model's class count, so that the smaller models' results are available early.

    In order of arrival, all models would advance together and end together.
    """
    model = MODELS.get(job.step.get("model") or "")
    return PRIORITY_STEP * (model.class_count - 1) if model and job.queue == LONG_QUEUE else 0
