"""Evaluations hold copies of sheets, so deletion, erasure, splits, retention and backups must cover them."""

from datetime import timedelta

import pandas as pd
import pytest
from sqlalchemy import select

from raterlens_backend.evaluations.lifecycle import list_evaluations as list_evaluation_views
from raterlens_backend.evaluations.results import read_score_file
from raterlens_backend.jobs.queue import JobQueue
from raterlens_backend.operations.backup import create_backup
from raterlens_backend.operations.restore import restore_backup
from raterlens_backend.retention.expiry import enforce_retention
from raterlens_backend.settings import Settings
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Import, Job
from raterlens_worker.tasks import run_job
from tests.backend.evaluations.helpers import (
    FIRST,
    SECOND,
    THIRD,
    draw_term,
    finish_evaluations,
    import_evaluated_terms,
    list_evaluations,
    list_run_directories,
    list_states,
)
from tests.backend.helpers import get_error, list_stored_files, on_both_databases
from tests.backend.people.helpers import (
    ANNA,
    DORA,
    apply_change,
    find_copies,
    find_person,
    import_courses,
    post_change,
    post_dry_run,
)
from tests.server import API, get_json

pytestmark = [pytest.mark.slow, on_both_databases]


def open_scale_analysis(client, evaluation: dict) -> dict:
    url = f"{API}/evaluations/{evaluation['id']}"
    scale = get_json(client.get(f"{url}/summary"))["lead_scale"]
    return get_json(client.post(f"{url}/analyses", params={"scale": scale}))


def run_preparation(queue) -> None:
    with queue.store.transaction() as session:
        job_id = session.scalars(select(Job.id).filter_by(state="queued", analysis_id=None)).one()
    run_job(queue, job_id)


def test_erasure_deletes_the_evaluations_and_scale_analyses_with_the_person(client, store, queue):
    dataset_id = import_evaluated_terms(client, queue, pd.concat([draw_term(FIRST), draw_term(SECOND, DORA)]))
    first_term_id = find_person(client, ANNA)["offerings"][0]["term"]["id"]
    get_json(client.post(f"{API}/datasets/{dataset_id}/evaluations", json={"term_id": first_term_id}))
    finish_evaluations(queue)
    second, first = list_evaluations(client, dataset_id)
    analysis = open_scale_analysis(client, second)
    import_courses(client, draw_term(THIRD), dataset_id=dataset_id)
    person = find_person(client, DORA)
    preview = get_json(post_dry_run(client, person, "erase"))
    assert {each["id"] for each in preview["deleted_analyses"]} == {second["id"], analysis["id"]}
    assert preview["outdated_analyses"] == []

    run_preparation(queue)  # copies her sheets after the preview
    get_error(post_change(client, person, "erase", preview), 409)
    assert find_copies(store, DORA)
    apply_change(client, person, "erase")
    assert find_copies(store, DORA) == []
    assert list_run_directories(store) == {first["id"]}

    client.delete(f"{API}/datasets/{dataset_id}").raise_for_status()
    assert list_stored_files(store) == []
    assert find_copies(store, ANNA) == []


def test_split_deletes_the_evaluations_that_pool_the_moved_offering(client, store, queue):
    dataset_id = import_evaluated_terms(client, queue, draw_term(FIRST), draw_term(SECOND), draw_term(THIRD))
    person = find_person(client, ANNA)
    moved_ids = [each["id"] for each in person["offerings"] if each["term"]["name"] == SECOND]
    apply_change(client, person, "split", offering_ids=moved_ids, name="Anna Other")
    (remaining,) = list_evaluations(client, dataset_id)
    assert (remaining["term_name"], remaining["outdated"]) == (FIRST, False)
    assert list_run_directories(store) == {remaining["id"]}


def test_sheet_expiry_deletes_only_the_evaluations_whose_window_has_them(client, store, queue):
    dataset_id = import_courses(client, draw_term(SECOND))
    with store.transaction() as session:
        session.scalars(select(Import)).one().created_at -= timedelta(days=400)
    get_json(client.post(f"{API}/datasets/{dataset_id}/evaluations"))
    import_courses(client, draw_term(FIRST), draw_term(THIRD), dataset_id=dataset_id)
    finish_evaluations(queue, term_count=2)
    third, _second, first = list_evaluations(client, dataset_id)
    open_scale_analysis(client, third)
    retained = open_scale_analysis(client, first)

    get_json(client.put(f"{API}/retention", json={"sheet_months": 12, "delete_overdue": True}))
    enforce_retention(store)
    assert list_states(client, dataset_id) == [(FIRST, "finished")]
    assert list_run_directories(store) == {first["id"], retained["id"]}


def test_restore_keeps_scores_and_resumes_unfinished_evaluations(client, store, queue, tmp_path):
    dataset_id = import_evaluated_terms(client, queue, draw_term(FIRST))
    import_courses(client, draw_term(SECOND), dataset_id=dataset_id)
    run_preparation(queue)
    import_courses(client, draw_term(THIRD), dataset_id=dataset_id)
    create_backup(store, tmp_path / "backup.zip")
    restored = Store(Settings(data_dir=tmp_path / "restored", database_url=None))
    restore_backup(restored, tmp_path / "backup.zip")

    finish_evaluations(queue)
    finish_evaluations(JobQueue(restored, queue.broker))
    views = list_evaluation_views(restored, dataset_id)
    assert [(view.state, view.outdated) for view in views] == [("finished", False)] * 3
    for view in views:
        assert read_score_file(restored, view.id, "course_scores.csv") == read_score_file(
            store, view.id, "course_scores.csv"
        )
