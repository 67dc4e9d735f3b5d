"""Open a dossier through a link, without an account."""

import hmac

from sqlalchemy import ColumnElement, select

from raterlens.language import _
from raterlens.presentation import Document, build_dossier_document
from raterlens_backend.accounts.credentials import hash_secret
from raterlens_backend.accounts.links import parse_link_secret
from raterlens_backend.errors import NotFoundError
from raterlens_backend.publications.dossier_links import build_teacher_viewer, select_covered_reports
from raterlens_backend.publications.dossiers import read_dossier
from raterlens_backend.publications.openings import ReportNotFoundError
from raterlens_backend.storage.sharing_tables import DossierLink, DossierLinkOpening, OpeningFormat
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import get_utc_now


class InvalidLinkError(NotFoundError):
    """The link is unknown, expired or revoked, or has no readable report. The message does not say which."""

    def __init__(self) -> None:
        super().__init__(
            _("This link is not valid. It may have expired or been revoked. Open it again, or ask for a new one.")
        )


def find_link_by_token(store: Store, token: str) -> DossierLink:
    """Return the active link with `token`, which may also be the whole URL, or raise InvalidLinkError."""
    return _find_active_link(store, DossierLink.digest == hash_secret(parse_link_secret(token)))


def sign_link(store: Store, link: DossierLink) -> str:
    """Return the value of the cookie that replaces the token in a browser. The token cannot be derived from it."""
    return hmac.digest(store.directory.get_key("sign-in").encode(), f"dossier {link.digest}".encode(), "sha256").hex()


def find_link_by_signature(store: Store, link_id: str, signature: str) -> DossierLink:
    """Return the active link `link_id` if `signature` is that of `sign_link`, or raise InvalidLinkError."""
    link = _find_active_link(store, DossierLink.id == link_id)
    if not hmac.compare_digest(sign_link(store, link).encode(), signature.encode(errors="replace")):
        raise InvalidLinkError
    return link


def open_shared_dossier(store: Store, link: DossierLink, opening_format: OpeningFormat) -> Document:
    """Return the dossier of the reports that `link` covers and its teacher may read now, and record the opening."""
    with store.transaction() as session:
        rows = session.execute(select_covered_reports().where(DossierLink.id == link.id))
        report_keys = {(row.release_id, row.label) for row in rows}
    try:
        dossier = read_dossier(store, build_teacher_viewer(link.person_id), link.person_id, report_keys)
    except ReportNotFoundError:
        raise InvalidLinkError from None
    with store.transaction() as session:
        session.add(DossierLinkOpening(link_id=link.id, format=opening_format))
    return build_dossier_document(dossier, get_reply=dossier.get_reply)


def _find_active_link(store: Store, condition: ColumnElement[bool]) -> DossierLink:
    query = select(DossierLink).filter_by(revoked_at=None).where(condition, DossierLink.expires_at > get_utc_now())
    with store.transaction() as session:
        if (link := session.scalar(query)) is None:
            raise InvalidLinkError
        return link
