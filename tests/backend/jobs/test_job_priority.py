"""The order in which a real Redis delivers jobs."""

import subprocess
from tempfile import TemporaryDirectory

import pytest

from raterlens.analysis import Step
from raterlens.inference import ensure_redis_server
from raterlens_backend.jobs.broker import LONG_QUEUE, Broker
from raterlens_backend.storage.tables import Job
from tests.server import wait_until


@pytest.fixture
def broker():
    with TemporaryDirectory() as directory:  # pytest's paths are too long for a socket
        command = [ensure_redis_server(), "--port", "0", "--unixsocket", f"{directory}/redis", "--save", ""]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            try:
                broker = Broker(f"redis+socket://{directory}/redis")
                wait_until(broker.is_reachable)
                yield broker
            finally:
                process.terminate()


def build_job(model: str) -> Job:
    return Job(id=model, step=Step(kind="chain", model=model).model_dump(), queue=LONG_QUEUE)


@pytest.mark.slow
def test_smaller_models_are_delivered_first_and_waiting_jobs_are_not_resent(broker):
    broker.send_jobs([build_job("mix-grm-3")], only_to_empty_queues=True)
    broker.send_jobs([build_job("mix-grm-3")], only_to_empty_queues=True)
    broker.send_jobs(map(build_job, ["mix-grm-2", "mix-grm-1", "mix-gpcm-2", "gt-grm"]))
    with broker.celery.connection_for_read() as connection:
        messages = iter(lambda: connection.default_channel.basic_get(LONG_QUEUE, no_ack=True), None)
        job_ids = [message.decode()[0][0] for message in messages]
    assert job_ids == ["mix-grm-1", "gt-grm", "mix-grm-2", "mix-gpcm-2", "mix-grm-3"]
