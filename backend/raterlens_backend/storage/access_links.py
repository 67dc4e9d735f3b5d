"""Maintain the two links that give a teacher access: from an account, and from a released report, to a person."""

from sqlalchemy import delete, exists, select, update
from sqlalchemy.orm import Session

from raterlens_backend.storage.account_tables import Account
from raterlens_backend.storage.mail_tables import delete_account_mail
from raterlens_backend.storage.record_tables import Target
from raterlens_backend.storage.release_tables import Release, ReleaseTarget


def find_reserved_labels(session: Session, dataset_id: str) -> dict[str, str]:
    """Return the person id of each label whose person is determined before it occurs in the data set's ratings.

    These are the labels in the data set's releases, where the newest release takes precedence, and the accounts'
    reserved labels. A reservation is ignored if only other people have its label, as after a split.
    """
    reservations = select(Account.reserved_label, Account.person_id).where(Account.reserved_label.is_not(None))
    is_used = Account.reserved_label.in_(select(Target.label))
    is_own = exists().where(Target.person_id == Account.person_id, Target.label == Account.reserved_label)
    reservations = reservations.where(Account.person_id.is_not(None), is_own | ~is_used).order_by(Account.created_at)
    released = select(ReleaseTarget.label, ReleaseTarget.person_id).join(Release)
    released = released.where(Release.dataset_id == dataset_id).order_by(Release.created_at)
    rows = [*session.execute(reservations), *session.execute(released)]
    return {label: person_id for label, person_id in rows if label and person_id}


def unlink_person(session: Session, person_id: str) -> None:
    """Remove the links from accounts and released reports to the person. The accounts remain, without their mail."""
    delete_account_mail(session, Account.person_id == person_id)
    session.execute(update(Account).filter_by(person_id=person_id).values(person_id=None, reserved_label=None))
    session.execute(delete(ReleaseTarget).filter_by(person_id=person_id))
