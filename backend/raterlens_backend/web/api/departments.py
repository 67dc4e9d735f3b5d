"""API routes for departments and faculties."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from raterlens_backend.directory import departments, names
from raterlens_backend.directory.departments import (
    AccessChange,
    DepartmentChanges,
    DepartmentInput,
    DepartmentJoinInput,
    DepartmentView,
)
from raterlens_backend.pagination import Listing
from raterlens_backend.storage.record_tables import Department
from raterlens_backend.web.dependencies import Id, Storage
from raterlens_backend.web.middleware.auditing import add_audit_event

router = APIRouter(prefix="/departments")


@router.get("")
def list_departments(store: Storage, query: Annotated[names.SearchQuery, Query()]) -> Listing[DepartmentView]:
    """List the departments and faculties."""
    return departments.list_departments(store, query)


@router.post("", status_code=201)
def create_department(store: Storage, fields: DepartmentInput) -> DepartmentView:
    """Add a department, or a faculty, which is a department that others have as their parent."""
    return departments.create_department(store, fields)


@router.get("/{department_id}")
def get_department(store: Storage, department_id: Id) -> DepartmentView:
    """Get a department."""
    return departments.get_department(store, department_id)


@router.patch("/{department_id}")
def change_department(
    request: Request, store: Storage, department_id: Id, changes: DepartmentChanges
) -> DepartmentView:
    """Rename a department, also in the ratings, or move it to another faculty."""
    _audit_change(request, department_id, departments.change_department(store, department_id, changes))
    return departments.get_department(store, department_id)


@router.post("/{department_id}/join")
def join_departments(request: Request, store: Storage, department_id: Id, join: DepartmentJoinInput) -> DepartmentView:
    """Make a department a spelling of another, which gets its ratings, people, departments and deans."""
    _audit_change(request, join.into_id, departments.join_departments(store, department_id, join))
    return departments.get_department(store, join.into_id)


@router.delete("/{department_id}", status_code=204)
def delete_department(store: Storage, department_id: Id) -> None:
    """Delete a department that nothing refers to."""
    names.delete_record(store, Department, department_id)


def _audit_change(request: Request, department_id: str, access_changes: list[AccessChange]) -> None:
    add_audit_event(request, "change", department=department_id)
    for change in access_changes:
        add_audit_event(request, "account-change", department=department_id, account=change.account_id)
