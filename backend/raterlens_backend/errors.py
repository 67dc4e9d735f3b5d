"""Exceptions specific to the server. Invalid input raises the library's InputError."""

import errno
import os

from sqlalchemy.exc import DBAPIError, OperationalError

from raterlens.language import _


class NotSignedInError(PermissionError):
    """The password, token or link is missing, invalid or expired."""


class ForbiddenError(PermissionError):
    """The caller is authenticated but not authorized."""


class ThrottledError(PermissionError):
    """The rate limit for password attempts is exceeded."""


class NotFoundError(LookupError):
    """The requested resource does not exist."""


class ConflictError(RuntimeError):
    """The request is valid but conflicts with the current state."""


class TooLargeError(ValueError):
    """The upload exceeds the size limit."""


class QueueFullError(ConflictError):
    """The limit on unfinished analyses is reached."""


class DiskFullError(ConflictError):
    """The data directory has insufficient free space."""

    def __init__(self) -> None:
        super().__init__(
            _(
                "The server's disk is full. Delete data sets that are no longer needed, or ask its "
                "administrator for more space, and try again."
            )
        )


def is_disk_full(error: BaseException) -> bool:
    """Return whether `error` reports a full disk.

    The message is matched, because shutil and PostgreSQL propagate the system's message but not its errno.
    """
    causes = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), "database or disk is full")
    return any(cause in str(error) for cause in causes)


def is_database_unavailable(error: BaseException) -> bool:
    """Return whether `error` reports a lost or refused connection to PostgreSQL, or SQLite's busy timeout."""
    if not isinstance(error, OperationalError):
        return False
    # psycopg has no SQLSTATE for a connection that could not be made.
    is_refused = getattr(error.orig, "sqlstate", "") is None
    return error.connection_invalidated or is_refused or getattr(error.orig, "sqlite_errorname", "") == "SQLITE_BUSY"


def is_commit_uncertain(error: BaseException | None) -> bool:
    """Return whether the connection was lost during a commit, which may have succeeded.

    The files that the transaction's rows refer to must then be retained.
    """
    return isinstance(error, DBAPIError) and error.connection_invalidated and error.statement is None
