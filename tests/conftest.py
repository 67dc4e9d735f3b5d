"""Plugins, hooks and fixtures of the whole test suite."""

import gc
import os
from collections.abc import Iterator
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

from tests.fit_cache import remove_unused_fits
from tests.requirements import skip_or_fail_test
from tests.server import Server, run_server

pytest_plugins = [
    "tests.tiers",
    "tests.fit_fixtures",
    "tests.research_fixtures",
    "tests.postgres",
    "tests.smtp_server",
    "tests.compatibility.installation",
]


def pytest_sessionstart() -> None:
    remove_unused_fits()


def pytest_collection_finish() -> None:
    # A full garbage collection would spend 0.3 s on the objects of the imported modules.
    gc.collect()
    gc.freeze()
    if "PYTEST_XDIST_WORKER" in os.environ:
        threadpool_limits(1)  # idle BLAS threads busy-wait on the other worker's core


@pytest.fixture(scope="session")
def shared() -> Path:
    """The directory of public data sets and reference values, which is not part of the repository."""
    directory = os.environ.get("RATERLENS_SHARED")
    if not directory:
        skip_or_fail_test("RATERLENS_SHARED does not name the directory of reference data")
    return Path(directory).resolve(strict=True)


@pytest.fixture(scope="session")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    """A real server with Redis and workers. The first one on a machine installs the toolchain and compiles Stan."""
    with run_server(tmp_path_factory.mktemp("server"), lease_seconds="5") as server:
        server.wait_for_workers()
        yield server
