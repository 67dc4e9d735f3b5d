"""Check and change passwords."""

import secrets
import threading
import unicodedata
from functools import cache

from pwdlib import PasswordHash
from sqlalchemy import delete

from raterlens.errors import InputError
from raterlens.language import _
from raterlens_backend.accounts.credentials import LINK_KINDS, SIGN_IN_KINDS, Caller
from raterlens_backend.accounts.management import AccountView, find_account, find_account_by_email
from raterlens_backend.accounts.settings import AccountSettings
from raterlens_backend.accounts.throttle import Client, throttle_attempts
from raterlens_backend.errors import NotSignedInError
from raterlens_backend.storage.account_tables import Credential
from raterlens_backend.storage.store import Store

MIN_PASSWORD_LENGTH, MAX_PASSWORD_LENGTH = 12, 256
MIN_DISTINCT_CHARACTERS = 5

_argon2 = PasswordHash.recommended()
_hash_semaphore = threading.BoundedSemaphore(4)  # each hash takes 64 MB


class WrongPasswordError(NotSignedInError):
    def __init__(self, account_id: str | None) -> None:
        super().__init__(_("The e-mail address or the password is wrong."))
        self.account_id = account_id  # for the audit log only; never sent to the client


def hash_new_password(password: str, email: str) -> str:
    """Validate the length and strength of `password` and return its Argon2 hash."""
    if not MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH:
        message = _("A password needs {shortest} to {longest} characters. A few unrelated words do well.")
        raise InputError(message.format(shortest=MIN_PASSWORD_LENGTH, longest=MAX_PASSWORD_LENGTH))
    is_too_simple = len(set(password)) < MIN_DISTINCT_CHARACTERS or password.isdigit()
    if is_too_simple or password.lower() in (email, email.partition("@")[0]):
        raise InputError(_("This password is too easy to guess. A few unrelated words do well."))
    with _hash_semaphore:
        return _argon2.hash(_normalize_password(password))


def check_password(store: Store, settings: AccountSettings, email: str, password: str, client: Client) -> AccountView:
    """Authenticate `email` with `password`, subject to throttling, and return the account."""
    with throttle_attempts(store, email.strip().lower(), client):
        with store.transaction() as session:
            account = find_account_by_email(session, email)
        stored_hash = account.password_hash if account and settings.allows_password(account.role) else None
        # An unknown address is verified against a dummy hash, so that response time does not reveal it.
        dummy_hash = _get_dummy_hash()
        with _hash_semaphore:
            is_match = _argon2.verify(_normalize_password(password), stored_hash or dummy_hash)
        if not (account and is_match) or account.disabled_at:
            raise WrongPasswordError(account.id if account else None)
        return AccountView.model_validate(account)


def has_password(store: Store, settings: AccountSettings, account_id: str) -> bool:
    with store.transaction() as session:
        account = find_account(session, account_id)
    return bool(account.password_hash) and settings.allows_password(account.role)


def change_password(
    store: Store, settings: AccountSettings, caller: Caller, current_password: str, new_password: str, client: Client
) -> None:
    """Change the caller's password and revoke their other sign-ins and links. API tokens stay valid."""
    account = caller.account
    try:
        check_password(store, settings, account.email, current_password, client)
    except WrongPasswordError:
        raise InputError(_("The current password is wrong.")) from None
    new_hash = hash_new_password(new_password, account.email)
    delete_others = delete(Credential).filter_by(account_id=account.id).where(Credential.id != caller.credential.id)
    with store.transaction() as session:
        find_account(session, account.id).password_hash = new_hash
        session.execute(delete_others.where(Credential.kind.in_(SIGN_IN_KINDS + LINK_KINDS)))


@cache
def _get_dummy_hash() -> str:
    return _argon2.hash(secrets.token_hex())


def _normalize_password(password: str) -> bytes:
    """Return `password` as NFKC-normalized UTF-8, because input methods compose umlauts differently."""
    return unicodedata.normalize("NFKC", password).encode(errors="surrogatepass")
