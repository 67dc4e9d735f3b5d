"""Storage and deletion of personal data. tests/worker deletes a data set while real workers run."""

import hmac
import os
import time
from datetime import timedelta

import pytest
from sqlalchemy import select, update

from raterlens_backend.accounts.audit import AuditQuery, list_entries
from raterlens_backend.datasets import design, erasure
from raterlens_backend.datasets.erasure import ERASURE_RETRY_PERIOD, erase_deleted_data
from raterlens_backend.datasets.management import delete_expired_datasets, get_dataset, load_dataset_ratings
from raterlens_backend.datasets.uploads import remove_expired_uploads
from raterlens_backend.storage.tables import Dataset, Deletion, get_utc_now
from tests.backend.helpers import get_error, list_stored_files, on_both_databases
from tests.byte_search import find_files_containing
from tests.server import API, get_json, import_survey, start_analysis, upload_content, wait_until
from tests.surveys import MAPPING, STUDENT_PREFIX, UNMAPPED_TEXT, simulate_survey_table, to_csv_bytes

DATASET_NAME = "Deleted survey"


def erase_and_check_deletions(store) -> bool:
    erase_deleted_data(store)
    with store.transaction() as session:
        return all(session.scalars(select(Deletion.scrubbed)))


@pytest.mark.parametrize("language", ["en", "de"])
def test_no_rater_id_is_stored_after_upload_is_deleted(client, store, language):
    table = simulate_survey_table()
    table.loc[0, "student"] = table.loc[1, "student"].upper()  # causes a warning in the report
    mapping = MAPPING | {"exclude": {"student": [f"{STUDENT_PREFIX}5"]}}
    client.headers["Accept-Language"] = language
    dataset = import_survey(client, to_csv_bytes(table), mapping=mapping)
    assert dataset["files"][0]["report"]["warnings"]
    start_analysis(client, dataset)
    sensitive_texts = [STUDENT_PREFIX, STUDENT_PREFIX.upper(), UNMAPPED_TEXT]
    assert find_files_containing(store, sensitive_texts) == list_stored_files(store)[:1]

    client.delete(f"{API}/uploads/{dataset['files'][0]['upload_id']}").raise_for_status()
    assert find_files_containing(store, sensitive_texts) == []


def test_pseudonym_is_hmac_of_rater_id(client, store):
    key = store.directory.get_key("pseudonyms").encode()
    stored = load_dataset_ratings(store, get_dataset(store, import_survey(client)["id"])).rater
    expected = [
        "r" + hmac.new(key, name.encode(), "sha256").hexdigest()[:16] for name in simulate_survey_table()["student"]
    ]
    assert [stored.labels[code] for code in stored.codes] == expected


@on_both_databases
@pytest.mark.slow
def test_deletion_purges_database_files_and_caches(client, store):
    retained, deleted = import_survey(client, name="Kept survey"), import_survey(client, name=DATASET_NAME)
    get_json(client.get(f"{API}/datasets/{deleted['id']}/classical"))
    assert design._compute_classical_analysis.cache_info().currsize

    with store.open_snapshot() as reader:  # an open snapshot keeps the old row versions
        reader.execute(select(Dataset.id)).all()
        client.delete(f"{API}/datasets/{deleted['id']}").raise_for_status()
        assert find_files_containing(store, [DATASET_NAME])
        assert not design._compute_classical_analysis.cache_info().currsize
    with store.engine.connect() as other:  # closing the last connection would remove SQLite's log anyway
        other.execute(select(Dataset.id)).all()
        other.rollback()
        wait_until(lambda: erase_and_check_deletions(store))
        assert find_files_containing(store, [DATASET_NAME]) == []
    assert get_json(client.get(f"{API}/datasets/{retained['id']}")) == retained


def test_erasure_resumes_after_crash_and_removes_late_writes(client, store, monkeypatch):
    dataset = import_survey(client)
    with monkeypatch.context() as patch:
        patch.setattr(erasure, "remove_tree", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            client.delete(f"{API}/datasets/{dataset['id']}")
    assert list_stored_files(store)
    erase_deleted_data(store)
    assert list_stored_files(store) == []

    (store.directory.get_dataset_path(dataset["id"]) / "releases").mkdir(parents=True)
    with store.transaction() as session:
        session.execute(update(Deletion).values(created_at=get_utc_now() - ERASURE_RETRY_PERIOD))
    erase_deleted_data(store)
    with store.transaction() as session:
        assert (list_stored_files(store), session.scalars(select(Deletion)).all()) == ([], [])


@on_both_databases
def test_dataset_is_deleted_on_retention_date_and_not_earlier(client, store):
    today, url = get_utc_now().date(), f"{API}/datasets/{import_survey(client)['id']}"
    without_date, later = import_survey(client), str(today + timedelta(days=2))
    assert without_date["delete_on"] is None
    assert "future" in get_error(client.put(f"{url}/retention", json={"delete_on": str(today)}), 422)["message"]
    assert get_json(client.put(f"{url}/retention", json={"delete_on": later}))["delete_on"] == later
    delete_expired_datasets(store)
    assert get_json(client.get(url))["delete_on"] == later

    with store.transaction() as session:
        session.execute(update(Dataset).where(Dataset.delete_on.is_not(None)).values(delete_on=today))
    delete_expired_datasets(store)
    get_error(client.get(url), 404)
    assert [path.name for path in store.directory.datasets.iterdir()] == [without_date["id"]]
    (entry,) = list_entries(store, AuditQuery(action="deletion")).rows
    assert (entry.account_id, entry.objects) == (None, {"dataset": url.split("/")[-1]})


def test_retention_date_can_be_cleared(client):
    url = f"{API}/datasets/{import_survey(client)['id']}/retention"
    get_json(client.put(url, json={"delete_on": "2999-01-01"}))
    get_error(client.put(url, json={}), 422)
    assert get_json(client.put(url, json={"delete_on": None}))["delete_on"] is None


def test_orphaned_upload_file_expires(client, store):
    retained = [
        store.directory.uploads / upload_content(client, to_csv_bytes(simulate_survey_table())),
        store.directory.uploads / "arriving",
    ]
    orphan, expired_time = store.directory.uploads / "stray", time.time() - 8 * 24 * 3600
    for path in (*retained, orphan):
        path.touch()
    for path in (retained[0], orphan):
        os.utime(path, (expired_time, expired_time))
    remove_expired_uploads(store)
    assert set(store.directory.uploads.iterdir()) == set(retained)
