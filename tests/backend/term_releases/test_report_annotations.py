"""Replies and follow-up entries: who writes and reads them, and what corrections and exports do with them."""

import io
from zipfile import ZipFile

import pandas as pd
import pytest

from tests.backend.helpers import get_error, on_both_databases
from tests.backend.people.helpers import ANNA, BRUNO, CARLA
from tests.backend.term_releases.helpers import (
    format_future_day,
    read_course,
    release_term,
    run_export_jobs,
)
from tests.backend.term_releases.sharing_helpers import (
    call_annotation,
    extract_pdf_text,
    import_low_response_rates,
    save_note,
    save_reply,
)
from tests.server import API, get_json
from tests.term_samples import list_comments

pytestmark = pytest.mark.slow

MARKUP = '=1+1 <b>bold</b> #panic("x") *a* $b$'
OUTDATED_NOTICE = "refers to an earlier version"


def read_course_formats(client, release_id: str, target: str, course: str) -> list[str]:
    """Return the report as JSON, as a page and as the text of its PDF."""
    page = client.get(f"/term-reports/{release_id}/course", params={"target": target, "course": course})
    pdf = read_course(client, release_id, target, course, ".pdf").content
    return [read_course(client, release_id, target, course).text, page.raise_for_status().text, extract_pdf_text(pdf)]


def read_export_text(client, release_id: str) -> str:
    archive = ZipFile(io.BytesIO(client.get(f"{API}/releases/{release_id}/course-pdfs.zip").raise_for_status().content))
    return " ".join(extract_pdf_text(archive.read(name)) for name in archive.namelist() if "Logic" in name)


def test_every_role_against_every_route(client, anonymous_client, queue, create_client_with_role):
    import_low_response_rates(client, queue)
    release_id = release_term(client)
    # The expected statuses of the reply's and of the follow-up entry's routes; 200 stands for any success.
    cases = [
        (anonymous_client, 401, 401),
        (create_client_with_role("teacher", target=ANNA), 200, 404),
        (create_client_with_role("teacher", target=BRUNO), 404, 404),  # teaches in the same team
        (create_client_with_role("dean", units=["Law"]), 403, 200),
        (create_client_with_role("dean", units=["Maths"]), 404, 404),
        (create_client_with_role("dean", units=["Maths"], target=ANNA), 200, 404),
        (create_client_with_role("analyst"), 403, 200),
        (create_client_with_role("admin"), 403, 200),
    ]
    base, query = f"/term-reports/{release_id}", {"target": ANNA, "course": "Logic"}
    for index, (caller, reply_status, follow_up_status) in enumerate(cases):
        entry = get_json(client.get(f"{API}{base}/follow-up", params=query))
        routes = [
            ("PUT", f"{API}{base}/reply", {"json": {"text": "Text"}}),
            ("DELETE", f"{API}{base}/reply", {}),
            ("GET", f"{base}/reply", {}),
            ("POST", f"{base}/reply", {"data": {"text": "Text"}}),
            ("POST", f"{base}/reply/delete", {}),
            ("POST", f"{base}/follow-up", {"data": {"status": "done", "revision": entry["revision"]}}),
            ("GET", f"{base}/follow-up", {}),
            ("GET", f"{API}{base}/follow-up", {}),
            ("PUT", f"{API}{base}/follow-up", {"json": {"status": "open"}}),
        ]
        responses = [caller.request(method, url, params=query, **options) for method, url, options in routes]
        statuses = [200 if each.status_code < 400 else each.status_code for each in responses]
        assert statuses == [reply_status] * 5 + [follow_up_status] * 4, index


def test_reply_reaches_every_reader_as_text_and_no_colleague(client, create_client_with_role):
    release_id, dean = release_term(client), create_client_with_role("dean", units=["Law"])
    anna, bruno = (create_client_with_role("teacher", target=name) for name in (ANNA, BRUNO))
    assert save_reply(anna, release_id, ANNA, "Logic", f" Flooded\r\n{MARKUP}\0")["text"] == f"Flooded\n{MARKUP}"
    for reader in (anna, dean, client):
        json_text, page, pdf_text = read_course_formats(reader, release_id, ANNA, "Logic")
        assert ("Flooded" in json_text, "&lt;b&gt;bold" in page, MARKUP in pdf_text) == (True, True, True)
    assert "Flooded" not in " ".join(read_course_formats(bruno, release_id, BRUNO, "Logic"))
    person_id = get_json(read_course(anna, release_id, ANNA, "Logic"))["person_id"]
    assert "Flooded" in dean.get(f"/dossiers/{person_id}").text
    assert MARKUP in extract_pdf_text(dean.get(f"{API}/dossiers/{person_id}/dossier.pdf").content)
    url = f"/term-reports/{release_id}/offerings"
    rows = get_json(dean.get(f"{API}{url}"))["rows"]
    assert [(row["target"], row["course"]) for row in rows if row["has_reply"]] == [(ANNA, "Logic")]
    assert dean.get(url).text.count("has a reply") == 1
    assert extract_pdf_text(dean.get(f"{API}{url}.pdf").content).count("has a reply") == 1
    for text in (" \n", "x" * 4001):
        get_error(call_annotation(anna, "PUT", "reply", release_id, ANNA, "Logic", text=text), 422)
    query = {"target": ANNA, "course": "Logic"}
    page = anna.post(f"/term-reports/{release_id}/reply", params=query, data={"text": "x" * 4001})
    assert (page.status_code, "x" * 4001 in page.text, "4,000" in page.text) == (422, True, True)
    save_reply(anna, release_id, ANNA, "Logic", "x\r\n" * 1999 + "xx")  # CRLF counts as one character
    call_annotation(anna, "DELETE", "reply", release_id, ANNA, "Logic").raise_for_status()
    assert get_json(read_course(dean, release_id, ANNA, "Logic"))["reply"] is None


