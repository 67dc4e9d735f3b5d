"""API routes that list and edit offerings."""

from typing import Annotated

from fastapi import APIRouter, Query

from raterlens_backend.directory import offering_edits, offerings
from raterlens_backend.directory.offering_edits import OfferingChanges, OfferingInput
from raterlens_backend.directory.offerings import OfferingQuery, OfferingSummary
from raterlens_backend.pagination import Listing
from raterlens_backend.web.dependencies import Id, Storage

router = APIRouter(prefix="/offerings")


@router.get("")
def search_offerings(store: Storage, query: Annotated[OfferingQuery, Query()]) -> Listing[OfferingSummary]:
    """List the offerings of all data sets and course lists, latest term first."""
    return offerings.list_offerings(store, query)


@router.post("", status_code=201)
def create_offering(store: Storage, fields: OfferingInput) -> OfferingSummary:
    """Add an offering without sheets. Sheets of its term and course code join it later."""
    return offering_edits.create_offering(store, fields)


@router.get("/{offering_id}")
def get_offering(store: Storage, offering_id: Id) -> OfferingSummary:
    """Get an offering."""
    return offerings.get_offering(store, offering_id)


@router.patch("/{offering_id}")
def change_offering(store: Storage, offering_id: Id, changes: OfferingChanges) -> OfferingSummary:
    """Edit an offering in the directory. Its ratings, and so analyses and releases, keep the values of the files."""
    return offering_edits.change_offering(store, offering_id, changes)


@router.delete("/{offering_id}", status_code=204)
def delete_offering(store: Storage, offering_id: Id) -> None:
    """Delete an offering that has no sheets."""
    offering_edits.delete_offering(store, offering_id)
