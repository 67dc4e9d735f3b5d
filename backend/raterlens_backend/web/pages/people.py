"""The pages that list, show, create and edit people."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Request, Response

from raterlens_backend.directory.person_search import list_department_choices
from raterlens_backend.people.details import get_person
from raterlens_backend.people.editing import NewPerson, PersonEdit
from raterlens_backend.people.listing import PeopleQuery
from raterlens_backend.storage.store import Store
from raterlens_backend.web.api import people as api
from raterlens_backend.web.dependencies import CurrentViewer, FormQuery, Id, Storage
from raterlens_backend.web.forms.account_forms import render_form_error
from raterlens_backend.web.forms.person_forms import PersonForm
from raterlens_backend.web.pages import person_changes
from raterlens_backend.web.pages.person_changes import FORM_ERRORS
from raterlens_backend.web.rendering import build_redirect, render_page

router = APIRouter(prefix="/people")
router.include_router(person_changes.router)

PostedPerson = Annotated[PersonForm, Form()]


class PeopleFormQuery(FormQuery, PeopleQuery):
    pass


@router.get("")
def show_people(
    request: Request, store: Storage, viewer: CurrentViewer, query: Annotated[PeopleFormQuery, Query()]
) -> Response:
    return render_page(request, "people/list.html", viewer=viewer, **_build_list_context(store, query, PersonForm()))


@router.post("")
def create_person(request: Request, store: Storage, viewer: CurrentViewer, form: PostedPerson) -> Response:
    try:
        person = api.create_person(request, store, viewer, NewPerson(name=form.name, **form.parse_edit_fields()))
    except FORM_ERRORS as error:
        context = _build_list_context(store, PeopleQuery(), form)
        return render_form_error(request, error, "people/list.html", viewer=viewer, **context)
    return build_redirect(f"/people/{person.id}")


@router.get("/{person_id}")
def show_person(request: Request, store: Storage, viewer: CurrentViewer, person_id: Id) -> Response:
    return render_page(request, "people/person.html", viewer=viewer, person=get_person(store, person_id))


@router.get("/{person_id}/edit")
def show_edit_form(request: Request, store: Storage, person_id: Id) -> Response:
    person, departments = get_person(store, person_id), list_department_choices(store)
    form = PersonForm.from_person(person)
    return render_page(request, "people/edit.html", person=person, form=form, departments=departments)


@router.post("/{person_id}/edit")
def edit_person(request: Request, store: Storage, viewer: CurrentViewer, person_id: Id, form: PostedPerson) -> Response:
    try:
        api.edit_person(store, viewer, person_id, PersonEdit(**form.parse_edit_fields()))
    except FORM_ERRORS as error:
        person, departments = get_person(store, person_id), list_department_choices(store)
        return render_form_error(request, error, "people/edit.html", person=person, form=form, departments=departments)
    return build_redirect(f"/people/{person_id}")


def _build_list_context(store: Store, query: PeopleQuery, form: PersonForm) -> dict[str, Any]:
    departments = list_department_choices(store)
    return {"query": query, "page": api.list_people(store, query), "departments": departments, "form": form}
