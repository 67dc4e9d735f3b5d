"""A pytest plugin that marks tests as `slow`, and schedules the files with the highest share of slow tests first.

A test is slow if it, one of its fixtures outside FAST_FIT_FIXTURES or a test helper that they call refers to one of
SLOW_NAMES, if it is parametrized with PostgreSQL, or if its file is in SLOW_FILES. Other tests that take more than
about a second need an explicit `pytest.mark.slow`.
"""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from statistics import mean
from types import CodeType

import pytest

SLOW_NAMES = {
    *("subprocess", "sync_playwright"),  # another program
    *("analyze", "analyze_with_cache", "run_cached_fit", "run_job", "run_step"),  # steps of an analysis
    "exec",  # a sample from the manual
}
# The only fits in the fast tier, which recomputes each of them after a change to the library.
FAST_FIT_FIXTURES = {"anonymous_fit", "linked_fit", "observation_fit"}
# Each test in these files sends dozens of requests. Other files cover the same packages in the fast tier.
SLOW_FILES = {
    (Path(__file__).parent / "backend" / name).resolve(strict=True)
    for name in (
        "accounts/test_audit.py",
        "accounts/test_oidc.py",
        "accounts/test_opened_links.py",
        "analyses/test_diagnostics.py",
        "imports/test_rater_headers.py",
        "imports/test_revisions.py",
        "jobs/test_capacity.py",
        "operations/test_backup.py",
        "publications/test_corrections.py",
        "publications/test_releases.py",
        "web/test_deletion_races.py",
        "web/test_idempotency.py",
        "web/test_permissions.py",
    )
}


def pytest_itemcollected(item: pytest.Function) -> None:
    definitions = item._fixtureinfo.name2fixturedefs
    fixtures = [definitions[name][-1].func for name in definitions.keys() - FAST_FIT_FIXTURES]
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    uses_postgresql = any(isinstance(value, str) and value == "postgresql" for value in parameters)
    if (
        uses_postgresql
        or item.path.resolve() in SLOW_FILES
        or any(map(refers_to_slow_name, [item.function, *fixtures]))
    ):
        item.add_marker("slow")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Sort the files by their share of slow tests, so that no worker starts a long file when the other is idle."""
    slow_flags = defaultdict(list)
    for item in items:
        slow_flags[item.path].append(item.get_closest_marker("slow") is not None)
    slow_shares = {path: mean(flags) for path, flags in slow_flags.items()}
    items.sort(key=lambda item: -slow_shares[item.path])


@cache
def refers_to_slow_name(function: Callable) -> bool:
    """Search `function`, and transitively the functions of the `tests` package that it names, for SLOW_NAMES."""
    pending, visited = [function], set()
    while pending:
        current = inspect.unwrap(pending.pop())
        if current in visited or not inspect.isfunction(current) or not current.__module__.startswith("tests."):
            continue
        visited.add(current)
        names = set(iter_referenced_names(current.__code__))
        if names & SLOW_NAMES:
            return True
        pending += filter(inspect.isfunction, map(current.__globals__.get, names))
    return False


def iter_referenced_names(code: CodeType) -> Iterator[str]:
    """Yield the global and attribute names in `code` and in its nested functions and comprehensions."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from iter_referenced_names(constant)
