"""A repeated request is executed once. The installation of 52adc58 provides finished analyses."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest
from sqlalchemy import func, select, update

from raterlens_backend.datasets import uploads
from raterlens_backend.datasets.erasure import clear_caches
from raterlens_backend.storage.account_tables import Submission
from raterlens_backend.storage.tables import Base, get_utc_now
from raterlens_backend.web.form_keys import POST_FORM_TAG
from tests.accounts import PASSWORD, add_account, create_browser_client, dump_database, sign_in
from tests.backend.helpers import get_error, on_both_databases
from tests.backend.html_forms import load_form
from tests.server import API, get_json
from tests.surveys import simulate_survey_table, to_csv_bytes

RATINGS_FILE = {"file": ("survey.csv", to_csv_bytes(simulate_survey_table()))}
STAFF_FILE = {"file": ("staff.csv", b"email,teacher\nother@example.org,T02\n")}
# The page, a pattern of the form's action, what the user enters, and the table that gains a row.
CREATING_FORMS = {
    "upload": ("/studies", "/uploads$", {"files": RATINGS_FILE}, "uploads"),
    "import": ("/uploads/{upload}", r"/uploads/\w+$", {"action": "import", "low_is_best": "false"}, "imports"),
    "analysis": ("/datasets/{dataset}", "/analyses", {}, "analyses"),
    "run again": ("/analyses/{analysis}/log", "/again", {}, "analyses"),
    "example": ("/", "/example$", {}, "datasets"),
    "research": ("/datasets/{dataset}/research", "/example/analyses", {"topic": "covariates"}, "analyses"),
    "power": ("/analyses/{analysis}/research", "/power", {}, "analyses"),
    "release": ("/analyses/{released}/release", "/release$", {}, "releases"),
    "invitation": ("/invitations", "/accounts", {"email": "new@example.org", "target": "T01"}, "accounts"),
    "list": ("/invitations", "/invitations$", {"files": STAFF_FILE}, "accounts"),
    "token": ("/me", "/tokens", {"name": "script"}, "credentials"),
}


def count_rows(store, table_name):
    with store.engine.connect() as connection:
        return connection.scalar(select(func.count()).select_from(Base.metadata.tables[table_name]))


def post_upload(client, key, files=RATINGS_FILE):
    return client.post(f"{API}/uploads", files=files, headers={"Idempotency-Key": key})


@pytest.fixture
def admin_browser(anonymous_client, store):
    client = create_browser_client(anonymous_client.app)
    sign_in(client, add_account(store, "first@example.org", "admin").email)
    return client


def test_each_creating_form_creates_one_row_when_submitted_repeatedly(installation):
    client, index, store = (
        create_browser_client(installation.app),
        installation.index,
        installation.app.state.queue.store,
    )
    sign_in(client, "admin@example.org")
    ids = {"upload": index["uploads"]["unmapped"], "released": index["analyses"]["terms"]}
    ids |= {"dataset": index["datasets"]["lessons"], "analysis": index["analyses"]["lessons"]}
    for name, (page_url, action, entries, table) in CREATING_FORMS.items():
        form = load_form(client, page_url.format(**ids), action)
        before = [count_rows(store, table_name) for table_name in (table, "audit_entries")]
        with ThreadPoolExecutor(2) as pool:
            clicks = [pool.submit(form.submit, client, **entries) for _ in range(2)]
        responses = [*(click.result() for click in clicks), form.submit(client, **entries)]
        assert responses[0].status_code in (200, 303), (name, responses[0].text)
        assert (
            len({(response.status_code, response.headers.get("location"), response.text) for response in responses})
            == 1
        ), name
        assert [count_rows(store, table_name) - 1 for table_name in (table, "audit_entries")] == before, name


def test_reloaded_page_or_edited_form_is_new_submission(admin_browser, store):
    first, second = (load_form(admin_browser, "/me", "/tokens") for _ in range(2))
    pages = [form.submit(admin_browser, name=name) for form, name in ((first, "a"), (second, "a"), (first, "b"))]
    tokens = {re.search(r"rl_\w+", page.text)[0] for page in pages}
    assert len(tokens) == 3
    assert not any(token in dump_database(store) for token in tokens)


def test_redirect_is_replayed_after_restart_but_secret_is_not(admin_browser, store):
    upload_form, token_form = (
        load_form(admin_browser, "/studies", "/uploads$"),
        load_form(admin_browser, "/me", "/tokens"),
    )
    location = upload_form.submit(admin_browser, RATINGS_FILE).headers["location"]
    token_form.submit(admin_browser)
    credential_count = count_rows(store, "credentials")
    clear_caches()
    assert upload_form.submit(admin_browser, RATINGS_FILE).headers["location"] == location
    assert token_form.submit(admin_browser).status_code == 409
    assert (count_rows(store, "uploads"), count_rows(store, "credentials")) == (1, credential_count)


def test_form_is_rejected_after_account_switch(admin_browser, store):
    form = load_form(admin_browser, "/me", "/tokens")
    sign_in(admin_browser, add_account(store, "second@example.org", "admin").email)
    response = form.submit(admin_browser, name="script")
    assert (response.status_code, "another account" in response.text) == (409, True)


def test_every_post_form_has_idempotency_key():
    templates = (Path(__file__).parents[3] / "frontend/templates").rglob("*.html")
    source = POST_FORM_TAG.sub("", "".join(path.read_text(encoding="utf-8") for path in templates))
    unkeyed_tags = re.findall(r"(?i)<[^<]*method=\W?post[^>]*>", source)
    assert unkeyed_tags
    assert [tag for tag in unkeyed_tags if not re.search('action="/(api/v1/auth/|language)', tag)] == []


@on_both_databases
def test_concurrent_api_requests_with_one_key_create_one_upload(client, store):
    with ThreadPoolExecutor(5) as pool:
        responses = list(pool.map(lambda _: post_upload(client, "a"), range(5)))
    assert {(response.status_code, response.json()["id"]) for response in responses} == {
        (201, get_json(client.get(f"{API}/uploads"))["rows"][0]["id"])
    }
    assert sum("Idempotent-Replayed" in response.headers for response in responses) == 4
    assert count_rows(store, "uploads") == 1


def test_idempotency_key_is_scoped_to_account_and_request(client, create_client_with_role, store):
    get_json(post_upload(client, "a"))
    assert "different request" in get_error(post_upload(client, "a", STAFF_FILE), 422)["message"]
    for response in (
        post_upload(client, "b"),
        post_upload(create_client_with_role("analyst"), "a"),
        post_upload(client, ""),
    ):
        get_json(response)
    assert count_rows(store, "uploads") == 4


def test_token_response_is_replayed_only_for_same_password(anonymous_client, client):
    def post_token(password):
        body = {"email": "admin@example.org", "password": password}
        return anonymous_client.post(f"{API}/auth/tokens", json=body, headers={"Idempotency-Key": "a"})

    assert get_json(post_token(PASSWORD)) == get_json(post_token(PASSWORD))
    get_error(post_token("another password"), 422)


def test_rejected_or_failed_request_releases_idempotency_key(client, monkeypatch):
    get_error(post_upload(client, "a", {"file": ("empty.csv", b"")}), 422)
    with monkeypatch.context() as patch:
        patch.setattr(uploads, "sync_file", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            post_upload(client, "a")
    assert post_upload(client, "a").status_code == 201


def test_interrupted_request_is_not_executed_again(client, store):
    get_json(post_upload(client, "a"))
    with store.transaction() as session:
        session.execute(update(Submission).values(is_complete=False, created_at=get_utc_now() - timedelta(hours=1)))
    assert "has not finished" in get_error(post_upload(client, "a"), 409)["message"]
    assert count_rows(store, "uploads") == 1


def test_dry_run_and_download_are_not_replayed(admin_browser, store):
    upload_url = (
        load_form(admin_browser, "/studies", "/uploads$").submit(admin_browser, RATINGS_FILE).headers["location"]
    )
    form = load_form(admin_browser, upload_url, f"{upload_url}$")
    checks = [form.submit(admin_browser, action="check") for _ in range(2)]
    form.action += "/bad-cells"
    for response in [*checks, *(form.submit(admin_browser) for _ in range(2))]:
        assert (response.status_code, "Idempotent-Replayed" in response.headers) == (200, False)
