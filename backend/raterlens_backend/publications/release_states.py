"""Read the state of terms' releases from the database, without opening their files."""

from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from raterlens_backend.storage.name_records import get_ids_by_spelling
from raterlens_backend.storage.record_tables import Term
from raterlens_backend.storage.release_tables import Audience, Release, ReleaseStage, TermRelease
from raterlens_backend.storage.tables import get_utc_now

IS_CURRENT = Release.withdrawn_at.is_(None)
IS_ANALYSIS_RELEASE = Release.id.not_in(select(TermRelease.release_id))
# Built once, because constructing it takes longer than executing it.
STAGES_QUERY = (
    select(Release.dataset_id, Release.analysis_id, Release.title, Release.created_at, Release.withdrawn_at)
    .add_columns(*TermRelease.__table__.columns, ReleaseStage.audience, ReleaseStage.opens_at)
    .join_from(Release, TermRelease)
    .join(ReleaseStage, ReleaseStage.release_id == Release.id)
    .outerjoin(Term, Term.id == TermRelease.term_id)
    .order_by(Term.position.desc().nulls_last(), Release.created_at.desc())
)


class TermReleaseState(BaseModel):
    release_id: str
    dataset_id: str
    analysis_id: str | None = Field(description="The evaluation that was released; None once it has been deleted")
    term_id: str | None = Field(description="None if the ratings have no terms")
    title: str
    created_at: datetime
    withdrawn_at: datetime | None = Field(description="Also set if a correction has superseded the release")
    is_superseded: bool
    teachers_from: datetime
    deans_from: datetime
    is_open_to_teachers: bool
    is_open_to_deans: bool
    sends_notices: bool


class ClosedTerms(NamedTuple):
    """The names and spellings of the terms that were released, but of which each kind of reader can read no release."""

    office: frozenset[str]
    teachers: frozenset[str]
    deans: frozenset[str]


def find_closed_terms(session: Session, dataset_id: str) -> ClosedTerms:
    """Return the data set's withdrawn or unopened terms. A term that was never released is not among them."""
    states = list_release_states(session, Release.dataset_id == dataset_id)
    released_ids = {state.term_id for state in states}
    closed_ids = [
        released_ids - {state.term_id for state in states if not state.withdrawn_at},
        released_ids - {state.term_id for state in states if state.is_open_to_teachers},
        released_ids - {state.term_id for state in states if state.is_open_to_deans},
    ]
    ids = get_ids_by_spelling(session, Term) if any(closed_ids) else {}
    return ClosedTerms(*(frozenset(name for name in ids if ids[name] in closed) for closed in closed_ids))


def get_term_release_state(session: Session, dataset_id: str, term_id: str | None) -> TermReleaseState | None:
    """Return the state of the term's current release, or None if it has none that is not withdrawn."""
    return next(iter(list_release_states(session, IS_CURRENT, match_term(dataset_id, term_id))), None)


def match_term(dataset_id: str, term_id: str | None) -> ColumnElement[bool]:
    return (Release.dataset_id == dataset_id) & TermRelease.term_id.is_not_distinct_from(term_id)


def list_release_states(session: Session, *conditions: ColumnElement[bool]) -> list[TermReleaseState]:
    """Return the terms' releases that satisfy `conditions` on `Release` and `TermRelease`.

    The latest term comes first, and within a term the newest release.
    """
    rows, now = session.execute(STAGES_QUERY.where(*conditions)).all(), get_utc_now()
    times: defaultdict[str, dict[Audience, datetime]] = defaultdict(dict)
    for row in rows:
        times[row.release_id][row.audience] = row.opens_at
    return [
        TermReleaseState(
            **row._asdict(),
            teachers_from=row.opens_at,
            deans_from=times[row.release_id]["deans"],
            is_open_to_teachers=not row.withdrawn_at and row.opens_at <= now,
            is_open_to_deans=not row.withdrawn_at and times[row.release_id]["deans"] <= now,
        )
        for row in rows
        if row.audience == "teachers"
    ]
