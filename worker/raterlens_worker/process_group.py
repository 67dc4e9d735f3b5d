"""A process group that cannot outlive its owner, even if the owner is killed or suspended."""

import math
import os
import signal
import subprocess
from contextlib import suppress
from typing import Self


class ProcessGroup:
    """A group whose leader kills it when the owner's pipe closes or is idle for `keepalive_timeout` seconds."""

    def __init__(self, keepalive_timeout: float | None = None) -> None:
        timeout = f"-t {math.ceil(keepalive_timeout)}" if keepalive_timeout else ""
        guard = f"trap '' HUP TERM; while read {timeout}; do :; done; kill -KILL 0"
        reader, self._keepalive_fd = os.pipe()
        self._guard = subprocess.Popen(["bash", "-c", guard], stdin=reader, process_group=0)
        os.close(reader)
        self.id = self._guard.pid

    def join(self) -> None:
        """Move a forked child into the group, and close its copy of the pipe so that the guard can see EOF."""
        os.setpgid(0, self.id)
        os.close(self._keepalive_fd)

    def send_keepalive(self) -> None:
        with suppress(BrokenPipeError):  # the group has exited, which the owner detects through the child's pipe
            os.write(self._keepalive_fd, b"\n")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        os.close(self._keepalive_fd)
        os.killpg(self.id, signal.SIGKILL)  # the id cannot have been reused, as the guard has not been reaped
        self._guard.wait()
