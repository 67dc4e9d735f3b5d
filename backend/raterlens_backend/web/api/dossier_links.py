"""API routes with which a teacher or the office manages the links to a dossier."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from raterlens_backend.accounts.profiles import RecordId
from raterlens_backend.pagination import Listing, ListPaging
from raterlens_backend.publications import dossier_links
from raterlens_backend.publications.dossier_links import (
    DossierLinkRequest,
    DossierLinkView,
    NewDossierLink,
    OpeningView,
)
from raterlens_backend.web.dependencies import CurrentCaller, CurrentViewer, Id, PagingQuery, Storage, get_base_url
from raterlens_backend.web.middleware.auditing import add_audit_event

router = APIRouter(prefix="/dossier-links")


class DossierLinkQuery(ListPaging):
    person_id: RecordId


@router.get("")
def list_dossier_links(
    store: Storage, viewer: CurrentViewer, query: Annotated[DossierLinkQuery, Query()]
) -> Listing[DossierLinkView]:
    """List the links to a person's dossier, for that person and the office."""
    return dossier_links.list_links(store, viewer, query.person_id, query)


@router.post("", status_code=201)
def create_dossier_link(
    request: Request, store: Storage, caller: CurrentCaller, body: DossierLinkRequest
) -> NewDossierLink:
    """Create a link to the terms that the teacher may read now. Later terms are not added to it."""
    link = dossier_links.create_link(store, caller.account, body, get_base_url(request))
    add_audit_event(request, "dossier-link", person=link.person_id, dossier_link=link.id)
    return link


@router.get("/{link_id}/openings")
def list_link_openings(store: Storage, viewer: CurrentViewer, link_id: Id, paging: PagingQuery) -> Listing[OpeningView]:
    """List the times at which a link was opened."""
    return dossier_links.list_openings(store, viewer, link_id, paging)


@router.post("/{link_id}/revoke")
def revoke_dossier_link(request: Request, store: Storage, viewer: CurrentViewer, link_id: Id) -> DossierLinkView:
    """Revoke a link to a dossier."""
    link = dossier_links.revoke_link(store, viewer, link_id)
    add_audit_event(request, "dossier-revocation", person=link.person_id, dossier_link=link.id)
    return link
