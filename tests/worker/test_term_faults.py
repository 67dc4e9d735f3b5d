"""Fault injection into a term's import, evaluation, release and mail, with real processes, on both databases."""

import io
import time
import zipfile
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime

import pandas as pd
import psutil
import pytest
from sqlalchemy import select, update

from raterlens_backend.batches.listing import IMPORT_JOB
from raterlens_backend.publications.pdf_exports import EXPORT_JOB
from raterlens_backend.storage.mail_tables import Mail
from raterlens_backend.storage.store import lock_row
from raterlens_backend.storage.tables import Job, get_utc_now
from tests.backend.batches.helpers import (
    SHEET_COUNT,
    TEACHERS,
    accept_suggestions,
    build_export,
    count_imported_rows,
    get_batch_url,
    post_files,
)
from tests.backend.evaluations.helpers import list_evaluations
from tests.backend.helpers import get_error
from tests.backend.mail.helpers import list_recipients, read_outcomes
from tests.postgres import create_database, interrupt_postgres, run_postgres
from tests.requirements import skip_or_fail_test
from tests.server import API, get_json, select_running_processes, wait_until
from tests.worker.cluster import TIMEOUT, Cluster, fill_disk, list_process_tree, mount_small_disk, run_cluster

FILE_COUNT = 11  # with the staff list, enough to make the import a job
ADDRESSES = {name: f"teacher{index}@example.org" for index, name in enumerate(TEACHERS)}
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
QUEUES = ("import", "evaluation")


@pytest.fixture(params=["sqlite", "postgresql"])
def cluster(request, tmp_path, smtp_server):
    # The tests expire leases themselves, so that a busy machine loses no attempt.
    settings = {"lease_seconds": "600", "min_free_megabytes": "10"} | smtp_server.get_settings()
    with ExitStack() as stack:
        stack.enter_context(mount_small_disk(tmp_path / "data"))
        if not (tmp_path / "data").is_mount():
            skip_or_fail_test("This user cannot mount a tmpfs")
        if request.param == "postgresql":  # a cluster of its own, because it is stopped
            settings["database_url"] = create_database(stack.enter_context(run_postgres("-c listen_addresses=")))
        cluster = stack.enter_context(run_cluster(tmp_path, **settings))
        cluster.start_worker(*QUEUES)
        yield cluster


def build_term_files() -> dict[str, bytes]:
    """Return a staff list, and exports in each of which the three teachers have a course of their own."""
    files = {"staff.csv": pd.DataFrame(ADDRESSES.items(), columns=["name", "email"])}
    for index in range(FILE_COUNT):
        export = build_export("Spring 2026", index).drop(columns="rater")  # linked raters need Stan
        files[f"export{index}.csv"] = export.assign(course=export["course"] + f"-{index}")
    return {name: table.to_csv(index=False).encode() for name, table in files.items()}


def suspend_attempt(cluster: Cluster, key_pattern: str) -> tuple[psutil.Process, Job]:
    """Suspend the process of a running job whose key is LIKE `key_pattern`, and return the process and the job."""
    running_job = select(Job).where(Job.state == "running", Job.key.like(key_pattern), Job.lease_until > LONG_AGO)

    def try_suspend_attempt() -> tuple[psutil.Process, Job] | None:
        with cluster.store.transaction() as session, suppress(psutil.NoSuchProcess):
            if job := session.scalar(running_job):
                lock_row(session, Job, job.id)  # so that the attempt does not hold SQLite's one lock while suspended
                (pool_process,) = cluster.workers[-1].children()
                for child in select_running_processes(pool_process.children()):
                    if child.name() != "bash" and session.scalar(running_job.filter_by(attempt=job.attempt)) is job:
                        child.suspend()
                        return child, job
        return None

    return wait_until(try_suspend_attempt, TIMEOUT, poll_interval=0.03)


