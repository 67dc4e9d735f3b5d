"""Every route, anonymously and as each role. The expected roles follow the manual and import no access rule."""

import re

import pytest
from fastapi.testclient import TestClient
from sqlalchemy import select

from raterlens_backend.storage.tables import Base
from tests.accounts import PASSWORD, add_account, create_api_client, create_browser_client, sign_in
from tests.backend.populated_store import OTHER_QUERY, OWN_QUERY, list_routes, populate_store
from tests.fit_fixtures import TEACHERS
from tests.server import API, get_json

ROLES = {"admin", "analyst", "dean", "teacher"}
# The allowed roles by method and path without the API prefix. The first matching pattern applies.
ALLOWED_ROLES = {
    r"GET /(health|openapi\.json|auth/oidc|auth/oidc/callback)": {None, *ROLES},
    r"(GET|POST) /auth/(sign-in|link|welcome)": {None, *ROLES},
    r"POST /(language|auth/(sign-out|tokens|password))": {None, *ROLES},
    r"(GET|POST) /auth/(reset|password-resets)": {None, *ROLES},
    r"(GET|POST) /shared(/.*)?": {None, *ROLES},
    r"\w+ /(dossier-links(/.*)?|term-reports/.*/(reply|reply/delete|follow-up))": ROLES,
    r"\w+ /mail(/.*)?": {"admin", "analyst"},
    r"\w+ /me(/.*)?": ROLES,
    r"GET /(|reports.*|term-reports.*|dossiers/.*)": ROLES,
    r"\w+ /(uploads|datasets|analyses|evaluations|releases|jobs|people|example|studies)(/.*)?": {"admin", "analyst"},
    r"\w+ /(batches|departments|terms|programmes|offerings|questionnaires|comments)(/.*)?": {"admin", "analyst"},
    r"\w+ /(accounts|invitations|audit-log|metrics|institution|retention)(/.*)?": {"admin"},
}
ROLE_OVERRIDES = {("GET", f"{API}/institution"): ROLES, ("GET", f"{API}/institution/logo"): ROLES}
# These handlers reject a request that lacks the password, link or cookie that they require.
HANDLER_REJECTION_STATUSES = {f"{API}/auth/sign-in": 401, f"{API}/auth/welcome": 401, "/me/tokens": 403}
SAME_DEPARTMENT = OWN_QUERY | {"target": TEACHERS[6]}


def get_allowed_roles(method: str, path: str) -> set:
    route = f"{method} {path.removeprefix(API)}"
    matches = [roles for pattern, roles in ALLOWED_ROLES.items() if re.fullmatch(pattern, route)]
    assert matches, f"ALLOWED_ROLES has no pattern for {method} {path}."
    return ROLE_OVERRIDES.get((method, path), matches[0])


@pytest.fixture
def populated(anonymous_client, store, linked_fit):
    return populate_store(anonymous_client.app, store, linked_fit)


def create_role_client(role, anonymous_client, populated) -> TestClient:
    client = create_api_client(anonymous_client.app, populated.accounts[role]) if role else anonymous_client
    client.follow_redirects = False
    return client


def read_tables(store) -> dict:
    tables = [table for table in Base.metadata.sorted_tables if table.name != "audit_entries"]
    with store.engine.connect() as connection:
        return {table.name: connection.execute(select(table)).all() for table in tables}


@pytest.mark.parametrize("role", [None, *sorted(ROLES)])
def test_every_route_allows_only_the_expected_roles(anonymous_client, store, populated, role):
    client, routes = create_role_client(role, anonymous_client, populated), list_routes(anonymous_client.app)
    assert {("GET", "/"), ("POST", f"{API}/uploads"), ("GET", f"{API}/reports")} < set(routes)

    def collect_statuses(is_allowed: bool) -> dict:
        return {
            (method, path): client.request(method, populated.build_url(path), params=OWN_QUERY).status_code
            for method, path in routes
            if (role in get_allowed_roles(method, path)) == is_allowed
        }

    client.get(f"{API}/me")  # records the token's first use
    before = read_tables(store)
    expected_status = 403 if role else 401
    assert {route: status for route, status in collect_statuses(False).items() if status != expected_status} == {}
    assert read_tables(store) == before
    assert {
        (method, path): status
        for (method, path), status in collect_statuses(True).items()
        if status >= 500 or (status in (401, 403) and status != HANDLER_REJECTION_STATUSES.get(path))
    } == {}


