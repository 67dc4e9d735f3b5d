"""The accounts of commit 52adc58 point to records, and read exactly what they read then."""

import json
import sqlite3
from contextlib import closing
from zipfile import ZipFile

import pytest

from tests.backend.released_terms import list_readable_targets, release_survey
from tests.server import API, get_json


def read_old_access(data_directory) -> dict[str, dict[str, set[str]]]:
    """Apply the rule of 52adc58 to its own database and files. Return the labels by account and release id."""
    uri = f"file:{data_directory / 'database/raterlens.sqlite'}?immutable=1"
    with closing(sqlite3.connect(uri, uri=True)) as database:
        accounts = database.execute(
            "SELECT email, role, target, units FROM accounts WHERE removed_at IS NULL"
        ).fetchall()
        releases = database.execute("SELECT id, dataset_id FROM releases WHERE withdrawn_at IS NULL").fetchall()
    access = {email.partition("@")[0]: {} for email, *_ in accounts}
    for release_id, dataset_id in releases:
        with ZipFile(data_directory / "datasets" / dataset_id / "releases" / f"{release_id}.zip") as archive:
            homes = json.loads(archive.read("homes.json"))
        for email, role, target, units in accounts:
            is_office = role in ("admin", "analyst")
            if labels := {
                key for key, unit in homes.items() if is_office or key == target or unit in json.loads(units)
            }:
                access[email.partition("@")[0]][release_id] = labels
    return access


@pytest.mark.slow
@pytest.mark.parametrize("installation", ["migrated", "migrated postgresql", "sqlite", "postgresql"], indirect=True)
def test_nobody_gains_or_loses_access(installation, baseline_directory):
    expected = read_old_access(baseline_directory / "data")
    assert len(expected["teacher"]) > 1, "The label must occur in several data sets."
    assert {name: list_readable_targets(installation.create_client(name)) for name in expected} == expected

    admin, teacher, dean = map(installation.create_client, ("admin", "teacher", "dean"))
    teacher_account, dean_account = (get_json(client.get(f"{API}/me")) for client in (teacher, dean))
    assert (teacher_account["target"], dean_account["units"]) == ("T07", ["Biology"])
    assert get_json(admin.get(f"{API}/people/{teacher_account['person_id']}"))["name"] == "T07"
    assert get_json(admin.get(f"{API}/departments/{dean_account['department_ids'][0]}"))["name"] == "Biology"

    store = installation.app.state.queue.store
    release_id = release_survey(admin, store, {"T07": "Law", "T02": "Biology", "T31": "Law"}, term="Spring 2031")
    assert list_readable_targets(teacher) == expected["teacher"] | {release_id: {"T07"}}
    assert list_readable_targets(dean) == expected["dean"] | {release_id: {"T02"}}
