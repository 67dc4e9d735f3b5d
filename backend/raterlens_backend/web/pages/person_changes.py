"""The pages that preview and confirm a rename, merge, split or erasure."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import BaseModel, ValidationError

from raterlens.errors import InputError
from raterlens_backend.directory.person_search import search_people
from raterlens_backend.errors import ConflictError
from raterlens_backend.people.changes import OutdatedPreviewError
from raterlens_backend.people.details import get_person
from raterlens_backend.people.merging import ConfirmedMerge, MergeRequest
from raterlens_backend.people.previews import ChangePreview, Confirmation
from raterlens_backend.people.renaming import ConfirmedRename, RenameRequest
from raterlens_backend.people.splitting import ConfirmedSplit, SplitRequest
from raterlens_backend.storage.store import Store
from raterlens_backend.web.api import people as api
from raterlens_backend.web.dependencies import Id, Storage
from raterlens_backend.web.forms.account_forms import render_form_error
from raterlens_backend.web.forms.person_forms import ChangeForm
from raterlens_backend.web.rendering import build_redirect, render_page

FORM_ERRORS = (ValidationError, InputError, ConflictError)

router = APIRouter()


@dataclass(frozen=True)
class ChangePage:
    """The page of one kind of change, whose handlers delegate to those of the API."""

    action: str  # the last segment of the path, and the name of the template
    request_type: type[BaseModel] | None  # None if the preview has no parameters
    confirmed_type: type[Confirmation]
    build_preview: Callable[..., ChangePreview]
    apply_change: Callable[..., Any]  # returns the person to show next, or None

    def show_form(
        self, request: Request, store: Storage, person_id: Id, form: Annotated[ChangeForm, Query()]
    ) -> Response:
        return self._render_form(request, store, person_id, form)

    def confirm_change(
        self, request: Request, store: Storage, person_id: Id, form: Annotated[ChangeForm, Form()]
    ) -> Response:
        try:
            body = self.confirmed_type.model_validate(form.parse_request_fields(self.confirmed_type))
            person = self.apply_change(request, store, person_id, body)
        except FORM_ERRORS as error:
            form.preview = isinstance(error, OutdatedPreviewError)
            return self._render_form(request, store, person_id, form, error)
        return build_redirect(f"/people/{person.id}" if person else "/people")

    def _render_form(
        self, request: Request, store: Store, person_id: str, form: ChangeForm, error: Exception | None = None
    ) -> Response:
        person, preview = get_person(store, person_id), None
        try:
            if self.request_type is None:
                preview = self.build_preview(store, person_id)
            elif form.preview:
                body = self.request_type.model_validate(form.parse_request_fields(self.request_type))
                preview = self.build_preview(store, person_id, body)
        except FORM_ERRORS as preview_error:
            error = preview_error
        selected_id = form.other_id if form.other_id.isalnum() else None
        choices = search_people(store, form.search, selected_id)
        other = get_person(store, form.other_id) if any(row.id == selected_id for row in choices.people) else None
        context = {"person": person, "other": other, "form": form, "preview": preview, "choices": choices}
        template = f"people/{self.action}.html"
        if error:
            return render_form_error(request, error, template, **context)
        return render_page(request, template, **context)


for page in (
    ChangePage("rename", RenameRequest, ConfirmedRename, api.preview_rename, api.rename_person),
    ChangePage("merge", MergeRequest, ConfirmedMerge, api.preview_merge, api.merge_people),
    ChangePage("split", SplitRequest, ConfirmedSplit, api.preview_split, api.split_person),
    ChangePage("erase", None, Confirmation, api.preview_erasure, api.erase_person),
):
    router.get(f"/{{person_id}}/{page.action}")(page.show_form)
    router.post(f"/{{person_id}}/{page.action}")(page.confirm_change)
