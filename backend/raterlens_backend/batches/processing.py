"""Review a batch and, if it is confirmed and ready, import it. This runs in a request or in a job."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace

from sqlalchemy.orm import Session

from raterlens.batches import (
    BatchFile,
    BatchResult,
    ImportedBatch,
    KnownRecords,
    StaffEntry,
    expand_files,
    review_batch,
)
from raterlens.data import ImportedRatings, Mapping, Note, format_list
from raterlens.language import _, speaking
from raterlens_backend.batches.documents import BatchRequest, StoredReview, read_request, write_review
from raterlens_backend.batches.known_records import (
    RecordsSnapshot,
    is_directory_unchanged,
    load_snapshot,
    resolve_destination,
)
from raterlens_backend.datasets.management import DatasetChangedError, DatasetView, get_dataset, load_remaining_ratings
from raterlens_backend.datasets.uploads import UploadView, remove_batch_files, remove_uncommitted_ratings
from raterlens_backend.directory.course_lists import list_ambiguous_teachers, store_courses
from raterlens_backend.directory.staff_lists import store_staff
from raterlens_backend.errors import ConflictError
from raterlens_backend.imports.storing import NewDataset, NewImport, prepare_ratings, store_imports
from raterlens_backend.jobs.queue import require_current_attempt
from raterlens_backend.storage.name_records import lock_directory
from raterlens_backend.storage.store import Store, find_row, lock_row
from raterlens_backend.storage.tables import Batch, Dataset, Job, generate_id, get_utc_now

REVIEW_SHARE = 0.5  # of an import's time; storing takes the rest
ProgressCallback = Callable[[float], None]


class BatchChangedError(ConflictError):
    def __init__(self) -> None:
        super().__init__(_("This upload was changed or imported just now. Open it again."))


@dataclass(frozen=True)
class BatchInput:
    """One revision of an open batch."""

    batch: Batch
    request: BatchRequest
    uploads: Sequence[UploadView]


@dataclass(frozen=True)
class ReviewedBatch:
    result: BatchResult
    snapshot: RecordsSnapshot
    dataset: DatasetView | None  # None for a data set that the import will create


def load_batch_input(store: Store, batch_id: str, revision: str | None = None) -> BatchInput:
    """Return the current revision. Raise BatchChangedError if it is not `revision`, or the batch is imported."""
    with store.transaction() as session:
        batch = lock_open_batch(session, batch_id, revision)
        uploads = [UploadView.model_validate(upload) for upload in batch.uploads]
        return BatchInput(batch, read_request(store, batch), uploads)


def lock_open_batch(session: Session, batch_id: str, revision: str | None = None) -> Batch:
    """Lock and return the batch. Raise BatchChangedError if it is imported or, given one, has another `revision`."""
    lock_row(session, Batch, batch_id)
    batch = find_row(session, Batch, batch_id)
    if batch.state != "open" or revision not in (None, batch.revision):
        raise BatchChangedError
    return batch


def run_batch_job(store: Store, job: Job, on_progress: ProgressCallback) -> None:
    with suppress(BatchChangedError):  # an earlier attempt has imported it, or a newer job has replaced this one
        process_batch(store, str(job.batch_id), job.step["revision"], on_progress, job)


def process_batch(
    store: Store, batch_id: str, revision: str, on_progress: ProgressCallback = lambda _: None, job: Job | None = None
) -> None:
    """Import the batch if `revision` confirms it and its review is ready and up to date; otherwise store the review.

    With `job`, nothing is stored unless that attempt is still running.
    """
    source = load_batch_input(store, batch_id, revision)
    share = REVIEW_SHARE if source.request.confirmed_fingerprint else 1.0
    with speaking(source.request.language):
        reviewed = review_files(store, source, lambda fraction: on_progress(share * fraction))
        if reviewed.result.imported and reviewed.snapshot.fingerprint == source.request.confirmed_fingerprint:
            try:
                _store_batch(store, source, reviewed, reviewed.result.imported, job)
                return
            except DatasetChangedError:
                reviewed = review_files(store, source)
        with store.transaction() as session:
            batch = _lock_revision(session, source, job)
            stored = StoredReview(review=reviewed.result.review, fingerprint=reviewed.snapshot.fingerprint)
            write_review(store, batch, stored)


def review_files(store: Store, source: BatchInput, on_progress: ProgressCallback = lambda _: None) -> ReviewedBatch:
    """Read the batch's files with the answers of its request, against the current records. Nothing is stored."""
    with store.transaction() as session:
        snapshot = load_snapshot(session, resolve_destination(session, source.request.destination))
    dataset = get_dataset(store, snapshot.dataset_id) if snapshot.dataset_id else None
    if dataset and dataset.ratings_version != snapshot.ratings_version:
        raise DatasetChangedError
    is_confidential = not (dataset and dataset.named_raters)

    def prepare_export(file: BatchFile, imported: ImportedRatings, mapping: Mapping) -> tuple[ImportedRatings, Mapping]:
        return prepare_ratings(store, imported, mapping, generate_id(), file.sha256, is_confidential)

    paths = [(upload.filename, store.directory.uploads / upload.id) for upload in source.uploads]
    files = expand_files(paths, store.directory.get_batch_path(source.batch.id))  # no upload is an archive
    known = replace(snapshot.records, ratings=load_remaining_ratings(store, dataset) if dataset else None)
    answers = source.request.answers
    result = review_batch(files, known, answers, on_progress, prepare=prepare_export, confidential=is_confidential)
    if result.imported and result.imported.courses:
        result.review.notes += _list_namesake_notes(store, result.imported, snapshot.dataset_id)
    return ReviewedBatch(result, snapshot, dataset)


