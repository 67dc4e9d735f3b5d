"""Load offerings with their teachers and programmes, change them in memory, and write the differences in bulk."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import repeat
from operator import attrgetter
from typing import Any, Literal

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from raterlens_backend.storage.bulk import Row, apply_difference, insert_values, update_rows
from raterlens_backend.storage.record_tables import Offering, OfferingProgramme, OfferingTeacher
from raterlens_backend.storage.tables import generate_id

# "catalog" is a course list without terms, which describes a course in every term.
ValueSource = Literal["export", "catalog", "list", "edit"]
SOURCE_PRECEDENCE = {"export": 0, "catalog": 1, "list": 2, "edit": 3}
EMPTY_VALUES: dict[str, Any] = {
    "title": None,
    "course_type": None,
    "department_id": None,
    "enrolment": None,
    "attributes": {},
    "programme_ids": frozenset(),
}
COLUMN_NAMES = (
    "term_id",
    "course",
    "id",
    "dataset_id",
    "title",
    "course_type",
    "department_id",
    "enrolment",
    "sheet_count",
    "is_listed",
    "attributes",
    "field_sources",
)
OFFERING_COLUMNS = [getattr(Offering, name) for name in COLUMN_NAMES]
TEACHER_COLUMNS = (
    OfferingTeacher.offering_id,
    OfferingTeacher.person_id,
    OfferingTeacher.is_listed,
    OfferingTeacher.has_ratings,
)
_get_column_values = attrgetter(*COLUMN_NAMES)


@dataclass(slots=True, eq=False)
class OfferingRow:
    """An offering in memory. Replace its dictionaries instead of mutating them, or the change is not detected."""

    term_id: str | None
    course: str | None
    id: str = field(default_factory=generate_id)
    dataset_id: str | None = None
    title: str | None = None
    course_type: str | None = None
    department_id: str | None = None
    enrolment: int | None = None
    sheet_count: int = 0
    is_listed: bool = False
    attributes: dict[str, str] = field(default_factory=dict)
    field_sources: dict[str, str] = field(default_factory=dict)
    listed_teacher_ids: frozenset[str] = frozenset()
    rated_teacher_ids: frozenset[str] = frozenset()
    programme_ids: frozenset[str] = frozenset()
    stored: tuple[Row, frozenset[str], frozenset[str], frozenset[str]] | None = None  # `get_state`; None if new

    def get_state(self) -> tuple[Row, frozenset[str], frozenset[str], frozenset[str]]:
        return _get_column_values(self), self.listed_teacher_ids, self.rated_teacher_ids, self.programme_ids

    def get_values(self, source: ValueSource) -> dict[str, Any]:
        """Return the values that `source`, which must not be "export", has set, by field name."""
        return {name: getattr(self, name) for name, other in self.field_sources.items() if other == source}

    def assign(self, values: dict[str, Any], source: ValueSource) -> None:
        """Set each field of `values` unless its source takes precedence. Only an edit can set an empty value."""
        sources, precedence = self.field_sources, SOURCE_PRECEDENCE[source]
        for name, value in values.items():
            if (value or source == "edit") and (name not in sources or SOURCE_PRECEDENCE[sources[name]] <= precedence):
                setattr(self, name, value)
                if precedence:
                    self.field_sources = self.field_sources | {name: source}

    def inherit(self, other: "OfferingRow") -> None:
        """Take the values that `other` has from a course list or an edit, unless this offering's take precedence."""
        self.is_listed |= other.is_listed
        self.listed_teacher_ids |= other.listed_teacher_ids
        for name, source in other.field_sources.items():
            if SOURCE_PRECEDENCE[source] > SOURCE_PRECEDENCE[self.field_sources.get(name, "export")]:
                setattr(self, name, getattr(other, name))
                self.field_sources = self.field_sources | {name: source}

    def discard_listed_enrolment(self) -> None:
        """Remove an enrolment from a course list, which is the whole course's and so fits no parallel group."""
        if self.field_sources.get("enrolment") in ("list", "catalog"):
            self.enrolment = None
            self.field_sources = {name: source for name, source in self.field_sources.items() if name != "enrolment"}

    def detach(self) -> None:
        """Remove the sheets, and the teachers and values that only an export supplied."""
        self.dataset_id, self.sheet_count, self.rated_teacher_ids = None, 0, frozenset()
        for name in EMPTY_VALUES.keys() - self.field_sources.keys():
            setattr(self, name, EMPTY_VALUES[name])


def load_offerings(session: Session, scope: ColumnElement[bool]) -> list[OfferingRow]:
    """Return the offerings that satisfy `scope`, a condition on `Offering`, oldest first."""
    execute = session.connection().execute
    query = select(*OFFERING_COLUMNS).order_by(Offering.created_at, Offering.id)
    offerings = {row[2]: OfferingRow(*row) for row in execute(query.where(scope)).all()}
    if not offerings:
        return []
    teachers = select(*TEACHER_COLUMNS).join(Offering).where(scope)
    for offering_id, person_id, is_listed, has_ratings in execute(teachers).all():
        if is_listed:
            offerings[offering_id].listed_teacher_ids |= {person_id}
        if has_ratings:
            offerings[offering_id].rated_teacher_ids |= {person_id}
    programmes = select(OfferingProgramme.offering_id, OfferingProgramme.programme_id)
    for offering_id, programme_id in execute(programmes.join(Offering).where(scope)).all():
        offerings[offering_id].programme_ids |= {programme_id}
    for offering in offerings.values():
        offering.stored = offering.get_state()
    return list(offerings.values())


def save_offerings(session: Session, offerings: Sequence[OfferingRow]) -> set[str | None]:
    """Insert the new `offerings`, update the changed ones, and return the term ids of both.

    The transaction must hold the directory's lock.
    """
    changed = [offering for offering in offerings if not offering.stored or offering.get_state() != offering.stored]
    inserted: list[Row] = []
    updated: list[dict[str, Any]] = []
    stored_teachers: set[Row] = set()
    teachers: set[Row] = set()
    stored_programmes: set[Row] = set()
    programmes: set[Row] = set()
    empty: frozenset[str] = frozenset()
    for offering in changed:
        stored_values, listed_before, rated_before, programmes_before = offering.stored or ((), empty, empty, empty)
        values = _get_column_values(offering)
        if not stored_values:
            inserted.append(values)
        elif values != stored_values:
            updated.append(dict(zip(COLUMN_NAMES, values, strict=True)))
        if (offering.listed_teacher_ids, offering.rated_teacher_ids) != (listed_before, rated_before):
            stored_teachers.update(_build_teacher_rows(offering.id, listed_before, rated_before))
            teachers.update(_build_teacher_rows(offering.id, offering.listed_teacher_ids, offering.rated_teacher_ids))
        if offering.programme_ids != programmes_before:
            stored_programmes.update(zip(repeat(offering.id), programmes_before))
            programmes.update(zip(repeat(offering.id), offering.programme_ids))
    insert_values(session, OFFERING_COLUMNS, inserted)
    update_rows(session, Offering, updated)
    apply_difference(session, TEACHER_COLUMNS, stored_teachers, teachers)
    programme_columns = (OfferingProgramme.offering_id, OfferingProgramme.programme_id)
    apply_difference(session, programme_columns, stored_programmes, programmes)
    return {offering.term_id for offering in changed}


def _build_teacher_rows(offering_id: str, listed_ids: frozenset[str], rated_ids: frozenset[str]) -> list[Row]:
    return [(offering_id, teacher, teacher in listed_ids, teacher in rated_ids) for teacher in listed_ids | rated_ids]
