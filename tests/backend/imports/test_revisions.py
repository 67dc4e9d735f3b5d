"""Appending, replacing and removing imports keeps all stored data consistent."""

import html
import json
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import Column, ForeignKey, Table, select

from raterlens.data import Mapping, load_ratings
from raterlens_backend.analyses.lifecycle import get_analysis
from raterlens_backend.datasets import design
from raterlens_backend.errors import ConflictError
from raterlens_backend.imports import importing, revisions
from raterlens_backend.storage.record_tables import Offering, Person, Term
from raterlens_backend.storage.tables import Base
from tests.accounts import dump_database
from tests.backend.helpers import get_error, list_stored_files, on_both_databases
from tests.server import API, get_json, start_analysis, upload_content
from tests.surveys import simulate_sheets, to_csv_bytes

ITEMS = ["Q1", "Q2", "Q3", "Q4"]
MAPPING = {"target": ["teacher"], "course": "course", "term": "term", "items": ITEMS, "scale_range": [1, 5]}
SPRING, AUTUMN = simulate_sheets(1), simulate_sheets(2).assign(term="Autumn 2026")
CORRECTED = SPRING.drop(7).replace({"teacher": {"T5": "Newcomer"}})


def post_import(client, frame, dataset=None, mapping=None, **request):
    body = {"mapping": MAPPING | (mapping or {}), "dataset_id": dataset and dataset["id"]} | request
    return client.post(f"{API}/uploads/{upload_content(client, to_csv_bytes(frame))}/import", json=body)


def get_dataset_or_import_url(dataset, file_index=None):
    suffix = "" if file_index is None else f"/imports/{dataset['files'][file_index]['id']}"
    return f"{API}/datasets/{dataset['id']}{suffix}"


def select_column_values(store, column):
    with store.transaction() as session:
        return sorted(session.scalars(select(column)))


def assert_dataset_matches(client, store, dataset, expected):
    """Assert that the counts, the single ratings file, the raw means and the records match the frame `expected`."""
    dataset = get_json(client.get(get_dataset_or_import_url(dataset)))
    (path,) = store.directory.list_ratings_paths(dataset["id"])
    assert load_ratings(path).size == dataset["counts"]["ratings"] == len(expected)
    assert sum(file["ratings"] for file in dataset["files"]) == len(expected)
    means = {
        row["target"]: row["raw_mean"]
        for row in get_json(client.get(f"{get_dataset_or_import_url(dataset)}/targets"))["rows"]
    }
    assert means == pytest.approx(dict(expected.groupby("teacher")[ITEMS].mean().mean(axis=1)))
    offerings = pd.DataFrame(
        row
        for index in range(len(dataset["files"]))
        for row in get_json(client.get(f"{get_dataset_or_import_url(dataset, index)}/offerings?size=100"))["rows"]
    )
    assert dict(offerings.groupby(["target", "course", "term"])["ratings"].sum()) == dict(
        expected.groupby(["teacher", "course", "term"]).size()
    )
    assert select_column_values(store, Person.label) == sorted(set(expected["teacher"]))
    assert select_column_values(store, Term.name) == sorted(set(expected["term"]))
    assert len(select_column_values(store, Offering.id)) == expected.groupby(["course", "term"]).ngroups


@on_both_databases
def test_corrected_export_replaces_its_term_after_confirmation(client, store):
    dataset = get_json(post_import(client, AUTUMN, get_json(post_import(client, SPRING))))
    for request in ({}, {"recurring": "add"}):
        (problem,) = get_error(post_import(client, CORRECTED, dataset, **request), 409)["problems"]
        assert "12 offerings" in problem["message"]
    assert get_json(client.get(get_dataset_or_import_url(dataset))) == dataset

    revised = get_json(post_import(client, CORRECTED, dataset, **problem["question"]["choices"][0]["change"]))
    assert_dataset_matches(client, store, dataset, pd.concat([AUTUMN, CORRECTED]))
    assert revised["files"][0] == dataset["files"][1]
    assert not (store.directory.uploads / dataset["files"][0]["upload_id"]).exists()


