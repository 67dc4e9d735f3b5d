"""The pages of departments and faculties."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Request, Response

from raterlens_backend.directory import departments, names
from raterlens_backend.directory.departments import (
    AccessChangeError,
    DepartmentChanges,
    DepartmentInput,
    DepartmentJoinInput,
)
from raterlens_backend.storage.record_tables import Department
from raterlens_backend.storage.store import Store
from raterlens_backend.web.api import departments as api
from raterlens_backend.web.dependencies import Id, Storage
from raterlens_backend.web.forms.account_forms import render_form_error
from raterlens_backend.web.forms.directory_forms import (
    FORM_ERRORS,
    DepartmentForm,
    EditQuery,
    JoinForm,
    ListQuery,
)
from raterlens_backend.web.rendering import build_redirect, render_page

router = APIRouter(prefix="/departments")


@router.get("")
def list_departments(request: Request, store: Storage, query: Annotated[ListQuery, Query()]) -> Response:
    return render_page(
        request, "directory/departments.html", form=DepartmentForm(), **_build_list_context(store, query)
    )


@router.post("")
def create_department(request: Request, store: Storage, form: Annotated[DepartmentForm, Form()]) -> Response:
    try:
        departments.create_department(store, DepartmentInput(name=form.name, parent_id=form.parent_id or None))
    except FORM_ERRORS as error:
        context = _build_list_context(store, ListQuery())
        return render_form_error(request, error, "directory/departments.html", form=form, **context)
    return build_redirect("/departments?saved=1")


@router.post("/{department_id}/delete")
def delete_department(store: Storage, department_id: Id) -> Response:
    names.delete_record(store, Department, department_id)
    return build_redirect("/departments?saved=1")


@router.get("/{department_id}/edit")
def show_department_form(
    request: Request, store: Storage, department_id: Id, query: Annotated[EditQuery, Query()]
) -> Response:
    context = _build_edit_context(store, department_id)
    if query.into_id:
        context["into"] = departments.get_department(store, query.into_id)
        context["access_changes"] = departments.preview_join(store, department_id, query.into_id)
    return render_page(request, "directory/department.html", **context)


@router.post("/{department_id}/edit")
def change_department(
    request: Request, store: Storage, department_id: Id, form: Annotated[DepartmentForm, Form()]
) -> Response:
    try:
        changes = DepartmentChanges(**form.model_dump() | {"parent_id": form.parent_id or None})
        api.change_department(request, store, department_id, changes)
    except FORM_ERRORS as error:
        access_changes = error.changes if isinstance(error, AccessChangeError) else []
        context = _build_edit_context(store, department_id) | {"form": form, "access_changes": access_changes}
        return render_form_error(request, error, "directory/department.html", **context)
    return build_redirect("/departments?saved=1")


@router.post("/{department_id}/join")
def join_departments(
    request: Request, store: Storage, department_id: Id, form: Annotated[JoinForm, Form()]
) -> Response:
    try:
        api.join_departments(request, store, department_id, DepartmentJoinInput(**form.model_dump()))
    except AccessChangeError:  # a dean was added after the preview
        return build_redirect(f"/departments/{department_id}/edit?into_id={form.into_id}")
    return build_redirect("/departments?saved=1")


def _build_list_context(store: Store, query: ListQuery) -> dict[str, Any]:
    page = departments.list_departments(store, query)
    return {"page": page, "query": query, "choices": names.list_choices(store, Department)}


def _build_edit_context(store: Store, department_id: str) -> dict[str, Any]:
    department = departments.get_department(store, department_id)
    form = DepartmentForm(name=department.name, parent_id=department.parent.id if department.parent else "")
    return {"record": department, "form": form, "choices": names.list_choices(store, Department), "access_changes": []}
