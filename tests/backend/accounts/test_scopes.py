"""Accounts point to a person and to departments, and access follows those records."""

import re

import pytest

from raterlens_backend.publications.recipients import describe_recipients
from tests.accounts import add_account, create_api_client
from tests.backend.batches.helpers import import_files
from tests.backend.helpers import get_error, on_both_databases
from tests.backend.people.helpers import apply_change
from tests.backend.released_terms import (
    draw_survey,
    import_table,
    list_readable_targets,
    release_dataset,
    release_survey,
)
from tests.server import API, get_json
from tests.stub_analysis import install_unfitted_analysis

DEPARTMENTS = {"T1": "Law", "T2": "Law", "T3": "Music", "T4": "Physics"}
STAFF_CSV = (
    "staff_id,first_name,last_name,department,email\nP1,Anna,Becker,Law,anna@example.org\n"
    "P2,Thomas,Müller,Law,tm1@example.org\nP3,Thomas,Müller,Music,tm2@example.org\nP4,Sara,Yilmaz,Music,\n"
)


def find_record_id(client, collection: str, search: str) -> str:
    (row,) = get_json(client.get(f"{API}/{collection}", params={"search": search}))["rows"]
    return row["id"]


def upload_staff_list(client) -> None:
    import_files(client, {"staff.csv": STAFF_CSV.encode()})


def post_invitation(client, email: str = "new@example.org", role: str = "teacher", **fields):
    return client.post(f"{API}/accounts", json={"email": email, "role": role} | fields)


@on_both_databases
@pytest.mark.parametrize("is_account_first", [True, False])
def test_target_and_units_hold_in_every_data_set(client, store, create_client_with_role, is_account_first):
    def create_readers():
        return create_client_with_role("teacher", target="T1"), create_client_with_role("dean", units=["Music"])

    readers = create_readers() if is_account_first else None
    release_ids = [release_survey(client, store, DEPARTMENTS, term=f"Spring 202{i}", seed=i) for i in range(2)]
    teacher, dean = readers or create_readers()
    release_ids.append(release_survey(client, store, DEPARTMENTS, term="Spring 2029", seed=9))
    assert list_readable_targets(teacher) == {release_id: {"T1"} for release_id in release_ids}
    assert list_readable_targets(dean) == {release_id: {"T3"} for release_id in release_ids}
    assert get_json(teacher.get(f"{API}/me"))["person_id"] == find_record_id(client, "people", "T1")


def test_chosen_person_excludes_an_equal_id_of_another_data_set(client, store, create_client_with_role):
    release_id = release_survey(client, store, DEPARTMENTS)
    teacher = create_client_with_role("teacher", person_id=find_record_id(client, "people", "T1"))
    release_survey(client, store, DEPARTMENTS, term="Spring 2029", seed=9)
    assert "several people" in get_error(post_invitation(client, target="T1"), 422)["message"]
    assert list_readable_targets(teacher) == {release_id: {"T1"}}


def test_teacher_who_is_dean_gets_both_parts(client, store, create_client_with_role):
    release_id = release_survey(client, store, DEPARTMENTS)
    reader = create_client_with_role("dean", target="T3", units=["Law"])
    assert list_readable_targets(reader) == {release_id: {"T1", "T2", "T3"}}
    view = get_json(reader.get(f"{API}/reports/{release_id}"))
    assert (view["own_targets"], view["departments"]) == (["T3"], ["Law"])
    links = re.findall(rf'class="button" href="/reports/{release_id}/(.*?)"', reader.get("/reports").text)
    assert links == ["target?target=T3", "department?department=Law"]
    for query in ("?department=Music", ""):
        get_error(reader.get(f"{API}/reports/{release_id}/department{query}"), 404)