@pytest.mark.parametrize(
    ("role", "readable"),
    [
        ("teacher", {"target": [OWN_QUERY], "department": []}),
        ("dean", {"target": [OWN_QUERY, SAME_DEPARTMENT], "department": [OWN_QUERY, SAME_DEPARTMENT]}),
    ],
)
def test_readers_can_access_only_their_reports(anonymous_client, populated, role, readable):
    client = create_role_client(role, anonymous_client, populated)
    paths = [path for _, path in list_routes(anonymous_client.app) if "/reports/{release_id}/" in path]
    assert len(paths) >= 10
    mismatches = []
    for path in paths:
        kind = "target" if re.search(r"/target(\.\w+)?$", path) else "department"
        for query in (OWN_QUERY, SAME_DEPARTMENT, OTHER_QUERY) if kind == "target" else (OWN_QUERY, OTHER_QUERY):
            status = client.get(populated.build_url(path), params={kind: query[kind]}).status_code
            if status != (200 if query in readable[kind] else 404):
                mismatches.append((path, query[kind], status))
    assert mismatches == []


@pytest.mark.parametrize("role", ["teacher", "dean"])
def test_reader_responses_contain_no_data_of_others(anonymous_client, populated, role):
    client = create_role_client(role, anonymous_client, populated)
    responses = [
        client.get(populated.build_url(path), params=query)
        for method, path in list_routes(anonymous_client.app)
        if method == "GET" and not path.endswith((".pdf", ".zip", ".xlsx"))
        for query in ({}, OWN_QUERY)
    ]
    text = "".join(response.text for response in responses)
    assert OWN_QUERY["target"] in text
    for other_text in (*OTHER_QUERY.values(), "unrelated@", "admin@", "Ada Quill", "the room is too cold"):
        assert other_text not in text


def test_teacher_absent_from_release_gets_404(anonymous_client, populated, create_client_with_role):
    client = create_client_with_role("teacher", target="Teacher 99")
    paths = [path for _, path in list_routes(anonymous_client.app) if "/reports/{release_id}" in path]
    assert {client.get(populated.build_url(path), params=OWN_QUERY).status_code for path in paths} == {404}


@pytest.mark.parametrize("role", sorted(ROLES))
def test_user_cannot_revoke_token_of_another_account(anonymous_client, store, role):
    account, other = (add_account(store, f"{name}@example.org", role) for name in ("own", "other"))
    client = create_api_client(anonymous_client.app, account)
    assert client.delete(f"{API}/me/credentials/{other.token_id}").status_code == 404
    assert client.post(f"/me/credentials/{other.token_id}/revoke").status_code == 404
    assert create_api_client(anonymous_client.app, other).get(f"{API}/me").status_code == 200
    assert client.delete(f"{API}/me/credentials/{account.token_id}").status_code == 204
    assert client.get(f"{API}/me").status_code == 401


def test_metrics_token_is_limited_to_metrics_route(anonymous_client, populated):
    request = {"email": "admin@example.org", "password": PASSWORD, "metrics_only": True}
    token = get_json(anonymous_client.post(f"{API}/auth/tokens", json=request))["token"]
    assert (
        anonymous_client.post(f"{API}/auth/tokens", json=request | {"email": "analyst@example.org"}).status_code == 403
    )
    anonymous_client.headers["Authorization"] = f"Bearer {token}"
    statuses = {
        (method, path): anonymous_client.request(method, populated.build_url(path)).status_code
        for method, path in list_routes(anonymous_client.app)
        if None not in get_allowed_roles(method, path)
    }
    assert {route: status for route, status in statuses.items() if status != 403} == {("GET", f"{API}/metrics"): 200}


@pytest.mark.parametrize(
    ("role", "home_path", "menu"),
    [
        ("teacher", "/reports", ["/reports", "/me"]),
        ("dean", "/reports", ["/reports", "/me"]),
        ("analyst", "/", ["/", "/terms", "/reports", "/studies", "/people", "/jobs", "/me"]),
        ("admin", "/", ["/", "/terms", "/reports", "/studies", "/people", "/jobs", "/accounts", "/me"]),
    ],
)
def test_each_role_gets_its_home_page_and_accessible_menu(anonymous_client, store, role, home_path, menu):
    client = create_browser_client(anonymous_client.app)
    client.follow_redirects = True
    page = sign_in(client, add_account(store, "someone@example.org", role).email)
    assert page.url.path == home_path
    assert re.findall('href="(.*?)"', re.search('<nav class="menu".*?</nav>', page.text, re.S)[0]) == menu
    assert {client.get(path).status_code for path in menu} == {200}
