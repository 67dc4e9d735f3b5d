"""OpenID Connect sign-in against npm's oidc-provider on loopback."""

import socket

import httpx2
import pytest

from raterlens.errors import InputError
from raterlens_backend.accounts.settings import AccountSettings
from raterlens_backend.mail.delivery import deliver_mail
from raterlens_backend.mail.password_reset import MAX_DAILY_RESET_COUNT
from raterlens_backend.web.application import create_app
from tests.accounts import PASSWORD, add_account, create_browser_client, is_signed_in, sign_in
from tests.backend.mail.helpers import list_recipients
from tests.identity_provider import CLIENT_SETTINGS, run_provider
from tests.server import API, get_json

EMAIL = "t5@example.org"
VERIFIED_CLAIMS = {"email": EMAIL, "email_verified": True}
# Without the optional claim xms_edov, as in Microsoft's "ID token claims reference".
ENTRA_CLAIMS = {"email": EMAIL, "tid": "aaaabbbb-0000-cccc-1111-dddd2222eeee", "ver": "2.0"}
# Keycloak's LDAPStorageProvider marks an imported address as verified only with "Trust Email".
KEYCLOAK_CLAIMS = {"email": EMAIL, "email_verified": False, "preferred_username": "t5", "typ": "ID"}


@pytest.fixture(scope="module")
def provider():
    with pytest.MonkeyPatch.context() as patch, run_provider() as running:
        patch.setenv("no_proxy", "*")
        yield running


@pytest.fixture
def create_oidc_app(queue, provider, template_app):
    defaults = CLIENT_SETTINGS | {"oidc_issuer": provider.url}

    def create_configured_app(**settings):
        app = create_app(queue, AccountSettings(**defaults | settings))
        app.router.routes[:] = template_app.router.routes
        return app

    return create_configured_app


@pytest.fixture
def invite_teacher(client):
    def create_invitation_link(email=EMAIL):
        invitation = {"email": email, "role": "teacher", "target": "Teacher 5"}
        return get_json(client.post(f"{API}/accounts", json=invitation))["link"]["url"]

    return create_invitation_link


def get_callback_url(provider, browser, subject, claims, query=None, **overrides) -> str:
    url = browser.get(f"{API}/auth/oidc", params=query).headers["location"]
    return provider.authorize_request(url, subject, claims, **overrides)


def get_refusal(provider, app, subject, claims, **overrides) -> str:
    """Run a sign-in flow that must fail, and return its page."""
    browser = create_browser_client(app)
    response = browser.get(get_callback_url(provider, browser, subject, claims, **overrides))
    assert (response.status_code, is_signed_in(browser)) == (401, False)
    return response.text


def try_sign_in(provider, app, subject, claims, link=None, invited=False, **overrides) -> str | None:
    """Run the sign-in flow and return the e-mail address of the signed-in account, or None."""
    browser = create_browser_client(app)
    if link:
        browser.post(f"{API}/auth/link", data={"link": link})
    url = get_callback_url(provider, browser, subject, claims, {"invited": invited}, **overrides)
    assert browser.get(url).status_code in (303, 401)
    return get_json(browser.get(f"{API}/me"))["email"] if is_signed_in(browser) else None


def test_invited_user_signs_in_and_is_redirected_to_requested_page(provider, create_oidc_app, invite_teacher):
    link, browser = invite_teacher(), create_browser_client(create_oidc_app())
    assert f'href="{API}/auth/oidc?back=%2Fme"' in browser.get("/me").text
    url = get_callback_url(provider, browser, "5", VERIFIED_CLAIMS | {"email": "T5@Example.org"}, {"back": "/me"})
    assert browser.get(url).headers["location"] == "/me"
    assert get_json(browser.get(f"{API}/me"))["state"] == "active"
    assert browser.post(f"{API}/auth/link", data={"link": link}).status_code == 401


def test_email_from_userinfo_requires_matching_subject(provider, create_oidc_app, invite_teacher):
    app = create_oidc_app()
    invite_teacher()
    assert try_sign_in(provider, app, "5", {}, userinfo=VERIFIED_CLAIMS, forged_userinfo={"sub": "6"}) is None
    assert try_sign_in(provider, app, "5", {}, userinfo=VERIFIED_CLAIMS) == EMAIL


@pytest.mark.parametrize(
    ("claims", "should_trust_email", "expected_email"),
    [
        ({"email": "other@example.org", "email_verified": True}, False, None),
        ({"email": EMAIL, "email_verified": False}, False, None),
        ({"email": EMAIL, "email_verified": "false"}, True, None),
        ({"email": EMAIL}, False, None),
        ({"email": EMAIL}, True, EMAIL),
        ({}, True, None),
        (ENTRA_CLAIMS, False, None),
        (ENTRA_CLAIMS | {"xms_edov": True}, False, EMAIL),
        (ENTRA_CLAIMS | {"xms_edov": "1"}, False, EMAIL),
        (ENTRA_CLAIMS | {"xms_edov": "0"}, False, None),
        (ENTRA_CLAIMS | {"xms_edov": False}, True, None),
        ({"preferred_username": EMAIL, "upn": EMAIL, "xms_edov": True}, True, None),
        (KEYCLOAK_CLAIMS, True, None),
        (KEYCLOAK_CLAIMS | {"xms_edov": True}, False, None),
        (KEYCLOAK_CLAIMS | {"email_verified": True}, False, EMAIL),
    ],
)
def test_email_claim_must_be_invited_and_verified(
    provider, create_oidc_app, invite_teacher, claims, should_trust_email, expected_email
):
    invite_teacher()
    assert try_sign_in(provider, create_oidc_app(oidc_trust_email=should_trust_email), "5", claims) == expected_email


