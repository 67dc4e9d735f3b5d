"""Reviews and imports that run as jobs."""

import os
import signal

import pytest
from sqlalchemy import select

from raterlens_backend.batches import lifecycle, processing
from raterlens_backend.imports import revisions
from raterlens_backend.jobs.broker import ANALYSIS_QUEUES, EVALUATION_QUEUE, IMPORT_QUEUE
from raterlens_backend.jobs.heartbeats import get_worker_status, send_heartbeat
from raterlens_backend.jobs.queue import MAX_FAILED_ATTEMPTS, StaleAttemptError
from raterlens_backend.storage.tables import Job
from raterlens_worker.tasks import run_job
from tests.backend.batches.helpers import (
    SHEET_COUNT,
    accept_suggestions,
    build_export,
    build_files,
    count_imported_rows,
    get_batch_url,
    get_imported_dataset,
    post_files,
    review_files,
)
from tests.backend.evaluations.helpers import list_evaluations
from tests.backend.helpers import drain_queue, get_error, on_both_databases
from tests.server import API, get_json, run_server, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def importing_url(client, monkeypatch) -> str:
    """The API URL of a batch whose import is queued."""
    url = get_batch_url(review_files(client, build_files("Spring 2026", "Autumn 2026")))
    monkeypatch.setattr(lifecycle, "MAX_REQUEST_SECONDS", 0)
    assert get_json(client.post(f"{url}/import"))["state"] == "importing"
    return url


def get_job(store) -> Job:
    with store.transaction() as session:
        return session.scalars(select(Job).where(Job.batch_id.is_not(None))).one()


def kill_process(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def test_pages_show_progress_and_a_missing_import_worker(client, queue, store, importing_url):
    send_heartbeat(store, "working", queue_names=ANALYSIS_QUEUES)
    assert get_json(client.get(importing_url))["workers"] == "absent"
    paths = (importing_url.removeprefix(API), "/jobs")
    assert all("No worker takes imports" in client.get(path).text for path in paths)

    send_heartbeat(store, "working", queue_names=[IMPORT_QUEUE])
    assert get_worker_status(store, [EVALUATION_QUEUE]) == "absent"
    queue.renew_lease(queue.claim_job(get_job(store).id)[0], 0.25)
    for text in (client.get(path).text for path in paths):
        assert "25% done" in text
        assert "No worker takes imports" not in text


def test_job_reports_increasing_progress(queue, store, importing_url):
    fractions = []
    processing.run_batch_job(store, queue.claim_job(get_job(store).id)[0], fractions.append)
    assert fractions == sorted(fractions)
    assert len({fraction for fraction in fractions if 0 < fraction < 1}) > 2


@on_both_databases
@pytest.mark.parametrize(("module", "name"), [(revisions, "update_comments"), (processing, "remove_batch_files")])
def test_job_that_is_killed_before_or_after_its_commit_imports_once(
    client, queue, store, monkeypatch, importing_url, module, name
):
    with monkeypatch.context() as patch:
        patch.setattr(module, name, kill_process)
        run_job(queue, get_job(store).id)
    assert get_job(store).losses == 1
    assert bool(count_imported_rows(store)) == (module is processing)

    drain_queue(queue, fail_models=True)
    batch = get_json(client.get(importing_url))
    assert get_imported_dataset(client, batch)["counts"]["ratings"] == 2 * SHEET_COUNT
    assert len(store.directory.list_ratings_paths(batch["dataset_id"])) == 1
    assert [each["state"] for each in list_evaluations(client, batch["dataset_id"])] == ["finished", "queued"]


def test_job_fails_after_max_attempts_and_can_be_repeated(client, queue, store, monkeypatch, importing_url):
    with monkeypatch.context() as patch:
        patch.setattr(revisions, "update_comments", kill_process)
        drain_queue(queue)
    assert (get_job(store).attempt, count_imported_rows(store)) == (MAX_FAILED_ATTEMPTS, {})
    assert "died three times" in client.get(importing_url.removeprefix(API)).text

    assert "Reading the files" in client.post(importing_url.removeprefix(API)).text
    drain_queue(queue)
    assert get_json(client.get(importing_url))["review"]["is_ready"]
    client.delete(importing_url).raise_for_status()
    assert list(store.directory.datasets.iterdir()) == []


@on_both_databases
def test_cancelled_attempt_stores_nothing(client, queue, store, importing_url):
    job, _ = queue.claim_job(get_job(store).id)
    batch = get_json(client.post(f"{importing_url}/cancel"))
    assert (batch["state"], bool(batch["answers"]["choices"])) == ("open", True)
    assert not queue.renew_lease(job, 0.5)
    with pytest.raises(StaleAttemptError):
        processing.run_batch_job(store, job, lambda _: None)
    assert count_imported_rows(store) == {}
    get_error(client.post(f"{importing_url}/cancel"), 409)


def test_new_answers_supersede_a_running_import(client, queue, store, importing_url):
    job, _ = queue.claim_job(get_job(store).id)
    assert get_json(client.put(f"{importing_url}/answers", json={}))["state"] == "reviewing"
    processing.run_batch_job(store, job, lambda _: None)
    assert (count_imported_rows(store), queue.renew_lease(job, 0.5)) == ({}, False)


def test_server_imports_a_large_batch_while_the_models_compile(tmp_path, monkeypatch):
    """The compiler is replaced by a process that never ends, so no worker for analyses starts."""
    (tmp_path / "sitecustomize.py").write_text(
        "import signal, sys\n"
        "if 'compile' in sys.orig_argv:\n"
        "    signal.pause()\n"
        "if 'serve' in sys.orig_argv:\n"
        "    import raterlens.inference\n"
        "    raterlens.inference.is_program_compiled = lambda *_: False\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    years = range(2005, 2020)  # the time per file makes this a job
    exports = {year: build_export(f"Spring {year}").drop(columns="rater") for year in years}  # linked raters need Stan
    files = {f"{year}.csv": export.to_csv(index=False).encode() for year, export in exports.items()}
    with run_server(tmp_path, "--workers", "1") as server:
        client = server.client

        def wait_for_batch(batch: dict, expected_state: str) -> dict:
            assert batch["state"] == expected_state
            wait_until(lambda: get_json(client.get(get_batch_url(batch)))["state"] != expected_state, 120, 0.3)
            return get_json(client.get(get_batch_url(batch)))

        batch = wait_for_batch(get_json(post_files(client, files)), "reviewing")
        batch = wait_for_batch(accept_suggestions(client, batch), "reviewing")
        batch = wait_for_batch(get_json(client.post(f"{get_batch_url(batch)}/import")), "importing")
        assert get_imported_dataset(client, batch)["counts"]["ratings"] == len(years) * SHEET_COUNT
        assert get_json(client.get(f"{API}/health"))["workers"] == "compiling"

        # The quadrature engine does not wait for the compiler.
        url = f"{API}/evaluations/{list_evaluations(client, batch['dataset_id'])[0]['id']}"
        wait_until(lambda: get_json(client.get(url))["progress"]["fraction"], 120, 0.3)
    assert "Traceback" not in server.log.read_text()
