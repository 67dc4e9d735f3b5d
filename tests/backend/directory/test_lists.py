"""Staff lists and course lists add to the directory and update it."""

import pytest
from sqlalchemy import select

from raterlens_backend.directory.staff_lists import load_staff
from raterlens_backend.storage.record_tables import Person
from tests.backend.batches.helpers import build_files, import_files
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
    list_rows,
    store_lists,
    summarize_offerings,
)
from tests.backend.helpers import on_both_databases
from tests.backend.released_terms import list_readable_targets, release_dataset
from tests.server import API

STAFF = [
    {"name": ADA, "staff_id": "S1", "email": "ada@example.org", "departments": ["Law"]},
    {"name": BRUNO, "email": "bruno@example.org"},
    {"name": "Kim Lund", "departments": ["Law"]},
    {"name": "Kim Lund", "departments": ["Art"]},
    {"name": "Noor Haddad", "staff_id": "S2", "email": "office@example.org"},
    {"name": "Noor Haddad", "staff_id": "S3", "email": "office@example.org"},
]


def summarize_staff(store) -> list[tuple]:
    with store.transaction() as session:
        entries = load_staff(session)
    return sorted((entry.name, entry.staff_id or "", entry.email or "", entry.departments) for entry in entries)


def get_person_ids(store) -> set[str]:
    with store.transaction() as session:
        return set(session.scalars(select(Person.id)))


def get_parent_names(client) -> dict[str, str]:
    return {row["name"]: row["parent"]["name"] for row in list_rows(client, "departments") if row["parent"]}


@on_both_databases
def test_repeated_staff_list_updates_and_neither_doubles_nor_deletes(store):
    store_lists(store, STAFF)
    person_ids, original = get_person_ids(store), summarize_staff(store)
    store_lists(store, STAFF[::-1])
    assert summarize_staff(store) == original
    assert len(original) == len(person_ids) == len(STAFF)

    store_lists(
        store, [{"name": "Ada Sommer", "staff_id": "s1", "departments": ["Art"]}, STAFF[1] | {"staff_id": "S4"}]
    )
    assert get_person_ids(store) == person_ids
    changed = [("Ada Sommer", "S1", "ada@example.org", ["Art"]), (BRUNO, "S4", "bruno@example.org", [])]
    assert summarize_staff(store) == changed + original[2:]
    with store.transaction() as session:
        assert load_staff(session)[0].spellings == [ADA]


def test_staff_list_does_not_undo_an_edit(client, store):
    store_lists(store, STAFF[:1])
    (person_id,) = get_person_ids(store)
    url, rename = f"{API}/people/{person_id}/rename", {"name": "Ada Sommer"}
    fingerprint = client.post(f"{url}/dry-run", json=rename).json()["fingerprint"]
    client.post(url, json=rename | {"fingerprint": fingerprint}).raise_for_status()
    client.patch(f"{API}/people/{person_id}", json={"staff_id": "X1"}).raise_for_status()
    store_lists(store, [STAFF[0] | {"email": "new@example.org"}])
    assert summarize_staff(store) == [("Ada Sommer", "X1", "new@example.org", ["Law"])]


def test_staff_list_adopts_the_people_of_imports_and_accounts(client, store, create_client_with_role):
    teacher = create_client_with_role("teacher", target="S7")
    dataset_id = import_sheets(client, build_sheets())
    person_ids = get_person_ids(store)
    staff = [{"name": "Ada Sommer", "staff_id": "S1", "label": ADA}, {"name": "Gil Newcomer", "staff_id": "S7"}]
    store_lists(store, staff, dataset_id=dataset_id)
    assert get_person_ids(store) == person_ids
    assert summarize_offerings(client)[0] == ("C1", ["Ada Sommer"], 6)
    assert teacher.get(f"{API}/me").json()["person_name"] == "Gil Newcomer"


def test_staff_list_sets_faculties_unless_that_changes_access_or_forms_a_cycle(client, store, create_client_with_role):
    release_dataset(client, store, import_sheets(client, build_sheets()))
    dean = create_client_with_role("dean", units=["Society"])
    faculties = {"Law": "Society", "Art": "Culture", "Culture": "Art"}
    staff = [{"name": ADA, "staff_id": "S1", "departments": list(faculties), "faculties": faculties}]
    store_lists(store, staff)
    assert get_parent_names(client) == {"Art": "Culture"}
    assert list_rows(client, "departments")[0]["proposed_faculty"] == "Society"
    assert list_readable_targets(dean) == {}

    for name in ("Law", "Art"):
        client.patch(find_url(client, "departments", name), json={"parent_id": None}).raise_for_status()
    store_lists(store, staff)
    assert get_parent_names(client) == {"Culture": "Art"}
    assert not any(row["proposed_faculty"] for row in list_rows(client, "departments"))