def resume_until_exit(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):  # a worker kills the attempt if it cannot renew the lease
        process.resume()
    wait_until(lambda: not select_running_processes([process]), TIMEOUT)


def expire_lease(cluster: Cluster, job: Job) -> None:
    """Expire the lease of this attempt of `job`, if its worker has not stored its end."""
    with cluster.store.transaction() as session:
        attempt = update(Job).filter_by(id=job.id, attempt=job.attempt, state="running")
        session.execute(attempt.values(lease_until=LONG_AGO))


def kill_worker_and_redis(cluster: Cluster, key_pattern: str) -> None:
    """Kill both during a matching job, and start them again."""
    _, job = suspend_attempt(cluster, key_pattern)
    processes = list_process_tree(cluster.workers[-1])
    for process in (cluster.redis, cluster.workers[-1]):
        process.kill()
        process.wait()
    wait_until(lambda: not select_running_processes(processes), TIMEOUT)
    expire_lease(cluster, job)
    cluster.start_redis()
    cluster.start_worker(*QUEUES)


@contextmanager
def interrupt_database(cluster: Cluster):
    """Crash PostgreSQL for the duration of the block, or hold SQLite's write lock for a second longer than that."""
    if cluster.store.is_sqlite:
        with cluster.store.transaction() as session:
            lock_row(session, Job, "none")
            yield
            time.sleep(1)
    else:
        with interrupt_postgres(cluster.store.engine.url.query["host"]):
            yield


def interrupt_database_during_job(cluster: Cluster, key_pattern: str) -> None:
    process, job = suspend_attempt(cluster, key_pattern)
    if cluster.store.is_sqlite:
        with interrupt_database(cluster):
            process.resume()  # the attempt waits for the lock, and is not lost
    else:
        with interrupt_database(cluster):
            resume_until_exit(process)
        expire_lease(cluster, job)


def fill_disk_during_job(cluster: Cluster, key_pattern: str, url: str) -> None:
    """Fill the disk during a matching job, until the resource at `url` reports that as its error."""
    process, job = suspend_attempt(cluster, key_pattern)
    with fill_disk(cluster.store.directory):
        resume_until_exit(process)
        expire_lease(cluster, job)
        assert "disk is full" in wait_until(lambda: get_json(cluster.api.client.get(url))["error"], TIMEOUT, 0.5)


def wait_for_field(cluster: Cluster, url: str, field: str, *values: object) -> dict:
    def get_if_matching() -> dict | None:
        resource = get_json(cluster.api.client.get(url))
        assert not resource["error"]
        return resource if resource[field] in values else None

    return wait_until(get_if_matching, TIMEOUT, 0.5)


def import_with_faults(cluster: Cluster) -> str:
    """Import the term once, despite each fault, and return the data set's id."""
    client = cluster.api.client
    url = get_batch_url(get_json(post_files(client, build_term_files())))
    accept_suggestions(client, wait_for_field(cluster, url, "state", "open"))
    answers = wait_for_field(cluster, url, "state", "open")["answers"]
    get_json(client.post(f"{url}/import"))
    fill_disk_during_job(cluster, IMPORT_JOB, url)
    assert count_imported_rows(cluster.store) == {}
    assert not list(cluster.store.directory.datasets.iterdir())

    get_json(client.put(f"{url}/answers", json=answers))
    wait_for_field(cluster, url, "state", "open")
    get_json(client.post(f"{url}/import"))
    kill_worker_and_redis(cluster, IMPORT_JOB)
    interrupt_database_during_job(cluster, IMPORT_JOB)
    dataset_id = wait_for_field(cluster, url, "state", "imported")["dataset_id"]
    assert get_json(client.get(f"{API}/datasets/{dataset_id}"))["counts"]["ratings"] == FILE_COUNT * SHEET_COUNT
    assert len(cluster.store.directory.list_ratings_paths(dataset_id)) == 1
    return dataset_id


