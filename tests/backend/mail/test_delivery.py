"""The outbox against a real SMTP server: TLS, refusals, outages and crashes."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import delete, event, update

from raterlens.errors import InputError
from raterlens_backend.accounts.management import remove_account, set_account_disabled
from raterlens_backend.mail.delivery import MAX_ATTEMPT_COUNT, compute_backoff, deliver_mail
from raterlens_backend.mail.delivery_log import delete_expired_mail
from raterlens_backend.mail.outbox import queue_notices
from raterlens_backend.operations.backup import create_backup
from raterlens_backend.operations.doctor import check_installation
from raterlens_backend.operations.restore import restore_backup
from raterlens_backend.settings import Settings
from raterlens_backend.storage.mail_tables import Mail
from raterlens_backend.storage.release_tables import Release
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import get_utc_now
from tests.backend.helpers import get_error, on_both_databases
from tests.backend.mail.helpers import (
    add_recipients,
    add_release,
    deliver_after_backoff,
    list_recipients,
    notify_accounts,
    read_outbox,
    read_outcomes,
)
from tests.server import API, build_environment, get_json, wait_until
from tests.smtp_server import PUBLIC_URL, SmtpServer, write_certificate

SENT = ("sent", None, None)
SENDER_SCRIPT = """
from raterlens_backend.mail.delivery import deliver_mail
from raterlens_backend.settings import Settings
from raterlens_backend.storage.store import Store

