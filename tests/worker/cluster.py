"""An API, workers and Redis as separate processes, so that a test can inject a fault into each."""

import errno
import re
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest
from sqlalchemy import select

from raterlens.inference import ensure_redis_server
from raterlens_backend.settings import Settings
from raterlens_backend.storage.data_directory import DataDirectory
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Job
from tests.server import (
    RATERLENS_COMMAND,
    Server,
    build_environment,
    import_survey,
    run_server,
    start_analysis,
    wait_until,
)
from tests.surveys import simulate_survey_table, to_csv_bytes

TIMEOUT = 300  # seconds; only a test that fails waits this long
# Large enough for polling to find a running CmdStan process under load.
REFERENCE_SURVEY = to_csv_bytes(simulate_survey_table(students=150))


@contextmanager
def run_process(command: list, log: Path, environment: dict[str, str] | None = None):
    with log.open("a") as output:
        process = psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=output)
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            for member in list_process_tree(process):
                member.resume()
            process.terminate()
        process.wait(TIMEOUT)


@contextmanager
def mount_small_disk(directory):
    """Mount a 48 MB tmpfs if permitted, which also puts the temporary directory on another file system."""
    directory.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=48m,mode=700", "tmpfs", directory]
    subprocess.run(mount, capture_output=True)
    try:
        yield
    finally:
        if directory.is_mount():
            subprocess.run(["umount", "--lazy", directory], check=True)


@contextmanager
def fill_disk(directory: DataDirectory):
    """Fill the small disk of `directory` during the block, which starts once a server has freed its reserve."""
    assert directory.root.is_mount()
    if (directory.database / "raterlens.sqlite").exists():  # an earlier block may just have used up the reserve
        wait_until((directory.database / "reserve").exists, TIMEOUT)
    filler = directory.root / "filler"
    with pytest.raises(OSError, match=rf"Errno {errno.ENOSPC}"):
        filler.write_bytes(bytes(2 * psutil.disk_usage(str(directory.root)).total))
    try:
        wait_until(lambda: not (directory.database / "reserve").exists(), TIMEOUT)
        yield
    finally:
        filler.unlink()


def list_process_tree(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def start_reference_analysis(client) -> str:
    """Start the reference analysis with named raters, since pseudonyms would reorder them per installation."""
    return start_analysis(client, import_survey(client, REFERENCE_SURVEY, named_raters=True), "mix-grm-1", seed=7)


def get_jobs(store: Store, analysis_url: str) -> dict[str, Job]:
    with store.transaction() as session:
        jobs = session.scalars(select(Job).where(Job.analysis_id == analysis_url.split("/")[-1]))
        return {job.id: job for job in jobs}


def suspend_stan(store: Store, worker: psutil.Process, predicate=lambda job: True) -> tuple[psutil.Process, Job]:
    """Suspend a CmdStan process of `worker` whose job satisfies `predicate`, and return the process and the job.

    Polling can miss all runs of a short step, such as a pilot, so `predicate` must also accept later jobs.
    """

    def try_suspend_stan():
        for stan in worker.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if attempt := re.search(r" file=\S*/(\w{16})-\d+/", " ".join(stan.cmdline())):
                    stan.suspend()
                    while stan.status() not in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE):
                        time.sleep(0.005)
                    with store.transaction() as session:
                        job = session.get(Job, attempt[1])
                    if stan.status() == psutil.STATUS_STOPPED and job and predicate(job):
                        return stan, job
                    stan.resume()
        return None

    return wait_until(try_suspend_stan, TIMEOUT, poll_interval=0.02)


class Cluster(ExitStack):
    api: Server
    redis: psutil.Popen

    def __init__(self, directory: Path, redis_command: list, **settings: str) -> None:
        super().__init__()
        self.directory, self.settings, self._redis_command = directory, settings, redis_command
        self.workers: list[psutil.Popen] = []
        database_url = settings.get("database_url")
        self.store = Store(Settings(data_dir=directory / "data", database_url=database_url, scratch_dir=None))
        self.temporary_directory = directory / "scratch"

    def start_redis(self) -> None:
        self.redis = self.enter_context(run_process(self._redis_command, self.directory / "redis.log"))

    def start_api(self) -> None:
        if hasattr(self, "api"):
            self.api.log.rename(self.directory / f"api-{self.api.process.pid}.log")
        self.api = self.enter_context(run_server(self.directory, "--workers", "0", **self.settings))

    def start_worker(self, *queue_names: str) -> psutil.Popen:
        """Start a worker for `queue_names`, or for all queues if there are none."""
        command = [*RATERLENS_COMMAND, "worker", "--concurrency", "1", "--data-dir", self.store.directory.root]
        command += [f"--queue={name}" for name in queue_names]
        environment = build_environment(scratch_dir=str(self.temporary_directory), **self.settings)
        self.workers.append(self.enter_context(run_process(command, self.directory / "workers.log", environment)))
        return self.workers[-1]

    def read_logs(self) -> str:
        return "".join(path.read_text() for path in self.directory.glob("*.log"))


@contextmanager
def run_cluster(directory: Path, **settings: str):
    """Yield a cluster whose Redis and API are running. It has no worker yet."""
    with TemporaryDirectory() as socket_directory:
        socket = f"{socket_directory}/redis"
        redis_command = [ensure_redis_server(), "--port", "0", "--unixsocket", socket, "--save", ""]
        with Cluster(directory, redis_command, redis_url=f"redis+socket://{socket}", **settings) as cluster:
            cluster.start_redis()
            cluster.start_api()
            yield cluster
