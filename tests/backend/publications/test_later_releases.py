"""Readers of a release are notified when a later release may supersede it."""

from tests.backend.publications.test_corrections import (
    AUTUMN,
    FIRST_TEACHER,
    TEACHERS,
    draw_term,
    import_table,
    release_dataset,
)
from tests.server import API, get_json

NOTICE = "There is a later release"


def has_later_release_notice(client, release_id):
    target, department = (
        NOTICE in client.get(f"/reports/{release_id}/{page}").raise_for_status().text
        for page in (f"target?target={FIRST_TEACHER}", "department?department=Law")
    )
    assert target == department
    return target


def test_superseded_release_shows_notice_until_successor_is_withdrawn(client, store):
    dataset_id = import_table(client, draw_term())
    first = release_dataset(client, store, dataset_id)
    assert not has_later_release_notice(client, first)
    import_table(client, draw_term(seed=2), dataset_id=dataset_id, recurring="replace")
    second = release_dataset(client, store, dataset_id)
    assert (has_later_release_notice(client, first), has_later_release_notice(client, second)) == (True, False)
    assert client.get("/reports").text.count(NOTICE) == 1
    client.post(f"{API}/releases/{second}/withdraw").raise_for_status()
    assert not has_later_release_notice(client, first)


def test_release_of_other_terms_or_dataset_causes_no_notice(client, store):
    dataset_id = import_table(client, draw_term())
    first = release_dataset(client, store, dataset_id)
    (spring_file,) = get_json(client.get(f"{API}/datasets/{dataset_id}"))["files"]
    import_table(client, draw_term(AUTUMN, 2), dataset_id=dataset_id, replace_import=spring_file["id"])
    release_dataset(client, store, dataset_id)
    other_teachers = [f"Other{name}" for name in TEACHERS]
    release_dataset(client, store, import_table(client, draw_term(seed=3, teachers=other_teachers)))
    assert not has_later_release_notice(client, first)
