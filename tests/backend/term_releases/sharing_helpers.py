"""Calls that write replies and follow-up entries, and create and open dossier links."""

import io

from pypdf import PdfReader

from tests.accounts import create_browser_client
from tests.backend.evaluations.helpers import finish_evaluations
from tests.backend.people.helpers import MAPPING, find_person
from tests.backend.term_releases.helpers import QUESTIONS, SECOND_TERM, draw_term, get_dataset, import_term
from tests.server import API, get_json


def call_annotation(client, method: str, kind: str, release_id: str, target: str, course: str, **body):
    """Send a request to the API route of `kind`, which is "reply" or "follow-up"."""
    url, query = f"{API}/term-reports/{release_id}/{kind}", {"target": target, "course": course}
    return client.request(method, url, params=query, json=body or None)


def save_reply(client, release_id: str, target: str, course: str, text: str) -> dict:
    return get_json(call_annotation(client, "PUT", "reply", release_id, target, course, text=text))


def save_note(client, release_id: str, target: str, course: str, note: str) -> dict:
    return get_json(call_annotation(client, "PUT", "follow-up", release_id, target, course, status="done", note=note))


def import_low_response_rates(client, queue, courses=("Logic", "Torts"), **added_counts: int) -> None:
    """Replace the second term with `draw_term`'s, with an enrolment of 100 for `courses` and of 20 for the others."""
    table, dataset = draw_term(SECOND_TERM, **added_counts), get_dataset(client)
    enrolments = table["course"].isin(courses).map({True: 100, False: 20})
    request = {"dataset_id": dataset["id"], "replace_import": dataset["files"][-1]["id"]}
    mapping = MAPPING | {"questions": QUESTIONS, "enrolment": "Enrolled"}
    import_term(client, table.assign(Enrolled=enrolments), mapping=mapping, **request)
    finish_evaluations(queue)


def create_link(client, office, teacher: str, **body) -> dict:
    """Create a link as `client` to the dossier of the person `teacher`, whose id `office` looks up."""
    return get_json(client.post(f"{API}/dossier-links", json={"person_id": find_person(office, teacher)["id"]} | body))


def open_link(app, link: dict):
    """Return a browser without an account that has submitted the link, and the final response."""
    browser = create_browser_client(app)
    return browser, browser.post("/shared", data={"link": link["url"]}, follow_redirects=True)


def extract_pdf_text(content: bytes) -> str:
    return " ".join(" ".join(page.extract_text() for page in PdfReader(io.BytesIO(content)).pages).split())
