"""docker-compose.yml, read by the compose client and run as plain processes. No container is started."""

import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
import yaml

from raterlens.inference.stan import toolchain
from raterlens_backend.storage.store import Store
from tests.postgres import run_postgres
from tests.requirements import skip_or_fail_test
from tests.server import (
    API,
    RATERLENS_COMMAND,
    build_environment,
    get_json,
    run_server,
    wait_for_analysis_end,
    wait_until,
)
from tests.worker.cluster import TIMEOUT, get_jobs, run_process, start_reference_analysis, suspend_stan

ROOT = Path(__file__).parents[2]
PASSWORDS = {"POSTGRES_PASSWORD": secrets.token_hex(), "REDIS_PASSWORD": secrets.token_hex()}


def is_supported_compose_client(command: list[str]) -> bool:
    """Return whether `command` runs Docker Compose 2 or later; version 1 prints another format."""
    if not shutil.which(command[0]):
        return False
    process = subprocess.run([*command, "version", "--short"], capture_output=True, text=True)
    return process.returncode == 0 and not process.stdout.startswith("1.")


def run_compose_config(directory: Path, variables: dict[str, str]) -> subprocess.CompletedProcess:
    clients = (["docker-compose"], ["docker", "compose"])
    client = next((command for command in clients if is_supported_compose_client(command)), None)
    if client is None:
        skip_or_fail_test("Docker Compose 2 or later is not on PATH")
    shutil.copy(ROOT / "docker-compose.yml", directory)
    (directory / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    environment = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    return subprocess.run([*client, "config"], cwd=directory, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services(tmp_path_factory) -> dict:
    process = run_compose_config(tmp_path_factory.mktemp("compose"), PASSWORDS | {"JOBS_PER_WORKER": "1"})
    assert process.returncode == 0, process.stderr
    return yaml.safe_load(process.stdout)["services"]


@pytest.mark.parametrize("missing", PASSWORDS)
def test_compose_file_has_no_default_password(tmp_path, missing):
    process = run_compose_config(tmp_path, PASSWORDS | {missing: ""})
    assert process.returncode
    assert missing in process.stderr


def test_only_the_api_is_published_and_nothing_runs_as_root(services):
    published = [(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", [])]
    assert published == [("api", "127.0.0.1")]
    assert all(service["user"] not in ("root", "0") and service["healthcheck"]["test"] for service in services.values())
    assert f"USER {services['api']['user']}\n" in (ROOT / "Dockerfile").read_text()


def find_free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


class MockDockerHost:
    """A substitute for Docker that maps each volume to a directory, and each service to a loopback port."""

    def __init__(self, directory: Path, services: dict) -> None:
        self.directory, self.services = directory, services
        self.ports = {name: find_free_port() for name in ("api", "postgres", "redis")}

    def substitute_addresses(self, name: str, text: str, replica: int = 0) -> str:
        for volume in self.services[name].get("volumes", []):
            local = self.directory / volume.get("source", f"{name}-{replica}")
            text = re.sub(rf"(?<!\S){volume['target']}\b", str(local), text)
        text = re.sub(r"@(postgres|redis):\d+", lambda match: f"@127.0.0.1:{self.ports[match[1]]}", text)
        return re.sub(r"\b8000\b", self.ports["api"], text).replace("0.0.0.0", "127.0.0.1")

    def build_command(self, name: str) -> list[str]:
        return [self.substitute_addresses(name, word) for word in self.services[name]["command"][1:]]

    def get_environment_variables(self, name: str, replica: int = 0) -> dict[str, str]:
        return {
            key: self.substitute_addresses(name, text, replica)
            for key, text in self.services[name]["environment"].items()
        }

    def get_settings(self, name: str) -> dict[str, str]:
        variables = {
            key: value for key, value in self.get_environment_variables(name).items() if key.startswith("RATERLENS_")
        }
        return {key.removeprefix("RATERLENS_").lower(): value for key, value in variables.items()}

    def is_service_healthy(self, name: str, replica: int = 0) -> bool:
        kind, *words = (
            self.substitute_addresses(name, word, replica) for word in self.services[name]["healthcheck"]["test"]
        )
        path = [Path(sys.executable).parent, toolchain.ensure_redis_server().parent, os.environ["PATH"]]
        environment = self.get_environment_variables(name) | {"PATH": os.pathsep.join(map(str, path))}
        if name == "redis":
            words = [words[0].replace("redis-cli", f"redis-cli -p {self.ports[name]}")]
        command = ["sh", "-c", *words] if kind == "CMD-SHELL" else words
        environment["PGPORT"] = self.ports["postgres"]
        return not subprocess.run(command, env=environment, capture_output=True).returncode


def get_chain_workers(store: Store, analysis_url: str) -> set[str]:
    return {job.worker for job in get_jobs(store, analysis_url).values() if ".chain." in job.key and job.worker}


def test_two_workers_share_an_analysis_and_match_sequential_results(services, tmp_path, reference_tables):
    host, log = MockDockerHost(tmp_path, services), tmp_path / "workers.log"
    workers = [("worker", 0), ("worker", 1), ("short-worker", 0), ("import-worker", 0)]
    instances = [*workers, ("api",), ("redis",), ("postgres",)]
    assert {name for name, *_ in instances} == set(services)
    assert not any(host.is_service_healthy(*instance) for instance in instances)

    with ExitStack() as stack:
        postgres_variables = host.get_environment_variables("postgres")
        options = [*host.build_command("postgres"), "-h", "127.0.0.1", "-p", host.ports["postgres"]]
        user = postgres_variables["POSTGRES_USER"]
        sockets = stack.enter_context(run_postgres(" ".join(options), user, postgres_variables["POSTGRES_PASSWORD"]))
        create = [
            "createdb",
            "-h",
            sockets,
            "-p",
            host.ports["postgres"],
            "-U",
            user,
            postgres_variables["POSTGRES_DB"],
        ]
        subprocess.run(create, check=True)
        redis = [toolchain.ensure_redis_server(), *host.build_command("redis"), "--bind", "127.0.0.1"]
        stack.enter_context(run_process([*redis, "--port", host.ports["redis"]], tmp_path / "redis.log"))
        for name, replica in workers:
            environment = build_environment() | host.get_environment_variables(name, replica)
            stack.enter_context(run_process([*RATERLENS_COMMAND, *host.build_command(name)], log, environment))
        verb, *arguments = host.build_command("api")
        assert verb == "serve"
        server = stack.enter_context(run_server(tmp_path, *arguments, **host.get_settings("api")))
        wait_until(
            lambda: all(host.is_service_healthy(*instance) for instance in instances), TIMEOUT, poll_interval=0.5
        )

        store = server.store
        url = start_reference_analysis(server.client)
        # Suspend one chain until the other worker has claimed another; otherwise one worker might claim all.
        stan, suspended_job = suspend_stan(store, psutil.Process(), lambda job: ".chain." in job.key)
        wait_until(lambda: get_chain_workers(store, url) - {suspended_job.worker}, TIMEOUT)
        stan.resume()
        assert wait_for_analysis_end(server.client, url, TIMEOUT)["state"] == "finished"
        assert {name: server.client.get(f"{url}/files/{name}").content for name in reference_tables} == reference_tables
        assert len(get_chain_workers(store, url)) == 2
        assert get_json(server.client.get(f"{API}/health"))["workers"] == "working"

        def run_command(*arguments, environment) -> str:
            process = subprocess.run([*RATERLENS_COMMAND, *arguments], env=environment, capture_output=True, text=True)
            assert process.returncode == 0, process.stdout + process.stderr
            return process.stdout

        api_environment = build_environment() | host.get_environment_variables("api")
        assert "warning" not in run_command("doctor", environment=api_environment)
        run_command("backup", tmp_path / "backup.zip", environment=api_environment)
        restore = ["restore", tmp_path / "backup.zip", "--data-dir", tmp_path / "restored"]
        assert "data sets: 1" in run_command(*restore, environment=build_environment())

    assert '"message": "An attempt succeeded."' in log.read_text()
    assert not [secret for secret in PASSWORDS.values() if secret in log.read_text() + server.log.read_text()]
