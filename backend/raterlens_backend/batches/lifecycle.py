"""Create, answer, confirm, cancel and delete batches.

Each change begins a new revision, which supersedes any running review or import. A revision is processed in the
request if that is quick, and otherwise by a job.
"""

import zipfile
from collections.abc import Sequence
from datetime import timedelta

from pydantic import Field
from sqlalchemy import delete
from sqlalchemy.orm import Session

from raterlens.batches import BatchAnswers, BatchReview
from raterlens.data import ImportProblem
from raterlens.errors import InputError
from raterlens.language import Language, _, get_language
from raterlens_backend.batches import processing
from raterlens_backend.batches.documents import BatchDestination, BatchRequest, read_request, read_review, write_request
from raterlens_backend.batches.known_records import load_snapshot, resolve_destination
from raterlens_backend.batches.listing import IMPORT_JOB, REVIEW_JOB, BatchSummary, build_batch_summary
from raterlens_backend.batches.processing import lock_open_batch
from raterlens_backend.batches.receiving import IncomingFile, receive_files
from raterlens_backend.datasets.uploads import remove_batches, remove_uncommitted_ratings
from raterlens_backend.errors import ConflictError, NotFoundError, is_commit_uncertain
from raterlens_backend.jobs.broker import IMPORT_QUEUE
from raterlens_backend.jobs.heartbeats import WorkerStatus, get_worker_status
from raterlens_backend.jobs.queue import JobQueue
from raterlens_backend.storage.data_directory import remove_tree
from raterlens_backend.storage.store import Store, find_row
from raterlens_backend.storage.tables import Batch, BatchFile, Dataset, Job, Upload, generate_id, get_utc_now

MAX_REQUEST_SECONDS = 2
# Measured CPU time of an import.
SECONDS_PER_FILE = 0.17
SECONDS_PER_TEXT_BYTE = 2e-7
SECONDS_PER_WORKBOOK_BYTE = 2e-6
SECONDS_PER_EARLIER_RATING = 1e-5


class BatchView(BatchSummary):
    revision: str = Field(description="Identifies the files, answers and review. It changes with any of them.")
    answers: BatchAnswers = BatchAnswers()
    destination: BatchDestination | None = Field(None, description="None selects the standing data set.")
    review: BatchReview | None = Field(
        None, description="None unless the state is `open`, and after a failure or cancellation."
    )
    is_outdated: bool = Field(False, description="The directory or the data set has changed since the review.")
    workers: WorkerStatus | None = Field(None, description="While there is a job: whether a worker takes imports.")
    language: Language | None = Field(None, exclude=True)  # of the review's questions and problems
    # Whether this review was stored in place of a confirmed import, and whether the known records were the reason.
    is_import_refused: bool = Field(False, exclude=True)
    was_confirmation_outdated: bool = Field(False, exclude=True)


def create_batch(queue: JobQueue, files: Sequence[IncomingFile], destination: BatchDestination | None) -> str:
    """Store `files` as a new batch, start its review, and return its id. It is stored whole or not at all."""
    store = queue.store
    expires_at = get_utc_now() + timedelta(days=store.settings.keep_uploads_days)
    batch = Batch(id=generate_id(), revision="", expires_at=expires_at)
    try:
        with receive_files(store, files, expires_at) as uploads, store.transaction() as session:
            session.add(batch)
            _add_uploads(session, batch, uploads)
            job = _begin_revision(store, session, batch, BatchRequest(destination=destination))
    except BaseException as error:
        if not is_commit_uncertain(error):
            remove_tree(store.directory.get_batch_path(batch.id))
        raise
    _process_revision(queue, batch, job)
    return batch.id


def add_files(queue: JobQueue, batch_id: str, files: Sequence[IncomingFile]) -> None:
    """Add `files` to the open batch, and review it again with its answers."""
    store = queue.store
    source = processing.load_batch_input(store, batch_id)
    with (
        receive_files(store, files, source.batch.expires_at, source.uploads) as uploads,
        store.transaction() as session,
    ):
        batch = lock_open_batch(session, batch_id, source.batch.revision)
        _add_uploads(session, batch, uploads)
        job = _begin_revision(store, session, batch, source.request)
    _process_revision(queue, batch, job)


def start_review(
    queue: JobQueue,
    batch_id: str,
    answers: BatchAnswers | None = None,
    destination: BatchDestination | None = None,
    revision: str | None = None,
    should_import: bool = False,
) -> None:
    """Review the open batch again.

    Parameters
    ----------
    queue
        The job queue.
    batch_id
        The batch.
    answers, destination
        They replace the earlier ones; None keeps those.
    revision
        The revision that the caller has seen, or None for the current one.
    should_import
        Import the batch if it is ready, and the known records are those of the current revision's review.

    Raises
    ------
    BatchChangedError
        If the batch is imported, or `revision` is not its current one.
    """
    store = queue.store
    with store.transaction() as session:
        batch = lock_open_batch(session, batch_id, revision)
        earlier, stored = read_request(store, batch), read_review(store, batch) if should_import else None
        request = BatchRequest(answers=answers or earlier.answers, destination=destination or earlier.destination)
        job = _begin_revision(store, session, batch, request, stored.fingerprint if stored else None)
    _process_revision(queue, batch, job)


