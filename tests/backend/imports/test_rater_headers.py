"""Confidential raters who are identified by column headers or in column blocks."""

import numpy as np
import pandas as pd
import pytest

from tests.byte_search import find_files_containing
from tests.server import API, get_json, upload_content

RATERS = ["Kayahan", "Lundqvist", "Okonkwo", "Marchetti"]


def build_answer_table(term, columns):
    answers = np.random.default_rng(term).integers(1, 6, (12, 1)).repeat(len(columns), axis=1)
    table = pd.DataFrame(answers, columns=columns)
    return table.assign(teacher=[f"T{index}" for index in range(12)], term=f"Term {term}")


def upload_table(client, table):
    return upload_content(client, table.to_csv(index=False).encode())


def import_upload(client, upload_id, mapping, **destination):
    body = {"mapping": mapping, **destination}
    return get_json(client.post(f"{API}/uploads/{upload_id}/import", json=body))


def delete_uploads(client, dataset):
    for file in dataset["files"]:
        client.delete(f"{API}/uploads/{file['upload_id']}").raise_for_status()


@pytest.mark.parametrize("patterns", [["{}"], ["{}_Q1", "{}_Q2"]])
def test_rater_headers_are_not_stored_and_mapping_is_reusable(client, store, patterns):
    def get_columns(raters):
        return [pattern.format(rater) for rater in raters for pattern in patterns]

    mapping = {"target": ["teacher"], "term": "term", "scale_range": [1, 5]}
    mapping["rater_columns"] = get_columns(RATERS[:3])  # the fourth is unmapped
    first_id = upload_table(client, build_answer_table(1, get_columns(RATERS)))
    dataset = import_upload(client, first_id, mapping)
    query = {"dataset": dataset["id"], "replace": dataset["files"][0]["id"]}
    assert "The file can be read" in client.get(f"/uploads/{first_id}", params=query).text

    second_id = upload_table(client, build_answer_table(2, get_columns(RATERS[1:])))
    (saved,) = get_json(client.get(f"{API}/uploads/{second_id}/preview"))["saved_mappings"]
    dataset = import_upload(client, second_id, saved["mapping"], dataset_id=dataset["id"])
    # The warning about the absent rater would quote the header.
    third_id = upload_table(client, build_answer_table(3, get_columns(RATERS[1:3])))
    dataset = import_upload(client, third_id, mapping | {"is_saved": True}, dataset_id=dataset["id"])
    assert [file["report"]["ratings"] for file in dataset["files"]] == [36, 24, 24]

    assert find_files_containing(store, RATERS)
    delete_uploads(client, dataset)
    assert find_files_containing(store, RATERS) == []


@pytest.mark.parametrize("excluded", ["Observer 1", "Observer"])
def test_excluded_rater_of_block_is_not_stored(client, store, excluded):
    table = build_answer_table(1, ["Q1 1", "Q1 2"])
    table.insert(1, "Observer 2", RATERS[2])
    table.insert(0, "Observer 1", RATERS[:2] * 6)
    mapping = {"target": ["teacher"], "rater": "Observer", "items": ["Q1"], "exclude": {excluded: RATERS[:1]}}
    dataset = import_upload(client, upload_table(client, table), mapping)
    assert dataset["files"][0]["report"]["ratings"] == 18
    delete_uploads(client, dataset)
    assert find_files_containing(store, RATERS) == []


def test_named_rater_headers_are_stored(client):
    mapping = {"target": ["teacher"], "rater_columns": RATERS}
    dataset = import_upload(client, upload_table(client, build_answer_table(1, RATERS)), mapping, named_raters=True)
    assert dataset["files"][0]["mapping"]["rater_columns"] == RATERS
