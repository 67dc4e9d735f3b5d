"""Who reads what in a term's release, and the lists and files."""

import io
from zipfile import ZipFile

import pytest
from pypdf import PdfReader
from sqlalchemy import select

from raterlens_backend.storage import exports
from raterlens_backend.storage.release_tables import OpenedReport
from tests.backend.helpers import get_error, on_both_databases
from tests.backend.people.helpers import ANNA, BRUNO, CARLA, DORA, find_person
from tests.backend.term_releases.helpers import (
    COURSES,
    EMIL,
    FIRST_TERM,
    SECOND_TERM,
    draw_term,
    list_comment_texts,
    read_course,
    release_term,
    run_export_jobs,
)
from tests.server import API, get_json

pytestmark = pytest.mark.slow


def read_pdf_text(content: bytes) -> str:
    return " ".join(" ".join(page.extract_text() for page in PdfReader(io.BytesIO(content)).pages).split())


def list_opened_targets(store) -> set[str]:
    with store.transaction() as session:
        return set(session.scalars(select(OpenedReport.target)))


@on_both_databases
def test_teacher_reads_own_block_and_comments_only(client, create_client_with_role):
    release_id, sheets = release_term(client), draw_term(SECOND_TERM).query("course == 'Logic'")
    anna, bruno = (create_client_with_role("teacher", target=name) for name in (ANNA, BRUNO))
    for reader, name, column in ((anna, ANNA, "[Teacher 1] Q2"), (bruno, BRUNO, "[Teacher 2] Q2")):
        questions = get_json(read_course(reader, release_id, name, "Logic"))["report"]["questions"]
        expected = [sheets[each].astype(int).mean() for each in ("Q1", column)]
        assert [questions[each]["mean"] for each in ("Q1", "Q2")] == pytest.approx(expected, abs=0.005)
    assert list_comment_texts(anna, release_id, ANNA, "Logic") == ["About Logic", "About the team"]
    assert list_comment_texts(bruno, release_id, BRUNO, "Logic") == ["About the second teacher", "About the team"]
    assert list_comment_texts(anna, release_id, ANNA, "Moot") is None
    assert "About the second teacher" in read_pdf_text(read_course(bruno, release_id, BRUNO, "Logic", ".pdf").content)
    for target, course in ((BRUNO, "Logic"), (ANNA, "Torts"), ("Nobody", "Logic")):
        get_error(read_course(anna, release_id, target, course), 404)
    get_error(anna.get(f"{API}/dossiers/{find_person(client, BRUNO)['id']}"), 404)


def test_dean_reads_own_department_and_comments_only_if_allowed(client, create_client_with_role):
    release_id, dean = release_term(client), create_client_with_role("dean", target=CARLA, units=["Law"])
    assert list_comment_texts(dean, release_id, ANNA, "Contracts") is None
    assert list_comment_texts(dean, release_id, CARLA, "Equity") == ["About Equity"]
    url = f"{API}/term-reports/{release_id}"
    with ZipFile(io.BytesIO(dean.get(f"{url}/course-pdfs.zip", params={"department": "Law"}).content)) as archive:
        texts = [read_pdf_text(archive.read(name)) for name in archive.namelist()]
    assert (len(texts), sum("About Equity" in text for text in texts)) == (7, 1)
    assert not any("About Contracts" in text for text in texts)
    get_json(client.patch(f"{API}/comments/settings", json={"deans_may_read": True}))
    assert list_comment_texts(dean, release_id, ANNA, "Contracts") == ["About Contracts"]
    get_error(read_course(dean, release_id, EMIL, "Algebra"), 404)
    get_error(dean.get(f"{API}/dossiers/{find_person(client, EMIL)['id']}"), 404)
    for name in ("offerings", "offerings.xlsx", "course-pdfs.zip"):
        get_error(dean.get(f"{url}/{name}", params={"department": "Maths"}), 404)


