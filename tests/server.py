"""Helpers that run `raterlens serve` in a subprocess and call its API."""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2
import psutil

from raterlens_backend.accounts.links import create_sign_in_link
from raterlens_backend.settings import Settings
from raterlens_backend.storage.store import Store
from tests.surveys import MAPPING, simulate_survey_table, to_csv_bytes

API = "/api/v1"
COMPILE_TIMEOUT = 1800
ADMIN = {"email": "admin@example.org", "password": "only for the tests"}
RATERLENS_COMMAND = [sys.executable, "-m", "raterlens_cli"]


def wait_until(condition: Callable[[], Any], seconds: float = 60, poll_interval: float = 0.05) -> Any:
    """Poll `condition` until it returns a true value, and return that. Fail after `seconds`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"condition was still false after {seconds} seconds"
        time.sleep(poll_interval)
    return value


def select_running_processes(processes: list[psutil.Process]) -> list[psutil.Process]:
    running_processes = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                running_processes.append(process)
    return running_processes


def build_environment(**settings: str) -> dict[str, str]:
    """Return os.environ with `settings`, and without the developer's own database and Redis URLs."""
    settings = {"database_url": "", "redis_url": ""} | settings
    return os.environ | {f"RATERLENS_{name.upper()}": value for name, value in settings.items()}


def run_raterlens(*arguments: object, **settings: str) -> subprocess.CompletedProcess:
    command = [*RATERLENS_COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=build_environment(**settings))


@dataclass
class Server:
    process: subprocess.Popen
    data_dir: Path
    log: Path
    url: str
    token: str  # the admin's, which `client` sends
    client: httpx2.Client
    store: Store

    @property
    def sign_in_link(self) -> str:
        """A new link that signs a browser in as the admin, once."""
        return create_sign_in_link(self.store, get_json(self.client.get(f"{API}/me"))["id"], self.url).url

    def list_descendants(self, *command_substrings: str) -> list[psutil.Process]:
        descendants = []
        for process in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if all(part in " ".join(process.cmdline()) for part in command_substrings):
                    descendants.append(process)
        return descendants

    def wait_for_workers(self) -> None:
        wait_until(
            lambda: get_json(self.client.get(f"{API}/health"))["workers"] == "working",
            COMPILE_TIMEOUT,
            poll_interval=0.3,
        )

    def suspend_chain(self) -> psutil.Process:
        """Wait until CmdStan samples, and suspend it."""

        def try_suspend_chain() -> psutil.Process | None:
            for chain in self.list_descendants("method=sample"):
                with suppress(psutil.NoSuchProcess):
                    chain.suspend()
                    time.sleep(0.05)
                    if chain.status() == psutil.STATUS_STOPPED:
                        return chain
            return None

        return wait_until(try_suspend_chain, seconds=180, poll_interval=0.02)


@contextmanager
def run_server(directory: Path, *arguments: str, **settings: str) -> Iterator[Server]:
    """Run a server on a free port, with its data directory and log in `directory`."""
    data_dir, log = directory / "data", directory / "server.log"
    command = [*RATERLENS_COMMAND, "serve", "--port", "0", "--data-dir", str(data_dir), *arguments]
    environment = build_environment(**settings)
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=environment, start_new_session=True)
    try:
        wait_until(lambda: "Ctrl-C" in log.read_text() or process.poll() is not None)
        url_match = re.search(r"running at (http://\S+)", log.read_text())
        assert url_match, log.read_text()
        store = Store(Settings(data_dir=data_dir, database_url=environment["RATERLENS_DATABASE_URL"] or None))
        with httpx2.Client(base_url=url_match[1], timeout=60, trust_env=False) as client:
            token = create_admin_token(client, log.read_text())
            client.headers["Authorization"] = f"Bearer {token}"
            yield Server(process, data_dir, log, url_match[1], token, client, store)
    finally:
        process.send_signal(signal.SIGTERM)
        process.wait(30)


def create_admin_token(client: httpx2.Client, output: str) -> str:
    """Return an admin's API token, first creating the account if the server's `output` has a setup link."""
    if link := re.search(r"Create the first admin: (\S+)", output):
        get_json(client.post(f"{API}/auth/password", json=ADMIN | {"link": link[1]}))
    return get_json(client.post(f"{API}/auth/tokens", json=ADMIN))["token"]


def get_json(response: httpx2.Response) -> Any:
    assert response.is_success, response.text
    return response.json()


def upload_content(client: httpx2.Client, content: bytes, filename: str = "survey.csv") -> str:
    return get_json(client.post(f"{API}/uploads", files={"file": (filename, content)}))["id"]


def import_survey(client: httpx2.Client, content: bytes | None = None, **request: Any) -> dict:
    upload_id = upload_content(client, content or to_csv_bytes(simulate_survey_table()))
    return get_json(client.post(f"{API}/uploads/{upload_id}/import", json={"mapping": MAPPING} | request))


def start_analysis(client: httpx2.Client, dataset: dict, *models: str, **options: Any) -> str:
    """Start an analysis of `dataset`, and return its API URL."""
    body = {"models": models or ["mix-grm-1"]} | options
    return f"{API}/analyses/" + get_json(client.post(f"{API}/datasets/{dataset['id']}/analyses", json=body))["id"]


def wait_for_analysis_end(client: httpx2.Client, analysis_url: str, seconds: float = 300) -> dict:
    wait_until(lambda: get_json(client.get(analysis_url))["ended_at"], seconds, poll_interval=0.5)
    return get_json(client.get(analysis_url))
