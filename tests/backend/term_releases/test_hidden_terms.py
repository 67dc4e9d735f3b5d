"""A later term's reports show no figure of an earlier term that their reader may not read."""

import pandas as pd
import pytest

from raterlens.publication import TermGate
from raterlens_backend.publications.term_candidates import TermCandidate
from tests.backend.helpers import on_both_databases
from tests.backend.people.helpers import ANNA, BRUNO, find_person
from tests.backend.term_releases.helpers import (
    FIRST_TERM,
    SECOND_TERM,
    advance_stages,
    format_future_day,
    read_course,
    release_term,
)
from tests.publication.terms.small_faculty import build_sheets, evaluate_sheets
from tests.server import API, get_json

pytestmark = pytest.mark.slow
CLOSED = {"withheld": "closed_term"}


@pytest.fixture(autouse=True)
def _release_adjusted_scores(monkeypatch):
    """Release stub scores, since the faculty's evaluations have no fit, and so neither trends nor last runs."""
    sheets = pd.concat(
        build_sheets(course, [teacher], 12, term, department="Law")
        for term in (FIRST_TERM, SECOND_TERM)
        for course, teacher in (("Contracts", ANNA), ("Torts", BRUNO))
    )

    def build_gate(candidate):
        return TermGate(evaluate_sheets(sheets, options={"term": candidate.results.summary.term}))

    monkeypatch.setattr(TermCandidate, "build_gate", build_gate)


def can_read_first_term(reader, release_id: str, person_id: str, can_read_lists: bool = False) -> bool:
    """Return whether `reader` gets ANNA's figures of the first term, after checking that all routes agree."""
    report = get_json(reader.get(f"{API}/dossiers/{person_id}"))["terms"][-1]["report"]
    first, second = report["scales"]["teaching"]["trend"]
    assert (first["term"], "value" in second["adjusted"]) == (FIRST_TERM, True)
    offerings = [*report["offerings"], get_json(read_course(reader, release_id, ANNA, "Contracts"))["report"]]
    if can_read_lists:
        rows = get_json(reader.get(f"{API}/term-reports/{release_id}/offerings"))["rows"]
        offerings.append(next(row for row in rows if row["target"] == ANNA))
    figures = [first["adjusted"], *(offering["scales"]["teaching"]["last_run"] for offering in offerings)]
    (is_hidden,) = {figure == CLOSED for figure in figures}
    assert all(is_hidden or "withheld" not in figure for figure in figures)
    return not is_hidden


def test_earlier_term_follows_the_readers_stage_and_its_withdrawal(client, store, create_client_with_role):
    person_id, release_id = find_person(client, ANNA)["id"], release_term(client)
    teacher = create_client_with_role("teacher", target=ANNA)
    dean = create_client_with_role("dean", target=BRUNO, units=["Law"])

    def list_access() -> list[bool]:
        return [
            can_read_first_term(each, release_id, person_id, each is not teacher) for each in (teacher, dean, client)
        ]

    assert list_access() == [True, True, True]  # the first term was never released
    release_term(client, FIRST_TERM, teachers_from=format_future_day(2), deans_from=format_future_day(4))
    assert list_access() == [False, False, True]
    advance_stages(store, 2)
    assert list_access() == [True, False, True]
    own_report = get_json(read_course(dean, release_id, BRUNO, "Torts"))["report"]
    assert own_report["scales"]["teaching"]["last_run"]["term"] == FIRST_TERM
    advance_stages(store, 2)
    correction_id = release_term(client, FIRST_TERM)
    assert list_access() == [True, True, True]
    get_json(client.post(f"{API}/releases/{correction_id}/withdraw"))
    assert list_access() == [False, False, False]


@on_both_databases
def test_pages_say_why_a_withdrawn_term_is_hidden_after_its_renaming(client, create_client_with_role):
    first_id, release_id = release_term(client, FIRST_TERM), release_term(client)
    get_json(client.post(f"{API}/releases/{release_id}/course-pdfs", json={}))
    get_json(client.post(f"{API}/releases/{first_id}/withdraw"))
    term_id = next(row["id"] for row in get_json(client.get(f"{API}/terms"))["rows"] if row["name"] == FIRST_TERM)
    assert client.get(f"{API}/releases/{release_id}/course-pdfs").status_code == 404
    get_json(client.patch(f"{API}/terms/{term_id}", json={"name": "Summer term 2026"}))
    teacher = create_client_with_role("teacher", target=ANNA)
    dossier_page = teacher.get(f"/dossiers/{find_person(client, ANNA)['id']}").text
    assert f"The reports of {FIRST_TERM} were withdrawn" in dossier_page
    course_page = teacher.get(f"/term-reports/{release_id}/course", params={"target": ANNA, "course": "Contracts"}).text
    assert "The last run is not compared" in course_page
