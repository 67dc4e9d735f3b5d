import pytest
from fastapi import APIRouter, Response
from sqlalchemy import text

from raterlens_backend.accounts.expiry import delete_expired_rows
from raterlens_backend.accounts.settings import AccountSettings
from raterlens_backend.web.access_rules import OFFICE
from raterlens_backend.web.application import create_app
from tests.accounts import add_account, advance_time, create_api_client, create_browser_client, dump_database, sign_in
from tests.backend.helpers import on_both_databases
from tests.fit_fixtures import TEACHERS, install_analysis
from tests.server import API, get_json, upload_content
from tests.surveys import MAPPING, simulate_survey_table, to_csv_bytes


def list_audit_entries(client, **query) -> list[dict]:
    """Return the audit entries that match `query`, oldest first."""
    return get_json(client.get(f"{API}/audit-log", params={"size": 1000} | query))["rows"][::-1]


def list_audit_actions(client, **query) -> list[str]:
    return [entry["action"] for entry in list_audit_entries(client, **query)]


@on_both_databases
def test_dataset_lifecycle_is_logged_and_only_ids_remain_after_deletion(
    client, create_client_with_role, store, linked_fit
):
    upload_id = upload_content(client, to_csv_bytes(simulate_survey_table()), "secret-file.csv")
    client.post(f"{API}/uploads/{upload_id}/dry-run", json={"mapping": MAPPING})
    imported = get_json(client.post(f"{API}/uploads/{upload_id}/import", json={"mapping": MAPPING}))
    started = get_json(client.post(f"{API}/datasets/{imported['id']}/analyses", json={}))
    assert [(entry["action"], entry["objects"]) for entry in list_audit_entries(client)] == [
        ("upload", {"upload": upload_id}),
        ("import", {"upload": upload_id, "dataset": imported["id"]}),
        ("analysis", {"dataset": imported["id"], "analysis": started["id"]}),
    ]
    analysis = install_analysis(store, linked_fit, name="Secret survey")
    release_id = client.post(f"/analyses/{analysis.id}/release", data={"title": "Secret"}).url.path[-16:]
    client.get(f"{API}/analyses/{analysis.id}/files/mix-grm-2/raters.csv").raise_for_status()
    teacher = create_client_with_role("teacher", target=TEACHERS[4])
    teacher.get(f"{API}/reports/{release_id}/target.pdf", params={"target": TEACHERS[4]}).raise_for_status()
    teacher.get(f"{API}/analyses/{analysis.id}/files/{TEACHERS[5]}")
    client.post(f"{API}/releases/{release_id}/withdraw").raise_for_status()
    assert "Secret survey" in client.get("/audit-log").text

    client.post(f"/datasets/{analysis.dataset_id}/delete").raise_for_status()
    client.delete(f"{API}/datasets/{imported['id']}").raise_for_status()
    expected_actions = ["release", "download", "download", "refusal", "withdrawal", "deletion"]
    assert list_audit_actions(client, search=analysis.dataset_id) == expected_actions
    assert list_audit_actions(client, search="teacher1@") == ["download", "refusal"]
    remaining_text = dump_database(store, "audit_entries") + client.get("/audit-log").text
    for sensitive_text in ("Secret", "secret-", "Teacher 0", "raters.csv", "matric"):
        assert sensitive_text not in remaining_text


def test_routes_without_an_audit_rule_are_logged(queue, store):
    app, router = create_app(queue), APIRouter()
    attachment = {"Content-Disposition": "attachment"}
    router.get("/csv")(lambda: Response("a,b", media_type="text/csv"))
    router.get("/html")(lambda: Response("<p>", media_type="text/html", headers=attachment))
    router.get("/page")(lambda: Response("<p>", media_type="text/html"))
    router.delete("/thing")(lambda: None)
    router.post("/thing/purge")(lambda: None)
    app.include_router(router, dependencies=[OFFICE])
    client = create_api_client(app, add_account(store, "admin@example.org", "admin"))
    for route in ("GET /csv", "GET /html", "GET /page", "DELETE /thing", "POST /thing/purge"):
        client.request(*route.split()).raise_for_status()
    assert [(entry["action"], entry["route"]) for entry in list_audit_entries(client)] == [
        ("download", "GET /csv"),
        ("download", "GET /html"),
        ("deletion", "DELETE /thing"),
        ("change", "POST /thing/purge"),
    ]


@on_both_databases
def test_sign_ins_and_account_changes_are_logged_with_actor(anonymous_client, store, client):
    analyst, browser = (
        add_account(store, "analyst@example.org", "analyst"),
        create_browser_client(anonymous_client.app),
    )
    sign_in(browser, analyst.email, "x")
    sign_in(browser, analyst.email)
    browser.post("/me/tokens", data={"name": "Export"}).raise_for_status()
    browser.post(f"{API}/auth/sign-out")
    client.post(f"/accounts/{analyst.id}", data={"role": "admin"}).raise_for_status()
    client.post(f"/accounts/{analyst.id}/link").raise_for_status()
    client.post(f"/accounts/{analyst.id}/delete").raise_for_status()
    assert [
        (entry["action"], entry["names"].get(entry["account_id"]), entry["by_token"], entry["role"])
        for entry in list_audit_entries(client, search="ANALYST@")
    ] == [
        ("failed-sign-in", None, False, None),
        *((action, analyst.email, False, None) for action in ("sign-in", "token", "sign-out")),
        ("account-change", "admin@example.org", True, "admin"),
        *((action, "admin@example.org", True, None) for action in ("link", "deletion")),
    ]
    assert [entry["address"] for entry in list_audit_entries(client, action="sign-in")] == ["192.0.2.1"]
    for query in ({"search": "%"}, {"search": "\0z"}, {"page": 10**30}):
        assert list_audit_entries(client, **query | {"action": "sign-in"}) == []


def test_anonymous_requests_log_only_throttled_sign_in_failures(anonymous_client, client):
    for _ in range(8):
        anonymous_client.get(f"{API}/datasets")
        anonymous_client.post(f"{API}/auth/sign-out")
        anonymous_client.post(f"{API}/auth/tokens", json={"email": "a@example.org", "password": "x"})
    assert list_audit_actions(client) == ["failed-sign-in"] * 5


@pytest.mark.parametrize(("days", "is_retained"), [(729, True), (731, False)])
def test_audit_entries_and_removed_accounts_expire_after_two_years(store, client, days, is_retained):
    client.delete(f"{API}/accounts/{add_account(store, 'gone@example.org', 'analyst').id}")
    advance_time(store, days=days)
    delete_expired_rows(store, AccountSettings())
    stored = dump_database(store)
    assert ("deletion" in stored, "gone@" in stored, "'token'" in stored) == (is_retained, is_retained, False)


def test_unwritable_audit_entry_falls_back_to_server_log(store, client, caplog):
    upload_id = upload_content(client, to_csv_bytes(simulate_survey_table()))
    with store.transaction() as session:
        session.execute(text("DROP TABLE audit_entries"))
    assert client.delete(f"{API}/uploads/{upload_id}").status_code == 204
    assert upload_id in caplog.text
