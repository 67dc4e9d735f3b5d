"""Queue the notices of a term's release: once per stage when it opens, and for the readers affected by a correction.

A stage is readable from its time whether or not this has run. `ReleaseStage.notified_at` is set in the transaction
that writes the outbox, so a crash neither loses nor repeats a notice. It is not set by a release without notices, so
that a correction with notices reaches all readers.
"""

import logging
from collections.abc import Collection

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from raterlens.errors import InputError
from raterlens_backend.mail.outbox import queue_notices
from raterlens_backend.publications.earlier_releases import open_term_file
from raterlens_backend.publications.recipients import create_teacher_accounts, find_dean_ids, update_pending_addresses
from raterlens_backend.publications.release_states import IS_CURRENT
from raterlens_backend.storage.release_tables import Release, ReleaseStage, ReleaseTarget, TermRelease
from raterlens_backend.storage.store import Store, lock_row
from raterlens_backend.storage.tables import Dataset, get_utc_now

log = logging.getLogger(__name__)


def notify_due_stages(store: Store) -> None:
    """Queue the notices of every stage that has opened. Several servers may call this concurrently."""
    is_due = ReleaseStage.notified_at.is_(None) & (ReleaseStage.opens_at <= get_utc_now())
    with store.transaction() as session:
        query = select(Release.id, Release.dataset_id).join(ReleaseStage).join(TermRelease)
        due = session.execute(query.where(IS_CURRENT, is_due, TermRelease.sends_notices).distinct()).all()
    for release_id, dataset_id in due:
        try:
            with store.transaction() as session:
                lock_row(session, Dataset, dataset_id)  # excludes a concurrent withdrawal or correction
                if release := session.scalar(select(Release).where(Release.id == release_id, IS_CURRENT)):
                    notify_open_stages(store, session, release)
        except InputError:
            # A damaged file must not delay the notices of other releases.
            log.warning("The file of release %s cannot be read.", release_id)


def notify_open_stages(store: Store, session: Session, release: Release) -> None:
    """Queue the notices of the open stages that have had none. The transaction must hold the data set's lock."""
    if not session.get_one(TermRelease, release.id).sends_notices:
        return
    now = get_utc_now()
    due = update(ReleaseStage).filter_by(release_id=release.id, notified_at=None).where(ReleaseStage.opens_at <= now)
    audiences = session.scalars(due.values(notified_at=now).returning(ReleaseStage.audience)).all()
    if not (audiences and is_sending_notices(store, session, release)):
        return
    if "teachers" in audiences:
        notify_teachers(store, session, release, set(get_teacher_ids(session, release.id).values()))
    if "deans" in audiences:
        dean_ids = get_dean_ids(session, open_term_file(store, release).target_departments.values())
        queue_notices(store, session, "department-release", release.id, account_ids=dean_ids)


def notify_teachers(store: Store, session: Session, release: Release, person_ids: Collection[str]) -> None:
    """Queue the notice of a first report for `person_ids`, with an invitation for those who have no account."""
    update_pending_addresses(session)
    create_teacher_accounts(store, session, release.id, person_ids)
    queue_notices(store, session, "release", release.id, person_ids=person_ids)


def is_sending_notices(store: Store, session: Session, release: Release) -> bool:
    return store.settings.mail_settings.is_enabled and session.get_one(TermRelease, release.id).sends_notices


def get_teacher_ids(session: Session, release_id: str) -> dict[str, str]:
    """Return the person id of each label of the release that is linked to one."""
    query = select(ReleaseTarget.label, ReleaseTarget.person_id).filter_by(release_id=release_id)
    return dict(session.execute(query).all())


def get_dean_ids(session: Session, departments: Collection[str | None]) -> set[str]:
    """Return the ids of the accounts that read any of the department labels `departments`."""
    return set().union(*find_dean_ids(session, set(filter(None, departments))).values())
