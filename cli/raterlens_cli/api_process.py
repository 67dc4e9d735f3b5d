"""Run the API in this process, and Redis and the workers under the supervisor."""

import gc
import socket
import sys
from pathlib import Path

import typer
import uvicorn

from raterlens.inference import is_program_compiled
from raterlens_backend.accounts.links import create_setup_link
from raterlens_backend.accounts.settings import AccountSettings
from raterlens_backend.jobs.broker import Broker
from raterlens_backend.jobs.queue import JobQueue
from raterlens_backend.storage.store import Store
from raterlens_backend.web.application import create_app
from raterlens_backend.web.rendering import compile_report_templates
from raterlens_cli.supervisor import Supervisor

# A full collection stops all requests while it traverses the cached reports, which are long-lived. The default is 700.
GC_ALLOCATION_THRESHOLD = 50_000
# While one thread computes, another waits this long for the GIL after each database call. The default is 0.005.
GIL_SWITCH_INTERVAL_SECONDS = 0.001


def run_api(store: Store, listener: socket.socket, private_directory: Path, worker_count: int) -> None:
    # The length of a Unix socket path is limited, so the socket is not in the data directory.
    redis_socket = None if store.settings.redis_url else private_directory / "redis.sock"
    redis_url = store.settings.redis_url or f"redis+socket://{redis_socket}"
    # A page uses up to eight transactions, and a new connection for each would be half of its cost.
    app = create_app(JobQueue(Store(store.settings, is_pooled=True), Broker(redis_url)))
    compile_report_templates()
    sys.setswitchinterval(GIL_SWITCH_INTERVAL_SECONDS)
    gc.freeze()
    gc.set_threshold(GC_ALLOCATION_THRESHOLD)
    # Uvicorn's default logs would contain request URLs and exception messages.
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=3))

    def stop_server() -> None:
        server.should_exit = True

    with Supervisor(store, redis_url, redis_socket, worker_count).run_in_background(on_failure=stop_server):
        _print_startup_message(store, listener, is_compiling=worker_count > 0 and not is_program_compiled())
        server.run(sockets=[listener])


def _print_startup_message(store: Store, listener: socket.socket, is_compiling: bool) -> None:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    typer.echo(f"Raterlens is running at {address} with its data in {store.directory.root}")
    print_setup_link(store, address)
    if is_compiling:
        typer.echo("Stan is being set up in the background, once. Imports, scores and reports work meanwhile.")
    typer.echo("Press Ctrl-C to stop.")


def print_setup_link(store: Store, url: str) -> None:
    """Print the link that creates the first admin, unless an account exists."""
    if link := create_setup_link(store, AccountSettings.from_environment().public_url or url):
        typer.echo(f"Create the first admin: {link.url}")
