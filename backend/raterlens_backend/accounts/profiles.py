"""Account profiles: e-mail address, role, and the scope of results that the account may read."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, Field, model_validator

from raterlens.data import normalize_text
from raterlens.language import _
from raterlens_backend.storage.tables import ID_PATTERN
from raterlens_backend.viewers import Role

MAX_LINE_LENGTH = 300
# ASCII only: lowercasing maps some non-ASCII letters to ASCII ones, which could yield another user's address.
EMAIL_PATTERN = re.compile(r"[a-z0-9_][a-z0-9_.+'&=%-]{0,63}@[a-z0-9][a-z0-9.-]{0,188}", re.ASCII | re.IGNORECASE)


def normalize_email(text: str) -> str | None:
    """Return `text` as a stripped, lower-case e-mail address, or None if it is invalid."""
    return text.strip().lower() if EMAIL_PATTERN.fullmatch(text.strip()) else None


def _validate_email(text: str) -> str:
    if (email := normalize_email(text)) is None:
        raise ValueError(_("This is not an e-mail address."))
    return email


def _normalize_line(text: str) -> str:
    """Normalize `text` in the same way as imported ids, so that the two compare equal."""
    return "".join(filter(str.isprintable, normalize_text(text)))


Email = Annotated[str, AfterValidator(_validate_email), Field(examples=["teacher12@example.org"])]
SingleLine = Annotated[str, Field(max_length=MAX_LINE_LENGTH), AfterValidator(_normalize_line)]
RecordId = Annotated[str, Field(pattern=ID_PATTERN)]


class Profile(BaseModel):
    """A teacher has a person. A dean has departments, and may also have a person. Other values are dropped."""

    name: SingleLine = ""
    role: Role
    person_id: RecordId | None = Field(None, description="The person whose own reports the account reads")
    target: SingleLine | None = Field(
        None, description="That person's id or name in the ratings, instead of `person_id`. It need not be imported yet"
    )
    department_ids: list[RecordId] = Field([], max_length=500, description="A dean's departments or faculties")
    units: list[SingleLine] = Field(
        [], max_length=500, description="Their names, instead of `department_ids`. They need not be imported yet"
    )

    @model_validator(mode="after")
    def _validate_role_scope(self) -> Self:
        is_reader, is_dean = self.role in ("teacher", "dean"), self.role == "dean"
        self.target, self.person_id = (self.target or None, self.person_id) if is_reader else (None, None)
        self.units = list(dict.fromkeys(filter(None, self.units))) if is_dean else []
        self.department_ids = self.department_ids if is_dean else []
        if self.role == "teacher" and not (self.target or self.person_id):
            raise ValueError(_("A teacher's account needs the teacher's id, as it stands in the ratings."))
        if is_dean and not (self.units or self.department_ids):
            raise ValueError(_("A dean's account needs at least one department."))
        return self


class FormProfile(Profile):
    """The profile of the account form, whose `units` are always in addition to its `department_ids`."""


class Invitation(Profile):
    email: Email
