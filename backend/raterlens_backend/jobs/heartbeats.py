"""Heartbeats, which show whether a worker is available."""

import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Literal, get_args

from sqlalchemy import delete, select
from sqlalchemy.exc import SQLAlchemyError

from raterlens.inference import is_program_compiled, is_toolchain_installed
from raterlens_backend.errors import DiskFullError
from raterlens_backend.jobs.broker import ANALYSIS_QUEUES
from raterlens_backend.periodic_tasks import run_periodic_tasks
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Heartbeat, WorkerActivity, get_utc_now

HEARTBEAT_INTERVAL_SECONDS = 3
HEARTBEAT_LIFETIME_SECONDS = 5 * HEARTBEAT_INTERVAL_SECONDS
WorkerStatus = Literal["working", "installing", "compiling", "starting", "absent"]  # by precedence


def get_process_name() -> str:
    return f"{os.getpid()}@{socket.gethostname()}"


def send_heartbeat(
    store: Store,
    activity: WorkerActivity,
    memory_bytes: int | None = None,
    queue_names: Sequence[str] | None = None,
    lifetime_seconds: float = HEARTBEAT_LIFETIME_SECONDS,
) -> None:
    """Record this process's `activity` for `queue_names`, or for all queues if that is None."""
    name = " ".join([get_process_name(), *(queue_names or ())])
    with store.transaction() as session:
        session.execute(delete(Heartbeat).where((Heartbeat.name == name) | (Heartbeat.expires_at < get_utc_now())))
        expires_at = get_utc_now() + timedelta(seconds=lifetime_seconds)
        heartbeat = Heartbeat(name=name, activity=activity, memory_bytes=memory_bytes, expires_at=expires_at)
        heartbeat.queue_names = None if queue_names is None else list(queue_names)
        session.add(heartbeat)


@contextmanager
def send_startup_heartbeats(store: Store, queue_names: Sequence[str]) -> Iterator[None]:
    """Report what the workers of `queue_names` wait for: periodically, and once more when the block ends."""

    def send_activity() -> None:
        send_heartbeat(store, _get_startup_activity(queue_names), None, queue_names)

    with run_periodic_tasks(HEARTBEAT_INTERVAL_SECONDS, send_activity):
        yield
    with suppress(SQLAlchemyError, DiskFullError):  # a lost heartbeat must not end the caller
        send_activity()


def _get_startup_activity(queue_names: Sequence[str]) -> WorkerActivity:
    if set(queue_names).isdisjoint(ANALYSIS_QUEUES) or is_program_compiled():
        return "starting"
    return "compiling" if is_toolchain_installed() else "installing"


def list_heartbeats(store: Store, queue_names: Sequence[str] = ANALYSIS_QUEUES) -> list[Heartbeat]:
    """Return the unexpired heartbeats of the processes that serve at least one of `queue_names`."""
    with store.transaction() as session:
        heartbeats = session.scalars(select(Heartbeat).where(Heartbeat.expires_at > get_utc_now()))
        return [each for each in heartbeats if each.queue_names is None or set(each.queue_names) & set(queue_names)]


def get_worker_status(store: Store, queue_names: Sequence[str] = ANALYSIS_QUEUES) -> WorkerStatus:
    activities = {heartbeat.activity for heartbeat in list_heartbeats(store, queue_names)}
    statuses: tuple[WorkerStatus, ...] = get_args(WorkerStatus)
    return next((status for status in statuses if status in activities), "absent")
