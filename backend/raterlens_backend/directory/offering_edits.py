"""Create, edit and delete offerings. An edit changes the directory, and not the ratings."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from raterlens.data import MAX_COLUMNS, quote_text
from raterlens.errors import InputError
from raterlens.language import _
from raterlens_backend.directory.names import Name, RecordId, Text
from raterlens_backend.directory.offerings import OfferingSummary, get_offering
from raterlens_backend.directory.teacher_matching import TeacherMatcher
from raterlens_backend.errors import ConflictError
from raterlens_backend.storage.listed_offerings import reconcile_listed_offerings
from raterlens_backend.storage.name_records import lock_directory
from raterlens_backend.storage.offering_rows import EMPTY_VALUES, OfferingRow, load_offerings, save_offerings
from raterlens_backend.storage.record_cleanup import delete_unreferenced_records, update_person_departments
from raterlens_backend.storage.record_tables import Department, Offering, Programme, Term
from raterlens_backend.storage.store import Store, find_row

MAX_ENROLMENT = 999_999
MAX_LINK_COUNT = 200  # of the programmes, or the teachers, of one offering


class OfferingChanges(BaseModel):
    """An omitted field stays as it is, and null clears one. No later file changes an edited field."""

    model_config = ConfigDict(extra="forbid")

    title: Text | None = None
    course_type: Text | None = None
    department_id: RecordId | None = None
    programme_ids: Annotated[list[RecordId], Field(max_length=MAX_LINK_COUNT)] | None = None
    enrolment: Annotated[int, Field(ge=1, le=MAX_ENROLMENT)] | None = None
    attributes: Annotated[dict[Name, Text], Field(max_length=MAX_COLUMNS)] | None = None


class OfferingInput(OfferingChanges):
    term_id: RecordId
    course: Name = Field(description="The course code, as exports have it")
    teachers: list[Name] = Field([], max_length=MAX_LINK_COUNT, description="Staff ids, e-mail addresses or names")


def create_offering(store: Store, fields: OfferingInput) -> OfferingSummary:
    """Add an offering without sheets. Raise ConflictError if its term already has the course."""
    with store.transaction() as session:
        lock_directory(session)
        term = find_row(session, Term, fields.term_id)
        if session.scalar(select(Offering.id).filter_by(term_id=term.id, course=fields.course).limit(1)):
            message = _("{term} already has the course {course}.")
            raise ConflictError(message.format(term=quote_text(term.name), course=quote_text(fields.course)))
        offering = OfferingRow(term.id, fields.course, is_listed=True)
        offering.listed_teacher_ids = _resolve_teachers(session, fields)
        _apply_changes(session, offering, fields)
        reconcile_listed_offerings(session, [term.id])
    return get_offering(store, offering.id)


def change_offering(store: Store, offering_id: str, changes: OfferingChanges) -> OfferingSummary:
    with store.transaction() as session:
        lock_directory(session)
        (offering,) = load_offerings(session, Offering.id == find_row(session, Offering, offering_id).id)
        _apply_changes(session, offering, changes)
        if offering.course and not offering.term_id:  # it may describe the course in every term
            reconcile_listed_offerings(session, [None])
    return get_offering(store, offering_id)


def delete_offering(store: Store, offering_id: str) -> None:
    """Delete an offering. Raise ConflictError if it has sheets."""
    with store.transaction() as session:
        lock_directory(session)
        offering = find_row(session, Offering, offering_id)
        if offering.dataset_id:
            raise ConflictError(_("This offering has answer sheets. Remove their file from the data set first."))
        session.delete(offering)
        delete_unreferenced_records(session)


def _resolve_teachers(session: Session, fields: OfferingInput) -> frozenset[str]:
    matcher, person_ids = TeacherMatcher(session, dataset_id=None), set()
    for text in fields.teachers:
        person_id = matcher.resolve(text, fields.department_id)
        if person_id is None or matcher.created:
            message = _("{name} is not exactly one person of the directory. Check the spelling, or use the staff id.")
            raise InputError(message.format(name=quote_text(text)))
        person_ids.add(person_id)
    return frozenset(person_ids)


def _apply_changes(session: Session, offering: OfferingRow, changes: OfferingChanges) -> None:
    """Store the fields of `changes` that differ from `offering`, and mark only those as edited."""
    values: dict[str, Any] = {
        name: getattr(changes, name) or empty
        for name, empty in EMPTY_VALUES.items()
        if name in changes.model_fields_set
    }
    if changes.department_id:
        find_row(session, Department, changes.department_id)
    if changes.programme_ids:
        values["programme_ids"] = frozenset(find_row(session, Programme, key).id for key in changes.programme_ids)
    offering.assign({name: value for name, value in values.items() if value != getattr(offering, name)}, "edit")
    save_offerings(session, [offering])
    update_person_departments(session)
