"""The state transitions of jobs. The tests in tests/worker repeat them with real processes."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import select, update

from raterlens.analysis import Outcome, Step
from raterlens_backend.jobs.orphan_cleanup import remove_orphaned_attempts
from raterlens_backend.jobs.queue import CRASH_OUTCOME, MAX_FAILED_ATTEMPTS, require_current_attempt
from raterlens_backend.storage.tables import Job, get_utc_now
from raterlens_worker.isolation import HUNG_OUTCOME
from tests.backend.helpers import get_error, list_stored_files, on_both_databases
from tests.server import API, get_json, import_survey, start_analysis

pytestmark = on_both_databases


@pytest.fixture
def analysis_url(client):
    return start_analysis(client, import_survey(client), "mix-grm-1", "mix-gpcm-1")


@pytest.fixture
def job_id(store, analysis_url):
    return list_jobs(store)[0].id


def list_jobs(store, *conditions):
    with store.transaction() as session:
        return list(session.scalars(select(Job).where(*conditions).order_by(Job.created_at)))


def get_job(store, job_id):
    return list_jobs(store, Job.id == job_id)[0]


def begin_attempt(queue, job_id, content="draws"):
    job, workspace = queue.claim_job(job_id)
    queue.store.directory.get_attempt_path(job).mkdir()
    (queue.store.directory.get_attempt_path(job) / "file").write_text(content)
    return job, workspace.get_step_directory(Step.model_validate(job.step))


def expire_leases(queue):
    with queue.store.transaction() as session:
        session.execute(update(Job).values(lease_until=get_utc_now() - timedelta(seconds=1)))
    queue.recover_jobs()


def test_concurrent_deliveries_claim_a_job_once(queue, job_id):
    with ThreadPoolExecutor(6) as pool:
        claims = list(pool.map(queue.claim_job, [job_id] * 6))
    assert sum(claim is not None for claim in claims) == 1


def test_job_with_a_valid_lease_is_not_requeued(queue, store, job_id):
    job, _ = begin_attempt(queue, job_id)
    queue.recover_jobs()
    remove_orphaned_attempts(store)
    assert queue.renew_lease(job, 0.5)
    assert store.directory.get_attempt_path(job).exists()


def test_long_transaction_of_a_job_does_not_block_its_keepalive(queue, store, job_id):
    store.settings.lease_seconds = 2
    job, _ = begin_attempt(queue, job_id)
    with store.transaction() as session:
        require_current_attempt(session, job)
        start = time.monotonic()
        assert queue.renew_lease(job, 0.5)
        assert time.monotonic() - start < store.settings.lease_seconds
    assert get_job(store, job_id).fraction == 0


def test_only_current_attempt_commits_its_outcome_and_files(queue, store, job_id):
    stale, published = begin_attempt(queue, job_id, "stale")
    expire_leases(queue)
    current, _ = begin_attempt(queue, job_id, "current")

    assert not queue.renew_lease(stale, 0.5)
    queue.finish_job(stale, Outcome(cpu_seconds=1))
    assert not published.exists()

    queue.finish_job(current, Outcome(cpu_seconds=2))
    assert (published / "file").read_text() == "current"
    assert get_job(store, job_id).outcome["cpu_seconds"] == 2
    remove_orphaned_attempts(store)
    assert not store.directory.get_attempt_path(stale).exists()


def test_job_fails_after_max_attempts_and_other_models_continue(queue, store, job_id):
    for _ in range(MAX_FAILED_ATTEMPTS):
        assert get_job(store, job_id).state == "queued"
        queue.claim_job(job_id)
        expire_leases(queue)
    failed_job = get_job(store, job_id)
    assert failed_job.outcome["error"] == CRASH_OUTCOME.error
    assert {"mix-grm-1", "mix-gpcm-1"} - {failed_job.step["model"]} <= {
        job.step["model"] for job in list_jobs(store, Job.state == "queued")
    }


def test_graceful_shutdown_is_not_a_failed_attempt(queue, store, job_id):
    for _ in range(MAX_FAILED_ATTEMPTS + 1):
        queue.release_job(queue.claim_job(job_id)[0])
    assert (get_job(store, job_id).state, get_job(store, job_id).losses) == ("queued", 0)


def test_concurrently_finished_jobs_end_the_analysis(queue, store, client, analysis_url):
    while queued_jobs := list_jobs(store, Job.state == "queued"):
        claimed = [queue.claim_job(job.id)[0] for job in queued_jobs]
        with ThreadPoolExecutor(len(claimed)) as pool:
            list(pool.map(queue.finish_job, claimed, [Outcome(error="The disk is full.")] * len(claimed)))
    analysis = get_json(client.get(analysis_url))
    assert (analysis["state"], analysis["error"]) == ("failed", "The disk is full.")
    assert "The disk is full." in client.get(analysis_url.removeprefix(API)).text


def test_cancel_stops_running_and_waiting_jobs(queue, store, client, analysis_url, job_id):
    job, published = begin_attempt(queue, job_id)
    assert get_json(client.post(f"{analysis_url}/cancel"))["state"] == "cancelled"
    assert not queue.renew_lease(job, 0.5)
    queue.finish_job(job, Outcome())
    assert not published.exists()
    assert {queue.claim_job(each.id) for each in list_jobs(store)} == {None}
    get_error(client.post(f"{analysis_url}/cancel"), 409)
    get_error(client.get(f"{analysis_url}/results"), 409)


def test_dataset_deletion_removes_a_running_job_and_its_files(queue, store, client, analysis_url, job_id):
    job, _ = begin_attempt(queue, job_id)
    client.delete(f"{API}/datasets/{get_json(client.get(analysis_url))['dataset_id']}").raise_for_status()
    assert not queue.renew_lease(job, 0.5)
    queue.finish_job(job, Outcome())
    remove_orphaned_attempts(store)
    assert (list_jobs(store), list_stored_files(store)) == ([], [])


def test_progress_includes_running_job(queue, client, analysis_url, job_id):
    assert get_json(client.get(analysis_url))["progress"]["fraction"] == 0
    queue.renew_lease(queue.claim_job(job_id)[0], 0.5)
    analysis = get_json(client.get(analysis_url))
    assert analysis["state"] == "running"
    assert 0 < analysis["progress"]["fraction"] < 1


def test_step_error_is_translated(queue, client, analysis_url, job_id):
    queue.finish_job(queue.claim_job(job_id)[0], HUNG_OUTCOME)
    steps = get_json(client.get(f"{analysis_url}/steps", headers={"Accept-Language": "de"}))["steps"]
    assert [step["error"] for step in steps if step["error"]] == [
        "Der Schritt hat nicht mehr gerechnet und musste beendet werden."
    ]