@on_both_databases
def test_dean_of_a_faculty_reads_its_departments_also_after_a_rename(client, store, create_client_with_role):
    release_id = release_survey(client, store, DEPARTMENTS)
    faculty_dean, law_dean = (create_client_with_role("dean", units=[name]) for name in ("Humanities", "Law"))
    faculty_id = find_record_id(client, "departments", "Humanities")
    for name, new_name in (("Law", "Legal Studies"), ("Music", "Music")):
        url = f"{API}/departments/{find_record_id(client, 'departments', name)}"
        get_json(client.patch(url, json={"name": new_name, "parent_id": faculty_id, "confirm_access": True}))
    assert list_readable_targets(faculty_dean) == {release_id: {"T1", "T2", "T3"}}
    assert list_readable_targets(law_dean) == {release_id: {"T1", "T2"}}
    assert get_json(law_dean.get(f"{API}/me"))["units"] == ["Legal Studies"]
    get_error(faculty_dean.get(f"{API}/reports/{release_id}/department"), 404)


@pytest.mark.slow
@on_both_databases
def test_access_follows_the_person_through_rename_merge_split_and_erasure(client, store, create_client_with_role):
    dataset_id = import_table(client, draw_survey(DEPARTMENTS))
    first, outdated = release_dataset(client, store, dataset_id), install_unfitted_analysis(store, dataset_id)
    teacher, other = (create_client_with_role("teacher", target=label) for label in ("T1", "T3"))
    person, duplicate_id = {"id": find_record_id(client, "people", "T1")}, find_record_id(client, "people", "T2")

    apply_change(client, person, "rename", name="Kim Lee")
    assert list_readable_targets(teacher) == {first: {"T1"}}
    apply_change(client, person, "merge", other_id=duplicate_id)
    second = get_json(client.post(f"{API}/analyses/{outdated.id}/releases", json={}))["id"]
    third = release_dataset(client, store, dataset_id)
    assert list_readable_targets(teacher) == {first: {"T1", "T2"}, second: {"T1", "T2"}, third: {"T1"}}
    assert teacher.get("/reports").text.count("Read your report") == 5

    offerings = get_json(client.get(f"{API}/offerings"))["rows"]
    (offering_id,) = [row["id"] for row in offerings if row["course"] == "Course of T2"]
    apply_change(client, person, "split", offering_ids=[offering_id], name="Jo Smith")
    new_id = find_record_id(client, "people", "Jo Smith")
    # The third release's report combines both people, so neither reads it.
    assert list_readable_targets(teacher) == {first: {"T1"}, second: {"T1"}}
    assert list_readable_targets(create_client_with_role("teacher", person_id=new_id)) == {
        first: {"T2"},
        second: {"T2"},
    }

    apply_change(client, person, "erase")
    assert list_readable_targets(teacher) == {}
    assert "nobody" in teacher.get("/me").text
    assert list_readable_targets(other) == {release_id: {"T3"} for release_id in (first, second, third)}


def test_account_that_was_read_can_be_written_with_one_field_changed(client, store):
    import_table(client, draw_survey(DEPARTMENTS))
    account = get_json(post_invitation(client, role="dean", target="T1", units=["Law"]))["account"]
    ids = {"person_id": find_record_id(client, "people", "T3")}
    ids["department_ids"] = [find_record_id(client, "departments", "Physics")]
    for change, expected in [
        ({"name": "Kim"}, ("T1", ["Law"])),
        ({"target": "T2", "units": ["Music"]}, ("T2", ["Music"])),
        (ids, ("T3", ["Physics"])),
        ({"target": None}, (None, ["Physics"])),
        ({"target": "T4"}, ("T4", ["Physics"])),
        ({"person_id": None}, (None, ["Physics"])),
        ({"role": "analyst", "target": "T1"}, (None, [])),
    ]:
        account = get_json(client.put(f"{API}/accounts/{account['id']}", json=account | change))
        assert (account["target"], account["units"]) == expected, change


def test_unknown_or_contradictory_records_are_rejected(client):
    import_table(client, draw_survey(DEPARTMENTS))
    for fields in [
        {"person_id": "0" * 16},
        {"person_id": find_record_id(client, "people", "T1"), "target": "T2"},
        {"role": "dean", "target": "T9", "department_ids": ["0" * 16]},
    ]:
        get_error(post_invitation(client, **fields), 422)
    assert [get_json(client.get(f"{API}/{path}"))["total"] for path in ("accounts", "people")] == [1, len(DEPARTMENTS)]


