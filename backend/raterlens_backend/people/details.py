"""Read everything that the directory holds about one person."""

from collections.abc import Collection

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from raterlens_backend.directory.names import Reference
from raterlens_backend.people.listing import PersonSummary, load_summaries
from raterlens_backend.people.spellings import list_spellings
from raterlens_backend.storage.account_tables import Account, AccountState
from raterlens_backend.storage.record_tables import Department, Offering, OfferingTeacher, Person, Term
from raterlens_backend.storage.store import Store, find_row
from raterlens_backend.storage.tables import Dataset


class LinkedAccount(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    email: str
    state: AccountState
    person_id: str


class TaughtOffering(BaseModel):
    id: str
    course: str | None
    title: str | None
    term: Reference | None
    department: Reference | None
    dataset: Reference | None = Field(description="None for an offering of a course list that has no sheets")
    sheet_count: int = Field(description="Of the whole offering")


class PersonView(PersonSummary):
    spellings: list[str] = Field(description="Other names and ids that files may use")
    offerings: list[TaughtOffering] = Field(description="Latest term first")
    accounts: list[LinkedAccount]


def get_person(store: Store, person_id: str) -> PersonView:
    with store.transaction() as session:
        return load_person(session, person_id)


def load_person(session: Session, person_id: str) -> PersonView:
    person = find_row(session, Person, person_id)
    return PersonView(
        **dict(load_summaries(session, [person_id])[0]),
        spellings=list_spellings(session, person),
        offerings=list_taught_offerings(session, person_id),
        accounts=list_linked_accounts(session, [person_id]),
    )


def list_linked_accounts(session: Session, person_ids: Collection[str]) -> list[LinkedAccount]:
    """Return the accounts of `person_ids` that are not removed, sorted by e-mail address."""
    query = select(Account).where(Account.person_id.in_(person_ids), Account.removed_at.is_(None))
    return list(map(LinkedAccount.model_validate, session.scalars(query.order_by(Account.email))))


def list_taught_offerings(session: Session, person_id: str) -> list[TaughtOffering]:
    """Return the person's offerings, latest term first, and those without a term last."""
    query = (
        select(Offering, Term, Department, Dataset.name)
        .join_from(Offering, OfferingTeacher)
        .outerjoin(Department, Department.id == Offering.department_id)
        .outerjoin(Term, Term.id == Offering.term_id)
        .outerjoin(Dataset, Dataset.id == Offering.dataset_id)
        .where(OfferingTeacher.person_id == person_id)
        .order_by(Term.position.desc().nulls_last(), Term.id, Offering.course, Offering.id)
    )
    return [
        TaughtOffering(
            id=offering.id,
            course=offering.course,
            title=offering.title,
            term=Reference.model_validate(term) if term else None,
            department=Reference.model_validate(department) if department else None,
            dataset=Reference(id=offering.dataset_id, name=dataset_name) if offering.dataset_id else None,
            sheet_count=offering.sheet_count,
        )
        for offering, term, department, dataset_name in session.execute(query)
    ]
