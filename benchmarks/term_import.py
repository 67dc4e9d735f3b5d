"""Time the import and the evaluation of a simulated faculty, and the office's lists and pages afterwards.

Run as `python -m benchmarks.term_import` from the repository's root, with RATERLENS_SHARED naming the directory that
has simulate_faculty.py. Each size and database gets a new server. The import is timed from the upload to the end of
its job, and is compared with pandas.read_csv. Scores are timed from the confirmation until the API serves them.
The simulator writes no comments, so `--comments` is a
separate run with a comment on every third sheet. Requests are sent one at a time, alternating English and German.
Under load, use the CPU times, which include the server's and the worker's processes but not PostgreSQL's.
"""

import argparse
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import psutil
from sqlalchemy import func, select

from raterlens_backend.storage.tables import Evaluation, Job
from tests.postgres import create_database, run_postgres
from tests.server import API, Server, get_json, run_server, wait_until

PAGE_LIMIT_MILLISECONDS = 200
READ_FACTOR, IMPORT_ALLOWANCE_SECONDS = 5, 3  # the limit of an import is this factor times read_csv, plus the seconds
MAX_GROWTH_FACTOR = 1.2  # of the time per sheet, from the smallest to the largest size
JOB_TIMEOUT_SECONDS, POLL_SECONDS = 600, 0.25
COMMENT_WORDS = ["slides", "pace", "examples", "exercises", "exam", "clear", "fast", "helpful", "reading", "room"]


class Duration(NamedTuple):
    wall: float  # seconds
    cpu: float


