"""Supersede a term's release by its correction, and tell the readers whose reports have changed."""

from collections.abc import Sequence

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from raterlens.publication import OfferingOutline, TeacherReport
from raterlens_backend.mail.outbox import queue_notices
from raterlens_backend.publications.earlier_releases import open_term_file
from raterlens_backend.publications.notices import get_dean_ids, get_teacher_ids, is_sending_notices, notify_teachers
from raterlens_backend.storage.bulk import insert_rows
from raterlens_backend.storage.mail_tables import Mail
from raterlens_backend.storage.release_tables import CorrectedReport, Release, ReleaseStage, TermRelease
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Job

CourseKey = tuple[str, str]  # the teacher's label, and the course or ""


def get_course_key(outline: OfferingOutline) -> CourseKey:
    return outline.target, outline.course or ""


def find_changed_reports(earlier: Sequence[OfferingOutline], teachers: Sequence[TeacherReport]) -> set[CourseKey]:
    """Return the course reports that are added, removed or changed in `teachers`.

    A teacher of whom only the trend or the long-run score has changed gets a key with the course "".
    """
    changes = {get_course_key(report): report.change for teacher in teachers for report in teacher.offerings}
    changed = {key for key, change in changes.items() if change != "unchanged"}
    changed |= changes.keys() ^ set(map(get_course_key, earlier))
    labels = {label for label, _course in changed}
    return changed | {(each.name, "") for each in teachers if each.change == "changed" and each.name not in labels}


def supersede_release(session: Session, earlier_id: str, release: Release) -> None:
    """Withdraw the release `earlier_id` in favour of `release`, which takes over its unsent notices."""
    session.execute(update(Release).filter_by(id=earlier_id).values(withdrawn_at=release.created_at))
    session.execute(update(TermRelease).filter_by(release_id=earlier_id).values(is_superseded=True))
    unsent = update(Mail).filter_by(release_id=earlier_id).where(Mail.state.in_(("queued", "failed")))
    session.execute(unsent.values(release_id=release.id))
    session.execute(delete(Job).filter_by(release_id=earlier_id))


def record_corrections(
    store: Store, session: Session, earlier: Release, release: Release, changed: set[CourseKey]
) -> None:
    """Mark the `changed` reports of `release` as corrected, and copy the marks of `earlier` for the others.

    Nothing is marked if `earlier` never opened to any reader.
    """
    stages = session.scalars(select(ReleaseStage).filter_by(release_id=earlier.id))
    if all(stage.opens_at > (earlier.withdrawn_at or release.created_at) for stage in stages):
        return
    marks = session.scalars(select(CorrectedReport).filter_by(release_id=earlier.id))
    times = {(mark.label, mark.course): mark.corrected_at for mark in marks}
    times |= dict.fromkeys(changed, release.created_at)
    labels = open_term_file(store, release).target_departments
    rows = [
        {"release_id": release.id, "label": label, "course": course, "corrected_at": time}
        for (label, course), time in times.items()
        if label in labels
    ]
    insert_rows(session, CorrectedReport, rows)


def notify_corrections(
    store: Store, session: Session, earlier: Release, release: Release, changed: set[CourseKey]
) -> None:
    """Queue a notice for the readers of the `changed` reports, in the stages that were notified for `earlier`.

    A reader whom `earlier` did not concern gets the notice of a first report instead.
    """
    if not is_sending_notices(store, session, release):
        return
    notified = select(ReleaseStage.audience).filter_by(release_id=release.id)
    audiences = session.scalars(notified.where(ReleaseStage.notified_at.is_not(None))).all()
    labels = {label for label, _course in changed}
    person_ids: set[str] = set()
    account_ids: set[str] = set()
    if "teachers" in audiences:
        earlier_ids, current_ids = get_teacher_ids(session, earlier.id), get_teacher_ids(session, release.id)
        added_ids = set(current_ids.values()).difference(earlier_ids.values())
        notify_teachers(store, session, release, added_ids)
        person_ids = {ids[label] for ids in (earlier_ids, current_ids) for label in labels & ids.keys()} - added_ids
    if "deans" in audiences:
        before, after = (open_term_file(store, each).target_departments for each in (earlier, release))
        labels |= {label for label, _department in before.items() ^ after.items()}
        added_ids = get_dean_ids(session, after.values()) - get_dean_ids(session, before.values())
        queue_notices(store, session, "department-release", release.id, account_ids=added_ids)
        departments = [each.get(label) for each in (before, after) for label in labels]
        account_ids = get_dean_ids(session, departments) - added_ids
    queue_notices(store, session, "correction", release.id, person_ids=person_ids, account_ids=account_ids)
