"""Links to a dossier, and what record changes do to them, to replies and to follow-up entries."""

import logging
from datetime import datetime, timedelta

import pytest
from sqlalchemy import select, update

from raterlens_backend.operations.backup import create_backup
from raterlens_backend.operations.restore import restore_backup
from raterlens_backend.publications.dossier_links import get_link, revoke_link
from raterlens_backend.publications.pdf_exports import OFFICE_VIEWER
from raterlens_backend.publications.shared_dossiers import InvalidLinkError, find_link_by_token, open_shared_dossier
from raterlens_backend.retention.expiry import enforce_retention
from raterlens_backend.settings import Settings
from raterlens_backend.storage.release_tables import Release
from raterlens_backend.storage.sharing_tables import DossierLink
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Import, Run, get_utc_now
from tests.accounts import create_browser_client, dump_database
from tests.backend.evaluations.helpers import finish_evaluations
from tests.backend.helpers import get_error, on_both_databases
from tests.backend.people.helpers import ANNA, BRUNO, CARLA, DORA, apply_change, find_copies, find_person
from tests.backend.term_releases.helpers import (
    FIRST_TERM,
    SECOND_TERM,
    advance_stages,
    draw_term,
    format_future_day,
    get_dataset,
    read_course,
    release_term,
    replace_second_term,
)
from tests.backend.term_releases.sharing_helpers import (
    create_link,
    extract_pdf_text,
    import_low_response_rates,
    open_link,
    save_note,
    save_reply,
)
from tests.server import API, get_json

pytestmark = pytest.mark.slow

TABLES = ("report_replies", "follow_up_entries", "dossier_links", "dossier_link_reports", "dossier_link_openings")
PRIVATE_TEXTS = ("Flooded lecture hall", "Discussed in person", "Tenure committee")


def list_links(client, link: dict) -> list[dict]:
    return get_json(client.get(f"{API}/dossier-links", params={"person_id": link["person_id"]}))["rows"]


def download_pdf(anonymous_client, link: dict):
    headers = {"Authorization": f"Bearer {link['url'].partition('#')[2]}"}
    return anonymous_client.get(f"{API}/shared/dossier.pdf", headers=headers)


@pytest.fixture
def annotated_link(client, queue, create_client_with_role) -> dict:
    """An opened link to the dossier of BRUNO, whose report on "Torts" has a reply and a follow-up note."""
    import_low_response_rates(client, queue)
    release_id, bruno = release_term(client), create_client_with_role("teacher", target=BRUNO)
    save_reply(bruno, release_id, BRUNO, "Torts", PRIVATE_TEXTS[0])
    save_note(client, release_id, BRUNO, "Torts", PRIVATE_TEXTS[1])
    link = create_link(bruno, client, BRUNO, name=PRIVATE_TEXTS[2])
    open_link(client.app, link)[1].raise_for_status()
    return link


def test_every_role_against_every_route(client, anonymous_client, create_client_with_role):
    release_term(client)
    cases = [
        (anonymous_client, 401),
        (create_client_with_role("teacher", target=ANNA), 200),
        (create_client_with_role("teacher", target=BRUNO), 404),
        (create_client_with_role("dean", units=["Law"]), 404),
        (create_client_with_role("dean", units=["Maths"], target=ANNA), 200),
        (create_client_with_role("analyst"), 200),
        (create_client_with_role("admin"), 200),
    ]
    for index, (caller, expected_status) in enumerate(cases):
        link = create_link(client, client, ANNA)
        query = {"person_id": link["person_id"]}
        # An account does not replace the token.
        for path in (f"/shared/{link['id']}", f"/shared/{link['id']}/dossier.pdf", f"{API}/shared/dossier.pdf"):
            assert caller.get(path).status_code == 404
        responses = [
            caller.request(method, f"{prefix}/dossier-links{path}", params=query, json=query)
            for prefix in (API, "")
            for method, path in (
                ("GET", ""),
                ("POST", ""),
                ("GET", f"/{link['id']}/openings"),
                ("POST", f"/{link['id']}/revoke"),
            )
        ]
        assert {200 if each.status_code < 400 else each.status_code for each in responses} == {expected_status}, index
        assert open_link(client.app, link)[1].status_code == (404 if expected_status == 200 else 200)


