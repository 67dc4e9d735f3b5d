"""Retention periods for comments, sheets and releases."""

from datetime import timedelta

import pandas as pd
import pytest
from sqlalchemy import select, update

from raterlens.data import load_ratings
from raterlens_backend.analyses import lifecycle
from raterlens_backend.datasets.erasure import erase_deleted_data
from raterlens_backend.datasets.management import get_dataset, load_remaining_ratings
from raterlens_backend.jobs.queue import JobQueue
from raterlens_backend.operations import backup, sweeper
from raterlens_backend.operations.backup import create_backup
from raterlens_backend.operations.doctor import _check_stored_files
from raterlens_backend.operations.restore import restore_backup
from raterlens_backend.retention import expiry
from raterlens_backend.retention.expiry import enforce_retention
from raterlens_backend.settings import Settings
from raterlens_backend.storage.comment_tables import CommentText
from raterlens_backend.storage.release_tables import Release
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Analysis, Dataset, Import, get_utc_now
from raterlens_backend.web.application import create_app
from tests.accounts import add_account, create_api_client
from tests.backend.batches.helpers import build_files, get_batch_url, import_files, list_open_questions, post_files
from tests.backend.helpers import get_error, on_both_databases
from tests.backend.populated_store import list_routes
from tests.backend.released_terms import SHEET_COUNT, draw_survey, import_table, list_readable_targets, release_dataset
from tests.byte_search import find_files_containing
from tests.server import API, get_json

DEPARTMENTS = {"T1": "Law", "T2": "Law", "T3": "Law", "T4": "Music"}
ROW_COUNT = SHEET_COUNT * len(DEPARTMENTS)
SPRING, AUTUMN = "Spring 2026", "Autumn 2026"
COMMENT_MAPPING = {"questions": {"Remark": {"kind": "comment"}}}
UNLIMITED = {"comment_months": None, "sheet_months": None, "release_months": None}


def draw_term(term: str) -> pd.DataFrame:
    return draw_survey(DEPARTMENTS, term, seed=len(term) + ord(term[0])).assign(Remark=f"remark of {term}")


def import_term(client, term: str, **request) -> str:
    return import_table(client, draw_term(term), COMMENT_MAPPING, **request)


def backdate_rows(store, days: int) -> None:
    """Make all imports, analyses and releases older by `days`."""
    with store.transaction() as session:
        for table in (Import, Analysis, Release):
            for row in session.scalars(select(table)):
                row.created_at -= timedelta(days=days)


def set_periods(client, store, **periods) -> None:
    get_json(client.put(f"{API}/retention", json=periods | {"delete_overdue": True}))
    enforce_retention(store)


def list_comments(store) -> list[str]:
    with store.transaction() as session:
        return sorted(session.scalars(select(CommentText.text)))


def list_stored_terms(store) -> set[str]:
    """Return the terms that have sheets in any ratings file of a data set or an analysis."""
    paths = store.directory.datasets.rglob("ratings*.zip")
    return {term for path in paths for term in load_ratings(path).term.labels}


def list_deletions(client) -> list[list[str]]:
    entries = get_json(client.get(f"{API}/audit-log?action=deletion"))["rows"]
    return sorted(sorted(entry["objects"].keys() - {"dataset"}) for entry in entries)


@pytest.fixture
def dataset_id(client, store) -> str:
    """A data set with a term that was imported and released 400 days ago, and a term imported and released now."""
    dataset_id = import_term(client, SPRING)
    release_dataset(client, store, dataset_id)
    backdate_rows(store, 400)
    release_dataset(client, store, import_term(client, AUTUMN, dataset_id=dataset_id))
    return dataset_id


def test_everything_is_kept_by_default_and_until_the_deletion_is_confirmed(client, store, dataset_id):
    periods = {"comment_months": 12, "sheet_months": 13, "release_months": 1}
    (row,) = get_json(client.get(f"{API}/retention/preview", params=periods))["datasets"]
    expected = {"comments": ROW_COUNT, "files": 1, "ratings": ROW_COUNT, "analyses": 2, "releases": 1}
    assert row.items() >= expected.items()
    assert "deleted at once" in client.get("/retention/preview", params=periods).text
    get_error(client.put(f"{API}/retention", json=periods), 409)
    assert client.post("/retention", data=periods).status_code == 409
    enforce_retention(store)
    assert get_json(client.get(f"{API}/retention")) == UNLIMITED
    assert client.post("/retention", data=dict.fromkeys(UNLIMITED, 14) | {"sheet_months": ""}).status_code == 200
    assert get_json(client.get(f"{API}/retention")) == dict.fromkeys(UNLIMITED, 14) | {"sheet_months": None}
    enforce_retention(store)
    assert (list_stored_terms(store), len(list_comments(store))) == ({SPRING, AUTUMN}, 2 * ROW_COUNT)
    assert (len(list_readable_targets(client)), list_deletions(client)) == (2, [])


