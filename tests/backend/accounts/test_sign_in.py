"""The first admin, passwords, links and tokens."""

import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest

from raterlens_backend.accounts import passwords, throttle
from raterlens_backend.accounts.links import create_setup_link, create_sign_in_link
from tests.accounts import (
    PASSWORD,
    add_account,
    advance_time,
    create_api_client,
    create_browser_client,
    dump_database,
    is_signed_in,
    sign_in,
)
from tests.backend.helpers import get_error, on_both_databases
from tests.server import ADMIN, API, get_json

NEW_PASSWORD = "größer als zwölf Zeichen"


@pytest.fixture
def app(anonymous_client):
    return anonymous_client.app


@pytest.fixture
def teacher(store):
    return add_account(store, "t5@example.org", "teacher", "Teacher 5")


def create_signed_in_client(app, email, password=PASSWORD):
    client = create_browser_client(app)
    assert sign_in(client, email, password).status_code == 303
    return client


def accept_link(client, link, password=NEW_PASSWORD, **fields):
    return client.post(f"{API}/auth/password", json={"link": link, "password": password} | fields)


@on_both_databases
def test_concurrent_setup_links_create_one_admin(anonymous_client, store):
    links = [create_setup_link(store, "http://localhost").url for _ in range(3)]
    get_error(accept_link(anonymous_client, "http://localhost/#rl_guess", email="admin@example.org"), 401)
    get_error(accept_link(anonymous_client, links[0]), 422)
    with ThreadPoolExecutor(3) as pool:
        responses = pool.map(lambda n: accept_link(anonymous_client, links[n], email=f"admin{n}@example.org"), range(3))
    assert sorted(response.status_code for response in responses) == [200, 401, 401]
    assert create_setup_link(store, "http://localhost") is None


def test_sign_in_cookie_is_http_only_and_revoked_on_sign_out(app, store, teacher):
    client = create_browser_client(app)
    response = sign_in(client, " T5@Example.org ")
    assert all("HttpOnly" in cookie and "SameSite=lax" in cookie for cookie in response.headers.get_list("set-cookie"))
    copy = create_browser_client(app)
    copy.cookies.update(dict(client.cookies))
    assert is_signed_in(copy)
    client.post(f"{API}/auth/sign-out")
    assert not is_signed_in(copy)


def test_secrets_are_not_stored_in_plain_text(app, store, client, teacher):
    cookies = create_signed_in_client(app, teacher.email).cookies.values()
    sign_in(create_browser_client(app), "a password in the wrong field", "x")
    link = get_json(client.post(f"{API}/accounts/{teacher.id}/link"))["url"]
    client.put(f"{API}/me/password", json={"current": PASSWORD, "new": NEW_PASSWORD}).raise_for_status()
    stored = dump_database(store)
    assert "$argon2id$v=19$m=65536,t=3" in stored
    for secret in (PASSWORD, NEW_PASSWORD, teacher.token, link.partition("#")[2], "wrong field", *cookies):
        assert secret not in stored


def test_secret_is_valid_only_for_its_credential_kind(app, anonymous_client, client, teacher):
    link = get_json(client.post(f"{API}/accounts/{teacher.id}/link"))["url"].partition("#")[2]
    cookies = dict(create_signed_in_client(app, teacher.email).cookies)
    for secret in (link, *cookies.values()):
        get_error(anonymous_client.get(f"{API}/me", headers={"Authorization": f"Bearer {secret}"}), 401)
    for secret in (teacher.token, *cookies.values()):
        get_error(accept_link(anonymous_client, secret), 401)
    anonymous_client.cookies.update(dict.fromkeys(cookies, teacher.token))
    assert not is_signed_in(anonymous_client)


def test_sign_ins_tokens_and_links_expire(app, anonymous_client, store, client, teacher):
    cookie, token = create_signed_in_client(app, teacher.email), create_api_client(app, teacher)
    link = get_json(client.post(f"{API}/accounts/{teacher.id}/link"))["url"]
    advance_time(store, hours=11.9)
    assert is_signed_in(cookie)
    advance_time(store, hours=0.2)
    assert (is_signed_in(cookie), is_signed_in(token)) == (False, True)
    advance_time(store, hours=12)
    assert not is_signed_in(token)
    get_error(accept_link(anonymous_client, link), 401)


@pytest.mark.parametrize(
    ("back", "expected_location"),
    [("/me?x=1", "/me?x=1"), ("//a.test", "/"), ("/\\a.test", "/"), ("https://a.test", "/")],
)
def test_sign_in_redirects_only_to_local_paths(app, teacher, back, expected_location):
    client = create_browser_client(app)
    assert 'name="back" value="/me?x=1"' in client.get("/me?x=1").text
    assert sign_in(client, teacher.email, back=back).headers["location"] == expected_location


@on_both_databases
def test_known_and_unknown_emails_get_identical_responses_and_hash_counts(anonymous_client, teacher, monkeypatch):
    checks, verify = [], passwords._argon2.verify
    monkeypatch.setattr(passwords._argon2, "verify", lambda *arguments: checks.append(1) or verify(*arguments))
    outcomes = {}
    for email in (teacher.email, "nobody\0@example.org"):
        checks.clear()
        responses = [
            anonymous_client.post(f"{API}/auth/tokens", json={"email": email, "password": "x"}) for _ in range(6)
        ]
        outcomes[email] = [(response.status_code, response.text) for response in responses], len(checks)
    known, unknown = outcomes.values()
    assert known == unknown
    assert ([status for status, _ in known[0]], known[1]) == ([401] * 5 + [429], 5)
    assert responses[-1].headers["retry-after"] == "600"