@on_both_databases
@pytest.mark.parametrize("is_list_first", [True, False])
def test_course_list_joins_its_sheets_whichever_comes_first(client, store, is_list_first):
    courses = [
        {"code": "C1", "term": SPRING, "title": "Contracts", "enrolment": 40, "teachers": [ADA, "Dora Guest"]},
        {"code": "C2", "term": SPRING, "title": "Tutorial", "enrolment": 90, "teachers": [BRUNO, CARLA, "Emil Third"]},
        {"code": "C9", "term": "spring 2026", "title": "Reading group", "teachers": [ADA]},
    ]
    if is_list_first:
        store_lists(store, courses=courses)
        listed_id = find_id(client, "offerings", "C1")
    import_sheets(client, build_sheets(courses=[("C1", ADA, "Law"), ("C2", BRUNO, "Law"), ("C2", CARLA, "Law")]))
    for _repetition in range(0 if is_list_first else 2):
        store_lists(store, courses=courses)

    assert summarize_offerings(client, "title", "course_type", "enrolment") == [
        ("C1", [ADA, "Dora Guest"], 6, "Contracts", "Lecture", 40),
        ("C2", [BRUNO], 7, "Tutorial", "Lecture", 20),
        ("C2", [CARLA], 8, "Tutorial", "Lecture", 20),
        ("C2", ["Emil Third"], 0, "Tutorial", None, None),
        ("C9", [ADA], 0, "Reading group", None, None),
    ]
    joined = list_rows(client, "offerings")[0]
    assert [teacher["has_ratings"] for teacher in joined["teachers"]] == [True, False]
    assert not is_list_first or joined["id"] == listed_id
    assert (len(list_rows(client, "terms")), len(get_person_ids(store))) == (1, 5)
    assert "No sheets" in client.get("/offerings").text


def test_repeated_course_list_updates_and_keeps_edits(client, store):
    store_lists(store, STAFF, [{"code": code, "term": SPRING, "title": "Old", "teachers": ["S1"]} for code in "AB"])
    client.patch(find_url(client, "offerings", "A"), json={"title": "Edited"}).raise_for_status()
    changed = {"code": "A", "term": SPRING, "title": "New", "enrolment": 9, "teachers": ["bruno@example.org"]}
    store_lists(store, courses=[changed])
    expected = [("A", [BRUNO], 0, "Edited", 9), ("B", [ADA], 0, "Old", None)]
    assert summarize_offerings(client, "title", "enrolment") == expected


def test_course_list_distinguishes_namesakes_only_by_department(client, store):
    courses = [{"code": "A", "department": "Art"}, {"code": "B"}]
    store_lists(store, STAFF, [course | {"term": SPRING, "teachers": ["Kim Lund"]} for course in courses])
    assert summarize_offerings(client) == [("A", ["Kim Lund"], 0), ("B", [], 0)]
    assert len(get_person_ids(store)) == len(STAFF)


def test_course_list_without_terms_describes_the_course_in_every_term(client, store):
    store_lists(store, courses=[{"code": "C1", "title": "Contracts", "enrolment": 99}])
    import_terms(client, SPRING, AUTUMN)
    store_lists(store, courses=[{"code": "C1", "title": "Torts"}, {"code": "C1", "term": AUTUMN, "title": "Special"}])
    rows = list_rows(client, "offerings", search="C1")
    assert [(row["title"], row["enrolment"]) for row in rows] == [("Special", 20), ("Torts", 20), ("Torts", 99)]


@pytest.mark.slow
@pytest.mark.parametrize("is_list_first", [True, False])
def test_lists_and_exports_of_separate_batches_describe_the_same_people_and_offerings(client, store, is_list_first):
    lists = {
        "staff.csv": f"staff id,name,department,faculty\nS1,{ADA},Law,Society\nS9,Zeno Unrated,Law,Society\n".encode(),
        "courses.csv": f"code,title,term,teachers\nC1,Contracts,{SPRING},{ADA}\nC9,Torts,{SPRING},S9\n".encode(),
    }
    for files in [lists] * is_list_first + [build_files(SPRING), lists]:
        import_files(client, files)
    assert summarize_offerings(client, "title") == [
        ("C1", [ADA], 8, "Contracts"),
        ("C2", [BRUNO], 8, None),
        ("C3", ["Carla Oyelaran"], 8, None),
        ("C9", ["Zeno Unrated"], 0, "Torts"),
    ]
    assert len(get_person_ids(store)) == 4
    assert get_parent_names(client) == {"Law": "Society"}
