"""The checks that apply to every request. Roles are tested in test_permissions.py."""

import pytest
from fastapi import APIRouter
from fastapi.testclient import TestClient

from raterlens_backend.accounts.settings import AccountSettings
from raterlens_backend.web.access_rules import OFFICE
from raterlens_backend.web.application import create_app
from tests.accounts import add_account, create_api_client, create_browser_client, sign_in
from tests.backend.helpers import get_error
from tests.server import API


@pytest.fixture
def cookie_client(anonymous_client, store) -> TestClient:
    """Return a client with an admin's sign-in cookie and without Origin and Accept headers."""
    client = create_browser_client(anonymous_client.app)
    sign_in(client, add_account(store, "admin@example.org", "admin").email)
    del client.headers["Origin"], client.headers["Accept"]
    return client


def test_route_without_access_rule_is_denied_to_admin(queue, store):
    app, protected_router = create_app(queue), APIRouter()
    for router, path in ((app, "/unprotected"), (app, f"{API}/auth/unprotected"), (protected_router, "/protected")):
        router.get(path)(lambda: "secret")
    app.include_router(protected_router, dependencies=[OFFICE])
    admin = create_api_client(app, add_account(store, "admin@example.org", "admin"))
    assert admin.get("/protected").json() == "secret"
    for path in ("/unprotected", f"{API}/auth/unprotected"):
        assert admin.get(path).status_code == admin.head(path).status_code == 403
        assert create_browser_client(app).get(path).status_code == 401


@pytest.mark.parametrize(
    ("role", "path", "status"),
    [
        (None, "/uploads", 401),
        ("teacher", "/uploads", 403),
        (None, "/auth/tokens", 413),
        ("teacher", "/auth/tokens", 413),
    ],
)
def test_large_body_is_rejected_before_it_is_read(anonymous_client, create_client_with_role, role, path, status):
    read_calls = []

    def stream_body():
        read_calls.append(True)
        yield b"x"

    client = create_client_with_role(role, target="Teacher 5") if role else anonymous_client
    get_error(client.post(API + path, content=stream_body(), headers={"Content-Length": "10000000"}), status)
    assert not read_calls


def test_anonymous_body_without_content_length_is_limited(anonymous_client):
    body = iter([b" " * 100_000])
    headers = {"Content-Type": "application/json"}
    get_error(anonymous_client.post(f"{API}/auth/tokens", content=body, headers=headers), 413)


def test_unknown_path_is_revealed_only_to_authenticated_clients(anonymous_client, client):
    get_error(anonymous_client.get(f"{API}/nothing"), 401)
    get_error(client.get(f"{API}/nothing"), 404)
    response = client.patch(f"{API}/uploads")
    assert get_error(response, 405)
    assert response.headers["allow"] == "GET, POST"


@pytest.mark.parametrize("token", ["", "wrong", "ü"])
def test_invalid_token_is_rejected_despite_valid_cookie(cookie_client, token):
    get_error(cookie_client.get(f"{API}/datasets", headers={"Authorization": f"Bearer {token}".encode()}), 401)


@pytest.mark.parametrize("host", ["other.test", "localhost.other.test", "other.test@localhost", "[", ""])
def test_unknown_host_is_rejected(client, host):
    assert "ALLOWED_HOSTS" in get_error(client.get(f"{API}/health", headers={"Host": host}), 400)["message"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://localhost"}, 404),
        ({"Sec-Fetch-Site": "same-origin"}, 404),
        ({}, 403),
        ({"Origin": "http://localhost:1"}, 403),
        ({"Origin": "http://a.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Origin": "http://localhost"}, 403),
    ],
)
def test_cookie_authenticated_write_requires_same_origin(cookie_client, headers, status):
    get_error(cookie_client.delete(f"{API}/datasets/x", headers=headers), status)


def test_cross_site_sign_in_is_rejected(anonymous_client, store):
    client = create_browser_client(anonymous_client.app)
    client.headers["Origin"] = "http://a.test"
    assert sign_in(client, add_account(store, "admin@example.org", "admin").email).status_code == 403
    assert not client.cookies


def test_https_public_url_sets_host_bound_cookies_and_link_base(queue, store):
    url = "https://ratings.example.org"
    client = create_browser_client(create_app(queue, AccountSettings(public_url=url)), url=url)
    admin = add_account(store, "admin@example.org", "admin")
    cookies = sign_in(client, admin.email).headers.get_list("set-cookie")
    assert len(cookies) == 2
    assert all(cookie.startswith("__Host-") and "Secure" in cookie for cookie in cookies)
    link = client.post(f"{API}/accounts/{admin.id}/link", headers={"Host": "localhost"}).json()
    assert link["url"].startswith(f"{url}/")


@pytest.mark.parametrize("path", ["/", "/nothing"])
def test_pages_set_content_security_policy_and_no_store(client, anonymous_client, path):
    for headers in (client.get(path).headers, anonymous_client.get(path).headers):
        assert headers["content-security-policy"].startswith("default-src 'self';")
        assert "script-src" not in headers["content-security-policy"]
        assert headers["cache-control"] == "no-store"
