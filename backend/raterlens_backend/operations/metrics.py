"""Prometheus metrics.

All except the request metrics come from the database, so every server reports the same values.
"""

from collections.abc import Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from raterlens_backend.storage.disk_space import get_free_bytes
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import (
    Analysis,
    AnalysisState,
    Dataset,
    Deletion,
    Evaluation,
    Heartbeat,
    Job,
    JobState,
    get_utc_now,
)

REQUEST_SECONDS = Histogram(
    "raterlens_request_seconds",
    "Requests to this server, and how long they took",
    ["method", "route", "status"],
    buckets=(0.05, 0.25, 1, 5, 30),
    registry=None,
)


def render_metrics(store: Store) -> bytes:
    registry = CollectorRegistry()
    registry.register(REQUEST_SECONDS)
    registry.register(_StoreCollector(store))
    return generate_latest(registry)


class _StoreCollector(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        is_working = (Heartbeat.activity == "working") & (Heartbeat.expires_at > get_utc_now())
        totals = {
            "datasets": ("Stored data sets", select(func.count(Dataset.id))),
            "workers": ("Workers that are connected", select(func.count()).where(is_working)),
            "failed_attempts": ("Failed attempts at the stored jobs", select(func.sum(Job.losses))),
            "unscrubbed_deletions": (
                "Deleted data sets that the database's files may still hold",
                select(func.count()).where(~Deletion.scrubbed),
            ),
        }
        with self._store.transaction() as session:
            yield _build_state_gauge(session, "analyses", Analysis.state, get_args(AnalysisState))
            yield _build_state_gauge(session, "evaluations", Evaluation.state, get_args(AnalysisState))
            yield _build_state_gauge(session, "jobs", Job.state, get_args(JobState))
            for name, (description, query) in totals.items():
                yield GaugeMetricFamily(f"raterlens_{name}", description, session.scalar(query) or 0)
            oldest = session.scalar(select(func.min(Job.created_at)).where(Job.state == "queued"))
        wait_seconds = (get_utc_now() - oldest).total_seconds() if oldest else 0
        yield GaugeMetricFamily("raterlens_longest_wait_seconds", "The age of the oldest queued job", wait_seconds)
        free_bytes = get_free_bytes(self._store.directory.datasets)
        yield GaugeMetricFamily("raterlens_free_bytes", "Free space in the data folder", free_bytes)


def _build_state_gauge(
    session: Session, name: str, column: InstrumentedAttribute[str], states: tuple[str, ...]
) -> GaugeMetricFamily:
    counts = dict(session.execute(select(column, func.count()).group_by(column)).all())
    family = GaugeMetricFamily(f"raterlens_{name}", f"Stored {name}, by state", labels=["state"])
    for state in states:
        family.add_metric([state], counts.get(state, 0))
    return family