@on_both_databases
def test_link_gives_only_the_dossier_and_records_each_opening(
    client, anonymous_client, store, annotated_link, create_client_with_role, caplog
):
    caplog.set_level(logging.DEBUG)
    token = annotated_link["url"].partition("#")[2]
    browser, page = open_link(client.app, annotated_link)
    pdfs = [browser.get(f"{page.url.path}/dossier.pdf"), download_pdf(anonymous_client, annotated_link)]
    for text in (page.text, *(extract_pdf_text(each.content) for each in pdfs)):
        assert PRIVATE_TEXTS[0] in text
        assert [each for each in (*PRIVATE_TEXTS[1:], "About ", ANNA, token, "/term-reports") if each in text] == []
    assert {each.headers["cache-control"] for each in (page, *pdfs)} == {"no-store"}
    assert token not in f"{page.url} {dict(browser.cookies)} {caplog.text} {list_links(client, annotated_link)}"
    assert find_copies(store, token) == []
    other_id = create_link(client, client, ANNA)["id"]
    cookie = {"Cookie": f"raterlens_dossier={browser.cookies['raterlens_dossier']}"}
    assert create_browser_client(client.app).get(f"/shared/{other_id}", headers=cookie).status_code == 404
    assert browser.get(f"{API}/dossiers/{annotated_link['person_id']}").status_code == 401
    assert anonymous_client.get(f"{API}/me", headers={"Authorization": f"Bearer {token}"}).status_code == 401
    teacher, url = create_client_with_role("teacher", target=BRUNO), f"{API}/dossier-links/{annotated_link['id']}"
    assert [row["format"] for row in get_json(teacher.get(f"{url}/openings"))["rows"]] == ["pdf", "pdf", "page", "page"]
    assert get_json(teacher.post(f"{url}/revoke"))["opening_count"] == 4
    refused = [browser.get(page.url), browser.get(pdfs[0].url), download_pdf(anonymous_client, annotated_link)]
    assert {each.status_code for each in refused} == {404}
    entries = get_json(create_client_with_role("admin").get(f"{API}/audit-log?search={annotated_link['id']}"))["rows"]
    actions = ["dossier-link", "opening", "opening", "download", "download", "dossier-revocation"]
    assert [entry["action"] for entry in entries][::-1] == actions


def test_link_expires_and_ends_with_its_account(client, store, create_client_with_role):
    release_term(client)
    link = create_link(client, client, ANNA)
    lifetime = datetime.fromisoformat(link["expires_at"]) - datetime.fromisoformat(link["created_at"])
    assert round(lifetime / timedelta(days=1)) == 30
    for days in (0, 181):
        get_error(client.post(f"{API}/dossier-links", json={"person_id": link["person_id"], "days": days}), 422)
    browser, page = open_link(client.app, link)
    with store.transaction() as session:
        session.execute(update(DossierLink).values(expires_at=get_utc_now()))
    assert (page.status_code, browser.get(page.url).status_code) == (200, 404)
    teacher, admin = create_client_with_role("teacher", target=ANNA), create_client_with_role("admin")
    create_link(teacher, client, ANNA)
    admin.delete(f"{API}/accounts/{get_json(teacher.get(f'{API}/me'))['id']}").raise_for_status()
    assert [row["state"] for row in list_links(client, link)] == ["revoked", "expired"]


def test_link_covers_only_the_terms_that_were_open_and_are_current(client, store):
    second_id = release_term(client, teachers_from=format_future_day(2), deans_from=format_future_day(3))
    get_error(client.post(f"{API}/dossier-links", json={"person_id": find_person(client, ANNA)["id"]}), 409)
    first_id = release_term(client, FIRST_TERM)
    old_link = create_link(client, client, ANNA)
    advance_stages(store, 5)
    assert ANNA not in dump_database(store, "opened_reports")
    text = open_link(client.app, old_link)[1].text
    assert (FIRST_TERM in text, SECOND_TERM in text) == (True, False)
    opened = dump_database(store, "opened_reports")
    assert (ANNA in opened, first_id in opened, second_id in opened) == (True, True, False)
    new_link = create_link(client, client, ANNA)
    assert sorted(new_link["releases"]) == [SECOND_TERM, FIRST_TERM]
    client.post(f"{API}/releases/{first_id}/withdraw").raise_for_status()
    assert open_link(client.app, old_link)[1].status_code == 404
    assert f"{FIRST_TERM}, released on" not in open_link(client.app, new_link)[1].raise_for_status().text
    release_term(client, FIRST_TERM, teachers_from=format_future_day(2), deans_from=format_future_day(3))
    assert open_link(client.app, old_link)[1].status_code == 404


