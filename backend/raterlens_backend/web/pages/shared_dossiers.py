"""The public pages of a shared dossier.

The token is the link's fragment, which browsers put into no request or Referer. A script posts it, and the response
sets a session cookie for that link's path. Every request checks again that the link is active.
"""

from typing import Annotated

from fastapi import APIRouter, Cookie, Depends, Request, Response

from raterlens_backend.publications import shared_dossiers
from raterlens_backend.publications.dossier_links import SHARED_PATH
from raterlens_backend.storage.sharing_tables import DossierLink
from raterlens_backend.web.api.shared_dossiers import build_shared_pdf
from raterlens_backend.web.cookies import is_https_request
from raterlens_backend.web.dependencies import Id, Storage
from raterlens_backend.web.forms.account_forms import FormText, render_form_error
from raterlens_backend.web.middleware.auditing import add_audit_event
from raterlens_backend.web.pages.term_reports import render_document
from raterlens_backend.web.rendering import build_redirect, render_page

COOKIE_NAME = "raterlens_dossier"
LINK_TEMPLATE = "accounts/link.html"

router = APIRouter(prefix=SHARED_PATH)


def find_opened_link(
    store: Storage, link_id: Id, signature: Annotated[str, Cookie(alias=COOKIE_NAME)] = ""
) -> DossierLink:
    return shared_dossiers.find_link_by_signature(store, link_id, signature)


OpenedLink = Annotated[DossierLink, Depends(find_opened_link)]


@router.get("")
def show_token_form(request: Request) -> Response:
    return render_page(request, LINK_TEMPLATE, action=SHARED_PATH)


@router.post("")
def submit_token(request: Request, store: Storage, link: FormText = "") -> Response:
    try:
        row = shared_dossiers.find_link_by_token(store, link)
    except shared_dossiers.InvalidLinkError as error:
        return render_form_error(request, error, LINK_TEMPLATE, action=SHARED_PATH)
    path, signature = f"{SHARED_PATH}/{row.id}", shared_dossiers.sign_link(store, row)
    response = build_redirect(path)
    response.set_cookie(COOKIE_NAME, signature, path=path, httponly=True, secure=is_https_request(request))
    return response


@router.get("/{link_id}")
def show_shared_dossier(request: Request, store: Storage, link: OpenedLink) -> Response:
    document = shared_dossiers.open_shared_dossier(store, link, "page")
    add_audit_event(request, "opening", person=link.person_id, dossier_link=link.id)
    return render_document(request, store, "shared_dossier", document, link_id=link.id, expires_at=link.expires_at)


@router.get("/{link_id}/dossier.pdf")
def download_shared_dossier(request: Request, store: Storage, link: OpenedLink) -> Response:
    return build_shared_pdf(request, store, link)
