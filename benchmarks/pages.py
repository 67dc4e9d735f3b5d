"""Time the result pages of an analysis with 3,000 teachers.

Run as `python benchmarks/pages.py DIRECTORY`. If that data directory has no finished analysis, a simulated survey
is fitted into it first, which takes some minutes. Otherwise its latest analysis is used as it is.
Requests go through the whole application in this process, one at a time, alternating English and German.
Under load, use the CPU time.
"""

import json
import re
import sys
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import numpy as np
from fastapi.testclient import TestClient
from sqlalchemy import select

from raterlens.analysis import Options
from raterlens.data.ratings import Item, Ratings
from raterlens.models.simulation import build_numbered_facet, draw_answers
from raterlens_backend.accounts.credentials import issue_credential
from raterlens_backend.accounts.management import find_account_by_email
from raterlens_backend.analyses import lifecycle
from raterlens_backend.datasets.management import compute_dataset_metadata
from raterlens_backend.imports.revisions import store_ratings
from raterlens_backend.jobs.broker import Broker
from raterlens_backend.jobs.queue import JobQueue
from raterlens_backend.settings import Settings
from raterlens_backend.storage.account_tables import Account
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Analysis, Dataset, Job, generate_id
from raterlens_backend.web.application import create_app
from raterlens_worker.tasks import run_job

TEACHER_COUNT, DEPARTMENT_COUNT, STUDENT_COUNT, ITEM_COUNT = 3_000, 40, 6_000, 3
MODEL, DRAWS_PER_CHAIN = "gt-grm", 250
REQUEST_COUNT = 40
EMAIL = "benchmark@example.org"


def simulate_ratings() -> Ratings:
    """Simulate one course per teacher in each of two terms, with three raters per course."""
    rng = np.random.default_rng(1)
    target, term, _ = np.indices((TEACHER_COUNT, 2, 3)).reshape(3, -1)
    course, rater = 2 * target + term, rng.permutation(len(target)) % STUDENT_COUNT
    level = sum(rng.normal(0, sd, codes.max() + 1)[codes] for sd, codes in [(1, target), (0.5, course), (0.7, rater)])
    eta = np.outer(level + rng.normal(0, 0.8, len(target)), np.ones(ITEM_COUNT))
    return Ratings(
        draw_answers(rng, "grm", np.tile(np.linspace(-3, 1.5, 4), (ITEM_COUNT, 1)), eta),
        tuple(Item(f"Item {number + 1}", (1.0, 2.0, 3.0, 4.0, 5.0)) for number in range(ITEM_COUNT)),
        build_numbered_facet("Teacher ", target),
        rater=build_numbered_facet("S", rater),
        course=build_numbered_facet("Course ", course),
        department=build_numbered_facet("Department ", target % DEPARTMENT_COUNT),
        term=build_numbered_facet("Term ", term),
    )


def fit_survey(queue: JobQueue) -> None:
    """Fit with short chains, then mark the model as converged, because its pages then have more content."""
    store, ratings = queue.store, simulate_ratings()
    metadata = compute_dataset_metadata(ratings, {}).model_dump()
    dataset = Dataset(
        id=generate_id(), name="Benchmark", target_word="teacher", named_raters=False, simulated=True, facts=metadata
    )
    with store_ratings(store, ratings, dataset.id, dataset.id) as session:
        session.add(dataset)
    options = Options(models=(MODEL,), terms=("target", "rater", "course"), budget=1, loo=False)
    analysis = lifecycle.start_analysis(queue, dataset.id, options)
    while job := prepare_next_job(store):
        print("Fitting:", job.key, flush=True)
        run_job(queue, job.id)
    path = lifecycle.open_results(store, analysis.id).directory / "results.json"
    summary = json.loads(path.read_bytes())
    summary["models"][MODEL]["converged"] = True
    path.write_text(json.dumps(summary))


def prepare_next_job(store: Store) -> Job | None:
    with store.transaction() as session:
        job = session.scalar(select(Job).where(Job.state == "queued"))
        if job and job.step["kind"] == "chain":
            job.step = job.step | {"draws": DRAWS_PER_CHAIN}
        return job


def find_latest_analysis(store: Store) -> Analysis | None:
    with store.transaction() as session:
        return session.scalar(select(Analysis).where(Analysis.state == "finished").order_by(Analysis.created_at.desc()))


def create_analyst_token(store: Store) -> str:
    """Return an API token of an analyst account without a password, which therefore cannot sign in."""
    with store.transaction() as session:
        account = find_account_by_email(session, EMAIL) or Account(email=EMAIL, name="", role="analyst")
        session.add(account)
        session.flush()
        return issue_credential(session, account.id, "token", timedelta(hours=1))[1]


def list_urls(client: TestClient, analysis: Analysis) -> Iterator[tuple[str, list[str]]]:
    """Yield (label, URLs) for every tab, and for queries that vary so that no response cache applies."""
    base, request_indices = f"/analyses/{analysis.id}", range(REQUEST_COUNT + 1)
    overview = client.get(f"{base}/overview").raise_for_status().text
    for tab in dict.fromkeys(re.findall(rf'href="{base}/(\w+)\?model=', overview)):
        yield tab, [f"{base}/{tab}" for _ in request_indices]
    names = re.findall(r"name=([^\"&]+)\"", client.get(f"{base}/targets?size={len(request_indices)}").text)
    yield "one teacher", [f"{base}/target?name={name}" for name in names]
    yield "teachers, searched", [f"{base}/targets?search={index}" for index in request_indices]
    yield "teachers, ordered", [f"{base}/targets?order=adjustment&page={index + 1}" for index in request_indices]
    yield "teachers, compared", [f"{base}/targets?cut=3&other={name}" for name in names]
    yield "D-study", [f"{base}/reliability?count-rater={index + 1}&goal=0.{50 + index}" for index in request_indices]
    yield "data set", [f"/datasets/{analysis.dataset_id}?page={index + 1}" for index in request_indices]


def time_request(client: TestClient, url: str, language: str) -> tuple[float, float]:
    """Return the wall-clock and CPU milliseconds of one GET request."""
    wall_time, cpu_time = time.perf_counter(), time.process_time()
    client.get(url, headers={"Accept-Language": language}).raise_for_status()
    return 1000 * (time.perf_counter() - wall_time), 1000 * (time.process_time() - cpu_time)


def main(directory: Path) -> None:
    store = Store(Settings(data_dir=directory, database_url=None))
    store.migrate()
    queue = JobQueue(store, Broker(f"redis+socket://{directory}/unused"))  # jobs run in this process
    if find_latest_analysis(store) is None:
        fit_survey(queue)
    analysis = find_latest_analysis(store)
    assert analysis, "the analysis failed"
    headers = {"Authorization": f"Bearer {create_analyst_token(store)}"}
    client = TestClient(create_app(queue), base_url="http://localhost", headers=headers)
    wall_time, cpu_time = time_request(client, f"/analyses/{analysis.id}/overview", "en")
    print(f"The first page, which fills the caches: {wall_time:.0f} ms, {cpu_time:.0f} ms of CPU")
    print(f"{'Milliseconds':<22}{'first':>8}{'median':>8}{'95%':>8}{'95%, CPU':>10}")
    for name, urls in list_urls(client, analysis):
        times = np.array([time_request(client, url, ("en", "de")[index % 2]) for index, url in enumerate(urls)])
        wall_time, cpu_time = np.percentile(times[1:], 95, axis=0)
        print(f"{name:<22}{times[0, 0]:8.0f}{np.median(times[1:, 0]):8.0f}{wall_time:8.0f}{cpu_time:10.0f}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