def _list_namesake_notes(store: Store, imported: ImportedBatch, dataset_id: str | None) -> list[Note]:
    """Return a note on the course lists' teachers with namesakes that `KnownRecords` lacks, as in other data sets."""
    with store.transaction() as session:
        names = list_ambiguous_teachers(session, imported.courses, dataset_id)
    linked_labels = (
        {*imported.ratings.target.labels, *(e.label for e in imported.directory)} if imported.ratings else ()
    )
    if not (names := [name for name in names if name not in linked_labels]):
        return []

    def format_note() -> str:
        return _(
            "Several people in the directory are called {names}. Unless a course's department tells them apart, the "
            "course is listed without this teacher. Use staff ids in the course list, or edit the offering afterwards."
        ).format(names=format_list(names, len(names)))

    return [Note.from_callable(format_note)]


def _store_batch(
    store: Store, source: BatchInput, reviewed: ReviewedBatch, imported: ImportedBatch, job: Job | None
) -> None:
    """Store the exports and lists of `imported`, and mark the batch as imported, in one transaction."""
    with store.transaction() as session:
        remove_uncommitted_ratings(store, _lock_revision(session, source, job).id)
    terms = [term.name for term in reviewed.result.review.terms if term.sheet_count]
    with _open_transaction(store, source, reviewed.dataset, imported) as session:
        if reviewed.dataset:  # without exports, no revision has locked it
            lock_row(session, Dataset, reviewed.dataset.id)
        lock_directory(session)
        batch = _lock_revision(session, source, job)
        if not is_directory_unchanged(session, reviewed.snapshot, source.request.destination):
            raise DatasetChangedError
        dataset_id = reviewed.snapshot.dataset_id or (batch.id if imported.exports else None)
        store_staff(session, _list_staff_to_store(imported, reviewed.snapshot.records), dataset_id)
        store_courses(session, imported.courses, dataset_id)
        batch.state, batch.term_label = "imported", terms[-1] if terms else None
        batch.dataset_id = dataset_id if imported.exports else None
        if batch.dataset_id:
            session.get_one(Dataset, batch.dataset_id).last_batch_at = get_utc_now()
    with store.transaction() as session:
        remove_batch_files(store, session, batch.id)


def _list_staff_to_store(imported: ImportedBatch, known: KnownRecords) -> list[StaffEntry]:
    """Return the entries of the batch's lists, and the listed people whom only their entry links to a new label."""
    used_labels: set[str] = set()
    if imported.ratings:
        used_labels.update(imported.ratings.target.labels, *(course.teachers for course in imported.courses))
    unlinked_labels = used_labels - {entry.label for entry in (*known.staff, *imported.staff)}
    unlinked = (entry for entry in imported.directory if entry.label in unlinked_labels)
    return [*imported.staff, *(entry for entry in unlinked if entry.label != entry.staff_id)]


def _open_transaction(
    store: Store, source: BatchInput, dataset: DatasetView | None, imported: ImportedBatch
) -> AbstractContextManager[Session]:
    if not (imported.exports and imported.ratings):
        return store.transaction()
    uploads = {upload.id: upload for upload in source.uploads}
    imports = [
        NewImport(each.imported.ratings.imports[0].id, uploads[each.file.path.name], each.mapping, each.imported)
        for each in imported.exports
    ]
    name = source.request.destination.name if source.request.destination else ""
    destination = dataset or NewDataset(source.batch.id, name or _("Course evaluations"))
    version = source.batch.id + generate_id()  # the prefix is for `remove_uncommitted_ratings`
    return store_imports(store, destination, imports, imported.ratings, imported.scales, version)


def _lock_revision(session: Session, source: BatchInput, job: Job | None) -> Batch:
    batch = lock_open_batch(session, source.batch.id, source.batch.revision)
    if job:
        require_current_attempt(session, job)
    return batch
