"""The pages that list, edit and order terms."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Request, Response

from raterlens_backend.directory import names, terms
from raterlens_backend.storage.record_tables import Term
from raterlens_backend.storage.store import Store
from raterlens_backend.terms.term_datasets import get_current_release_ids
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

router = APIRouter(prefix="/terms")


@router.get("")
def list_terms(request: Request, store: Storage, query: Annotated[ListQuery, Query()]) -> Response:
    return render_page(request, "directory/terms.html", form=NameForm(), **_build_list_context(store, query))


@router.post("")
def create_term(request: Request, store: Storage, form: Annotated[NameForm, Form()]) -> Response:
    try:
        terms.create_term(store, names.NameInput(name=form.name).name)
    except FORM_ERRORS as error:
        context = _build_list_context(store, ListQuery())
        return render_form_error(request, error, "directory/terms.html", form=form, **context)
    return build_redirect("/terms?saved=1")


@router.post("/{term_id}/delete")
def delete_term(store: Storage, term_id: Id) -> Response:
    names.delete_record(store, Term, term_id)
    return build_redirect("/terms?saved=1")


@router.post("/{term_id}/edit")
def change_term(request: Request, store: Storage, term_id: Id, form: Annotated[NameForm, Form()]) -> Response:
    try:
        terms.change_term(store, term_id, names.NameChanges(**form.model_dump()))
    except FORM_ERRORS as error:
        context = _build_edit_context(store, term_id) | {"form": form}
        return render_form_error(request, error, "directory/term.html", **context)
    return build_redirect("/terms?saved=1")


@router.post("/{term_id}/join")
def join_terms(store: Storage, term_id: Id, join: Annotated[JoinForm, Form()]) -> Response:
    terms.join_terms(store, term_id, join.into_id)
    return build_redirect("/terms?saved=1")


@router.get("/{term_id}/edit")
def show_term_form(request: Request, store: Storage, term_id: Id, query: Annotated[EditQuery, Query()]) -> Response:
    context = _build_edit_context(store, term_id)
    if query.into_id:
        context["into"] = terms.get_term(store, query.into_id)
        context["shared_course_count"] = terms.count_shared_courses(store, term_id, query.into_id)
    return render_page(request, "directory/term.html", **context)


@router.post("/{term_id}/move")
def move_term(store: Storage, term_id: Id, position: Annotated[int, Form()]) -> Response:
    terms.move_term(store, term_id, position)
    return build_redirect("/terms?saved=1")


@router.post("/order")
def apply_term_order(store: Storage) -> Response:
    terms.set_term_order(store, [term.id for term in reversed(names.list_choices(store, Term))])
    return build_redirect("/terms?saved=1")


def _build_list_context(store: Store, query: ListQuery) -> dict[str, Any]:
    return {
        "page": terms.list_terms(store, query),
        "query": query,
        "conflicts": terms.list_conflicting_datasets(store),
        "release_ids": get_current_release_ids(store),
    }


def _build_edit_context(store: Store, term_id: str) -> dict[str, Any]:
    term = terms.get_term(store, term_id)
    return {"record": term, "form": NameForm(name=term.name), "choices": names.list_choices(store, Term)}
