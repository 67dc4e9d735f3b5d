"""The pages on which a teacher or the office shares a dossier, and sees when it was opened."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import ValidationError

from raterlens_backend.errors import ConflictError
from raterlens_backend.publications import dossier_links
from raterlens_backend.publications.dossier_links import DEFAULT_LINK_DAYS, MAX_LINK_DAYS, DossierLinkRequest
from raterlens_backend.storage.store import Store
from raterlens_backend.viewers import Viewer
from raterlens_backend.web.api import dossier_links as api
from raterlens_backend.web.dependencies import CurrentCaller, CurrentViewer, Id, PagingQuery, Storage
from raterlens_backend.web.forms.account_forms import FormText, render_form_error
from raterlens_backend.web.rendering import build_redirect, render_page

LIST_TEMPLATE = "releases/dossier_links.html"

router = APIRouter(prefix="/dossier-links")

ListQuery = Annotated[api.DossierLinkQuery, Query()]


@router.get("")
def show_dossier_links(request: Request, store: Storage, viewer: CurrentViewer, query: ListQuery) -> Response:
    return render_page(request, LIST_TEMPLATE, **_build_context(store, viewer, query))


@router.post("")
def submit_dossier_link(
    request: Request, store: Storage, caller: CurrentCaller, query: ListQuery, name: FormText = "", days: FormText = ""
) -> Response:
    viewer = caller.account.viewer
    try:
        fields = {"person_id": query.person_id, "name": name, "days": days or DEFAULT_LINK_DAYS}
        link = api.create_dossier_link(request, store, caller, DossierLinkRequest.model_validate(fields))
    except (ValidationError, ConflictError) as error:
        context = _build_context(store, viewer, query) | {"name": name, "days": days}
        return render_form_error(request, error, LIST_TEMPLATE, **context)
    return render_page(request, LIST_TEMPLATE, new_link=link, **_build_context(store, viewer, query))


@router.get("/{link_id}/openings")
def show_openings(
    request: Request, store: Storage, viewer: CurrentViewer, link_id: Id, paging: PagingQuery
) -> Response:
    link = dossier_links.get_link(store, viewer, link_id)
    page = dossier_links.list_openings(store, viewer, link_id, paging)
    return render_page(request, "releases/link_openings.html", link=link, page=page)


@router.post("/{link_id}/revoke")
def submit_revocation(request: Request, store: Storage, viewer: CurrentViewer, link_id: Id) -> Response:
    link = api.revoke_dossier_link(request, store, viewer, link_id)
    return build_redirect(f"/dossier-links?person_id={link.person_id}#links")


def _build_context(store: Store, viewer: Viewer, query: api.DossierLinkQuery) -> dict[str, Any]:
    return {
        "person_id": query.person_id,
        "person_name": dossier_links.get_shared_name(store, viewer, query.person_id),
        "titles": [each.about.title for each in dossier_links.list_shareable_reports(store, query.person_id)],
        "page": dossier_links.list_links(store, viewer, query.person_id, query),
        "name": "",
        "days": DEFAULT_LINK_DAYS,
        "max_days": MAX_LINK_DAYS,
    }
