"""The first job of an evaluation, which creates its workspace from the current ratings and queues its steps."""

from pathlib import Path

import numpy as np
from sqlalchemy.orm import Session

from raterlens.analysis import EvaluationWorkspace
from raterlens.data import Ratings
from raterlens.errors import InputError
from raterlens.evaluation import EvaluationOptions, list_circumstances
from raterlens.inference import ProgressCallback
from raterlens.language import _
from raterlens_backend.datasets.management import (
    DatasetChangedError,
    DatasetView,
    SheetsExpiredError,
    get_dataset,
    load_dataset_ratings,
)
from raterlens_backend.evaluations.data import load_evaluation_data
from raterlens_backend.evaluations.inputs import EvaluationInputs, InputReader
from raterlens_backend.jobs.queue import mark_run_failed, require_current_attempt, schedule_jobs
from raterlens_backend.storage.data_directory import list_tree_files, remove_tree, sync_file
from raterlens_backend.storage.disk_space import guard_disk_space
from raterlens_backend.storage.store import Store, find_row, lock_row
from raterlens_backend.storage.tables import Dataset, Evaluation, Job
from raterlens_backend.storage.term_digests import update_term_digests


def run_preparation_job(store: Store, job: Job, on_progress: ProgressCallback) -> None:
    """Prepare the job's evaluation, or fail it with the reason if its data cannot be evaluated."""
    while True:
        with store.transaction() as session:
            evaluation = session.get(Evaluation, job.evaluation_id)
        if evaluation is None or evaluation.is_prepared or evaluation.ended_at:
            return
        try:
            _prepare_evaluation(store, job, evaluation)
        except DatasetChangedError:
            on_progress(0.0)
        except (InputError, SheetsExpiredError) as error:  # another attempt would fail alike
            with store.transaction() as session:
                mark_run_failed(_lock_evaluation(session, job), str(error))


def _prepare_evaluation(store: Store, job: Job, evaluation: Evaluation) -> None:
    dataset = get_dataset(store, evaluation.dataset_id)
    ratings = load_dataset_ratings(store, dataset)
    inputs = _read_inputs(store, dataset, ratings, evaluation.term_id)
    if not inputs.ratings:
        raise InputError(_("The data set has no sheets of this term."))
    term_labels = inputs.term_labels
    with store.transaction() as session:
        data = load_evaluation_data(session, dataset.id, ratings, term_labels)
    # The settings may name a circumstance that only other terms have, or that a removed file had.
    available = {circumstance.name for circumstance in list_circumstances(data)}
    options = EvaluationOptions(
        term=term_labels[-1] if evaluation.term_id else None,
        removed_circumstances=tuple(name for name in inputs.settings.removed_circumstances if name in available),
        minimum_raters=inputs.settings.minimum_raters,
        named_raters=dataset.named_raters,
    )
    staging_directory = store.directory.get_attempt_path(job)
    remove_tree(staging_directory)
    with guard_disk_space(store):
        workspace = EvaluationWorkspace.create(staging_directory, data, options)
        for path in list_tree_files(staging_directory):
            sync_file(path)
    plan, window = workspace.options.model_dump(mode="json"), workspace.ratings
    import_ids = {window.imports[code].id for code in np.unique(window.get_import_codes()) if window.imports}
    with store.transaction() as session:
        _lock_dataset(session, dataset)
        row = _lock_evaluation(session, job)
        row.options, row.inputs, row.ratings = plan, inputs.model_dump(mode="json"), window.size
        row.ratings_version = dataset.ratings_version
        import_times = (file.created_at for file in dataset.files if file.id in import_ids)
        row.oldest_import_at = min(import_times, default=None)
        _move_workspace(staging_directory, store.directory.get_analysis_path(row))
        schedule_jobs(session, row)


def _read_inputs(store: Store, snapshot: DatasetView, ratings: Ratings, term_id: str | None) -> EvaluationInputs:
    with store.transaction() as session:
        dataset = find_row(session, Dataset, snapshot.id)
        if dataset.term_digests is None:
            update_term_digests(session, _lock_dataset(session, snapshot), ratings)
        return InputReader(session, dataset).read_inputs(term_id)


def _lock_dataset(session: Session, snapshot: DatasetView) -> Dataset:
    """Lock and return the data set. Raise DatasetChangedError if it may have lost sheets since `snapshot`."""
    lock_row(session, Dataset, snapshot.id)
    session.expire_all()
    dataset = find_row(session, Dataset, snapshot.id)
    if dataset.ratings_version != snapshot.ratings_version:
        raise DatasetChangedError
    return dataset


def _lock_evaluation(session: Session, job: Job) -> Evaluation:
    lock_row(session, Evaluation, str(job.evaluation_id))
    require_current_attempt(session, job)
    return session.get_one(Evaluation, job.evaluation_id)


def _move_workspace(source: Path, destination: Path) -> None:
    remove_tree(destination)  # from an attempt that crashed between the rename and the commit
    destination.parent.mkdir(exist_ok=True)
    source.rename(destination)