def test_corrected_evasys_export_has_194_ratings(client, shared):
    def post_case(name, **request):
        url = f"{API}/uploads/{upload_content(client, (shared / 'cases/import' / name).read_bytes())}"
        mapping = get_json(client.get(f"{url}/preview"))["mapping"] | {"missing": ["0", "6"]}
        return client.post(f"{url}/import", json={"mapping": mapping} | request)

    dataset_id = get_json(post_case("evasys_term.csv"))["id"]
    get_error(post_case("evasys_term_corrected.csv", dataset_id=dataset_id), 409)
    replaced = get_json(post_case("evasys_term_corrected.csv", dataset_id=dataset_id, recurring="replace"))
    assert replaced["counts"]["ratings"] == 194


@pytest.mark.parametrize("seed", range(2))
def test_random_revisions_match_reference_frame(client, store, seed):
    generator = np.random.default_rng(seed)
    dataset = get_json(post_import(client, SPRING))
    expected = SPRING.assign(file=dataset["files"][0]["id"])
    for step, action in enumerate(generator.permutation(["append", "append", "replace", "remove"] * 2)):
        index = generator.integers(len(dataset["files"]))
        file_id = dataset["files"][index]["id"]
        if action == "remove":
            response = client.delete(get_dataset_or_import_url(dataset, index))
            assert response.status_code == (204 if len(dataset["files"]) > 1 else 409)
            expected = expected[expected["file"] != file_id] if response.is_success else expected
            dataset = get_json(client.get(get_dataset_or_import_url(dataset)))
        else:
            frame = simulate_sheets(10 * seed + step + 2).assign(term=f"Spring {generator.integers(2026, 2028)}")
            frame = frame[frame["teacher"].isin(generator.choice(frame["teacher"].unique(), 4))]
            request = {"recurring": "replace", "replace_import": file_id if action == "replace" else None}
            dataset = get_json(post_import(client, frame, dataset, **request))
            is_recurring = (expected["course"] + expected["term"]).isin(frame["course"] + frame["term"])
            retained = expected[~is_recurring & (expected["file"] != request["replace_import"])]
            expected = pd.concat([retained, frame.assign(file=dataset["files"][-1]["id"])])
        assert_dataset_matches(client, store, dataset, expected)


def test_new_item_is_added_to_scale_and_removed_with_its_import(client, store):
    scales = {"A": ["Q1", "Q2"], "B": ["Q3", "Q4"]}
    dataset = get_json(post_import(client, SPRING, mapping={"scales": scales}))
    later = {"items": [*ITEMS, "Q5", "Q6"], "scales": {"A": ["Q1", "Q5"], "B": ["Q2", "Q3"], "C": ["Q6"]}}
    dataset = get_json(post_import(client, simulate_sheets(2, 6).assign(term="Autumn 2026"), dataset, later))
    expected = {"A": ["Q1", "Q2", "Q5"], "B": ["Q3", "Q4"], "C": ["Q6"]}
    assert {scale["name"]: scale["items"] for scale in dataset["scales"]} == expected
    analysis = get_json(
        client.post(f"{get_dataset_or_import_url(dataset)}/analyses?scale=C", json={"models": ["mix-grm-1"]})
    )

    client.delete(get_dataset_or_import_url(dataset, 1)).raise_for_status()
    dataset = get_json(client.get(get_dataset_or_import_url(dataset)))
    assert {scale["name"]: scale["items"] for scale in dataset["scales"]} == scales
    assert dataset["counts"]["items"] == 4
    assert get_analysis(store, analysis["id"]).scale_facts.items == ["Q6"]
    assert f"/analyses/{analysis['id']}" in client.get(f"/datasets/{dataset['id']}").text


def test_each_revision_marks_earlier_analyses_outdated(client):
    dataset = get_json(post_import(client, SPRING))
    for change in (
        lambda: post_import(client, AUTUMN, dataset),
        lambda: post_import(client, CORRECTED, dataset, recurring="replace"),
        lambda: client.delete(get_dataset_or_import_url(get_json(client.get(get_dataset_or_import_url(dataset))), 0)),
    ):
        analysis_url = start_analysis(client, dataset, "gt-grm")
        assert not get_json(client.get(analysis_url))["outdated"]
        change().raise_for_status()
        assert get_json(client.get(analysis_url))["outdated"]
    assert client.get(f"/datasets/{dataset['id']}").text.count("Ratings have changed since") == 3


