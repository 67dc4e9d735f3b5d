"""Sign-ins, API tokens and one-time links. Each is a random secret, of which only a hash is stored."""

import hashlib
import secrets
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import ColumnElement, and_, bindparam, delete, select, update
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from raterlens.language import _, get_language
from raterlens_backend.accounts.management import AccountView, find_account
from raterlens_backend.accounts.profiles import SingleLine
from raterlens_backend.errors import DiskFullError, ForbiddenError, NotFoundError
from raterlens_backend.storage.account_tables import Credential, CredentialKind
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import get_utc_now

CredentialKinds = tuple[CredentialKind, ...]
SIGN_IN_KINDS: CredentialKinds = ("sign-in",)
TOKEN_KINDS: CredentialKinds = ("token", "metrics-token")
LINK_KINDS: CredentialKinds = ("setup-link", "password-link", "sign-in-link")
LAST_USE_PRECISION = timedelta(minutes=5)  # avoids a database write on most requests
# Built once, because every request executes them.
CALLER_QUERY = select(Credential).filter_by(digest=bindparam("digest"))
LAST_USE_UPDATE = (
    update(Credential)
    .filter_by(id=bindparam("credential_id"))
    .values(last_used_at=bindparam("now"))
    .execution_options(synchronize_session=False)
)


class CredentialView(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    kind: CredentialKind
    name: str
    created_at: datetime
    expires_at: datetime
    last_used_at: datetime | None


class TokenRequest(BaseModel):
    name: SingleLine = Field("", description="The purpose of the token")
    days: int = Field(90, ge=1, le=730)
    metrics_only: bool = Field(False, description="Restricts an admin's token to reading /metrics")


class NewToken(CredentialView):
    token: str = Field(description="Returned only in this response")


@dataclass(frozen=True)
class Caller:
    account: AccountView
    credential: CredentialView


def issue_credential(
    session: Session, account_id: str | None, kind: CredentialKind, lifetime: timedelta, name: str = ""
) -> tuple[Credential, str]:
    """Add a credential to `session` and return it with its secret."""
    secret = generate_secret()
    credential = Credential(
        account_id=account_id, kind=kind, digest=hash_secret(secret), name=name, expires_at=get_utc_now() + lifetime
    )
    session.add(credential)
    return credential, secret


def renew_credential(session: Session, credential_id: str | None, kind: CredentialKind) -> tuple[datetime, str] | None:
    """Replace the secret of a credential and restart its lifetime. Return its new expiry and secret.

    Return None if the credential has expired or does not exist.
    """
    is_valid = (Credential.id == credential_id) & _build_validity_filter((kind,))
    if (times := session.execute(select(Credential.created_at, Credential.expires_at).where(is_valid)).first()) is None:
        return None
    now, secret = get_utc_now(), generate_secret()
    values = {
        "digest": hash_secret(secret),
        "created_at": now,
        "expires_at": now + (times.expires_at - times.created_at),
    }
    expires_at = session.scalar(update(Credential).where(is_valid).values(values).returning(Credential.expires_at))
    return (expires_at, secret) if expires_at else None


def build_secret_filter(secret: str, kinds: CredentialKinds) -> ColumnElement[bool]:
    return and_(Credential.digest == hash_secret(secret), _build_validity_filter(kinds))


def identify_caller(store: Store, secret: str, kinds: CredentialKinds) -> Caller | None:
    """Return the owner of `secret`, or None unless it is an unexpired credential of `kinds` for an enabled account."""
    with store.transaction() as session:
        credential = session.scalar(CALLER_QUERY, {"digest": hash_secret(secret)})
    if credential is None or credential.kind not in kinds or credential.expires_at <= get_utc_now():
        return None
    if credential.account is None or credential.account.state in ("disabled", "removed"):
        return None
    if credential.last_used_at is None or get_utc_now() - credential.last_used_at > LAST_USE_PRECISION:
        # Authentication must succeed on a full disk, so that users can delete data.
        with suppress(DiskFullError, OperationalError), store.transaction() as session:
            session.execute(LAST_USE_UPDATE, {"credential_id": credential.id, "now": get_utc_now()})
    return Caller(AccountView.model_validate(credential.account), CredentialView.model_validate(credential))


def start_sign_in(store: Store, account_id: str, hours: float, browser: str) -> str:
    """Create a sign-in credential that expires after `hours`, and return its secret.

    The current language becomes that of the account's e-mail.
    """
    with store.transaction() as session:
        account = find_account(session, account_id)
        account.last_sign_in, account.language = get_utc_now(), get_language()
        return issue_credential(session, account_id, "sign-in", timedelta(hours=hours), browser)[1]


def create_token(store: Store, account: AccountView, request: TokenRequest) -> NewToken:
    if request.metrics_only and account.role != "admin":
        raise ForbiddenError(_("Only an admin can read the metrics."))
    kind: CredentialKind = "metrics-token" if request.metrics_only else "token"
    with store.transaction() as session:
        credential, secret = issue_credential(session, account.id, kind, timedelta(days=request.days), request.name)
    return NewToken(token=secret, **dict(CredentialView.model_validate(credential)))


def list_credentials(store: Store, account_id: str, kinds: CredentialKinds) -> list[CredentialView]:
    statement = select(Credential).where(Credential.account_id == account_id, _build_validity_filter(kinds))
    with store.transaction() as session:
        newest_first = session.scalars(statement.order_by(Credential.created_at.desc()))
        return [CredentialView.model_validate(credential) for credential in newest_first]


def delete_credential(store: Store, credential_id: str) -> None:
    with store.transaction() as session:
        session.execute(delete(Credential).filter_by(id=credential_id))


def revoke_credential(store: Store, account_id: str, credential_id: str) -> None:
    statement = delete(Credential).filter_by(id=credential_id, account_id=account_id)
    with store.transaction() as session:
        if session.scalar(statement.returning(Credential.id)) is None:
            raise NotFoundError(_("There is no such sign-in or token. It may have ended already."))


def revoke_all_credentials(store: Store, account_id: str) -> None:
    with store.transaction() as session:
        session.execute(delete(Credential).filter_by(account_id=find_account(session, account_id).id))


def _build_validity_filter(kinds: CredentialKinds) -> ColumnElement[bool]:
    return and_(Credential.kind.in_(kinds), Credential.expires_at > get_utc_now())


def generate_secret() -> str:
    return "rl_" + secrets.token_hex(24)  # the prefix lets secret scanners detect a leak


def hash_secret(secret: str) -> str:
    """Return the SHA-256 digest of `secret`. A fast hash is sufficient for 192 random bits."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
