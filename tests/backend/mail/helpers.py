"""Releases, recipients and a clock for the tests of mail."""

from sqlalchemy import insert, select, update

from raterlens_backend.mail.delivery import deliver_mail
from raterlens_backend.mail.outbox import queue_notices
from raterlens_backend.storage.account_tables import Account
from raterlens_backend.storage.mail_tables import Mail
from raterlens_backend.storage.release_tables import Release
from raterlens_backend.storage.tables import Dataset, generate_id, get_utc_now


def add_release(store, title: str = "Spring 2026") -> str:
    """Insert the row of a release, which is all that a notice reads."""
    dataset = Dataset(id=generate_id(), name="Survey", target_word="teacher", named_raters=False, facts={})
    release = Release(id=generate_id(), dataset_id=dataset.id, title=title, model="gt-grm", minimum_raters=5)
    for row in (dataset, release):
        with store.transaction() as session:
            session.add(row)
    return release.id


def add_recipients(store, count: int, **fields) -> list[str]:
    """Insert active accounts with the addresses t0@example.org, t1@example.org and so on. Return their ids."""
    common = {"name": "", "role": "teacher", "password_hash": "unused"} | fields
    rows = [common | {"id": generate_id(), "email": f"t{index}@example.org"} for index in range(count)]
    with store.transaction() as session:
        session.execute(insert(Account), rows)
    return [row["id"] for row in rows]


def notify_accounts(store, account_ids, release_id: str | None = None, kind: str = "release") -> int:
    release_id = release_id or add_release(store)
    with store.transaction() as session:
        return queue_notices(store, session, kind, release_id, account_ids=account_ids)


def read_outbox(store) -> list[Mail]:
    with store.transaction() as session:
        return list(session.scalars(select(Mail).join(Account).order_by(Account.email, Mail.created_at)))


def read_outcomes(store) -> list[tuple]:
    return [(mail.state, mail.error, mail.smtp_code) for mail in read_outbox(store)]


def deliver_after_backoff(store) -> None:
    with store.transaction() as session:
        session.execute(update(Mail).values(due_at=get_utc_now()))
    deliver_mail(store)


def list_recipients(smtp_server) -> list[str]:
    return sorted(address for mail in smtp_server.received for address in mail.recipients)
