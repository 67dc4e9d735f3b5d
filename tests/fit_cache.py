"""An on-disk cache of analysis steps, shared by test runs, pytest-xdist workers and checkouts.

An entry is the output directory and the outcome of one step. Its key covers the ratings, pupils and options, the step's
parameters, the library and Stan sources, the installed packages and the processor. Steps are seeded, so a cache hit
equals a recomputation. The key does not cover monkeypatches: a test that patches the library calls `analyze`.

The cache is in RATERLENS_TEST_FITS, by default `test-fits` in Raterlens's cache directory.
"""

import os
import shutil
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from importlib.metadata import distributions
from pathlib import Path
from unittest.mock import patch

from filelock import FileLock, Timeout
from llvmlite import binding

from raterlens.analysis import Outcome, Step, Workspace, list_next_steps, local, run_step
from raterlens.cache import get_cache_directory

ROOT = Path(__file__).parents[1]
CACHE_DIRECTORY = Path(os.environ.get("RATERLENS_TEST_FITS") or get_cache_directory() / "test-fits")
MAX_UNUSED_SECONDS = 2 * 24 * 3600
SAMPLING_STEP_KINDS = ("pilot", "tune", "warmup", "chain", "check")
# These packages only consume draws, so a change in them repeats the scoring and the report but not the sampling.
POST_SAMPLING_PACKAGES = ("presentation", "publication", "results", "translations")


def compute_digest(parts: Iterable[bytes]) -> str:
    return sha256(b"".join(sha256(part).digest() for part in parts)).hexdigest()[:20]


def compute_source_digest(root: Path, excluded_packages: Iterable[str] = ()) -> str:
    """Hash the path and content of each file of the library and the Stan program in the checkout `root`."""
    excluded = {"__pycache__", *excluded_packages}
    paths = sorted(path.relative_to(root) for name in ("raterlens", "stan") for path in (root / name).rglob("*"))
    paths = [path for path in paths if (root / path).is_file() and excluded.isdisjoint(path.parts)]
    return compute_digest(part for path in paths for part in (bytes(path), (root / path).read_bytes()))


def compute_environment_digest() -> str:
    """Hash the interpreter, package versions, processor, CmdStan override and this module."""
    packages = sorted({f"{package.name}=={package.version}" for package in distributions()})
    parts = [sys.version, *packages, binding.get_host_cpu_features().flatten(), os.environ.get("CMDSTAN", "")]
    return compute_digest([*map(str.encode, parts), Path(__file__).read_bytes()])


# Computed at import, so that the digest matches the loaded code even if a file is edited during a test run.
SAMPLING_DIGEST = compute_environment_digest() + compute_source_digest(ROOT, POST_SAMPLING_PACKAGES)
LIBRARY_DIGEST = compute_source_digest(ROOT)


def run_cached_steps(workspace: Workspace) -> dict[str, Outcome]:
    """Fill `workspace` with the output of every step, and return the outcomes by step key.

    A step that another process is computing is postponed, so processes that need the same fit divide its steps.
    """
    outcomes = {}
    while ready_steps := list_next_steps(workspace.options, outcomes):
        for step in ready_steps:
            output_directory = workspace.get_step_directory(step)
            output_directory.mkdir(exist_ok=True)
            with suppress(Timeout):
                outcomes[step.key] = _load_or_run_step(workspace, step, output_directory, lambda _: None, timeout=0.05)
                assert not outcomes[step.key].error, (step.key, outcomes[step.key].error)
                break
    return outcomes


def analyze_with_cache(*arguments, **keywords):
    """Call `analyze` with the cache replacing each step's computation; its scheduling and exports still run."""
    with patch.object(local, "run_step", _load_or_run_step):
        return local.analyze(*arguments, **keywords)


def remove_unused_fits() -> None:
    """Delete the fits that no test has requested for MAX_UNUSED_SECONDS."""
    for fit_directory in CACHE_DIRECTORY.glob("[0-9a-f]" * 20):
        with suppress(FileNotFoundError):  # a concurrent test run deleted it
            if time.time() - fit_directory.stat().st_mtime > MAX_UNUSED_SECONDS:
                shutil.rmtree(fit_directory)


def _get_entry_path(workspace: Workspace, step: Step) -> Path:
    """Return the directory of the cached output of `step`, and mark its fit as used."""
    input_files = sorted(path for path in workspace.root.iterdir() if path.is_file())
    fit_directory = CACHE_DIRECTORY / compute_digest([SAMPLING_DIGEST.encode(), *map(Path.read_bytes, input_files)])
    fit_directory.mkdir(parents=True, exist_ok=True)
    fit_directory.touch()
    parts = [
        "" if step.kind in SAMPLING_STEP_KINDS else LIBRARY_DIGEST,
        step.model_dump_json(exclude={"outcomes"}),
        # The outcomes of successful steps follow from the rest of the key, except for their order and CPU times.
        *sorted(f"{key}: {outcome.error}" for key, outcome in step.outcomes.items()),
    ]
    return fit_directory / f"{step.key}-{compute_digest(map(str.encode, parts))}"


def _load_or_run_step(workspace: Workspace, step: Step, output_directory: Path, on_progress, timeout=-1) -> Outcome:
    """Copy the output of `step` from the cache, or compute it and store it if it succeeds.

    Raise filelock's Timeout if another process is still computing the step after `timeout` seconds.
    """
    entry = _get_entry_path(workspace, step)
    outcome_path, partial_path = Path(f"{entry}.json"), Path(f"{entry}.partial")
    with FileLock(f"{entry}.lock", timeout=timeout):
        if outcome_path.exists():
            shutil.copytree(entry, output_directory, dirs_exist_ok=True)
            return Outcome.model_validate_json(outcome_path.read_bytes())
        outcome = run_step(workspace, step, output_directory, on_progress)
        if not outcome.error:
            shutil.rmtree(entry, ignore_errors=True)  # the partial copy of an interrupted run
            shutil.copytree(output_directory, entry)
            # The outcome file marks the entry as complete, so it is written last and atomically.
            partial_path.write_text(outcome.model_dump_json(), encoding="utf-8")
            partial_path.rename(outcome_path)
        return outcome