def test_failed_revision_is_rolled_back(client, store, monkeypatch):
    dataset = get_json(post_import(client, AUTUMN, get_json(post_import(client, SPRING))))
    url = f"{API}/uploads/{upload_content(client, to_csv_bytes(CORRECTED))}/import"
    request = {"mapping": MAPPING, "dataset_id": dataset["id"], "replace_import": dataset["files"][0]["id"]}
    before = sorted(list_stored_files(store))
    get_error(client.post(url, json=request | {"mapping": MAPPING | {"scale_range": [1, 2]}}), 422)
    get_error(client.post(url, json=request | {"dataset_id": None}), 422)
    get_error(client.post(url, json=request | {"replace_import": "unknown"}), 404)

    def raise_conflict(*_):
        raise ConflictError("The last step of the transaction fails.")

    monkeypatch.setattr(revisions, "update_records", raise_conflict)
    get_error(client.post(url, json=request), 409)
    get_error(client.delete(get_dataset_or_import_url(dataset, 0)), 409)
    assert (get_json(client.get(get_dataset_or_import_url(dataset))), sorted(list_stored_files(store))) == (
        dataset,
        before,
    )
    assert_dataset_matches(client, store, dataset, pd.concat([SPRING, AUTUMN]))


@on_both_databases
def test_repeated_and_concurrent_imports_are_idempotent(client, store):
    def send_import(upload_id, request):
        try:
            return importing.import_upload(store, upload_id, request).id
        except ConflictError:
            return None

    request, mapping = {}, Mapping.parse(MAPPING)
    for count in (1, 2):
        arguments = (upload_content(client, to_csv_bytes(SPRING)), importing.ImportRequest(mapping=mapping, **request))
        with ThreadPoolExecutor() as pool:
            first = [pool.submit(send_import, *arguments) for _ in range(2)]
        dataset_id = send_import(*arguments)
        assert {future.result() for future in first} - {None} == {dataset_id}
        assert_dataset_matches(client, store, {"id": dataset_id}, pd.concat([SPRING] * count))
        request = {"dataset_id": dataset_id, "allow_duplicate": True}


def test_aliases_and_term_order_persist_for_next_import(client):
    def rename_teacher(frame, name, **terms):
        return frame.replace({"teacher": {"T1": name}}).assign(**terms)

    first = pd.concat(
        [rename_teacher(SPRING, "Jürgen Müller", term="Pilot"), rename_teacher(AUTUMN, "Juergen Mueller", term="Main")]
    )
    decisions = {"target_aliases": {"Juergen Mueller": "Jürgen Müller"}, "term_order": ["Pilot", "Main"]}
    dataset = get_json(post_import(client, first, mapping=decisions))
    second = first.replace({"teacher": {"Jürgen Müller": "Juergen Mueller"}})[1:]
    dataset = get_json(post_import(client, second, dataset, replace_import=dataset["files"][0]["id"]))
    rows = get_json(client.get(f"{get_dataset_or_import_url(dataset, 0)}/offerings"))["rows"]
    assert [row["term"] for row in rows] == ["Pilot"] * 12 + ["Main"] * 12
    assert {row["name"] for row in rows if row["course"] == "C2"} == {"Jürgen Müller"}


@on_both_databases
def test_person_is_shared_by_label_and_name_and_deleted_with_last_dataset(client, store):
    named = SPRING.assign(name=SPRING["teacher"].replace({"T0": "Ada Berg", "T1": "Kim Lund"}))
    options = {"mapping": {"target_name": ["name"]}}
    first = get_json(post_import(client, named, **options))
    second = get_json(post_import(client, named.replace({"Kim Lund": "Eva Ost"}), **options))
    assert select_column_values(store, Person.label) == ["T0", *sorted([f"T{number}" for number in range(1, 6)] * 2)]
    get_json(post_import(client, named.assign(term="Autumn 2026").replace({"Ada Berg": "Ada Neu"}), second, **options))
    assert "Ada Neu" in select_column_values(store, Person.name)

    client.delete(get_dataset_or_import_url(second)).raise_for_status()
    assert select_column_values(store, Person.name) == sorted(set(named["name"]))
    client.delete(get_dataset_or_import_url(first)).raise_for_status()
    assert not re.search("Ada|Kim|Eva|Spring|'C1'", dump_database(store))


