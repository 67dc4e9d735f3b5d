"""The peak memory of each kind of step, compared with the estimate that the server uses to reject an analysis.

python benchmarks/step_memory.py [TARGETS,RATERS,ITEMS,MODEL ...]
"""

import multiprocessing
import resource
import sys
import tempfile
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
import psutil

from raterlens.analysis import Options, Outcome, Step, Workspace, list_next_steps, load_kernels, run_step
from raterlens.analysis.memory import estimate_peak_bytes
from raterlens.models.simulation import simulate_survey

CASES = ("40,300,4,mix-grm-1", "1500,1500,3,mix-grm-1", "60,8000,2,mix-grm-1", "40,400,30,mix-gpcm-2")
MEGABYTE = 10**6


def measure_memory(target_count: int, rater_count: int, item_count: int, model: str) -> None:
    names = tuple(f"Q{number}" for number in range(item_count))
    ratings = simulate_survey(np.random.default_rng(1), targets=target_count, raters=rater_count, items=names).ratings
    outcomes: dict[str, Outcome] = {}
    peaks: dict[str, int] = {}
    with tempfile.TemporaryDirectory() as directory:
        # budget=1 limits the fit to one round of chains.
        workspace = Workspace.create(Path(directory, "analysis"), ratings, Options(models=(model,), budget=1))
        while steps := list_next_steps(workspace.options, outcomes):
            step = steps[0]
            outcomes[step.key], peak = run_monitored_step(workspace, step)
            assert outcomes[step.key].error is None, outcomes[step.key].error
            peaks[step.kind] = max(peak // MEGABYTE, peaks.get(step.kind, 0))
        estimate = estimate_peak_bytes(workspace.build_posterior(model)) // MEGABYTE
    size = f"{ratings.size} ratings, {ratings.target.size} targets, {item_count} items, {model}"
    print(f"{size}: MB measured {peaks}, estimated {estimate}", flush=True)


def run_monitored_step(workspace: Workspace, step: Step) -> tuple[Outcome, int]:
    """Run `step` in a child, and return its outcome and the peak RSS in bytes, including CmdStan's."""
    reader, writer = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=_run_child_step, args=(workspace, step, writer))
    child.start()
    writer.close()
    process, combined_peak = psutil.Process(child.pid), 0
    while not reader.poll(0.25):
        with suppress(psutil.Error):
            stan = [child_process for child_process in process.children() if child_process.name() != process.name()]
            combined_peak = max(
                combined_peak, sum(child_process.memory_info().rss for child_process in (process, *stan))
            )
    outcome, step_peak = reader.recv()
    child.join()
    return outcome, max(step_peak, combined_peak)


def _run_child_step(workspace: Workspace, step: Step, writer: Connection) -> None:
    workspace.get_step_directory(step).mkdir()
    outcome = run_step(workspace, step, workspace.get_step_directory(step), lambda _fraction: None)
    writer.send((outcome, 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))


if __name__ == "__main__":
    load_kernels()
    for case in sys.argv[1:] or CASES:
        *sizes, name = case.split(",")
        measure_memory(*map(int, sizes), name)
