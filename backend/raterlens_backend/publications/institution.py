"""The institution's name and logo, which appear in the letterhead of every report."""

from pydantic import BaseModel
from sqlalchemy import select

from raterlens.presentation import Letterhead, convert_logo
from raterlens_backend.storage.release_tables import Institution
from raterlens_backend.storage.store import Store

INSTITUTION_ROW_ID = "institution"
VIEW_QUERY = select(Institution.name, Institution.logo.is_not(None)).filter_by(id=INSTITUTION_ROW_ID)


class InstitutionView(BaseModel):
    name: str
    has_logo: bool


def get_letterhead(store: Store) -> Letterhead:
    with store.transaction() as session:
        row = session.get(Institution, INSTITUTION_ROW_ID)
    return Letterhead(row.name, row.logo) if row else Letterhead()


def get_institution(store: Store) -> InstitutionView:
    with store.transaction() as session:
        name, has_logo = session.execute(VIEW_QUERY).first() or ("", False)
    return InstitutionView(name=name, has_logo=has_logo)


def set_name(store: Store, name: str) -> InstitutionView:
    return _update_institution(store, name=name)


def set_logo(store: Store, image: bytes | None) -> InstitutionView:
    return _update_institution(store, logo=None if image is None else convert_logo(image))


def _update_institution(store: Store, **fields: object) -> InstitutionView:
    with store.transaction() as session:
        row = session.merge(Institution(id=INSTITUTION_ROW_ID, **fields))
        row.name = row.name or ""
    return get_institution(store)
