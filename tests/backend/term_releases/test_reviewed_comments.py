"""Decisions on comments apply to reports that are already released and opened."""

import io

import pytest
from pypdf import PdfReader

from tests.backend.people.helpers import BRUNO
from tests.backend.term_releases.helpers import read_course, release_term
from tests.server import API, get_json
from tests.term_samples import list_comments

pytestmark = pytest.mark.slow


def test_hidden_and_redacted_text_leaves_the_api_the_page_and_the_pdf(client, create_client_with_role):
    release_id, teacher = release_term(client), create_client_with_role("teacher", target=BRUNO)

    def read_all_formats() -> list[str]:
        page = teacher.get(f"/term-reports/{release_id}/course", params={"target": BRUNO, "course": "Logic"})
        pdf = PdfReader(io.BytesIO(read_course(teacher, release_id, BRUNO, "Logic", ".pdf").content))
        pdf_text = " ".join(" ".join(each.extract_text() for each in pdf.pages).split())
        return [read_course(teacher, release_id, BRUNO, "Logic").text, page.text, pdf_text]

    for text in read_all_formats():
        assert "About the team" in text
        assert "About the second teacher" in text
    for search, decision in {"team": {"state": "hidden"}, "second": {"redact": ["second"]}}.items():
        for comment in list_comments(client, search=search):
            get_json(client.post(f"{API}/comments/{comment['id']}/review", json=decision))
    for text in read_all_formats():
        assert "About the team" not in text
        assert "second teacher" not in text
        assert "About the […] teacher" in text