def test_concurrent_attempts_do_not_bypass_rate_limit(app, teacher):
    with ThreadPoolExecutor(12) as pool:
        responses = pool.map(lambda _: sign_in(create_browser_client(app), teacher.email, "x"), range(12))
    statuses = [response.status_code for response in responses]
    assert set(statuses) <= {401, 429}
    assert statuses.count(401) <= 5


def test_lockout_exempts_known_browser_and_expires(app, store, teacher, monkeypatch):
    monkeypatch.setattr(throttle, "MAX_EMAIL_ATTEMPTS", 6)
    known_browser = create_signed_in_client(app, teacher.email)
    known_browser.post(f"{API}/auth/sign-out")
    other_browser = create_signed_in_client(app, add_account(store, "other@example.org", "teacher").email)
    assert [sign_in(other_browser, teacher.email, "x").status_code for _ in range(6)] == [401] * 5 + [429]
    assert sign_in(create_browser_client(app, "192.0.2.2"), teacher.email).status_code == 303
    assert sign_in(create_browser_client(app, "192.0.2.3"), teacher.email, "x").status_code == 401
    assert sign_in(known_browser, teacher.email).status_code == 303
    advance_time(store, minutes=9)
    assert {sign_in(create_browser_client(app, "192.0.2.4"), teacher.email).status_code for _ in range(7)} == {429}
    advance_time(store, minutes=1.1)
    assert sign_in(create_browser_client(app, "192.0.2.4"), teacher.email).status_code == 303


def test_rate_limit_applies_per_ip_address_across_accounts(app, monkeypatch):
    monkeypatch.setattr(throttle, "MAX_ADDRESS_ATTEMPTS", 2)
    assert [sign_in(create_browser_client(app), f"t{n}@example.org").status_code for n in range(3)] == [401, 401, 429]


@pytest.mark.parametrize("weak", ["eleven char", "a" * 20, "123456789012", "t5@example.org", "abcde" * 60])
def test_weak_password_is_rejected_and_link_stays_valid(anonymous_client, client, teacher, weak):
    link = get_json(client.post(f"{API}/accounts/{teacher.id}/link"))["url"]
    get_error(accept_link(anonymous_client, link, weak), 422)
    assert get_json(accept_link(anonymous_client, link))["email"] == teacher.email


def test_password_change_revokes_other_sign_ins(app, teacher):
    current_browser, other_browser = (
        create_signed_in_client(app, teacher.email),
        create_signed_in_client(app, teacher.email),
    )
    form = {"current": PASSWORD, "password": NEW_PASSWORD, "again": NEW_PASSWORD}
    assert "current password is wrong" in current_browser.post("/me/password", data=form | {"current": "x"}).text
    assert "passwords differ" in current_browser.post("/me/password", data=form | {"again": "x"}).text
    assert is_signed_in(other_browser)
    assert current_browser.post("/me/password", data=form).status_code == 303
    assert (is_signed_in(current_browser), is_signed_in(other_browser)) == (True, False)
    assert sign_in(other_browser, teacher.email).status_code == 401
    create_signed_in_client(app, teacher.email, unicodedata.normalize("NFD", NEW_PASSWORD))


@on_both_databases
def test_reset_link_works_once_and_revokes_existing_credentials(app, anonymous_client, client, teacher):
    existing_browser = create_signed_in_client(app, teacher.email)
    older, link = (get_json(client.post(f"{API}/accounts/{teacher.id}/link"))["url"] for _ in range(2))
    get_error(accept_link(anonymous_client, older), 401)
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(lambda _: accept_link(anonymous_client, link).status_code, range(2))) == [200, 401]
    assert not is_signed_in(existing_browser)
    assert not is_signed_in(create_api_client(app, teacher))
    assert sign_in(existing_browser, teacher.email).status_code == 401


def test_sign_in_link_works_once_and_sets_no_password(app, anonymous_client, store, teacher):
    link = create_sign_in_link(store, teacher.id, "http://localhost").url
    get_error(accept_link(anonymous_client, link), 401)
    clients = create_browser_client(app), create_browser_client(app)
    for client in clients:
        client.post(f"{API}/auth/link", data={"link": link})
    assert [is_signed_in(client) for client in clients] == [True, False]


def test_token_has_current_account_permissions_and_cannot_create_tokens(anonymous_client, client, store):
    analyst = add_account(store, "analyst@example.org", "analyst")
    created = get_json(
        anonymous_client.post(f"{API}/auth/tokens", json=ADMIN | {"email": analyst.email, "name": "Export"})
    )
    anonymous_client.headers["Authorization"] = f"Bearer {created['token']}"
    get_json(anonymous_client.get(f"{API}/datasets"))
    assert anonymous_client.post("/me/tokens", data={"name": "Another"}).status_code == 403
    credential = get_json(anonymous_client.get(f"{API}/me/credentials"))["rows"][0]
    assert (credential["name"], bool(credential["last_used_at"]), "token" in credential) == ("Export", True, False)
    get_json(client.put(f"{API}/accounts/{analyst.id}", json={"role": "teacher", "target": "Teacher 5"}))
    get_error(anonymous_client.get(f"{API}/datasets"), 403)
    client.delete(f"{API}/accounts/{analyst.id}/credentials").raise_for_status()
    assert not is_signed_in(anonymous_client)
