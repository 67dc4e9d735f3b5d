"""After the migration, random accounts of schema 0004 read exactly the reports that its rule allowed."""

import json
import shutil
from random import Random
from zipfile import ZipFile

import pytest
from sqlalchemy import select

from raterlens.data import load_ratings, save_ratings, strip_provenance
from raterlens_backend.accounts.management import list_all_accounts
from raterlens_backend.jobs.queue import JobQueue
from raterlens_backend.operations import rows
from raterlens_backend.publications.reports import list_reports
from raterlens_backend.settings import Settings
from raterlens_backend.storage.release_tables import Release
from raterlens_backend.storage.store import Store, upgrade_schema
from raterlens_backend.storage.tables import Dataset, generate_id, get_utc_now
from raterlens_backend.web.application import create_app
from tests.accounts import add_account, create_api_client
from tests.backend.released_terms import draw_survey, import_table, release_dataset, release_survey
from tests.postgres import create_database

# The variants of one row look alike, but the old rule compared them exactly. A survey uses one variant of each.
LABELS = [("T07", "t07", "T7"), ("Anna Müller", "Müller, Anna", "Anna Mueller"), ("Jo Smith",), ("12", "012"), ("X9",)]
UNITS = [("Biology", "biology"), ("Law", "Law."), ("Music",)]
RELEASE_ONLY_LABEL, RELEASE_ONLY_UNIT = "Former Teacher", "Former Department"


def draw_departments(random: Random) -> dict[str, str]:
    units = [random.choice(variants) for variants in UNITS]
    return {random.choice(variants): random.choice(units) for variants in random.sample(LABELS, 4)}


def draw_old_accounts(random: Random) -> list[dict]:
    labels = [*(label for variants in LABELS for label in variants), RELEASE_ONLY_LABEL, "Nobody"]
    units = [*(unit for variants in UNITS for unit in variants), RELEASE_ONLY_UNIT, "Nowhere"]
    profiles = [("teacher", label, []) for label in [RELEASE_ONLY_LABEL, *random.choices(labels, k=14)]]
    profiles += [("dean", None, random.sample(units, random.randint(1, 3))) for _ in range(5)]
    profiles += [("dean", None, [RELEASE_ONLY_UNIT]), ("analyst", None, [])]
    return [
        {"id": generate_id(), "created_at": get_utc_now(), "email": f"{index}@example.org", "name": ""}
        | {"role": role, "target": target, "units": units}
        for index, (role, target, units) in enumerate(profiles)
    ]


def copy_to_old_schema(source: Store, destination: Store, accounts: list[dict]) -> None:
    """Store the data sets and releases of `source`, each with one import, and `accounts`, as schema 0004 did."""
    shutil.copytree(source.directory.datasets, destination.directory.datasets, dirs_exist_ok=True)
    with source.transaction() as session:
        for dataset in session.scalars(select(Dataset)):
            path = destination.directory.get_ratings_path(dataset.id, dataset.ratings_version)
            ratings = strip_provenance(load_ratings(path))
            path.unlink()
            save_ratings(ratings, destination.directory.get_ratings_path(dataset.id, dataset.imports[0].id))
    with source.engine.connect() as reader, destination.begin_schema_change() as writer:
        upgrade_schema(writer, "0004")
        old_tables, new_tables = rows.reflect_metadata(writer).tables, rows.reflect_metadata(reader).tables
        for name in ("datasets", "uploads", "imports", "analyses", "releases"):
            records = map(json.loads, rows.dump_rows(reader, new_tables[name]))
            lines = [json.dumps({key: record[key] for key in old_tables[name].c.keys()}) for record in records]  # noqa: SIM118
            rows.load_rows(writer, old_tables[name], lines)
        writer.execute(old_tables["accounts"].insert(), accounts)


def assert_old_rule_holds(store: Store, old_accounts: list[dict]) -> None:
    homes = {}
    with store.transaction() as session:
        for release in session.scalars(select(Release).filter_by(withdrawn_at=None)):
            with ZipFile(store.directory.get_release_path(release)) as archive:
                homes[release.id] = json.loads(archive.read("homes.json"))
    accounts = {account.id: account for account in list_all_accounts(store)}
    for old in old_accounts:
        account = accounts[old["id"]]
        assert (account.role, account.target, set(account.units)) == (old["role"], old["target"], set(old["units"]))
        expected = {
            (release_id, label)
            for release_id, departments in homes.items()
            for label, department in departments.items()
            if old["role"] == "analyst" or label == old["target"] or department in old["units"]
        }
        readable = list_reports(store, account.viewer)
        assert {(reports.id, label) for reports in readable for label in reports.target_departments} == expected, old
        if old["role"] != "analyst":
            groups = {(reports.id, group) for reports in readable for group in reports.groups}
            assert groups == {(key, unit) for key in homes for unit in old["units"] if unit in homes[key].values()}


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "database"), [*((seed, "sqlite") for seed in range(4)), (4, "postgresql")])
def test_migrated_accounts_read_what_the_old_rule_allows(request, client, store, queue, tmp_path, seed, database):
    random = Random(seed)
    dataset_id = import_table(client, draw_survey(draw_departments(random) | {RELEASE_ONLY_LABEL: RELEASE_ONLY_UNIT}))
    release_dataset(client, store, dataset_id)
    (file,) = client.get(f"/api/v1/datasets/{dataset_id}").json()["files"]
    replacement = draw_survey(draw_departments(random), seed=2)
    import_table(client, replacement, dataset_id=dataset_id, replace_import=file["id"])
    for index in range(3):
        release_id = release_survey(client, store, draw_departments(random), term=f"Spring 202{index}", seed=3 + index)
    client.post(f"/api/v1/releases/{release_id}/withdraw").raise_for_status()
    url = create_database(request.getfixturevalue("postgres_socket_directory")) if database == "postgresql" else None
    migrated, accounts = Store(Settings(data_dir=tmp_path / "old", database_url=url)), draw_old_accounts(random)
    copy_to_old_schema(store, migrated, accounts)

    migrated.migrate()
    assert_old_rule_holds(migrated, accounts)

    admin = create_api_client(create_app(JobQueue(migrated, queue.broker)), add_account(migrated, "a@b.org", "admin"))
    for index in range(2):
        departments = draw_departments(random) | {"Nobody": "Nowhere", RELEASE_ONLY_LABEL: "Music"}
        release_survey(admin, migrated, departments, term=f"Spring 203{index}", seed=9 + index)
    admin.delete(f"/api/v1/datasets/{dataset_id}").raise_for_status()
    migrated.migrate()  # as at a restart
    assert_old_rule_holds(migrated, accounts)
