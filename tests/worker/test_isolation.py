"""Subprocess isolation of steps: outcomes, hang detection and process groups."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import partial

import psutil
import pytest

from raterlens.analysis import Options, Outcome, Workspace, list_next_steps, run_step
from raterlens.inference.stan import toolchain
from raterlens.models.simulation import example_ratings
from raterlens_worker.isolation import CRASHED_OUTCOME, HUNG_OUTCOME, run_in_subprocess
from raterlens_worker.process_group import ProcessGroup
from tests.server import select_running_processes, wait_until

# The test process has BLAS threads, which a worker does not.
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")


def run_computation(compute, should_continue=lambda fraction: True, hang_timeout=60):
    return run_in_subprocess(compute, should_continue, keepalive_timeout=10, hang_timeout=hang_timeout)


def test_subprocess_returns_outcome_of_computation():
    assert run_computation(lambda on_progress: Outcome(cpu_seconds=3)).cpu_seconds == 3


def test_computation_that_is_killed_has_no_outcome():
    assert run_computation(lambda on_progress: os.kill(os.getpid(), signal.SIGKILL)) is None


def test_exception_returns_the_crashed_outcome():
    assert run_computation(lambda on_progress: 1 / 0) == CRASHED_OUTCOME


def test_step_with_hung_cmdstan_is_terminated(tmp_path):
    workspace = Workspace.create(tmp_path / "analysis", example_ratings(), Options(models=["mix-grm-1"]))
    pilot, suspended = list_next_steps(workspace.options, {})[0], []
    toolchain.compile_program()

    def suspend_cmdstan():
        """Poll for CmdStan and suspend it; a pilot's runs are short, and it reports progress only between them."""
        while not suspended and not ended.wait(0.005):
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    if "method=sample" in (arguments := process.cmdline()) and str(tmp_path) in " ".join(arguments):
                        process.suspend()
                        suspended.append(process)

    ended = threading.Event()
    threading.Thread(target=suspend_cmdstan, daemon=True).start()
    outcome = run_computation(partial(run_step, workspace, pilot, tmp_path), hang_timeout=3)
    ended.set()
    assert outcome == HUNG_OUTCOME
    assert suspended
    wait_until(lambda: not select_running_processes(suspended), seconds=5)


def test_cpu_use_or_progress_messages_prevent_the_hang_timeout():
    def run_subprocess(on_progress):
        busy = "import time; end = time.monotonic() + 5\nwhile time.monotonic() < end: pass"
        subprocess.run([sys.executable, "-c", busy], check=True)
        for _ in range(25):
            on_progress(0.0)
            time.sleep(0.2)
        return Outcome(cpu_seconds=3)

    assert run_computation(run_subprocess, hang_timeout=2) == Outcome(cpu_seconds=3)


def test_callback_returning_false_terminates_the_computation_and_its_children():
    started = []

    def run_subprocess(on_progress):
        child = subprocess.Popen(["sleep", "60"])
        on_progress(child.pid)
        child.wait()

    def continue_until_child_starts(reported):
        started.extend([psutil.Process(int(reported))] if reported else [])
        return not started

    assert run_computation(run_subprocess, continue_until_child_starts) is None
    wait_until(lambda: not select_running_processes(started), seconds=5)


def test_process_group_is_killed_only_after_keepalives_stop():
    with ProcessGroup(keepalive_timeout=1) as group:
        member = subprocess.Popen(["sleep", "60"], process_group=group.id)
        for _ in range(8):
            group.send_keepalive()
            time.sleep(0.2)
        assert member.poll() is None
        assert member.wait(5) == -signal.SIGKILL
