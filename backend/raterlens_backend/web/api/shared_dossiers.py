"""The public API route of a shared dossier. The token is in a header, because proxies log URLs."""

from typing import Annotated

from fastapi import APIRouter, Request, Response, Security
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from raterlens.presentation import render_pdf
from raterlens_backend.publications.dossier_links import SHARED_PATH
from raterlens_backend.publications.institution import get_letterhead
from raterlens_backend.publications.shared_dossiers import find_link_by_token, open_shared_dossier
from raterlens_backend.storage.sharing_tables import DossierLink
from raterlens_backend.storage.store import Store
from raterlens_backend.web.dependencies import Storage
from raterlens_backend.web.downloads import build_download, declare_file_types
from raterlens_backend.web.middleware.auditing import add_audit_event

router = APIRouter(prefix=SHARED_PATH)

_bearer = HTTPBearer(auto_error=False, scheme_name="DossierLink", description="The part of a link after the #")


@router.get("/dossier.pdf", **declare_file_types(".pdf"))
def get_shared_dossier(
    request: Request, store: Storage, token: Annotated[HTTPAuthorizationCredentials | None, Security(_bearer)]
) -> Response:
    """Download the dossier of the link whose token is sent as the bearer token."""
    return build_shared_pdf(request, store, find_link_by_token(store, token.credentials if token else ""))


def build_shared_pdf(request: Request, store: Store, link: DossierLink) -> Response:
    document = open_shared_dossier(store, link, "pdf")
    add_audit_event(request, "download", person=link.person_id, dossier_link=link.id)
    return build_download(render_pdf(document, get_letterhead(store)), document.title, "dossier.pdf")
