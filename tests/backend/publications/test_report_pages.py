"""The pages and files of released reports, where ids and names differ."""

import re

import pytest
from sqlalchemy import select

from raterlens_backend.storage.release_tables import OpenedReport
from tests.backend.publications.test_corrections import ITEMS, SPRING, TEACHERS, draw_term, release_dataset
from tests.presentation.outputs import read_zip_entries
from tests.server import API, import_survey

NAMES = dict(zip(TEACHERS, ["Zoe Lee", "Anna Meyer", "Anna Meyer", "Udo Roth", "Eva Braun", "Max Klein"], strict=True))


@pytest.fixture
def release_id(client, store):
    table = draw_term()
    content = table.assign(name=table["teacher"].map(NAMES)).to_csv(index=False).encode()
    mapping = {role: role for role in ("course", "term", "department")}
    mapping |= {"target": "teacher", "target_name": "name", "items": ITEMS, "keep_direction": ITEMS}
    mapping["shared_names"] = "different"
    return release_dataset(client, store, import_survey(client, content, mapping=mapping)["id"])


def test_report_list_shows_terms_and_opens_no_report(client, store, release_id):
    def list_opened_targets():
        with store.transaction() as session:
            return set(session.scalars(select(OpenedReport.target).filter_by(release_id=release_id)))

    assert f"Ratings from {SPRING}" in client.get("/reports").text
    assert list_opened_targets() == set()
    client.get(f"/reports/{release_id}/target", params={"target": TEACHERS[0]}).raise_for_status()
    assert list_opened_targets() == {TEACHERS[0]}


def test_reports_display_names_and_link_by_id(client, release_id):
    def get_links(**query):
        page = client.get(f"/reports/{release_id}/department", params=query).text
        return re.findall(r'target\?target=(\w+)">([^<]+)', page)

    namesakes = [("Teacher2", "Anna Meyer (Teacher2)"), ("Teacher3", "Anna Meyer (Teacher3)")]
    assert get_links(department="Law") == [*namesakes, ("Teacher1", "Zoe Lee")]
    assert get_links(search="meyer") == namesakes
    assert "<h1>Zoe Lee</h1>" in client.get(f"/reports/{release_id}/target?target=Teacher1").text
    archive = client.get(f"{API}/reports/{release_id}/targets.zip?department=Law").content
    assert list(read_zip_entries(archive)) == [
        "0001 Anna Meyer Teacher2.pdf",
        "0002 Anna Meyer Teacher3.pdf",
        "0003 Zoe Lee.pdf",
    ]