@pytest.mark.parametrize("claims", [ENTRA_CLAIMS, KEYCLOAK_CLAIMS], ids=["entra", "keycloak"])
def test_unverified_address_is_verified_by_a_mailed_link(
    provider, create_oidc_app, invite_teacher, store, smtp_server, claims
):
    app = create_oidc_app(oidc_only=True)
    invite_teacher()
    smtp_server.configure_store(store)
    assert f"not confirmed that {EMAIL} is your address" in get_refusal(provider, app, "other user", claims)
    assert "a link is on its way" in get_refusal(provider, app, "6", claims | {"email": "unknown@example.org"})
    deliver_mail(store)
    assert list_recipients(smtp_server) == [EMAIL]
    (link,) = smtp_server.received[0].links
    assert try_sign_in(provider, app, "5", claims, link, invited=1) == EMAIL
    assert try_sign_in(provider, app, "5", claims) == EMAIL
    assert try_sign_in(provider, app, "other user", claims) is None
    deliver_mail(store)
    assert list_recipients(smtp_server) == [EMAIL]  # a bound account gets no link


def test_verification_links_are_limited_per_day(provider, create_oidc_app, invite_teacher, store, smtp_server):
    app = create_oidc_app()
    invite_teacher()
    smtp_server.configure_store(store)
    for _ in range(MAX_DAILY_RESET_COUNT + 1):
        get_refusal(provider, app, "5", KEYCLOAK_CLAIMS)
    deliver_mail(store)
    assert list_recipients(smtp_server) == [EMAIL] * MAX_DAILY_RESET_COUNT


def test_refusals_name_cause_and_remedy_and_log_no_address(provider, create_oidc_app, invite_teacher, caplog):
    app = create_oidc_app()
    invite_teacher()
    denial = {"error": "access_denied", "error_description": f"AADSTS50105: {EMAIL} is not assigned to a role."}
    for claims, overrides, cause, remedy in (
        ({}, {}, "no usable e-mail address", "Open your invitation link"),
        (KEYCLOAK_CLAIMS, {}, f"not confirmed that {EMAIL}", "Open your invitation link"),
        (VERIFIED_CLAIMS | {"email": "alias@example.org"}, {}, "no account for alias@example.org", "another address"),
        (VERIFIED_CLAIMS, {"state": "other"}, "another browser", "Sign in again"),
        (VERIFIED_CLAIMS, {"error": denial}, "does not let you use", "ask the evaluation office"),
        (VERIFIED_CLAIMS, {"forged_claims": {"exp": 1000}}, "invalid", "has logged the cause"),
    ):
        page = get_refusal(provider, app, "5", claims, **overrides)
        assert (cause in page, remedy in page) == (True, True), cause
    assert "to renew them" in get_refusal(provider, create_oidc_app(oidc_client_secret="wrong"), "5", VERIFIED_CLAIMS)
    for text in ("xms_edov", "AADSTS50105", "clock", "RATERLENS_OIDC_CLIENT_SECRET"):
        assert text in caplog.text
    assert "@example.org" not in caplog.text


def test_issuer_may_be_the_discovery_url(provider, create_oidc_app, invite_teacher):
    invite_teacher()
    app = create_oidc_app(oidc_issuer=f"{provider.url}/.well-known/openid-configuration")
    assert try_sign_in(provider, app, "5", VERIFIED_CLAIMS) == EMAIL


def test_later_sign_ins_match_by_subject_not_email(provider, create_oidc_app, invite_teacher):
    app = create_oidc_app()
    invite_teacher(), invite_teacher("dean@example.org")
    assert try_sign_in(provider, app, "5", VERIFIED_CLAIMS) == EMAIL
    assert try_sign_in(provider, app, "namesake", VERIFIED_CLAIMS) is None
    assert try_sign_in(provider, app, "5", VERIFIED_CLAIMS | {"email": "dean@example.org"}) == EMAIL


def test_invitation_link_binds_subject_without_email_claim(provider, create_oidc_app, invite_teacher):
    app, link, second = create_oidc_app(), invite_teacher(), invite_teacher("dean@example.org")
    assert try_sign_in(provider, app, "passer-by", {}, link) is None
    assert try_sign_in(provider, app, "5", {}, link, invited=1) == EMAIL
    assert try_sign_in(provider, app, "5", {}) == EMAIL
    assert try_sign_in(provider, app, "5", {}, second, invited=1) is None
    assert try_sign_in(provider, app, "6", {}, second, invited=1) == "dean@example.org"


