"""Invitations and password resets by mail."""

import logging

import pytest
from sqlalchemy import update

from raterlens_backend.mail.delivery import deliver_mail
from raterlens_backend.mail.password_reset import MAX_DAILY_RESET_COUNT
from raterlens_backend.storage.account_tables import Account
from raterlens_backend.storage.tables import get_utc_now
from tests.accounts import PASSWORD, add_account, advance_time, create_browser_client, dump_database, sign_in
from tests.backend.helpers import get_error, on_both_databases
from tests.backend.mail.helpers import (
    deliver_after_backoff,
    list_recipients,
    notify_accounts,
    read_outbox,
    read_outcomes,
)
from tests.byte_search import find_files_containing
from tests.server import API, get_json
from tests.smtp_server import PUBLIC_URL
from tests.term_samples import BEN, import_sheets, simulate_sheets

EMAIL, NEW_PASSWORD = "ann@example.org", "seven green bicycles"
INVITATION = {"email": EMAIL, "name": "Ann Lee", "role": "teacher", "target": "Teacher 1"}


@pytest.fixture(autouse=True)
def _configure_smtp(store, smtp_server):
    smtp_server.configure_store(store)


def request_reset(client, email: str = EMAIL):
    return client.post(f"{API}/auth/password-resets", json={"email": email})


def use_link(client, link: str) -> int:
    return client.post(f"{API}/auth/password", json={"link": link, "password": NEW_PASSWORD}).status_code


@on_both_databases
def test_invitation_link_works_once_and_is_stored_nowhere(store, client, anonymous_client, smtp_server, caplog):
    caplog.set_level(logging.DEBUG, "raterlens_backend")
    result = get_json(client.post(f"{API}/accounts", json=INVITATION, headers={"Accept-Language": "de"}))
    deliver_mail(store)
    (mail,) = smtp_server.received
    (link,) = mail.links
    assert result["is_mailed"]
    assert mail.message["Subject"] == "Ihr Konto für die Lehrevaluation"
    assert link.startswith(f"{PUBLIC_URL}{API}/auth/link#")  # the request's host was localhost
    secret = link.partition("#")[2]
    assert secret not in dump_database(store) + caplog.text + client.get("/mail").text
    assert find_files_containing(store, [secret]) == []
    assert [use_link(anonymous_client, each) for each in (link, link, result["link"]["url"])] == [200, 401, 401]


def test_lists_mail_only_new_links_and_mail_can_be_skipped(store, client, smtp_server):
    assert not get_json(client.post(f"{API}/accounts", json=INVITATION, params={"send_mail": False}))["is_mailed"]
    files = {"file": ("list.csv", f"email,name\n{EMAIL},Teacher 1\nbob@example.org,Bob\n".encode())}
    assert "1 person gets a link by mail" in client.post("/invitations", files=files).text
    client.post("/invitations", files=files, data={"renew": "true", "skip_mail": "true"}).raise_for_status()
    deliver_mail(store)
    assert read_outcomes(store) == [("cancelled", "link-revoked", None)]
    get_json(client.post(f"{API}/invitations", files=files, params={"renew": True}))
    deliver_mail(store)
    assert list_recipients(smtp_server) == [EMAIL, "bob@example.org"]


def test_directory_is_invited_by_mail(store, client, smtp_server):
    staff = f"staff_id,name,email,department\n1,Ann Lee,{EMAIL},Law\n2,Bob Ray,bob@example.org,Law\n".encode()
    batch = get_json(client.post(f"{API}/batches", files={"files": ("staff.csv", staff)}))
    get_json(client.post(f"{API}/batches/{batch['id']}/import"))
    assert "2 people get a link by mail" in client.post("/invitations/directory").text
    deliver_mail(store)
    assert list_recipients(smtp_server) == [EMAIL, "bob@example.org"]


def test_revoked_invitation_is_not_sent_but_a_new_link_is(store, client, anonymous_client, smtp_server):
    account_id = get_json(client.post(f"{API}/accounts", json=INVITATION))["account"]["id"]
    client.delete(f"{API}/accounts/{account_id}/credentials").raise_for_status()
    deliver_mail(store)
    assert smtp_server.received == []
    client.post(f"/accounts/{account_id}/link", data={"send_mail": "true"}).raise_for_status()
    deliver_mail(store)
    assert use_link(anonymous_client, smtp_server.received[0].links[0]) == 200