def test_person_is_retained_while_referenced(client, store):
    dataset = get_json(post_import(client, SPRING))
    notes = Table("notes", Base.metadata, Column("person_id", ForeignKey("people.id")))
    try:
        with store.engine.begin() as connection:
            notes.create(connection)
            connection.execute(notes.insert().from_select(["person_id"], select(Person.id).filter_by(label="T2")))
        client.delete(get_dataset_or_import_url(dataset)).raise_for_status()
    finally:
        Base.metadata.remove(notes)
    assert select_column_values(store, Person.label) == ["T2"]


def build_mapping_form(dataset, **fields):
    roles = ["target", "course", "term", "", *["item"] * 4]
    return {
        "columns": json.dumps(list(SPRING)),
        "role": roles,
        "scale": [""] * len(roles),
        "low_is_best": "false",
        "dataset_id": dataset["id"],
        "shown_dataset": dataset["id"],
        "action": "import",
        **dict.fromkeys(["long_items", "target_order"], "[]"),
        **fields,
    }


def test_recurrence_answer_applies_only_to_shown_dataset(client, store):
    dataset = get_json(post_import(client, SPRING))
    url = f"/uploads/{upload_content(client, to_csv_bytes(CORRECTED))}"
    response = client.post(url, data=build_mapping_form(dataset))
    assert (response.status_code, "T0, C0, Spring 2026" in response.text) == (422, True)
    answer = html.unescape(re.search('name="recurrence" value="(.*?)"', response.text)[1])
    assert (
        client.post(url, data=build_mapping_form(dataset, recurrence=answer, shown_dataset="other")).status_code == 422
    )
    client.post(url, data=build_mapping_form(dataset, recurrence=answer)).raise_for_status()
    assert_dataset_matches(client, store, dataset, CORRECTED)


def test_remapping_replaces_import_with_reversed_direction(client):
    dataset = get_json(post_import(client, SPRING))
    link = html.unescape(re.search('href="(.*?)">Map again', client.get(f"/datasets/{dataset['id']}").text)[1])
    file_id = re.search(r'<option value="(\w+)" selected>1\.', client.get(link).text)[1]
    client.post(link, data=build_mapping_form(dataset, replace_import=file_id, low_is_best="true")).raise_for_status()
    (dataset,) = get_json(client.get(f"{API}/datasets"))["rows"]
    assert (dataset["counts"]["ratings"], dataset["scales"][0]["low_is_best"]) == (len(SPRING), True)
    assert dataset["files"][0]["upload_id"] in link


def test_reintroduced_item_is_recognized_from_earlier_import(client):
    dataset = get_json(post_import(client, SPRING))
    dataset = get_json(post_import(client, AUTUMN.drop(columns="Q4"), dataset, {"items": ITEMS[:3]}))
    url = f"{API}/uploads/{upload_content(client, to_csv_bytes(simulate_sheets(3).assign(term='Spring 2027')))}"
    (saved,) = get_json(client.get(f"{url}/preview"))["saved_mappings"]
    dataset = get_json(client.post(f"{url}/import", json={"mapping": saved["mapping"], "dataset_id": dataset["id"]}))
    assert list(dataset["files"][-1]["report"]["items"]) == ITEMS


def test_request_concurrent_with_append_is_not_server_error(client, monkeypatch):
    dataset = get_json(post_import(client, SPRING))

    def append_and_load_ratings(path):
        monkeypatch.undo()
        with ThreadPoolExecutor(1) as pool:
            get_json(pool.submit(post_import, client, AUTUMN, dataset).result())
        return load_ratings(path)

    monkeypatch.setattr(design, "load_ratings", append_and_load_ratings)
    assert client.get(f"{API}/datasets/{dataset['id']}/classical").status_code == 409
    assert len(get_json(client.get(get_dataset_or_import_url(dataset)))["files"]) == 2