@pytest.mark.parametrize("value", [0, -1, 1201, 1.5, "a year"])
def test_invalid_period_is_rejected(client, value):
    get_error(client.put(f"{API}/retention", json={"sheet_months": value}), 422)
    assert client.get("/retention/preview", params={"sheet_months": value}).status_code == 422
    assert get_json(client.get(f"{API}/retention")) == UNLIMITED


@pytest.mark.slow
@on_both_databases
def test_comments_expire_before_their_sheets(client, store, dataset_id):
    assert find_files_containing(store, [f"remark of {SPRING}"])
    set_periods(client, store, comment_months=12)
    assert list_comments(store) == [f"remark of {AUTUMN}"] * ROW_COUNT
    assert find_files_containing(store, [f"remark of {SPRING}", f"remark of {SPRING}".lower()]) == []
    assert (list_stored_terms(store), list_deletions(client)) == ({SPRING, AUTUMN}, [["comments"]])


@pytest.mark.slow
@on_both_databases
@pytest.mark.parametrize("remaining_terms", [{AUTUMN}, set()])
def test_sheets_expire_while_releases_comments_and_counts_remain(
    client, store, dataset_id, create_client_with_role, remaining_terms
):
    teacher, dean = create_client_with_role("teacher", target="T1"), create_client_with_role("dean", units=["Music"])

    def read_remaining_data():
        readable = [list_readable_targets(reader) for reader in (teacher, dean)]
        reports = [get_json(teacher.get(f"{API}/reports/{key}/target?target=T1")) for key in readable[0]]
        return readable, reports, list_comments(store), get_json(client.get(f"{API}/offerings"))["rows"]

    backdate_rows(store, 0 if remaining_terms else 400)
    before = read_remaining_data()
    assert [row["sheet_count"] for row in before[-1]] == [SHEET_COUNT] * 2 * len(DEPARTMENTS)
    set_periods(client, store, sheet_months=12)

    assert list_stored_terms(store) == remaining_terms
    assert len(list(store.directory.uploads.iterdir())) == len(remaining_terms)
    assert list((store.directory.get_dataset_path(dataset_id) / "analyses").iterdir()) == []
    assert read_remaining_data() == before
    assert list_deletions(client) == [["analysis"]] * 2 + [["sheets"]] * (2 - len(remaining_terms))
    dataset = get_json(client.get(f"{API}/datasets/{dataset_id}"))
    assert dataset["counts"]["ratings"] == ROW_COUNT * len(remaining_terms)
    assert [bool(file["expired_at"]) for file in dataset["files"]] == [True, not remaining_terms]
    assert {check.status for check in _check_stored_files(store)} == {"ok"}

    release_id = release_dataset(client, store, import_term(client, "Spring 2027", dataset_id=dataset_id))
    enforce_retention(store)
    assert list_stored_terms(store) == remaining_terms | {"Spring 2027"}
    assert list_readable_targets(teacher) == before[0][0] | {release_id: {"T1"}}
    assert len(list_comments(store)) == 3 * ROW_COUNT
    set_periods(client, store, comment_months=12)
    assert len(list_comments(store)) == (1 + len(remaining_terms)) * ROW_COUNT


