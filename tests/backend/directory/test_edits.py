"""Edits of departments, terms, programmes and offerings through the API."""

import numpy as np
import pytest

from raterlens_backend.directory.hierarchy import Hierarchy
from tests.backend.batches.helpers import build_files, import_files
from tests.backend.batches.test_faculty import import_paths
from tests.backend.directory.helpers import (
    ADA,
    AUTUMN,
    BRUNO,
    CARLA,
    SPRING,
    build_sheets,
    find_id,
    find_url,
    import_sheets,
    import_terms,
    list_names,
    list_rows,
    load_stored_ratings,
    store_lists,
    summarize_offerings,
)
from tests.backend.helpers import get_error, on_both_databases
from tests.backend.released_terms import list_readable_targets, release_dataset
from tests.server import API, get_json

NAMED_PATHS = ["departments", "terms", "programmes"]


def join_records(client, path: str, source: str, into: str, **fields):
    return client.post(f"{find_url(client, path, source)}/join", json={"into_id": find_id(client, path, into)} | fields)


def get_saved_mapping(client, dataset_id: str) -> dict:
    mapping = get_json(client.get(f"{API}/datasets/{dataset_id}"))["files"][-1]["mapping"]
    return {name: mapping[name] for name in ("term_order", "term_aliases")}


@pytest.mark.parametrize("path", NAMED_PATHS)
def test_records_are_created_renamed_found_joined_and_deleted(client, path):
    first, second = (get_json(client.post(f"{API}/{path}", json={"name": name})) for name in (" Éco  A ", "Other"))
    url = f"{API}/{path}/{first['id']}"
    assert get_json(client.patch(url, json={"name": "New"}))["spellings"] == ["Éco A"]
    assert list_names(client, path, search="éCO") == ["New"]
    for name in ("New", "Éco A"):
        get_error(client.post(f"{API}/{path}", json={"name": name}), 409)
        get_error(client.patch(f"{API}/{path}/{second['id']}", json={"name": name}), 409)
    for name in (" ", "x" * 201, "a\0b", "(not given)"):
        get_error(client.patch(url, json={"name": name}), 422)
    get_error(join_records(client, path, "New", "New"), 422)
    assert get_json(join_records(client, path, "Other", "New"))["spellings"] == ["Éco A", "Other"]
    assert get_json(client.patch(url, json={"name": "Other", "removed_spellings": ["Éco A"]}))["spellings"] == ["New"]
    assert client.delete(url).status_code == 204
    assert list_rows(client, path) == []


@pytest.mark.parametrize("path", [*NAMED_PATHS, "offerings"])
def test_routes_refuse_missing_records_other_roles_and_deletions_of_used_records(client, create_client_with_role, path):
    import_sheets(client, build_sheets())
    row_id, dean = list_rows(client, path)[0]["id"], create_client_with_role("dean", units=["Art"])
    requests = [("GET", "", None), ("PATCH", "", {}), ("DELETE", "", None)]
    requests += [("POST", "/join", {"into_id": row_id})] * (path in NAMED_PATHS)
    for method, suffix, body in requests:
        get_error(client.request(method, f"{API}/{path}/missing{suffix}", json=body), 404)
        get_error(dean.request(method, f"{API}/{path}/{row_id}{suffix}", json=body), 403)
    get_error(dean.get(f"{API}/{path}"), 403)
    get_error(client.delete(f"{API}/{path}/{row_id}"), 409)


@on_both_databases
def test_renamed_records_reach_the_ratings_and_later_files(client, store, create_client_with_role):
    dataset_id = import_sheets(client, build_sheets())
    earlier_id, dean = release_dataset(client, store, dataset_id), create_client_with_role("dean", units=["Law"])
    for path, old, new in [("departments", "Law", "Justice"), ("terms", SPRING, "T1"), ("programmes", "BA Law", "LLB")]:
        client.patch(find_url(client, path, old), json={"name": new}).raise_for_status()
    ratings = load_stored_ratings(store, dataset_id)
    assert (ratings.department.labels, ratings.term.labels) == (("Art", "Justice"), ("T1",))

    late = build_sheets(courses=[("C4", ADA, "Law"), ("C5", BRUNO, "Justice")], seed=1)
    for ratings_id in (import_sheets(client, late, dataset_id=dataset_id), import_sheets(client, late)):
        ratings = load_stored_ratings(store, ratings_id)
        assert "Law" not in ratings.department.labels
        assert ratings.term.labels == ("T1",)
    assert [list_names(client, path) for path in NAMED_PATHS] == [
        ["Art", "Justice"],
        ["T1"],
        ["BA Art", "BA Justice", "LLB"],
    ]
    assert list_readable_targets(dean) == {earlier_id: {ADA, BRUNO}}