def test_list_is_searched_sorted_paginated_and_exported(client, create_client_with_role):
    url, dean = f"{API}/term-reports/{release_term(client)}/offerings", create_client_with_role("dean", units=["Law"])

    def list_courses(**query) -> list[str]:
        return [row["course"] for row in get_json(dean.get(url, params=query))["rows"]]

    assert list_courses() == ["Contracts", "Logic", "Moot", "Logic", "Torts", "Equity", "Trusts"]
    assert list_courses(sort="responses", order="descending", size=4, page=2) == ["Logic", "Trusts", "Moot"]
    assert list_courses(search="quill LOG") == ["Logic"]
    get_error(dean.get(url, params={"sort": "adjusted"}), 422)
    with ZipFile(io.BytesIO(dean.get(f"{url}.xlsx", params={"search": DORA}).content)) as workbook:
        strings = workbook.read("xl/sharedStrings.xml").decode()
    assert ("Trusts" in strings, "Torts" in strings) == (True, False)
    text = read_pdf_text(dean.get(f"{url}.pdf").content)
    assert (DORA in text, EMIL in text) == (True, False)
    assert get_json(client.get(url))["total"] == len(COURSES) + 1


def test_openings_are_recorded_and_audited(client, store, create_client_with_role):
    release_id, teacher = release_term(client), create_client_with_role("teacher", target=ANNA)
    for path in ("/reports", f"{API}/term-reports", f"{API}/term-reports/{release_id}"):
        assert "Contracts" in teacher.get(path).text
    assert client.get(f"/releases/{release_id}").status_code == 200
    assert list_opened_targets(store) == set()
    teacher.get(f"/term-reports/{release_id}/course", params={"target": ANNA, "course": "Logic"}).raise_for_status()
    assert list_opened_targets(store) == {ANNA}
    dean = create_client_with_role("dean", units=["Law"])
    dean.get(f"/term-reports/{release_id}/offerings").raise_for_status()
    assert list_opened_targets(store) == {ANNA, BRUNO, CARLA, DORA}
    dean.get(f"/term-reports/{release_id}/summaries").raise_for_status()
    assert len(list_opened_targets(store)) == 7
    entries = get_json(client.get(f"{API}/audit-log", params={"action": "opening"}))["rows"]
    assert [entry["objects"]["release"] for entry in entries] == [release_id] * 3
    assert ANNA not in str(entries)


def test_dossier_and_summaries_have_the_terms_that_are_open_to_the_reader(client, create_client_with_role):
    release_ids = [release_term(client, FIRST_TERM), release_term(client, deans_from=None)]
    url = f"{API}/dossiers/{find_person(client, ANNA)['id']}"
    teacher, dean = create_client_with_role("teacher", target=ANNA), create_client_with_role("dean", units=["Law"])
    assert [get_json(reader.get(url))["release_ids"] for reader in (teacher, dean)] == [release_ids, release_ids[:1]]
    text = read_pdf_text(teacher.get(f"{url}/dossier.pdf").content)
    assert all(word in text for word in (ANNA, FIRST_TERM, SECOND_TERM, "Moot"))
    assert "About Contracts" not in text
    summaries_url = f"{API}/term-reports/{release_ids[1]}/summaries"
    terms = get_json(client.get(summaries_url, params={"earlier_terms": True}))["terms"]
    assert [(term["about"]["term"], term["summaries"][0]["offerings"]) for term in terms] == [
        (FIRST_TERM, len(COURSES)),
        (SECOND_TERM, len(COURSES)),
    ]
    for suffix in (".pdf", ".xlsx"):
        assert client.get(summaries_url + suffix).status_code == 200


@on_both_databases
def test_workers_render_all_course_pdfs(client, store, queue, monkeypatch):
    monkeypatch.setattr("raterlens_backend.publications.pdf_exports.MIN_TEACHERS_PER_JOB", 4)
    url = f"{API}/releases/{release_term(client)}/course-pdfs"
    get_error(client.get(url), 404)
    assert get_json(client.post(url, headers={"Accept-Language": "de"}))["state"] == "running"
    get_error(client.get(f"{url}.zip"), 409)
    assert client.get("/jobs").status_code == 200
    run_export_jobs(queue)
    assert (get_json(client.get(url))["state"], len(list(store.directory.exports.iterdir()))) == ("finished", 2)
    with ZipFile(io.BytesIO(client.get(f"{url}.zip").content)) as archive:
        names = archive.namelist()
        assert [int(name.split()[0]) for name in names] == list(range(1, len(COURSES) + 2))
        assert all(text in read_pdf_text(archive.read(names[0])) for text in ("About Contracts", "Kommentare"))
    monkeypatch.setattr(exports, "EXPORT_LIFETIME", exports.timedelta(0))
    exports.delete_expired_exports(store)
    assert (client.get(url).status_code, list(store.directory.exports.iterdir())) == (404, [])
    get_error(client.post(f"{API}/releases/unknown/course-pdfs"), 404)
