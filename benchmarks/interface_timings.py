"""The table of wall-clock times by interface, and the helpers that both suites of benchmarks.interfaces use."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np
import pandas as pd
from playwright.sync_api import Page

from tests.server import RATERLENS_COMMAND, Server, run_server


class TimedInput(Protocol):
    @property
    def heading(self) -> str: ...


Input = TypeVar("Input", bound=TimedInput)


@dataclass
class InterfaceTimings:
    """The wall-clock seconds of one interface, by input file and operation."""

    seconds: dict[tuple[str, str], float] = field(default_factory=dict)
    heading: str = "The program"

    @contextmanager
    def time_block(self, operation: str) -> Iterator[None]:
        self.seconds[self.heading, operation] = np.nan  # inserts the row before those of its nested blocks
        start_time = time.perf_counter()
        yield
        self.seconds[self.heading, operation] = time.perf_counter() - start_time

    def iterate_inputs(self, inputs: list[Input]) -> Iterator[Input]:
        for each in inputs:
            self.heading = each.heading
            yield each
        self.heading = InterfaceTimings.heading


def print_timings(columns: dict[str, InterfaceTimings], row_order: InterfaceTimings) -> None:
    """Print a table per input, with a column per entry of `columns` and the rows of `row_order`."""
    table = pd.DataFrame({name: timings.seconds for name, timings in columns.items()}).reindex(list(row_order.seconds))
    for heading, rows in table.groupby(level=0, sort=False):
        print(f"\n{heading}\n{rows.droplevel(0).to_string(float_format='{:.2f}'.format, na_rep='')}")


def run_cli(*arguments: str | Path) -> str:
    return subprocess.check_output([*RATERLENS_COMMAND, *arguments], text=True)


@contextmanager
def run_timed_server(directory: Path, timings: InterfaceTimings) -> Iterator[Server]:
    """Run a server, timing its stop and its start (migrations and the first admin, until a worker is ready)."""
    with ExitStack() as stack:
        with timings.time_block("Start"):
            with timings.time_block("  until the API answers"):
                server = stack.enter_context(run_server(directory))
            server.wait_for_workers()
        time.sleep(3)  # /health reports the first ready worker; the second one's start must not slow the next row
        yield server
        with timings.time_block("Stop"):
            stack.close()


def download_files(page: Page, *links: str) -> None:
    for link in links:
        with page.expect_download() as download:
            page.get_by_role("link", name=link).click()
        assert download.value.path().stat().st_size, link
