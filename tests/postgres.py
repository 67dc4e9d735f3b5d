"""Temporary PostgreSQL clusters. The fixtures use only a Unix socket; `run_postgres` can also listen on TCP."""

import os
import secrets
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import pytest

from tests.requirements import require_program

SYSTEM_USER = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root


@pytest.fixture(scope="session")
def postgres_socket_directory() -> Iterator[str]:
    with run_postgres("-c listen_addresses=") as directory:
        yield directory


@contextmanager
def run_postgres(options: str, user_name: str = "postgres", password: str | None = None) -> Iterator[str]:
    """Run a temporary PostgreSQL cluster, and yield its socket directory. TCP connections need `password`."""
    with TemporaryDirectory() as directory:
        if SYSTEM_USER:
            shutil.chown(directory, SYSTEM_USER)
        Path(directory, "password").write_text(password or secrets.token_hex())
        authentication_options = [
            f"--username={user_name}",
            "--pwfile=password",
            "--auth-local=trust",
            "--auth-host=scram-sha-256",
        ]
        _run_program(directory, "initdb", *authentication_options, "--encoding=UTF8", "--no-locale", "--no-sync")
        _run_program(
            directory, "pg_ctl", "start", "-l", f"{directory}/log", "-o", f"-k {directory} {options} -c fsync=off"
        )
        try:
            yield directory
        finally:
            _run_program(directory, "pg_ctl", "stop", "--mode=immediate")


@contextmanager
def interrupt_postgres(directory: str) -> Iterator[None]:
    """Stop the cluster in `directory` as a crash does, and start it with the same options when the block ends."""
    _run_program(directory, "pg_ctl", "stop", "--mode=immediate")
    try:
        yield
    finally:
        _run_program(directory, "pg_ctl", "restart", "-l", f"{directory}/log")


def _run_program(directory: str, name: str, *arguments: str) -> None:
    command = [require_program("initdb").resolve().with_name(name), "-D", f"{directory}/data", *arguments]
    subprocess.run(command, user=SYSTEM_USER, cwd=directory, check=True, stdout=subprocess.DEVNULL)


@pytest.fixture
def postgres_url(postgres_socket_directory: str) -> str:
    return create_database(postgres_socket_directory)


def create_database(socket_directory: str) -> str:
    name = f"test_{secrets.token_hex(4)}"
    with psycopg.connect(host=socket_directory, user="postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"postgresql+psycopg://postgres@/{name}?host={socket_directory}"
