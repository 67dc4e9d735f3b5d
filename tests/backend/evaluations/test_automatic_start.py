"""When evaluations start, when they are outdated, and that they leave analyses alone."""

from datetime import timedelta

import pytest
from sqlalchemy import select, update

from raterlens_backend.jobs.queue import CRASH_OUTCOME, MAX_FAILED_ATTEMPTS
from raterlens_backend.storage.tables import Dataset, Evaluation, Job, get_utc_now
from tests.backend.batches.helpers import build_files, import_files
from tests.backend.evaluations.helpers import (
    FIRST,
    SECOND,
    THIRD,
    draw_term,
    finish_evaluations,
    get_outdated_reasons,
    import_evaluated_terms,
    list_evaluations,
    list_run_directories,
    list_states,
)
from tests.backend.helpers import get_error, on_both_databases
from tests.backend.people.helpers import ANNA, DORA, apply_change, find_person, import_courses
from tests.server import API, get_json

pytestmark = pytest.mark.slow


def get_queued_job(store) -> Job:
    with store.transaction() as session:
        return session.scalars(select(Job).filter_by(state="queued")).one()


@on_both_databases
def test_batch_evaluates_its_terms_the_latest_first_and_no_earlier_term(client, store, queue):
    dataset_id = import_files(client, build_files(FIRST, SECOND))["dataset_id"]
    latest, earlier = list_evaluations(client, dataset_id)
    assert get_queued_job(store).evaluation_id == latest["id"]
    assert (latest["term_name"], latest["workers"], earlier["term_name"]) == (SECOND, "absent", FIRST)
    finish_evaluations(queue)
    assert list_states(client, dataset_id) == [(SECOND, "finished"), (FIRST, "queued")]
    finish_evaluations(queue)

    import_files(client, build_files(THIRD))
    assert list_states(client, dataset_id) == [(THIRD, "queued"), (SECOND, "finished"), (FIRST, "finished")]
    assert get_outdated_reasons(client, dataset_id) == {SECOND: [], FIRST: []}


def test_single_files_start_no_evaluation_until_the_data_set_has_one(client, queue):
    dataset_id = import_courses(client, draw_term(FIRST))
    import_courses(client, draw_term(SECOND), dataset_id=dataset_id)
    assert list_states(client, dataset_id) == []
    get_json(client.post(f"{API}/datasets/{dataset_id}/evaluations"))
    import_courses(client, draw_term(THIRD), dataset_id=dataset_id)
    assert list_states(client, dataset_id) == [(THIRD, "queued"), (SECOND, "queued")]


@on_both_databases
def test_correction_reruns_its_term_outdates_later_ones_and_leaves_no_files(client, store, queue):
    dataset_id = import_evaluated_terms(client, queue, draw_term(FIRST), draw_term(SECOND), draw_term(THIRD))
    replaced_id = list_evaluations(client, dataset_id)[1]["id"]
    for sheet_count in (11, 12):
        files = get_json(client.get(f"{API}/datasets/{dataset_id}"))["files"]
        import_id = files[1 if sheet_count == 11 else -1]["id"]
        import_courses(client, draw_term(SECOND, ANNA, sheet_count), dataset_id=dataset_id, replace_import=import_id)
    assert list_states(client, dataset_id)[1:4] == [(SECOND, "queued"), (SECOND, "cancelled"), (SECOND, "finished")]
    assert get_outdated_reasons(client, dataset_id) == {THIRD: ["ratings"], SECOND: ["ratings"], FIRST: []}

    with store.transaction() as session:  # past the grace period of the cancelled jobs
        past = get_utc_now() - timedelta(minutes=1)
        session.execute(update(Evaluation).filter_by(state="cancelled").values(ended_at=past))
    finish_evaluations(queue)
    assert get_outdated_reasons(client, dataset_id) == {THIRD: ["ratings"], SECOND: [], FIRST: []}
    assert list_run_directories(store) == {each["id"] for each in list_evaluations(client, dataset_id)}
    assert len(list_run_directories(store)) == 3
    get_error(client.get(f"{API}/evaluations/{replaced_id}"), 404)


def test_removal_reruns_a_term_or_deletes_its_evaluation(client, store, queue):
    extra = draw_term(FIRST, DORA).query("teacher == @DORA").assign(course="Probate")
    dataset_id = import_evaluated_terms(client, queue, draw_term(FIRST), draw_term(SECOND), extra)
    for file in get_json(client.get(f"{API}/datasets/{dataset_id}"))["files"][1:]:
        client.delete(f"{API}/datasets/{dataset_id}/imports/{file['id']}").raise_for_status()
    finish_evaluations(queue)
    assert get_outdated_reasons(client, dataset_id) == {FIRST: []}
    assert len(list_run_directories(store)) == 1
    (latest, *_cancelled) = list_evaluations(client, dataset_id)
    assert get_json(client.get(f"{API}/evaluations/{latest['id']}/teachers?search=Dora"))["total"] == 0


