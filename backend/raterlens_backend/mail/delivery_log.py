"""List, retry and expire the messages of the outbox."""

from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Row, delete, func, select, update
from sqlalchemy.orm import Session

from raterlens.language import _
from raterlens_backend.accounts.profiles import RecordId
from raterlens_backend.errors import ConflictError
from raterlens_backend.mail.outbox import require_mail_settings
from raterlens_backend.mail.wording import describe_mail_error
from raterlens_backend.pagination import Listing, ListPaging
from raterlens_backend.storage.account_tables import Account
from raterlens_backend.storage.mail_tables import Mail, MailError, MailKind, MailState
from raterlens_backend.storage.release_tables import Release
from raterlens_backend.storage.search import match_search, paginate_query
from raterlens_backend.storage.store import Store, find_row
from raterlens_backend.storage.tables import get_utc_now

# A queued message without an error is due already, or is being sent.
IS_RETRYABLE = Mail.state.in_(("queued", "failed")) & Mail.error.is_not(None)


class MailQuery(ListPaging):
    search: str = Field("", description="Words of the recipient's address or name")
    state: MailState | None = None
    release_id: RecordId | None = None


class MailView(BaseModel):
    id: str
    created_at: datetime
    kind: MailKind
    account_id: str
    email: str
    name: str
    release_id: str | None
    release_title: str | None
    state: MailState = Field(description="`sent` means that the SMTP server has accepted the message")
    attempt_count: int
    next_attempt_at: datetime | None
    sent_at: datetime | None
    error: MailError | None
    smtp_code: int | None
    error_text: str | None
    is_retryable: bool


class MailStatus(BaseModel):
    is_enabled: bool = Field(description="Whether the server has SMTP settings")
    sender: str | None
    queued: int = 0
    sent: int = 0
    failed: int = 0
    cancelled: int = 0
    retryable: int = Field(description="The failed messages, and the queued ones that await another attempt")


def list_mail(store: Store, query: MailQuery) -> Listing[MailView]:
    """Return one page of the messages that match `query`, newest first."""
    columns = (Account.email, Account.name, Release.title.label("release_title"), IS_RETRYABLE.label("is_retryable"))
    rows = select(*Mail.__table__.columns, *columns).join_from(Mail, Account)
    rows = rows.outerjoin(Release, Release.id == Mail.release_id).order_by(Mail.created_at.desc(), Mail.id)
    equalities = ((Mail.state, query.state), (Mail.release_id, query.release_id))
    rows = rows.where(*(column == value for column, value in equalities if value))
    with store.transaction() as session:
        page = paginate_query(session, rows.where(match_search(query.search, Account.email, Account.name)), query)
    return Listing(total=page.total, page=page.page, pages=page.pages, rows=list(map(_build_view, page.rows)))


def get_mail_status(store: Store, release_id: str | None = None) -> MailStatus:
    """Count the messages by state: those about `release_id`, or all for None."""
    settings, scope = store.settings.mail_settings, [Mail.release_id == release_id] if release_id else []
    with store.transaction() as session:
        counts = session.execute(select(Mail.state, func.count()).where(*scope).group_by(Mail.state)).all()
        retryable = session.scalars(select(func.count()).where(IS_RETRYABLE, *scope)).one()
    return MailStatus(is_enabled=settings.is_enabled, sender=settings.mail_from, retryable=retryable, **dict(counts))


def retry_mail(store: Store, mail_id: str) -> None:
    """Make a failed or postponed message due now."""
    require_mail_settings(store)
    with store.transaction() as session:
        if not _reset_attempts(session, Mail.id == find_row(session, Mail, mail_id).id):
            raise ConflictError(_("This message has been sent or cancelled, or is about to be sent."))


def retry_all_mail(store: Store, release_id: str | None = None) -> int:
    """Make the failed and postponed messages due now, and return their number. None stands for all releases."""
    require_mail_settings(store)
    with store.transaction() as session:
        return _reset_attempts(session, *([Mail.release_id == release_id] if release_id else []))


def suspend_restored_mail(session: Session) -> None:
    """Mark the queued messages of a backup as failed, so that only the office can decide to send them again."""
    session.execute(update(Mail).filter_by(state="queued").values(state="failed", error="restored", smtp_code=None))


def delete_expired_mail(store: Store) -> None:
    cutoff = get_utc_now() - timedelta(days=store.settings.mail_settings.keep_mail_days)
    with store.transaction() as session:
        session.execute(delete(Mail).where(Mail.created_at < cutoff))


def _reset_attempts(session: Session, *conditions: ColumnElement[bool]) -> int:
    values = {"state": "queued", "due_at": get_utc_now(), "attempt_count": 0, "error": None, "smtp_code": None}
    return len(session.scalars(update(Mail).where(IS_RETRYABLE, *conditions).values(values).returning(Mail.id)).all())


def _build_view(row: Row[*tuple[Any, ...]]) -> MailView:
    return MailView(
        **row._asdict(),
        next_attempt_at=row.due_at if row.state == "queued" else None,
        error_text=row.error and describe_mail_error(row.error, row.smtp_code),
    )
