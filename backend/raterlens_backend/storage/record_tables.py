"""Tables of the directory: people, departments, terms, programmes and offerings.

records.py synchronizes them with the ratings. A row with `is_listed` comes from a list, an account or an edit, and
outlives its data sets. record_cleanup.py deletes the other rows when nothing refers to them.
"""

from datetime import datetime

from sqlalchemy import JSON, ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from raterlens_backend.storage.tables import Base, Entity, Json


class Person(Entity):
    __tablename__ = "people"

    label: Mapped[str] = mapped_column(index=True)  # the id in exports; not unique across data sets
    name: Mapped[str]  # display name
    staff_id: Mapped[str | None] = mapped_column(unique=True)
    email: Mapped[str | None]
    # Whether `email` was changed, other than by an admin, after the person was first listed. No release invites it.
    is_email_unconfirmed: Mapped[bool] = mapped_column(default=False)
    spellings: Mapped[list[str]] = mapped_column(JSON, default=list)  # other names, from lists and edits
    is_listed: Mapped[bool] = mapped_column(default=False)
    listed_at: Mapped[datetime | None]  # when a staff list first had the person
    # The fields that no list or import may change: "name", "staff_id", "email", "departments".
    edited_fields: Mapped[list[str]] = mapped_column(JSON, default=list)


class Target(Base):
    """The link from a data set's target label to a person."""

    __tablename__ = "targets"

    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True)
    label: Mapped[str] = mapped_column(primary_key=True)
    person_id: Mapped[str] = mapped_column(ForeignKey("people.id"), index=True)
    name: Mapped[str]
    spellings: Mapped[list[str]] = mapped_column(JSON, default=list)  # other labels that exports use
    # For each spelling, the departments in which it denotes this person and not a namesake.
    departments: Mapped[Json] = mapped_column(default=dict)


class NamedRecord(Entity):
    """A record that is identified by its name or any of its spellings. No two rows of a table share one."""

    __abstract__ = True

    name: Mapped[str] = mapped_column(unique=True)
    spellings: Mapped[list[str]] = mapped_column(JSON, default=list)  # e.g. the names before a rename or a merge
    is_listed: Mapped[bool] = mapped_column(default=False)


class Department(NamedRecord):
    __tablename__ = "departments"

    # The faculty. The constraint is deferred, so that a restore can insert the rows in any order.
    parent_id: Mapped[str | None] = mapped_column(
        ForeignKey("departments.id", deferrable=True, initially="DEFERRED"), index=True
    )
    parent_edited_at: Mapped[datetime | None]  # If set, no staff list changes the faculty.
    # A faculty that a staff list names and that awaits confirmation, because it changes the access of deans.
    proposed_faculty: Mapped[str | None]


class Term(NamedRecord):
    __tablename__ = "terms"

    position: Mapped[int]  # chronological sort key, institution-wide; may have gaps


class Programme(NamedRecord):
    __tablename__ = "programmes"


class PersonDepartment(Base):
    """A person's department. A person without a listed row gets a row for the department of each of their offerings."""

    __tablename__ = "person_departments"

    person_id: Mapped[str] = mapped_column(ForeignKey("people.id", ondelete="CASCADE"), primary_key=True)
    department_id: Mapped[str] = mapped_column(ForeignKey("departments.id"), primary_key=True, index=True)
    is_listed: Mapped[bool] = mapped_column(default=False)


class DatasetDepartment(Base):
    """The link from a data set's department label to a department."""

    __tablename__ = "dataset_departments"

    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True)
    label: Mapped[str] = mapped_column(primary_key=True)
    department_id: Mapped[str] = mapped_column(ForeignKey("departments.id"), index=True)


class DatasetTerm(Base):
    """The link from a data set's term label to a term."""

    __tablename__ = "dataset_terms"

    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True)
    label: Mapped[str] = mapped_column(primary_key=True)
    term_id: Mapped[str] = mapped_column(ForeignKey("terms.id"), index=True)
    position: Mapped[int]  # chronological index within the data set, from 0
    spellings: Mapped[list[str]] = mapped_column(JSON, default=list)  # other labels that its exports use


class Offering(Entity):
    """A course in a term with one teaching team. `term_id` and `course` are None if unmapped.

    The values of an edit take precedence over those of a course list, and those over the values of an export.
    """

    __tablename__ = "offerings"
    __table_args__ = (Index("ix_offerings_term_id", "term_id", "course"),)

    # None for an offering of a course list that has no sheets.
    dataset_id: Mapped[str | None] = mapped_column(ForeignKey("datasets.id", ondelete="SET NULL"), index=True)
    term_id: Mapped[str | None] = mapped_column(ForeignKey("terms.id"))
    course: Mapped[str | None]  # the course code
    title: Mapped[str | None]
    course_type: Mapped[str | None]
    department_id: Mapped[str | None] = mapped_column(ForeignKey("departments.id"), index=True)
    enrolment: Mapped[int | None]
    attributes: Mapped[Json] = mapped_column(default=dict)  # text by attribute name
    sheet_count: Mapped[int] = mapped_column(default=0)
    is_listed: Mapped[bool] = mapped_column(default=False)  # whether a course list has it
    # A `ValueSource` by the name of a field of `OfferingRow`. The other fields have the values of an export.
    field_sources: Mapped[Json] = mapped_column(default=dict)


class OfferingTeacher(Base):
    """A teacher of an offering, according to its sheets, a course list or both."""

    __tablename__ = "offering_teachers"

    offering_id: Mapped[str] = mapped_column(ForeignKey("offerings.id", ondelete="CASCADE"), primary_key=True)
    person_id: Mapped[str] = mapped_column(ForeignKey("people.id"), primary_key=True, index=True)
    is_listed: Mapped[bool] = mapped_column(default=False)
    has_ratings: Mapped[bool] = mapped_column(default=False)  # if False, the offering's results are about others


class OfferingProgramme(Base):
    __tablename__ = "offering_programmes"

    offering_id: Mapped[str] = mapped_column(ForeignKey("offerings.id", ondelete="CASCADE"), primary_key=True)
    programme_id: Mapped[str] = mapped_column(ForeignKey("programmes.id"), primary_key=True, index=True)


class ImportPart(Base):
    """The number of ratings per import, offering and teacher. The row outlives the expiry of the import's sheets."""

    __tablename__ = "import_parts"

    import_id: Mapped[str] = mapped_column(ForeignKey("imports.id", ondelete="CASCADE"), primary_key=True)
    offering_id: Mapped[str] = mapped_column(
        ForeignKey("offerings.id", ondelete="CASCADE"), primary_key=True, index=True
    )
    person_id: Mapped[str] = mapped_column(ForeignKey("people.id"), primary_key=True, index=True)
    rating_count: Mapped[int]
    sheet_count: Mapped[int]  # of the whole offering in this import, so the same for each teacher
