"""Import an upload into a new or existing data set. A dry run uses the same code but stores nothing."""

import hmac
from dataclasses import dataclass, replace
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, StringConstraints, model_validator

from raterlens.data import (
    ImportedRatings,
    ImportFailed,
    ImportProblem,
    ImportReport,
    Mapping,
    Ratings,
    RatingsPreview,
    Recurrence,
    RecurringAnswer,
    RecurringOfferingsError,
    adapt_mapping,
    append_ratings,
    read_ratings,
    remove_import,
)
from raterlens.errors import InputError
from raterlens.language import _
from raterlens_backend.datasets.management import (
    DatasetView,
    get_dataset,
    list_datasets,
    load_remaining_ratings,
)
from raterlens_backend.datasets.uploads import MAX_NAME_LENGTH, ReadOptions, UploadView, open_upload
from raterlens_backend.errors import ConflictError
from raterlens_backend.imports.pseudonyms import restore_rater_headers
from raterlens_backend.imports.records import apply_stored_identity_fields
from raterlens_backend.imports.revisions import choose_scales
from raterlens_backend.imports.storing import NewDataset, NewImport, prepare_ratings, store_imports
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Dataset, Import, generate_id

Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_NAME_LENGTH, pattern=r"^\P{Cc}*$")]
OptionalId = Annotated[str, StringConstraints(pattern=r"^\w*$")] | None


class ImportDestination(BaseModel):
    """The destination of an import.

    With `dataset_id`, the file is appended and `name`, `target_word` and `named_raters` are ignored.
    """

    model_config = ConfigDict(extra="forbid")

    dataset_id: OptionalId = None
    replace_import: OptionalId = None  # id of the import whose ratings are all replaced
    recurring: RecurringAnswer | None = None  # how to treat offerings that the data set already has
    allow_duplicate: bool = False  # append answer sheets that the data set already has
    name: Name = ""  # default: the file name
    target_word: Name = ""  # default: "teacher"
    named_raters: bool = False  # keep the raters' ids instead of pseudonyms

    def build_request(self, mapping: Mapping) -> "ImportRequest":
        return ImportRequest(mapping=mapping, **self.model_dump(include=set(ImportDestination.model_fields)))


class ImportRequest(ImportDestination):
    mapping: Mapping

    @model_validator(mode="after")
    def _check_replacement(self) -> Self:
        if self.replace_import and not self.dataset_id:
            raise ValueError(_("replace_import needs a dataset_id"))
        return self


class DryRun(BaseModel):
    report: ImportReport | None = None  # None if there are problems
    problems: list[ImportProblem] = []
    repeated: bool = False  # the destination data set already contains all of these ratings
    already_in: list[str] = []  # ids of the data sets into which this exact file was imported
    recurrence: Recurrence | None = None  # offerings that the data set already has, with the import question
    needs_answer: bool = False  # the request does not answer that question, so the import would fail


class SavedMapping(BaseModel):
    dataset_id: str
    name: str
    mapping: Mapping


class RecurrenceConflictError(ImportFailed, ConflictError):
    """An unanswered question about recurring offerings, reported with status 409."""


@dataclass(frozen=True)
class _PreparedImport:
    upload: UploadView
    existing: DatasetView | None
    mapping: Mapping  # without the ids of excluded confidential raters
    imported: ImportedRatings  # the report of this file, with the ratings and scales of the whole data set
    repeated: bool = False
    recurrence: Recurrence | None = None
    needs_answer: bool = False


def dry_run_import(store: Store, upload_id: str, request: ImportRequest) -> DryRun:
    try:
        prepared = _prepare_import(store, upload_id, request, generate_id())
    except ImportFailed as error:
        return DryRun(problems=error.problems)
    return DryRun(
        report=prepared.imported.report,
        repeated=prepared.repeated,
        already_in=[
            dataset.id for dataset in list_datasets(store) if _has_imported_file(dataset, prepared.upload, request)
        ],
        recurrence=prepared.recurrence,
        needs_answer=prepared.needs_answer,
    )


def list_saved_mappings(store: Store, file: RatingsPreview) -> list[SavedMapping]:
    """Return an adapted mapping for each data set with the questionnaire of `file`, best match first, then newest."""
    # Read options depend on the file, not on the questionnaire.
    read_options = {name: file.proposal.get(name) for name in ReadOptions.model_fields}
    key = store.directory.get_key("pseudonyms")
    candidates = []
    for dataset in list_datasets(store):
        history = [restore_rater_headers(imported_file.mapping, file, key) for imported_file in dataset.files]
        if adapted := adapt_mapping(history, file):
            candidates.append((adapted, dataset))
    return [
        SavedMapping(dataset_id=dataset.id, name=dataset.name, mapping=adapted.mapping.changed(read_options))
        for adapted, dataset in sorted(candidates, key=lambda candidate: candidate[0].difference_count)
    ]


