"""Moving offerings to another person."""

from datetime import timedelta

import pytest
from sqlalchemy import update

from raterlens_backend.retention.expiry import enforce_retention
from raterlens_backend.storage.tables import Import, get_utc_now
from tests.backend.helpers import get_error, on_both_databases
from tests.backend.people.helpers import (
    ANNA,
    AUTUMN,
    BRUNO,
    DORA,
    apply_change,
    draw_colleagues,
    draw_course,
    find_copies,
    find_person,
    import_courses,
    import_team_course,
    list_comments,
    post_dry_run,
    read_report,
    select_offerings,
    summarize_ratings,
    summarize_table,
)
from tests.backend.released_terms import list_readable_targets, release_dataset
from tests.server import API, get_json

pytestmark = pytest.mark.slow


def move_courses(client, *courses, **body):
    anna = find_person(client, ANNA)
    return apply_change(client, anna, "split", offering_ids=select_offerings(anna, *courses), **body)


@on_both_databases
@pytest.mark.parametrize("first_course", ["Logic", "Ethics"])
def test_each_earlier_report_goes_to_its_only_teacher_or_to_neither(
    client, store, create_client_with_role, first_course
):
    courses = {"Logic": draw_course(ANNA, "Logic"), "Ethics": draw_course(ANNA, "Ethics", 8, AUTUMN)}
    dataset_id = import_courses(client, courses[first_course], draw_colleagues())
    single = release_dataset(client, store, dataset_id)
    import_courses(client, *(table for name, table in courses.items() if name != first_course), dataset_id=dataset_id)
    mixed = release_dataset(client, store, dataset_id)
    anna, dean = create_client_with_role("teacher", target=ANNA), create_client_with_role("dean", units=["Law"])

    preview = move_courses(client, "Ethics", name=DORA, staff_id="S4")
    is_retained = first_course == "Logic"
    assert [(row["release_id"], row["is_shared"], row["readers_after"]) for row in preview["reports"]] == [
        (mixed, True, []),
        (single, False, ["teacher1@example.org"] * is_retained),
    ]
    assert [preview[name] for name in ("sheet_count", "offering_count", "comment_count")] == [8, 1, 1]
    remaining = get_json(client.get(f"{API}/datasets/{dataset_id}/analyses"))["rows"]
    assert [row["id"] for row in remaining] == [row["id"] for row in preview["outdated_analyses"]]
    assert (len(remaining), len(preview["deleted_analyses"])) == (is_retained, 2 - is_retained)

    expected = summarize_table(courses["Logic"], courses["Ethics"].assign(teacher=DORA), draw_colleagues())
    assert summarize_ratings(store, dataset_id) == expected
    person = find_person(client, "S4")
    assert [list_comments(client, row) for row in (find_person(client, ANNA), person)] == [
        ["About Logic"],
        ["About Ethics"],
    ]
    dora = create_client_with_role("teacher", person_id=person["id"])
    assert [list_readable_targets(reader) for reader in (anna, dora)] == [{single: {ANNA}}, {}][
        :: 1 if is_retained else -1
    ]
    for reader in (anna, dora):
        get_error(read_report(reader, mixed, ANNA), 404)
    read_report(dean, mixed, ANNA).raise_for_status()
    store.migrate()  # a restart must not link the mixed report again
    later = release_dataset(client, store, dataset_id)
    assert mixed not in list_readable_targets(anna)
    assert get_json(read_report(anna, later, ANNA))["result"]["ratings"] == 10
    assert get_json(read_report(dora, later, "S4"))["result"]["ratings"] == 8


def test_merge_undoes_a_split(client, store, create_client_with_role):
    tables = draw_course(ANNA, "Logic"), draw_course(ANNA, "Ethics", 8), draw_colleagues()
    dataset_id = import_courses(client, *tables)
    release_id, anna = release_dataset(client, store, dataset_id), create_client_with_role("teacher", target=ANNA)
    move_courses(client, "Ethics", name=DORA)
    assert list_readable_targets(anna) == {}
    apply_change(client, find_person(client, ANNA), "merge", other_id=find_person(client, DORA)["id"])
    assert list_readable_targets(anna) == {release_id: {ANNA}}
    assert summarize_ratings(store, dataset_id) == summarize_table(*tables)


