"""Hierarchical stacking as a job: its routes, its page, and its life in the queue."""

import html
import re
import time
from types import SimpleNamespace

import pytest
from sqlalchemy import select

from raterlens.analysis import Outcome
from raterlens.presentation import fit_labelled_stacking
from raterlens_backend.analyses import stacking
from raterlens_backend.datasets.management import delete_dataset
from raterlens_backend.jobs.broker import Broker
from raterlens_backend.jobs.heartbeats import send_heartbeat
from raterlens_backend.jobs.queue import MAX_FAILED_ATTEMPTS, JobQueue, StaleAttemptError
from raterlens_backend.operations.backup import create_backup
from raterlens_backend.operations.restore import restore_backup
from raterlens_backend.settings import Settings
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Job, Stacking
from raterlens_backend.web.api import diagnostics
from tests.backend.helpers import drain_queue, get_error, get_tab_html, on_both_databases
from tests.fit_fixtures import INJECTION_NAMES, install_analysis
from tests.server import API, get_json

pytestmark = pytest.mark.slow
BY = ["Programme", "Age"]


@pytest.fixture
def analysis(store, linked_fit):
    return install_analysis(store, linked_fit)


@pytest.fixture
def url(analysis):
    return f"{API}/analyses/{analysis.id}"


@pytest.fixture
def worker(queue, monkeypatch):
    """Run the queued jobs whenever a request waits for one."""
    send_heartbeat(queue.store, "working")
    monkeypatch.setattr(stacking, "time", SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: drain_queue(queue)))


def list_jobs(store) -> list[Job]:
    with store.transaction() as session:
        return list(session.scalars(select(Job).filter_by(key=stacking.STACKING_JOB)))


def get_page(client, url) -> str:
    return html.unescape(get_tab_html(client, url, "models", by=BY, stack="true"))


@on_both_databases
@pytest.mark.usefixtures("worker")
def test_api_report_and_page_share_one_job_in_any_language(client, store, url, linked_fit):
    assert get_json(client.get(f"{url}/model-choice"))["covariates"] == BY
    response = get_json(client.get(f"{url}/hierarchical-stacking", params={"by": BY[::-1]}))
    finding = response.pop("finding")
    assert response == fit_labelled_stacking(linked_fit.open_results(), BY).model_dump(mode="json")
    assert response["convergence"]["converged"]
    assert sum(group["units"] for group in response["groups"]) == 2 * 70
    assert "Age has no value for 4 raters" in finding["aside"]
    assert finding["detail"] in get_page(client, url)
    assert finding["detail"] in html.unescape(client.get(f"{url}/documents/report.html").text)
    german = get_json(client.get(f"{url}/hierarchical-stacking", params={"by": BY}, headers={"Accept-Language": "de"}))
    assert " to " in response["groups"][2]["group"]
    assert german["groups"][2]["group"] == response["groups"][2]["group"].replace(" to ", " bis ")
    assert [(job.state, job.attempt) for job in list_jobs(store)] == [("done", 1)]
    assert not list(store.directory.temporary.iterdir())


def test_invalid_requests_queue_nothing(client, store, url, create_client_with_role):
    assert "Choose from 1 to 4 characteristics" in get_tab_html(client, url, "models", stack="true")
    assert INJECTION_NAMES[0] not in get_tab_html(client, url, "models", by=INJECTION_NAMES[0], stack="true")
    assert "cannot vary with 'X'" in get_error(client.get(f"{url}/hierarchical-stacking?by=X"), 422)["message"]
    get_error(client.post(f"{url}/hierarchical-stacking/cancel?by=Age"), 409)
    get_error(client.post(f"{API}/analyses/missing/hierarchical-stacking/cancel?by=Age"), 404)
    get_error(create_client_with_role("dean", units=["Biology"]).get(f"{url}/hierarchical-stacking?by=Age"), 403)
    assert not list_jobs(store)


def test_without_worker_nothing_is_computed_and_job_stays_queued(client, store, url, monkeypatch):
    monkeypatch.setattr(diagnostics, "WORKER_TIMEOUT_SECONDS", 0)
    assert "No worker" in get_error(client.get(f"{url}/hierarchical-stacking", params={"by": BY}), 409)["message"]
    assert "were not available when this report was made" in client.get(f"{url}/documents/report.html").text
    assert "No worker is running" in get_page(client, url)
    send_heartbeat(store, "working")
    monkeypatch.setattr(diagnostics, "STACKING_TIMEOUT_SECONDS", 0)
    assert "still being" in get_error(client.get(f"{url}/hierarchical-stacking", params={"by": BY}), 409)["message"]
    assert [job.state for job in list_jobs(store)] == ["queued"]


@on_both_databases
def test_jobs_page_links_to_a_stacking_until_it_ends(client, store, queue, url):
    def list_rows():
        page = html.unescape(client.get("/jobs").text)
        rows = re.findall(r'href="([^"]*)#hierarchical">.*?data-live><span>(\w+)', page, re.DOTALL)
        assert ("Nothing is running" in page) == (not rows)
        return rows

    get_page(client, url)
    [(link, state)] = list_rows()
    assert state == "Waiting"
    queue.claim_job(list_jobs(store)[0].id)
    assert list_rows() == [(link, "Running")]
    assert "are being computed" in client.get(link).text
    client.post(f"{url}/hierarchical-stacking/cancel", params={"by": BY})
    assert list_rows() == []


def test_cancelled_or_failed_job_restarts_only_on_request(client, store, queue, url):
    get_page(client, url)
    job, _ = queue.claim_job(list_jobs(store)[0].id)
    assert "are being computed" in get_page(client, url)
    assert client.post(f"{url}/hierarchical-stacking/cancel", params={"by": BY}).status_code == 204
    assert "was cancelled" in get_page(client, url)
    with pytest.raises(StaleAttemptError):
        stacking.run_stacking_job(store, job, lambda _: None)

    form_url = f"{url.removeprefix(API)}/hierarchical-stacking"
    assert "is queued" in client.post(form_url, data={"by": BY}).text
    for _ in range(MAX_FAILED_ATTEMPTS):
        queue.fail_attempt(queue.claim_job(list_jobs(store)[0].id)[0], failure=Outcome(error="Out of memory."))
    assert "Out of memory." in get_page(client, url)
    assert get_json(client.get(url))["state"] == "finished"
    client.post(form_url, data={"by": BY})
    assert "was cancelled" in client.post(f"{form_url}/cancel", data={"by": BY}).text


def test_backup_keeps_result_and_queued_job_and_deletion_removes_them(store, queue, analysis, tmp_path):
    stacking.start_stacking(queue, analysis.id, ["Programme"])
    drain_queue(queue)
    stacking.start_stacking(queue, analysis.id, ["Age"])
    create_backup(store, tmp_path / "backup.zip")
    restored = Store(Settings(data_dir=tmp_path / "restored", database_url=None))
    restore_backup(restored, tmp_path / "backup.zip")
    expected = stacking.get_stacking(store, analysis.id, ["Programme"])
    assert expected.result
    assert stacking.get_stacking(restored, analysis.id, ["Programme"]) == expected
    drain_queue(JobQueue(restored, Broker(f"redis+socket://{tmp_path}/down")))
    assert stacking.get_stacking(restored, analysis.id, ["Age"]).state == "finished"

    delete_dataset(store, analysis.dataset_id)
    with store.transaction() as session:
        assert (session.scalars(select(Stacking)).all(), list_jobs(store)) == ([], [])
