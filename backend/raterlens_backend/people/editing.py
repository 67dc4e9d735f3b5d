"""Create people, and edit the fields whose change needs no preview."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from raterlens.data import quote_text
from raterlens.errors import InputError
from raterlens.language import _
from raterlens_backend.accounts.profiles import Email
from raterlens_backend.directory.names import Name, RecordId
from raterlens_backend.errors import ConflictError
from raterlens_backend.people.details import PersonView, load_person
from raterlens_backend.people.spellings import add_spellings, list_spellings, mark_edited, remove_spellings
from raterlens_backend.storage.name_records import lock_directory
from raterlens_backend.storage.people import link_listed_people
from raterlens_backend.storage.record_cleanup import update_person_departments
from raterlens_backend.storage.record_tables import Department, Person, PersonDepartment, Target
from raterlens_backend.storage.store import Store, find_row
from raterlens_backend.storage.tables import generate_id
from raterlens_backend.viewers import Viewer

MAX_LIST_LENGTH = 100
BLANK_AS_NONE = BeforeValidator(lambda value: (value.strip() or None) if isinstance(value, str) else value)
OptionalName = Annotated[Name | None, BLANK_AS_NONE]


class PersonEdit(BaseModel):
    """Omitted fields keep their values. Lists and imports no longer change an edited field."""

    model_config = ConfigDict(extra="forbid")

    staff_id: OptionalName = None
    email: Annotated[Email | None, BLANK_AS_NONE] = None
    department_ids: list[RecordId] = Field(
        [], max_length=MAX_LIST_LENGTH, description="If empty, the departments are those of the person's offerings"
    )
    spellings: list[Name] = Field([], max_length=MAX_LIST_LENGTH)


class NewPerson(PersonEdit):
    name: Name


def create_person(store: Store, request: NewPerson, viewer: Viewer) -> PersonView:
    """Create a listed person. Ratings that were imported under their staff id become theirs."""
    with store.transaction() as session:
        lock_directory(session)
        person = add_person(session, request.name, request.staff_id, allows_imported_id=True)
        _apply_edit(session, person, request, viewer)
        if request.staff_id:
            link_listed_people(session)
        return load_person(session, person.id)


def edit_person(store: Store, person_id: str, request: PersonEdit, viewer: Viewer) -> PersonView:
    with store.transaction() as session:
        lock_directory(session)
        _apply_edit(session, find_row(session, Person, person_id), request, viewer)
        return load_person(session, person_id)


def add_person(session: Session, name: str, staff_id: str | None, allows_imported_id: bool = False) -> Person:
    """Insert a listed person whose label is `staff_id`, or else `name`, numbered if somebody has that label.

    Raises ConflictError if `staff_id` is another person's id; with `allows_imported_id`, only a listed person's.
    """
    if staff_id:
        require_unused_id(session, staff_id, None, allows_imported_id)
    person = Person(id=generate_id(), label=staff_id or find_unused_label(session, name), name=name, staff_id=staff_id)
    person.is_listed, person.edited_fields = True, ["name", *(["staff_id"] if staff_id else [])]
    session.add(person)
    session.flush()
    return person


def find_unused_label(session: Session, name: str) -> str:
    """Return the first of `name`, "`name` (2)", "`name` (3)", ... that is nobody's label, id or alias."""
    used = {text for row in session.execute(select(Person.label, Person.staff_id)) for text in row}
    for label, spellings, departments in session.execute(select(Target.label, Target.spellings, Target.departments)):
        used.update([label, *spellings, *departments])
    label, number = name, 1
    while label in used:
        number += 1
        label = f"{name} ({number})"
    return label


def require_unused_id(session: Session, text: str, person_id: str | None, allows_unlisted: bool = False) -> None:
    """Raise ConflictError if `text` is the staff id or a label of a person other than `person_id`."""
    has_label = (Person.label == text) | Person.id.in_(select(Target.person_id).filter_by(label=text))
    owners = select(Person.name).where(
        has_label | (func.lower(Person.staff_id) == text.lower()), Person.id != person_id
    )
    if owner := session.scalar(owners.where(Person.is_listed) if allows_unlisted else owners):
        message = _("{text} already identifies {name}. If that is the same person, merge the two.")
        raise ConflictError(message.format(text=quote_text(text), name=quote_text(owner)))


def _apply_edit(session: Session, person: Person, request: PersonEdit, viewer: Viewer) -> None:
    """Apply the fields of `request` that are set and differ from the stored values. `viewer` is the editor."""
    stored, fields = load_person(session, person.id), request.model_fields_set
    if "staff_id" in fields and request.staff_id != stored.staff_id:
        if request.staff_id:
            require_unused_id(session, request.staff_id, person.id)
        person.staff_id = request.staff_id
        mark_edited(person, "staff_id")
    if "email" in fields and request.email != (stored.email and stored.email.lower()):
        person.email, person.is_email_unconfirmed = request.email, viewer.role != "admin"
        mark_edited(person, "email")
    if "department_ids" in fields and set(request.department_ids) != {row.id for row in stored.departments}:
        _replace_departments(session, person, set(request.department_ids))
    if "spellings" in fields and set(request.spellings) != set(stored.spellings):
        added = [text for text in request.spellings if text not in list_spellings(session, person)]
        for text in added:
            require_unused_id(session, text, person.id)
        remove_spellings(session, person, set(stored.spellings).difference(request.spellings))
        add_spellings(session, person, added)
        mark_edited(person, "spellings")


def _replace_departments(session: Session, person: Person, department_ids: set[str]) -> None:
    if len(session.scalars(select(Department.id).where(Department.id.in_(department_ids))).all()) < len(department_ids):
        raise InputError(_("There is no such department. It may have been merged or deleted."))
    session.execute(delete(PersonDepartment).filter_by(person_id=person.id))
    session.add_all(PersonDepartment(person_id=person.id, department_id=key, is_listed=True) for key in department_ids)
    mark_edited(person, "departments")
    session.flush()
    update_person_departments(session)
