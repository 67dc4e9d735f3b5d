"""List and edit departments and faculties. A change to the access of deans needs a confirmation."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from raterlens.data import format_list, quote_text
from raterlens.errors import InputError
from raterlens.language import _
from raterlens.publication import open_release
from raterlens_backend.directory import names
from raterlens_backend.directory.hierarchy import Hierarchy
from raterlens_backend.directory.names import RecordId, RecordView, Reference, SearchQuery
from raterlens_backend.directory.relabelling import build_revisions, plan_relabelling
from raterlens_backend.errors import ConflictError
from raterlens_backend.imports.records import relabel_departments
from raterlens_backend.imports.revisions import revise_datasets
from raterlens_backend.pagination import Listing
from raterlens_backend.storage.account_tables import Account
from raterlens_backend.storage.name_records import lock_directory
from raterlens_backend.storage.record_tables import DatasetDepartment, Department, Offering, PersonDepartment
from raterlens_backend.storage.release_tables import Release
from raterlens_backend.storage.store import Store, find_row
from raterlens_backend.storage.tables import generate_id, get_utc_now

Readers = tuple[str, set[str], set[str]]  # a department's name, and its deans' account ids before and after an edit
CONFIRMATION_DESCRIPTION = "Without it, a change to any dean's access is refused with status 409, which describes it"


class DepartmentView(RecordView):
    parent: Reference | None = Field(description="The faculty")
    proposed_faculty: str | None = Field(description="A staff list's faculty that would change a dean's access")
    person_count: int
    child_count: int = Field(description="The number of departments that have this one as their faculty")


class DepartmentInput(names.NameInput):
    parent_id: RecordId | None = None


class DepartmentChanges(names.NameChanges):
    parent_id: RecordId | None = Field(None, description="Null removes the department from its faculty")
    confirm_access: bool = Field(False, description=CONFIRMATION_DESCRIPTION)


class DepartmentJoinInput(names.JoinInput):
    confirm_access: bool = Field(False, description=CONFIRMATION_DESCRIPTION)


class AccessChange(BaseModel):
    """The departments whose released reports a dean can newly read, and those that they can read no longer."""

    account_id: str
    name: str
    gained: list[str]
    lost: list[str]

    def describe(self) -> str:
        sentences = (
            (_("{dean} will be able to read the reports of {departments}."), self.gained),
            (_("{dean} will no longer be able to read the reports of {departments}."), self.lost),
        )
        return " ".join(text.format(dean=self.name, departments=format_list(each)) for text, each in sentences if each)


class AccessChangeError(ConflictError):
    """An edit changes the access of deans, and the request does not confirm that."""

    def __init__(self, changes: list[AccessChange]) -> None:
        super().__init__(" ".join([*map(AccessChange.describe, changes), _("To go ahead, set confirm_access.")]))
        self.changes = changes


def list_departments(store: Store, query: SearchQuery) -> Listing[DepartmentView]:
    """Return one page of the departments and faculties that match `query`: those with a proposal first, by name."""
    with store.transaction() as session:
        departments = names.sort_by_name(session.scalars(select(Department)))
        page = names.search_records(sorted(departments, key=lambda row: not row.proposed_faculty), query)
        return Listing(total=page.total, page=page.page, pages=page.pages, rows=_build_views(session, page.rows))


def get_department(store: Store, department_id: str) -> DepartmentView:
    with store.transaction() as session:
        return _build_views(session, [find_row(session, Department, department_id)])[0]


def create_department(store: Store, fields: DepartmentInput) -> DepartmentView:
    with store.transaction() as session:
        lock_directory(session)
        department = Department(id=generate_id())
        names.set_record_name(session, department, fields.name)
        if fields.parent_id:
            department.parent_id = find_row(session, Department, fields.parent_id).id
            department.parent_edited_at = get_utc_now()
            has_readers = Hierarchy.load(session).get_reader_ids(fields.parent_id)
            if has_readers and _filter_released_labels(store, session, {fields.name}):
                message = _("There are released reports for {name}. Add it without a faculty, and then move it.")
                raise ConflictError(message.format(name=quote_text(fields.name)))
        session.add(department)
    return get_department(store, department.id)


def change_department(store: Store, department_id: str, changes: DepartmentChanges) -> list[AccessChange]:
    """Apply `changes`, relabel the ratings after a rename, and return how the access of deans has changed."""
    is_renamed = changes.name not in (None, get_department(store, department_id).name)
    with _revise_departments(store, [department_id] if is_renamed else [], changes.name or "") as session:
        lock_directory(session)
        department = find_row(session, Department, department_id)
        before = after = Hierarchy.load(session)
        if "parent_id" in changes.model_fields_set:
            after = _move_department(session, before, department, changes.parent_id)
        readers, old_labels = _list_readers(session, before, after), {department.name, *department.spellings}
        names.apply_name_changes(session, department, changes)
        # A release keeps its labels, so a department gains or loses reports together with a name.
        for label in sorted(
            _filter_released_labels(store, session, old_labels ^ {department.name, *department.spellings})
        ):
            if label in old_labels:
                readers.append((label, before.get_reader_ids(department_id), set()))
            else:
                readers.append((label, set(), after.get_reader_ids(department_id)))
        access_changes = _compare_access(session, readers)
        if access_changes and not changes.confirm_access:
            raise AccessChangeError(access_changes)
    return access_changes


def preview_join(store: Store, source_id: str, into_id: str) -> list[AccessChange]:
    """Return how `join_departments` would change the access of deans."""
    with store.transaction() as session:
        names.find_join_pair(session, Department, source_id, into_id)
        hierarchy = Hierarchy.load(session)
        return _compare_access(session, _list_readers(session, hierarchy, hierarchy.join(source_id, into_id)))


def join_departments(store: Store, source_id: str, join: DepartmentJoinInput) -> list[AccessChange]:
    """Make `source_id` a spelling of `join.into_id`, also in the ratings, and return how access has changed."""
    with _revise_departments(store, [source_id, join.into_id], get_department(store, join.into_id).name) as session:
        lock_directory(session)
        source, into = names.find_join_pair(session, Department, source_id, join.into_id)
        hierarchy = Hierarchy.load(session)
        joined = hierarchy.join(source.id, into.id)
        access_changes = _compare_access(session, _list_readers(session, hierarchy, joined))
        if access_changes and not join.confirm_access:
            raise AccessChangeError(access_changes)
        into.parent_id = joined.parent_ids[into.id]
        names.join_records(session, source, into)
    return access_changes


def _revise_departments(store: Store, department_ids: list[str], name: str) -> AbstractContextManager[Session]:
    """Return the transaction in which the ratings of `department_ids` get the department label `name`."""
    with store.transaction() as session:
        labels = plan_relabelling(session, DatasetDepartment.department_id, department_ids, name)
    revisions = build_revisions(store, labels, lambda key, ratings: relabel_departments(ratings, labels[key]))
    return revise_datasets(store, revisions)


def _move_department(
    session: Session, hierarchy: Hierarchy, department: Department, parent_id: str | None
) -> Hierarchy:
    """Set the parent of `department` and return the new hierarchy. The current parent only declines a proposal."""
    if parent_id == department.parent_id and not department.proposed_faculty:
        return hierarchy
    if parent_id and department.id in hierarchy.list_ancestors(find_row(session, Department, parent_id).id):
        message = _("{name} cannot belong to itself or to one of its own departments.")
        raise InputError(message.format(name=quote_text(department.name)))
    department.parent_id, department.parent_edited_at, department.proposed_faculty = parent_id, get_utc_now(), None
    return hierarchy.move(department.id, parent_id)


def _filter_released_labels(store: Store, session: Session, labels: set[str]) -> set[str]:
    """Return those of the department `labels` that a release has. An unreadable release has none."""
    released: set[str | None] = set()
    for release in session.scalars(select(Release).filter_by(withdrawn_at=None)) if labels else ():
        with suppress(InputError, OSError):
            released.update(open_release(store.directory.get_release_path(release)).target_departments.values())
    return labels & released


def _list_readers(session: Session, before: Hierarchy, after: Hierarchy) -> list[Readers]:
    departments = names.sort_by_name(session.scalars(select(Department)))
    return [(row.name, before.get_reader_ids(row.id), after.get_reader_ids(row.id)) for row in departments]


def _compare_access(session: Session, readers: list[Readers]) -> list[AccessChange]:
    gained: dict[str, list[str]] = defaultdict(list)
    lost: dict[str, list[str]] = defaultdict(list)
    for name, ids_before, ids_after in readers:
        for account_id in ids_before ^ ids_after:
            (gained if account_id in ids_after else lost)[account_id].append(name)
    accounts = select(Account.id, Account.name, Account.email).where(Account.id.in_([*gained, *lost]))
    return [
        AccessChange(account_id=account_id, name=name or email, gained=gained[account_id], lost=lost[account_id])
        for account_id, name, email in session.execute(accounts.order_by(Account.email))
    ]


def _build_views(session: Session, departments: Sequence[Department]) -> list[DepartmentView]:
    person_counts = names.count_rows(session, PersonDepartment.department_id, departments)
    child_counts = names.count_rows(session, Department.parent_id, departments)
    parent_rows = select(Department).where(Department.id.in_({row.parent_id for row in departments} - {None}))
    parents = {parent.id: Reference.model_validate(parent) for parent in session.scalars(parent_rows)}
    described = names.describe_records(session, departments, Offering.department_id)
    return [
        DepartmentView(
            **fields,
            parent=parents.get(department.parent_id or ""),
            proposed_faculty=department.proposed_faculty,
            person_count=person_counts[department.id],
            child_count=child_counts[department.id],
        )
        for department, fields in zip(departments, described, strict=True)
    ]
