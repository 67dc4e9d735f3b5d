"""Data sets of 52adc58 get their people, departments, terms and offerings, and their imports can be removed."""

import pandas as pd
import pytest

from raterlens.data import load_ratings
from raterlens_backend.datasets.management import get_dataset, list_datasets, load_dataset_ratings
from tests.backend.directory.helpers import list_rows
from tests.data.samples import to_plain_dict
from tests.server import API, get_json


@pytest.mark.parametrize("installation", ["migrated", "postgresql"], indirect=True)
def test_old_imports_have_their_offerings_and_can_be_removed(installation):
    client, store = installation.create_client(), installation.app.state.queue.store
    datasets = installation.index["datasets"]
    for dataset in get_json(client.get(f"{API}/datasets"))["rows"]:
        assert [file["ratings"] for file in dataset["files"]] == [f["report"]["ratings"] for f in dataset["files"]]
        analyses = get_json(client.get(f"{API}/datasets/{dataset['id']}/analyses"))["rows"]
        assert [analysis["outdated"] for analysis in analyses] == [dataset["id"] == datasets["linked"]] * len(analyses)

    url = f"{API}/datasets/{datasets['terms']}"
    first, second = get_json(client.get(url))["files"]
    terms = [
        {row["term"] for row in get_json(client.get(f"{url}/imports/{file['id']}/offerings"))["rows"]}
        for file in (first, second)
    ]
    assert (len(terms[0]), len(terms[0] | terms[1])) == (1, 2)
    expected = load_ratings(store.directory.get_ratings_path(datasets["terms"], first["id"]))  # as 52adc58 stored it
    client.delete(f"{url}/imports/{second['id']}").raise_for_status()
    assert to_plain_dict(load_dataset_ratings(store, get_dataset(store, datasets["terms"]))) == to_plain_dict(expected)
    assert len(store.directory.list_ratings_paths(datasets["terms"])) == 1


@pytest.mark.parametrize("installation", ["migrated", "sqlite", "postgresql"], indirect=True)
def test_old_data_sets_fill_the_directory(installation):
    client, store = installation.create_client(), installation.app.state.queue.store
    tables, positions = [], {term["name"]: term["position"] for term in list_rows(client, "terms")}
    for dataset in list_datasets(store):
        if not dataset.simulated:
            ratings = load_dataset_ratings(store, dataset)
            labels = {role: [facet.labels[code] for code in facet.codes] for role, facet in ratings.facets.items()}
            tables.append(pd.DataFrame(labels).assign(dataset=dataset.id))
            assert sorted(ratings.terms_in_time_order, key=positions.get) == ratings.terms_in_time_order
    table = pd.concat(tables).fillna("")
    expected = table.groupby(["dataset", "term", "course", "target"]).agg(
        department=("department", "first"), count=("target", "size")
    )
    offerings = list_rows(client, "offerings")

    def summarize_offering(row: dict) -> tuple:
        term, department = (row[field]["name"] if row[field] else "" for field in ("term", "department"))
        return row["dataset_id"], term, row["course"] or "", department, row["sheet_count"]

    rows = expected.reset_index().drop(columns="target").itertuples(index=False, name=None)
    assert sorted(map(summarize_offering, offerings)) == sorted(rows)
    assert set(positions) == set(table.term) - {""} != set()
    assert {row["name"] for row in list_rows(client, "departments")} >= set(table.department) - {""} != set()
    assert {row["dataset_id"] for row in list_rows(client, "questionnaires")} >= set(table.dataset)
    store.migrate()
    assert list_rows(client, "offerings") == offerings