class Stopwatch:
    """Measures the wall-clock time, and the CPU time of a server's process tree."""

    def __init__(self, server: Server) -> None:
        self.root = psutil.Process(server.process.pid)
        self.start_cpu, self.start_wall = self._get_cpu_seconds(), time.perf_counter()

    def read(self) -> Duration:
        return Duration(time.perf_counter() - self.start_wall, self._get_cpu_seconds() - self.start_cpu)

    def _get_cpu_seconds(self) -> float:
        seconds = 0.0
        for process in [self.root, *self.root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                seconds += sum(process.cpu_times()[:4])  # including children that have ended
        return seconds


def write_export(directory: Path, teacher_count: int, has_comments: bool, seed: int = 1) -> Path:
    path = directory / f"faculty-{teacher_count}.csv"
    simulator = Path(os.environ["RATERLENS_SHARED"], "simulate_faculty.py")
    subprocess.run([sys.executable, simulator, path, "--teachers", str(teacher_count), "--seed", str(seed)], check=True)
    if has_comments:
        sheets = pd.read_csv(path, dtype=str)
        words = np.random.default_rng(1).choice(COMMENT_WORDS, (len(sheets), 12))
        sheets["Comments"] = ["" if row % 3 else " ".join(words[row]) + "." for row in range(len(sheets))]
        sheets.to_csv(path, index=False)
    return path


def time_read_csv(path: Path) -> tuple[float, int]:
    """Return the shortest of three reading times in seconds, and the number of rows."""
    durations = []
    for _ in range(3):
        start = time.perf_counter()
        row_count = len(pd.read_csv(path))
        durations.append(time.perf_counter() - start)
    return min(durations), row_count


def wait_for_batch(server: Server, batch: dict[str, Any]) -> dict[str, Any]:
    """Return `batch` once it has no unfinished job."""

    def get_idle_batch() -> dict[str, Any] | None:
        current = get_json(server.client.get(f"{API}/batches/{batch['id']}"))
        return None if current["state"] in ("reviewing", "importing") else current

    if batch["state"] in ("reviewing", "importing"):
        batch = wait_until(get_idle_batch, JOB_TIMEOUT_SECONDS)
    assert not batch["error"], batch["error"]
    return batch


def import_export(server: Server, path: Path) -> dict[str, Duration]:
    """Import `path`, taking each suggested answer. Return the time since the start after each stage."""
    client, stopwatch, stages = server.client, Stopwatch(server), {}
    with path.open("rb") as file:
        batch = wait_for_batch(server, get_json(client.post(f"{API}/batches", files={"files": file})))
    stages["uploaded and reviewed"] = stopwatch.read()
    url, choices = f"{API}/batches/{batch['id']}", {}
    while batch["state"] != "imported":
        questions = [each for each in batch["review"]["questions"] if each["answer"] is None]
        assert questions or batch["review"]["is_ready"], batch["review"]
        choices |= {question["id"]: question["choices"][0]["id"] for question in questions}
        body = {"answers": {"choices": choices}} if questions else {}
        batch = wait_for_batch(server, get_json(client.post(f"{url}/import", json=body)))
    stages["imported"] = stopwatch.read()
    wait_for_scores(server, batch["dataset_id"], 1)
    stages["latest term scored"] = stopwatch.read()
    wait_for_scores(server, batch["dataset_id"])
    stages["all terms scored"] = stopwatch.read()
    return stages


def wait_for_scores(server: Server, dataset_id: str, term_count: int | None = None) -> None:
    """Wait until the API serves the scores of the latest `term_count` terms, or of all terms if that is None."""
    evaluations = get_json(server.client.get(f"{API}/datasets/{dataset_id}/evaluations"))["rows"]
    for url in [f"{API}/evaluations/{evaluation['id']}" for evaluation in evaluations[:term_count]]:
        wait_until(lambda url=url: get_json(server.client.get(url))["ended_at"], JOB_TIMEOUT_SECONDS, POLL_SECONDS)
        scores = get_json(server.client.get(f"{url}/teachers"))["rows"]
        assert all(row["adjusted_mean"] for row in scores), server.client.get(f"{url}/summary").text


def rerun_with_circumstances(server: Server) -> Duration:
    """Remove all available circumstances, and return the time until the latest term has its new scores."""
    (dataset,) = get_json(server.client.get(f"{API}/datasets"))["rows"]
    url = f"{API}/datasets/{dataset['id']}/evaluation-settings"
    names = [each["name"] for each in get_json(server.client.get(url))["available_circumstances"]]
    stopwatch = Stopwatch(server)
    get_json(server.client.put(url, json={"removed_circumstances": names}))
    wait_for_scores(server, dataset["id"], 1)
    return stopwatch.read()


def sum_job_seconds(server: Server) -> Counter[str]:
    """Return the CPU seconds that the newest evaluation's jobs have reported, by the kind of job."""
    seconds: Counter[str] = Counter()
    with server.store.transaction() as session:
        newest_id = session.scalar(select(Evaluation.id).order_by(Evaluation.created_at.desc()).limit(1))
        for job in session.scalars(select(Job).where(func.coalesce(Job.analysis_id, Job.evaluation_id) == newest_id)):
            seconds[job.step.get("kind", job.key)] += job.outcome["cpu_seconds"]
    return seconds


def list_urls(server: Server, request_count: int) -> Iterator[tuple[str, list[str]]]:
    """Yield each route's pattern with `request_count` URLs, whose objects, pages and search words vary."""

    def list_ids(name: str) -> list[str]:
        listing = get_json(server.client.get(f"{API}/{name}", params={"size": 1000}))
        return [row["id"] for row in (listing["rows"] if isinstance(listing, dict) else listing)]

    rng = np.random.default_rng(1)
    values = {
        "term": list_ids("terms"),
        "offering": list_ids("offerings"),
        "person": list_ids("people"),
        "department": list_ids("departments"),
        "questionnaire": list_ids("questionnaires"),
        "dataset": list_ids("datasets"),
        "evaluation": list_ids(f"datasets/{list_ids('datasets')[0]}/evaluations")[:1],
        "page": [str(page) for page in range(1, 11)],
        "number": [str(number) for number in range(1, 100)],
        "word": COMMENT_WORDS,
    }
    in_both = (
        "/terms",
        "/offerings?page={page}",
        "/offerings?search={number}",
        "/offerings?term_id={term}&department_id={department}",
        "/people?page={page}",
        "/people?search={number}",
        "/people/{person}",
        "/departments",
        "/programmes",
        "/questionnaires",
        "/questionnaires/{questionnaire}",
        "/comments?page={page}",
        "/comments?search={word}",
        "/comments?term_id={term}&teacher={number}",
    )
    pages = (
        "/",
        "/terms/{term}?page={page}",
        "/terms/{term}?search={number}",
        "/terms/{term}?department_id={department}",
        "/terms/{term}/edit",
        "/offerings/{offering}",
        "/offerings/{offering}/edit",
        "/people/{person}/edit",
        "/datasets/{dataset}",
    )
    api_only = (
        "/terms/{term}/results",
        "/offerings/{offering}",
        "/offerings/{offering}/results",
        "/datasets/{dataset}/evaluations",
        "/datasets/{dataset}/evaluation-settings",
        "/evaluations/{evaluation}",
        "/evaluations/{evaluation}/teachers?page={page}",
        "/evaluations/{evaluation}/offerings?page={page}",
        "/evaluations/{evaluation}/offerings?search={number}",
    )
    for pattern in (*pages, *in_both, *(API + path for path in (*in_both, *api_only))):
        samples = ({name: rng.choice(options) for name, options in values.items()} for _ in range(request_count))
        yield pattern, [pattern.format_map(sample) for sample in samples]


def time_pages(server: Server, request_count: int) -> list[str]:
    """Print the times of each route, and return the patterns of those over the limit."""
    slow_patterns = []
    print(f"  {'Milliseconds':<64}{'first':>7}{'median':>7}{'95%':>7}{'mean CPU':>10}")
    for pattern, urls in list_urls(server, request_count + 1):
        milliseconds = [time_request(server, urls[0], "en")]
        stopwatch = Stopwatch(server)
        milliseconds += [time_request(server, url, ("de", "en")[index % 2]) for index, url in enumerate(urls[1:])]
        mean_cpu = 1000 * stopwatch.read().cpu / request_count
        median, percentile = np.percentile(milliseconds[1:], [50, 95])
        print(f"  {pattern:<64}{milliseconds[0]:7.0f}{median:7.0f}{percentile:7.0f}{mean_cpu:10.0f}", flush=True)
        if percentile > PAGE_LIMIT_MILLISECONDS:
            slow_patterns.append(pattern)
    return slow_patterns


def time_request(server: Server, url: str, language: str) -> float:
    """Return the milliseconds of one GET request."""
    start = time.perf_counter()
    server.client.get(url, headers={"Accept-Language": language}).raise_for_status()
    return 1000 * (time.perf_counter() - start)


def measure_export(path: Path, database: str, request_count: int) -> tuple[float, list[str]]:
    """Print the times for one export and database. Return the import's seconds per sheet, and the missed limits."""
    read_seconds, sheet_count = time_read_csv(path)
    limit = READ_FACTOR * read_seconds + IMPORT_ALLOWANCE_SECONDS
    print(f"\n{path.name} on {database}: {sheet_count:,} sheets, read_csv {read_seconds:.2f} s, limit {limit:.2f} s")
    with ExitStack() as stack:
        settings = {}
        if database == "postgresql":
            settings["database_url"] = create_database(stack.enter_context(run_postgres("-c listen_addresses=")))
        directory = Path(stack.enter_context(TemporaryDirectory()))
        server = stack.enter_context(run_server(directory, **settings))
        server.wait_for_workers()
        stages = import_export(server, path)
        for stage, duration in stages.items():
            print(f"  {stage:<28}after {duration.wall:6.2f} s, {duration.cpu:6.2f} s of CPU", flush=True)
        confirmed, scored = stages["uploaded and reviewed"], stages["latest term scored"]
        print(f"  From the confirmation to the scores: {scored.wall - confirmed.wall:.2f} s")
        rerun = rerun_with_circumstances(server)
        print(f"  From new settings to the scores: {rerun.wall:.2f} s, {rerun.cpu:.2f} s of CPU", flush=True)
        print("  Of which:", ", ".join(f"{kind} {value:.2f} s" for kind, value in sum_job_seconds(server).items()))
        missed = time_pages(server, request_count) if request_count else []
    seconds = stages["imported"].wall
    missed += ["the import"] * (seconds > limit)
    return seconds / sheet_count, [f"{path.name} on {database}: {name}" for name in missed]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--teachers", type=int, nargs="+", default=[300, 3000])
    parser.add_argument("--databases", nargs="+", choices=["sqlite", "postgresql"], default=["sqlite", "postgresql"])
    parser.add_argument("--requests", type=int, default=40, help="per route, after the first; 0 times only the import")
    parser.add_argument("--comments", action="store_true", help="add a comment to every third sheet")
    arguments = parser.parse_args()
    missed = []
    with TemporaryDirectory() as directory:
        paths = [write_export(Path(directory), count, arguments.comments) for count in sorted(arguments.teachers)]
        for database in arguments.databases:
            results = [measure_export(path, database, arguments.requests) for path in paths]
            missed += [name for _seconds, names in results for name in names]
            if len(results) > 1:
                growth = results[-1][0] / results[0][0]
                print(f"\nOn {database}, the time per sheet changes by a factor of {growth:.2f} with the size.")
                missed += [f"{database}: the growth of the import's time"] * (growth > MAX_GROWTH_FACTOR)
    print("\nOver the limit:", *missed or ["nothing"], sep="\n  ")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
