"""The outbox, which is also the delivery log."""

from datetime import datetime
from typing import Literal

from sqlalchemy import ColumnElement, ForeignKey, Index, delete, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from raterlens_backend.storage.account_tables import Account
from raterlens_backend.storage.release_tables import Release
from raterlens_backend.storage.tables import Entity, get_utc_now

NoticeKind = Literal["release", "department-release", "correction"]
MailKind = Literal["invitation", "password-reset", "test", NoticeKind]
MailState = Literal["queued", "sent", "failed", "cancelled"]
MailError = Literal[
    "connection",
    "certificate",
    "tls",
    "authentication",
    "sender",
    "recipient",
    "message",
    "account-closed",
    "link-revoked",
    "release-withdrawn",
    "restored",
]


class Mail(Entity):
    """A message to an account. Its address, text and link are built when it is sent, and are never stored."""

    __tablename__ = "mails"
    __table_args__ = (Index("ix_mails_state", "state", "due_at"),)

    kind: Mapped[MailKind]
    account_id: Mapped[str] = mapped_column(ForeignKey("accounts.id", ondelete="CASCADE"), index=True)
    release_id: Mapped[str | None] = mapped_column(ForeignKey(Release.id, ondelete="CASCADE"), index=True)
    # The one-time link, which gets its secret when the message is sent. None if there is none or it was revoked.
    credential_id: Mapped[str | None] = mapped_column(ForeignKey("credentials.id", ondelete="SET NULL"), index=True)
    path: Mapped[str]  # of the page to which a notice links
    state: Mapped[MailState] = mapped_column(default="queued")
    due_at: Mapped[datetime] = mapped_column(default=get_utc_now)  # the next attempt, or the end of a sender's lease
    attempt_count: Mapped[int] = mapped_column(default=0)
    sent_at: Mapped[datetime | None]
    error: Mapped[MailError | None]
    smtp_code: Mapped[int | None]  # The reply's text is not stored, because it may quote the message.


def delete_account_mail(session: Session, condition: ColumnElement[bool]) -> None:
    """Delete the queued and logged messages of the accounts that satisfy `condition`."""
    session.execute(delete(Mail).where(Mail.account_id.in_(select(Account.id).where(condition))))
