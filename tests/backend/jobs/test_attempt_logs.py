import logging

import pytest
from sqlalchemy import delete, update

from raterlens_backend.jobs.broker import EVALUATION_QUEUE
from raterlens_backend.storage.tables import Job
from raterlens_worker.standalone_jobs import HANDLERS
from raterlens_worker.tasks import run_job


@pytest.mark.parametrize(
    ("statement", "expects_traceback"),
    [(update(Job).values(fraction=0.5), True), (update(Job).values(state="cancelled"), False), (delete(Job), False)],
    ids=["running", "cancelled", "deleted"],
)
def test_exception_is_logged_only_while_the_attempt_is_current(
    queue, store, tmp_path, monkeypatch, statement, expects_traceback
):
    def read_removed_file(*_):
        with store.transaction() as session:
            session.execute(statement)
        (tmp_path / "removed").read_bytes()

    handler = logging.FileHandler(tmp_path / "worker.log")
    monkeypatch.setattr(logging.getLogger(), "handlers", [handler])
    monkeypatch.setitem(HANDLERS, "read", read_removed_file)
    with store.transaction() as session:
        session.add(Job(id="job", key="read", step={}, queue=EVALUATION_QUEUE))
    run_job(queue, "job")
    handler.close()
    assert ("Traceback" in (tmp_path / "worker.log").read_text()) == expects_traceback
