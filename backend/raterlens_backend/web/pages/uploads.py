"""The mapping screen. Every rendering performs a dry run of the mapping that it shows."""

from dataclasses import dataclass
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Form, Query, Request, Response, UploadFile

from raterlens.data import MAX_COLUMNS, Mapping, RatingsPreview
from raterlens.errors import InputError
from raterlens.nouns import inflect_noun
from raterlens_backend.datasets import management, uploads
from raterlens_backend.datasets.uploads import ReadOptions
from raterlens_backend.imports import importing
from raterlens_backend.imports.importing import ImportDestination, SavedMapping
from raterlens_backend.imports.pseudonyms import restore_rater_headers
from raterlens_backend.web.dependencies import Id, Storage
from raterlens_backend.web.forms.mapping_draft import MappingDraft
from raterlens_backend.web.forms.mapping_form import (
    COVARIATE_ROLES,
    CUSTOM_ORDER,
    MappingFields,
    MappingForm,
    get_role_labels,
    parse_answers,
)
from raterlens_backend.web.rendering import build_redirect, render_page

router = APIRouter(prefix="/uploads")

DECISION_FIELDS = {"recurring", "allow_duplicate"}


class MappingQuery(ReadOptions):
    dataset: str = ""  # id of the data set to append to
    replace: str = ""  # id of its import to replace
    saved: str = ""  # The data set whose mapping is the starting point, or "none"; by default the best match.


@dataclass
class MappingPage:
    request: Request
    store: Storage
    upload_id: Id

    def check_mapping(self, draft: MappingDraft, mapping: Mapping) -> None:
        draft.fields = mapping.model_dump()
        request = draft.destination.build_request(mapping)
        draft.dry_run = importing.dry_run_import(self.store, self.upload_id, request)

    def render(self, file: RatingsPreview, draft: MappingDraft) -> Response:
        return render_page(
            self.request,
            "mapping/screen.html",
            upload=uploads.open_upload(self.store, self.upload_id)[0],
            file=file,
            draft=draft,
            datasets=[dataset for dataset in management.list_datasets(self.store) if not dataset.simulated],
            saved=importing.list_saved_mappings(self.store, file),
            custom_order=CUSTOM_ORDER,
            default_target_word=inflect_noun("teacher").singular,
            role_labels=get_role_labels(),
            covariate_roles=COVARIATE_ROLES,
        )


async def _read_import_answers(request: Request) -> list[MappingFields]:
    return parse_answers({name: str(value) for name, value in (await request.form()).items()})


async def _read_recurrence_answer(request: Request) -> MappingFields:
    """Return the fields of ImportDestination that the answer about recurring offerings sets."""
    form = await request.form()
    # An answer given for the data set that the page showed does not apply to another one.
    if form.get("shown_dataset", form.get("dataset_id")) != form.get("dataset_id"):
        return ImportDestination().model_dump(include={"replace_import", *DECISION_FIELDS})
    answer = ImportDestination.model_validate_json(str(form.get("recurrence", "{}")))
    return answer.model_dump(include=DECISION_FIELDS, exclude_unset=True)


@router.post("")
def upload_file(store: Storage, file: UploadFile, dataset: str = "", replace: str = "") -> Response:
    upload_id = uploads.receive_upload(store, file.filename, file.file).id
    query = urlencode({name: value for name, value in {"dataset": dataset, "replace": replace}.items() if value})
    return build_redirect(f"/uploads/{upload_id}" + (query and f"?{query}"))


@router.post("/{upload_id}/delete")
def delete_upload(store: Storage, upload_id: Id) -> Response:
    uploads.delete_upload(store, upload_id)
    return build_redirect("/")


@router.get("/{upload_id}")
def show_mapping(screen: Annotated[MappingPage, Depends()], start: Annotated[MappingQuery, Query()]) -> Response:
    file = uploads.preview_upload(screen.store, screen.upload_id, start)
    saved = importing.list_saved_mappings(screen.store, file)
    source_id = start.saved or start.dataset
    based_on = next((candidate for candidate in saved if source_id in ("", candidate.dataset_id)), None)
    destination = ImportDestination(dataset_id=start.dataset, replace_import=start.dataset and start.replace)
    if destination.replace_import and not start.saved:
        dataset = management.get_dataset(screen.store, start.dataset)
        replaced = dataset.get_file(start.replace)
        if replaced.upload_id == screen.upload_id and not any(start.to_kwargs().values()):  # "Map again"
            file = uploads.preview_upload(screen.store, screen.upload_id, ReadOptions(**dict(replaced.mapping)))
            restored = restore_rater_headers(replaced.mapping, file, screen.store.directory.get_key("pseudonyms"))
            based_on = SavedMapping(dataset_id=dataset.id, name=dataset.name, mapping=restored)
    mapping = based_on.mapping if based_on else file.mapping_with_scales
    draft = MappingDraft(file.proposal, destination, based_on=based_on)
    if mapping:
        draft.low_is_best = mapping.low_is_best if based_on else None
        screen.check_mapping(draft, mapping)
    return screen.render(file, draft)


@router.post("/{upload_id}", form_limits={"max_fields": 4 * MAX_COLUMNS})
def submit_mapping(
    screen: Annotated[MappingPage, Depends()],
    form: Annotated[MappingForm, Form()],
    answers: Annotated[list[MappingFields], Depends(_read_import_answers)],
    decision: Annotated[MappingFields, Depends(_read_recurrence_answer)],
) -> Response:
    form = form.model_copy(update=decision)
    draft = MappingDraft(form.parse_mapping_fields(), form, form.low_is_best, form.long_items)
    try:
        mapping = form.build_mapping(answers)
        screen.check_mapping(draft, mapping)
        if form.action == "import" and draft.is_ready:
            dataset = importing.import_upload(screen.store, screen.upload_id, form.build_request(mapping))
            return build_redirect(f"/datasets/{dataset.id}")
    except InputError as error:
        draft.error = str(error)
    file = uploads.preview_upload(screen.store, screen.upload_id, ReadOptions.model_validate(draft.fields))
    response = screen.render(file, draft)
    response.status_code = 422 if form.action == "import" else 200
    return response
