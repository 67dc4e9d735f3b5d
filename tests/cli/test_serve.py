import os
import signal
import socket
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from raterlens.cache import get_cache_directory
from raterlens.inference import compile_program, ensure_redis_server
from raterlens_backend.jobs.broker import EVALUATION_QUEUE
from raterlens_backend.jobs.heartbeats import get_worker_status
from raterlens_cli.serve import _open_listener
from tests.requirements import require_program
from tests.server import (
    API,
    COMPILE_TIMEOUT,
    get_json,
    import_survey,
    run_raterlens,
    run_server,
    select_running_processes,
    start_analysis,
    wait_for_analysis_end,
    wait_until,
)


def test_sigint_stops_all_processes_and_restart_resumes_analysis(tmp_path):
    # The lease is too long to expire during the test, so the job must be requeued on shutdown.
    with run_server(tmp_path, "--workers", "1", lease_seconds="3600") as server:
        server.wait_for_workers()
        url = start_analysis(server.client, import_survey(server.client), loo=False)
        server.suspend_chain()
        processes = server.list_descendants()
        os.killpg(server.process.pid, signal.SIGINT)  # as a terminal does
        assert server.process.wait(20) == 0
        wait_until(lambda: not select_running_processes(processes), seconds=2)
        assert "Traceback" not in server.log.read_text()

    with run_server(tmp_path) as server:
        assert wait_for_analysis_end(server.client, url)["state"] == "finished"


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_child_processes_exit_with_server(tmp_path, signal_number):
    with run_server(tmp_path, "--workers", "1") as server:
        server.wait_for_workers()
        processes = server.list_descendants()
        assert server.list_descendants("redis-server")
        server.process.send_signal(signal_number)
        server.process.wait(20)
        wait_until(lambda: not select_running_processes(processes), seconds=2)


def test_accepted_connections_send_without_delay():
    with _open_listener("127.0.0.1", 0) as listener, socket.create_connection(listener.getsockname()):
        connection, _address = listener.accept()
        with connection:
            assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_analysis_stays_queued_without_worker(tmp_path):
    with run_server(tmp_path, "--workers", "0") as server:
        url = start_analysis(server.client, import_survey(server.client))
        assert get_json(server.client.get(f"{API}/health")) == {"status": "ok", "workers": "absent"}
        assert "No worker is running" in server.client.get(url.removeprefix(API)).text


@pytest.fixture
def empty_model_cache(tmp_path) -> Path:
    """A cache that has Redis and the kernels, but no toolchain and no compiled program."""
    cache = tmp_path / "cache"
    cache.mkdir()
    for source in (ensure_redis_server().parents[1], get_cache_directory() / "kernels"):
        source.mkdir(exist_ok=True)
        (cache / source.name).symlink_to(source)
    return cache


def test_server_works_during_compilation_and_after_its_failure(tmp_path, monkeypatch, empty_model_cache):
    require_program("make")
    failure = tmp_path / "fail-now"
    recipe = f"until test -e {failure}; do sleep 0.1; done; echo no compiler >&2; false"
    (tmp_path / "makefile").write_text(f".DEFAULT:\n\t@{recipe}\n")
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    with run_server(tmp_path, "--workers", "1", cache_dir=str(empty_model_cache)) as server:
        url = start_analysis(server.client, import_survey(server.client)).removeprefix(API)
        wait_until(lambda: "the models are being compiled" in server.client.get(url).text, poll_interval=0.5)
        recipes = wait_until(lambda: server.list_descendants(str(failure)), COMPILE_TIMEOUT, 0.5)
        assert recipes[0].nice() == 19
        failure.touch()
        wait_until(lambda: "The models could not be compiled" in server.log.read_text(), COMPILE_TIMEOUT, 0.5)
        wait_until(lambda: get_worker_status(server.store, [EVALUATION_QUEUE]) == "working", 120, 0.5)
        assert server.client.get("/").is_success
    assert server.process.returncode == 0
    assert "no compiler" in server.log.read_text()
    assert "Traceback" not in server.log.read_text()
    assert not list(empty_model_cache.glob("toolchain*"))  # Redis does not need it


