"""What replies and follow-up entries have in common: their text, their lock, and their transfer to a correction."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from raterlens.publication import OfferingOutline
from raterlens_backend.publications.corrections import CourseKey, get_course_key
from raterlens_backend.publications.notices import get_teacher_ids
from raterlens_backend.publications.openings import ReportNotFoundError, find_current_release
from raterlens_backend.publications.release_states import TermReleaseState
from raterlens_backend.storage.report_links import select_report_people
from raterlens_backend.storage.sharing_tables import FollowUpEntry, ReportAnnotation, ReportReply
from raterlens_backend.storage.store import lock_row
from raterlens_backend.storage.tables import Dataset

# Control characters other than the line feed, and lone surrogates, which no database or PDF can encode.
INVALID_CHARACTERS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")

REPLIES_QUERY = select(ReportReply).where(
    ReportReply.release_id == bindparam("release_id"), ReportReply.label.in_(bindparam("labels"))
)


class ReplyView(BaseModel):
    text: str = Field(description="Plain text, with line breaks")
    written_at: datetime = Field(description="The time of the latest edit")
    is_outdated: bool = Field(description="Whether it refers to an earlier version of the report")


def normalize_annotation(value: object) -> object:
    """Return a string `value` without outer whitespace, with LF line breaks, and with spaces for INVALID_CHARACTERS."""
    return INVALID_CHARACTERS.sub(" ", "\n".join(value.splitlines())).strip() if isinstance(value, str) else value


def read_replies(session: Session, release_id: str, labels: Collection[str]) -> dict[CourseKey, ReplyView]:
    return {
        (row.label, row.course): ReplyView(text=row.text, written_at=row.changed_at, is_outdated=row.is_outdated)
        for row in session.scalars(REPLIES_QUERY, {"release_id": release_id, "labels": list(labels)})
    }


def lock_report(session: Session, state: TermReleaseState, label: str) -> None:
    """Exclude corrections and erasures until the transaction ends.

    Raises ReportNotFoundError if one has already superseded the release or removed the teacher `label`.
    """
    lock_row(session, Dataset, state.dataset_id)
    find_current_release(session, state.release_id)
    if session.execute(select(select_report_people()).filter_by(release_id=state.release_id, label=label)).first():
        return
    raise ReportNotFoundError


def transfer_annotations(
    session: Session,
    earlier_ids: Sequence[str],
    release_id: str,
    outlines: Sequence[OfferingOutline],
    changed: Collection[CourseKey],
) -> None:
    """Move the replies and follow-up entries of the releases `earlier_ids` to the same person's course in `outlines`.

    A reply to one of the `changed` reports becomes outdated. A row without exactly one match stays, unreadable, for a
    later correction. If a merge has pooled two reports, their texts are concatenated.
    """
    person_ids, reports = get_teacher_ids(session, release_id), select_report_people()
    new_keys = {(person_ids[label], course): (label, course) for label, course in map(get_course_key, outlines)}
    subjects = defaultdict(list)
    for row in session.execute(select(reports).where(reports.c.release_id.in_(earlier_ids))):
        subjects[row.release_id, row.label].append(row.person_id)
    table: type[ReportAnnotation]
    for table in (ReportReply, FollowUpEntry):
        moved: dict[CourseKey, ReportAnnotation] = {}
        query = select(table).where(table.release_id.in_(earlier_ids)).order_by(table.changed_at.desc())
        for annotation in session.scalars(query).all():
            candidates = ((key, annotation.course) for key in subjects[annotation.release_id, annotation.label])
            matches = [new_keys[candidate] for candidate in candidates if candidate in new_keys]
            if len(matches) != 1:
                continue
            if (newest := moved.setdefault(matches[0], annotation)) is not annotation:
                newest.text = f"{annotation.text}\n\n{newest.text}".strip()
                session.delete(annotation)
        for key, annotation in moved.items():
            annotation.release_id, annotation.label = release_id, key[0]
            if isinstance(annotation, ReportReply) and key in changed:
                annotation.is_outdated = True
