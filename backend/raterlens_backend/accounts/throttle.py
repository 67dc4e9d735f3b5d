"""Rate-limit password attempts and reset requests, in the database so that the limits apply across processes.

Limits are keyed by the submitted e-mail address, not by account, so unknown and known addresses behave identically. A
browser that has signed in before has a separate limit, which other clients cannot exhaust.
"""

import hmac
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Delete, delete, func, select

from raterlens.language import _
from raterlens_backend.errors import ThrottledError
from raterlens_backend.storage.account_tables import PasswordAttempt
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import generate_id, get_utc_now

WINDOW_MINUTES = 10
MAX_CLIENT_ATTEMPTS = 5
MAX_EMAIL_ATTEMPTS = 20
MAX_ADDRESS_ATTEMPTS = 100  # a whole campus may share one IP address
MAX_EMAIL_RESET_REQUESTS = 3
MAX_ADDRESS_RESET_REQUESTS = 50


@dataclass(frozen=True)
class Client:
    address: str
    device_token: str = ""  # cookie value from `create_device_token`


def create_device_token(store: Store, email: str) -> str:
    """Return a signed token which proves that a browser has signed in as `email`."""
    nonce = generate_id()
    return f"{nonce}.{_compute_hmac(store, 'mark', email, nonce)}"


@contextmanager
def throttle_attempts(store: Store, email: str, client: Client) -> Iterator[None]:
    """Enforce the attempt limits, and count the block as a failed attempt if it raises."""
    message = _("Too many wrong passwords have been tried. Try again in {minutes} minutes.")
    delete_attempts = _record_attempt(store, _get_attempt_limits(store, email, client), message)
    yield
    with store.transaction() as session:
        session.execute(delete_attempts)


def throttle_reset_request(store: Store, email: str, client: Client) -> None:
    """Count a request for a reset link, or raise ThrottledError. These limits are separate from those of passwords."""
    limits = {
        _compute_hmac(store, "reset email", email): MAX_EMAIL_RESET_REQUESTS,
        _compute_hmac(store, "reset address", client.address): MAX_ADDRESS_RESET_REQUESTS,
    }
    _record_attempt(store, limits, _("Too many links have been requested. Try again in {minutes} minutes."))


def _record_attempt(store: Store, limits: dict[str, int], message: str) -> Delete:
    """Count an attempt under each key of `limits`, and return the statement that deletes it again.

    Raise ThrottledError with `message`, a format string with the field `minutes`, if a limit is exceeded.
    """
    # Insert before counting, so that concurrent attempts cannot all pass the limit.
    attempts = [PasswordAttempt(id=generate_id(), allowance=allowance) for allowance in limits]
    delete_attempts = delete(PasswordAttempt).where(PasswordAttempt.id.in_([attempt.id for attempt in attempts]))
    with store.transaction() as session:
        session.add_all(attempts)
    with store.transaction() as session:
        recent_counts = select(PasswordAttempt.allowance, func.count()).where(
            PasswordAttempt.allowance.in_(limits),
            PasswordAttempt.created_at > get_utc_now() - timedelta(minutes=WINDOW_MINUTES),
        )
        counts = session.execute(recent_counts.group_by(PasswordAttempt.allowance)).all()
        # A rejected attempt is not counted, because it would extend the lockout.
        if is_over_limit := any(count > limits[allowance] for allowance, count in counts):
            session.execute(delete_attempts)
    if is_over_limit:
        raise ThrottledError(message.format(minutes=WINDOW_MINUTES))
    return delete_attempts


def _get_attempt_limits(store: Store, email: str, client: Client) -> dict[str, int]:
    """Return the maximum number of attempts for each rate-limit key that applies to `client`."""
    nonce, _dot, signature = client.device_token.partition(".")
    if signature.isascii() and hmac.compare_digest(signature, _compute_hmac(store, "mark", email, nonce)):
        return {_compute_hmac(store, "browser", nonce): MAX_CLIENT_ATTEMPTS}
    return {
        _compute_hmac(store, "email and address", email, client.address): MAX_CLIENT_ATTEMPTS,
        _compute_hmac(store, "email", email): MAX_EMAIL_ATTEMPTS,
        _compute_hmac(store, "address", client.address): MAX_ADDRESS_ATTEMPTS,
    }


def _compute_hmac(store: Store, *parts: str) -> str:
    """Return a keyed hash of `parts`.

    Input is never stored in plain text, because users enter passwords in the e-mail field.
    """
    return hmac.new(store.directory.get_key("sign-in").encode(), ascii(parts).encode(), "sha256").hexdigest()
