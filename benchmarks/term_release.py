"""Time the release of a simulated university's latest term, and the pages of 200 readers who then arrive.

Run as `python -m benchmarks.term_release`, with RATERLENS_SHARED naming the directory that has simulate_faculty.py.
It starts a separate server, and exits with 1 if a limit is missed in either wave or a request fails. A teacher opens
the list of reports, a course report for the first time, and the dossier. One reader in twenty is a dean, who opens the
list of reports, the offerings and a course report. In the first wave the readers arrive within ARRIVAL_SECONDS and
pause between pages. In the second, 200 others send their first request at the same instant and never pause.
"""

import argparse
import html
import re
import shutil
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import httpx2
import numpy as np
from sqlalchemy import select

from benchmarks.term_import import Stopwatch, import_export, write_export
from raterlens_backend.accounts.credentials import issue_credential
from raterlens_backend.storage.account_tables import Account
from raterlens_backend.storage.record_tables import Department
from raterlens_backend.storage.release_tables import ReleaseTarget
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import generate_id, get_utc_now
from tests.postgres import create_database, run_postgres
from tests.server import API, Server, get_json, run_server

READER_COUNT, READERS_PER_DEAN = 200, 20
NOTICE_DELAY_SECONDS = 5  # from the release to the first reader
ARRIVAL_SECONDS, PAUSE_SECONDS = 10, (3, 8)
RELEASE_LIMIT_SECONDS, PAGE_LIMIT_MILLISECONDS = 10, 300


class PageResult(NamedTuple):
    kind: str
    milliseconds: float
    error: str | None


def find_latest_evaluation_id(server: Server) -> str:
    """Return the id of the newest evaluation of the latest term of the server's only data set."""
    (dataset,) = get_json(server.client.get(f"{API}/datasets"))["rows"]
    return get_json(server.client.get(f"{API}/datasets/{dataset['id']}/evaluations"))["rows"][0]["id"]


def release_latest_term(server: Server) -> tuple[str, float]:
    """Open the preview and release the term. Return the release's id, and the CPU seconds of both."""
    client, path = server.client, f"/evaluations/{find_latest_evaluation_id(server)}"
    stopwatch = Stopwatch(server)
    client.get(f"{path}/release").raise_for_status()
    preview = stopwatch.read()
    release = get_json(client.post(f"{API}{path}/releases", json={"deans_from": get_utc_now().isoformat()}))
    total = stopwatch.read()
    for name, duration in (("Preview", preview), ("Preview and release", total)):
        print(f"{name:<22}{duration.wall:6.1f} s{duration.cpu:6.1f} s CPU", flush=True)
    return release["id"], total.cpu


