"""The review of a course list whose teachers have namesakes."""

import re

import pytest

from tests.backend.batches.helpers import (
    build_export,
    build_files,
    get_batch_url,
    import_files,
    list_open_questions,
    post_files,
)
from tests.server import API, get_json

pytestmark = pytest.mark.slow

COURSES = {"courses.csv": b"course code,title,term,teachers\nN1,Torts,SoSe 2026,Kim Lund\nN2,Art,WS 26/27,Bo Ray\n"}


def import_namesakes(client, source):
    if source == "export":
        table = build_export("WS 24/25").replace({"Ada Quill": "Kim Lund", "Bruno Vantongeren": "Kim Lund"})
        table["department"] = table.course.map({"C1": "Art", "C2": "Law", "C3": "Law"})
        import_files(client, {"export.csv": table.to_csv(index=False).encode()})
    else:
        staff = {
            "ids": b"staff id,name,department\nS1,Kim Lund,Art\nS2,Kim Lund,Law\n",
            "names": b"name,department\nKim Lund,Art\nKim Lund,Law\n",
        }
        import_files(client, build_files("WS 24/25") | {"staff.csv": staff[source]})


@pytest.mark.parametrize("source", ["ids", "names", "export"])
def test_ambiguous_teacher_is_asked_about_and_listed_offerings_are_counted(client, source):
    import_namesakes(client, source)
    batch = get_json(post_files(client, COURSES))
    page = client.get(f"/batches/{batch['id']}").text
    assert re.findall(r"<dt>(?:Terms|Offerings)</dt><dd>(\d+)", page) == ["2", "2"]
    (question,) = list_open_questions(batch)
    assert question["text"] == "Who is 'Kim Lund' in 'N1, SoSe 2026'?"
    (choice,) = (choice for choice in question["choices"] if "Law" in choice["label"])
    get_json(
        client.post(f"{get_batch_url(batch)}/import", json={"answers": {"choices": {question["id"]: choice["id"]}}})
    )

    (offering,) = get_json(client.get(f"{API}/offerings", params={"search": "N1"}))["rows"]
    people = get_json(client.get(f"{API}/people", params={"search": "Kim Lund"}))["rows"]
    expected_ids = [person["id"] for person in people if "Law" in str(person["departments"])]
    assert (len(people), len(expected_ids)) == (2, 1)
    assert [teacher["id"] for teacher in offering["teachers"]] == expected_ids


def test_namesakes_in_another_data_set_are_named(client):
    table = build_export("WS 24/25").rename(columns={"teacher": "teacher name"})
    table["teacher id"] = table.course.str.replace("C", "T")
    table = table.replace({"Ada Quill": "Kim Lund", "Bruno Vantongeren": "Kim Lund"})
    import_files(client, {"export.csv": table.to_csv(index=False).encode()})
    batch = get_json(post_files(client, COURSES))
    body = {"destination": {"dataset_id": None}}
    review = get_json(client.put(f"{get_batch_url(batch)}/answers", json=body))["review"]
    assert any("Several people in the directory are called 'Kim Lund'" in note for note in review["notes"])