def test_removed_account_cannot_sign_in(provider, create_oidc_app, invite_teacher, client):
    app = create_oidc_app()
    invite_teacher()
    assert try_sign_in(provider, app, "5", VERIFIED_CLAIMS) == EMAIL
    client.delete(f"{API}/accounts/{get_json(client.get(f'{API}/accounts?role=teacher'))['rows'][0]['id']}")
    assert try_sign_in(provider, app, "5", VERIFIED_CLAIMS) is None


def test_callback_with_invalid_token_or_state_is_rejected(provider, create_oidc_app, invite_teacher):
    app = create_oidc_app()
    invite_teacher()
    for invalid_claim in ({"nonce": "other"}, {"aud": "other"}, {"iss": "https://id.example.org"}, {"exp": 1000}):
        assert try_sign_in(provider, app, "5", VERIFIED_CLAIMS, forged_claims=invalid_claim) is None, invalid_claim
    assert try_sign_in(provider, app, "5", VERIFIED_CLAIMS, state="other") is None
    assert try_sign_in(provider, app, "5", VERIFIED_CLAIMS, forged_claims={}, uses_wrong_key=True) is None
    assert try_sign_in(provider, create_oidc_app(oidc_client_secret="wrong"), "5", VERIFIED_CLAIMS) is None
    # Signing again is by itself no reason for a refusal.
    assert try_sign_in(provider, app, "5", VERIFIED_CLAIMS, forged_claims={}) == EMAIL


def test_callback_is_valid_once_and_only_in_initiating_browser(provider, create_oidc_app, invite_teacher):
    invite_teacher()
    browser, other = create_browser_client(app := create_oidc_app()), create_browser_client(app)
    url = get_callback_url(provider, browser, "5", VERIFIED_CLAIMS)
    assert [client.get(url).status_code for client in (other, browser, browser)] == [401, 303, 401]


def test_unreachable_provider_shows_error_message(create_oidc_app):
    with socket.socket() as unreachable_socket:
        unreachable_socket.bind(("127.0.0.1", 0))
        app = create_oidc_app(oidc_issuer=f"http://127.0.0.1:{unreachable_socket.getsockname()[1]}")
        assert "did not work" in create_browser_client(app).get(f"{API}/auth/oidc").text


def test_oidc_only_restricts_passwords_to_admins(create_oidc_app, store, invite_teacher):
    browser = create_browser_client(create_oidc_app(oidc_only=True))
    assert (
        browser.post(f"{API}/auth/password", json={"link": invite_teacher(), "password": PASSWORD}).status_code == 403
    )
    assert sign_in(browser, add_account(store, "analyst@example.org", "analyst").email).status_code == 401
    assert sign_in(browser, "admin@example.org").status_code == 303


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("OIDC_ISSUER", "http://id.example.org", "https://"),
        ("OIDC_ISSUER", "https://id.example.org", "RATERLENS_OIDC_CLIENT_ID"),
        ("OIDC_ISSUER", "https://login.microsoftonline.com/common/v2.0", "TENANT-ID"),
        ("OIDC_ISSUER", "https://login.microsoftonline.us/organizations", "TENANT-ID"),
        ("PUBLIC_URL", "example.org", "RATERLENS_PUBLIC_URL"),
    ],
)
def test_invalid_settings_error_omits_client_secret(monkeypatch, name, value, cause):
    monkeypatch.setenv(f"RATERLENS_{name}", value)
    monkeypatch.setenv("RATERLENS_OIDC_CLIENT_SECRET", "hush")
    with pytest.raises(InputError, match=cause) as error:
        AccountSettings.from_environment()
    assert "hush" not in str(error.value)


def test_disabled_account_cannot_sign_in_by_subject_or_email(provider, create_oidc_app, invite_teacher, client):
    app = create_oidc_app()
    invite_teacher()
    url = f"{API}/accounts/{get_json(client.get(f'{API}/accounts?role=teacher'))['rows'][0]['id']}"
    for _matched_by in ("address", "subject"):
        get_json(client.post(f"{url}/disable"))
        assert try_sign_in(provider, app, "5", VERIFIED_CLAIMS) is None
        get_json(client.post(f"{url}/enable"))
        assert try_sign_in(provider, app, "5", VERIFIED_CLAIMS) == EMAIL


def test_link_opened_in_another_tab_does_not_affect_running_flow(provider, create_oidc_app, invite_teacher):
    browser, first, second = (
        create_browser_client(create_oidc_app()),
        invite_teacher(),
        invite_teacher("dean@example.org"),
    )
    query = httpx2.URL(browser.post(f"{API}/auth/link", data={"link": first}).headers["location"]).params
    url = get_callback_url(provider, browser, "5", {}, dict(query, invited=1, back="/me"))
    browser.post(f"{API}/auth/link", data={"link": second})
    assert browser.get(url).headers["location"] == "/me"
    assert get_json(browser.get(f"{API}/me"))["email"] == EMAIL
