"""Find the people and departments that the account form offers."""

from collections import defaultdict
from dataclasses import dataclass

from sqlalchemy import Select, select
from sqlalchemy.orm import Session, aliased

from raterlens.data import normalize_text
from raterlens_backend.storage.account_tables import Account
from raterlens_backend.storage.record_tables import Department, Person, PersonDepartment, Target
from raterlens_backend.storage.search import match_person
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Dataset

MAX_MATCH_COUNT = 10


@dataclass(frozen=True)
class PersonChoice:
    """A person, with the details that tell namesakes apart."""

    id: str
    name: str
    label: str
    email: str | None
    departments: list[str]
    datasets: list[str]
    account_emails: list[str]


@dataclass(frozen=True)
class PersonChoices:
    people: list[PersonChoice]
    is_truncated: bool


def search_people(store: Store, text: str, selected_id: str | None) -> PersonChoices:
    """Return the person `selected_id`, followed by up to MAX_MATCH_COUNT people who match every word of `text`."""
    words = text.replace(",", " ").strip()
    is_match = match_person(words) | Person.id.in_(select(Target.person_id).filter_by(label=normalize_text(text)))
    with store.transaction() as session:
        selected = session.scalars(select(Person).filter_by(id=selected_id or "")).all()
        query = select(Person).where(is_match).order_by(Person.name, Person.label, Person.id)
        matches = session.scalars(query.limit(MAX_MATCH_COUNT + 1)).all() if words else []
        people = list(dict.fromkeys([*selected, *matches[:MAX_MATCH_COUNT]]))
        return PersonChoices(_describe_people(session, people), len(matches) > MAX_MATCH_COUNT)


def list_department_choices(store: Store) -> list[tuple[str, str, str | None]]:
    """Return the id, name and parent's name of each department, with a faculty's departments following it."""
    parent = aliased(Department)
    query = select(Department.id, Department.name, parent.name).outerjoin(parent, parent.id == Department.parent_id)
    with store.transaction() as session:
        rows = [(key, name, parent_name or None) for key, name, parent_name in session.execute(query)]
    return sorted(rows, key=lambda row: [name.casefold() for name in (row[2], row[1]) if name])


def _describe_people(session: Session, people: list[Person]) -> list[PersonChoice]:
    def collect_texts(query: Select[str | None, str]) -> defaultdict[str | None, list[str]]:
        texts, person_column = defaultdict(list), query.selected_columns[0]
        for person_id, text in session.execute(query.where(person_column.in_([row.id for row in people])).distinct()):
            texts[person_id].append(text)
        return texts

    departments = collect_texts(select(PersonDepartment.person_id, Department.name).join(Department))
    datasets = collect_texts(select(Target.person_id, Dataset.name).join(Dataset))
    emails = collect_texts(select(Account.person_id, Account.email))
    return [
        PersonChoice(
            row.id,
            row.name,
            row.staff_id or row.label,
            row.email,
            departments[row.id],
            datasets[row.id],
            emails[row.id],
        )
        for row in people
    ]
