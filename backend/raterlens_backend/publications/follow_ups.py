"""The status and note of the offerings on a follow-up list, which only the deans in scope and the office may access."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from sqlalchemy import select

from raterlens.language import _
from raterlens.publication import OfferingOutline
from raterlens_backend.errors import ConflictError, NotFoundError
from raterlens_backend.publications.corrections import CourseKey, get_course_key
from raterlens_backend.publications.openings import ReportNotFoundError
from raterlens_backend.publications.report_annotations import lock_report, normalize_annotation
from raterlens_backend.publications.term_reports import TermReports
from raterlens_backend.storage.account_tables import Account
from raterlens_backend.storage.sharing_tables import ACCOUNT_NAME, FollowUpEntry, FollowUpState
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import get_utc_now

MAX_NOTE_LENGTH = 1000  # a row of the PDF's table cannot span pages


class FollowUpRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    status: FollowUpState
    note: Annotated[str, Field(max_length=MAX_NOTE_LENGTH), BeforeValidator(normalize_annotation)] | None = Field(
        None, description="If omitted, the note stays as it is"
    )
    expected_revision: int | None = Field(None, description="If given, 409 unless it is the entry's `revision`")


class FollowUpView(BaseModel):
    status: FollowUpState = "open"
    note: str = ""
    changed_by: str | None = Field(None, description="None if it was never saved, or that account has been removed")
    changed_at: datetime | None = None
    revision: int = 0


def get_status_labels() -> dict[FollowUpState, str]:
    return {
        "open": _("Not yet discussed"),
        "in_progress": _("In progress"),
        "done": _("Completed"),
        "no_action": _("No action needed"),
    }


def read_follow_ups(
    store: Store, released: TermReports, outlines: Sequence[OfferingOutline]
) -> dict[CourseKey, FollowUpView]:
    """Return the entries of those `outlines` that the viewer may follow up.

    An offering has an entry if it is on the follow-up list, or had a saved one before a correction took it off.
    """
    entry = FollowUpEntry
    query = select(entry.label, entry.course, entry.status, entry.text.label("note"), entry.changed_at, entry.revision)
    query = query.add_columns(ACCOUNT_NAME.label("changed_by")).select_from(entry).outerjoin(Account)
    with store.transaction() as session:
        saved = {(row.label, row.course): row for row in session.execute(query.where(entry.release_id == released.id))}
    return {
        key: FollowUpView(**saved[key]._asdict()) if key in saved else FollowUpView()
        for outline in outlines
        if ((key := get_course_key(outline)) in saved or outline.follow_up) and released.can_follow_up(outline.target)
    }


def read_follow_up(
    store: Store, released: TermReports, target: str, course: str | None
) -> tuple[OfferingOutline, FollowUpView]:
    """Return the offering and its entry. Raise NotFoundError if it has none, or the viewer may not follow it up."""
    if not released.can_follow_up(target):
        raise ReportNotFoundError
    report = released.read_course(target, course).report
    if entry := read_follow_ups(store, released, [report]).get(get_course_key(report)):
        return report, entry
    raise NotFoundError(_("This course is not on the follow-up list."))


def save_follow_up(
    store: Store, released: TermReports, target: str, course: str | None, account_id: str, request: FollowUpRequest
) -> FollowUpView:
    """Store `request` as a change by the account `account_id`. Raise ConflictError if its revision is stale."""
    label, course_code = get_course_key(read_follow_up(store, released, target, course)[0])
    key = {"release_id": released.id, "label": label, "course": course_code}
    with store.transaction() as session:
        lock_report(session, released.state, label)
        entry = session.get(FollowUpEntry, key) or FollowUpEntry(**key, text="", revision=0)
        if request.expected_revision not in (None, entry.revision):
            raise ConflictError(_("Somebody has changed this entry meanwhile. Read their version before you save."))
        entry.status, entry.text = request.status, entry.text if request.note is None else request.note
        entry.account_id, entry.changed_at, entry.revision = account_id, get_utc_now(), entry.revision + 1
        session.add(entry)
    return read_follow_up(store, released, target, course)[1]
