"""Capacity limits, pagination and metrics."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from prometheus_client.parser import text_string_to_metric_families

from raterlens_backend.analyses.lifecycle import open_results
from raterlens_backend.jobs.capacity import read_cgroup_limits
from raterlens_backend.jobs.heartbeats import send_heartbeat
from raterlens_worker.attempt import INSUFFICIENT_MEMORY_OUTCOME, acquire_memory_slot
from tests.backend.helpers import drain_queue, get_error, list_stored_files, on_both_databases
from tests.fit_fixtures import install_analysis
from tests.server import API, get_json, import_survey, start_analysis, wait_until
from tests.surveys import simulate_survey_table, to_csv_bytes


def get_start_error(client, store, dataset, status: int, **headers: str) -> str:
    before = [path for path in list_stored_files(store) if path.is_file()]
    response = client.post(f"{API}/datasets/{dataset['id']}/analyses", json={}, headers=headers)
    assert [path for path in list_stored_files(store) if path.is_file()] == before
    return get_error(response, status)["message"]


@on_both_databases
def test_full_queue_rejects_analyses_until_one_ends(client, store):
    store.settings.max_unfinished_analyses = 2
    dataset = import_survey(client)
    first, _ = start_analysis(client, dataset), start_analysis(client, dataset)
    assert "queue of analyses is full (limit: 2)" in get_start_error(client, store, dataset, 409)
    get_json(client.post(f"{first}/cancel"))
    start_analysis(client, dataset)


def test_insufficient_free_space_rejects_uploads_and_analyses(client, store):
    dataset, before = import_survey(client), list_stored_files(store)
    store.settings.min_free_megabytes = 1e12
    response = client.post(f"{API}/uploads", files={"file": ("more.csv", to_csv_bytes(simulate_survey_table()))})
    assert "disk is full" in get_error(response, 409)["message"]
    assert list_stored_files(store) == before
    assert "Speicherplatz" in get_start_error(client, store, dataset, 409, **{"Accept-Language": "de"})


def test_analysis_exceeding_worker_memory_is_rejected(client, store):
    dataset = import_survey(client)
    send_heartbeat(store, "working", 100 * 10**6)
    assert "a worker has only 100 MB" in get_start_error(client, store, dataset, 422)
    send_heartbeat(store, "working", 8 * 10**9)
    start_analysis(client, dataset)


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_worker_with_insufficient_memory_does_not_start_the_step(client, store, queue):
    url = start_analysis(client, import_survey(client))
    store.settings.worker_megabytes = 100
    drain_queue(queue)
    assert (
        INSUFFICIENT_MEMORY_OUTCOME.error
        in get_json(client.get(f"{url}/results"))["models"]["mix-grm-1"]["error"]["en"]
    )


def test_acquiring_memory_slot_blocks_while_all_slots_are_locked(tmp_path):
    progress_reports = []
    acquire_slot = partial(acquire_memory_slot, tmp_path, on_progress=progress_reports.append)
    small, first, second = (acquire_slot(slot_count) for slot_count in (10, 2, 2))
    with ThreadPoolExecutor(1) as pool:
        third = pool.submit(acquire_slot, 2)
        small.release()
        wait_until(lambda: progress_reports)
        with pytest.raises(TimeoutError):
            third.result(timeout=0.3)
        first.release()
        assert third.result(timeout=60).lock_file == first.lock_file != second.lock_file


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "500", "c/memory.max": "1"}),
        ("0::/", {"memory.max": "500"}),
        ("5:cpu:/c\n4:memory:/docker/1\n0::/", {"memory/memory.limit_in_bytes": "500"}),
    ],
)
def test_container_memory_limit_is_detected(tmp_path, membership, files):
    for name, content in (files | {"cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert read_cgroup_limits(tmp_path / "cgroup", tmp_path) == [500]


def test_results_of_a_newer_format_are_rejected(client, store, observation_fit):
    analysis = install_analysis(store, observation_fit)
    stored = open_results(store, analysis.id).directory / "results.json"
    stored.write_text(json.dumps({"format_version": 99}))
    assert "newer version" in get_error(client.get(f"{API}/analyses/{analysis.id}/results"), 409)["message"]


def test_lists_are_paginated_newest_first(client):
    ids = [import_survey(client)["id"] for _ in range(3)]
    pages = [get_json(client.get(f"{API}/datasets", params={"size": 2, "page": page})) for page in (1, 2, 3)]
    assert [[row["id"] for row in page["rows"]] for page in pages] == [[ids[2], ids[1]], [ids[0]], []]
    assert {(page["total"], page["pages"]) for page in pages} == {(3, 2)}
    get_error(client.get(f"{API}/datasets", params={"page": 0}), 422)


@on_both_databases
def test_metrics_count_stored_rows(client):
    start_analysis(client, import_survey(client), "mix-grm-2")
    families = text_string_to_metric_families(client.get(f"{API}/metrics").text)
    values = {
        (sample.name, sample.labels.get("state")): sample.value for family in families for sample in family.samples
    }
    assert values["raterlens_datasets", None] == values["raterlens_analyses", "queued"] == 1
    assert (values["raterlens_jobs", "queued"], values["raterlens_jobs", "done"]) == (4, 0)  # the pilot jobs
    assert values["raterlens_workers", None] == 0
    assert values["raterlens_longest_wait_seconds", None] > 0
