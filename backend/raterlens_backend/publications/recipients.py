"""Find the accounts that read a term's release, and create those that its teachers lack."""

from collections import Counter
from collections.abc import Collection, Mapping

from pydantic import BaseModel, Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from raterlens.data import disambiguate_names, get_natural_sort_key
from raterlens_backend.accounts.management import revoke_access
from raterlens_backend.accounts.profiles import Invitation, normalize_email
from raterlens_backend.directory.hierarchy import Hierarchy
from raterlens_backend.directory.invitations import find_unconfirmed_person_ids, list_directory_invitations
from raterlens_backend.mail.outbox import IS_ENABLED_ACCOUNT
from raterlens_backend.storage.account_tables import Account, AuditEntry
from raterlens_backend.storage.name_records import get_ids_by_spelling, lock_directory
from raterlens_backend.storage.record_tables import Department, Person, Target
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import generate_id, get_utc_now


class UnreachableTeacher(BaseModel):
    person_id: str
    name: str
    has_address: bool = Field(description="If so, mail is off, or the address is unconfirmed, invalid or shared")
    has_disabled_account: bool
    needs_admin: bool = Field(description="The address was changed, and not by an admin, so an admin must invite it")


class Recipients(BaseModel):
    is_mail_enabled: bool = Field(description="False without SMTP settings, and for simulated data")
    with_account: int = Field(description="The teachers who have an account that is not disabled")
    to_invite: int = Field(description="The teachers who get an account, and its invitation with the notice")
    unreachable: list[UnreachableTeacher] = Field(description="The other teachers")
    deans: int
    departments_without_dean: list[str]


def describe_recipients(
    store: Store, dataset_id: str, departments: Mapping[str, str | None], is_mail_enabled: bool
) -> Recipients:
    """Return who could read a release whose teachers have `departments`, by their label in the data set."""
    with store.transaction() as session:
        query = select(Target.label, Person.id, Person.name, Person.email).join(Person)
        rows = session.execute(query.where(Target.dataset_id == dataset_id))
        people = {row.id: row for row in rows if row.label in departments}
        unconfirmed_ids = find_unconfirmed_person_ids(session)
        outdated = _find_outdated_accounts(session) if is_mail_enabled else []
        is_retained = Account.id.not_in([account.id for account, person in outdated if person.is_email_unconfirmed])
        enabled = select(Account.person_id).where(IS_ENABLED_ACCOUNT, is_retained)
        enabled_ids = people.keys() & set(session.scalars(enabled))
        disabled_ids = set(session.scalars(select(Account.person_id).where(~IS_ENABLED_ACCOUNT)))
        invitations = _list_invitations(store, session, people.keys()) if is_mail_enabled else []
        dean_ids = find_dean_ids(session, set(filter(None, departments.values())))
    names = disambiguate_names({row.label: row.name for row in people.values()})
    unreachable = [
        UnreachableTeacher(
            person_id=key,
            name=names[people[key].label],
            has_address=bool(people[key].email),
            has_disabled_account=key in disabled_ids,
            needs_admin=bool(people[key].email) and key in unconfirmed_ids,
        )
        for key in people.keys() - enabled_ids - {invitation.person_id for invitation in invitations}
    ]
    return Recipients(
        is_mail_enabled=is_mail_enabled,
        with_account=len(enabled_ids),
        to_invite=len(invitations),
        unreachable=sorted(unreachable, key=lambda teacher: (get_natural_sort_key(teacher.name), teacher.person_id)),
        deans=len(set().union(*dean_ids.values())),
        departments_without_dean=sorted(label for label, ids in dean_ids.items() if not ids),
    )


def find_dean_ids(session: Session, departments: Collection[str]) -> dict[str, set[str]]:
    """Return the ids of the enabled accounts that read each of the department labels `departments` as deans."""
    hierarchy, department_ids = Hierarchy.load(session), get_ids_by_spelling(session, Department)
    enabled_ids = set(session.scalars(select(Account.id).where(IS_ENABLED_ACCOUNT, Account.role == "dean")))
    return {
        label: hierarchy.get_reader_ids(department_ids[label]) & enabled_ids if label in department_ids else set()
        for label in departments
    }


def create_teacher_accounts(store: Store, session: Session, release_id: str, person_ids: Collection[str]) -> None:
    """Create and audit an invited teacher's account for each of `person_ids` who has an own address and no account.

    An unconfirmed address gets none, because an analyst could have entered one of their own. A disabled or removed
    account stays so. The transaction must hold the lock of the release's data set.
    """
    lock_directory(session)
    for invitation in _list_invitations(store, session, person_ids):
        account = Account(id=generate_id(), **invitation.model_dump(include={"email", "name", "role", "person_id"}))
        objects = {"account": account.id, "release": release_id}
        session.add_all([account, AuditEntry(action="invitation", by_token=False, objects=objects, role="teacher")])
    session.flush()


def update_pending_addresses(session: Session) -> None:
    """Give each unused account that a release created the address that its person has now, and revoke its links.

    Every notice to an unused account has a new invitation link, which must not go to an address that the office has
    corrected. If the new address is unconfirmed, the account is deleted, so that an admin can invite the person. If it
    is unusable, the account is disabled. An admin's invitation is never changed.
    """
    lock_directory(session)
    if not (outdated := _find_outdated_accounts(session)):
        return
    used_addresses = set(session.scalars(select(Account.email)))
    listed_addresses = session.scalars(select(Person.email).where(Person.is_listed, Person.email.is_not(None)))
    address_counts = Counter(normalize_email(email or "") for email in listed_addresses)
    for account, person in outdated:
        revoke_access(session, account)
        address, action = normalize_email(person.email or ""), "account-change"
        if person.is_email_unconfirmed:
            session.delete(account)
            action = "deletion"
        elif address and address not in used_addresses and address_counts[address] == 1:
            account.email = address
        else:
            account.disabled_at, action = get_utc_now(), "account-disabled"
        session.add(AuditEntry(action=action, by_token=False, objects={"account": account.id}))
    session.flush()


def _find_outdated_accounts(session: Session) -> list[tuple[Account, Person]]:
    """Return the unused accounts that a release created, and whose person now has another address or none."""
    query = select(Account, Person).join(Account.person).where(IS_ENABLED_ACCOUNT, Account.role == "teacher")
    query = query.where(Account.password_hash.is_(None), Account.subject.is_(None))
    if not (rows := session.execute(query.where(Account.email.is_distinct_from(func.lower(Person.email)))).all()):
        return []
    invitations = session.scalars(select(AuditEntry.objects).filter_by(action="invitation", account_id=None))
    created_ids = {objects["account"] for objects in invitations if "release" in objects}
    return [(account, person) for account, person in rows if account.id in created_ids]


def _list_invitations(store: Store, session: Session, person_ids: Collection[str]) -> list[Invitation]:
    used_addresses = set(session.scalars(select(Account.email)))
    confirmed_ids = set(person_ids) - find_unconfirmed_person_ids(session)
    return [
        invitation
        for invitation in list_directory_invitations(store)
        if invitation.person_id in confirmed_ids and invitation.email not in used_addresses
    ]
