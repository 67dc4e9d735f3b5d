"""Read and delete data sets."""

from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from raterlens.data import (
    MISSING,
    ImportReport,
    Mapping,
    Note,
    Ratings,
    derive_design,
    format_list,
    get_design_facets,
    load_ratings,
    select_items,
    strip_provenance,
)
from raterlens.errors import InputError
from raterlens.language import _
from raterlens.presentation import Words
from raterlens_backend.accounts import audit
from raterlens_backend.datasets.erasure import erase_deleted_data
from raterlens_backend.datasets.uploads import remove_batches, remove_uploads
from raterlens_backend.errors import ConflictError, NotFoundError
from raterlens_backend.storage.record_cleanup import delete_unreferenced_records
from raterlens_backend.storage.record_tables import ImportPart
from raterlens_backend.storage.records import restore_provenance
from raterlens_backend.storage.store import Store, find_row, lock_row
from raterlens_backend.storage.tables import Batch, Dataset, Deletion, Import, Upload, get_utc_now

Content = TypeVar("Content")


class DatasetChangedError(ConflictError):
    def __init__(self) -> None:
        super().__init__(_("The files of the data set were changed just now. Try again."))


class SheetsExpiredError(ConflictError):
    def __init__(self) -> None:
        super().__init__(_("All sheets of this data set were deleted at the end of their retention period."))


class DatasetCounts(BaseModel):
    ratings: int
    targets: int
    raters: int | None
    items: int
    answers: int


class Scale(BaseModel):
    """Items that are analysed together, and the design check of their ratings."""

    name: str | None  # None if the questionnaire is a single scale
    items: list[str]
    low_is_best: bool
    kind: str
    notes: list[Note]
    recommended_models: list[str]
    facets: list[str] = []  # excluding the target; these can be fixed effects
    terms: list[str] = []  # default effects of GT-IRT
    unsupported_terms: dict[str, Note] = {}  # the reason, by effect name
    has_common_items: bool = True  # False if groups of targets share no item, and so cannot be compared


class DatasetMetadata(BaseModel):
    counts: DatasetCounts
    scales: list[Scale]