@pytest.mark.slow
def test_every_page_of_a_data_set_without_sheets_answers(client, store, dataset_id):
    backdate_rows(store, 400)
    set_periods(client, store, sheet_months=12)
    dataset = get_json(client.get(f"{API}/datasets/{dataset_id}"))
    ids = {"dataset_id": dataset_id, "import_id": dataset["files"][0]["id"]}
    collections = {"term": "terms", "offering": "offerings", "person": "people", "release": "reports"}
    ids |= {f"{kind}_id": get_json(client.get(f"{API}/{path}"))["rows"][0]["id"] for kind, path in collections.items()}
    statuses = {}
    for method, path in list_routes(client.app):
        url = path
        for name, value in ids.items():
            url = url.replace(f"{{{name}}}", value)
        if method == "GET" and "{" not in url and "/auth/" not in url:
            statuses[path] = client.get(url).status_code
    assert {path: status for path, status in statuses.items() if status >= 500 and "health" not in path} == {}
    pages = ["/", "/datasets/{dataset_id}", "/terms/{term_id}", "/offerings/{offering_id}", "/people/{person_id}"]
    assert {path: statuses[path] for path in pages} == dict.fromkeys(pages, 200)
    assert "retention" in get_error(client.post(f"{API}/datasets/{dataset_id}/analyses", json={}), 409)["message"]
    client.delete(f"{API}/datasets/{dataset_id}/imports/{ids['import_id']}").raise_for_status()
    assert list_comments(store) == [f"remark of {AUTUMN}"] * ROW_COUNT
    totals = [
        get_json(client.get(f"{API}/{path}"))["total"] for path in ("offerings", "people", "departments", "terms")
    ]
    assert totals == [len(DEPARTMENTS), len(DEPARTMENTS), 2, 1]


@pytest.mark.parametrize("periods", [{"sheet_months": 1}, {"sheet_months": 1, "release_months": 1}])
def test_gate_protects_an_opened_report_after_expiry(client, store, periods):
    table = draw_survey(DEPARTMENTS)
    dataset_id = import_table(client, table)
    before = get_json(client.get(f"{API}/reports/{release_dataset(client, store, dataset_id)}/target?target=T1"))
    backdate_rows(store, 40)
    set_periods(client, store, **periods)
    expired_id = get_dataset(store, dataset_id).files[0].id
    import_table(client, pd.concat([table, table[:1]]), dataset_id=dataset_id, replace_import=expired_id)
    after = get_json(client.get(f"{API}/reports/{release_dataset(client, store, dataset_id)}/target?target=T1"))
    assert after["stands_since"]
    assert [item["result"]["counts"] for item in after["items"]] == [i["result"]["counts"] for i in before["items"]]


@pytest.mark.slow
@on_both_databases
def test_release_expires_before_its_sheets(client, store, dataset_id):
    new_id, old_id = list_readable_targets(client)
    with store.transaction() as session:
        session.get(Release, old_id).title = "Unique title"
    set_periods(client, store, release_months=12)
    assert list(list_readable_targets(client)) == [new_id]
    get_error(client.get(f"{API}/releases/{old_id}"), 404)
    assert [path.stem for path in store.directory.datasets.glob("*/releases/*")] == [new_id]
    assert find_files_containing(store, ["Unique title"]) == []
    assert (list_stored_terms(store), list_deletions(client)) == ({SPRING, AUTUMN}, [["release"]])


@pytest.mark.slow
def test_next_term_is_uploaded_into_a_data_set_whose_sheets_have_all_expired(client, store):
    dataset_id = import_files(client, build_files(SPRING))["dataset_id"]
    backdate_rows(store, 400)
    set_periods(client, store, sheet_months=12, comment_months=12)
    assert find_files_containing(store, [f"of {SPRING}/0", "matriculation"]) == []
    batch = get_json(post_files(client, build_files(AUTUMN)))
    assert (batch["review"]["is_ready"], list_open_questions(batch)) == (True, [])
    assert get_json(client.post(f"{get_batch_url(batch)}/import"))["dataset_id"] == dataset_id
    assert list_stored_terms(store) == {AUTUMN}
    totals = [get_json(client.get(f"{API}/{path}"))["total"] for path in ("people", "terms", "offerings")]
    assert totals == [3, 2, 6]


def test_analysis_with_the_sheets_of_a_replaced_file_expires(client, store):
    dataset_id = import_term(client, SPRING)
    release_dataset(client, store, dataset_id)
    backdate_rows(store, 400)
    import_term(client, AUTUMN, dataset_id=dataset_id, replace_import=get_dataset(store, dataset_id).files[0].id)
    set_periods(client, store, sheet_months=12)
    assert list_stored_terms(store) == {AUTUMN}


def test_analysis_that_starts_during_expiry_keeps_no_copy(client, store, dataset_id, monkeypatch):
    monkeypatch.setattr(lifecycle, "require_memory", lambda *_: set_periods(client, store, sheet_months=12))
    get_error(client.post(f"{API}/datasets/{dataset_id}/analyses", json={"models": ["gt-grm"]}), 409)
    assert list_stored_terms(store) == {AUTUMN}