def test_stages_and_withdrawal_prevent_annotations(client, queue, create_client_with_role):
    import_low_response_rates(client, queue)
    release_id = release_term(client, teachers_from=format_future_day(2), deans_from=format_future_day(3))
    anna, dean = create_client_with_role("teacher", target=ANNA), create_client_with_role("dean", units=["Law"])
    get_error(call_annotation(anna, "PUT", "reply", release_id, ANNA, "Logic", text="Text"), 404)
    get_error(call_annotation(dean, "GET", "follow-up", release_id, ANNA, "Logic"), 404)
    save_note(client, release_id, ANNA, "Logic", "Before the withdrawal")
    client.post(f"{API}/releases/{release_id}/withdraw").raise_for_status()
    get_error(call_annotation(client, "PUT", "follow-up", release_id, ANNA, "Logic", status="open"), 404)
    entry = get_json(call_annotation(client, "GET", "follow-up", release_term(client), ANNA, "Logic"))
    assert entry["note"] == "Before the withdrawal"


def test_follow_up_entry_is_in_the_deans_files_only(client, queue, create_client_with_role):
    import_low_response_rates(client, queue)
    release_id, dean = release_term(client), create_client_with_role("dean", units=["Law"])
    entry = save_note(dean, release_id, BRUNO, "Torts", MARKUP)
    assert (entry["changed_by"], entry["revision"]) == ("dean1@example.org", 1)
    for body, status in (({"expected_revision": 0}, 409), ({"note": "x" * 1001}, 422), ({"status": "other"}, 422)):
        response = call_annotation(client, "PUT", "follow-up", release_id, BRUNO, "Torts", **{"status": "open"} | body)
        get_error(response, status)
    get_error(call_annotation(dean, "GET", "follow-up", release_id, CARLA, "Equity"), 404)
    url = f"/term-reports/{release_id}/offerings"
    table = pd.read_excel(io.BytesIO(dean.get(f"{API}{url}.xlsx").content), "follow-up", engine="calamine")
    (row,) = table.loc[table["Status"] == "Completed", ["Note", "Changed by", "Changed on"]].values.tolist()
    assert row == [MARKUP, "dean1@example.org", entry["changed_at"][:10]]
    assert "&lt;b&gt;bold" in dean.get(url, params={"follow_up": True}).text
    assert "#panic" in extract_pdf_text(dean.get(f"{API}{url}.pdf").content)
    for reader in (dean, create_client_with_role("teacher", target=BRUNO)):
        assert "#panic" not in " ".join(read_course_formats(reader, release_id, BRUNO, "Torts"))


@on_both_databases
def test_annotations_survive_corrections(client, queue, create_client_with_role):
    import_low_response_rates(client, queue)
    first_id = release_term(client)
    bruno, carla = (create_client_with_role("teacher", target=name) for name in (BRUNO, CARLA))
    save_reply(bruno, first_id, BRUNO, "Torts", "Flooded")
    unchanged_reply = save_reply(carla, first_id, CARLA, "Equity", "Thanks")
    entry = save_note(client, first_id, BRUNO, "Torts", "Discussed")
    import_low_response_rates(client, queue, [], Torts=7)
    release_term(client)
    import_low_response_rates(client, queue, [], Torts=7, Algebra=6)
    release_id = release_term(client)
    for text in read_course_formats(bruno, release_id, BRUNO, "Torts")[1:]:
        assert ("Flooded" in text, OUTDATED_NOTICE in text) == (True, True)
    assert get_json(read_course(carla, release_id, CARLA, "Equity"))["reply"] == unchanged_reply
    rows = get_json(client.get(f"{API}/term-reports/{release_id}/offerings", params={"follow_up": True}))["rows"]
    assert [(row["follow_up"], row["follow_up_entry"]) for row in rows if row["target"] == BRUNO] == [([], entry)]
    query = {"target": BRUNO, "course": "Torts"}
    stale_form = bruno.post(f"/term-reports/{first_id}/reply", params=query, data={"text": "Draft"})
    assert (stale_form.status_code, ">Draft<" in stale_form.text) == (409, True)
    save_reply(bruno, release_id, BRUNO, "Torts", "Flooded")
    assert OUTDATED_NOTICE not in read_course_formats(bruno, release_id, BRUNO, "Torts")[1]


@on_both_databases
def test_prepared_zip_has_no_removed_reply_or_hidden_comment(client, queue, create_client_with_role):
    def prepare_export() -> None:
        get_json(client.post(f"{API}/releases/{release_id}/course-pdfs"))
        run_export_jobs(queue)

    release_id, anna = release_term(client), create_client_with_role("teacher", target=ANNA)
    zip_url = f"{API}/releases/{release_id}/course-pdfs.zip"
    save_reply(anna, release_id, ANNA, "Logic", "Flooded")
    prepare_export()
    assert "Flooded" in read_export_text(client, release_id)
    call_annotation(anna, "DELETE", "reply", release_id, ANNA, "Logic").raise_for_status()
    get_error(client.get(zip_url), 409)
    run_export_jobs(queue)
    text = read_export_text(client, release_id)
    assert ("Flooded" in text, "About the team" in text) == (False, True)
    for comment in list_comments(client, search="team"):
        get_json(client.post(f"{API}/comments/{comment['id']}/review", json={"state": "hidden"}))
    get_error(client.get(zip_url), 404)
    prepare_export()
    assert "About the team" not in read_export_text(client, release_id)
    get_json(client.patch(f"{API}/comments/settings", json={"requires_review": True}))
    get_error(client.get(zip_url), 404)
