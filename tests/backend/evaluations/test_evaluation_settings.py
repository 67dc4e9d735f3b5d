"""The standing settings, and the directory's values in an evaluation."""

import pytest

from tests.backend.evaluations.helpers import (
    FIRST,
    SECOND,
    draw_term,
    finish_evaluations,
    get_outdated_reasons,
    import_evaluated_terms,
    list_evaluations,
    list_states,
)
from tests.backend.helpers import get_error, on_both_databases
from tests.backend.people.helpers import ANNA, BRUNO, CARLA, ITEMS, find_person, import_courses
from tests.server import API, get_json, import_survey

pytestmark = pytest.mark.slow

MISSING_ID = "0" * 16


def list_offering_rows(client, dataset_id: str) -> dict[str, dict]:
    url = f"{API}/evaluations/{list_evaluations(client, dataset_id)[0]['id']}/offerings"
    return {row["name"]: row for row in get_json(client.get(url))["rows"]}


@on_both_databases
def test_minimum_reruns_the_latest_term_and_follow_up_settings_do_not(client, queue):
    table = draw_term(SECOND)
    dataset_id = import_evaluated_terms(client, queue, draw_term(FIRST), table)
    url = f"{API}/datasets/{dataset_id}/evaluation-settings"
    defaults = get_json(client.get(url))
    names = ("is_chosen", "minimum_raters", "follow_up_probability", "follow_up_level", "follow_up_response_rate")
    assert [defaults[name] for name in names] == [False, 5, 0.9, None, 0.25]

    assert get_json(client.put(url, json={"follow_up_level": 2.5}))["is_chosen"]
    assert get_outdated_reasons(client, dataset_id) == {SECOND: [], FIRST: []}
    assert len(list_states(client, dataset_id)) == 2

    get_json(client.put(url, json={"minimum_raters": 11}))
    assert list_states(client, dataset_id) == [(SECOND, "queued"), (SECOND, "finished"), (FIRST, "finished")]
    finish_evaluations(queue)
    assert get_outdated_reasons(client, dataset_id) == {SECOND: [], FIRST: ["settings"]}
    rows = list_offering_rows(client, dataset_id)
    assert (rows[ANNA]["withheld"], rows[ANNA]["raw_mean"]) == ("few_raters", None)
    assert rows[BRUNO]["raw_mean"] == pytest.approx(table[table.teacher == BRUNO][ITEMS].to_numpy().mean())


def test_details_and_class_size_come_from_the_directory(client, queue):
    dataset_id = import_courses(client, draw_term(FIRST))
    url = f"{API}/datasets/{dataset_id}/evaluation-settings"
    assert get_json(client.get(url))["available_circumstances"] == []
    department_id = get_json(client.post(f"{API}/departments", json={"name": "History"}))["id"]
    people = {name: find_person(client, name) for name in (ANNA, BRUNO, CARLA)}
    for index, person in enumerate(people.values()):
        changes = {"enrolment": 20 + index, "title": f"Title {index}"} | (
            {} if index else {"department_id": department_id}
        )
        get_json(client.patch(f"{API}/offerings/{person['offerings'][0]['id']}", json=changes))
    assert [each["name"] for each in get_json(client.get(url))["available_circumstances"]] == ["enrolment"]
    get_json(client.put(url, json={"removed_circumstances": ["enrolment"]}))
    evaluation = get_json(client.post(f"{API}/datasets/{dataset_id}/evaluations"))
    finish_evaluations(queue)

    summary = get_json(client.get(f"{API}/evaluations/{evaluation['id']}/summary"))
    assert [each["kind"] for each in summary["circumstances"]] == ["class_size"]
    rows = list_offering_rows(client, dataset_id)
    assert [(row["enrolment"], row["title"], row["department"]) for row in rows.values()] == [
        (20, "Title 0", "History"),
        (21, "Title 1", "Law"),
        (22, "Title 2", "Law"),
    ]
    assert {name: (row["person_id"], row["offering_id"]) for name, row in rows.items()} == {
        name: (person["id"], person["offerings"][0]["id"]) for name, person in people.items()
    }


def test_invalid_settings_store_nothing(client):
    url = f"{API}/datasets/{import_courses(client, draw_term(FIRST))}/evaluation-settings"
    for body in (
        {"removed_circumstances": ["weather"]},
        {"lead_scale": "Charisma"},
        {"minimum_raters": 1},
        {"follow_up_level": 7},
        {"follow_up_probability": 90},
        {"model": "gt-grm"},
    ):
        get_error(client.put(url, json=body), 422)
    assert not get_json(client.get(url))["is_chosen"]


def test_data_set_without_terms_is_one_term(client, queue):
    dataset_id = import_survey(client)["id"]
    get_json(client.post(f"{API}/datasets/{dataset_id}/evaluations"))
    finish_evaluations(queue)
    assert get_outdated_reasons(client, dataset_id) == {None: []}
    rows = list_offering_rows(client, dataset_id).values()
    assert {bool(row["offering_id"] and row["person_id"]) for row in rows} == {True}


def test_unknown_ids_are_not_found(client):
    for path in ("evaluation-settings", "evaluations"):
        get_error(client.get(f"{API}/datasets/{MISSING_ID}/{path}"), 404)
    get_error(client.put(f"{API}/datasets/{MISSING_ID}/evaluation-settings", json={}), 404)
    get_error(client.post(f"{API}/datasets/{MISSING_ID}/evaluations"), 404)
    for path in ("", "/summary", "/teachers", "/offerings", "/files/course_scores.csv", "/prediction-check"):
        get_error(client.get(f"{API}/evaluations/{MISSING_ID}{path}"), 404)
    for path in ("cancel", "analyses?scale=a", "prediction-check", "prediction-check/cancel"):
        get_error(client.post(f"{API}/evaluations/{MISSING_ID}/{path}"), 404)
