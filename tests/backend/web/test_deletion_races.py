"""A request that races a deletion gets 404 or succeeds. The installation of 52adc58 provides finished analyses."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import pytest

from raterlens_backend.datasets import management, uploads
from raterlens_backend.datasets.erasure import clear_caches
from tests.backend.helpers import get_error, on_both_databases
from tests.server import API, get_json, import_survey, upload_content
from tests.surveys import simulate_survey_table, to_csv_bytes

ANALYSIS_URL = API + "/analyses/{analysis}"
REQUESTS = (
    f"POST {ANALYSIS_URL}/releases",
    f"POST {ANALYSIS_URL}/again",
    f"POST {API}/datasets/{{dataset}}/analyses",
    f"GET {ANALYSIS_URL}/documents/report.pdf",
    f"GET {ANALYSIS_URL}/documents/tables.xlsx",
    f"GET {ANALYSIS_URL}/models/gt-grm/diagnostics",
    f"GET {ANALYSIS_URL}/models/gt-grm/draws",
    f"GET {API}/reports/{{release}}/target.pdf?target=T07",
    f"GET {API}/reports/{{release}}/tables.xlsx",
    "GET /analyses/{analysis}/diagnostics",
    "GET /datasets/{dataset}",
)


def run_in_other_thread(function, *arguments):
    """Call `function` outside the current request's context variables, like a concurrent request."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(function, *arguments).result()


@contextmanager
def inject_deletion(store, transaction_index, delete):
    """Call `delete` after the outermost transaction with index `transaction_index`, and yield the list of calls."""
    begin, indices, calls, depth = store.transaction, count(), [], 0

    @contextmanager
    def begin_transaction_and_delete():
        nonlocal depth
        depth += 1
        try:
            with begin() as session:
                yield session
        finally:
            depth -= 1
        if depth == 0 and next(indices) == transaction_index:
            store.transaction = begin
            calls.append(run_in_other_thread(delete))

    store.transaction = begin_transaction_and_delete
    try:
        yield calls
    finally:
        store.transaction = begin


def test_deletion_after_any_transaction_returns_404_or_complete_response(installation, tmp_path):
    client, index, store = (installation.create_client(), installation.index, installation.app.state.queue.store)
    kinds = {"dataset": "datasets", "analysis": "analyses", "release": "releases"}
    ids = {name: index[kind]["terms"] for name, kind in kinds.items()}
    get_json(client.get(f"{API}/me"))
    snapshot = shutil.copytree(store.directory.root, tmp_path / "snapshot")
    for request in REQUESTS:
        method, url = request.format(**ids).split()
        statuses = []
        for transaction_index in count():
            with inject_deletion(
                store, transaction_index, lambda: management.delete_dataset(store, ids["dataset"])
            ) as calls:
                statuses.append(client.request(method, url, json={} if method == "POST" else None).status_code)
            shutil.rmtree(store.directory.root)
            shutil.copytree(snapshot, store.directory.root)
            clear_caches()
            if not calls or statuses[-1] < 300:
                break
        assert statuses[-1] < 300, (request, statuses)
        assert set(statuses[:-1]) == {404}, (request, statuses)


@on_both_databases
@pytest.mark.parametrize("is_committed", [True, False])
def test_upload_deleted_before_read_returns_404(client, store, monkeypatch, is_committed):
    upload_id, preview = upload_content(client, to_csv_bytes(simulate_survey_table())), uploads.preview

    def delete_and_preview_upload(path, **options):
        if is_committed:
            run_in_other_thread(uploads.delete_upload, store, upload_id)
        else:
            path.unlink()
        return preview(path, **options)

    monkeypatch.setattr(uploads, "preview", delete_and_preview_upload)
    assert "deleted" in get_error(client.get(f"{API}/uploads/{upload_id}/preview"), 404)["message"]


def test_missing_file_of_existing_dataset_is_server_error(client, store):
    dataset_id = import_survey(client)["id"]
    shutil.rmtree(store.directory.get_dataset_path(dataset_id))
    clear_caches()
    with pytest.raises(FileNotFoundError):
        client.get(f"{API}/datasets/{dataset_id}/targets")


def test_failure_after_committed_deletion_is_server_error(client, monkeypatch):
    dataset_id = import_survey(client)["id"]
    monkeypatch.setattr(management, "erase_deleted_data", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        client.delete(f"{API}/datasets/{dataset_id}")
