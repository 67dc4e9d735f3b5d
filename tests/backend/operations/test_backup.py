"""Backup, restore and the installation checks."""

import json
import stat
from datetime import date
from zipfile import ZipFile

import pytest
from sqlalchemy import select

from raterlens.analysis import Outcome
from raterlens.errors import InputError
from raterlens_backend.accounts.links import create_setup_link
from raterlens_backend.analyses.lifecycle import get_analysis, load_analysis_pupils, open_results
from raterlens_backend.datasets.management import delete_dataset, get_dataset, list_datasets, set_retention
from raterlens_backend.datasets.uploads import list_uploads, open_upload
from raterlens_backend.operations import backup
from raterlens_backend.operations.backup import MANIFEST_FILENAME, create_backup
from raterlens_backend.operations.doctor import check_installation
from raterlens_backend.operations.restore import restore_backup
from raterlens_backend.publications.releases import get_release
from raterlens_backend.settings import Settings
from raterlens_backend.storage import release_tables
from raterlens_backend.storage.data_directory import list_tree_files, remove_tree
from raterlens_backend.storage.store import Store, get_schema_revision, list_schema_revisions, upgrade_schema
from raterlens_backend.storage.tables import Base, Job, Upload, get_utc_now
from tests.backend.helpers import on_both_databases
from tests.fit_fixtures import install_analysis
from tests.postgres import create_database
from tests.release_installation import install_release
from tests.server import import_survey, start_analysis
from tests.surveys import STUDENT_PREFIX, simulate_survey_table, to_csv_bytes


@pytest.fixture
def empty_store(request, tmp_path) -> Store:
    url = None
    if getattr(request, "param", None) == "postgresql":
        url = create_database(request.getfixturevalue("postgres_socket_directory"))
    return Store(Settings(data_dir=tmp_path / "restored", database_url=url))


@pytest.fixture
def backup_path(tmp_path):
    return tmp_path / "backup.zip"


def read_all_rows(store) -> dict:
    with store.engine.connect() as connection:
        return {
            name: sorted(
                connection.execute(select(table)).all(),
                key=lambda row: [row._mapping[key] for key in table.primary_key],
            )
            for name, table in Base.metadata.tables.items()
        }