def test_report_with_a_corrected_course_name_counts_as_mixed(client, store):
    tables = draw_course(ANNA, "Logic"), draw_course(ANNA, "Etics", 8), draw_colleagues()
    dataset_id = import_courses(client, *tables)
    release_dataset(client, store, dataset_id)
    (file,) = get_json(client.get(f"{API}/datasets/{dataset_id}"))["files"]
    corrected = (table.replace("Etics", "Ethics") for table in tables)
    import_courses(client, *corrected, dataset_id=dataset_id, replace_import=file["id"])
    preview = move_courses(client, "Ethics", name=DORA)
    assert ([row["is_shared"] for row in preview["reports"]], len(preview["deleted_analyses"])) == ([True], 1)


def test_later_file_separates_split_namesakes_by_department(client, store):
    def draw_term(term):
        return draw_course(ANNA, "Logic", 10, term), draw_course(ANNA, "Harmony", 8, term, "Music")

    one_person = {"target_by_department": {ANNA: {"Law": ANNA, "Music": ANNA}}}
    dataset_id = import_courses(client, *draw_term("Spring 2026"), mapping=one_person)
    move_courses(client, "Harmony", name=ANNA)
    import_courses(client, *draw_term(AUTUMN), dataset_id=dataset_id)
    for target, course in ((ANNA, "Logic"), (f"{ANNA} (2)", "Harmony")):
        assert [offering["course"] for offering in find_person(client, target)["offerings"]] == [course] * 2


def test_block_of_a_team_course_moves_without_the_colleagues_block(client, store):
    dataset_id = import_team_course(client, DORA, ANNA)
    anna, before = find_person(client, ANNA), summarize_ratings(store, dataset_id)
    body = {"offering_ids": select_offerings(anna, "Logic"), "other_id": find_person(client, DORA)["id"]}
    assert "Both people teach" in get_error(post_dry_run(client, anna, "split", **body), 409)["message"]
    move_courses(client, "Logic", other_id=find_person(client, BRUNO)["id"])
    after = summarize_ratings(store, dataset_id)
    assert (after[DORA], after[BRUNO][1], ANNA in after) == (before[DORA], before[BRUNO][1] + before[ANNA][1], False)
    assert list_comments(client, find_person(client, BRUNO)) == ["About Torts", "About the second", "About the team"]
    assert list_comments(client, find_person(client, DORA)) == ["About Logic", "About the team"]


def test_person_with_two_accounts_is_not_split(client, create_client_with_role):
    import_courses(client, draw_course(ANNA, "Logic"), draw_course(ANNA, "Ethics", 8, AUTUMN), draw_colleagues())
    for _ in range(2):
        create_client_with_role("teacher", target=ANNA)
    anna = find_person(client, ANNA)
    response = post_dry_run(client, anna, "split", offering_ids=select_offerings(anna, "Ethics"), name=DORA)
    assert "Several accounts" in get_error(response, 409)["message"]


def test_invalid_split_is_refused(client):
    import_courses(client, draw_course(ANNA, "Logic"), draw_colleagues())
    anna, bruno = find_person(client, ANNA), find_person(client, BRUNO)
    own = select_offerings(anna, "Logic")
    for body, status in [
        ({"offering_ids": [], "name": DORA}, 422),
        ({"offering_ids": own}, 422),
        ({"offering_ids": own, "name": DORA, "other_id": bruno["id"]}, 422),
        ({"offering_ids": own, "other_id": anna["id"]}, 422),
        ({"offering_ids": select_offerings(bruno, "Torts"), "name": DORA}, 422),
        ({"offering_ids": own, "name": DORA, "staff_id": BRUNO}, 409),
        ({"offering_ids": own, "other_id": "0"}, 404),
    ]:
        get_error(post_dry_run(client, anna, "split", **body), status)