def test_removing_an_account_removes_the_records_that_only_it_named(client):
    account = get_json(post_invitation(client, role="dean", target="T9", units=["Astrology"]))["account"]
    assert [get_json(client.get(f"{API}/{path}"))["total"] for path in ("people", "departments")] == [1, 1]
    client.delete(f"{API}/accounts/{account['id']}").raise_for_status()
    assert [get_json(client.get(f"{API}/{path}"))["total"] for path in ("people", "departments")] == [0, 0]


def test_invitation_file_makes_a_dean_a_teacher_only_if_it_says_so(client):
    for content, expected_targets in [
        ("email,name,role,departments\na@x.org,Kim Lee,dean,Law\n", [None]),
        ("email,role,teacher,departments\nb@x.org,,T1,Art\nb@x.org,dean,,Law\nc@x.org,dean,T2,Law\n", ["T1", "T2"]),
    ]:
        invited = get_json(client.post(f"{API}/invitations", files={"file": content.encode()}))["invited"]
        accounts = [(row["account"]["role"], row["account"]["target"], row["account"]["units"]) for row in invited]
        assert accounts == [("dean", target, ["Law"]) for target in expected_targets]


@pytest.mark.parametrize("target", ["P1", "Anna Becker", "Becker, Anna"])
def test_account_that_predates_the_staff_list_reads_the_listed_person(client, store, target):
    teacher = create_api_client(client.app, add_account(store, "anna@example.org", "teacher", target))
    upload_staff_list(client)
    release_id = release_survey(client, store, {"P1": "Law", "P2": "Law", "P3": "Music"})
    assert list_readable_targets(teacher) == {release_id: {"P1"}}
    assert get_json(client.get(f"{API}/people"))["total"] == 4


def test_namesake_is_chosen_by_id_or_address_and_never_guessed(client):
    upload_staff_list(client)
    assert "several people" in get_error(post_invitation(client, target="Thomas Müller"), 422)["message"]
    assert get_json(post_invitation(client, "tm2@example.org", target="Thomas Müller"))["account"]["target"] == "P3"
    form = {"email": "new@example.org", "role": "teacher", "target": "Thomas Müller"}
    page = client.post("/accounts", data=form)
    person_ids = re.findall(r'name="person_id" value="(\w+)"', page.text)
    assert (page.status_code, len(person_ids)) == (422, 2)
    client.post("/accounts", data=form | {"person_id": person_ids[0], "searched": form["target"]}).raise_for_status()
    assert get_json(client.get(f"{API}/accounts?search=new@"))["rows"][0]["target"] == "P2"


def test_namesakes_without_an_account_are_listed_with_their_ids(client, store):
    upload_staff_list(client)
    departments = {"P2": "Law", "P3": "Music"}
    release_survey(client, store, departments)
    [dataset] = get_json(client.get(f"{API}/datasets"))["rows"]
    recipients = describe_recipients(store, dataset["id"], departments, is_mail_enabled=False)
    assert [teacher.name for teacher in recipients.unreachable] == ["Thomas Müller (P2)", "Thomas Müller (P3)"]


def test_account_form_adds_typed_departments_to_the_checked_ones(client):
    account = get_json(post_invitation(client, role="dean", target="T1", units=["Law"]))["account"]
    form = {"role": "dean", "department_ids": account["department_ids"], "units": "Music", "person_id": ""}
    client.post(f"/accounts/{account['id']}", data=form).raise_for_status()
    account = get_json(client.get(f"{API}/accounts/{account['id']}"))
    assert (account["target"], account["units"]) == (None, ["Law", "Music"])


@on_both_databases
def test_listed_people_with_an_address_of_their_own_are_invited_once(client):
    def invite_directory(**query) -> list[tuple[str, str]]:
        invited = get_json(client.post(f"{API}/invitations/directory", params=query))["invited"]
        return [(row["account"]["email"], row["account"]["target"]) for row in invited if row["link"]]

    upload_staff_list(client)
    get_json(post_invitation(client, "private@example.org", target="P2"))
    expected = [("anna@example.org", "P1"), ("tm2@example.org", "P3")]
    assert "2 listed people" in client.get("/invitations").text
    assert [invite_directory(), invite_directory(), invite_directory(renew=True)] == [expected, [], expected]
    assert get_json(client.get(f"{API}/audit-log?action=invitation"))["total"] == 5
