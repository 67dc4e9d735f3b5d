"""Install Redis, and CmdStan with a compiler, into private prefixes, and compile each Stan program once."""

import hashlib
import json
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from importlib.resources import files
from pathlib import Path

from filelock import FileLock
from llvmlite import binding

from raterlens.cache import get_cache_directory
from raterlens.errors import ToolchainError

CONDA_SPECS = ("cmdstan=2.39", "redis-server=8")
REDIS_SPEC = "redis-server=8"
ACTIVATION_SCRIPT = "activate.sh"  # written last, so it marks a complete prefix
PROGRAM = "ratings"
STAN_SOURCES = Path(str(files("raterlens_stan")))
# Range checks are off because Python builds every index. --O1 stores vectors as struct-of-arrays.
MAKE_FLAGS = ("STANCFLAGS=--O1", "STAN_NO_RANGE_CHECKS=true")
COMPILER_FLAGS = "-O3 -march=native"


def ensure_redis_server(on_install: Callable[[], None] = lambda: None) -> Path:
    """Return the path of the Redis executable. If it is not cached, call `on_install` and install it first."""
    # A prefix of its own, so that a server does not wait for the compiler's download, which is ten times as large.
    prefix = get_cache_directory() / f"redis-{_compute_digest([REDIS_SPEC, platform.machine()])}"
    if not (prefix / ACTIVATION_SCRIPT).exists():
        on_install()
        _install_packages(prefix, [REDIS_SPEC], "Installing Redis")
    return prefix / "bin" / "redis-server"


def is_toolchain_installed() -> bool:
    """Return whether compiling needs no download, because the toolchain is cached or CMDSTAN is set."""
    return "CMDSTAN" in os.environ or (_get_toolchain_prefix() / ACTIVATION_SCRIPT).exists()


def list_programs() -> list[str]:
    """Return the names of all Stan programs, the main program first."""
    return [PROGRAM, *sorted(path.stem for path in STAN_SOURCES.glob("*/*.stan") if path.stem == path.parent.name)]


def is_program_compiled(name: str = PROGRAM) -> bool:
    return _get_executable_path(name).exists()


def compile_program(name: str = PROGRAM) -> Path:
    """Return the path of a Stan executable. If it is not cached, install the toolchain and compile it first.

    Parameters
    ----------
    name
        The program: the default is stan/ratings.stan, and any other is stan/NAME/NAME.stan.
    """
    executable = _get_executable_path(name)
    if not executable.exists():
        executable.parent.mkdir(parents=True, exist_ok=True)
        # One lock for all builds, since they share CmdStan's own object files.
        with FileLock(get_cache_directory() / "compile.lock"):
            if not executable.exists():
                _compile_executable(executable)
    return executable


def read_cmdstan_version() -> str:
    """Return the version of the compiled program's Stan, or "none" before compilation."""
    if not is_program_compiled():
        return "none"
    info = _run_command([str(_get_executable_path(PROGRAM)), "info"], "Asking Stan for its version")
    return ".".join(re.findall(r"stan_version_\w+ = (\d+)", info))


def _compile_executable(executable: Path) -> None:
    environment = build_environment()
    build_directory = executable.parent / "build"
    shutil.rmtree(build_directory, ignore_errors=True)  # left by a build that was killed
    build_directory.mkdir()
    try:
        for source in _list_sources(executable.name):
            shutil.copy(source, build_directory)
        built_executable = build_directory / executable.name
        stanc_flags, *flags = MAKE_FLAGS
        command = ["make", "-C", environment["CMDSTAN"], f"{stanc_flags} --include-paths={build_directory}", *flags]
        _run_command([*command, str(built_executable)], f"Compiling {executable.name}.stan", environment)
        built_executable.rename(executable)
    finally:
        shutil.rmtree(build_directory, ignore_errors=True)


def _list_sources(name: str) -> list[Path]:
    directory = STAN_SOURCES if name == PROGRAM else STAN_SOURCES / name
    if not (directory / f"{name}.stan").is_file():
        raise ToolchainError(f"There is no Stan program '{name}': {directory} has no {name}.stan.")
    return sorted(directory.glob("*.stan*"))


def _get_executable_path(name: str) -> Path:
    parts = [source.read_text(encoding="utf-8") for source in _list_sources(name)]
    parts += [*CONDA_SPECS, *MAKE_FLAGS, COMPILER_FLAGS, os.environ.get("CMDSTAN", ""), _get_cpu_features()]
    return get_cache_directory() / "models" / _compute_digest(parts) / name


def _get_cpu_features() -> str:
    """Return the CPU name and features, on which -march=native depends; machines may share a cache."""
    return f"{binding.get_host_cpu_name()} {binding.get_host_cpu_features().flatten()}"


def build_environment() -> dict[str, str]:
    """Return the environment variables for CmdStan's make, installing the toolchain unless CMDSTAN is set."""
    environment = dict(os.environ)
    if "CMDSTAN" not in environment:
        prefix = _ensure_toolchain()
        dump = "import json, os; print(json.dumps(dict(os.environ)))"
        script = '. "$0" >/dev/null && "$1" -c "$2"'
        activation = ["bash", "-c", script, str(prefix / ACTIVATION_SCRIPT), sys.executable, dump]
        environment = json.loads(_run_command(activation, "Activating the compiler"))
    # conda's default flags target a processor from 2004 and put -O2 after Stan's -O3.
    return environment | {"CXXFLAGS": COMPILER_FLAGS, "CPPFLAGS": ""}


def _get_toolchain_prefix() -> Path:
    # CmdStan builds its main object file inside the prefix, for this processor.
    return get_cache_directory() / f"toolchain-{_compute_digest([*CONDA_SPECS, _get_cpu_features()])}"


def _ensure_toolchain() -> Path:
    prefix = _get_toolchain_prefix()
    if not (prefix / ACTIVATION_SCRIPT).exists():
        _install_packages(prefix, CONDA_SPECS, "Installing CmdStan")
    return prefix


def _install_packages(prefix: Path, specs: Sequence[str], action: str) -> None:
    """Install the conda-forge packages `specs` into `prefix`, unless another process does so first."""
    if any(character.isspace() for character in str(prefix)):
        raise ToolchainError(
            f"CmdStan cannot be built in '{prefix.parent}'. Set RATERLENS_CACHE_DIR to a path without spaces."
        )
    marker = prefix / ACTIVATION_SCRIPT
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix.with_suffix(".lock")):
        if not marker.exists():
            # py-rattler can crash on exit after finishing, so it runs in a subprocess and the marker signals success.
            command = [sys.executable, str(Path(__file__).with_name("conda_install.py")), str(marker)]
            installer = subprocess.run([*command, *specs], capture_output=True, text=True)
            if not marker.exists():
                raise ToolchainError(f"{action} from conda-forge failed:\n{installer.stderr[-2000:]}")


def _run_command(command: list[str], action: str, environment: dict[str, str] | None = None) -> str:
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    if process.returncode:
        raise ToolchainError(f"{action} failed:\n{process.stderr[-2000:]}")
    return process.stdout


def _compute_digest(parts: list[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:12]
