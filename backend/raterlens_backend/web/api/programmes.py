"""API routes for degree programmes."""

from typing import Annotated

from fastapi import APIRouter, Query

from raterlens_backend.directory import names, programmes
from raterlens_backend.directory.programmes import ProgrammeView
from raterlens_backend.pagination import Listing
from raterlens_backend.storage.record_tables import Programme
from raterlens_backend.web.dependencies import Id, Storage

router = APIRouter(prefix="/programmes")


@router.get("")
def list_programmes(store: Storage, query: Annotated[names.SearchQuery, Query()]) -> Listing[ProgrammeView]:
    """List the programmes by name."""
    return programmes.list_programmes(store, query)


@router.post("", status_code=201)
def create_programme(store: Storage, fields: names.NameInput) -> ProgrammeView:
    """Add a programme."""
    return programmes.create_programme(store, fields.name)


@router.get("/{programme_id}")
def get_programme(store: Storage, programme_id: Id) -> ProgrammeView:
    """Get a programme."""
    return programmes.get_programme(store, programme_id)


@router.patch("/{programme_id}")
def change_programme(store: Storage, programme_id: Id, changes: names.NameChanges) -> ProgrammeView:
    """Rename a programme."""
    return programmes.change_programme(store, programme_id, changes)


@router.post("/{programme_id}/join")
def join_programmes(store: Storage, programme_id: Id, join: names.JoinInput) -> ProgrammeView:
    """Make a programme a spelling of another, which gets its offerings."""
    return programmes.join_programmes(store, programme_id, join.into_id)


@router.delete("/{programme_id}", status_code=204)
def delete_programme(store: Storage, programme_id: Id) -> None:
    """Delete a programme that has no offerings."""
    names.delete_record(store, Programme, programme_id)
