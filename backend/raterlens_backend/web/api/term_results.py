"""API routes for the results of terms and offerings that need no model."""

from typing import Annotated

from fastapi import APIRouter, Query

from raterlens_backend.terms import offering_results, term_results
from raterlens_backend.terms.offering_results import OfferingResults
from raterlens_backend.terms.term_results import TermResults, TermSelection
from raterlens_backend.web.dependencies import Id, Storage

router = APIRouter()


@router.get("/terms/{term_id}/results")
def get_term_results(store: Storage, term_id: Id, selection: Annotated[TermSelection, Query()]) -> TermResults:
    """Get a term's totals, response rate and answer distributions in one data set. `/offerings` lists its offerings."""
    return term_results.get_term_results(store, term_id, selection)


@router.get("/offerings/{offering_id}/results")
def get_offering_results(store: Storage, offering_id: Id) -> OfferingResults:
    """Get the answer distributions of an offering's course questions, and of each teacher's block."""
    return offering_results.get_offering_results(store, offering_id)
