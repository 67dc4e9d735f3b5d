"""List offerings with their teachers and programmes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field, computed_field
from sqlalchemy import ColumnElement, Select, select
from sqlalchemy.orm import Session

from raterlens_backend.directory.names import RecordId, Reference, SearchQuery, Text
from raterlens_backend.pagination import Listing
from raterlens_backend.storage.department_tree import select_department_tree
from raterlens_backend.storage.record_tables import (
    Department,
    Offering,
    OfferingProgramme,
    OfferingTeacher,
    Person,
    Programme,
    Term,
)
from raterlens_backend.storage.search import match_person, match_search, paginate_query, split_search
from raterlens_backend.storage.store import Store, find_row


class TeacherReference(Reference):
    has_ratings: bool = Field(description="False if only a course list names the teacher")


class OfferingSummary(BaseModel):
    id: str
    dataset_id: str | None = Field(description="None for an offering without sheets")
    course: str | None = Field(description="The course code")
    title: str | None
    course_type: str | None
    term: Reference | None
    department: Reference | None
    programmes: list[Reference]
    teachers: list[TeacherReference]
    enrolment: int | None
    sheet_count: int
    attributes: dict[str, str]
    is_listed: bool = Field(description="Whether a course list has it")

    @computed_field(description="Sheets per enrolled student; None without an enrolment or without sheets")  # type: ignore[prop-decorator]
    @property
    def response_rate(self) -> float | None:
        return self.sheet_count / self.enrolment if self.enrolment and self.dataset_id else None


class OfferingQuery(SearchQuery):
    search: str = Field("", description="Words that must all occur in the code, the title or the teachers' names")
    term_id: RecordId | None = None
    dataset_id: RecordId | None = Field(None, description="Offerings of this data set, and those without sheets")
    department_id: RecordId | None = Field(None, description="A department, or a faculty with its departments")
    programme_id: RecordId | None = None
    person_id: RecordId | None = None
    course_type: Text | None = None
    has_sheets: bool | None = None


def list_offerings(store: Store, query: OfferingQuery) -> Listing[OfferingSummary]:
    """Return one page of the offerings that match `query`, latest term first, then by course code."""
    with store.transaction() as session:
        ids = select(Offering.id).outerjoin(Term).where(*build_offering_filters(session, query))
        ordered = ids.order_by(Term.position.desc().nulls_last(), Offering.course.nulls_last(), Offering.id)
        page = paginate_query(session, ordered, query)
        rows = _load_summaries(session, [row.id for row in page.rows])
    return Listing(total=page.total, page=page.page, pages=page.pages, rows=rows)


def get_offering(store: Store, offering_id: str) -> OfferingSummary:
    with store.transaction() as session:
        return _load_summaries(session, [find_row(session, Offering, offering_id).id])[0]


def list_course_types(store: Store, term_id: str | None = None) -> list[str]:
    """Return the sorted course types of the offerings of `term_id`, or of all terms for None."""
    query = select(Offering.course_type).distinct()
    with store.transaction() as session:
        return sorted(filter(None, session.scalars(query.filter_by(term_id=term_id) if term_id else query)))


def build_offering_filters(session: Session, query: OfferingQuery) -> list[ColumnElement[bool]]:
    """Return the conditions on `Offering` that `query` states."""
    filters: list[ColumnElement[bool]] = []
    for word in split_search(query.search):
        people = select(Person.id).where(match_person(word))
        taught = select(OfferingTeacher.offering_id).where(OfferingTeacher.person_id.in_(people))
        filters.append(match_search(word, Offering.course, Offering.title) | Offering.id.in_(taught))
    if query.term_id:
        filters.append(Offering.term_id == query.term_id)
    if query.dataset_id:
        filters.append((Offering.dataset_id == query.dataset_id) | Offering.dataset_id.is_(None))
    if query.department_id:
        filters.append(Offering.department_id.in_(select_department_tree([query.department_id])))
    if query.programme_id:
        members = select(OfferingProgramme.offering_id).filter_by(programme_id=query.programme_id)
        filters.append(Offering.id.in_(members))
    if query.person_id:
        filters.append(Offering.id.in_(select(OfferingTeacher.offering_id).filter_by(person_id=query.person_id)))
    if query.course_type:
        filters.append(Offering.course_type == query.course_type)
    if query.has_sheets is not None:
        filters.append(Offering.dataset_id.is_not(None) if query.has_sheets else Offering.dataset_id.is_(None))
    return filters


def _load_summaries(session: Session, ids: Sequence[str]) -> list[OfferingSummary]:
    """Return the summaries of the offerings `ids` that exist, in that order."""
    people = select(OfferingTeacher.offering_id, Person.id, Person.name, OfferingTeacher.has_ratings).join(Person)
    teachers = _group_by_offering(session, people.order_by(Person.name, Person.id), ids)
    memberships = select(OfferingProgramme.offering_id, Programme.id, Programme.name).join(Programme)
    programmes = _group_by_offering(session, memberships.order_by(Programme.name), ids)
    query = select(Offering.__table__, Term.name.label("term_name"), Department.name.label("department_name"))
    summaries = {}
    for row in session.execute(query.outerjoin(Term).outerjoin(Department).where(Offering.id.in_(ids))):
        references = {
            "term": row.term_id and Reference(id=row.term_id, name=row.term_name),
            "department": row.department_id and Reference(id=row.department_id, name=row.department_name),
            "teachers": teachers[row.id],
            "programmes": programmes[row.id],
        }
        summaries[row.id] = OfferingSummary.model_validate(row._asdict() | references)
    return [summaries[offering_id] for offering_id in ids if offering_id in summaries]


def _group_by_offering(
    session: Session, query: Select[*tuple[Any, ...]], ids: Sequence[str]
) -> dict[str, list[dict[str, Any]]]:
    """Return the rows of `query` for the offerings `ids`, grouped by its first column, which is the offering's id."""
    groups = defaultdict(list)
    for row in session.execute(query.where(query.selected_columns[0].in_(ids))):
        groups[row[0]].append(row._asdict())
    return groups
