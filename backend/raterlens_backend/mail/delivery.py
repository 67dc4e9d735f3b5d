"""Send the outbox. Each row is a job that a sender leases, so that a crash repeats a message and loses none.

The sender is a thread of the server, and needs neither Redis, a worker nor a compiled model. Several servers may run
one each.
"""

import logging
import smtplib
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from sqlalchemy import ColumnElement, exists, select, update
from sqlalchemy.orm import Session, sessionmaker

from raterlens_backend.accounts.settings import AccountSettings
from raterlens_backend.mail.composing import compose_message
from raterlens_backend.mail.transport import DeliveryError, open_smtp_connection, send_message
from raterlens_backend.periodic_tasks import run_periodic_tasks
from raterlens_backend.settings import MailSettings
from raterlens_backend.storage.mail_tables import Mail
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import get_utc_now

log = logging.getLogger(__name__)

POLL_SECONDS = 1
MAX_MESSAGES_PER_CONNECTION = 100  # a common limit of mail servers
LEASE_TIMEOUTS = 5  # sending one message waits for at most four replies
MIN_BACKOFF, MAX_BACKOFF = timedelta(seconds=30), timedelta(hours=1)
MAX_ATTEMPT_COUNT = 80  # about three days


@contextmanager
def run_mail_sender(store: Store, account_settings: AccountSettings) -> Iterator[None]:
    """Send due messages in a thread until the block exits. The exit waits for at most the current message."""
    stop_event = threading.Event()
    with run_periodic_tasks(POLL_SECONDS, partial(deliver_mail, store, account_settings, stop_event)):
        try:
            yield
        finally:
            stop_event.set()


def deliver_mail(
    store: Store, account_settings: AccountSettings | None = None, stop_event: threading.Event | None = None
) -> None:
    """Send up to MAX_MESSAGES_PER_CONNECTION due messages, over one SMTP and one database connection."""
    settings = store.settings.mail_settings
    if not settings.is_enabled:
        return
    with store.engine.connect() as connection:
        sessions = sessionmaker(connection, expire_on_commit=False)
        with sessions.begin() as session:
            if not session.scalar(select(exists().where(_build_due_filter()))):
                return
        sender = _Sender(sessions, settings, account_settings or AccountSettings.from_environment())
        sender.send_batch(stop_event or threading.Event())


def compute_backoff(attempt_count: int) -> timedelta:
    """Return the delay after `attempt_count` failed attempts, which doubles from MIN_BACKOFF to MAX_BACKOFF."""
    return timedelta(seconds=min(MIN_BACKOFF.total_seconds() * 2.0 ** (attempt_count - 1), MAX_BACKOFF.total_seconds()))


@dataclass
class _Sender:
    sessions: sessionmaker[Session]
    settings: MailSettings
    account_settings: AccountSettings
    sent_count: int = 0

    def send_batch(self, stop_event: threading.Event) -> None:
        try:
            with open_smtp_connection(self.settings) as client:
                for _ in range(MAX_MESSAGES_PER_CONNECTION):
                    if stop_event.is_set() or (mail_id := self._lease_next_mail()) is None:
                        break
                    self._send_mail(client, mail_id)
        except DeliveryError as error:
            log.warning("Mail is postponed: reason %s, SMTP code %s.", error.reason, error.smtp_code)
            self._postpone_due_mail(error)

    def _lease_next_mail(self) -> str | None:
        is_awaited = Mail.kind.in_(("password-reset", "test"))  # these must not wait behind thousands of notices
        candidates = select(Mail.id).where(_build_due_filter()).order_by(is_awaited.desc(), Mail.due_at)
        next_id = candidates.limit(1).with_for_update(skip_locked=True).correlate(None).scalar_subquery()
        lease_end = get_utc_now() + timedelta(seconds=LEASE_TIMEOUTS * self.settings.smtp_timeout_seconds)
        values = {"due_at": lease_end, "attempt_count": Mail.attempt_count + 1, "error": None, "smtp_code": None}
        with self.sessions.begin() as session:
            return session.scalar(update(Mail).where(Mail.id == next_id).values(values).returning(Mail.id))

    def _send_mail(self, client: smtplib.SMTP, mail_id: str) -> None:
        """Send a leased message and record the outcome. Raise DeliveryError if it affects all messages."""
        with self.sessions.begin() as session:
            if (mail := session.get(Mail, mail_id)) is None:
                return
            envelope = compose_message(session, self.settings, self.account_settings, mail)
        if isinstance(envelope, str):
            self._update_mail(Mail.id == mail_id, {"state": "cancelled", "error": envelope})
            return
        try:
            send_message(client, envelope.sender, envelope.recipient, envelope.content)
        except DeliveryError as error:
            self._update_mail(Mail.id == mail_id, _build_failure_values(error, mail.attempt_count))
            if error.affects_all_messages:
                raise
        else:
            self.sent_count += 1
            self._update_mail(Mail.id == mail_id, {"state": "sent", "sent_at": get_utc_now()})

    def _postpone_due_mail(self, error: DeliveryError) -> None:
        """Record `error` for all due messages, so that an outage does not cost a connection per message."""
        is_due = _build_due_filter()
        if self.sent_count:
            # A rate limit must not use up the attempts of the messages that wait their turn.
            values = {"due_at": get_utc_now() + MIN_BACKOFF, "error": error.reason, "smtp_code": error.smtp_code}
            self._update_mail(is_due, values)
            return
        with self.sessions.begin() as session:
            attempt_counts = session.scalars(select(Mail.attempt_count).where(is_due).distinct()).all()
        for count in attempt_counts:
            self._update_mail(is_due & (Mail.attempt_count == count), _build_failure_values(error, count + 1))

    def _update_mail(self, condition: ColumnElement[bool], values: Mapping[str, object]) -> None:
        with self.sessions.begin() as session:
            session.execute(update(Mail).where(condition).values(**values))


def _build_due_filter() -> ColumnElement[bool]:
    return (Mail.state == "queued") & (Mail.due_at <= get_utc_now())


def _build_failure_values(error: DeliveryError, attempt_count: int) -> dict[str, object]:
    return {
        "state": "failed" if error.is_permanent or attempt_count >= MAX_ATTEMPT_COUNT else "queued",
        "attempt_count": attempt_count,
        "due_at": get_utc_now() + compute_backoff(attempt_count),
        "error": error.reason,
        "smtp_code": error.smtp_code,
    }
