"""Logging as text or JSON lines, with user input redacted.

An exception message may contain an answer, a rater id or a password, so only the exception's type and stack frames are
logged.
"""

import copy
import logging
import sys
import threading
import traceback
import warnings
from collections.abc import Mapping

from pythonjsonlogger.core import RESERVED_ATTRS
from pythonjsonlogger.json import JsonFormatter

from raterlens_backend.settings import Settings

LOGGER_PREFIX = "raterlens"  # shared by the names of this project's loggers
REDACTED = "(hidden)"

log = logging.getLogger(__name__)


def configure_logs(settings: Settings) -> None:
    logging.basicConfig(handlers=[RedactingHandler(settings)], level=logging.WARNING, force=True)
    for package in ("raterlens", "raterlens_backend", "raterlens_worker", "raterlens_cli"):
        logging.getLogger(package).setLevel(settings.log_level.upper())
    # By default, warnings and uncaught exceptions bypass logging and go to stderr unredacted.
    warnings.showwarning = lambda _text, kind, filename, line, *_rest: log.warning(
        "%s at %s:%s", kind.__name__, filename, line
    )
    sys.excepthook = lambda _kind, error, _frames: log.error("The process has crashed.", exc_info=error)
    threading.excepthook = lambda hook_args: log.error("A thread has crashed.", exc_info=hook_args.exc_value)


class RedactingHandler(logging.StreamHandler):  # type: ignore[type-arg]
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        names = {"levelname": "level", "name": "logger", "exc_info": "traceback"}
        json_formatter = JsonFormatter(["levelname", "name", "message"], rename_fields=names, timestamp=True)
        self.setFormatter(json_formatter if settings.log_format == "json" else _TextFormatter())

    def format(self, record: logging.LogRecord) -> str:
        return super().format(_redact_record(record))

    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802 (overrides logging)
        """Ignore the error, because the default implementation prints the unredacted arguments."""


class _TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802 (overrides logging)
        fields = (f"{name}={value}" for name, value in vars(record).items() if name not in RESERVED_ATTRS)
        return " ".join([self.formatTime(record), record.levelname, record.message, *fields])


def _redact_record(record: logging.LogRecord) -> logging.LogRecord:
    """Return a copy of `record` without exception messages.

    For third-party loggers, extra fields and non-numeric arguments are removed too.
    """
    is_first_party = record.name.startswith(LOGGER_PREFIX)

    def redact_value(value: object) -> object:
        if isinstance(value, BaseException):
            return _format_error_type(value)
        return value if is_first_party or isinstance(value, int | float) else REDACTED

    redacted = copy.copy(record)
    if not is_first_party:
        redacted.__dict__ = {name: value for name, value in vars(record).items() if name in RESERVED_ATTRS}
    redacted.msg = record.msg.strip() if isinstance(record.msg, str) else redact_value(record.msg)
    if isinstance(record.args, Mapping):
        redacted.args = {name: redact_value(value) for name, value in record.args.items()}
    else:
        redacted.args = tuple(map(redact_value, record.args or ()))
    error = record.exc_info[1] if record.exc_info else None
    redacted.exc_info, redacted.exc_text = None, _format_tracebacks(error) if error else None
    return redacted


def _format_tracebacks(error: BaseException) -> str:
    """Format the tracebacks of `error`, its causes and its group members, without exception messages."""
    parts, pending, visited_ids = [], [error], set()
    while pending:
        current = pending.pop()
        if id(current) not in visited_ids:
            visited_ids.add(id(current))
            frames = "".join(traceback.format_tb(current.__traceback__))
            parts.append(f"Traceback (most recent call last):\n{frames}{_format_error_type(current)}")
            pending += filter(None, [current.__cause__ or current.__context__])
            pending += current.exceptions if isinstance(current, BaseExceptionGroup) else ()
    return "\n".join(reversed(parts))


def _format_error_type(error: BaseException) -> str:
    error_number = getattr(error, "errno", None)
    return type(error).__name__ + (f" (errno {error_number})" if isinstance(error_number, int) else "")
