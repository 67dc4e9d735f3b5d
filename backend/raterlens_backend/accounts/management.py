"""List, update, disable and remove accounts."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from raterlens.language import Language, _
from raterlens_backend.accounts.profiles import Profile, normalize_email
from raterlens_backend.accounts.scopes import open_scope_resolver
from raterlens_backend.errors import ConflictError, NotFoundError
from raterlens_backend.pagination import Listing, ListPaging
from raterlens_backend.storage.account_tables import Account, AccountDepartment, AccountState, Credential
from raterlens_backend.storage.mail_tables import delete_account_mail
from raterlens_backend.storage.name_records import lock_directory
from raterlens_backend.storage.record_cleanup import delete_unreferenced_records
from raterlens_backend.storage.record_tables import Department, Person
from raterlens_backend.storage.search import match_search, paginate_query
from raterlens_backend.storage.sharing_tables import revoke_account_links
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import get_utc_now
from raterlens_backend.viewers import Role, Viewer

NOT_REMOVED = Account.removed_at.is_(None)


class AccountView(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    email: str
    name: str
    role: Role
    person_id: str | None
    person_name: str | None
    target: str | None = Field(description="The person's id in the ratings")
    department_ids: list[str]
    units: list[str] = Field(description="The names of the departments")
    state: AccountState
    created_at: datetime
    last_sign_in: datetime | None

    @property
    def viewer(self) -> Viewer:
        return Viewer(self.name or self.email, self.role, self.person_id, tuple(self.department_ids))


class AccountQuery(ListPaging):
    search: str = Field("", description="Words of an e-mail address, a name, a teacher's id or a department")
    role: Role | None = None


def list_all_accounts(store: Store) -> list[AccountView]:
    with store.transaction() as session:
        accounts = session.scalars(select(Account).where(NOT_REMOVED).order_by(Account.email))
        return [AccountView.model_validate(account) for account in accounts]


def list_accounts(store: Store, query: AccountQuery) -> Listing[AccountView]:
    units = select(func.aggregate_strings(Department.name, " ")).join(AccountDepartment)
    unit_names = units.where(AccountDepartment.account_id == Account.id).scalar_subquery()
    columns = (Account.email, Account.name, Account.reserved_label, Person.label, Person.name, unit_names)
    accounts = select(Account).outerjoin(Person).where(NOT_REMOVED, match_search(query.search, *columns))
    if query.role:
        accounts = accounts.where(Account.role == query.role)
    with store.transaction() as session:
        page = paginate_query(session, accounts.order_by(Account.email), query)
        rows = [AccountView.model_validate(account) for (account,) in page.rows]
    return Listing(total=page.total, page=page.page, pages=page.pages, rows=rows)


def get_account(store: Store, account_id: str) -> AccountView:
    with store.transaction() as session:
        return AccountView.model_validate(find_account(session, account_id))


def change_account(store: Store, account_id: str, profile: Profile) -> AccountView:
    """Apply `profile` to the account, effective from its next request."""
    with store.transaction() as session:
        lock_directory(session)  # before the accounts' rows, as in every other writer of both
        if profile.role != "admin":
            _require_another_admin(session, account_id)
        account = find_account(session, account_id)
        previous_person = account.person
        with open_scope_resolver(session) as resolver:
            resolver.apply_profile(account, profile)
        _clean_up_records(session, account, previous_person)
        return AccountView.model_validate(account)


def set_account_disabled(store: Store, account_id: str, is_disabled: bool) -> AccountView:
    """Disable or enable the account, deleting its credentials and revoking its dossier links if the state changes.

    The password and the OpenID Connect subject are valid again after enabling.
    """
    with store.transaction() as session:
        if is_disabled:
            _require_another_admin(session, account_id)
        account = find_account(session, account_id)
        if is_disabled != bool(account.disabled_at):
            # Also when enabling: a credential may have been issued concurrently with the disabling.
            session.execute(delete(Credential).filter_by(account_id=account.id))
            revoke_account_links(session, account.id)
            account.disabled_at = get_utc_now() if is_disabled else None
        return AccountView.model_validate(account)


def set_account_language(store: Store, account_id: str, language: Language) -> None:
    with store.transaction() as session:
        find_account(session, account_id).language = language


def remove_account(store: Store, account_id: str) -> None:
    with store.transaction() as session:
        lock_directory(session)
        _require_another_admin(session, account_id)
        account = find_account(session, account_id)
        revoke_access(session, account)
        revoke_account_links(session, account.id)
        previous_person = account.person
        account.name, account.person, account.reserved_label, account.departments = "", None, None, []
        account.last_sign_in, account.language, account.removed_at = None, None, get_utc_now()
        delete_account_mail(session, Account.id == account.id)
        _clean_up_records(session, account, previous_person)


def find_account(session: Session, account_id: str) -> Account:
    account = session.scalar(select(Account).where(NOT_REMOVED, Account.id == account_id))
    if account is None:
        raise NotFoundError(_("There is no such account. It may have been removed."))
    return account


def find_account_by_email(session: Session, email: str) -> Account | None:
    return session.scalar(select(Account).where(NOT_REMOVED, Account.email == normalize_email(email)))


def revoke_access(session: Session, account: Account) -> None:
    account.password_hash = account.subject = None
    session.execute(delete(Credential).where(Credential.account_id == account.id))


def _clean_up_records(session: Session, account: Account, previous_person: Person | None) -> None:
    """Delete the records that only `account` referred to, and the address that it gave to its `previous_person`."""
    is_unlinked = previous_person is not account.person
    if previous_person and is_unlinked and not previous_person.is_listed and previous_person.email == account.email:
        previous_person.email = None
    session.flush()
    delete_unreferenced_records(session)


def _require_another_admin(session: Session, account_id: str) -> None:
    """Raise if `account_id` is the only active admin."""
    # The UPDATE locks every admin row, so that two admins cannot remove each other concurrently.
    lock_statement = update(Account).where(NOT_REMOVED, Account.role == "admin").values(role="admin")
    admin_ids = session.scalars(lock_statement.returning(Account.id)).all()
    admins = session.scalars(select(Account).where(Account.id.in_(admin_ids)))
    if [admin.id for admin in admins if admin.state == "active"] == [account_id]:
        raise ConflictError(_("This is the last admin who can sign in. Make someone else an admin first."))