@pytest.mark.parametrize("is_other_erased", [False, True])
def test_new_reports_neither_isolate_a_small_course_nor_repeat_the_mixed_report(client, store, is_other_erased):
    dataset_id = import_courses(
        client, draw_course(ANNA, "Logic", 20), draw_course(ANNA, "Ethics", 3), draw_colleagues()
    )
    assert get_json(read_report(client, release_dataset(client, store, dataset_id), ANNA))["result"]["ratings"] == 23
    move_courses(client, "Ethics", name=DORA)
    if is_other_erased:
        apply_change(client, find_person(client, DORA), "erase")
        assert find_copies(store, DORA) == []
    later = release_dataset(client, store, dataset_id)
    assert get_json(read_report(client, later, ANNA))["result"] == {"withheld": "earlier_release"}
    assert get_json(read_report(client, later, BRUNO))["result"]["ratings"] == 12


def test_gate_follows_courses_to_a_person_with_another_name(client, store):
    tables = draw_course(ANNA, "Logic", 20), draw_course(ANNA, "Ethics", 9), draw_course(ANNA, "Tax", 3)
    dataset_id = import_courses(client, *tables, draw_colleagues())
    before = get_json(read_report(client, release_dataset(client, store, dataset_id), ANNA))
    assert {row["name"]: row["result"].get("ratings") for row in before["courses"]} == {
        "Logic": 20,
        "Ethics": None,
        "Tax": None,
    }
    move_courses(client, "Ethics", name=DORA)
    # The old total, minus Logic and a new report about Ethics, would be the three sheets of Tax.
    later = release_dataset(client, store, dataset_id)
    assert get_json(read_report(client, later, DORA))["result"] == {"withheld": "earlier_release"}


@pytest.mark.parametrize("has_later_sheets", [False, True])
def test_people_whose_sheets_have_expired_can_be_split_merged_and_erased(client, store, has_later_sheets):
    dataset_id = import_courses(client, draw_course(ANNA, "Logic"), draw_course(ANNA, "Ethics", 8), draw_colleagues())
    release_id = release_dataset(client, store, dataset_id)
    with store.transaction() as session:
        session.execute(update(Import).values(created_at=get_utc_now() - timedelta(days=90)))
    if has_later_sheets:
        import_courses(client, draw_course(ANNA, "Tax", 6, AUTUMN), draw_colleagues(AUTUMN), dataset_id=dataset_id)
    client.put(f"{API}/retention", json={"sheet_months": 1, "delete_overdue": True}).raise_for_status()
    enforce_retention(store)

    assert [row["is_shared"] for row in move_courses(client, "Ethics", name=DORA)["reports"]] == [True]
    assert list_comments(client, find_person(client, DORA)) == ["About Ethics"]
    apply_change(client, find_person(client, ANNA), "merge", other_id=find_person(client, DORA)["id"])
    assert len(list_comments(client, find_person(client, ANNA))) == 2 + has_later_sheets
    apply_change(client, find_person(client, ANNA), "erase")
    assert find_copies(store, ANNA, DORA, "Ethics") == []
    assert len(list_comments(client, find_person(client, BRUNO))) == 1 + has_later_sheets
    read_report(client, release_id, BRUNO).raise_for_status()


def test_erasure_removes_the_name_from_reports_that_a_split_has_moved_or_mixed(client, store, create_client_with_role):
    dataset_id = import_courses(client, draw_course(ANNA, "Ethics", 8), draw_colleagues())
    moved = release_dataset(client, store, dataset_id)
    import_courses(client, draw_course(ANNA, "Logic", 10, AUTUMN), dataset_id=dataset_id)
    mixed = release_dataset(client, store, dataset_id)
    before, _ = (get_json(read_report(client, release_id, ANNA)) for release_id in (moved, mixed))
    move_courses(client, "Ethics", name=DORA)
    apply_change(client, find_person(client, ANNA), "erase")

    assert find_copies(store, ANNA) == []
    dora = create_client_with_role("teacher", target=DORA)
    ((release_id, (label,)),) = list_readable_targets(dora).items()
    assert (release_id, label.startswith(DORA)) == (moved, True)
    assert get_json(read_report(dora, moved, label)) == before | {"name": label, "display_name": label}
    import_courses(client, draw_course(DORA, "Tax", 1), dataset_id=dataset_id)
    later = get_json(read_report(dora, release_dataset(client, store, dataset_id), DORA))
    assert later["result"].get("ratings") != 8 + 1