def test_saved_mapping_still_works_after_a_term_gets_the_name_of_its_alias(client, store):
    mapping = {"term_aliases": {"S26": SPRING}}
    dataset_id = import_sheets(client, build_sheets("S26").replace({"term": {"S26": SPRING}}), mapping)
    client.patch(find_url(client, "terms", SPRING), json={"name": "S26"}).raise_for_status()
    for index, reused in enumerate([get_saved_mapping(client, dataset_id), mapping]):
        late = build_sheets("S26", [(f"D{index}", ADA, "Law"), (f"E{index}", BRUNO, "Law")], seed=index + 1)
        import_sheets(client, late, reused, dataset_id=dataset_id)
    assert load_stored_ratings(store, dataset_id).term.labels == ("S26",)


@on_both_databases
def test_new_order_of_terms_reaches_each_data_set_and_outlasts_later_imports(client, store):
    dataset_id = import_terms(client, SPRING, AUTUMN, mapping={"term_order": [SPRING, AUTUMN]})
    other_id, unaffected_id = import_terms(client, SPRING, AUTUMN), import_terms(client, SPRING)
    paths = store.directory.list_ratings_paths(unaffected_id)
    ids = [find_id(client, "terms", name) for name in (AUTUMN, SPRING)]
    for invalid in (ids[:1], ids * 2, [*ids, "missing"]):
        get_error(client.put(f"{API}/terms/order", json={"term_ids": invalid}), 422)
    client.put(f"{API}/terms/order", json={"term_ids": ids}).raise_for_status()
    assert load_stored_ratings(store, other_id).terms_in_time_order == [AUTUMN, SPRING]
    assert store.directory.list_ratings_paths(unaffected_id) == paths

    saved = get_saved_mapping(client, dataset_id)
    assert saved["term_order"] == [AUTUMN, SPRING]
    late = build_sheets(courses=[("C4", ADA, "Law"), ("C5", BRUNO, "Law")], seed=1)
    import_sheets(client, late, saved, dataset_id=dataset_id)
    assert load_stored_ratings(store, dataset_id).terms_in_time_order == [AUTUMN, SPRING]
    assert list_names(client, "terms") == [SPRING, AUTUMN]


@on_both_databases
def test_joined_terms_pool_their_offerings_and_keep_their_comments(client, store):
    dataset_id = import_files(client, build_files(SPRING, AUTUMN, "Spring 2027"))["dataset_id"]
    store_lists(store, courses=[{"code": "C9", "term": term, "teachers": [ADA]} for term in (SPRING, "Spring 2027")])
    comments = sorted(row["text"] for row in list_rows(client, "comments"))
    term = get_json(join_records(client, "terms", SPRING, "Spring 2027"))

    assert load_stored_ratings(store, dataset_id).terms_in_time_order == [AUTUMN, "Spring 2027"]
    offerings = [(course, count) for course, _, count in summarize_offerings(client, term_id=term["id"])]
    assert offerings == [("C1", 16), ("C2", 16), ("C3", 16), ("C9", 0)]
    assert sorted(row["text"] for row in list_rows(client, "comments")) == comments
    assert (len(comments), len(list_rows(client, "comments", term_id=term["id"]))) == (24, 16)


@on_both_databases
def test_change_of_a_deans_access_needs_confirmation_and_is_audited(client, store, create_client_with_role):
    dataset_id = import_sheets(client, build_sheets())
    release_id, dean = release_dataset(client, store, dataset_id), create_client_with_role("dean", units=["Society"])
    law_url, move = find_url(client, "departments", "Law"), {"parent_id": find_id(client, "departments", "Society")}
    message = get_error(client.patch(law_url, json=move | {"name": "Justice"}), 409)["message"]
    assert "dean1@example.org will be able to read the reports of" in message
    assert (list_readable_targets(dean), get_json(client.get(law_url))["name"]) == ({}, "Law")
    assert load_stored_ratings(store, dataset_id).department.labels == ("Art", "Law")
    client.patch(law_url, json=move | {"confirm_access": True}).raise_for_status()
    assert list_readable_targets(dean) == {release_id: {ADA, BRUNO}}
    assert len(list_rows(client, "offerings", department_id=move["parent_id"])) == 2

    assert "Art" in get_error(join_records(client, "departments", "Law", "Art"), 409)["message"]
    assert list_readable_targets(dean) == {release_id: {ADA, BRUNO}}
    joined = get_json(join_records(client, "departments", "Law", "Art", confirm_access=True))
    assert (joined["parent"]["name"], joined["person_count"], joined["offering_count"]) == ("Society", 3, 3)
    assert list_readable_targets(dean) == {release_id: {ADA, BRUNO, CARLA}}
    assert load_stored_ratings(store, dataset_id).department.labels == ("Art",)
    entries = list_rows(client, "audit-log", action="account-change")
    assert [entry["names"][entry["objects"]["account"]] for entry in entries] == ["dean1@example.org"] * 2


