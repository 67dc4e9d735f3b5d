"""The pages that list and edit offerings."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Request, Response

from raterlens_backend.directory import names, offering_edits, offerings
from raterlens_backend.directory.offering_edits import OfferingChanges, OfferingInput
from raterlens_backend.storage.record_tables import Department, Programme, Term
from raterlens_backend.storage.store import Store
from raterlens_backend.web.dependencies import FormQuery, Id, Storage
from raterlens_backend.web.forms.account_forms import render_form_error
from raterlens_backend.web.forms.directory_forms import FORM_ERRORS, NewOfferingForm, OfferingForm
from raterlens_backend.web.rendering import build_redirect, render_page

router = APIRouter(prefix="/offerings")


class OfferingFormQuery(FormQuery, offerings.OfferingQuery):
    saved: bool = False


@router.get("")
def list_offerings(request: Request, store: Storage, query: Annotated[OfferingFormQuery, Query()]) -> Response:
    return render_page(request, "directory/offerings.html", form=NewOfferingForm(), **_build_list_context(store, query))


@router.post("")
def create_offering(request: Request, store: Storage, form: Annotated[NewOfferingForm, Form()]) -> Response:
    try:
        offering = offering_edits.create_offering(store, OfferingInput(**form.parse_fields()))
    except FORM_ERRORS as error:
        context = _build_list_context(store, OfferingFormQuery())
        return render_form_error(request, error, "directory/offerings.html", form=form, **context)
    return build_redirect(f"/offerings/{offering.id}/edit?saved=1")


@router.get("/{offering_id}/edit")
def show_offering_form(request: Request, store: Storage, offering_id: Id, saved: bool = False) -> Response:
    return render_page(request, "directory/offering.html", saved=saved, **_build_edit_context(store, offering_id))


@router.post("/{offering_id}/edit")
def change_offering(
    request: Request, store: Storage, offering_id: Id, form: Annotated[OfferingForm, Form()]
) -> Response:
    context = _build_edit_context(store, offering_id)
    try:
        offering_edits.change_offering(store, offering_id, OfferingChanges(**form.parse_changes(context["form"])))
    except FORM_ERRORS as error:
        return render_form_error(request, error, "directory/offering.html", **context | {"form": form})
    return build_redirect(f"/offerings/{offering_id}/edit?saved=1")


@router.post("/{offering_id}/delete")
def delete_offering(store: Storage, offering_id: Id) -> Response:
    offering_edits.delete_offering(store, offering_id)
    return build_redirect("/offerings?saved=1")


def _build_choices(store: Store) -> dict[str, Any]:
    return {
        "departments": names.list_choices(store, Department),
        "programmes": names.list_choices(store, Programme),
        "course_types": offerings.list_course_types(store),
    }


def _build_list_context(store: Store, query: OfferingFormQuery) -> dict[str, Any]:
    page = offerings.list_offerings(store, query)
    return {"page": page, "query": query, "terms": names.list_choices(store, Term), **_build_choices(store)}


def _build_edit_context(store: Store, offering_id: str) -> dict[str, Any]:
    offering = offerings.get_offering(store, offering_id)
    return {"offering": offering, "form": OfferingForm.from_offering(offering), **_build_choices(store)}
