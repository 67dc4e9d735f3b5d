"""Listing, creating and editing people, and the links from target labels to them."""

import pytest

from tests.backend.helpers import get_error, on_both_databases
from tests.backend.people.helpers import (
    ANNA,
    AUTUMN,
    BRUNO,
    CARLA,
    SPRING,
    draw_colleagues,
    draw_course,
    find_person,
    import_courses,
    list_people,
    summarize_ratings,
)
from tests.backend.released_terms import list_readable_targets, release_dataset
from tests.server import API, get_json

CHANGES = {
    "rename": {"name": "N"},
    "merge": {"other_id": "1"},
    "split": {"offering_ids": ["1"], "name": "N"},
    "erase": {},
}


def create_person(client, name, **fields):
    return get_json(client.post(f"{API}/people", json={"name": name} | fields))


def edit_person(client, person, **fields):
    return client.patch(f"{API}/people/{person['id']}", json=fields)


@on_both_databases
def test_search_covers_names_ids_addresses_and_spellings(client):
    import_courses(client, draw_colleagues(), mapping={"target_aliases": {"B. Vanton": BRUNO}})
    create_person(client, "Özlem Ünal", staff_id="S_7", email="Unal@example.org", spellings=["Özlem Ärmel"])
    expected = {"özlem ÜNAL": "Özlem Ünal", "s_7": "Özlem Ünal", "unal@": "Özlem Ünal", "ärmel": "Özlem Ünal"}
    for search, name in (expected | {"b. vanton": BRUNO}).items():
        assert [row["name"] for row in list_people(client, search)] == [name], search
    assert list_people(client, "%") == list_people(client, "x\0y") == []
    page = get_json(client.get(f"{API}/people", params={"size": 1, "page": 2}))
    assert (page["total"], [row["name"] for row in page["rows"]]) == (3, [CARLA])
    law = page["rows"][0]["departments"][0]["id"]
    assert get_json(client.get(f"{API}/people", params={"department_id": law}))["total"] == 2


def test_person_has_offerings_by_term_and_accounts(client, create_client_with_role):
    import_courses(client, draw_course(ANNA, "Logic", 7), draw_course(ANNA, "Ethics", 9, AUTUMN), draw_colleagues())
    create_client_with_role("teacher", target=ANNA)
    person = find_person(client, ANNA)
    offerings = [(row["term"]["name"], row["course"], row["sheet_count"]) for row in person["offerings"]]
    assert offerings == [(AUTUMN, "Ethics", 9), (SPRING, "Logic", 7)]
    assert [account["email"] for account in person["accounts"]] == ["teacher1@example.org"]
    assert [department["name"] for department in person["departments"]] == ["Law"]


@on_both_databases
@pytest.mark.parametrize("is_created_first", [True, False])
def test_staff_id_links_ratings_in_either_order_and_outlives_them(
    client, store, create_client_with_role, is_created_first
):
    person = create_person(client, ANNA, staff_id="S1") if is_created_first else None
    datasets = [import_courses(client, draw_course("S1", course), draw_colleagues()) for course in ("Logic", "Ethics")]
    release_id = release_dataset(client, store, datasets[0])
    person = person or create_person(client, ANNA, staff_id="S1")
    assert (find_person(client, "S1")["id"], find_person(client, "S1")["offering_count"]) == (person["id"], 2)
    assert list_readable_targets(create_client_with_role("teacher", person_id=person["id"])) == {release_id: {"S1"}}
    unlinked = create_person(client, "Zeno Unrated")
    for dataset_id in datasets:
        client.delete(f"{API}/datasets/{dataset_id}").raise_for_status()
    assert [row["id"] for row in list_people(client)] == [person["id"], unlinked["id"]]


def test_unlisted_people_are_shared_by_personal_name_but_not_by_id(client):
    for course in ("Logic", "Ethics"):
        import_courses(client, draw_course("T01", course), draw_course(ANNA, course + " II"))
    assert [(row["target"], row["datasets"]) for row in list_people(client)] == [(ANNA, 2), ("T01", 1), ("T01", 1)]


def test_new_namesake_does_not_take_over_existing_ratings(client):
    import_courses(client, draw_colleagues())
    namesake = create_person(client, BRUNO)
    create_person(client, ANNA, staff_id="S1")
    assert (namesake["target"], namesake["offering_count"]) == (f"{BRUNO} (2)", 0)
    import_courses(client, draw_colleagues(AUTUMN))
    assert find_person(client, BRUNO)["offering_count"] == 2


def test_edit_changes_only_given_fields_and_spellings_match_later_files(client, store):
    dataset_id = import_courses(client, draw_colleagues(), draw_course(ANNA, "Logic", department="Music"))
    bruno, music = find_person(client, BRUNO), find_person(client, ANNA)["departments"]
    edit_person(client, bruno, email="B@example.org", spellings=["Prof. Nobody"]).raise_for_status()
    edited = get_json(edit_person(client, bruno, staff_id=" S2 ", department_ids=[music[0]["id"]]))
    expected = {"email": "b@example.org", "spellings": ["Prof. Nobody"], "staff_id": "S2", "departments": music}
    assert edited == bruno | expected
    import_courses(client, draw_course("Prof. Nobody", "Torts", 6, AUTUMN), dataset_id=dataset_id)
    assert summarize_ratings(store, dataset_id)[BRUNO][0] == 12 + 6
    assert get_json(edit_person(client, bruno, spellings=[], staff_id=None))["spellings"] == []
    assert find_person(client, BRUNO)["departments"] == music


@pytest.mark.parametrize(
    ("fields", "status", "message"),
    [
        ({"staff_id": "s1"}, 409, "already identifies"),
        ({"staff_id": CARLA}, 409, "already identifies"),
        ({"spellings": [CARLA]}, 409, "already identifies"),
        ({"email": "nobody"}, 422, "not an e-mail address"),
        ({"staff_id": "S2", "department_ids": ["0"]}, 422, "no such department"),
        ({"spellings": ["x" * 201]}, 422, "200"),
        ({"name": "Other"}, 422, "name"),
    ],
)
def test_invalid_edit_stores_nothing(client, fields, status, message):
    import_courses(client, draw_colleagues())
    create_person(client, ANNA, staff_id="S1")
    bruno = find_person(client, BRUNO)
    assert message in get_error(edit_person(client, bruno, **fields), status)["message"]
    assert find_person(client, BRUNO) == bruno


def test_routes_report_missing_people_and_refuse_teachers_and_deans(client, create_client_with_role):
    requests = [("GET", "", None), ("PATCH", "", {})]
    requests += [("POST", f"/{action}/dry-run", body) for action, body in CHANGES.items()]
    requests += [("POST", f"/{action}", body | {"fingerprint": ""}) for action, body in CHANGES.items()]
    readers = [create_client_with_role("teacher", target=ANNA), create_client_with_role("dean", units=["Law"])]
    person_id = find_person(client, ANNA)["id"]
    for method, path, body in requests:
        get_error(client.request(method, f"{API}/people/0123456789abcdef{path}", json=body), 404)
        for reader in readers:
            get_error(reader.request(method, f"{API}/people/{person_id}{path}", json=body), 403)
    for reader in readers:
        get_error(reader.get(f"{API}/people"), 403)
        get_error(reader.post(f"{API}/people", json={"name": ANNA}), 403)
