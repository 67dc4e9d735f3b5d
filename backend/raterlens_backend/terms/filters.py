"""The values by which the offerings of a term, and comments, can be filtered."""

from typing import NamedTuple

from sqlalchemy import select

from raterlens_backend.directory.offerings import list_course_types
from raterlens_backend.storage.record_tables import Department, Offering, OfferingProgramme, Programme, Term
from raterlens_backend.storage.store import Store

Choices = list[tuple[str, str]]  # (id, name)


class OfferingFilters(NamedTuple):
    departments: Choices
    course_types: list[str]
    programmes: Choices


def list_offering_filters(store: Store, term_id: str) -> OfferingFilters:
    """Return the values that the term's offerings have, sorted by name. Departments include their faculties."""
    in_term = Offering.term_id == term_id
    programme_ids = select(OfferingProgramme.programme_id).join(Offering).where(in_term)
    with store.transaction() as session:
        used_ids = set(session.scalars(select(Offering.department_id).where(in_term).distinct()))
        departments = session.execute(select(Department.id, Department.name, Department.parent_id)).all()
        while parent_ids := {row.parent_id for row in departments if row.id in used_ids} - used_ids:
            used_ids |= parent_ids
        programmes = session.execute(select(Programme.id, Programme.name).where(Programme.id.in_(programme_ids))).all()
    return OfferingFilters(
        _sort_by_name([(row.id, row.name) for row in departments if row.id in used_ids]),
        list_course_types(store, term_id),
        _sort_by_name([(row.id, row.name) for row in programmes]),
    )


def list_term_choices(store: Store) -> Choices:
    """Return all terms, latest first."""
    with store.transaction() as session:
        return [
            (row.id, row.name) for row in session.execute(select(Term.id, Term.name).order_by(Term.position.desc()))
        ]


def _sort_by_name(choices: Choices) -> Choices:
    return sorted(choices, key=lambda choice: choice[1].casefold())
