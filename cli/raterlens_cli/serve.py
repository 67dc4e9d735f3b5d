"""The commands that run the server: serve, worker and compile."""

import os
import signal
import socket
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from raterlens.errors import InputError
from raterlens_cli.installation import DataDirectoryOption, open_store
from raterlens_cli.termination import list_termination_signals


class QueueName(StrEnum):
    LONG = "long"
    SHORT = "short"
    IMPORT = "import"
    EVALUATION = "evaluation"


def _create_jobs_option(minimum: int) -> Any:
    return typer.Option(min=minimum, help="Jobs to run at once.", show_default="one per core")


def start_server(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    data_dir: DataDirectoryOption = None,
    workers: Annotated[int | None, _create_jobs_option(minimum=0)] = None,
) -> None:
    """Start the web application with its workers and a private Redis."""
    from raterlens.analysis import CORE_COUNT
    from raterlens_cli.api_process import run_api

    # Handle Ctrl-C, a service manager's SIGTERM and a closed terminal identically.
    for signal_number in (signal.SIGINT, *list_termination_signals()):
        signal.signal(signal_number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), _open_listener(host, port) as listener, TemporaryDirectory() as private_directory:
        store = open_store(data_dir)
        with store.directory.acquire_lock():
            run_api(store, listener, Path(private_directory), CORE_COUNT if workers is None else workers)


def start_worker(
    concurrency: Annotated[int | None, _create_jobs_option(minimum=1)] = None,
    queue: Annotated[list[QueueName] | None, typer.Option(help="Take only these jobs.", show_default="all")] = None,
    data_dir: DataDirectoryOption = None,
) -> None:
    """Run the jobs of a server that shares this data directory, database and Redis."""
    # These are read at import time. They disable BLAS threads, which are unsafe to fork, and make SIGTERM requeue
    # running jobs instead of awaiting them.
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
    os.environ["REMAP_SIGTERM"] = "SIGQUIT"
    from raterlens.analysis import CORE_COUNT
    from raterlens_backend.jobs.broker import Broker
    from raterlens_backend.jobs.queue import JobQueue
    from raterlens_worker.celery_worker import run_worker

    store = open_store(data_dir)
    if store.settings.redis_url is None:
        raise InputError("Set RATERLENS_REDIS_URL to the Redis that the server uses.")
    job_queue = JobQueue(store, Broker(store.settings.redis_url))
    with store.directory.acquire_lock():
        raise typer.Exit(run_worker(job_queue, [str(name) for name in queue or QueueName], concurrency or CORE_COUNT))


def compile_models() -> None:
    """Install CmdStan and Redis and compile the models now, instead of on first use."""
    from raterlens.analysis import load_kernels
    from raterlens.inference import compile_program, ensure_redis_server, list_programs

    typer.echo("Installing CmdStan and compiling the models. The first time, this takes a few minutes.")
    for name in list_programs():
        compile_program(name)
    load_kernels()
    if not os.environ.keys() & {"CMDSTAN", "RATERLENS_REDIS_URL"}:  # either may be set to avoid all downloads
        ensure_redis_server()
    typer.echo("The models are compiled.")


def _open_listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: {error.strerror}. Try another --port or --host.") from error
    # Connections inherit this option. Without it, a response's body waits 40 ms for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
