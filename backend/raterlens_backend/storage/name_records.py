"""Resolve the names of departments, terms and programmes, and lock the directory."""

from collections.abc import Iterable

from sqlalchemy import false, func, select, update
from sqlalchemy.orm import Session

from raterlens.data import NOT_GIVEN, Ratings
from raterlens_backend.storage.bulk import insert_rows, replace_rows, update_rows
from raterlens_backend.storage.record_tables import DatasetDepartment, Department, NamedRecord, Programme
from raterlens_backend.storage.tables import generate_id

DIRECTORY_LOCK_ID = int.from_bytes(b"raterdir")  # an arbitrary advisory lock id


def lock_directory(session: Session) -> None:
    """Exclude other writers of the directory until the transaction ends. Take a data set's lock before this one."""
    if session.get_bind().dialect.name == "postgresql":
        session.execute(select(func.pg_advisory_xact_lock(DIRECTORY_LOCK_ID)))
    else:  # any UPDATE takes SQLite's write lock
        session.connection().execute(update(Department).where(false()).values(name=Department.name))


def get_ids_by_spelling(session: Session, table: type[NamedRecord]) -> dict[str, str]:
    """Return the id of each row of `table`, by its name and by each of its spellings."""
    rows = session.execute(select(table.id, table.name, table.spellings))
    return {spelling: row_id for row_id, name, spellings in rows for spelling in (name, *spellings)}


def resolve_names(
    session: Session, table: type[Department | Programme], names: Iterable[str], is_listed: bool = False
) -> dict[str, str]:
    """Return the id of each of `names`, inserting a row for each unknown one. `is_listed` marks all as listed.

    The comparison is exact, because a department's name decides which deans read a report.
    """
    ids, distinct_names = get_ids_by_spelling(session, table), set(names)
    created = {name: generate_id() for name in distinct_names - ids.keys()}
    insert_rows(session, table, [{"id": row_id, "name": name} for name, row_id in created.items()])
    ids |= created
    if is_listed:
        mark_as_listed(session, table, {ids[name] for name in distinct_names})
    return {name: ids[name] for name in distinct_names}


def mark_as_listed(session: Session, table: type[NamedRecord], ids: set[str]) -> None:
    unlisted_ids = ids.intersection(session.scalars(select(table.id).where(~table.is_listed)))
    update_rows(session, table, [{"id": row_id, "is_listed": True} for row_id in unlisted_ids])


def update_dataset_departments(session: Session, dataset_id: str, ratings: Ratings) -> dict[str, str]:
    """Link the department labels of `ratings`, except NOT_GIVEN, to departments, and return their ids by label."""
    labels = set(ratings.department.labels if ratings.department else ()) - {NOT_GIVEN}
    ids = resolve_names(session, Department, labels)
    columns = (DatasetDepartment.dataset_id, DatasetDepartment.label, DatasetDepartment.department_id)
    replace_rows(session, columns, columns[0] == dataset_id, [(dataset_id, *link) for link in ids.items()])
    return ids
