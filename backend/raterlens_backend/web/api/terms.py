"""API routes that list, edit and order terms."""

from typing import Annotated

from fastapi import APIRouter, Query

from raterlens_backend.directory import names, terms
from raterlens_backend.directory.terms import TermOrder, TermView
from raterlens_backend.pagination import Listing
from raterlens_backend.storage.record_tables import Term
from raterlens_backend.web.dependencies import Id, Storage

router = APIRouter(prefix="/terms")


@router.get("")
def list_terms(store: Storage, query: Annotated[names.SearchQuery, Query()]) -> Listing[TermView]:
    """List the terms, latest first."""
    return terms.list_terms(store, query)


@router.post("", status_code=201)
def create_term(store: Storage, fields: names.NameInput) -> TermView:
    """Add a term at the position in time that its name suggests."""
    return terms.create_term(store, fields.name)


@router.put("/order", status_code=204)
def set_term_order(store: Storage, order: TermOrder) -> None:
    """Set the order of all terms, also in the ratings of every data set."""
    terms.set_term_order(store, order.term_ids)


@router.get("/{term_id}")
def get_term(store: Storage, term_id: Id) -> TermView:
    """Get a term."""
    return terms.get_term(store, term_id)


@router.patch("/{term_id}")
def change_term(store: Storage, term_id: Id, changes: names.NameChanges) -> TermView:
    """Rename a term, also in the ratings."""
    return terms.change_term(store, term_id, changes)


@router.post("/{term_id}/join")
def join_terms(store: Storage, term_id: Id, join: names.JoinInput) -> TermView:
    """Make a term a spelling of another, which gets its ratings and offerings."""
    return terms.join_terms(store, term_id, join.into_id)


@router.delete("/{term_id}", status_code=204)
def delete_term(store: Storage, term_id: Id) -> None:
    """Delete a term that nothing refers to."""
    names.delete_record(store, Term, term_id)
