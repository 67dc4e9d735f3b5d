"""Changes of people in the faculty case, between the uploads of its terms."""

import pytest

from tests.backend.batches.test_faculty import import_paths, read_exports
from tests.backend.people.helpers import apply_change, find_copies, find_person, list_people
from tests.server import API, get_json

pytestmark = pytest.mark.slow


@pytest.fixture
def directory(shared):
    return shared / "cases" / "faculty"


def count_offerings(sheets, last_name):
    is_teacher = (sheets["Nachname"] == last_name) | sheets["Sekundärdozenten"].str.endswith(last_name, na=False)
    return len(sheets[is_teacher].drop_duplicates(["Periode", "Kennung"]))


def test_later_term_follows_a_rename_and_a_merge(client, directory):
    import_paths(client, [directory / "staff.csv", *directory.glob("term[12]*")])
    apply_change(client, find_person(client, "P1001"), "rename", name="Anna Sommer")
    created = get_json(client.post(f"{API}/people", json={"name": "Jonas Zwickelbach", "staff_id": "X1"}))
    apply_change(client, created, "merge", other_id=find_person(client, "P1004")["id"], discard_staff_id=True)

    assert import_paths(client, [directory / "staff.csv", *directory.glob("term3*")]) == []
    sheets, people = read_exports(directory), {row["name"]: row for row in list_people(client)}
    assert len(list_people(client)) == 30
    assert people["Anna Sommer"]["offering_count"] == sum(
        count_offerings(sheets, name) for name in ("Becker", "Sommer")
    )
    assert people["Jonas Zwickelbach"]["offering_count"] == count_offerings(sheets, "Weber")


def test_erasure_of_a_team_teacher_leaves_no_copy(client, store, directory):
    import_paths(client, sorted(directory.iterdir()))
    last_name = read_exports(directory)["Sekundärdozenten"].dropna().iloc[0].split()[-1]
    (person,) = list_people(client, last_name)
    colleagues = [row for row in list_people(client) if row != person]
    texts = (last_name, person["staff_id"], person["email"])
    assert all(find_copies(store, text) for text in texts)
    apply_change(client, person, "erase")
    assert find_copies(store, *texts) == []
    assert list_people(client) == colleagues
