"""The times from which teachers and deans may read a term's release."""

from datetime import UTC, datetime, time, timedelta
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from raterlens.errors import InputError
from raterlens.language import _
from raterlens_backend.errors import ConflictError
from raterlens_backend.publications.notices import notify_open_stages
from raterlens_backend.publications.release_states import TermReleaseState, list_release_states
from raterlens_backend.storage.release_tables import Audience, Release, ReleaseStage
from raterlens_backend.storage.store import Store, find_row, lock_row
from raterlens_backend.storage.tables import Dataset, get_utc_now

DEAN_DELAY = timedelta(days=7)
MAX_DELAY = timedelta(days=366)

ZonedTime = Annotated[datetime, AfterValidator(lambda value: value.replace(tzinfo=value.tzinfo or UTC))]


class StageTimes(BaseModel):
    """A day stands for its beginning, and a time without a zone is in UTC. A past time means now."""

    model_config = ConfigDict(extra="forbid")

    teachers_from: ZonedTime | None = Field(None, description="By default now, or that of the current release")
    deans_from: ZonedTime | None = Field(
        None, description="By default a week after the teachers, or that of the current release"
    )


def resolve_stage_times(requested: StageTimes, current: TermReleaseState | None) -> dict[Audience, datetime]:
    """Return the opening time of each stage, given the term's `current` release. An open stage keeps its time.

    Raises InputError if an open stage is postponed, the deans would precede the teachers, or a time exceeds MAX_DELAY.
    """
    now = get_utc_now()

    def resolve_time(value: datetime | None, default: datetime) -> datetime:
        if value and value > now + MAX_DELAY:
            raise InputError(_("Choose a day within the next year."))
        if current and default <= now:
            if value and value > now:
                raise InputError(_("Readers who have the reports already cannot be given a later day."))
            return default
        return max(value or default, now).astimezone(UTC)

    teachers_from = resolve_time(requested.teachers_from, current.teachers_from if current else now)
    week_later = datetime.combine(teachers_from + DEAN_DELAY, time.min, UTC)
    deans_from = resolve_time(requested.deans_from, current.deans_from if current else week_later)
    if deans_from < teachers_from:
        raise InputError(_("Deans cannot get the reports before the teachers."))
    return {"teachers": teachers_from, "deans": deans_from}


def add_stages(session: Session, release_id: str, times: dict[Audience, datetime], superseded_id: str | None) -> None:
    """Insert the stages of a new release. One that was notified for the release `superseded_id` is not again."""
    query = select(ReleaseStage.audience, ReleaseStage.notified_at).filter_by(release_id=superseded_id)
    notified_at = dict(session.execute(query).all())
    session.add_all(
        ReleaseStage(release_id=release_id, audience=audience, opens_at=opens_at, notified_at=notified_at.get(audience))
        for audience, opens_at in times.items()
    )
    session.flush()


def reschedule_stages(store: Store, release_id: str, requested: StageTimes) -> TermReleaseState:
    """Change the times of the stages that have not opened, and queue the notices of those that open now."""
    with store.transaction() as session:
        lock_row(session, Dataset, find_row(session, Release, release_id).dataset_id)
        session.expire_all()
        release, states = find_row(session, Release, release_id), list_release_states(session, Release.id == release_id)
        if release.withdrawn_at or not states:
            raise ConflictError(_("Only the current release of a term has days that can be changed."))
        for audience, opens_at in resolve_stage_times(requested, states[0]).items():
            session.get_one(ReleaseStage, (release_id, audience)).opens_at = opens_at
        session.flush()
        notify_open_stages(store, session, release)
        return list_release_states(session, Release.id == release_id)[0]