def test_only_changes_within_the_window_outdate_an_evaluation(client, queue):
    dataset_id = import_evaluated_terms(client, queue, draw_term(FIRST), draw_term(SECOND, DORA))
    later = draw_term(THIRD).assign(Q3=4)
    import_courses(client, later, dataset_id=dataset_id, mapping={"items": ["Q1", "Q2", "Q3"], "questions": {}})
    assert get_outdated_reasons(client, dataset_id) == {SECOND: [], FIRST: []}

    preview = apply_change(client, find_person(client, DORA), "rename", name="Dora Neumann")
    second = list_evaluations(client, dataset_id)[1]
    assert [(each["kind"], each["id"]) for each in preview["outdated_analyses"]] == [("evaluation", second["id"])]
    assert get_outdated_reasons(client, dataset_id) == {SECOND: ["ratings"], FIRST: []}

    offering_id = find_person(client, ANNA)["offerings"][-1]["id"]
    assert get_json(client.patch(f"{API}/offerings/{offering_id}", json={"enrolment": 40}))["term"]["name"] == FIRST
    assert get_outdated_reasons(client, dataset_id)[FIRST] == ["offerings"]


def test_data_set_of_an_earlier_version_gets_its_digests(client, store, queue):
    dataset_id = import_courses(client, draw_term(FIRST))
    with store.transaction() as session:
        session.execute(update(Dataset).values(term_digests=None))
    get_json(client.post(f"{API}/datasets/{dataset_id}/evaluations"))
    finish_evaluations(queue)
    import_courses(client, draw_term(SECOND), dataset_id=dataset_id)
    assert get_outdated_reasons(client, dataset_id) == {FIRST: []}


def test_evaluations_are_no_analyses_and_use_no_place_in_the_queue(client, store, queue):
    store.settings.max_unfinished_analyses = 1
    dataset_id = import_files(client, build_files(FIRST))["dataset_id"]
    analysis_id = get_json(client.post(f"{API}/datasets/{dataset_id}/analyses?scale=Teaching quality", json={}))["id"]
    import_files(client, build_files(SECOND))
    evaluations = list_evaluations(client, dataset_id)
    assert [each["state"] for each in evaluations] == ["queued", "queued"]

    assert [each["id"] for each in get_json(client.get(f"{API}/datasets/{dataset_id}/analyses"))["rows"]] == [
        analysis_id
    ]
    assert [each["analysis"]["id"] for each in get_json(client.get(f"{API}/jobs"))["unfinished"]] == [analysis_id]
    metrics = client.get(f"{API}/metrics").text
    assert 'raterlens_analyses{state="queued"} 1.0' in metrics
    assert 'raterlens_evaluations{state="queued"} 2.0' in metrics
    for path in ("", "/steps", "/results", "/release-preview"):
        get_error(client.get(f"{API}/analyses/{evaluations[0]['id']}{path}"), 404)
    get_error(client.post(f"{API}/analyses/{evaluations[0]['id']}/cancel"), 404)
    get_error(client.get(f"{API}/evaluations/{analysis_id}"), 404)


def test_crashed_preparation_fails_and_a_cancelled_one_stores_nothing(client, store, queue):
    dataset_id = import_files(client, build_files(FIRST))["dataset_id"]
    for _ in range(MAX_FAILED_ATTEMPTS):
        queue.fail_attempt(queue.claim_job(get_queued_job(store).id)[0])
    (failed,) = list_evaluations(client, dataset_id)
    assert (failed["state"], failed["error"]) == ("failed", CRASH_OUTCOME.error)
    get_error(client.get(f"{API}/evaluations/{failed['id']}/summary"), 409)

    url = f"{API}/evaluations/" + get_json(client.post(f"{API}/datasets/{dataset_id}/evaluations"))["id"]
    job = queue.claim_job(get_queued_job(store).id)[0]
    assert get_json(client.post(f"{url}/cancel"))["state"] == "cancelled"
    assert not queue.renew_lease(job, 0.5)
    get_error(client.post(f"{url}/cancel"), 409)
    assert list_run_directories(store) == set()

    get_json(client.post(f"{API}/datasets/{dataset_id}/evaluations", json={"term_id": failed["term_id"]}))
    finish_evaluations(queue)
    assert list_states(client, dataset_id)[0] == (FIRST, "finished")
    get_error(client.post(f"{API}/datasets/{dataset_id}/evaluations", json={"term_id": "0" * 16}), 422)
