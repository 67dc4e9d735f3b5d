"""Analyses that were unfinished under commit 52adc58 finish after an upgrade, and its job outcomes stay readable."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import text

from raterlens_backend.analyses.activity import list_steps
from raterlens_backend.analyses.lifecycle import get_analysis, open_results
from raterlens_backend.jobs.broker import Broker
from raterlens_backend.jobs.queue import JobQueue
from raterlens_backend.operations.backup import create_backup
from raterlens_backend.operations.restore import restore_backup
from raterlens_backend.settings import Settings
from raterlens_backend.storage.store import Store, upgrade_schema
from tests.backend.helpers import drain_queue
from tests.postgres import create_database


@pytest.fixture
def analysis_ids(baseline_directory):
    return json.loads((baseline_directory / "index.json").read_text())["analyses"]


@pytest.fixture
def old_store(baseline_directory, analysis_ids, tmp_path):
    """An unmigrated store whose analysis "low_is_best" was interrupted in its last chain."""
    data_directory, analysis_id = (
        shutil.copytree(baseline_directory / "data", tmp_path / "data"),
        analysis_ids["low_is_best"],
    )
    with closing(sqlite3.connect(data_directory / "database/raterlens.sqlite")) as database, database:
        keys = ["gt-grm.pilot.0.0", "gt-grm.tune.0.0", *(f"gt-grm.chain.0.{index}" for index in range(4))]
        database.execute("DELETE FROM jobs WHERE analysis_id = ? AND key NOT IN (?,?,?,?,?,?)", [analysis_id, *keys])
        database.execute(
            "UPDATE jobs SET state = 'running', outcome = NULL WHERE analysis_id = ? AND key = ?",
            [analysis_id, keys[-1]],
        )
        database.execute(
            "UPDATE analyses SET state = 'running', ended_at = NULL, has_step_files = 1 WHERE id = ?", [analysis_id]
        )
    [steps_directory] = data_directory.glob(f"datasets/*/analyses/{analysis_id}/steps")
    shutil.rmtree(steps_directory / "report")
    for key in keys[:-1]:
        (steps_directory / key).mkdir()
        (steps_directory / key / "old.npz").write_text("unreadable")
    return Store(Settings(data_dir=data_directory))


@pytest.fixture
def upgraded_store(request, old_store, tmp_path):
    """`old_store`, "migrated" in place or restored from a backup into "sqlite" or "postgresql"."""
    if request.param == "migrated":
        old_store.migrate()
        return old_store
    create_backup(old_store, tmp_path / "backup.zip")
    is_sqlite = request.param == "sqlite"
    database_url = None if is_sqlite else create_database(request.getfixturevalue("postgres_socket_directory"))
    store = Store(Settings(data_dir=tmp_path / "restored", database_url=database_url))
    restore_backup(store, tmp_path / "backup.zip")
    return store


@pytest.mark.parametrize("upgraded_store", ["migrated", "sqlite", "postgresql"], indirect=True)
def test_upgrade_restarts_only_unfinished_analyses(upgraded_store, analysis_ids):
    restarted = get_analysis(upgraded_store, analysis_ids["low_is_best"])
    assert (restarted.state, restarted.progress.fraction) == ("queued", 0)
    assert [(step.stage, step.state) for step in list_steps(upgraded_store, restarted.id)] == [("Exploring", "queued")]
    for name in ("terms", "linked", "lessons"):
        finished, steps = (
            get_analysis(upgraded_store, analysis_ids[name]),
            list_steps(upgraded_store, analysis_ids[name]),
        )
        assert (finished.state, [model.stage for model in finished.progress.models.values()]) == ("finished", ["Done"])
        assert [step.converged for step in steps if step.stage == "Checking convergence"][-1] is True


def test_upgrade_restarts_analysis_that_was_resumed_under_schema_0020(old_store, analysis_ids):
    analysis_id = analysis_ids["low_is_best"]
    with old_store.begin_schema_change() as connection:
        upgrade_schema(connection, "0020")
        # The pilot is done, and another analysis gives its tune job, which is later and would read the pilot's file.
        for statement in (
            "UPDATE jobs SET state = 'done', outcome = '{}' WHERE analysis_id = :id",
            "UPDATE jobs SET analysis_id = :id, state = 'running', outcome = NULL, created_at = '2100-01-01 00:00:00' "
            "WHERE id = (SELECT min(id) FROM jobs WHERE key LIKE '%.tune.%')",
        ):
            assert connection.execute(text(statement), {"id": analysis_id}).rowcount == 1
    old_store.migrate()
    assert [(step.stage, step.state) for step in list_steps(old_store, analysis_id)] == [("Exploring", "queued")]


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
@pytest.mark.parametrize("upgraded_store", ["migrated"], indirect=True)
def test_interrupted_analysis_finishes_after_the_upgrade(upgraded_store, analysis_ids, tmp_path):
    drain_queue(JobQueue(upgraded_store, Broker(f"redis+socket://{tmp_path}/absent")))
    assert open_results(upgraded_store, analysis_ids["low_is_best"]).summary.recommended == "gt-grm"
