"""Uploads keep their files if the reply to their commit is lost."""

from io import BytesIO

import pytest
from sqlalchemy import select
from sqlalchemy.exc import OperationalError

from raterlens_backend.batches.lifecycle import create_batch
from raterlens_backend.datasets.uploads import receive_upload
from raterlens_backend.jobs.broker import Broker
from raterlens_backend.jobs.queue import JobQueue
from raterlens_backend.storage.tables import Batch, Upload
from tests.backend.term_releases.test_interrupted_commits import lose_commit_reply

CONTENT = b"teacher,Q1,Q2\nT01,4,5\nT02,3,2\n"


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_uploads_whose_commit_reply_is_lost_keep_their_files(store, monkeypatch, tmp_path):
    lose_commit_reply(store, monkeypatch, "uploads")
    with pytest.raises(OperationalError):
        receive_upload(store, "single.csv", BytesIO(CONTENT))
    queue = JobQueue(store, Broker(f"redis+socket://{tmp_path}/absent"))
    with pytest.raises(OperationalError):
        create_batch(queue, [("export.csv", BytesIO(CONTENT))], None)
    with store.transaction() as session:
        uploads, batch_id = session.scalars(select(Upload)).all(), session.scalars(select(Batch.id)).one()
    assert [store.directory.get_upload_path(upload).read_bytes() for upload in uploads] == [CONTENT, CONTENT]
    assert list(store.directory.get_batch_path(batch_id).iterdir())
