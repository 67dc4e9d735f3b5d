"""Run Redis and the workers as child processes of the API, restart them if they exit, and stop them with it."""

import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import cast

from sqlalchemy.exc import SQLAlchemyError

from raterlens.inference import ensure_redis_server, is_program_compiled, list_programs
from raterlens_backend.errors import DiskFullError
from raterlens_backend.jobs import heartbeats
from raterlens_backend.jobs.broker import ANALYSIS_QUEUES, EVALUATION_QUEUE, IMPORT_QUEUE, SHORT_QUEUE
from raterlens_backend.storage.store import Store
from raterlens_worker.process_group import ProcessGroup

CLI_COMMAND = [sys.executable, "-P", "-m", "raterlens_cli"]
WORKER_COMMAND = [*CLI_COMMAND, "worker", "--concurrency"]
# At the lowest priority, the compiler gets only the CPU time that pages, imports and evaluations leave.
COMPILE_COMMAND = ["nice", "-n", "19", *CLI_COMMAND, "compile"]
RESTART_SECONDS = 2
STOP_TIMEOUT_SECONDS = 5
WORKER_IMPORT_SECONDS = 60  # a worker sends no heartbeat while it imports its modules, which is slow the first time
Process = subprocess.Popen[bytes]

log = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, store: Store, redis_url: str, redis_socket: Path | None, worker_count: int) -> None:
        """Configure the supervisor. If `redis_socket` is given, install a private Redis for that socket."""
        self._store = store
        self._redis_commands = [_build_redis_command(redis_socket)] if redis_socket else []
        self._worker_count = worker_count
        settings = {"RATERLENS_DATA_DIR": str(store.directory.root), "RATERLENS_REDIS_URL": redis_url}
        self._environment = os.environ | settings
        self._stop_event = threading.Event()
        self._failure: Exception | None = None
        self._redis: list[Process] = []  # empty with an external Redis
        self._workers: list[Process] = []
        self._compilers: list[Process] = []  # at most one, which is not restarted

    @contextmanager
    def run_in_background(self, on_failure: Callable[[], None]) -> Iterator[None]:
        """Supervise in a background thread, so that the API serves requests while the models compile."""
        thread = threading.Thread(target=self._run_process_group, args=[on_failure])
        thread.start()
        try:
            yield
        finally:
            self._stop_event.set()
            thread.join()
        if self._failure:
            raise self._failure

    def _run_process_group(self, on_failure: Callable[[], None]) -> None:
        try:
            with ProcessGroup() as group:
                try:
                    self._start_processes(group)
                    while not self._stop_event.wait(RESTART_SECONDS):
                        self._restart_ended_processes(group)
                finally:
                    # workers first, because they need Redis to requeue their jobs
                    _stop_processes([*self._compilers, *self._workers])
                    _stop_processes(self._redis)
        except Exception as error:
            self._failure = error
            on_failure()

    def _start_processes(self, group: ProcessGroup) -> None:
        self._redis += [self._start_process(group, command) for command in self._redis_commands]
        if not self._worker_count:
            return
        # Imports need no models, so their worker starts before the compilation.
        self._start_worker(group, 1, IMPORT_QUEUE)
        if not all(map(is_program_compiled, list_programs())):
            self._compilers.append(self._start_process(group, COMPILE_COMMAND))
        if not is_program_compiled():
            # Quadrature needs no Stan program, so evaluations also run during the compilation.
            self._start_worker(group, self._worker_count, EVALUATION_QUEUE)
            if not self._wait_for_main_program(group):
                return
        self._start_worker(group, self._worker_count)
        # A second worker prevents sampling jobs from blocking checks, reports and evaluations.
        self._start_worker(group, 1, SHORT_QUEUE, EVALUATION_QUEUE)

    def _wait_for_main_program(self, group: ProcessGroup) -> bool:
        """Return True once the main Stan program is compiled, or False if the compiler fails or the server stops."""
        with heartbeats.send_startup_heartbeats(self._store, ANALYSIS_QUEUES):
            while self._compilers[0].poll() is None and not is_program_compiled():
                if self._stop_event.wait(RESTART_SECONDS):
                    return False
                self._restart_ended_processes(group)
        if not is_program_compiled():
            log.error(
                "The models could not be compiled, so jobs that need Stan wait. Imports, other evaluations and reports "
                "work. Remove the cause, which may be too little memory, and start the server again."
            )
        return is_program_compiled()

    def _start_worker(self, group: ProcessGroup, concurrency: int, *queue_names: str) -> None:
        """Start a worker for `queue_names`, or for all queues if there are none."""
        queue_options = [argument for name in queue_names for argument in ("--queue", name)]
        self._workers.append(self._start_process(group, [*WORKER_COMMAND, str(concurrency), *queue_options]))
        with suppress(SQLAlchemyError, DiskFullError):  # a lost heartbeat must not stop the server
            heartbeats.send_heartbeat(self._store, "starting", None, queue_names or None, WORKER_IMPORT_SECONDS)

    def _restart_ended_processes(self, group: ProcessGroup) -> None:
        for name, processes in {"Redis": self._redis, "A worker": self._workers}.items():
            for index, process in enumerate(processes):
                if process.poll() is not None:
                    log.warning("%s ended with status %s and is started again.", name, process.returncode)
                    processes[index] = self._start_process(group, cast(list[str], process.args))

    def _start_process(self, group: ProcessGroup, command: list[str]) -> Process:
        """Start `command` in `group`. Its stdout, which has only banners, is discarded; stderr is inherited."""
        devnull = subprocess.DEVNULL
        return subprocess.Popen(command, env=self._environment, stdin=devnull, stdout=devnull, process_group=group.id)


def _build_redis_command(socket: Path) -> list[str]:
    executable = ensure_redis_server(on_install=lambda: print("Installing Redis. This happens once.", flush=True))
    # No TCP port and no persistence: the database stores every job.
    return [str(executable), "--port", "0", "--unixsocket", str(socket), "--unixsocketperm", "600", "--save", ""]


def _stop_processes(processes: list[Process]) -> None:
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + STOP_TIMEOUT_SECONDS
    for process in processes:
        with suppress(subprocess.TimeoutExpired):
            process.wait(max(deadline - time.monotonic(), 0))
        process.kill()
        process.wait()