def evaluate_with_faults(cluster: Cluster, dataset_id: str) -> str:
    """Check that faults do not change the scores, and return the URL of the finished evaluation."""
    client = cluster.api.client

    def start_evaluation() -> str:
        return f"{API}/evaluations/" + get_json(client.post(f"{API}/datasets/{dataset_id}/evaluations"))["id"]

    def read_scores(url: str) -> bytes:
        wait_for_field(cluster, url, "state", "finished")
        return client.get(f"{url}/files/course_scores.csv").raise_for_status().content

    expected_scores = read_scores(f"{API}/evaluations/{list_evaluations(client, dataset_id)[0]['id']}")
    fill_disk_during_job(cluster, "%", start_evaluation())
    url = start_evaluation()
    interrupt_database_during_job(cluster, "%")
    kill_worker_and_redis(cluster, "%.score.%")
    assert read_scores(url) == expected_scores
    return url


def release_with_faults(cluster: Cluster, evaluation_url: str, smtp_server) -> str:
    """Release the term once, check that every teacher is notified, and return the release's id."""
    store, url = cluster.store, f"{evaluation_url}/releases"
    with fill_disk(store.directory):
        assert "disk is full" in get_error(cluster.api.client.post(url, json={}), 409)["message"]
    if not store.is_sqlite:
        with interrupt_database(cluster):
            headers = {"Connection": "close"}  # Uvicorn closes the connection after an unhandled exception
            assert "database" in get_error(cluster.api.client.post(url, json={}, headers=headers), 503)["message"]
            assert "Try again in a minute" in cluster.api.client.get("/", headers=headers).text
    assert not [*store.directory.datasets.glob("*/releases/*"), *read_outcomes(store)]

    # The server, which sends the mail, is killed during its second message, and the next one starts on a full disk.
    smtp_server.stall_after = 1
    release_id = get_json(cluster.api.client.post(url, json={}))["id"]
    assert smtp_server.is_stalled.wait(TIMEOUT)
    with interrupt_database(cluster):
        cluster.api.process.kill()
        cluster.api.process.wait()
    smtp_server.stall_after = None
    cluster.start_api()
    wait_until(lambda: len(smtp_server.received) == 2, TIMEOUT)
    with fill_disk(store.directory):
        with store.transaction() as session:
            session.execute(update(Mail).values(due_at=get_utc_now()))  # ends the lease of the interrupted message
        wait_until(lambda: {state for state, *_ in read_outcomes(store)} == {"sent"}, TIMEOUT)
    assert list_recipients(smtp_server) == sorted(ADDRESSES.values())
    assert len(list(store.directory.datasets.glob("*/releases/*"))) == 1
    return release_id


def export_with_faults(cluster: Cluster, release_id: str) -> None:
    client, url = cluster.api.client, f"{API}/releases/{release_id}/course-pdfs"
    get_json(client.post(url))
    fill_disk_during_job(cluster, EXPORT_JOB, url)
    get_json(client.post(url))
    kill_worker_and_redis(cluster, EXPORT_JOB)
    interrupt_database_during_job(cluster, EXPORT_JOB)
    wait_for_field(cluster, url, "state", "finished")
    with zipfile.ZipFile(io.BytesIO(client.get(f"{url}.zip").content)) as archive:
        assert len(set(archive.namelist())) == len(archive.namelist()) == FILE_COUNT * len(ADDRESSES)
        assert all(archive.read(name).startswith(b"%PDF") for name in archive.namelist())


def test_term_is_completed_despite_killed_processes_database_outages_and_a_full_disk(cluster, smtp_server):
    evaluation_url = evaluate_with_faults(cluster, import_with_faults(cluster))
    export_with_faults(cluster, release_with_faults(cluster, evaluation_url, smtp_server))
    wait_until(lambda: not [*cluster.store.directory.attempts.iterdir(), *cluster.temporary_directory.glob("*/*/")])
    assert not [text for text in (*ADDRESSES, *ADDRESSES.values(), "too cold") if text in cluster.read_logs()]
