"""Delete expired credentials, password attempts, submissions, audit entries and removed accounts."""

from datetime import timedelta

from sqlalchemy import delete

from raterlens_backend.accounts.settings import AccountSettings
from raterlens_backend.accounts.submissions import SUBMISSION_RETENTION
from raterlens_backend.accounts.throttle import WINDOW_MINUTES
from raterlens_backend.storage.account_tables import Account, AuditEntry, Credential, PasswordAttempt, Submission
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import get_utc_now

EXPIRY_SECONDS = 3600


def delete_expired_rows(store: Store, settings: AccountSettings) -> None:
    audit_retention = timedelta(days=settings.keep_audit_days)
    with store.transaction() as session:
        for timestamp, retention in (
            (Credential.expires_at, timedelta()),
            (PasswordAttempt.created_at, timedelta(minutes=WINDOW_MINUTES)),
            (Submission.created_at, SUBMISSION_RETENTION),
            (AuditEntry.created_at, audit_retention),
            (Account.removed_at, audit_retention),
        ):
            session.execute(delete(timestamp.class_).where(timestamp < get_utc_now() - retention))