def test_notice_lets_an_invited_account_in_also_after_a_retry(store, client, anonymous_client, smtp_server):
    account_id = get_json(client.post(f"{API}/accounts", json=INVITATION, params={"send_mail": False}))["account"]["id"]
    advance_time(store, hours=20)
    notify_accounts(store, [account_id])
    smtp_server.data_reply = "451 Later"
    deliver_mail(store)
    smtp_server.data_reply = "250 OK"
    deliver_after_backoff(store)
    page_url, link = smtp_server.received[0].links
    assert use_link(anonymous_client, link) == 200
    notify_accounts(store, [account_id], kind="correction")
    deliver_mail(store)
    assert smtp_server.received[1].links == [page_url]


@on_both_databases
def test_user_resets_the_password_in_the_language_they_chose(store, anonymous_client, smtp_server):
    add_account(store, EMAIL, "teacher")
    browser = create_browser_client(anonymous_client.app)
    assert f"{API}/auth/reset" in browser.get(f"{API}/auth/sign-in").text
    sign_in(browser, EMAIL)
    browser.post("/language", data={"language": "de"})
    stranger = create_browser_client(anonymous_client.app)
    assert stranger.post(f"{API}/auth/reset", data={"email": " Ann@Example.org"}).status_code == 303
    deliver_mail(store)
    (mail,) = smtp_server.received
    assert mail.message["Subject"] == "Neues Passwort für Raterlens festlegen"
    assert browser.get(f"{API}/me").status_code == 200  # a request alone changes nothing
    assert [use_link(anonymous_client, mail.links[0]) for _ in range(2)] == [200, 401]
    assert browser.get(f"{API}/me").status_code == 401
    assert [sign_in(stranger, EMAIL, password).status_code for password in (PASSWORD, NEW_PASSWORD)] == [401, 303]


def test_reset_link_lasts_an_hour_from_its_sending(store, anonymous_client, smtp_server):
    add_account(store, EMAIL, "teacher")
    request_reset(anonymous_client)
    deliver_mail(store)
    advance_time(store, minutes=59)
    assert anonymous_client.post(f"{API}/auth/link", data={"link": smtp_server.received[0].links[0]}).is_success
    advance_time(store, minutes=2)
    assert use_link(anonymous_client, smtp_server.received[0].links[0]) == 401


def test_replies_and_limits_do_not_reveal_accounts(store, anonymous_client, smtp_server):
    fields = {"active": {"name": "A"}, "disabled": {"disabled_at": get_utc_now()}, "federated": {"subject": "issuer 1"}}
    for name, values in fields.items():
        account_id = add_account(store, f"{name}@example.org", "teacher").id
        with store.transaction() as session:
            session.execute(update(Account).filter_by(id=account_id).values(values))
    replies = {
        tuple((reply.status_code, reply.text) for reply in (request_reset(anonymous_client, email) for _ in range(4)))
        for email in (f"{name}@example.org" for name in (*fields, "unknown"))
    }
    assert [[status for status, _text in reply] for reply in replies] == [[204, 204, 204, 429]]
    deliver_mail(store)
    assert list_recipients(smtp_server) == ["active@example.org"] * 3
    assert sign_in(create_browser_client(anonymous_client.app), "active@example.org").status_code == 303


def test_resets_are_limited_per_day_and_precede_notices(store, anonymous_client, smtp_server):
    notify_accounts(store, [add_account(store, EMAIL, "teacher").id])
    for _ in range(4):
        assert [request_reset(anonymous_client).status_code for _ in range(3)] == [204] * 3
        advance_time(store, minutes=11)
    deliver_mail(store)
    assert ["#" in mail.links[0] for mail in smtp_server.received] == [True] * MAX_DAILY_RESET_COUNT + [False]


def test_reset_needs_smtp_and_a_valid_address(store, anonymous_client):
    get_error(request_reset(anonymous_client, f"{EMAIL}\nBcc: other@example.org"), 422)
    store.settings.mail_settings.smtp_host = None
    get_error(request_reset(anonymous_client), 409)
    assert f"{API}/auth/reset" not in anonymous_client.get(f"{API}/auth/sign-in").text


def test_erasing_a_person_deletes_their_mail(store, client):
    import_sheets(client, simulate_sheets())
    person_id = get_json(client.post(f"{API}/accounts", json=INVITATION | {"target": BEN}))["account"]["person_id"]
    assert len(read_outbox(store)) == 1
    preview = get_json(client.post(f"{API}/people/{person_id}/erase/dry-run"))
    client.post(f"{API}/people/{person_id}/erase", json={"fingerprint": preview["fingerprint"]}).raise_for_status()
    assert read_outbox(store) == []
