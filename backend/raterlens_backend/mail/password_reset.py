"""Send links that give access to an account: on the user's own request, or on an admin's."""

from datetime import timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from raterlens_backend.accounts.links import OneTimeLink, create_password_link, find_enabled_account
from raterlens_backend.accounts.management import find_account_by_email
from raterlens_backend.accounts.settings import AccountSettings
from raterlens_backend.mail.outbox import queue_password_links, require_mail_settings
from raterlens_backend.storage.mail_tables import Mail, MailKind
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import get_utc_now

REQUESTED_LINK_LIFETIME = timedelta(hours=1)
MAX_DAILY_RESET_COUNT = 10  # per account and kind of message


def queue_requested_reset(store: Store, settings: AccountSettings, email: str) -> None:
    """Queue a reset link if `email` has an enabled account that may use a password, and otherwise do nothing.

    The account's other links stay valid, because anybody can make this request. An account that is tied to the
    OpenID Connect provider gets no link: a successor who inherits the address must not inherit the account.
    """
    with store.transaction() as session:
        account = find_account_by_email(session, email)
        if account is None or account.disabled_at or account.subject or not settings.allows_password(account.role):
            return
        _queue_requested_link(session, "password-reset", account.id)


def queue_verification_link(store: Store, email: str) -> None:
    """Queue an invitation if `email` has an enabled account without an OpenID Connect subject, else do nothing.

    It verifies an address that the provider has not verified. The link binds the subject of whoever opens it, and not
    of the requester, so a requester who claims another person's address gains nothing.
    """
    with store.transaction() as session:
        account = find_account_by_email(session, email)
        if account and not (account.disabled_at or account.subject):
            _queue_requested_link(session, "invitation", account.id)


def mail_password_link(store: Store, settings: AccountSettings, account_id: str, base_url: str) -> OneTimeLink:
    """Replace the account's links by two new ones: one that is returned, and one that is sent by mail."""
    require_mail_settings(store)
    with store.transaction() as session:
        account = find_enabled_account(session, account_id)
        link = create_password_link(session, settings, account, base_url)
        kind: MailKind = "invitation" if account.state == "invited" else "password-reset"
        queue_password_links(session, kind, [account.id], link.expires_at - get_utc_now())
    return link


def _queue_requested_link(session: Session, kind: MailKind, account_id: str) -> None:
    is_recent = Mail.created_at > get_utc_now() - timedelta(days=1)
    recent_count = select(func.count()).where(is_recent, Mail.account_id == account_id, Mail.kind == kind)
    if session.scalars(recent_count).one() < MAX_DAILY_RESET_COUNT:
        queue_password_links(session, kind, [account_id], REQUESTED_LINK_LIFETIME)
