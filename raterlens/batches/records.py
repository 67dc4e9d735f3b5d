"""The entries of staff and course lists, and the records that a batch is checked against."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel, Field

from raterlens.data.cells import normalize_name
from raterlens.data.ratings import Ratings
from raterlens.questionnaires import Catalog


class StaffEntry(BaseModel):
    """A person in a staff list or in the directory."""

    name: str
    staff_id: str | None = None
    email: str | None = None
    departments: list[str] = []
    faculties: dict[str, str] = {}  # the parent of each of `departments` that has one
    spellings: list[str] = []  # other names that were confirmed to denote this person
    label: str | None = None  # the person's target label in the data set, if it is determined

    @property
    def key(self) -> tuple[str, ...]:
        """The identity of the entry: its staff id, else its e-mail address, else its name and departments."""
        if self.staff_id or self.email:
            return (normalize_name(self.staff_id or self.email or ""),)
        return tuple(map(normalize_name, ["", self.name, *self.departments]))


class CourseEntry(BaseModel):
    """A course in a course list. Without a `term`, it describes the course in every term."""

    code: str
    title: str | None = None
    term: str | None = None
    course_type: str | None = None
    programmes: list[str] = []
    department: str | None = None
    enrolment: int | None = None
    teachers: list[str] = []  # names, staff ids or e-mail addresses
    attributes: dict[str, str] = {}
    has_several_enrolments: bool = Field(default=False, exclude=True)

    @property
    def key(self) -> tuple[str, ...]:
        return (self.code, normalize_name(self.term or ""))


class IdentityDecisions(BaseModel):
    """The `IDENTITY_FIELDS` of a mapping, which apply to every file of a data set."""

    target_aliases: dict[str, str] = {}
    target_by_department: dict[str, dict[str, str]] = {}
    term_aliases: dict[str, str] = {}
    term_order: list[str] = []


@dataclass(frozen=True)
class KnownRecords:
    """What exists before a batch is imported. The default is nothing."""

    ratings: Ratings | None = None  # of the data set, with provenance
    catalog: Catalog = field(default_factory=Catalog)
    staff: Sequence[StaffEntry] = ()  # the listed people of the directory
    terms: Sequence[str] = ()  # of the directory, earliest first; they need not occur in `ratings`
    decisions: IdentityDecisions = field(default_factory=IdentityDecisions)