def test_files_are_removed_after_a_crash_before_the_erasure(client, store, dataset_id, monkeypatch):
    backdate_rows(store, 400)
    monkeypatch.setattr(expiry, "erase_deleted_data", lambda _store: None)
    set_periods(client, store, sheet_months=1, release_months=1)
    assert list_stored_terms(store)
    erase_deleted_data(store)
    assert [path for path in store.directory.datasets.rglob("*") if path.is_file()] == []


def test_damaged_data_set_does_not_suspend_the_retention_of_others(client, store):
    damaged_id, other_id = import_term(client, SPRING), import_term(client, SPRING)
    backdate_rows(store, 400)
    import_term(client, AUTUMN, dataset_id=damaged_id)
    store.directory.list_ratings_paths(damaged_id)[0].write_bytes(b"damaged")
    set_periods(client, store, sheet_months=12)
    assert [get_dataset(store, key).has_sheets for key in (damaged_id, other_id)] == [True, False]


def test_sweeper_enforces_the_periods_and_the_day_of_deletion(client, store, dataset_id):
    def run_maintenance():
        for task in sweeper.MAINTENANCE_TASKS:
            task(store)

    get_json(client.put(f"{API}/retention", json={"sheet_months": 14}))
    backdate_rows(store, 500)
    run_maintenance()
    assert load_remaining_ratings(store, get_dataset(store, dataset_id)) is None
    with store.transaction() as session:
        session.execute(update(Dataset).values(delete_on=get_utc_now().date()))
    run_maintenance()
    assert (list_readable_targets(client), list_comments(store)) == ({}, [])
    assert (list(store.directory.datasets.iterdir()), get_json(client.get(f"{API}/offerings"))["total"]) == ([], 0)


@pytest.mark.slow
@on_both_databases
def test_backup_restores_periods_expired_data_and_access(client, store, queue, dataset_id, tmp_path, request):
    reader = add_account(store, "dean@example.org", "dean", target="T1", units=["Music"])
    admin = add_account(store, "second@example.org", "admin")
    backdate_rows(store, 400)
    set_periods(client, store, sheet_months=12, release_months=120)
    create_backup(store, tmp_path / "backup.zip")
    other_url = request.getfixturevalue("postgres_url") if store.is_sqlite else None
    restored = Store(Settings(data_dir=tmp_path / "restored", database_url=other_url))
    restore_backup(restored, tmp_path / "backup.zip")
    apps = client.app, create_app(JobQueue(restored, queue.broker))
    for path in ("retention", "offerings", f"datasets/{dataset_id}", f"accounts/{reader.id}"):
        original, copy = (get_json(create_api_client(app, admin).get(f"{API}/{path}")) for app in apps)
        assert copy == original
    assert list(list_readable_targets(create_api_client(apps[1], reader)).values()) == [{"T1", "T4"}] * 2
    assert list_comments(restored) == list_comments(store) != []


@pytest.mark.parametrize("period", ["sheet_months", "release_months"])
def test_backup_during_expiry_has_the_files_of_all_its_rows(client, store, dataset_id, tmp_path, monkeypatch, period):
    def expire_and_list_files(*arguments):
        monkeypatch.undo()
        set_periods(client, store, **{period: 12})
        return backup._list_backup_files(*arguments)

    monkeypatch.setattr(backup, "_list_backup_files", expire_and_list_files)
    create_backup(store, tmp_path / "backup.zip")
    restored = Store(Settings(data_dir=tmp_path / "restored", database_url=None))
    restore_backup(restored, tmp_path / "backup.zip")
    assert "fault" not in {check.status for check in _check_stored_files(restored)}


@on_both_databases
def test_cumulative_export_does_not_double_an_expired_term(client, store):
    dataset_id = import_term(client, SPRING)
    backdate_rows(store, 100)
    set_periods(client, store, sheet_months=1)
    comments, table = list_comments(store), pd.concat([draw_term(SPRING), draw_term(AUTUMN)])
    with pytest.raises(AssertionError, match="whose sheets have expired"):
        import_table(client, table, COMMENT_MAPPING, dataset_id=dataset_id)
    assert list_comments(store) == comments
    expired_id = get_dataset(store, dataset_id).files[0].id
    import_table(client, table, COMMENT_MAPPING, dataset_id=dataset_id, replace_import=expired_id)
    assert sum(row["sheet_count"] for row in get_json(client.get(f"{API}/offerings"))["rows"]) == 2 * ROW_COUNT
