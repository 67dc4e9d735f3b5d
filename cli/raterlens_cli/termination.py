"""The handling of the signals that terminate a command."""

import signal
import sys

_exit_statuses: list[int] = []  # one per termination signal that was received


def list_termination_signals() -> list[signal.Signals]:
    """Return SIGTERM, and the SIGHUP of a closed terminal unless it is ignored, as under nohup."""
    return [signal.SIGTERM] + [signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) != signal.SIG_IGN)


def exit_on_termination() -> None:
    """Raise SystemExit on a termination signal, which terminates the steps and removes the working files."""
    for signal_number in list_termination_signals():
        signal.signal(signal_number, _exit_on_signal)


def exit_if_terminated() -> None:
    """Raise SystemExit again after a termination signal, since Python discards one raised within a fork's hooks."""
    if _exit_statuses:
        sys.exit(_exit_statuses[0])


def _exit_on_signal(signal_number: int, _frame: object) -> None:
    _exit_statuses.append(128 + signal_number)
    exit_if_terminated()
