"""Search and list people."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from pydantic import Field
from sqlalchemy import Row, Select, exists, func, select
from sqlalchemy.orm import Session

from raterlens_backend.directory.names import RecordId, Reference, SearchQuery
from raterlens_backend.pagination import Listing
from raterlens_backend.storage.account_tables import Account
from raterlens_backend.storage.record_tables import Department, OfferingTeacher, Person, PersonDepartment, Target
from raterlens_backend.storage.release_tables import OpenedReport
from raterlens_backend.storage.search import match_person, paginate_query
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Dataset


class PeopleQuery(SearchQuery):
    department_id: RecordId | None = None


class PersonSummary(Reference):
    target: str = Field(description="The target id in the ratings")
    staff_id: str | None
    email: str | None
    departments: list[Reference]
    offering_count: int
    has_account: bool
    opened_reports: int = Field(description="The number of opened reports, whose figures are recorded")
    datasets: int = Field(description="The number of data sets with ratings of this person")


def list_people(store: Store, query: PeopleQuery) -> Listing[PersonSummary]:
    """Return one page of the people that match `query`, sorted by name.

    Unlisted people who occur only in simulated data and have no account are omitted.
    """
    is_simulated = Person.id.in_(select(Target.person_id).join(Dataset).where(Dataset.simulated))
    is_real = Person.is_listed | Person.id.in_(select(Target.person_id).join(Dataset).where(~Dataset.simulated))
    is_real |= exists().where(Account.person_id == Person.id)
    people = select(Person.id).where(is_real | ~is_simulated, match_person(query.search))
    if query.department_id:
        members = select(PersonDepartment.person_id).filter_by(department_id=query.department_id)
        people = people.where(Person.id.in_(members))
    with store.transaction() as session:
        page = paginate_query(session, people.order_by(func.lower(Person.name), Person.id), query)
        rows = load_summaries(session, [row.id for row in page.rows])
    return Listing(total=page.total, page=page.page, pages=page.pages, rows=rows)


def load_summaries(session: Session, person_ids: Sequence[str]) -> list[PersonSummary]:
    """Return the summaries of the existing people among `person_ids`, in that order."""
    departments = defaultdict(list)
    memberships = select(PersonDepartment.person_id, Department.id, Department.name).join(Department)
    for row in session.execute(memberships.where(PersonDepartment.person_id.in_(person_ids)).order_by(Department.name)):
        departments[row.person_id].append(Reference.model_validate(row))
    rows: dict[str, Row[Any]] = {row.id: row for row in session.execute(_select_summaries(person_ids))}
    return [PersonSummary(**rows[key]._asdict(), departments=departments[key]) for key in person_ids if key in rows]


def _select_summaries(person_ids: Sequence[str]) -> Select[*tuple[Any, ...]]:
    counts = {
        "offering_count": select(func.count()).where(OfferingTeacher.person_id == Person.id),
        "opened_reports": select(func.count()).where(OpenedReport.person_id == Person.id),
        "datasets": select(func.count(Target.dataset_id.distinct())).where(Target.person_id == Person.id),
    }
    return select(
        Person.id,
        Person.name,
        Person.label.label("target"),
        Person.staff_id,
        Person.email,
        exists().where(Account.person_id == Person.id, Account.removed_at.is_(None)).label("has_account"),
        *(count.scalar_subquery().label(name) for name, count in counts.items()),
    ).where(Person.id.in_(person_ids))
