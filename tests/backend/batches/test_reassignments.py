"""A corrected export of an offering that was moved to another person."""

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

TERM = "WS 24/25"


def list_rows(client, path, **query):
    return get_json(client.get(f"{API}/{path}", params=query))["rows"]


@pytest.mark.parametrize(("choice_index", "expected_name"), [(0, "Berta Neu"), (1, "Ada Quill")])
def test_corrected_export_asks_who_gets_a_moved_offering(client, choice_index, expected_name):
    import_files(client, build_files(TERM, "SoSe 2025"))
    (person,) = list_rows(client, "people", search="Ada")
    (offering,) = (row for row in list_rows(client, "offerings", search="C1") if row["term"]["name"] == TERM)
    url, body = f"{API}/people/{person['id']}/split", {"offering_ids": [offering["id"]], "name": "Berta Neu"}
    preview = get_json(client.post(f"{url}/dry-run", json=body))
    get_json(client.post(url, json=body | {"fingerprint": preview["fingerprint"]}))

    batch = get_json(post_files(client, {"corrected.csv": build_export(TERM).to_csv(index=False, sep=";").encode()}))
    reassignment, recurring = list_open_questions(batch)
    assert all(text in reassignment["text"] for text in ("C1", TERM, "Berta Neu", "Ada Quill"))
    choices = {reassignment["id"]: reassignment["choices"][choice_index]["id"], recurring["id"]: "replace"}
    review = get_json(client.put(f"{get_batch_url(batch)}/answers", json={"choices": choices}))["review"]
    assert {row["name"]: row["rating_count"] for row in review["people"]}[expected_name] == 8
    assert ("replacing gives the sheets" in str(review["questions"])) == (expected_name == "Ada Quill")
    assert get_json(client.post(f"{get_batch_url(batch)}/import"))["state"] == "imported"

    (offering,) = list_rows(client, "offerings", search="C1", term_id=offering["term"]["id"])
    (teacher,) = offering["teachers"]
    assert (teacher["name"], offering["sheet_count"]) == (expected_name, 8)
    assert len(list_rows(client, "comments", person_id=teacher["id"], term_id=offering["term"]["id"])) == 3