def import_upload(store: Store, upload_id: str, request: ImportRequest, is_simulated: bool = False) -> DatasetView:
    """Store the ratings of the upload `upload_id` and return the data set, which `is_simulated` marks if it is new.

    Repeating the `request` of the data set's last import is a no-op, except for an append without `replace_import`,
    `recurring` or `allow_duplicate`, which is treated as a new import.
    """
    content = f"{upload_id}{request.model_dump_json()}".encode()
    import_id = hmac.digest(store.directory.get_key("pseudonyms").encode(), content, "sha256").hex()[:16]
    with store.transaction() as session:
        previous_import = session.get(Import, import_id)
    if previous_import:
        dataset = get_dataset(store, previous_import.dataset_id)
        # A repeated append without options is rejected instead, like a new upload of the same file.
        is_revision = request.replace_import or request.recurring or request.allow_duplicate
        if dataset.files[-1].id == import_id and (is_revision or not request.dataset_id):
            return dataset
        import_id = generate_id()
    return get_dataset(store, _store_import(store, upload_id, request, import_id, is_simulated))


def _store_import(store: Store, upload_id: str, request: ImportRequest, import_id: str, is_simulated: bool) -> str:
    """Store the import in one transaction and return the id of its data set."""
    prepared = _prepare_import(store, upload_id, request, import_id)
    existing, imported = prepared.existing, prepared.imported
    if prepared.recurrence and prepared.needs_answer:
        raise RecurrenceConflictError([prepared.recurrence.problem])
    destination = existing or NewDataset(
        generate_id(), request.name or prepared.upload.filename, request.target_word or "teacher", request.named_raters
    )
    added = NewImport(import_id, prepared.upload, prepared.mapping, imported, request.replace_import)
    version = generate_id() if existing else import_id
    with store_imports(store, destination, [added], imported.ratings, imported.scales, version) as session:
        if is_simulated and not existing:
            session.get_one(Dataset, destination.id).simulated = True
        return destination.id


def _prepare_import(store: Store, upload_id: str, request: ImportRequest, import_id: str) -> _PreparedImport:
    """Read the upload's ratings, pseudonymize confidential raters, and append to any existing ratings, in memory."""
    upload, path = open_upload(store, upload_id)
    existing = get_dataset(store, request.dataset_id) if request.dataset_id else None
    if existing and existing.simulated:
        raise InputError(_("Ratings cannot be added to simulated data."))
    existing_ratings, mapping = _load_existing_ratings(store, existing, upload, request)
    is_confidential = not (existing or request).named_raters
    imported = read_ratings(path, mapping, is_confidential, existing_ratings)
    imported, mapping = prepare_ratings(store, imported, mapping, import_id, upload.sha256, is_confidential)
    if existing is None or existing_ratings is None:
        return _PreparedImport(upload, existing, mapping, imported)
    try:
        appended = append_ratings(
            existing_ratings, imported.ratings, request.recurring or "ask", request.allow_duplicate
        )
    except RecurringOfferingsError as error:
        recurrence = error.recurrence
        return _PreparedImport(upload, existing, mapping, imported, recurrence.is_repeated, recurrence, True)
    report = imported.report.model_copy(update={"warnings": imported.report.warnings + appended.warnings})
    scales = choose_scales(existing, imported.scales, appended.ratings)
    imported = replace(imported, ratings=appended.ratings, report=report, scales=scales)
    return _PreparedImport(upload, existing, mapping, imported, appended.repeated, appended.recurrence)


def _load_existing_ratings(
    store: Store, dataset: DatasetView | None, upload: UploadView, request: ImportRequest
) -> tuple[Ratings | None, Mapping]:
    """Return the ratings to append to, and the mapping of `request` merged with the stored identity fields.

    The ratings exclude `request.replace_import`, and are None if no others remain.
    """
    if dataset is None:
        return None, apply_stored_identity_fields(store, None, request.mapping)
    ratings = load_remaining_ratings(store, dataset)
    if not request.replace_import:
        return ratings, apply_stored_identity_fields(store, dataset.id, request.mapping)
    replaced = dataset.get_file(request.replace_import)
    # Re-importing the same file revokes the aliases that its earlier mapping defined.
    revoked = replaced.mapping if replaced.sha256 == upload.sha256 else None
    if ratings and not replaced.expired_at:
        ratings = remove_import(ratings, replaced.id)
    return ratings, apply_stored_identity_fields(store, dataset.id, request.mapping, revoked)


def _has_imported_file(dataset: DatasetView, upload: UploadView, request: ImportRequest) -> bool:
    return any(
        file.sha256 == upload.sha256 and file.mapping.sheet == request.mapping.sheet
        for file in dataset.files
        if file.id != request.replace_import
    )