def create_reader_tokens(store: Store, release_id: str, count: int) -> list[str]:
    """Create the accounts of `count` readers, and return a token for each."""
    with store.transaction() as session:
        person_ids = session.scalars(select(ReleaseTarget.person_id).filter_by(release_id=release_id)).all()
        departments = session.scalars(select(Department).order_by(Department.name)).all()
        accounts = [
            Account(role="teacher", person_id=person_ids[index * len(person_ids) // count])
            if index % READERS_PER_DEAN
            else Account(role="dean", departments=[departments[index // READERS_PER_DEAN % len(departments)]])
            for index in range(count)
        ]
        for account in accounts:
            account.id, account.name, account.email = generate_id(), "", f"{generate_id()}@example.org"
        session.add_all(accounts)
        session.flush()
        return [issue_credential(session, account.id, "token", timedelta(days=1))[1] for account in accounts]


def simulate_reader(client: httpx2.Client, token: str, index: int, start_time: float, pauses: bool) -> list[PageResult]:
    """Request /reports, then the report that it links to first, and then the first other link of that page."""
    rng, results = np.random.default_rng(index), []
    headers = {"Authorization": f"Bearer {token}", "Accept-Language": ("en", "de")[index % 2]}
    time.sleep(max(start_time - time.monotonic(), 0) + pauses * rng.uniform(0, ARRIVAL_SECONDS))
    url = "/reports"
    for next_pattern in (r"/term-reports/\w+/(?:course|offerings)\?", r"/dossiers/|/term-reports/\w+/course\?", None):
        kind, start = re.sub(r"/[0-9a-f]{16}|\?.*", "", url), time.perf_counter()
        try:
            text, error = client.get(url, headers=headers).raise_for_status().text, None
        except httpx2.HTTPStatusError as failure:
            text, error = "", f"status {failure.response.status_code}"
        except httpx2.HTTPError as failure:
            text, error = "", type(failure).__name__
        results.append(PageResult(kind, 1000 * (time.perf_counter() - start), error))
        if error or not next_pattern:
            break
        url = html.unescape(re.findall(f'href="((?:{next_pattern})[^"]*)"', text)[0])
        time.sleep(pauses * rng.uniform(*PAUSE_SECONDS))
    return results


def describe_arrival(pauses: bool) -> str:
    return f"within {ARRIVAL_SECONDS} s" if pauses else "at the same instant"


def run_wave(server: Server, tokens: list[str], pauses: bool) -> tuple[float, int]:
    """Print the readers' times. Return the 95th percentile of all pages in milliseconds, and the number of errors."""
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=0)
    stopwatch, start_time = Stopwatch(server), time.monotonic() + 1
    with (
        httpx2.Client(base_url=server.url, timeout=120, limits=limits, trust_env=False) as client,
        ThreadPoolExecutor(len(tokens)) as pool,
    ):
        readers = [pool.submit(simulate_reader, client, *each[::-1], start_time, pauses) for each in enumerate(tokens)]
        results = [result for reader in readers for result in reader.result()]
    times = defaultdict(list)
    for result in results:
        times[result.kind].append(result.milliseconds)
    times["all"] = [result.milliseconds for result in results]
    errors = [result.error for result in results if result.error]
    print(f"{len(tokens)} readers {describe_arrival(pauses)}", end=": ")
    print(f"{len(errors)} errors, {1000 * stopwatch.read().cpu / len(results):.0f} ms CPU per page", *set(errors))
    for kind, milliseconds in times.items():
        median, percentile = np.percentile(milliseconds, [50, 95])
        print(f"  {kind:<26}{len(milliseconds):5} pages, median {median:6.0f} ms, 95% {percentile:6.0f} ms", flush=True)
    return float(np.percentile(times["all"], 95)), len(errors)


def measure_release(server: Server) -> list[str]:
    """Release the latest term and run both waves. Return the names of the missed limits."""
    release_id, cpu_seconds = release_latest_term(server)
    tokens = create_reader_tokens(server.store, release_id, 2 * READER_COUNT)
    time.sleep(NOTICE_DELAY_SECONDS)
    limits = {"the release's CPU time": cpu_seconds <= RELEASE_LIMIT_SECONDS}
    for wave_tokens, pauses in ((tokens[:READER_COUNT], True), (tokens[READER_COUNT:], False)):
        percentile, error_count = run_wave(server, wave_tokens, pauses)
        limits[f"the 95th percentile {describe_arrival(pauses)}"] = percentile <= PAGE_LIMIT_MILLISECONDS
        limits[f"the errors {describe_arrival(pauses)}"] = not error_count
    return [name for name, is_met in limits.items() if not is_met]


def prepare_data_directory(directory: Path, teacher_count: int, settings: dict[str, str]) -> None:
    """Import and evaluate a simulated university in `directory`/data, without releasing a term."""
    export_path = write_export(directory, teacher_count, has_comments=True)
    with run_server(directory, **settings) as server:
        server.wait_for_workers()
        import_export(server, export_path)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--teachers", type=int, default=3000, help="ignored if the prepared directory exists")
    parser.add_argument("--database", choices=["sqlite", "postgresql"], default="sqlite")
    parser.add_argument(
        "--prepared-directory",
        type=Path,
        help="a data directory that is created by the first run and copied by later runs, which skip the import",
    )
    arguments = parser.parse_args()
    prepared_directory = arguments.prepared_directory
    if prepared_directory and arguments.database != "sqlite":
        parser.error("--prepared-directory requires --database sqlite")
    with ExitStack() as stack:
        directory, settings = Path(stack.enter_context(TemporaryDirectory())), {}
        if arguments.database == "postgresql":
            settings["database_url"] = create_database(stack.enter_context(run_postgres("-c listen_addresses=")))
        if prepared_directory and prepared_directory.exists():
            shutil.copytree(prepared_directory, directory / "data")
        else:
            prepare_data_directory(directory, arguments.teachers, settings)
            if prepared_directory:
                shutil.copytree(directory / "data", prepared_directory)
        # Neither the release nor the pages use a worker, whose start would compete for the CPU.
        server = stack.enter_context(run_server(directory, "--workers", "0", **settings))
        missed_limits = measure_release(server)
    print("Over the limit:", *missed_limits or ["nothing"], sep="\n  ")
    return int(bool(missed_limits))


if __name__ == "__main__":
    sys.exit(main())
