"""A term's release under merges, splits, erasure, retention, deletion, backup and restore."""

from datetime import timedelta

import pytest
from sqlalchemy import select, update

from raterlens_backend.mail.delivery_log import get_mail_status
from raterlens_backend.operations.backup import create_backup
from raterlens_backend.operations.restore import restore_backup
from raterlens_backend.publications.dossiers import read_dossier
from raterlens_backend.publications.notices import notify_due_stages
from raterlens_backend.publications.pdf_exports import OFFICE_VIEWER, find_export
from raterlens_backend.publications.term_reports import read_course_report
from raterlens_backend.retention.expiry import enforce_retention
from raterlens_backend.settings import Settings
from raterlens_backend.storage.release_tables import Release
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Import, Run, get_utc_now
from tests.accounts import dump_database
from tests.backend.helpers import get_error, on_both_databases
from tests.backend.people.helpers import (
    ANNA,
    BRUNO,
    CARLA,
    DORA,
    apply_change,
    find_copies,
    find_person,
    select_offerings,
)
from tests.backend.term_releases.helpers import (
    FIRST_TERM,
    SECOND_TERM,
    draw_term,
    get_dataset,
    list_comment_texts,
    read_course,
    release_term,
    replace_second_term,
    run_export_jobs,
)
from tests.server import API, get_json

pytestmark = pytest.mark.slow


def list_own_courses(client) -> list[list[str]]:
    releases = get_json(client.get(f"{API}/term-reports"))["rows"]
    return [sorted(course["course"] for course in release["own_courses"]) for release in releases]


def export_pdfs(client, queue, release_id: str) -> None:
    get_json(client.post(f"{API}/releases/{release_id}/course-pdfs"))
    run_export_jobs(queue)
    assert list(queue.store.directory.exports.iterdir())


def test_merged_person_reads_the_reports_and_comments_of_both(client, create_client_with_role):
    release_id, teacher = release_term(client), create_client_with_role("teacher", target=CARLA)
    person = find_person(client, CARLA)
    apply_change(client, person, "merge", other_id=find_person(client, DORA)["id"])
    assert list_own_courses(teacher) == [["Equity", "Trusts"]]
    assert list_comment_texts(teacher, release_id, DORA, "Trusts") == ["About Trusts"]
    page = teacher.get(f"/dossiers/{person['id']}").raise_for_status().text
    assert ("Equity" in page, "Trusts" in page) == (True, True)


def test_split_moves_a_whole_report_and_locks_a_mixed_one(client, create_client_with_role):
    release_id = release_term(client)
    carla, anna = (create_client_with_role("teacher", target=name) for name in (CARLA, ANNA))
    person = find_person(client, CARLA)
    moved_ids = [each["id"] for each in person["offerings"] if each["term"]["name"] == SECOND_TERM]
    apply_change(client, person, "split", offering_ids=moved_ids, name="Carla Newcomer")
    newcomer = create_client_with_role("teacher", target="Carla Newcomer")
    assert (list_own_courses(carla), list_own_courses(newcomer)) == ([], [["Equity"]])
    assert list_comment_texts(newcomer, release_id, CARLA, "Equity") == ["About Equity"]
    person = find_person(client, ANNA)
    apply_change(client, person, "split", offering_ids=select_offerings(person, "Contracts"), name="Anna Newcomer")
    assert list_own_courses(anna) == list_own_courses(create_client_with_role("teacher", target="Anna Newcomer")) == []


@on_both_databases
def test_erasure_leaves_no_copy_and_keeps_colleagues_reports(client, store, queue):
    release_term(client)
    replace_second_term(client, queue, draw_term(SECOND_TERM, Torts=7))
    release_id = release_term(client)
    export_pdfs(client, queue, release_id)
    before = get_json(read_course(client, release_id, ANNA, "Logic"))
    assert BRUNO in dump_database(store, "corrected_reports")
    apply_change(client, find_person(client, BRUNO), "erase")
    assert find_copies(store, "Vantongeren", "About the second teacher") == []
    assert list(store.directory.exports.iterdir()) == []
    assert get_json(read_course(client, release_id, ANNA, "Logic")) == before
    get_error(read_course(client, release_id, BRUNO, "Torts"), 404)


def test_dossier_outlives_sheets_and_expires_with_its_releases(client, store, create_client_with_role):
    def enforce_periods(**periods: int) -> None:
        get_json(client.put(f"{API}/retention", json=periods | {"delete_overdue": True}))
        enforce_retention(store)

    release_term(client, FIRST_TERM)
    release_id, teacher = release_term(client), create_client_with_role("teacher", target=ANNA)
    url = f"{API}/dossiers/{find_person(client, ANNA)['id']}"
    before = get_json(teacher.get(url))
    with store.transaction() as session:
        for row in (row for table in (Import, Run, Release) for row in session.scalars(select(table)).all()):
            row.created_at -= timedelta(days=100)
        session.execute(update(Run).values(oldest_import_at=get_utc_now() - timedelta(days=100)))
    enforce_periods(sheet_months=1)
    assert (dump_database(store, "analyses"), get_json(teacher.get(url))) == ("[[]]", before)
    assert list_comment_texts(teacher, release_id, ANNA, "Contracts") == ["About Contracts"]
    assert client.get(f"/releases/{release_id}").status_code == 200
    enforce_periods(comment_months=1)
    assert list_comment_texts(teacher, release_id, ANNA, "Contracts") == []
    assert find_copies(store, "About Contracts") == []
    enforce_periods(release_months=1)
    get_error(teacher.get(url), 404)
    assert list(store.directory.datasets.glob("*/releases/*")) == []
    assert ANNA in dump_database(store, "opened_reports")


@on_both_databases
def test_deleting_the_data_set_removes_releases_and_pdfs(client, store, queue):
    export_pdfs(client, queue, release_term(client))
    assert client.delete(f"{API}/datasets/{get_dataset(client)['id']}").is_success
    tables = ("releases", "term_releases", "release_stages", "released_comment_groups", "jobs")
    assert dump_database(store, *tables) == str([[]] * len(tables))
    assert [*store.directory.exports.iterdir(), *store.directory.datasets.iterdir()] == []


def test_restore_keeps_reports_and_repeats_no_notice(client, store, queue, collect_mail, tmp_path):
    release_id, person_id = release_term(client), find_person(client, ANNA)["id"]
    assert collect_mail()
    export_pdfs(client, queue, release_id)
    create_backup(store, tmp_path / "backup.zip")
    restored = Store(Settings(data_dir=tmp_path / "restored", database_url=None))
    restore_backup(restored, tmp_path / "backup.zip")
    restored.settings.mail_settings = store.settings.mail_settings
    notify_due_stages(restored)
    assert get_mail_status(restored) == get_mail_status(store)
    reports = [read_course_report(each, OFFICE_VIEWER, release_id, ANNA, "Logic") for each in (store, restored)]
    assert (reports[0] == reports[1], len(reports[1].comments)) == (True, 2)
    assert read_dossier(restored, OFFICE_VIEWER, person_id) == read_dossier(store, OFFICE_VIEWER, person_id)
    assert find_export(restored, release_id) is None
