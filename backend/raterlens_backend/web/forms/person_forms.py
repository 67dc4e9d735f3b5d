"""The unvalidated fields of the forms about people, so that an invalid form can be rendered again."""

from typing import Any, Self

from pydantic import BaseModel

from raterlens_backend.people.details import PersonView


class PersonForm(BaseModel):
    name: str = ""
    staff_id: str = ""
    email: str = ""
    department_ids: list[str] = []
    spellings: str = ""  # one per line

    @classmethod
    def from_person(cls, person: PersonView) -> Self:
        return cls(
            staff_id=person.staff_id or "",
            email=person.email or "",
            department_ids=[department.id for department in person.departments],
            spellings="\n".join(person.spellings),
        )

    def parse_edit_fields(self) -> dict[str, Any]:
        """Return the fields of a `PersonEdit`."""
        spellings = [line for line in self.spellings.splitlines() if line.strip()]
        return self.model_dump(exclude={"name"}) | {"spellings": spellings}


class ChangeForm(BaseModel):
    """The fields of a rename, a merge, a split and an erasure."""

    name: str = ""
    staff_id: str = ""
    other_id: str = ""
    discard_staff_id: bool = False
    offering_ids: list[str] = []
    search: str = ""  # for the other person
    preview: bool = False  # whether the preview is requested
    fingerprint: str = ""

    def parse_request_fields(self, request_type: type[BaseModel]) -> dict[str, Any]:
        """Return the fields that `request_type` has. A chosen person takes precedence over the fields of a new one."""
        unused = {"name", "staff_id"} if self.other_id else set()
        return self.model_dump(include=request_type.model_fields.keys() - unused)
