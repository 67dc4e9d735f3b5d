"""Tables of replies, follow-up entries and dossier links."""

from datetime import datetime
from typing import Literal

from sqlalchemy import ColumnElement, ForeignKey, case, delete, exists, func, update
from sqlalchemy.orm import Mapped, Session, mapped_column

from raterlens_backend.storage import release_tables  # noqa: F401 (the tables of foreign keys)
from raterlens_backend.storage.account_tables import Account
from raterlens_backend.storage.tables import Base, Entity, get_utc_now

FollowUpState = Literal["open", "in_progress", "done", "no_action"]
OpeningFormat = Literal["page", "pdf"]
# The name or else the address of the joined account; NULL if it has been removed.
ACCOUNT_NAME = case((Account.removed_at.is_(None), func.coalesce(func.nullif(Account.name, ""), Account.email)))


class ReportAnnotation(Base):
    """A text on one teacher's course report. A correction moves the row to the new release.

    It refers to the report and not to a person, so it follows the report through merges and splits.
    """

    __abstract__ = True

    release_id: Mapped[str] = mapped_column(ForeignKey("releases.id", ondelete="CASCADE"), primary_key=True)
    label: Mapped[str] = mapped_column(primary_key=True)
    course: Mapped[str] = mapped_column(primary_key=True)  # "" without a course column
    text: Mapped[str]
    changed_at: Mapped[datetime]


class ReportReply(ReportAnnotation):
    __tablename__ = "report_replies"

    is_outdated: Mapped[bool]  # whether a correction has changed the report since `changed_at`


class FollowUpEntry(ReportAnnotation):
    """The status of an offering on the follow-up list. `text` is the note."""

    __tablename__ = "follow_up_entries"

    status: Mapped[FollowUpState]
    account_id: Mapped[str | None] = mapped_column(ForeignKey("accounts.id", ondelete="SET NULL"))
    revision: Mapped[int]  # the number of saves, for optimistic locking


class DossierLink(Entity):
    """A token that opens a person's dossier without an account."""

    __tablename__ = "dossier_links"

    person_id: Mapped[str] = mapped_column(ForeignKey("people.id", ondelete="CASCADE"), index=True)
    account_id: Mapped[str | None] = mapped_column(ForeignKey("accounts.id", ondelete="SET NULL"))  # of its creator
    digest: Mapped[str] = mapped_column(unique=True)  # SHA-256 of the token
    name: Mapped[str]
    expires_at: Mapped[datetime]
    revoked_at: Mapped[datetime | None]


class DossierLinkReport(Base):
    """A teacher's report that a link covers. A correction moves the row to the new release."""

    __tablename__ = "dossier_link_reports"

    link_id: Mapped[str] = mapped_column(ForeignKey("dossier_links.id", ondelete="CASCADE"), primary_key=True)
    release_id: Mapped[str] = mapped_column(ForeignKey("releases.id", ondelete="CASCADE"), primary_key=True, index=True)
    label: Mapped[str] = mapped_column(primary_key=True)


class DossierLinkOpening(Entity):
    __tablename__ = "dossier_link_openings"

    link_id: Mapped[str] = mapped_column(ForeignKey("dossier_links.id", ondelete="CASCADE"), index=True)
    format: Mapped[OpeningFormat]


# The tables whose rows refer to a report by `release_id` and `label`.
SHARING_TABLES = (ReportReply, FollowUpEntry, DossierLinkReport)


def revoke_account_links(session: Session, account_id: str) -> None:
    """Revoke the unexpired dossier links that the account `account_id` has created."""
    revoke_active_links(session, DossierLink.account_id == account_id)


def revoke_active_links(session: Session, *conditions: ColumnElement[bool]) -> None:
    """Revoke the unexpired dossier links that satisfy `conditions`."""
    now = get_utc_now()
    statement = update(DossierLink).filter_by(revoked_at=None).where(*conditions)
    session.execute(statement.where(DossierLink.expires_at > now).values(revoked_at=now))


def delete_empty_links(session: Session) -> None:
    """Delete the dossier links, with their openings, whose releases have all been deleted."""
    session.execute(delete(DossierLink).where(~exists().where(DossierLinkReport.link_id == DossierLink.id)))
