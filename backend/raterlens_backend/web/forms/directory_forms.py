"""The unvalidated fields of the directory's forms, so that an invalid form can be rendered again."""

from typing import Any, Self

from pydantic import BaseModel, ValidationError

from raterlens.errors import InputError
from raterlens.language import _
from raterlens_backend.directory.names import RecordId, SearchQuery
from raterlens_backend.directory.offering_edits import MAX_ENROLMENT
from raterlens_backend.directory.offerings import OfferingSummary
from raterlens_backend.errors import ConflictError
from raterlens_backend.web.dependencies import FormQuery

FORM_ERRORS = (ValidationError, InputError, ConflictError)


class ListQuery(FormQuery, SearchQuery):
    saved: bool = False


class EditQuery(FormQuery):
    into_id: RecordId | None = None  # shows the preview of a join


class JoinForm(BaseModel):
    into_id: RecordId
    confirm_access: bool = False


class NameForm(BaseModel):
    name: str = ""
    removed_spellings: list[str] = []


class DepartmentForm(NameForm):
    parent_id: str = ""
    confirm_access: bool = False


class OfferingForm(BaseModel):
    title: str = ""
    course_type: str = ""
    department_id: str = ""
    programme_ids: list[str] = []
    enrolment: str = ""
    attribute_names: list[str] = []
    attribute_values: list[str] = []

    @classmethod
    def from_offering(cls, offering: OfferingSummary) -> Self:
        return cls(
            title=offering.title or "",
            course_type=offering.course_type or "",
            department_id=offering.department.id if offering.department else "",
            programme_ids=[programme.id for programme in offering.programmes],
            enrolment=str(offering.enrolment or ""),
            attribute_names=list(offering.attributes),
            attribute_values=list(offering.attributes.values()),
        )

    @property
    def attributes(self) -> list[tuple[str, str]]:
        """The (name, value) rows that are not blank."""
        rows = zip(self.attribute_names, self.attribute_values, strict=False)
        return [(name, value) for name, value in rows if name.strip() or value.strip()]

    def parse_changes(self, initial: "OfferingForm") -> dict[str, Any]:
        """Return the fields of `OfferingChanges` that differ from `initial`. Empty attributes are dropped."""
        changes: dict[str, Any] = {
            name: getattr(self, name) or None
            for name in ("title", "course_type", "department_id", "programme_ids", "enrolment")
            if getattr(self, name) != getattr(initial, name)
        }
        text = changes.get("enrolment") or "1"
        if not (text.isascii() and text.isdigit() and 0 < float(text) <= MAX_ENROLMENT):
            raise InputError(_("Enter the enrolment as a whole number of students, or leave it empty."))
        if self.attributes != initial.attributes:
            attributes = [(name.strip(), value) for name, value in self.attributes if value.strip()]
            changes["attributes"] = dict(attributes)
            if "" in changes["attributes"] or len(changes["attributes"]) < len(attributes):
                raise InputError(_("Give each attribute a name of its own."))
        return changes


class NewOfferingForm(BaseModel):
    term_id: str = ""
    course: str = ""
    title: str = ""
    teachers: str = ""  # one per line

    def parse_fields(self) -> dict[str, Any]:
        return self.model_dump() | {"teachers": [line for line in self.teachers.splitlines() if line.strip()]}
