"""Fault injection with real processes, on both databases. One analysis gets several faults, to save time."""

from contextlib import suppress

import psutil
import pytest

from raterlens_backend.jobs.broker import Broker
from raterlens_backend.storage.data_directory import list_tree_files
from raterlens_backend.storage.store import lock_row
from raterlens_backend.storage.tables import Analysis
from tests.backend.helpers import get_error
from tests.byte_search import find_files_containing
from tests.postgres import create_database
from tests.requirements import skip_or_fail_test
from tests.server import (
    API,
    get_json,
    import_survey,
    select_running_processes,
    start_analysis,
    upload_content,
    wait_for_analysis_end,
    wait_until,
)
from tests.surveys import STUDENT_PREFIX, UNMAPPED_TEXT, simulate_survey_table, to_csv_bytes
from tests.worker.cluster import (
    TIMEOUT,
    fill_disk,
    get_jobs,
    list_process_tree,
    mount_small_disk,
    run_cluster,
    start_reference_analysis,
    suspend_stan,
)


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def cluster(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("cluster")
    settings = {"lease_seconds": "6", "min_free_megabytes": "10", "log_level": "info"}
    if request.param == "postgresql":
        settings["database_url"] = create_database(request.getfixturevalue("postgres_socket_directory"))
    with mount_small_disk(directory / "data"), run_cluster(directory, **settings) as cluster:
        cluster.start_worker()
        cluster.api.wait_for_workers()
        yield cluster


def wait_for_cleanup(cluster, analysis_url):
    """Wait until no attempt has files or processes, and no step directory but the report remains."""
    directory, steps = cluster.store.directory, f"*/analyses/{analysis_url.split('/')[-1]}/steps/mix-*"
    wait_until(
        lambda: (
            not [
                *directory.attempts.iterdir(),
                *cluster.temporary_directory.glob("*/*/"),
                *directory.datasets.glob(steps),
            ]
            and len(select_running_processes(list_process_tree(cluster.workers[0])))
            == 2  # Celery's main process and one pool process
        ),
        TIMEOUT,
    )


def test_results_are_unchanged_by_killed_or_suspended_processes(cluster, reference_tables):
    store, first = cluster.store, cluster.workers[0]
    url = start_reference_analysis(cluster.api.client)
    original = to_csv_bytes(simulate_survey_table(seed=2))
    waiting_upload = upload_content(cluster.api.client, original)

    # CmdStan is killed.
    stan, killed = suspend_stan(store, first)
    stan.kill()

    # The API and Redis are killed, and the next jobs are planned while both are down.
    def is_last_of_stage(job):
        unfinished_ids = [each.id for each in get_jobs(store, url).values() if each.state != "done"]
        return job.id != killed.id and unfinished_ids == [job.id]

    stan, resumed = suspend_stan(store, first, is_last_of_stage)
    cluster.api.process.kill()
    cluster.redis.kill()
    cluster.redis.wait()
    stan.resume()
    wait_until(lambda: get_jobs(store, url)[resumed.id].state == "done", TIMEOUT)
    cluster.start_redis()
    cluster.start_api()

    # After a chain has finished, the worker is suspended, and every job is delivered twice more.
    def list_finished_chains():
        return [job for job in get_jobs(store, url).values() if ".chain." in job.key and job.state == "done"]

    stan, frozen = suspend_stan(store, first, lambda _: list_finished_chains())
    finished_chains, suspended_processes = list_finished_chains(), [first, *first.children()]
    with store.transaction() as session:
        lock_row(session, Analysis, frozen.analysis_id)  # so that it does not hold SQLite's one lock while suspended
        for process in suspended_processes:
            process.suspend()
    Broker(cluster.settings["redis_url"]).send_jobs([*get_jobs(store, url).values()] * 2)
    second = cluster.start_worker()
    wait_until(lambda: not select_running_processes([stan]) and get_jobs(store, url)[frozen.id].losses, TIMEOUT)

    # The worker that claimed the requeued job is killed, and the first one resumes.
    stan, abandoned = suspend_stan(store, second, lambda job: job.id != frozen.id)
    second_processes = list_process_tree(second)
    second.kill()
    wait_until(lambda: not select_running_processes(second_processes), TIMEOUT)
    for process in suspended_processes:
        process.resume()

    client = cluster.api.client
    assert wait_for_analysis_end(client, url, TIMEOUT)["state"] == "finished"
    assert {name: client.get(f"{url}/files/{name}").content for name in reference_tables} == reference_tables
    jobs = get_jobs(store, url)
    assert all(jobs[job.id].losses for job in (killed, frozen, abandoned))
    assert all(job.attempt == job.losses + 1 for job in jobs.values())  # no delivery ran a job again
    assert [jobs[job.id].attempt for job in finished_chains] == [job.attempt for job in finished_chains]
    assert (store.directory.uploads / waiting_upload).read_bytes() == original
    wait_for_cleanup(cluster, url)
    assert STUDENT_PREFIX not in cluster.read_logs()


def test_cancel_terminates_cmdstan_and_removes_step_files(cluster):
    client = cluster.api.client
    url = start_analysis(client, import_survey(client))
    stan, _ = suspend_stan(cluster.store, cluster.workers[0], lambda job: job.step["kind"] != "pilot")
    traceback_count = cluster.read_logs().count("Traceback")
    assert get_json(client.post(f"{url}/cancel"))["state"] == "cancelled"
    wait_for_cleanup(cluster, url)
    assert not select_running_processes([stan])
    assert cluster.read_logs().count("Traceback") == traceback_count


def test_dataset_deletion_during_a_job_erases_all_its_data(cluster):
    client, store, markers = cluster.api.client, cluster.store, ["Doomed teacher", "doomed-", "Doomed_item"]
    table = simulate_survey_table().replace({"Teacher": markers[0], STUDENT_PREFIX: markers[1]}, regex=True)
    mapping = {"target": ["teacher"], "rater": "student", "items": [markers[2], "Q2", "Q3"]}
    dataset = import_survey(client, to_csv_bytes(table.rename(columns={"Q1": markers[2]})), mapping=mapping)
    url = start_analysis(client, dataset)
    stan, job = suspend_stan(cluster.store, cluster.workers[0], lambda job: job.step["kind"] != "pilot")
    assert len(find_files_containing(store, markers)) >= 4  # the upload, two ratings files, and the database

    client.delete(f"{API}/datasets/{dataset['id']}").raise_for_status()
    wait_for_cleanup(cluster, url)
    wait_until(
        lambda: not find_files_containing(store, [*markers, job.id], cluster.temporary_directory),
        TIMEOUT,
        poll_interval=0.5,
    )
    assert not select_running_processes([stan])
    assert not store.directory.get_dataset_path(dataset["id"]).exists()
    assert not [marker for marker in (*markers, UNMAPPED_TEXT) if marker in cluster.read_logs()]


def test_full_disk_fails_analysis_rejects_requests_and_preserves_stored_files(cluster):
    client, directory = cluster.api.client, cluster.store.directory
    if not directory.root.is_mount():
        skip_or_fail_test("This user cannot mount a tmpfs")
    other_dataset, dataset = import_survey(client, to_csv_bytes(simulate_survey_table(seed=3))), import_survey(client)
    url = start_analysis(client, dataset)
    stan, _ = suspend_stan(cluster.store, cluster.workers[0])
    stored_paths = [*list_tree_files(directory.uploads), *list_tree_files(directory.datasets)]
    # A step may have finished before CmdStan was suspended, and a failed analysis deletes its steps' files.
    before = {path: path.read_bytes() for path in stored_paths if "steps" not in path.relative_to(directory.root).parts}

    with fill_disk(directory):
        # If a lease renewal failed on the full disk before the reserve was freed, the worker has killed CmdStan.
        with suppress(psutil.NoSuchProcess):
            stan.resume()
        ended = wait_for_analysis_end(client, url, TIMEOUT)
        assert ended["state"] == "failed"
        assert "disk is full" in ended["error"]
        for response in (
            client.post(f"{API}/uploads", files={"file": ("more.csv", to_csv_bytes(simulate_survey_table()))}),
            client.post(f"{API}/datasets/{dataset['id']}/analyses", json={}),
        ):
            assert "disk is full" in get_error(response, 409)["message"]
        wait_for_cleanup(cluster, url)
        assert {path: path.read_bytes() for path in before} == before
        client.delete(f"{API}/datasets/{other_dataset['id']}").raise_for_status()

    url = start_analysis(client, dataset)
    wait_until(lambda: any(job.state == "done" for job in get_jobs(cluster.store, url).values()), TIMEOUT)
    assert not any(job.outcome["error"] for job in get_jobs(cluster.store, url).values() if job.outcome)
    get_json(client.post(f"{url}/cancel"))