def test_restart_reports_starting_workers_and_no_compilation(tmp_path):
    compile_program()
    statuses = set()

    def is_working() -> bool:
        statuses.add(get_worker_status(server.store))
        return "working" in statuses

    with run_server(tmp_path, "--workers", "1") as server:
        wait_until(is_working, 120, 0.3)
    assert statuses <= {"starting", "working"}
    assert "background" not in server.log.read_text()


def test_stop_of_all_processes_at_once_logs_no_traceback(tmp_path):
    """By default, systemd sends SIGTERM to every process of a service."""
    with run_server(tmp_path, "--workers", "1") as server:
        server.wait_for_workers()
        start_analysis(server.client, import_survey(server.client), loo=False)
        server.suspend_chain().resume()
        for process in [server.process, *server.list_descendants()]:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        assert server.process.wait(20) == 0
    assert "Traceback" not in server.log.read_text()


def test_only_api_listens_on_tcp_and_binds_to_loopback(server):
    processes = [psutil.Process(server.process.pid), *server.list_descendants()]
    listening = [
        connection.laddr
        for process in select_running_processes(processes)
        for connection in process.net_connections()
        if connection.status == "LISTEN"
    ]
    assert [f"http://{address.ip}:{address.port}" for address in listening] == [server.url]
    assert server.url.startswith("http://127.0.0.1:")


def test_token_is_not_logged(server):
    server.client.get(f"{API}/datasets", params={"token": server.token}).raise_for_status()
    assert server.token not in server.log.read_text()


def test_redis_socket_and_stored_files_are_private(server):
    # Other tests copy data sets into this directory themselves.
    dataset_directory = server.data_dir / "datasets" / import_survey(server.client)["id"]
    (address,) = {connection.laddr for connection in server.list_descendants("redis-server")[0].net_connections("unix")}
    paths = [
        Path(address),
        Path(address).parent,
        server.data_dir,
        *server.data_dir.glob("*"),
        dataset_directory,
        *dataset_directory.iterdir(),
    ]
    assert [path for path in paths if path.stat().st_mode & 0o077] == []


def test_crash_log_omits_exception_message_and_url(server):
    dataset = import_survey(server.client)
    (ratings,) = (server.data_dir / "datasets" / dataset["id"]).iterdir()
    ratings.unlink()
    url = f"{API}/datasets/{dataset['id']}"
    # Uvicorn closes the connection after a crash.
    response = server.client.get(f"{url}/targets?search=Teacher-4711", headers={"Connection": "close"})
    server.client.delete(url).raise_for_status()
    assert response.status_code == 500
    wait_until(lambda: "FileNotFoundError" in server.log.read_text())
    assert not [text for text in (ratings.name, "Teacher-4711") if text in server.log.read_text()]


def get_startup_error(*arguments: str, **settings: str) -> str:
    process = run_raterlens(*arguments, **settings)
    assert process.returncode == 2
    assert "Traceback" not in process.stderr
    return process.stderr


def test_port_in_use_exits_with_message(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert "--port" in get_startup_error(
            "serve", "--port", str(listener.getsockname()[1]), "--data-dir", str(tmp_path)
        )


def test_invalid_setting_exits_with_message(tmp_path):
    message = get_startup_error("serve", "--port", "0", "--data-dir", str(tmp_path), lease_seconds="soon")
    assert "RATERLENS_LEASE_SECONDS" in message


def test_database_error_message_omits_password(tmp_path):
    url = f"postgresql+psycopg://user:hunter2@/name?host={tmp_path}"
    message = get_startup_error("worker", "--data-dir", str(tmp_path), database_url=url)
    assert "The database cannot be used" in message
    assert "hunter2" not in message