def rewrite_archive(backup_path, change):
    with ZipFile(backup_path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    with ZipFile(backup_path, "w") as archive:
        for name, content in change(entries).items():
            archive.writestr(name, content)


@on_both_databases
@pytest.mark.parametrize("empty_store", ["sqlite", "postgresql"], indirect=True)
def test_restore_reproduces_rows_results_and_keys(client, store, empty_store, backup_path, observation_fit):
    analysis, dataset = install_analysis(store, observation_fit, name="Prüfung 试"), import_survey(client)
    with store.transaction() as session:
        session.add(release_tables.Institution(name="College", logo=bytes(range(256))))
    set_retention(store, dataset["id"], date(2999, 1, 1))
    create_backup(store, backup_path, with_originals=True)
    restore_backup(empty_store, backup_path)

    assert stat.S_IMODE(backup_path.stat().st_mode) == 0o600
    assert read_all_rows(empty_store) == read_all_rows(store)
    before, after = open_results(store, analysis.id), open_results(empty_store, analysis.id)
    assert before.list_files() == after.list_files()
    assert all(before.read_file(name) == after.read_file(name) for name in before.list_files())
    assert empty_store.directory.get_key("pseudonyms") == store.directory.get_key("pseudonyms")
    assert open_upload(empty_store, dataset["files"][0]["upload_id"])[1].read_bytes() == to_csv_bytes(
        simulate_survey_table()
    )
    assert "fault" not in {check.status for check in check_installation(empty_store)}


def test_restore_includes_pupils_and_releases_and_doctor_reports_missing_release(
    store, empty_store, backup_path, question_fit, anonymous_fit
):
    analysis, release = install_analysis(store, question_fit), install_release(store, anonymous_fit)
    create_backup(store, backup_path)
    restore_backup(empty_store, backup_path)

    before, after = load_analysis_pupils(store, analysis.id), load_analysis_pupils(empty_store, analysis.id)
    assert (after.size, after.outcome.values.tolist()) == (300, before.outcome.values.tolist())
    assert get_release(empty_store, release.id) == get_release(store, release.id)
    empty_store.directory.get_release_path(
        release_tables.Release(id=release.id, dataset_id=release.dataset_id)
    ).unlink()
    (fault,) = (check for check in check_installation(empty_store) if check.status == "fault")
    assert release.id in fault.text


def test_backup_omits_uploads_by_default(client, store, empty_store, backup_path):
    dataset = import_survey(client)
    create_backup(store, backup_path)
    with ZipFile(backup_path) as archive:
        assert not any(STUDENT_PREFIX.encode() in archive.read(name) for name in archive.namelist())
    restore_backup(empty_store, backup_path)
    assert (list_uploads(empty_store), get_dataset(empty_store, dataset["id"]).files[0].upload_id) == ([], None)


def test_restore_requeues_unfinished_analysis(client, store, queue, empty_store, backup_path):
    analysis_id = start_analysis(client, import_survey(client)).split("/")[-1]
    with store.transaction() as session:
        pilot = session.scalars(select(Job)).one()
    job, _ = queue.claim_job(pilot.id)
    store.directory.get_attempt_path(job).mkdir()
    queue.finish_job(job, Outcome())
    create_backup(store, backup_path)
    restore_backup(empty_store, backup_path)
    with empty_store.transaction() as session:
        assert [(job.key, job.state) for job in session.scalars(select(Job))] == [(pilot.key, "queued")]
    assert get_analysis(empty_store, analysis_id).state == "queued"


@on_both_databases
def test_backup_is_consistent_under_concurrent_changes(client, store, empty_store, backup_path, monkeypatch):
    deleted, dump = import_survey(client), backup.rows.dump_rows
    changes = [lambda: import_survey(client), lambda: delete_dataset(store, deleted["id"])]
    changes.append(changes[0])

    def dump_and_change_rows(connection, table):
        yield from dump(connection, table)
        for change in [changes.pop(0) for _ in changes[:2]] if table.name == "datasets" else ():
            change()

    monkeypatch.setattr(backup.rows, "dump_rows", dump_and_change_rows)
    create_backup(store, backup_path)
    restore_backup(empty_store, backup_path)
    _from_second_attempt, from_first_attempt = list_datasets(store)
    assert [dataset.id for dataset in list_datasets(empty_store)] == [from_first_attempt.id]
    assert "fault" not in {check.status for check in check_installation(empty_store)}


def test_restore_migrates_older_schema(tmp_path, empty_store, backup_path):
    old_store = Store(Settings(data_dir=tmp_path / "old", database_url=None))
    with old_store.begin_schema_change() as connection:
        upgrade_schema(connection, "0001")
        connection.execute(Upload.__table__.insert().values(id="a", filename="a", sha256="", expires_at=get_utc_now()))
    (old_store.directory.uploads / "a").touch()
    create_backup(old_store, backup_path, with_originals=True)
    empty_store.migrate()
    create_setup_link(empty_store, "http://localhost")  # as after a first start
    restore_backup(empty_store, backup_path)
    with empty_store.engine.connect() as connection:
        assert (get_schema_revision(connection), len(list_uploads(empty_store))) == (list_schema_revisions()[0], 1)


def test_backup_and_restore_reject_existing_or_locked_destination(client, store, empty_store, backup_path):
    import_survey(client)
    create_backup(store, backup_path)
    before = read_all_rows(store)
    with pytest.raises(InputError, match="exists already"):
        create_backup(store, backup_path)
    with pytest.raises(InputError, match="not empty"):
        restore_backup(store, backup_path)
    with empty_store.directory.acquire_lock(), pytest.raises(InputError, match="A server or worker is using"):
        restore_backup(empty_store, backup_path)
    assert read_all_rows(store) == before


def build_manifest_patch(**fields):
    return lambda entries: entries | {MANIFEST_FILENAME: json.dumps(json.loads(entries[MANIFEST_FILENAME]) | fields)}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (build_manifest_patch(format_version=2), "newer format"),
        (build_manifest_patch(folder_format=2), "newer format"),
        (build_manifest_patch(database_schema="9999"), "has schema 9999"),
        (lambda entries: entries | {"tables/imports.jsonl": "{"}, "damaged"),
        (lambda entries: entries | {"files/keys/../../outside": ""}, "damaged"),
        (lambda entries: {"other.txt": ""}, "no backup"),
    ],
)
def test_invalid_backup_is_rejected_without_changes(client, store, empty_store, backup_path, change, reason):
    import_survey(client)
    create_backup(store, backup_path)
    rewrite_archive(backup_path, change)
    empty_store.migrate()
    with pytest.raises(InputError, match=reason):
        restore_backup(empty_store, backup_path)
    assert not any(read_all_rows(empty_store).values())
    assert (
        list_tree_files(empty_store.directory.datasets)
        + list_tree_files(empty_store.directory.keys)
        + list_tree_files(empty_store.directory.attempts)
        == []
    )


def test_doctor_reports_each_fault(client, store, tmp_path):
    dataset = import_survey(client)
    assert "fault" not in {check.status for check in check_installation(store)}
    remove_tree(store.directory.get_dataset_path(dataset["id"]))
    (store.directory.keys / "pseudonyms").unlink()
    store.directory.root.chmod(0o777)
    store.settings.redis_url, store.settings.min_free_megabytes = f"redis+socket://{tmp_path}/down", 1e12
    faults = " ".join(check.text for check in check_installation(store) if check.status == "fault")
    for part in (dataset["id"], "pseudonyms is missing", "Other users", "REDIS_URL", "MB free"):
        assert part in faults
