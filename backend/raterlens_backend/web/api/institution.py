"""API routes for the institution's name and logo, which any user may read and admins may set."""

from fastapi import APIRouter, Response, UploadFile
from pydantic import BaseModel

from raterlens.language import _
from raterlens.presentation import MAX_LOGO_MEGABYTES
from raterlens_backend.errors import NotFoundError
from raterlens_backend.imports.importing import Name
from raterlens_backend.publications import institution
from raterlens_backend.publications.institution import InstitutionView, get_letterhead
from raterlens_backend.web.dependencies import Storage

router, admin_router = APIRouter(), APIRouter()


class InstitutionName(BaseModel):
    name: Name


@router.get("/institution")
def get_institution(store: Storage) -> InstitutionView:
    """Return the letterhead of the reports."""
    return institution.get_institution(store)


@router.get("/institution/logo", response_class=Response, responses={200: {"content": {"image/png": {}}}})
def get_institution_logo(store: Storage) -> Response:
    """Download the logo."""
    if (logo := get_letterhead(store).logo) is None:
        raise NotFoundError(_("No logo has been set."))
    return Response(logo, media_type="image/png")


@admin_router.put("/institution")
def set_institution_name(store: Storage, request: InstitutionName) -> InstitutionView:
    """Set the institution's name on the reports."""
    return institution.set_name(store, request.name)


@admin_router.put("/institution/logo")
def set_institution_logo(store: Storage, file: UploadFile) -> InstitutionView:
    """Set the logo from a PNG or JPEG image."""
    return institution.set_logo(store, file.file.read(MAX_LOGO_MEGABYTES * 2**20 + 1))


@admin_router.delete("/institution/logo")
def remove_institution_logo(store: Storage) -> InstitutionView:
    """Remove the logo from the reports."""
    return institution.set_logo(store, None)
