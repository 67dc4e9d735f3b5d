"""Write and delete a teacher's reply to a course report. Whoever may read the report reads the reply."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from raterlens.language import _
from raterlens_backend.errors import ForbiddenError
from raterlens_backend.jobs.queue import JobQueue
from raterlens_backend.publications.corrections import get_course_key
from raterlens_backend.publications.report_annotations import ReplyView, lock_report, normalize_annotation
from raterlens_backend.publications.term_reports import CourseReportView, TermReports
from raterlens_backend.storage.sharing_tables import ReportReply
from raterlens_backend.storage.tables import Job, get_utc_now

MAX_REPLY_LENGTH = 4000


class ReplyRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: Annotated[str, Field(min_length=1, max_length=MAX_REPLY_LENGTH), BeforeValidator(normalize_annotation)]


def read_own_course(released: TermReports, target: str, course: str | None) -> CourseReportView:
    """Return the course report, or raise ForbiddenError if the viewer may read it but is not its teacher."""
    view = released.read_course(target, course)
    if not released.is_own_report(target):
        raise ForbiddenError(_("Only the teacher can reply to a report."))
    return view


def save_reply(queue: JobQueue, released: TermReports, target: str, course: str | None, text: str) -> ReplyView:
    """Create or replace the reply, which then refers to the current version of the report."""
    reply = ReplyView(text=text, written_at=get_utc_now(), is_outdated=False)
    _replace_reply(queue, released, read_own_course(released, target, course), reply)
    return reply


def delete_reply(queue: JobQueue, released: TermReports, target: str, course: str | None) -> None:
    """Delete the reply, if there is one."""
    _replace_reply(queue, released, read_own_course(released, target, course), None)


def _replace_reply(queue: JobQueue, released: TermReports, view: CourseReportView, reply: ReplyView | None) -> None:
    label, course = get_course_key(view.report)
    key = {"release_id": released.id, "label": label, "course": course}
    with queue.store.transaction() as session:
        lock_report(session, released.state, label)
        session.execute(delete(ReportReply).filter_by(**key))
        if reply:
            session.add(ReportReply(**key, text=reply.text, changed_at=reply.written_at, is_outdated=False))
        jobs = _requeue_export_jobs(session, released.id, released.get_teacher_index(label))
    if jobs:
        queue.broker.send_jobs(jobs)


def _requeue_export_jobs(session: Session, release_id: str, teacher_index: int) -> list[Job]:
    """Replace the job of the office's PDF export that renders the teacher, if there is one, and return the new job.

    Deleting the whole export would keep it from finishing while replies arrive.
    """
    new_jobs = []
    for job in session.scalars(select(Job).filter_by(release_id=release_id)).all():
        if job.step["start"] <= teacher_index < job.step["stop"]:
            session.execute(delete(Job).filter_by(id=job.id))
            new_jobs.append(
                Job(release_id=release_id, key=job.key, step=job.step, queue=job.queue, created_at=job.created_at)
            )
    session.add_all(new_jobs)
    return new_jobs