def test_name_that_a_release_has_changes_access_only_after_confirmation(client, store, create_client_with_role):
    release_dataset(client, store, import_sheets(client, build_sheets()))
    law_dean, art_dean = (create_client_with_role("dean", units=[name]) for name in ("Law", "Art"))
    url, forget = find_url(client, "departments", "Law"), {"removed_spellings": ["Law"]}
    client.patch(url, json={"name": "Justice"}).raise_for_status()
    assert "dean1@example.org will no longer" in get_error(client.patch(url, json=forget), 409)["message"]
    client.patch(url, json=forget | {"confirm_access": True}).raise_for_status()
    assert list_readable_targets(law_dean) == {}

    art_id = find_id(client, "departments", "Art")
    get_error(client.patch(f"{API}/departments/{art_id}", json={"name": "Law"}), 409)
    get_error(client.post(f"{API}/departments", json={"name": "Law", "parent_id": art_id}), 409)
    assert list(list_readable_targets(art_dean).values()) == [{CARLA}]


def test_department_cannot_be_its_own_ancestor(client):
    ids = [None]
    for name in ("University", "Faculty", "Institute"):
        ids.append(get_json(client.post(f"{API}/departments", json={"name": name, "parent_id": ids[-1]}))["id"])
    for parent_id in ids[1:]:
        get_error(client.patch(f"{API}/departments/{ids[1]}", json={"parent_id": parent_id}), 422)
    assert get_json(join_records(client, "departments", "University", "Institute"))["parent"] is None
    assert get_json(client.get(f"{API}/departments/{ids[2]}"))["parent"]["name"] == "Institute"


def test_no_join_forms_a_cycle():
    rng = np.random.default_rng(1)
    for _ in range(300):
        parents = {str(node): str(rng.integers(node)) if node and rng.random() < 0.8 else None for node in range(6)}
        joined = Hierarchy(parents, {}).join(*map(str, rng.choice(6, 2, replace=False))).parent_ids
        ancestors = list(joined)
        for _ in joined:
            ancestors = [joined[node] for node in ancestors if node]
        assert not any(ancestors)


@on_both_databases
def test_edit_of_an_offering_outlasts_a_replaced_file(client):
    dataset_id = import_sheets(client, build_sheets())
    url = find_url(client, "offerings", "C1")
    changes = {"title": None, "course_type": "Lecture", "enrolment": 12, "attributes": {"Language": "German"}}
    links = {
        "department_id": find_id(client, "departments", "Art"),
        "programme_ids": [find_id(client, "programmes", "BA Art")],
    }
    assert get_json(client.patch(url, json=changes | links))["response_rate"] == 0.5
    for invalid in ({"enrolment": 0}, {"enrolment": 10**20}, {"course": "C2"}, {"attributes": {"": "x"}}):
        get_error(client.patch(url, json=invalid), 422)
    for missing in ({"department_id": "missing"}, {"programme_ids": ["missing"]}):
        get_error(client.patch(url, json=missing), 404)

    (file,) = get_json(client.get(f"{API}/datasets/{dataset_id}"))["files"]
    import_sheets(client, build_sheets(seed=1).assign(type="Seminar"), dataset_id=dataset_id, replace_import=file["id"])
    offering = get_json(client.get(url))
    assert {name: offering[name] for name in changes} == changes | {"course_type": "Seminar"}
    assert (offering["department"]["name"], [row["name"] for row in offering["programmes"]]) == ("Art", ["BA Art"])


def test_created_offering_is_joined_by_later_sheets(client, store):
    store_lists(store, [{"name": ADA, "staff_id": "S1", "label": ADA}])
    fields = {"term_id": get_json(client.post(f"{API}/terms", json={"name": SPRING}))["id"], "course": "C1"}
    get_error(client.post(f"{API}/terms", json={"name": "spring 2026"}), 409)
    get_error(client.post(f"{API}/offerings", json=fields | {"teachers": ["Nobody Known"]}), 422)
    created = get_json(client.post(f"{API}/offerings", json=fields | {"teachers": ["S1"], "title": "Contracts"}))
    get_error(client.post(f"{API}/offerings", json=fields), 409)
    unused = get_json(client.post(f"{API}/offerings", json=fields | {"course": "C0"}))
    assert client.delete(f"{API}/offerings/{unused['id']}").status_code == 204
    import_sheets(client, build_sheets())
    assert summarize_offerings(client, "title", "id")[0] == ("C1", [ADA], 6, "Contracts", created["id"])


@pytest.mark.slow
def test_next_term_of_the_faculty_asks_nothing_after_its_departments_are_renamed(client, store, shared):
    directory = shared / "cases/faculty"
    import_paths(client, [*sorted(directory.glob("term1*.csv")), directory / "staff.csv"])
    for name in list_names(client, "departments"):
        client.patch(find_url(client, "departments", name), json={"name": f"New {name}"}).raise_for_status()
    names = list_names(client, "departments")
    assert import_paths(client, [*sorted(directory.glob("term2*.csv")), directory / "staff.csv"]) == []
    offerings = list_rows(client, "offerings")
    assert list(load_stored_ratings(store, offerings[0]["dataset_id"]).department.labels) == names
    assert (list_names(client, "departments"), len(list_rows(client, "people"))) == (names, 30)
    teachers = {(teacher["id"], row["department"]["name"]) for row in offerings for teacher in row["teachers"]}
    assert len(teachers) == 30
