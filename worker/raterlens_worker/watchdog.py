"""Detection of hung steps, which unlike slow ones use no CPU time."""

import time
from contextlib import suppress

import psutil

MIN_CPU_SHARE = 0.001  # of one core; a blocked process also uses a little CPU time


class Watchdog:
    """A CPU time monitor. It samples once per period, since listing descendants reads the whole process table."""

    def __init__(self, process_id: int, period_seconds: float) -> None:
        self._process, self._period_seconds = psutil.Process(process_id), period_seconds
        self._cpu_seconds = 0.0
        self.reset_timer()

    def reset_timer(self) -> None:
        """Postpone the next check by one period, as after any progress message."""
        self._next_check_time = time.monotonic() + self._period_seconds

    def is_hung(self) -> bool:
        if time.monotonic() < self._next_check_time:
            return False
        previous_seconds, self._cpu_seconds = self._cpu_seconds, self._sum_cpu_seconds()
        self.reset_timer()
        return abs(self._cpu_seconds - previous_seconds) < MIN_CPU_SHARE * self._period_seconds

    def _sum_cpu_seconds(self) -> float:
        total = 0.0
        for process in (self._process, *self._process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                times = process.cpu_times()
                total += times.user + times.system + times.children_user + times.children_system
        return total