class FileView(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    upload_id: str | None  # None once the uploaded file has been deleted
    filename: str
    sha256: str
    mapping: Mapping
    report: ImportReport
    ratings: int = 0  # less than the report's count if later imports have replaced ratings
    created_at: datetime
    expired_at: datetime | None = None  # when the retention period removed its sheets


class DatasetView(DatasetMetadata):
    id: str
    name: str
    target_word: str
    named_raters: bool
    simulated: bool
    files: list[FileView]
    created_at: datetime
    delete_on: date | None = None  # deleted at 00:00 UTC on this date
    ratings_version: str | None = Field(None, exclude=True)

    @property
    def has_sheets(self) -> bool:
        """Whether a ratings file exists. It does not once the sheets of all imports have expired."""
        return not self.files or any(file.expired_at is None for file in self.files)

    @property
    def named_scales(self) -> dict[str, tuple[str, ...]]:
        return {scale.name: tuple(scale.items) for scale in self.scales if scale.name}

    def get_file(self, import_id: str) -> FileView:
        for file in self.files:
            if file.id == import_id:
                return file
        raise NotFoundError(_("The data set has no such file. It may have been replaced or removed."))

    def get_scale(self, name: str | None) -> Scale:
        for scale in self.scales:
            if scale.name == (name or None):
                return scale
        names = format_list(scale.name for scale in self.scales if scale.name)
        if names:
            raise InputError(_("Choose one of the scales {names}.").format(names=names))
        raise InputError(_("This data set has no named scales."))

    def get_words(self, scale: Scale) -> Words:
        return Words.from_design(self.target_word, self.named_raters, scale.kind, scale.facets)


def get_dataset(store: Store, dataset_id: str) -> DatasetView:
    with store.transaction() as session:
        return _build_dataset_view(session, find_row(session, Dataset, dataset_id))


def list_datasets(store: Store) -> list[DatasetView]:
    with store.transaction() as session:
        datasets = session.scalars(select(Dataset).order_by(Dataset.created_at.desc()))
        return [_build_dataset_view(session, dataset) for dataset in datasets]


def set_retention(store: Store, dataset_id: str, delete_on: date | None) -> DatasetView:
    """Set the date on which the data set is deleted. None retains it indefinitely."""
    # A mistyped year must not cause an immediate deletion.
    if delete_on is not None and delete_on <= get_utc_now().date():
        raise InputError(_("The day of deletion must lie in the future."))
    with store.transaction() as session:
        lock_row(session, Dataset, dataset_id)
        dataset = find_row(session, Dataset, dataset_id)
        dataset.delete_on = delete_on
        return _build_dataset_view(session, dataset)


def delete_dataset(store: Store, dataset_id: str) -> None:
    """Delete the data set with its uploads, analyses and jobs. A running job stops when it fails to renew its lease."""
    with store.transaction() as session:
        lock_row(session, Dataset, dataset_id)
        find_row(session, Dataset, dataset_id)
        remove_batches(store, session, Batch.dataset_id == dataset_id)
        remove_uploads(store, session, Upload.id.in_(select(Import.upload_id).where(Import.dataset_id == dataset_id)))
        session.execute(delete(Dataset).where(Dataset.id == dataset_id))
        delete_unreferenced_records(session)
        session.add(Deletion(id=dataset_id))
    erase_deleted_data(store)


def delete_expired_datasets(store: Store) -> None:
    with store.transaction() as session:
        expired_ids = list(session.scalars(select(Dataset.id).where(Dataset.delete_on <= get_utc_now().date())))
    for dataset_id in expired_ids:
        with suppress(NotFoundError):  # another server deleted it first
            delete_dataset(store, dataset_id)
            audit.record_events(store, [audit.AuditEvent(action="deletion", objects={"dataset": dataset_id})])


def get_ratings_path(store: Store, dataset: DatasetView) -> Path:
    return store.directory.get_ratings_path(dataset.id, dataset.ratings_version)


def read_ratings_file(store: Store, dataset: DatasetView, read: Callable[[Path], Content]) -> Content:
    """Call `read` with the path of the ratings file that `dataset` names.

    Raises DatasetChangedError if a revision has deleted that file, and NotFoundError if the data set is deleted.
    Raises SheetsExpiredError if it has no sheets.
    """
    if not dataset.has_sheets:
        raise SheetsExpiredError
    try:
        return read(get_ratings_path(store, dataset))
    except FileNotFoundError:
        if get_dataset(store, dataset.id).ratings_version != dataset.ratings_version:
            raise DatasetChangedError from None
        raise


def load_dataset_ratings(store: Store, dataset: DatasetView) -> Ratings:
    """Return the data set's ratings, with the import of each rating."""
    ratings = read_ratings_file(store, dataset, load_ratings)
    if ratings.imports:
        return ratings
    with store.transaction() as session:
        imports = find_row(session, Dataset, dataset.id).imports
    if [record.id for record in imports] != [file.id for file in dataset.files]:
        raise DatasetChangedError
    return restore_provenance(ratings, imports)


def load_remaining_ratings(store: Store, dataset: DatasetView) -> Ratings | None:
    """Return the result of `load_dataset_ratings`, or None if all sheets have expired."""
    return load_dataset_ratings(store, dataset) if dataset.has_sheets else None


def load_scale_ratings(store: Store, dataset: DatasetView, scale: Scale) -> Ratings:
    return strip_provenance(select_items(load_dataset_ratings(store, dataset), scale.items))


def compute_dataset_metadata(ratings: Ratings, scales: dict[str, tuple[str, ...]]) -> DatasetMetadata:
    """Count the ratings and run the design check on each of `scales`, or on all items if there are none."""
    counts = DatasetCounts(
        ratings=ratings.size,
        targets=ratings.target.size,
        raters=ratings.rater.size if ratings.rater else None,
        items=len(ratings.items),
        answers=int((ratings.answers != MISSING).sum()),
    )
    named_scales = [_build_scale(name, select_items(ratings, items)) for name, items in scales.items()]
    return DatasetMetadata(counts=counts, scales=named_scales or [_build_scale(None, ratings.select_scored())])


def _build_scale(name: str | None, ratings: Ratings) -> Scale:
    design = derive_design(ratings)
    return Scale(
        name=name,
        items=[item.name for item in ratings.items],
        low_is_best=ratings.items[0].scores[0] > ratings.items[0].scores[-1],
        kind=design.kind,
        notes=design.describe_notes(),
        recommended_models=list(design.recommended_models),
        facets=[name for name, facet in get_design_facets(ratings).items() if name != "target" and facet.size > 1],
        terms=list(design.effects),
        unsupported_terms=design.describe_exclusions(),
        has_common_items=design.has_common_items,
    )


def _build_dataset_view(session: Session, dataset: Dataset) -> DatasetView:
    sums = select(ImportPart.import_id, func.sum(ImportPart.rating_count)).group_by(ImportPart.import_id)
    counts = dict(session.execute(sums.join(Import).where(Import.dataset_id == dataset.id)).all())
    files = [
        FileView.model_validate(file).model_copy(update={"ratings": counts.get(file.id, 0)}) for file in dataset.imports
    ]
    columns = {name: getattr(dataset, name) for name in DatasetView.model_fields if name in Dataset.__table__.columns}
    return DatasetView(files=files, **columns, **dataset.facts)
