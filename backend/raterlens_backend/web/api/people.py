"""API routes for people. A rename, merge, split or erasure needs the fingerprint that its dry run returns."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from raterlens_backend.pagination import Listing
from raterlens_backend.people import details, editing, erasing, listing, merging, renaming, splitting
from raterlens_backend.people.details import PersonView
from raterlens_backend.people.listing import PeopleQuery, PersonSummary
from raterlens_backend.people.previews import ChangePreview, Confirmation
from raterlens_backend.web.dependencies import CurrentViewer, Id, Storage
from raterlens_backend.web.middleware.auditing import add_audit_event

router = APIRouter(prefix="/people")


@router.get("")
def list_people(store: Storage, query: Annotated[PeopleQuery, Query()]) -> Listing[PersonSummary]:
    """List people by name. The search covers names, spellings, ids and e-mail addresses."""
    return listing.list_people(store, query)


@router.post("", status_code=201)
def create_person(request: Request, store: Storage, viewer: CurrentViewer, body: editing.NewPerson) -> PersonView:
    """Add a person. Ratings with their staff id become theirs, whenever these are imported."""
    person = editing.create_person(store, body, viewer)
    add_audit_event(request, "change", person=person.id)
    return person


@router.get("/{person_id}")
def get_person(store: Storage, person_id: Id) -> PersonView:
    """Return a person with their departments, ids and spellings."""
    return details.get_person(store, person_id)


@router.patch("/{person_id}")
def edit_person(store: Storage, viewer: CurrentViewer, person_id: Id, body: editing.PersonEdit) -> PersonView:
    """Change the given fields of a person. A release invites a changed `email` only if an admin has changed it."""
    return editing.edit_person(store, person_id, body, viewer)


@router.post("/{person_id}/rename/dry-run")
def preview_rename(store: Storage, person_id: Id, body: renaming.RenameRequest) -> ChangePreview:
    """Preview a renaming. The change needs the returned `fingerprint`, and gets 409 if that is outdated."""
    return renaming.plan_rename(store, person_id, body).preview


@router.post("/{person_id}/rename")
def rename_person(request: Request, store: Storage, person_id: Id, body: renaming.ConfirmedRename) -> PersonView:
    """Change the display name. The old name becomes a spelling."""
    renaming.rename_person(store, person_id, body)
    add_audit_event(request, "rename", person=person_id)
    return details.get_person(store, person_id)


@router.post("/{person_id}/merge/dry-run")
def preview_merge(store: Storage, person_id: Id, body: merging.MergeRequest) -> ChangePreview:
    """Preview a merge. The change needs the returned `fingerprint`, and gets 409 if that is outdated."""
    return merging.plan_merge(store, person_id, body).preview


@router.post("/{person_id}/merge")
def merge_people(request: Request, store: Storage, person_id: Id, body: merging.ConfirmedMerge) -> PersonView:
    """Give this person the sheets, comments, reports, spellings and accounts of another one."""
    merging.merge_people(store, person_id, body)
    add_audit_event(request, "merge", person=person_id, other_person=body.other_id)
    return details.get_person(store, person_id)


@router.post("/{person_id}/split/dry-run")
def preview_split(store: Storage, person_id: Id, body: splitting.SplitRequest) -> ChangePreview:
    """Preview a split. The change needs the returned `fingerprint`, and gets 409 if that is outdated."""
    return splitting.plan_split(store, person_id, body).preview


@router.post("/{person_id}/split")
def split_person(request: Request, store: Storage, person_id: Id, body: splitting.ConfirmedSplit) -> PersonView:
    """Move offerings to a new or an existing person, and return that person."""
    other_id = splitting.split_person(store, person_id, body)
    add_audit_event(request, "split", person=person_id, other_person=other_id)
    return details.get_person(store, other_id)


@router.post("/{person_id}/erase/dry-run")
def preview_erasure(store: Storage, person_id: Id) -> ChangePreview:
    """Preview an erasure. The change needs the returned `fingerprint`, and gets 409 if that is outdated."""
    return erasing.plan_erasure(store, person_id).preview


@router.post("/{person_id}/erase", status_code=204)
def erase_person(request: Request, store: Storage, person_id: Id, body: Confirmation) -> None:
    """Erase the person with their ratings, comments and reports, and delete the analyses and uploads that have them."""
    erasing.erase_person(store, person_id, body)
    add_audit_event(request, "erasure", person=person_id)
