"""Data sets of 52adc58 get their questionnaires, whose scales can be edited."""

import pytest

from tests.server import API, get_json


@pytest.mark.parametrize("installation", ["migrated", "postgresql"], indirect=True)
def test_old_datasets_have_a_questionnaire_with_their_items_and_scales(installation):
    client = installation.create_client()
    datasets = {row["id"]: row for row in get_json(client.get(f"{API}/datasets"))["rows"] if row["files"]}
    rows = get_json(client.get(f"{API}/questionnaires"))["rows"]
    assert sorted(row["dataset_id"] for row in rows) == sorted(datasets)
    for row in rows:
        url, dataset = f"{API}/questionnaires/{row['id']}", datasets[row["dataset_id"]]
        questionnaire = get_json(client.get(url))
        names = [question["name"] for question in questionnaire["questions"]]
        assert set(names) == {item for file in dataset["files"] for item in file["report"]["items"]}
        assert questionnaire["scales"] == {
            scale["name"]: scale["items"] for scale in dataset["scales"] if scale["name"]
        }

        get_json(client.patch(url, json={"questions": {name: {"scale": "All"} for name in names}}))
        scales = get_json(client.get(f"{API}/datasets/{dataset['id']}"))["scales"]
        assert [(scale["name"], set(scale["items"])) for scale in scales] == [("All", set(names))]
        for analysis in get_json(client.get(f"{API}/datasets/{dataset['id']}/analyses"))["rows"]:
            assert client.get(f"/analyses/{analysis['id']}").status_code == 200
