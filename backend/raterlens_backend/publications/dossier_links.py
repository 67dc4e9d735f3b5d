"""Create, list and revoke the links that share a dossier. A person's links belong to that person and to the office."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Row, Select, delete, func, select, update
from sqlalchemy.orm import Session

from raterlens.language import _
from raterlens_backend.accounts.credentials import generate_secret, hash_secret
from raterlens_backend.accounts.management import AccountView
from raterlens_backend.accounts.profiles import RecordId, SingleLine
from raterlens_backend.errors import ConflictError, NotFoundError
from raterlens_backend.pagination import Listing, ListPaging
from raterlens_backend.publications.openings import ReportNotFoundError, find_current_release
from raterlens_backend.publications.release_states import IS_CURRENT
from raterlens_backend.publications.term_reports import TermReports, list_term_reports
from raterlens_backend.storage.account_tables import Account
from raterlens_backend.storage.record_tables import Person
from raterlens_backend.storage.release_tables import Release, ReleaseTarget
from raterlens_backend.storage.search import paginate_query
from raterlens_backend.storage.sharing_tables import (
    ACCOUNT_NAME,
    DossierLink,
    DossierLinkOpening,
    DossierLinkReport,
    OpeningFormat,
)
from raterlens_backend.storage.store import Store, lock_row
from raterlens_backend.storage.tables import Dataset, generate_id, get_utc_now
from raterlens_backend.viewers import Viewer

DEFAULT_LINK_DAYS, MAX_LINK_DAYS = 30, 180
SHARED_PATH = "/shared"


class DossierLinkRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    person_id: RecordId
    name: SingleLine = Field("", description="Whom the link is for. Its readers do not see this")
    days: int = Field(DEFAULT_LINK_DAYS, ge=1, le=MAX_LINK_DAYS)


class DossierLinkView(BaseModel):
    id: str
    person_id: str
    name: str
    state: Literal["active", "expired", "revoked"]
    created_by: str | None = Field(description="None if that account has been removed")
    created_at: datetime
    expires_at: datetime
    revoked_at: datetime | None
    releases: list[str] = Field(description="The titles of the current releases that it covers")
    opening_count: int
    last_opened_at: datetime | None


class NewDossierLink(DossierLinkView):
    url: str = Field(description="Returned only in this response. The token is the part after the #")


class OpeningView(BaseModel):
    opened_at: datetime
    format: OpeningFormat


def build_teacher_viewer(person_id: str) -> Viewer:
    """Return the viewer whose access bounds that of the person's links, whoever has created them."""
    return Viewer("", "teacher", person_id)


def can_share_dossier(viewer: Viewer, person_id: str) -> bool:
    return viewer.is_office or viewer.person_id == person_id


def get_shared_name(store: Store, viewer: Viewer, person_id: str) -> str:
    """Return the person's name. Raise ReportNotFoundError unless `viewer` may share their dossier."""
    with store.transaction() as session:
        if not can_share_dossier(viewer, person_id) or (person := session.get(Person, person_id)) is None:
            raise ReportNotFoundError
        return person.name


def list_shareable_reports(store: Store, person_id: str) -> list[TermReports]:
    """Return the releases that a new link would cover, the earliest term first. This opens no report."""
    release_ids = select(ReleaseTarget.release_id).filter_by(person_id=person_id)
    return list_term_reports(store, build_teacher_viewer(person_id), Release.id.in_(release_ids))[::-1]


def create_link(store: Store, account: AccountView, request: DossierLinkRequest, base_url: str) -> NewDossierLink:
    """Create a link to the reports that the person may read now. Raise ConflictError if there is none."""
    get_shared_name(store, account.viewer, request.person_id)
    if not (releases := list_shareable_reports(store, request.person_id)):
        raise ConflictError(_("A dossier can be shared only after one of its terms has been opened to the teacher."))
    link_id, token = generate_id(), generate_secret()
    link = DossierLink(id=link_id, person_id=request.person_id, account_id=account.id, name=request.name)
    link.digest, link.expires_at = hash_secret(token), get_utc_now() + timedelta(days=request.days)
    with store.transaction() as session:
        for dataset_id in sorted({release.state.dataset_id for release in releases}):
            lock_row(session, Dataset, dataset_id)  # a concurrent correction would not transfer this link
        session.add(link)
        session.flush()
        for release in releases:
            find_current_release(session, release.id)
            session.add_all(
                DossierLinkReport(link_id=link_id, release_id=release.id, label=label)
                for label in release.target_departments
            )
    return NewDossierLink(**dict(get_link(store, account.viewer, link_id)), url=f"{base_url}{SHARED_PATH}#{token}")


