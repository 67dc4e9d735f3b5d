"""Execution of a computation in a separate process group, so that CmdStan can be killed with it."""

import logging
import os
import signal
import time
from collections.abc import Callable
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import NoReturn

from raterlens.analysis import Outcome
from raterlens.language import _
from raterlens_worker.process_group import ProcessGroup
from raterlens_worker.watchdog import Watchdog

HEARTBEAT_SECONDS = 0.5
HANG_TIMEOUT_SECONDS = 300  # without a message or CPU use; a hang is detected within twice this time
HUNG_OUTCOME = Outcome(error=_("The step stopped computing and had to be ended."))
CRASHED_OUTCOME = Outcome(error=_("Something went wrong in Raterlens. The server's log has the details."))
Computation = Callable[[Callable[[float], None]], Outcome]

log = logging.getLogger(__name__)


def run_in_subprocess(
    compute: Computation,
    should_continue: Callable[[float], bool],
    keepalive_timeout: float,
    hang_timeout: float = HANG_TIMEOUT_SECONDS,
) -> Outcome | None:
    """Return the outcome of `compute`, or None if its process died or `should_continue` returned False.

    `should_continue` receives the progress fraction every HEARTBEAT_SECONDS. The result is CRASHED_OUTCOME if `compute`
    raises, and HUNG_OUTCOME after a period of `hang_timeout` seconds without progress or CPU use. The child is killed
    if this process is unresponsive for `keepalive_timeout` seconds.
    """
    reader, writer = Pipe(duplex=False)
    with reader, ProcessGroup(keepalive_timeout) as group:
        # A forked child inherits the imported library, whose import takes longer than most steps.
        child_pid = os.fork()
        if child_pid == 0:
            _run_child(compute, group, writer)
        try:
            writer.close()
            return _wait_for_outcome(reader, group, Watchdog(child_pid, hang_timeout), should_continue)
        finally:
            os.kill(child_pid, signal.SIGKILL)
            os.waitpid(child_pid, 0)


def _wait_for_outcome(
    reader: Connection, group: ProcessGroup, watchdog: Watchdog, should_continue: Callable[[float], bool]
) -> Outcome | None:
    fraction = 0.0
    while True:
        deadline = time.monotonic() + HEARTBEAT_SECONDS
        while (timeout := deadline - time.monotonic()) > 0 and reader.poll(timeout):
            try:
                message = reader.recv()
            except EOFError:
                return None
            if isinstance(message, Outcome):
                return message
            fraction = float(message)
            watchdog.reset_timer()
        if not should_continue(fraction):
            return None
        if watchdog.is_hung():
            return HUNG_OUTCOME
        group.send_keepalive()


def _run_child(compute: Computation, group: ProcessGroup, writer: Connection) -> NoReturn:
    try:
        group.join()
        writer.send(compute(writer.send))
    except Exception:
        log.exception("A step has crashed.")
        writer.send(CRASHED_OUTCOME)
    finally:
        os._exit(0)  # the parent's clean-up handlers must not run in the child
