"""Queue messages in the caller's transaction, so that a message exists if and only if its cause is committed."""

from collections.abc import Collection
from datetime import timedelta

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from raterlens.language import _
from raterlens_backend.accounts.credentials import issue_credential
from raterlens_backend.errors import ConflictError
from raterlens_backend.storage.account_tables import Account
from raterlens_backend.storage.mail_tables import Mail, MailKind, NoticeKind
from raterlens_backend.storage.store import Store

IS_ENABLED_ACCOUNT = Account.disabled_at.is_(None) & Account.removed_at.is_(None)


def require_mail_settings(store: Store) -> None:
    if not store.settings.mail_settings.is_enabled:
        raise ConflictError(_("This server sends no mail, because it has no SMTP settings."))


def queue_test_mail(store: Store, account_id: str) -> None:
    require_mail_settings(store)
    with store.transaction() as session:
        session.add(Mail(kind="test", account_id=account_id, path="/"))


def queue_notices(
    store: Store,
    session: Session,
    kind: NoticeKind,
    release_id: str,
    *,
    person_ids: Collection[str] = (),
    account_ids: Collection[str] = (),
    path: str = "/reports",
) -> int:
    """Queue one notice about a release for each enabled account, and return their number, which is 0 without SMTP.

    The notice names the release's title. It is cancelled if the release is withdrawn before it is sent. An account
    that is still invited also gets a new invitation link.

    Parameters
    ----------
    store
        The installation.
    session
        The transaction that makes the reports readable.
    kind
        "release" for a teacher's own reports, "department-release" for a dean's, or "correction".
    release_id
        The release.
    person_ids, account_ids
        The recipients: the accounts of these people, and these accounts. A person without an account gets nothing.
    path
        The page to link to, which is appended to RATERLENS_PUBLIC_URL. It must hold no name.
    """
    if not store.settings.mail_settings.is_enabled:
        return 0
    is_recipient = Account.person_id.in_(person_ids) | Account.id.in_(account_ids)
    recipient_ids = session.scalars(select(Account.id).where(IS_ENABLED_ACCOUNT, is_recipient)).all()
    rows = [{"kind": kind, "account_id": key, "release_id": release_id, "path": path} for key in recipient_ids]
    if rows:
        session.execute(insert(Mail), rows)
    return len(rows)


def queue_password_links(session: Session, kind: MailKind, account_ids: Collection[str], lifetime: timedelta) -> None:
    """Queue a message with a one-time link that sets the password, for each of `account_ids`.

    The link's credential is created now, so that whatever revokes an account's links also cancels the message. Its
    secret is discarded, and replaced when the message is sent. A message expires if it is unsent after `lifetime`.
    """
    session.flush()
    credentials = [issue_credential(session, key, "password-link", lifetime)[0] for key in account_ids]
    session.flush()
    session.add_all(
        Mail(kind=kind, account_id=each.account_id, credential_id=each.id, path="/") for each in credentials
    )
