"""Checks that the queue and the workers have capacity for an analysis."""

from pathlib import Path, PurePosixPath

import psutil
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from raterlens.analysis import Workspace, estimate_peak_bytes
from raterlens.errors import InputError
from raterlens.language import _
from raterlens.number_formats import format_number
from raterlens_backend.errors import QueueFullError
from raterlens_backend.jobs.heartbeats import list_heartbeats
from raterlens_backend.settings import Settings
from raterlens_backend.storage.disk_space import MEGABYTE
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import UNFINISHED_STATES, Analysis


def require_queue_capacity(session: Session, settings: Settings) -> None:
    """Raise QueueFullError at the limit on analyses. Evaluations are exempt: a term has at most one unfinished one."""
    unfinished_count = session.scalar(select(func.count(Analysis.id)).where(Analysis.state.in_(UNFINISHED_STATES))) or 0
    if unfinished_count >= settings.max_unfinished_analyses:
        raise QueueFullError(
            _("The queue of analyses is full (limit: {count}). Wait until one ends, or cancel one.").format(
                count=format_number(settings.max_unfinished_analyses)
            )
        )


def require_memory(store: Store, workspace: Workspace) -> None:
    """Raise InputError if a model of `workspace` needs more memory than the smallest connected worker has.

    Any of them may get any step. Without a connected worker nothing is checked here, but workers check each step.
    """
    available_bytes = min((each.memory_bytes for each in list_heartbeats(store) if each.memory_bytes), default=None)
    if available_bytes is None:
        return
    for model in workspace.options.models:
        required_bytes = estimate_peak_bytes(workspace.build_posterior(model))
        if required_bytes > available_bytes:
            raise InputError(
                _(
                    "{model} needs about {needed} MB of memory for these ratings, but a worker has only "
                    "{available} MB. Analyse fewer ratings at a time, or give the workers more memory."
                ).format(
                    model=model,
                    needed=format_number(required_bytes / MEGABYTE),
                    available=format_number(available_bytes / MEGABYTE),
                )
            )


def get_worker_memory(settings: Settings) -> int:
    """Return the minimum of the machine's memory, the cgroup limits and `worker_megabytes`, in bytes."""
    configured = [settings.worker_megabytes * MEGABYTE] if settings.worker_megabytes else []
    return min([psutil.virtual_memory().total, *read_cgroup_limits(), *configured])


def read_cgroup_limits(
    membership_file: Path = Path("/proc/self/cgroup"), cgroup_root: Path = Path("/sys/fs/cgroup")
) -> list[int]:
    """Return the memory limits of this process's cgroup and its ancestors, in bytes, for cgroup v1 or v2."""
    files = []
    for line in membership_file.read_text().splitlines() if membership_file.exists() else ():
        _number, controllers, path = line.split(":", 2)
        process_group = PurePosixPath(path.lstrip("/"))
        for group in (process_group, *process_group.parents):
            if not controllers:
                files.append(cgroup_root / group / "memory.max")
            elif "memory" in controllers.split(","):
                files.append(cgroup_root / "memory" / group / "memory.limit_in_bytes")
    limits = (file.read_text().strip() for file in files if file.exists())
    return [int(limit) for limit in limits if limit != "max"]
