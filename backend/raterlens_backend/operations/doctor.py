"""Check an installation and report a remedy for each fault."""

import stat
from collections.abc import Iterator
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import Literal

from sqlalchemy import func, select
from sqlalchemy.exc import DatabaseError

from raterlens.analysis import REPORT_STEP, Workspace
from raterlens.inference import is_program_compiled, read_cmdstan_version
from raterlens_backend.datasets.management import get_ratings_path, list_datasets
from raterlens_backend.errors import DiskFullError
from raterlens_backend.jobs.broker import Broker
from raterlens_backend.jobs.capacity import get_worker_memory
from raterlens_backend.jobs.heartbeats import get_worker_status
from raterlens_backend.mail.delivery_log import get_mail_status
from raterlens_backend.mail.transport import DeliveryError, open_smtp_connection
from raterlens_backend.mail.wording import describe_mail_error
from raterlens_backend.storage.disk_space import MEGABYTE, get_free_bytes
from raterlens_backend.storage.release_tables import Release
from raterlens_backend.storage.store import Store, get_schema_revision, list_schema_revisions
from raterlens_backend.storage.tables import Analysis, Deletion, Evaluation

CheckStatus = Literal["ok", "warning", "fault"]


@dataclass(frozen=True)
class InstallationCheck:
    status: CheckStatus
    subject: str
    text: str


def check_installation(store: Store) -> Iterator[InstallationCheck]:
    """Yield checks of the directories, database, stored files, workers, Redis, mail, Stan models and memory."""
    yield from _check_directories(store)
    yield (database := _check_database(store))
    if database.status == "ok":
        yield from _check_stored_files(store)
        yield _check_workers(store)
        yield from _check_outbox(store)
    yield _check_redis(store)
    yield _check_smtp(store)
    if is_program_compiled():
        stan_version = read_cmdstan_version()
        yield InstallationCheck("ok", "Models", f"Compiled for this processor, with Stan {stan_version}.")
    else:
        yield InstallationCheck("warning", "Models", "Not compiled on this machine. A worker does so when it starts.")
    worker_megabytes = get_worker_memory(store.settings) // MEGABYTE
    yield InstallationCheck("ok", "Memory", f"A worker here may use {worker_megabytes:,} MB.")


def _check_directories(store: Store) -> Iterator[InstallationCheck]:
    root = store.directory.root
    for subject, directory in {"Data folder": root, "Scratch folder": store.directory.temporary}.items():
        free_megabytes, min_megabytes = get_free_bytes(directory) // MEGABYTE, store.settings.min_free_megabytes
        try:
            TemporaryFile(dir=directory).close()
        except OSError as error:
            yield InstallationCheck("fault", subject, f"{directory} cannot be written to: {error.strerror}.")
            continue
        text = f"{directory} has {free_megabytes:,} MB free"
        if free_megabytes < min_megabytes:
            yield InstallationCheck("fault", subject, f"{text}, and needs {min_megabytes:,.0f} MB.")
        else:
            yield InstallationCheck("ok", subject, f"{text}.")
    if root.stat().st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        yield InstallationCheck("fault", "Data folder", f"Other users may change {root}. Give it mode 700.")


def _check_database(store: Store) -> InstallationCheck:
    try:
        with store.engine.connect() as connection:
            schema = get_schema_revision(connection)
            if store.is_sqlite and connection.exec_driver_sql("PRAGMA quick_check").scalar() != "ok":
                return InstallationCheck("fault", "Database", "It is damaged. Restore a backup.")
    except (DatabaseError, DiskFullError) as error:
        return InstallationCheck("fault", "Database", f"It cannot be opened: {error.args[0].splitlines()[0]}")
    revisions = list_schema_revisions()
    if schema == revisions[0]:
        return InstallationCheck("ok", "Database", f"{store.engine.dialect.name}, with schema {schema}.")
    if schema is None or schema in revisions:
        return InstallationCheck("warning", "Database", "It is empty or has an old schema. The next start migrates it.")
    return InstallationCheck("fault", "Database", f"Its schema {schema} is newer than this version of Raterlens.")


def _check_stored_files(store: Store) -> Iterator[InstallationCheck]:
    directory, datasets = store.directory, list_datasets(store)
    with store.transaction() as session:
        finished = session.scalars(select(Analysis).where(Analysis.state == "finished")).all()
        evaluations = session.scalars(select(Evaluation).filter_by(state="finished")).all()
        releases = session.scalars(select(Release)).all()
        deleted_ids = set(session.scalars(select(Deletion.id)))
        unscrubbed_count = session.scalar(select(func.count()).where(~Deletion.scrubbed))
    required_paths = [get_ratings_path(store, dataset) for dataset in datasets if dataset.has_sheets]
    workspaces = map(Workspace, map(directory.get_analysis_path, finished))
    required_paths += [workspace.get_step_directory(REPORT_STEP) / "results.json" for workspace in workspaces]
    required_paths += [Workspace(directory.get_analysis_path(each)).open_results().directory for each in evaluations]
    required_paths += map(directory.get_release_path, releases)
    # Without the key, raters of a later import would silently fail to link to earlier ones.
    if any(dataset.counts.raters and dataset.files and not dataset.named_raters for dataset in datasets):
        required_paths.append(directory.keys / "pseudonyms")
    missing = [path for path in required_paths if not path.exists()]
    for path in missing:
        yield InstallationCheck("fault", "Files", f"{path} is missing. Check --data-dir, or restore a backup.")
    if not missing:
        yield InstallationCheck("ok", "Files", f"Complete. Data sets: {len(datasets)}. Results: {len(finished)}.")
    known_ids = deleted_ids | {dataset.id for dataset in datasets}
    for path in sorted(path for path in directory.datasets.iterdir() if path.name not in known_ids):
        yield InstallationCheck("warning", "Files", f"{path} belongs to no data set of this database.")
    if unscrubbed_count:
        yield InstallationCheck("warning", "Deletion", "A running server has yet to scrub the database's files.")


def _check_workers(store: Store) -> InstallationCheck:
    status = get_worker_status(store)
    if status == "working":
        return InstallationCheck("ok", "Workers", "At least one is connected.")
    reason = {
        "installing": "CmdStan is being installed",
        "compiling": "The models are being compiled",
        "starting": "They are starting",
        "absent": "None is running",
    }[status]
    return InstallationCheck("warning", "Workers", f"{reason}, so analyses wait.")


def _check_outbox(store: Store) -> Iterator[InstallationCheck]:
    if count := get_mail_status(store).retryable:
        yield InstallationCheck("warning", "Mail", f"Messages that could not be sent: {count:,}. See the page /mail.")


def _check_smtp(store: Store) -> InstallationCheck:
    settings = store.settings.mail_settings
    if not settings.is_enabled:
        return InstallationCheck("ok", "Mail", "None is sent, because RATERLENS_SMTP_HOST is not set.")
    try:
        with open_smtp_connection(settings):
            return InstallationCheck("ok", "Mail", f"{settings.smtp_host} accepts the connection.")
    except DeliveryError as error:
        text = describe_mail_error(error.reason, error.smtp_code)
        return InstallationCheck("fault", "Mail", f"{text} Check the RATERLENS_SMTP_ settings.")


def _check_redis(store: Store) -> InstallationCheck:
    if store.settings.redis_url is None:
        return InstallationCheck("ok", "Redis", "`raterlens serve` starts a private one.")
    if Broker(store.settings.redis_url).is_reachable():
        return InstallationCheck("ok", "Redis", "It answers.")
    return InstallationCheck("fault", "Redis", "It does not answer. Check RATERLENS_REDIS_URL and its password.")
