"""Ids, addresses and names that recur for another person give nobody a colleague's sheets or reports."""

import pandas as pd
import pytest

from tests.backend.batches.helpers import import_files
from tests.backend.people.helpers import (
    ANNA,
    AUTUMN,
    BRUNO,
    CARLA,
    DORA,
    apply_change,
    draw_colleagues,
    draw_course,
    find_person,
    import_courses,
    list_people,
    select_offerings,
    summarize_ratings,
)
from tests.backend.released_terms import list_readable_targets, release_dataset
from tests.server import API, get_json
from tests.surveys import to_csv_bytes

pytestmark = pytest.mark.slow


def import_term(client, staff_list, *tables):
    """Import the CSV text `staff_list`, unless it is empty, and `tables`, and return the data set's id."""
    files = {"staff.csv": staff_list.encode()} if staff_list else {}
    files |= {"sheets.csv": to_csv_bytes(pd.concat(tables))} if tables else {}
    return import_files(client, files)["dataset_id"]


def find_id_by_email(client, email):
    return next(person["id"] for person in list_people(client) if person["email"] == email)


@pytest.mark.parametrize("is_list_first", [False, True])
def test_staff_id_does_not_match_a_target_with_another_name(client, store, create_client_with_role, is_list_first):
    staff_list = "staff id,name,email\n17,Zeno Unrated,zeno@example.org\n"
    if is_list_first:
        import_term(client, staff_list)
    table = pd.concat([draw_course(ANNA, "Logic"), draw_colleagues()])
    table["id"] = table.teacher.map({ANNA: "17", BRUNO: "18", CARLA: "19"})
    release_dataset(client, store, import_courses(client, table, mapping={"target": "id", "target_name": "teacher"}))
    if not is_list_first:
        import_term(client, staff_list)
    zeno = create_client_with_role("teacher", person_id=find_id_by_email(client, "zeno@example.org"))
    assert list_readable_targets(zeno) == {}
    assert ANNA in [person["name"] for person in list_people(client)]


def test_reused_email_address_does_not_merge_two_people(client, store):
    staff_list = "name,email,department\n{},office@example.org,Law\n"
    import_term(client, staff_list.format(ANNA), draw_course(ANNA, "Logic"), draw_colleagues())
    dataset_id = import_term(client, staff_list.format(DORA), draw_course(DORA, "Tax", 9, AUTUMN))
    summary = summarize_ratings(store, dataset_id)
    assert (summary[ANNA][0], summary[DORA][0], len(list_people(client))) == (10, 9, 4)


@pytest.mark.parametrize(
    ("first", "second"), [("a1@example.org,Law", "a2@example.org,Law"), (",Law", "a2@example.org,Music")]
)
def test_namesake_in_a_later_list_is_another_person(client, store, create_client_with_role, first, second):
    prefix = f"name,email,department\n{ANNA},"
    dataset_id = import_term(client, prefix + first, draw_course(ANNA, "Logic"), draw_colleagues())
    release_dataset(client, store, dataset_id, "Teaching quality")
    import_term(client, prefix + second)
    namesake = create_client_with_role("teacher", person_id=find_id_by_email(client, "a2@example.org"))
    assert list_readable_targets(namesake) == {}


@pytest.mark.parametrize("is_batch", [True, False])
def test_later_file_follows_a_split_that_undid_a_merge(client, store, is_batch):
    dataset_id = import_term(client, "", draw_course(ANNA, "Logic"), draw_course(DORA, "Ethics", 8), draw_colleagues())
    apply_change(client, find_person(client, ANNA), "merge", other_id=find_person(client, DORA)["id"])
    anna = find_person(client, ANNA)
    apply_change(client, anna, "split", offering_ids=select_offerings(anna, "Ethics"), name=DORA)
    tables = draw_course(DORA, "Tax", 7, AUTUMN), draw_colleagues(AUTUMN)
    if is_batch:
        import_term(client, "", *tables)
    else:
        import_courses(client, *tables, dataset_id=dataset_id)
    assert summarize_ratings(store, dataset_id)[ANNA][0] == 10
    assert len(list_people(client)) == 4


def test_account_keeps_its_person_when_a_file_is_removed_and_imported_again(client, store, create_client_with_role):
    dataset_id, table = import_courses(client, draw_colleagues()), draw_course("T7", "Logic", term=AUTUMN)
    import_courses(client, table, dataset_id=dataset_id)
    teacher = create_client_with_role("teacher", person_id=find_person(client, "T7")["id"])
    file = get_json(client.get(f"{API}/datasets/{dataset_id}"))["files"][-1]
    client.delete(f"{API}/datasets/{dataset_id}/imports/{file['id']}").raise_for_status()
    import_courses(client, table, dataset_id=dataset_id)
    release_id = release_dataset(client, store, dataset_id)
    assert list_readable_targets(teacher) == {release_id: {"T7"}}
