"""The admin's page for the name and the logo on reports."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response, UploadFile

from raterlens.presentation import MAX_LOGO_MEGABYTES
from raterlens_backend.imports.importing import Name
from raterlens_backend.publications import institution
from raterlens_backend.web.api.institution import set_institution_logo
from raterlens_backend.web.dependencies import Storage
from raterlens_backend.web.rendering import build_redirect, render_page

router = APIRouter()


@router.get("/institution")
def show_institution(request: Request, store: Storage) -> Response:
    view = institution.get_institution(store)
    return render_page(request, "releases/institution.html", institution=view, max_logo_megabytes=MAX_LOGO_MEGABYTES)


@router.post("/institution")
def change_institution(
    store: Storage,
    name: Annotated[Name, Form()] = "",
    remove_logo: Annotated[bool, Form()] = False,
    logo: UploadFile | None = None,
) -> Response:
    if logo and logo.filename:
        set_institution_logo(store, logo)
    elif remove_logo:
        institution.set_logo(store, None)
    institution.set_name(store, name)
    return build_redirect("/institution")
