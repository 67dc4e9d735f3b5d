"""Merging two people."""

import pandas as pd
import pytest

from tests.backend.helpers import get_error, on_both_databases
from tests.backend.people.helpers import (
    ANNA,
    AUTUMN,
    BRUNO,
    DORA,
    apply_change,
    draw_colleagues,
    draw_course,
    find_person,
    import_courses,
    import_team_course,
    list_comments,
    list_people,
    post_dry_run,
    read_report,
    summarize_ratings,
    summarize_table,
)
from tests.backend.released_terms import list_readable_targets, release_dataset
from tests.server import API, get_json
from tests.stub_analysis import install_unfitted_analysis


def merge_dora_into_anna(client, **body):
    return apply_change(client, find_person(client, ANNA), "merge", other_id=find_person(client, DORA)["id"], **body)


@on_both_databases
def test_merge_pools_ratings_and_moves_accounts_comments_and_reports(client, store, create_client_with_role):
    first = pd.concat([draw_course(ANNA, "Logic"), draw_course(DORA, "Ethics", 8), draw_colleagues()])
    second = pd.concat([draw_course(DORA, "Rhetoric", 7, AUTUMN), draw_colleagues(AUTUMN)])
    datasets = [import_courses(client, table) for table in (first, second)]
    releases = [release_dataset(client, store, dataset_id) for dataset_id in datasets]
    anna, dora, bruno = (create_client_with_role("teacher", target=name) for name in (ANNA, DORA, BRUNO))
    read_report(dora, releases[0], DORA).raise_for_status()
    dora_id = find_person(client, DORA)["id"]

    preview = merge_dora_into_anna(client)
    assert [preview[name] for name in ("sheet_count", "offering_count", "comment_count")] == [8 + 7, 2, 2]
    assert {tuple(report["readers_after"]) for report in preview["reports"]} == {
        ("teacher1@example.org", "teacher2@example.org")
    }
    for dataset_id, table in zip(datasets, (first, second), strict=True):
        assert summarize_ratings(store, dataset_id) == summarize_table(table.replace(DORA, ANNA))
    person = find_person(client, ANNA)
    assert (person["spellings"], person["opened_reports"], len(person["accounts"])) == ([DORA], 1, 2)
    assert list_comments(client, person) == ["About Ethics", "About Logic", "About Rhetoric"]
    get_error(client.get(f"{API}/people/{dora_id}"), 404)
    assert (
        list_readable_targets(anna) == list_readable_targets(dora) == {releases[0]: {ANNA, DORA}, releases[1]: {DORA}}
    )
    assert list_readable_targets(bruno) == {release_id: {BRUNO} for release_id in releases}


def test_later_file_and_outdated_analysis_reach_the_merged_person(client, store, create_client_with_role):
    tables = draw_course(ANNA, "Logic"), draw_course(DORA, "Ethics", 8), draw_colleagues()
    dataset_id = import_courses(client, *tables, mapping={"target_aliases": {DORA: DORA, "D. Z.": DORA}})
    analysis = install_unfitted_analysis(store, dataset_id)
    merge_dora_into_anna(client)
    saved = get_json(client.get(f"{API}/datasets/{dataset_id}"))["files"][0]["mapping"]
    later = draw_course(DORA, "Ethics", 6, AUTUMN), draw_course("D. Z.", "Tax", 5, AUTUMN)
    import_courses(client, *later, mapping=saved, dataset_id=dataset_id)
    assert summarize_ratings(store, dataset_id)[ANNA][0] == 10 + 8 + 6 + 5
    release_id = get_json(client.post(f"{API}/analyses/{analysis.id}/releases", json={}))["id"]
    assert list_readable_targets(create_client_with_role("teacher", target=ANNA)) == {release_id: {ANNA, DORA}}
    assert len(list_people(client)) == 3


def test_people_on_one_team_sheet_cannot_be_merged(client):
    import_team_course(client, ANNA, DORA)
    anna = find_person(client, ANNA)
    response = post_dry_run(client, anna, "merge", other_id=find_person(client, DORA)["id"])
    assert "same answer sheets, so they are two people: Logic, Spring 2026." in get_error(response, 409)["message"]
    get_error(post_dry_run(client, anna, "merge", other_id=anna["id"]), 422)


@on_both_databases
def test_parallel_groups_become_one_offering(client):
    import_courses(client, draw_course(ANNA, "Logic"), draw_course(DORA, "Logic", 8), draw_colleagues())
    merge_dora_into_anna(client)
    person = find_person(client, ANNA)
    assert [offering["sheet_count"] for offering in person["offerings"]] == [18]
    assert list_comments(client, person) == ["About Logic"] * 2


@pytest.mark.parametrize("own_staff_id", ["S1", None])
def test_different_staff_ids_need_an_explicit_choice(client, own_staff_id):
    import_courses(client, draw_course(ANNA, "Logic"), draw_course(DORA, "Ethics"))
    for name, staff_id in ((ANNA, own_staff_id), (DORA, "S2")):
        client.patch(f"{API}/people/{find_person(client, name)['id']}", json={"staff_id": staff_id}).raise_for_status()
    response = post_dry_run(client, find_person(client, ANNA), "merge", other_id=find_person(client, DORA)["id"])
    assert response.status_code == (409 if own_staff_id else 200)
    merge_dora_into_anna(client, discard_staff_id=bool(own_staff_id))
    assert find_person(client, ANNA)["staff_id"] == (own_staff_id or "S2")
    assert [row["name"] for row in list_people(client, "S2")] == [ANNA]


@pytest.mark.parametrize(("added_count", "is_shown"), [(2, False), (9, True)])
@pytest.mark.parametrize("is_dataset_replaced", [False, True])
def test_gate_protects_against_a_report_opened_under_the_old_name(
    client, store, added_count, is_shown, is_dataset_replaced
):
    # Anna's sheets come from a later file, so that only Dora has an earlier report.
    earlier, added = [draw_course(DORA, "Logic", 7), draw_colleagues()], draw_course(ANNA, "Ethics", added_count)
    dataset_id = import_courses(client, *earlier)
    assert get_json(read_report(client, release_dataset(client, store, dataset_id), DORA))["result"]["ratings"] == 7
    if is_dataset_replaced:
        client.delete(f"{API}/datasets/{dataset_id}").raise_for_status()
        dataset_id = import_courses(client, *earlier)
    import_courses(client, added, dataset_id=dataset_id)
    merge_dora_into_anna(client)
    result = get_json(read_report(client, release_dataset(client, store, dataset_id), ANNA))["result"]
    assert (result.get("ratings") == 7 + added_count) == is_shown