def list_links(store: Store, viewer: Viewer, person_id: str, paging: ListPaging) -> Listing[DossierLinkView]:
    """Return one page of the person's links, newest first, including the expired and revoked ones."""
    get_shared_name(store, viewer, person_id)
    with store.transaction() as session:
        page = paginate_query(session, _select_links().where(DossierLink.person_id == person_id), paging)
        return page.model_copy(update={"rows": _build_views(session, page.rows)})


def get_link(store: Store, viewer: Viewer, link_id: str) -> DossierLinkView:
    with store.transaction() as session:
        views = _build_views(session, session.execute(_select_links().where(DossierLink.id == link_id)).all())
    if not (views and can_share_dossier(viewer, views[0].person_id)):
        raise NotFoundError(_("There is no such link."))
    return views[0]


def revoke_link(store: Store, viewer: Viewer, link_id: str) -> DossierLinkView:
    """Revoke the link if it is active. It stays in the list, with its openings."""
    if get_link(store, viewer, link_id).state == "active":
        with store.transaction() as session:
            session.execute(update(DossierLink).filter_by(id=link_id).values(revoked_at=get_utc_now()))
    return get_link(store, viewer, link_id)


def list_openings(store: Store, viewer: Viewer, link_id: str, paging: ListPaging) -> Listing[OpeningView]:
    """Return one page of the link's openings, newest first."""
    opening = DossierLinkOpening
    query = select(opening.created_at, opening.format).filter_by(link_id=get_link(store, viewer, link_id).id)
    with store.transaction() as session:
        page = paginate_query(session, query.order_by(opening.created_at.desc(), opening.id), paging)
    return page.model_copy(update={"rows": [OpeningView(opened_at=time, format=kind) for time, kind in page.rows]})


def select_covered_reports() -> Select[str, str, str]:
    """Return the query of `link_id`, `release_id` and `label` of the reports that still belong to the link's person."""
    report = DossierLinkReport
    is_same_report = (ReleaseTarget.release_id == report.release_id) & (ReleaseTarget.label == report.label)
    query = select(report.link_id, report.release_id, report.label).join_from(report, DossierLink)
    return query.join(ReleaseTarget, is_same_report & (ReleaseTarget.person_id == DossierLink.person_id))


def transfer_links(session: Session, earlier_ids: Sequence[str], release_id: str) -> None:
    """Make the links that cover a report in the releases `earlier_ids` cover the person's in `release_id` instead."""
    is_earlier = DossierLinkReport.release_id.in_(earlier_ids)
    link_ids = set(session.scalars(select_covered_reports().where(is_earlier)))
    query = select(DossierLink.id, ReleaseTarget.label).where(
        DossierLink.id.in_(link_ids),
        ReleaseTarget.person_id == DossierLink.person_id,
        ReleaseTarget.release_id == release_id,
    )
    rows = session.execute(query).all()
    session.execute(
        delete(DossierLinkReport).where(is_earlier, DossierLinkReport.link_id.in_({row.id for row in rows}))
    )
    session.add_all(DossierLinkReport(link_id=row.id, release_id=release_id, label=row.label) for row in rows)


def _select_links() -> Select[DossierLink, str | None, int, datetime]:
    openings = select().select_from(DossierLinkOpening).where(DossierLinkOpening.link_id == DossierLink.id)
    opening_count = openings.add_columns(func.count()).scalar_subquery()
    last_opened_at = openings.add_columns(func.max(DossierLinkOpening.created_at)).scalar_subquery()
    query = select(DossierLink, ACCOUNT_NAME, opening_count, last_opened_at).select_from(DossierLink).outerjoin(Account)
    return query.order_by(DossierLink.created_at.desc(), DossierLink.id)


def _build_views(
    session: Session, rows: Sequence[Row[DossierLink, str | None, int, datetime]]
) -> list[DossierLinkView]:
    query = select_covered_reports().add_columns(Release.title).join(Release, Release.id == ReleaseTarget.release_id)
    query = query.where(IS_CURRENT, DossierLink.id.in_([row[0].id for row in rows])).order_by(Release.created_at)
    reports = session.execute(query).all()
    return [
        DossierLinkView(
            **{name: getattr(link, name) for name in ("id", "person_id", "name", "created_at", "expires_at")},
            state="revoked" if link.revoked_at else "active" if link.expires_at > get_utc_now() else "expired",
            revoked_at=link.revoked_at,
            created_by=created_by,
            releases=list({each.release_id: each.title for each in reports if each.link_id == link.id}.values()),
            opening_count=opening_count,
            last_opened_at=last_opened_at,
        )
        for link, created_by, opening_count, last_opened_at in rows
    ]