def confirm_batch(
    queue: JobQueue, batch_id: str, revision: str | None = None, answers: BatchAnswers | None = None
) -> None:
    """Import the reviewed batch. This is a no-op if it is imported or being imported.

    Raises ConflictError unless the review is up to date, that of `revision` if one is given, and ready. With new
    `answers` it need not be ready; if those leave something open, their review is stored instead.
    """
    batch = get_batch(queue.store, batch_id)
    if batch.state in ("importing", "imported"):
        return
    if batch.review is None:
        raise ConflictError(_("The files have not been reviewed. Wait for the review, or send the answers again."))
    if batch.is_outdated:
        raise ConflictError(_("The directory or the data set has changed since the review. Send the answers again."))
    if not (answers or batch.review.is_ready):
        raise ConflictError(_("The review has open questions or problems. Answer them, or leave their files out."))
    start_review(queue, batch_id, answers, revision=revision or batch.revision, should_import=True)


def get_batch(store: Store, batch_id: str) -> BatchView:
    # It takes no lock, so that it answers during an import's transaction.
    try:
        return _build_batch_view(store, batch_id)
    except FileNotFoundError:  # a newer revision or the import has removed the request
        return _build_batch_view(store, batch_id)


def _build_batch_view(store: Store, batch_id: str) -> BatchView:
    with store.transaction() as session:
        batch = find_row(session, Batch, batch_id)
        view = BatchView(**dict(build_batch_summary(session, batch)), revision=batch.revision)
    if batch.state == "imported":
        return view
    request = read_request(store, batch)
    view.answers, view.destination, view.language = request.answers, request.destination, request.language
    if view.is_unfinished:
        view.workers = get_worker_status(store, [IMPORT_QUEUE])
    elif stored := read_review(store, batch):
        with store.transaction() as session:
            fingerprint = load_snapshot(session, resolve_destination(session, request.destination)).fingerprint
        view.review, view.is_outdated = stored.review, fingerprint != stored.fingerprint
        view.is_import_refused = request.confirmed_fingerprint is not None
        view.was_confirmation_outdated = request.confirmed_fingerprint not in (None, stored.fingerprint)
    return view


def cancel_batch_job(store: Store, batch_id: str) -> None:
    """Cancel the batch's review or import. Its files and answers are retained."""
    with store.transaction() as session:
        batch = lock_open_batch(session, batch_id)
        if not (batch.job and build_batch_summary(session, batch).is_unfinished):
            raise ConflictError(_("There is nothing to cancel, because the files have been read."))
        batch.job.state = "cancelled"
        remove_uncommitted_ratings(store, batch_id)


def delete_batch(store: Store, batch_id: str) -> None:
    """Delete the batch with its job and files. If it is imported, its imports and their originals are retained."""
    with store.transaction() as session:
        remove_batches(store, session, Batch.id == find_row(session, Batch, batch_id).id)


def find_file_problems(store: Store, batch_id: str, file_id: str) -> tuple[str, list[ImportProblem]]:
    """Return the name of one file and its problems, including those that became questions.

    The files are read again, because a stored review has only a few cells.
    """
    for file in processing.review_files(store, processing.load_batch_input(store, batch_id)).result.review.files:
        if file.id == file_id:
            return file.name, [*file.problems, *file.asked_problems]
    raise NotFoundError(_("The upload has no such file."))


def _add_uploads(session: Session, batch: Batch, uploads: Sequence[Upload]) -> None:
    session.add_all(uploads)
    session.flush()
    for position, upload in enumerate(uploads, len(batch.uploads)):
        session.add(BatchFile(upload_id=upload.id, batch_id=batch.id, position=position))
    session.flush()
    session.expire(batch, ["uploads"])


def _begin_revision(
    store: Store, session: Session, batch: Batch, request: BatchRequest, confirmed_fingerprint: str | None = None
) -> Job | None:
    """Store `request` as the locked batch's next revision. Return its job, or None if the caller must process it."""
    dataset_id = resolve_destination(session, request.destination)
    dataset = find_row(session, Dataset, dataset_id) if dataset_id else None
    if dataset and dataset.simulated:
        raise InputError(_("Ratings cannot be added to simulated data."))
    batch.revision, batch.dataset_id = generate_id(), dataset_id
    update = {"language": get_language(), "confirmed_fingerprint": confirmed_fingerprint}
    write_request(store, batch, request.model_copy(update=update))
    session.execute(delete(Job).filter_by(batch_id=batch.id))
    if _estimate_seconds(store, batch, dataset) <= MAX_REQUEST_SECONDS:
        return None
    key, parameters = IMPORT_JOB if confirmed_fingerprint else REVIEW_JOB, {"revision": batch.revision}
    job = Job(batch_id=batch.id, key=key, step=parameters, queue=IMPORT_QUEUE)
    session.add(job)
    return job


def _process_revision(queue: JobQueue, batch: Batch, job: Job | None) -> None:
    if job:
        queue.broker.send_jobs([job])
    else:
        start_time = get_utc_now()
        processing.process_batch(queue.store, batch.id, batch.revision)
        queue.send_new_jobs(start_time)


def _estimate_seconds(store: Store, batch: Batch, dataset: Dataset | None) -> float:
    seconds: float = SECONDS_PER_EARLIER_RATING * dataset.facts["counts"]["ratings"] if dataset else 0.0
    for path in map(store.directory.get_upload_path, batch.uploads):
        seconds_per_byte = SECONDS_PER_WORKBOOK_BYTE if zipfile.is_zipfile(path) else SECONDS_PER_TEXT_BYTE
        seconds += SECONDS_PER_FILE + seconds_per_byte * path.stat().st_size
    return seconds