def test_link_shows_a_correction(client, queue, annotated_link):
    replace_second_term(client, queue, draw_term(SECOND_TERM, Torts=7))
    release_term(client)
    text = open_link(client.app, annotated_link)[1].text
    assert ("Responses in those: 28" in text, "refers to an earlier version" in text) == (True, True)


@on_both_databases
def test_merge_and_split(client, queue, create_client_with_role):
    release_id = release_term(client)
    save_reply(create_client_with_role("teacher", target=DORA), release_id, DORA, "Trusts", "Flooded")
    link, person = create_link(client, client, DORA), find_person(client, CARLA)
    apply_change(client, person, "merge", other_id=link["person_id"])
    assert [row["id"] for row in list_links(client, {"person_id": person["id"]})] == [link["id"]]
    text = open_link(client.app, link)[1].text
    assert ("Flooded" in text, "Equity" in text) == (True, False)
    finish_evaluations(queue)
    get_json(client.post(f"{API}/datasets/{get_dataset(client)['id']}/evaluations"))
    finish_evaluations(queue)
    release_id = release_term(client)
    assert get_json(read_course(client, release_id, CARLA, "Trusts"))["reply"]["text"] == "Flooded"
    person = find_person(client, CARLA)
    moved_ids = [each["id"] for each in person["offerings"] if each["term"]["name"] == SECOND_TERM]
    apply_change(client, person, "split", offering_ids=moved_ids, name="Carla Newcomer")
    assert open_link(client.app, link)[1].status_code == 404
    dossier = get_json(client.get(f"{API}/dossiers/{find_person(client, 'Carla Newcomer')['id']}"))
    assert [reply["text"] for reply in dossier["replies"]] == ["Flooded"]


@on_both_databases
@pytest.mark.parametrize("cause", ["erasure", "deletion", "retention"])
def test_nothing_remains(client, store, annotated_link, cause):
    assert all(find_copies(store, text) for text in PRIVATE_TEXTS)
    if cause == "erasure":
        apply_change(client, find_person(client, BRUNO), "erase")
    elif cause == "deletion":
        client.delete(f"{API}/datasets/{get_dataset(client)['id']}").raise_for_status()
    else:
        with store.transaction() as session:
            for row in (row for table in (Import, Run, Release) for row in session.scalars(select(table)).all()):
                row.created_at -= timedelta(days=100)
            session.execute(update(Run).values(oldest_import_at=get_utc_now() - timedelta(days=100)))
        for periods, expected_status in (({"sheet_months": 1}, 200), ({"release_months": 1}, 404)):
            get_json(client.put(f"{API}/retention", json=periods | {"delete_overdue": True}))
            enforce_retention(store)
            assert dump_database(store, "analyses") == "[[]]"
            assert open_link(client.app, annotated_link)[1].status_code == expected_status
    assert dump_database(store, *TABLES) == str([[]] * len(TABLES))
    assert find_copies(store, *PRIVATE_TEXTS) == []


@on_both_databases
def test_restore_keeps_links_and_annotations(store, annotated_link, tmp_path):
    create_backup(store, tmp_path / "backup.zip")
    restored = Store(Settings(data_dir=tmp_path / "restored", database_url=None))
    restore_backup(restored, tmp_path / "backup.zip", keep_dossier_links=True)
    assert dump_database(restored, *TABLES) == dump_database(store, *TABLES)
    document = open_shared_dossier(restored, find_link_by_token(restored, annotated_link["url"]), "page")
    assert PRIVATE_TEXTS[0] in repr(document)


def test_restore_does_not_revive_a_link_that_was_revoked_after_the_backup(store, annotated_link, tmp_path):
    create_backup(store, tmp_path / "backup.zip")
    revoke_link(store, OFFICE_VIEWER, annotated_link["id"])
    restored = Store(Settings(data_dir=tmp_path / "restored", database_url=None))
    restore_backup(restored, tmp_path / "backup.zip")
    with pytest.raises(InvalidLinkError):
        find_link_by_token(restored, annotated_link["url"])
    assert get_link(restored, OFFICE_VIEWER, annotated_link["id"]).state == "revoked"
