"""The request and the review of each revision of a batch, stored as files in the batch's directory."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from raterlens.batches import BatchAnswers, BatchReview
from raterlens.data import ALL_LANGUAGES_CONTEXT
from raterlens.language import Language
from raterlens_backend.imports.importing import Name, OptionalId
from raterlens_backend.storage.data_directory import remove_tree, write_atomic_file
from raterlens_backend.storage.disk_space import guard_disk_space
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Batch


class BatchDestination(BaseModel):
    """An existing data set or, without `dataset_id`, a new one."""

    model_config = ConfigDict(extra="forbid")

    dataset_id: OptionalId = None
    name: Name = ""  # of a new data set; default: "Course evaluations"


class BatchRequest(BaseModel):
    format_version: Literal[1] = 1
    answers: BatchAnswers = BatchAnswers()
    destination: BatchDestination | None = None  # None: the standing data set
    language: Language = "en"
    # Import if the review is ready and the known records still have this fingerprint. None only reviews.
    confirmed_fingerprint: str | None = None


class StoredReview(BaseModel):
    format_version: Literal[1] = 1
    review: BatchReview
    fingerprint: str  # of the known records


def write_request(store: Store, batch: Batch, request: BatchRequest) -> None:
    """Write the request of `batch.revision`. The caller holds the batch's lock."""
    store.directory.get_batch_path(batch.id).mkdir(exist_ok=True)
    with guard_disk_space(store):
        write_atomic_file(_get_path(store, batch, "request"), request.model_dump_json())


def write_review(store: Store, batch: Batch, review: StoredReview) -> None:
    """Write the review of `batch.revision`, and delete the earlier revisions. The caller holds the batch's lock."""
    path = _get_path(store, batch, "review")
    with guard_disk_space(store):
        write_atomic_file(path, review.model_dump_json(context=ALL_LANGUAGES_CONTEXT))
    for other in path.parent.iterdir():
        if not other.name.startswith(batch.revision):
            remove_tree(other)


def read_request(store: Store, batch: Batch) -> BatchRequest:
    """Return the request of `batch.revision`. The caller holds the batch's lock."""
    return BatchRequest.model_validate_json(_get_path(store, batch, "request").read_bytes())


def read_review(store: Store, batch: Batch) -> StoredReview | None:
    """Return the review of `batch.revision`, or None if there is none."""
    try:
        return StoredReview.model_validate_json(_get_path(store, batch, "review").read_bytes())
    except FileNotFoundError:
        return None


def _get_path(store: Store, batch: Batch, kind: str) -> Path:
    return store.directory.get_batch_path(batch.id) / f"{batch.revision}-{kind}.json"
