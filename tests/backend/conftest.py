"""The application in this process, with no worker and with an unreachable Redis socket."""

import shutil
from itertools import count

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from sqlalchemy import event

from raterlens_backend.jobs.broker import Broker
from raterlens_backend.jobs.queue import JobQueue
from raterlens_backend.settings import Settings
from raterlens_backend.storage.store import Store
from raterlens_backend.web.application import create_app
from tests.accounts import add_account, create_api_client


@pytest.fixture
def database_url(request: pytest.FixtureRequest) -> str | None:
    """The URL of a new PostgreSQL database if the indirect parameter is "postgresql"; otherwise None, for SQLite."""
    is_postgresql = getattr(request, "param", None) == "postgresql"
    return request.getfixturevalue("postgres_url") if is_postgresql else None


@pytest.fixture(scope="session")
def template_store(tmp_path_factory) -> Store:
    """An empty, migrated SQLite store. Copying its database is much faster than running the migrations."""
    store = Store(Settings(data_dir=tmp_path_factory.mktemp("template") / "data", database_url=None))
    store.migrate()
    return store


@pytest.fixture(scope="session")
def template_app(template_store) -> FastAPI:
    """An application whose routes `anonymous_client` reuses, because FastAPI takes 0.3 s to build them."""
    return create_app(JobQueue(template_store, Broker(f"redis+socket://{template_store.directory.root}/down")))


@pytest.fixture
def store(tmp_path, database_url, template_store) -> Store:
    store = Store(Settings(data_dir=tmp_path / "data", database_url=database_url))
    if store.is_sqlite:
        shutil.copy(template_store.engine.url.database, store.engine.url.database)
        # No test simulates a power failure, so commits need not wait for the disk.
        event.listen(store.engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous=OFF"))
    else:
        store.migrate()
    return store


@pytest.fixture
def queue(store, tmp_path) -> JobQueue:
    return JobQueue(store, Broker(f"redis+socket://{tmp_path}/down"))


@pytest.fixture
def anonymous_client(queue, template_app) -> TestClient:
    """An unauthenticated client of a new application, which has its own state and middleware."""
    app = create_app(queue)
    app.router.routes[:] = template_app.router.routes
    return TestClient(app, base_url="http://localhost")


@pytest.fixture
def client(anonymous_client, store) -> TestClient:
    """An API client with an admin's token."""
    return create_api_client(anonymous_client.app, add_account(store, "admin@example.org", "admin"))


@pytest.fixture
def create_client_with_role(anonymous_client, store):
    """A factory of API clients of new accounts. It takes a role, and a teacher's `target` or a dean's `units`."""
    numbers = count(1)

    def create_client(role: str, **links) -> TestClient:
        return create_api_client(
            anonymous_client.app, add_account(store, f"{role}{next(numbers)}@example.org", role, **links)
        )

    return create_client
