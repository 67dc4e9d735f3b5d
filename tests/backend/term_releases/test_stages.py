"""Releasing a term: the preview, its blockers, the stages and their notices."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from raterlens_backend.publications import notices
from tests.accounts import PASSWORD, add_account, create_api_client, dump_database
from tests.backend.helpers import get_error, on_both_databases
from tests.backend.people.helpers import ANNA, BRUNO, CARLA, DORA, find_person
from tests.backend.populated_store import list_routes
from tests.backend.term_releases.helpers import (
    ADDRESSES,
    COURSES,
    EMIL,
    FRIDA,
    GUSTAV,
    SECOND_TERM,
    TODAY,
    advance_stages,
    draw_term,
    format_future_day,
    get_dataset,
    get_evaluation_url,
    import_term,
    read_course,
    release_term,
)
from tests.server import API, get_json

pytestmark = pytest.mark.slow
REPLY_PATH = "/term-reports/{release_id}/reply"


def list_readable_paths(client, release_id: str, person_id: str) -> set[str]:
    """Return the routes of terms' reports that answer `client` for ANNA, her course and her department."""
    get_paths = {path for method, path in list_routes(client.app) if method == "GET"}
    paths = {path for path in get_paths if "/term-reports/" in path or "/dossiers/" in path}
    parameters = {"release_id": release_id, "person_id": person_id, "file_type": "zip"}
    query = {"target": ANNA, "course": "Contracts", "department": "Law"}
    statuses = {path: client.get(path.format(**parameters), params=query).status_code for path in paths}
    if statuses[REPLY_PATH] == 403:  # only the teacher may reply, and only a reader of the report is told so
        assert statuses["/term-reports/{release_id}/course"] == 200
        del statuses[REPLY_PATH]
    assert set(statuses.values()) <= {200, 404}, statuses
    return {path.removeprefix(API).partition("}")[2] for path, status in statuses.items() if status == 200}


def test_preview_counts_reports_comments_and_recipients_and_stores_nothing(client, store, collect_mail):
    add_account(store, "quill@example.org", "teacher", ANNA)
    add_account(store, "dean@example.org", "dean", units=["Law"])
    disabled = add_account(store, ADDRESSES[BRUNO], "teacher", BRUNO)
    get_json(client.post(f"{API}/accounts/{disabled.id}/disable"))
    url, before = get_evaluation_url(client), dump_database(store, "releases", "accounts", "opened_reports")
    preview = get_json(client.get(f"{url}/release-preview"))
    assert (preview["teachers"], preview["shown"], preview["too_few_answers"]) == (7, len(COURSES), 1)
    assert [(row["target"], row["course"], row["reason"]) for row in preview["withheld"]] == [
        (ANNA, "Moot", "few_raters")
    ]
    assert (preview["blockers"], preview["comments"]["unreviewed"]) == ([], 10)
    recipients = preview["recipients"]
    assert (recipients["with_account"], recipients["to_invite"], recipients["deans"]) == (1, 2, 1)
    assert [(row["name"], row["has_disabled_account"]) for row in recipients["unreachable"]] == [
        (BRUNO, True),
        *((name, False) for name in (DORA, FRIDA, GUSTAV)),
    ]
    assert recipients["departments_without_dean"] == ["Maths"]
    assert dump_database(store, "releases", "accounts", "opened_reports") == before
    get_error(client.get(f"{API}/evaluations/unknown/release-preview"), 404)
    get_error(client.post(f"{API}/evaluations/unknown/releases", json={}), 404)


def test_release_is_blocked_by_required_review_and_by_outdated_scores(client, store):
    url = get_evaluation_url(client)
    get_json(client.patch(f"{API}/comments/settings", json={"requires_review": True}))
    assert "10 comments" in get_error(client.post(f"{url}/releases", json={}), 409)["message"]
    assert '<button class="primary"' not in client.get(f"{url.removeprefix(API)}/release").text
    get_json(client.patch(f"{API}/comments/settings", json={"requires_review": False}))
    dataset = get_dataset(client)
    import_term(
        client, draw_term(SECOND_TERM, Torts=6), dataset_id=dataset["id"], replace_import=dataset["files"][-1]["id"]
    )
    assert [each["code"] for each in get_json(client.get(f"{url}/release-preview"))["blockers"]] == ["outdated"]
    get_error(client.post(f"{url}/releases", json={}), 409)
    assert dump_database(store, "releases") == "[[]]"


def test_invalid_days_are_rejected(client, store):
    url = get_evaluation_url(client)
    for days in (
        {"teachers_from": format_future_day(3), "deans_from": TODAY},
        {"teachers_from": "9999-12-31"},
        {"deans_from": "soon"},
    ):
        get_error(client.post(f"{url}/releases", json=days), 422)
        page = client.post(f"{url.removeprefix(API)}/release", data=days | {"title": "Typed title"})
        assert (page.status_code, "Typed title" in page.text, 'id="refusal"' in page.text) == (422, True, True)
    assert dump_database(store, "releases") == "[[]]"


