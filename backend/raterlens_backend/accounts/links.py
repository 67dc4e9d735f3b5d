"""One-time links: for the first admin, for an invitation or a new password, and for a single sign-in."""

from datetime import datetime, timedelta

from pydantic import BaseModel, Field
from sqlalchemy import delete, inspect, select
from sqlalchemy.orm import Session

from raterlens.errors import InputError
from raterlens.language import _
from raterlens_backend.accounts.credentials import LINK_KINDS, build_secret_filter, issue_credential, renew_credential
from raterlens_backend.accounts.management import AccountView, find_account, revoke_access
from raterlens_backend.accounts.passwords import hash_new_password
from raterlens_backend.accounts.profiles import Email, SingleLine
from raterlens_backend.accounts.settings import AccountSettings
from raterlens_backend.errors import ConflictError, ForbiddenError, NotSignedInError
from raterlens_backend.storage.account_tables import Account, Credential, CredentialKind
from raterlens_backend.storage.store import Store

LINK_PATH = "/api/v1/auth/link"
RESET_LIFETIME = timedelta(hours=24)
SIGN_IN_LIFETIME = timedelta(minutes=15)


class OneTimeLink(BaseModel):
    url: str = Field(description="Returned only in this response")
    expires_at: datetime


class LinkAcceptance(BaseModel):
    link: str = Field(description="The complete URL, or its fragment after the #")
    password: str
    email: Email | None = Field(None, description="Only for the first admin")
    name: SingleLine = Field("", description="Only for the first admin")


def create_setup_link(store: Store, base_url: str) -> OneTimeLink | None:
    """Create the link that sets up the first admin, or return None if an account exists."""
    with store.transaction() as session:
        return None if _has_accounts(session) else _create_link(session, None, "setup-link", RESET_LIFETIME, base_url)


def create_password_link(session: Session, settings: AccountSettings, account: Account, base_url: str) -> OneTimeLink:
    """Create a link that sets the account's password, replacing its earlier links.

    The old password stays valid until the link is used.
    """
    if not inspect(account).pending:  # avoids one query per new account in a bulk invitation
        session.execute(delete(Credential).filter_by(account_id=account.id).where(Credential.kind.in_(LINK_KINDS)))
    lifetime = timedelta(days=settings.invitation_days) if account.state == "invited" else RESET_LIFETIME
    return _create_link(session, account.id, "password-link", lifetime, base_url)


def create_reset_link(store: Store, settings: AccountSettings, account_id: str, base_url: str) -> OneTimeLink:
    with store.transaction() as session:
        return create_password_link(session, settings, find_enabled_account(session, account_id), base_url)


def create_sign_in_link(store: Store, account_id: str, base_url: str) -> OneTimeLink:
    """Create a link for a single sign-in.

    Only the CLI calls this, because an admin must not be able to impersonate a user through the web interface.
    """
    with store.transaction() as session:
        account = find_enabled_account(session, account_id)
        return _create_link(session, account.id, "sign-in-link", SIGN_IN_LIFETIME, base_url)


def renew_link(session: Session, credential_id: str | None, base_url: str) -> OneTimeLink | None:
    """Give a password link a new secret and its full lifetime. Return None if it has expired or was revoked."""
    renewed = renew_credential(session, credential_id, "password-link")
    return _format_link(base_url, *renewed) if renewed else None


def parse_link_secret(link: str) -> str:
    return link.rpartition("#")[2].strip()


def find_link_credential(store: Store, link: str) -> Credential:
    with store.transaction() as session:
        credential = session.scalar(select(Credential).where(build_secret_filter(parse_link_secret(link), LINK_KINDS)))
    if credential is None:
        raise _build_invalid_link_error()
    return credential


def consume_link(session: Session, link: str, kind: CredentialKind) -> Account:
    """Delete the credential of `link` and return its account.

    The DELETE is atomic, so only one of several concurrent uses succeeds.
    """
    statement = delete(Credential).where(build_secret_filter(parse_link_secret(link), (kind,)))
    account_id = session.scalar(statement.returning(Credential.account_id))
    if account_id is None:
        raise _build_invalid_link_error()
    return find_enabled_account(session, account_id)


def consume_sign_in_link(store: Store, link: str) -> AccountView:
    with store.transaction() as session:
        return AccountView.model_validate(consume_link(session, link, "sign-in-link"))


def accept_link(store: Store, settings: AccountSettings, acceptance: LinkAcceptance) -> AccountView:
    """Set the password of the link's account and revoke its existing credentials, or create the first admin."""
    invited = find_link_credential(store, acceptance.link).account
    if invited is None:
        return _create_first_admin(store, acceptance)
    if not settings.allows_password(invited.role):
        raise ForbiddenError(_("This server has no passwords. Sign in through your institution."))
    password_hash = hash_new_password(acceptance.password, invited.email)
    with store.transaction() as session:
        account = consume_link(session, acceptance.link, "password-link")
        revoke_access(session, account)
        account.password_hash = password_hash
    return AccountView.model_validate(account)


def _create_first_admin(store: Store, acceptance: LinkAcceptance) -> AccountView:
    if acceptance.email is None:
        raise InputError(_("The first admin needs an e-mail address."))
    admin = Account(email=acceptance.email, name=acceptance.name, role="admin", departments=[], person=None)
    admin.password_hash = hash_new_password(acceptance.password, acceptance.email)
    with store.transaction() as session:
        # Each server start creates its own setup link; all of them are invalidated here.
        deleted_ids = session.scalars(delete(Credential).filter_by(kind="setup-link").returning(Credential.id))
        if not deleted_ids.all() or _has_accounts(session):
            raise _build_invalid_link_error()
        session.add(admin)
    return AccountView.model_validate(admin)


def find_enabled_account(session: Session, account_id: str) -> Account:
    account = find_account(session, account_id)
    if account.disabled_at:
        raise ConflictError(_("This account is disabled. An admin must enable it first."))
    return account


def _has_accounts(session: Session) -> bool:
    return session.scalar(select(Account.id).limit(1)) is not None


def _create_link(
    session: Session, account_id: str | None, kind: CredentialKind, lifetime: timedelta, base_url: str
) -> OneTimeLink:
    credential, secret = issue_credential(session, account_id, kind, lifetime)
    return _format_link(base_url, credential.expires_at, secret)


def _format_link(base_url: str, expires_at: datetime, secret: str) -> OneTimeLink:
    # Browsers do not send the URL fragment, so the secret appears in no server or proxy access log.
    return OneTimeLink(url=f"{base_url.rstrip('/')}{LINK_PATH}#{secret}", expires_at=expires_at)


def _build_invalid_link_error() -> NotSignedInError:
    return NotSignedInError(_("This link has been used, has expired or is incomplete. Ask for a new one."))
