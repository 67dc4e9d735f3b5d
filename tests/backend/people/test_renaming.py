"""Renaming, and the checks that all changes of people share."""

import pytest

from raterlens_backend.directory.person_search import search_people
from raterlens_backend.imports import revisions
from raterlens_backend.people import renaming
from raterlens_backend.people.changes import OutdatedPreviewError, commit_plan
from tests.accounts import dump_database
from tests.backend.helpers import get_error, on_both_databases
from tests.backend.people.helpers import (
    ANNA,
    AUTUMN,
    BRUNO,
    DORA,
    apply_change,
    draw_colleagues,
    draw_course,
    dump_state,
    find_person,
    import_courses,
    post_change,
    post_dry_run,
    read_report,
    select_offerings,
    summarize_ratings,
)
from tests.backend.released_terms import list_readable_targets, release_dataset
from tests.server import API, get_json

pytestmark = pytest.mark.slow

ACTIONS = ["rename", "merge", "split", "erase"]


def import_two_datasets(client):
    return [
        import_courses(client, draw_course(ANNA, f"Logic {n}"), draw_course(ANNA, f"Ethics {n}"), draw_colleagues(term))
        for n, term in enumerate(("Spring 2026", AUTUMN))
    ]


def build_body(client, action):
    offering_ids = select_offerings(find_person(client, ANNA), "Logic 0", "Logic 1")
    return {
        "rename": {"name": DORA},
        "merge": {"other_id": find_person(client, BRUNO)["id"]},
        "split": {"name": DORA, "offering_ids": offering_ids},
        "erase": {},
    }[action]


@on_both_databases
def test_rename_keeps_access_and_later_files_match_both_names(client, store, create_client_with_role):
    dataset_id = import_courses(client, draw_course(ANNA, "Logic"), draw_colleagues())
    first, teacher = release_dataset(client, store, dataset_id), create_client_with_role("teacher", target=ANNA)
    preview = apply_change(client, find_person(client, ANNA), "rename", name=DORA)
    assert (preview["sheet_count"], len(preview["outdated_analyses"])) == (10, 1)
    assert [report["readers_after"] for report in preview["reports"]] == [["teacher1@example.org"]]
    assert (find_person(client, ANNA)["name"], find_person(client, ANNA)["spellings"]) == (DORA, [ANNA])
    assert [person.name for person in search_people(store, ANNA.split()[0], None).people] == [DORA]

    for name, course in ((DORA, "Ethics"), (ANNA, "Rhetoric")):
        import_courses(client, draw_course(name, course, 6, AUTUMN), dataset_id=dataset_id)
    assert summarize_ratings(store, dataset_id)[DORA][0] == 10 + 6 + 6
    second = release_dataset(client, store, dataset_id)
    third = release_dataset(client, store, import_courses(client, draw_course(DORA, "Music"), draw_colleagues()))
    assert list_readable_targets(teacher) == {first: {ANNA}, second: {ANNA}, third: {DORA}}
    assert [get_json(read_report(teacher, key, ANNA))["display_name"] for key in (first, second)] == [ANNA, DORA]


@pytest.mark.parametrize("name", ["", " ", ANNA, "x" * 201, "a\0b"])
def test_invalid_name_is_refused(client, name):
    import_courses(client, draw_course(ANNA, "Logic"))
    get_error(post_dry_run(client, find_person(client, ANNA), "rename", name=name), 422)


@pytest.mark.parametrize("action", ACTIONS)
@pytest.mark.parametrize("event", ["import", "release", "account"])
def test_outdated_preview_is_refused(client, store, create_client_with_role, action, event):
    dataset_id = import_two_datasets(client)[0]
    person, body = find_person(client, ANNA), build_body(client, action)
    preview = get_json(post_dry_run(client, person, action, **body))
    if event == "import":
        import_courses(client, draw_course(BRUNO, "Tax", 6, AUTUMN), dataset_id=dataset_id)
    elif event == "release":
        release_dataset(client, store, dataset_id)
    else:
        create_client_with_role("teacher", target=ANNA)
    before = dump_state(store)
    assert "since the preview" in get_error(post_change(client, person, action, preview, **body), 409)["message"]
    assert dump_state(store) == before


def test_fingerprint_is_bound_to_the_request_and_checked_again_under_the_lock(client, store, create_client_with_role):
    import_two_datasets(client)
    person = find_person(client, ANNA)
    plan = renaming.plan_rename(store, person["id"], renaming.RenameRequest(name=DORA))
    get_error(post_change(client, person, "rename", plan.preview.model_dump(), name="Another Name"), 409)
    create_client_with_role("teacher", target=ANNA)
    with pytest.raises(OutdatedPreviewError), commit_plan(store, plan, plan.preview.fingerprint):
        pass


@on_both_databases
@pytest.mark.parametrize("action", ACTIONS)
def test_failure_in_the_second_dataset_changes_nothing(client, store, monkeypatch, action):
    for dataset_id in import_two_datasets(client):
        read_report(client, release_dataset(client, store, dataset_id), ANNA).raise_for_status()
    person, body = find_person(client, ANNA), build_body(client, action)
    preview, before = get_json(post_dry_run(client, person, action, **body)), dump_state(store)
    update_records, calls = revisions.update_records, []

    def fail_second_update(*arguments, **options):
        calls.append(update_records(*arguments, **options))
        if len(calls) == 2:
            raise OSError("injected failure")

    monkeypatch.setattr(revisions, "update_records", fail_second_update)
    with pytest.raises(OSError, match="injected failure"):
        post_change(client, person, action, preview, **body)
    assert dump_state(store) == before
    assert len(list(store.directory.uploads.iterdir())) == len(get_json(client.get(f"{API}/uploads"))["rows"]) == 2


@pytest.mark.parametrize("action", ACTIONS)
def test_audit_entry_has_ids_only_and_a_preview_has_none(client, store, action):
    import_two_datasets(client)
    person, body = find_person(client, ANNA), build_body(client, action)
    entry_count = get_json(client.get(f"{API}/audit-log"))["total"]
    apply_change(client, person, action, **body)
    log = get_json(client.get(f"{API}/audit-log"))
    assert log["total"] == entry_count + 1
    assert (log["rows"][0]["action"], log["rows"][0]["objects"]["person"]) == (
        action.replace("erase", "erasure"),
        person["id"],
    )
    assert not any(name in dump_database(store, "audit_entries") for name in (ANNA, BRUNO, DORA))
    assert person["id"] in client.get("/audit-log").raise_for_status().text