@on_both_databases
def test_each_stage_is_unreadable_before_its_day_and_notified_once(client, store, collect_mail, monkeypatch):
    teacher = create_api_client(client.app, add_account(store, ADDRESSES[ANNA], "teacher", ANNA))
    dean = create_api_client(client.app, add_account(store, "dean@example.org", "dean", GUSTAV, ["Law"]))
    add_account(store, "other-dean@example.org", "dean", units=["Physics"])
    release_id = release_term(client, teachers_from=format_future_day(2), deans_from=None)
    person_id = find_person(client, ANNA)["id"]
    for reader in (teacher, dean):
        assert list_readable_paths(reader, release_id, person_id) == set()
        assert get_json(reader.get(f"{API}/term-reports"))["rows"] == []
        assert SECOND_TERM not in reader.get("/reports").text
    assert (collect_mail(), dump_database(store, "opened_reports")) == ({}, "[[]]")

    advance_stages(store, 2)
    with monkeypatch.context() as patch:  # the process dies before the commit
        patch.setattr(notices, "queue_notices", lambda *_arguments, **_options: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            notices.notify_due_stages(store)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(notices.notify_due_stages, [store] * 3))
    assert collect_mail().keys() == {*ADDRESSES.values(), "dean@example.org"}  # the dean also teaches
    own_paths = {"", "/course", "/course.{file_type}", "/dossier.{file_type}", "/reply"}
    assert list_readable_paths(teacher, release_id, person_id) == own_paths
    assert list_readable_paths(dean, release_id, person_id) == {""}
    assert read_course(dean, release_id, GUSTAV, "Calculus").status_code == 200

    advance_stages(store, 6)
    assert collect_mail() == {}
    advance_stages(store, 1)
    assert collect_mail().keys() == {"dean@example.org"}
    assert {"/offerings", "/summaries", "/course-pdfs.zip"} < list_readable_paths(dean, release_id, person_id)
    assert collect_mail() == {}

    get_json(client.post(f"{API}/releases/{release_id}/withdraw"))
    for reader in (teacher, dean, client):
        assert list_readable_paths(reader, release_id, person_id) == set()


def test_teacher_without_account_gets_in_from_the_notice(client, anonymous_client, store, collect_mail):
    removed = add_account(store, ADDRESSES[EMIL], "teacher", EMIL)
    assert client.delete(f"{API}/accounts/{removed.id}").is_success
    release_id = release_term(client)
    messages = collect_mail()
    assert messages.keys() == {ADDRESSES[name] for name in (ANNA, BRUNO, CARLA)}
    (link,) = [link for link in messages[ADDRESSES[CARLA]].links if "#" in link]
    get_json(anonymous_client.post(f"{API}/auth/password", json={"link": link, "password": PASSWORD}))
    credentials = {"email": ADDRESSES[CARLA], "password": PASSWORD}
    token = get_json(anonymous_client.post(f"{API}/auth/tokens", json=credentials))["token"]
    anonymous_client.headers["Authorization"] = f"Bearer {token}"
    assert read_course(anonymous_client, release_id, CARLA, "Equity").status_code == 200
    assert read_course(anonymous_client, release_id, ANNA, "Contracts").status_code == 404
    assert get_json(client.get(f"{API}/audit-log", params={"action": "invitation"}))["total"] == 3


def test_release_without_notices_sends_nothing_and_invites_nobody(client, store, collect_mail):
    accounts = dump_database(store, "accounts")
    release_term(client, send_notices=False)
    assert (collect_mail(), dump_database(store, "accounts")) == ({}, accounts)


def test_only_unopened_stages_can_be_rescheduled(client, store, collect_mail):
    dean = create_api_client(client.app, add_account(store, "dean@example.org", "dean", units=["Law"]))
    release_id = release_term(client, deans_from=None)
    url = f"{API}/releases/{release_id}/stages"
    assert "dean@example.org" not in collect_mail()
    get_error(client.put(url, json={"teachers_from": format_future_day(1)}), 422)
    assert get_json(client.put(url, json={"deans_from": format_future_day(30)}))["deans_from"] > format_future_day(30)
    assert client.post(url.removeprefix(API), data={"deans_from": TODAY}).status_code == 200
    assert collect_mail().keys() == {"dean@example.org"}
    assert read_course(dean, release_id, ANNA, "Contracts").status_code == 200
    get_error(client.put(f"{API}/releases/unknown/stages", json={}), 404)
    get_json(client.post(f"{API}/releases/{release_id}/withdraw"))
    get_error(client.put(url, json={}), 409)
