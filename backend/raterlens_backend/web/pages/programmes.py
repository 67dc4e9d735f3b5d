"""The pages of degree programmes."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Request, Response

from raterlens_backend.directory import names, programmes
from raterlens_backend.storage.record_tables import Programme
from raterlens_backend.storage.store import Store
from raterlens_backend.web.dependencies import Id, Storage
from raterlens_backend.web.forms.account_forms import render_form_error
from raterlens_backend.web.forms.directory_forms import (
    FORM_ERRORS,
    EditQuery,
    JoinForm,
    ListQuery,
    NameForm,
)
from raterlens_backend.web.rendering import build_redirect, render_page

router = APIRouter(prefix="/programmes")


@router.get("")
def list_programmes(request: Request, store: Storage, query: Annotated[ListQuery, Query()]) -> Response:
    return render_page(request, "directory/programmes.html", form=NameForm(), **_build_list_context(store, query))


@router.post("")
def create_programme(request: Request, store: Storage, form: Annotated[NameForm, Form()]) -> Response:
    try:
        programmes.create_programme(store, names.NameInput(name=form.name).name)
    except FORM_ERRORS as error:
        context = _build_list_context(store, ListQuery())
        return render_form_error(request, error, "directory/programmes.html", form=form, **context)
    return build_redirect("/programmes?saved=1")


@router.post("/{programme_id}/delete")
def delete_programme(store: Storage, programme_id: Id) -> Response:
    names.delete_record(store, Programme, programme_id)
    return build_redirect("/programmes?saved=1")


@router.post("/{programme_id}/edit")
def change_programme(request: Request, store: Storage, programme_id: Id, form: Annotated[NameForm, Form()]) -> Response:
    try:
        programmes.change_programme(store, programme_id, names.NameChanges(**form.model_dump()))
    except FORM_ERRORS as error:
        context = _build_edit_context(store, programme_id) | {"form": form}
        return render_form_error(request, error, "directory/programme.html", **context)
    return build_redirect("/programmes?saved=1")


@router.post("/{programme_id}/join")
def join_programmes(store: Storage, programme_id: Id, join: Annotated[JoinForm, Form()]) -> Response:
    programmes.join_programmes(store, programme_id, join.into_id)
    return build_redirect("/programmes?saved=1")


@router.get("/{programme_id}/edit")
def show_programme_form(
    request: Request, store: Storage, programme_id: Id, query: Annotated[EditQuery, Query()]
) -> Response:
    context = _build_edit_context(store, programme_id)
    if query.into_id:
        context["into"] = programmes.get_programme(store, query.into_id)
    return render_page(request, "directory/programme.html", **context)


def _build_list_context(store: Store, query: ListQuery) -> dict[str, Any]:
    return {"page": programmes.list_programmes(store, query), "query": query}


def _build_edit_context(store: Store, programme_id: str) -> dict[str, Any]:
    programme = programmes.get_programme(store, programme_id)
    return {"record": programme, "form": NameForm(name=programme.name), "choices": names.list_choices(store, Programme)}
