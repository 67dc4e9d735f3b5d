"""Record executed POST requests in the database, so that every server process detects a duplicate."""

from contextlib import suppress
from datetime import timedelta

from sqlalchemy import delete, update
from sqlalchemy.exc import IntegrityError, OperationalError

from raterlens_backend.errors import DiskFullError
from raterlens_backend.storage.account_tables import Submission
from raterlens_backend.storage.store import Store

SUBMISSION_RETENTION = timedelta(days=7)
# On a full disk a request is not recorded, because it may be the deletion that frees space.
WRITE_ERRORS = (DiskFullError, OperationalError)


def claim_submission(store: Store, submission_id: str) -> Submission | None:
    """Claim `submission_id` and return None, or return the existing row if the request is a duplicate.

    If the database cannot be written, return None without a claim.
    """
    while True:
        try:
            with store.transaction() as session:
                if existing := session.get(Submission, submission_id):
                    return existing
                session.add(Submission(id=submission_id))
        except IntegrityError:  # a concurrent request has inserted the row first
            continue
        except WRITE_ERRORS:
            pass
        return None


def complete_submission(store: Store, submission_id: str, location: str | None) -> None:
    with suppress(*WRITE_ERRORS), store.transaction() as session:
        session.execute(update(Submission).filter_by(id=submission_id).values(is_complete=True, location=location))


def release_submission(store: Store, submission_id: str) -> None:
    """Delete the claim on `submission_id`, so that the request can be retried. Write errors are ignored."""
    with suppress(*WRITE_ERRORS), store.transaction() as session:
        session.execute(delete(Submission).filter_by(id=submission_id))
