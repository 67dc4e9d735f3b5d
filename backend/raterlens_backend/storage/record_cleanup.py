"""Delete the rows of the directory that nothing refers to, and derive the departments of people."""

from typing import Any

from sqlalchemy import Column, ColumnElement, delete, exists, false, insert, or_, select, update
from sqlalchemy.orm import Session, aliased

from raterlens_backend.storage import account_tables, comment_tables, release_tables  # noqa: F401 (for list_references)
from raterlens_backend.storage.listed_offerings import reconcile_listed_offerings
from raterlens_backend.storage.name_records import lock_directory
from raterlens_backend.storage.offering_rows import load_offerings, save_offerings
from raterlens_backend.storage.people import delete_unreferenced_people
from raterlens_backend.storage.record_tables import (
    Department,
    NamedRecord,
    Offering,
    OfferingTeacher,
    PersonDepartment,
    Programme,
    Term,
)
from raterlens_backend.storage.sharing_tables import delete_empty_links
from raterlens_backend.storage.tables import Base, Entity


def delete_unreferenced_records(session: Session) -> None:
    """Delete the offerings, people, terms, programmes and departments that only deleted data supplied."""
    lock_directory(session)
    session.flush()
    is_detached = Offering.dataset_id.is_(None)
    session.execute(delete(Offering).where(is_detached, ~Offering.is_listed))
    offerings = load_offerings(session, is_detached & (Offering.sheet_count > 0))
    for offering in offerings:
        offering.detach()
    if offerings:
        reconcile_listed_offerings(session, save_offerings(session, offerings))
    update_person_departments(session)
    delete_empty_links(session)  # a link would keep its person
    delete_unreferenced_people(session)
    table: type[NamedRecord]
    for table in (Term, Programme, Department):
        session.execute(delete(table).where(~table.is_listed, ~build_reference_check(table)))


def update_person_departments(session: Session) -> None:
    """Give each person without a listed department the departments of their offerings."""
    other = aliased(PersonDepartment)
    session.execute(delete(PersonDepartment).where(~PersonDepartment.is_listed))
    taught = select(OfferingTeacher.person_id, Offering.department_id).join(Offering).distinct().subquery()
    is_derived = ~exists().where(other.person_id == taught.c.person_id)
    pairs = select(taught, false()).where(taught.c.department_id.is_not(None), is_derived)
    session.execute(insert(PersonDepartment).from_select(["person_id", "department_id", "is_listed"], pairs))


def build_reference_check(table: type[Entity]) -> ColumnElement[bool]:
    """Return the condition that a row of any table refers to the row of `table`."""
    columns = (column.table.alias().c[column.name] for column in list_references(table))
    return or_(*(exists().where(column == table.id) for column in columns))


def list_references(table: type[Entity]) -> list[Column[Any]]:
    """Return the foreign key columns, of all tables, that refer to `table`."""
    keys = (key for other in Base.metadata.tables.values() for key in other.foreign_keys)
    return [key.parent for key in keys if key.column.table is table.__table__]


def move_references(session: Session, table: type[Entity], source_id: str, destination_id: str) -> None:
    """Make all rows that refer to the row `source_id` of `table` refer to `destination_id`.

    A row is deleted instead if its primary key would then equal another row's.
    """
    for column in list_references(table):
        if column.primary_key:
            other = column.table.alias()
            same_key = [other.c[key.name] == key for key in column.table.primary_key if key is not column]
            is_duplicate = exists().where(other.c[column.name] == destination_id, *same_key)
            session.execute(delete(column.table).where(column == source_id, is_duplicate))
        session.execute(update(column.table).where(column == source_id).values({column: destination_id}))
