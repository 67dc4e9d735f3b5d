import json

import pytest
from sqlalchemy import select

from raterlens.analysis import Outcome
from raterlens_backend.analyses.lifecycle import open_results
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Job
from raterlens_worker.tasks import run_job
from tests.server import API

on_both_databases = pytest.mark.parametrize("database_url", ["sqlite", "postgresql"], indirect=True)


def list_stored_files(store: Store) -> list:
    """Return every path under the upload, data set and attempt directories."""
    directory = store.directory
    return [path for root in (directory.uploads, directory.datasets, directory.attempts) for path in root.rglob("*")]


def get_error(response, status: int) -> dict:
    assert response.status_code == status, response.text
    error = response.json()["error"]
    assert error["status"] == status
    return error


def drain_queue(queue, fail_models: bool = False) -> None:
    while True:
        with queue.store.transaction() as session:
            job = session.scalar(select(Job).where(Job.state == "queued"))
        if job is None:
            return
        if fail_models and job.step.get("model"):
            queue.finish_job(queue.claim_job(job.id)[0], Outcome(error="Out of <memory>."))
        else:
            run_job(queue, job.id)


def get_tab_html(client, analysis_url: str, tab: str, **query: str) -> str:
    return client.get(f"{analysis_url.removeprefix(API)}/{tab}", params=query).raise_for_status().text


def mark_model_not_converged(store: Store, analysis_url: str, model: str) -> None:
    """Mark `model` as not converged in the stored results, because non-convergence cannot be forced reliably."""
    summary_path = open_results(store, analysis_url.split("/")[-1]).directory / "results.json"
    summary = json.loads(summary_path.read_text())
    summary["models"][model] |= {"converged": False, "usable": False}
    summary_path.write_text(json.dumps(summary))