deliver_mail(Store(Settings.from_environment()))
"""


@pytest.fixture(autouse=True)
def _configure_smtp(store, smtp_server):
    smtp_server.configure_store(store)


@pytest.mark.parametrize("security", ["starttls", "tls", "none"])
def test_notice_arrives_in_the_recipients_language(store, tmp_path, security):
    with SmtpServer(tmp_path, security) as server:
        server.configure_store(store)
        notify_accounts(store, add_recipients(store, 1, name="Clara Özdemir", language="de"))
        deliver_mail(store)
        deliver_after_backoff(store)
    (mail,) = server.received
    assert mail.message["Subject"] == "Ihre Evaluationsergebnisse: Spring 2026"
    assert mail.message["From"] == "Evaluation Office <office@example.org>"
    assert mail.text.startswith("Guten Tag Clara Özdemir,\n")
    assert mail.links == [f"{PUBLIC_URL}/reports"]
    assert read_outcomes(store) == [SENT]


@pytest.mark.parametrize(
    "text",
    [
        "Ann\r\nBcc: other@example.org",
        'Doe, "J" \\ <other@example.org>',
        "=?utf-8?q?Ann=0D=0ABcc:_other@example.org?=",
        "Müller, Ann <other@example.org>; {title}",
        "Doe, other@example.org, " * 8,
    ],
)
def test_names_stay_text_in_headers(store, smtp_server, text):
    notify_accounts(store, add_recipients(store, 1, name=text), add_release(store, text))
    deliver_mail(store)
    (mail,) = smtp_server.received
    expected = " ".join(text.split())
    assert mail.recipients == ["t0@example.org"]
    (mailbox,) = mail.message["To"].addresses
    assert mailbox.addr_spec == "t0@example.org"
    # Contrary to RFC 2047, Python's parser keeps the space between two encoded words of a name.
    assert mailbox.display_name.replace(" ", "") == expected.replace(" ", "")
    assert mail.message["Subject"] == f"Your evaluation results: {expected}"
    assert "Bcc" not in mail.message


def test_nothing_is_queued_by_a_rolled_back_transaction_or_without_smtp(store, client):
    account_ids, release_id = add_recipients(store, 2), add_release(store)
    with store.transaction() as session:
        assert queue_notices(store, session, "release", release_id, account_ids=account_ids) == 2
        session.rollback()
    store.settings.mail_settings.smtp_host = None
    assert notify_accounts(store, account_ids) == 0
    assert "no SMTP settings" in get_error(client.post(f"{API}/mail/test"), 409)["message"]
    assert "no SMTP settings" in client.get("/mail").text
    assert read_outbox(store) == []


@on_both_databases
def test_refusals_affect_only_their_message_and_can_be_retried(store, smtp_server, client):
    smtp_server.recipient_replies = {"t0@example.org": "451 Greylisted", "t1@example.org": "550 No such user"}
    notify_accounts(store, add_recipients(store, 3))
    deliver_mail(store)
    assert read_outcomes(store) == [("queued", "recipient", 451), ("failed", "recipient", 550), SENT]
    smtp_server.recipient_replies = {}
    deliver_mail(store)
    assert list_recipients(smtp_server) == ["t2@example.org"]
    deliver_after_backoff(store)
    assert list_recipients(smtp_server) == ["t0@example.org", "t2@example.org"]
    (failed,) = get_json(client.get(f"{API}/mail", params={"state": "failed", "search": "EXAMPLE"}))["rows"]
    assert (failed["email"], failed["release_title"]) == ("t1@example.org", "Spring 2026")
    assert "(SMTP 550)" in client.get("/mail").text
    get_json(client.post(f"{API}/mail/{failed['id']}/retry"))
    deliver_mail(store)
    assert get_json(client.get(f"{API}/mail/status"))["sent"] == len(smtp_server.received) == 3
    get_error(client.post(f"{API}/mail/{failed['id']}/retry"), 409)
    get_error(client.post(f"{API}/mail/{'0' * 16}/retry"), 404)


@pytest.mark.parametrize(("code", "state"), [(452, "queued"), (554, "failed")])
def test_refusal_of_the_content_is_logged_without_its_text(store, smtp_server, code, state):
    smtp_server.data_reply = f"{code} Refused"
    notify_accounts(store, add_recipients(store, 2))
    deliver_mail(store)
    assert read_outcomes(store) == [(state, "message", code)] * 2


@on_both_databases
def test_outage_is_retried_with_backoff(store, smtp_server):
    smtp_server.stop()
    notify_accounts(store, add_recipients(store, 3))
    for expected_seconds in (30, 60, 120):
        deliver_after_backoff(store)
        delays = [(mail.due_at - get_utc_now()).total_seconds() for mail in read_outbox(store)]
        assert delays == pytest.approx([expected_seconds] * 3, abs=10)
    assert read_outcomes(store) == [("queued", "connection", None)] * 3
    smtp_server.start()
    deliver_after_backoff(store)
    assert (len(smtp_server.received), smtp_server.connection_count) == (3, 1)


def test_message_fails_after_three_days_and_the_office_can_retry_all(store, smtp_server, client):
    assert sum(map(compute_backoff, range(1, MAX_ATTEMPT_COUNT)), timedelta()).days == 3
    smtp_server.stop()
    notify_accounts(store, add_recipients(store, 2))
    with store.transaction() as session:
        session.execute(update(Mail).values(attempt_count=MAX_ATTEMPT_COUNT - 1))
    deliver_mail(store)
    assert read_outcomes(store) == [("failed", "connection", None)] * 2
    smtp_server.start()
    assert get_json(client.post(f"{API}/mail/retry", params={"release_id": "0" * 16})) == {"count": 0}
    assert get_json(client.post(f"{API}/mail/retry")) == {"count": 2}
    deliver_mail(store)
    assert read_outcomes(store) == [SENT] * 2


def test_rate_limit_does_not_use_up_attempts(store, smtp_server):
    smtp_server.sender_replies = [None, "421 Too many messages"]
    notify_accounts(store, add_recipients(store, 4))
    deliver_mail(store)
    assert sorted(mail.attempt_count for mail in read_outbox(store)) == [0, 0, 1, 1]
    deliver_after_backoff(store)
    assert list_recipients(smtp_server) == [f"t{index}@example.org" for index in range(4)]


@pytest.mark.parametrize(
    ("fault", "security", "expected"),
    [
        ("untrusted", "starttls", "certificate"),
        ("untrusted", "tls", "certificate"),
        ("other host", "starttls", "certificate"),
        ("other host", "tls", "certificate"),
        ("no STARTTLS", "none", "tls"),
        ("password", "starttls", "authentication"),
    ],
)
def test_insecure_or_refused_connection_sends_nothing(store, tmp_path, fault, security, expected):
    overrides = {
        "untrusted": {"smtp_ca_file": write_certificate(tmp_path / "other.pem", "127.0.0.1")},
        "no STARTTLS": {"smtp_security": "starttls"},
        "password": {"smtp_password": "wrong"},
    }
    with SmtpServer(tmp_path, security, "127.0.0.2" if fault == "other host" else "127.0.0.1") as server:
        server.configure_store(store, **overrides.get(fault, {}))
        notify_accounts(store, add_recipients(store, 2))
        deliver_mail(store)
    assert server.received == []
    assert [outcome[:2] for outcome in read_outcomes(store)] == [("queued", expected)] * 2


def test_unresponsive_server_times_out(store, smtp_server):
    smtp_server.configure_store(store, smtp_timeout_seconds=0.5)
    smtp_server.stall_after = 0
    notify_accounts(store, add_recipients(store, 1))
    deliver_mail(store)
    assert read_outcomes(store) == [("queued", "connection", None)]


@pytest.mark.slow
@on_both_databases
def test_killed_sender_loses_no_notice(store, smtp_server, database_url):
    smtp_server.stall_after = 2
    notify_accounts(store, add_recipients(store, 5))
    settings = smtp_server.get_settings() | {"data_dir": str(store.directory.root), "database_url": database_url or ""}
    with subprocess.Popen([sys.executable, "-c", SENDER_SCRIPT], env=build_environment(**settings)) as sender:
        is_stalled = smtp_server.is_stalled.wait(60)
        sender.kill()
    assert is_stalled
    smtp_server.stall_after = None
    deliver_mail(store)
    assert len(smtp_server.received) == 4  # the fifth is still leased
    deliver_after_backoff(store)
    assert list_recipients(smtp_server) == [f"t{index}@example.org" for index in range(5)]


@pytest.mark.slow
@on_both_databases
def test_concurrent_senders_send_each_notice_once_over_few_connections(store, smtp_server):
    notify_accounts(store, add_recipients(store, 120))
    database_connections = []
    event.listen(store.engine, "connect", lambda connection, _: database_connections.append(connection))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(deliver_mail, [store, store]))
    assert list_recipients(smtp_server) == sorted(f"t{index}@example.org" for index in range(120))
    assert len(database_connections) == smtp_server.connection_count == 2


@pytest.mark.slow
def test_running_server_sends_a_test_message_without_a_worker(client, smtp_server):
    with client:
        get_json(client.post(f"{API}/mail/test"))
        wait_until(lambda: smtp_server.received, 20)
    assert list_recipients(smtp_server) == ["admin@example.org"]


def test_closed_accounts_and_withdrawn_releases_get_nothing(store, smtp_server):
    early, late, removed, active = account_ids = add_recipients(store, 4)
    set_account_disabled(store, early, True)
    release_id = add_release(store)
    assert notify_accounts(store, account_ids, release_id) == 3
    set_account_disabled(store, late, True)
    remove_account(store, removed)
    with store.transaction() as session:
        session.execute(update(Release).values(withdrawn_at=get_utc_now()))
    deliver_mail(store)
    assert smtp_server.received == []
    errors = {mail.account_id: (mail.state, mail.error) for mail in read_outbox(store)}
    assert errors == {late: ("cancelled", "account-closed"), active: ("cancelled", "release-withdrawn")}
    with store.transaction() as session:
        session.execute(delete(Release))
    assert read_outbox(store) == []


def test_log_expires(store):
    old, recent = add_recipients(store, 2)
    notify_accounts(store, [old, recent])
    with store.transaction() as session:
        for account_id, days in ((old, 91), (recent, 89)):
            session.execute(
                update(Mail).filter_by(account_id=account_id).values(created_at=get_utc_now() - timedelta(days))
            )
    delete_expired_mail(store)
    assert [mail.account_id for mail in read_outbox(store)] == [recent]


@pytest.mark.slow
def test_restored_messages_wait_for_the_office(store, client, smtp_server, tmp_path):
    get_json(client.post(f"{API}/mail/test"))
    create_backup(store, tmp_path / "backup.zip")
    restored = Store(Settings(data_dir=tmp_path / "restored", database_url=None))
    restore_backup(restored, tmp_path / "backup.zip")
    assert read_outcomes(restored) == [("failed", "restored", None)]


def test_doctor_checks_the_connection(store, smtp_server):
    def list_mail_checks():
        return [(check.status, check.text) for check in check_installation(store) if check.subject == "Mail"]

    assert list_mail_checks() == [("ok", "127.0.0.1 accepts the connection.")]
    smtp_server.configure_store(store, smtp_password="wrong")
    ((status, text),) = list_mail_checks()
    assert status == "fault"
    assert "user name or password. (SMTP 535)" in text


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"public_url": ""}, "RATERLENS_PUBLIC_URL"),
        ({"mail_from": "Office"}, "RATERLENS_MAIL_FROM"),
        ({"mail_from": "Office\nBcc: x <office@example.org>"}, "RATERLENS_MAIL_FROM"),
        ({"smtp_user": ""}, "RATERLENS_SMTP_USER"),
        ({"smtp_password": "geheimes Paßwort"}, "RATERLENS_SMTP_PASSWORD"),
        ({"smtp_host": "localhost:587"}, "RATERLENS_SMTP_HOST"),
        ({"smtp_host": "mail.example.org", "smtp_security": "none"}, "only if RATERLENS_SMTP_HOST is localhost"),
        ({"smtp_ca_file": "missing.pem"}, "RATERLENS_SMTP_CA_FILE"),
    ],
)
def test_invalid_settings_name_the_variable_and_not_the_password(smtp_server, monkeypatch, changes, expected):
    settings = smtp_server.get_settings() | changes
    for name, value in settings.items():
        monkeypatch.setenv(f"RATERLENS_{name.upper()}", value)
    with pytest.raises(InputError, match=expected) as error:
        Settings.from_environment()
    assert settings["smtp_password"] not in str(error.value)
