"""Tables of releases, opened reports and the institution."""

from datetime import datetime
from typing import Literal

from sqlalchemy import JSON, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from raterlens_backend.storage import comment_tables, record_tables  # noqa: F401 (the tables of foreign keys)
from raterlens_backend.storage.tables import Base, Entity

Audience = Literal["teachers", "deans"]


class Release(Entity):
    """A release of an analysis or a term. Its results are stored in a file that is independent of the analysis."""

    __tablename__ = "releases"

    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"), index=True)
    analysis_id: Mapped[str | None] = mapped_column(ForeignKey("analyses.id", ondelete="SET NULL"))
    title: Mapped[str]
    model: Mapped[str]
    minimum_raters: Mapped[int]
    withdrawn_at: Mapped[datetime | None]  # also set when a correction supersedes a term's release
    # Targets whose reports were unopened when a later release was made, and would allow differencing against it.
    closed_targets: Mapped[list[str]] = mapped_column(JSON, default=list)
    awaits_record: Mapped[bool] = mapped_column(default=False)  # format 1, and not yet in `opened_reports`
    file_id: Mapped[str | None]  # names the file once an erasure has rewritten it
    awaits_links: Mapped[bool] = mapped_column(default=False)  # migrated, and not yet in `release_targets`


class TermRelease(Base):
    """The additional columns of a `Release` of a term. At most one per data set and term is not withdrawn."""

    __tablename__ = "term_releases"

    release_id: Mapped[str] = mapped_column(ForeignKey("releases.id", ondelete="CASCADE"), primary_key=True)
    term_id: Mapped[str | None] = mapped_column(ForeignKey("terms.id"), index=True)  # None without a term column
    sends_notices: Mapped[bool]
    is_superseded: Mapped[bool] = mapped_column(default=False)  # withdrawn by a correction, not by the office


class ReleaseStage(Base):
    """The time from which an audience may read a term's release. A correction inherits the stages that are open."""

    __tablename__ = "release_stages"

    release_id: Mapped[str] = mapped_column(ForeignKey("releases.id", ondelete="CASCADE"), primary_key=True)
    audience: Mapped[Audience] = mapped_column(primary_key=True)
    opens_at: Mapped[datetime]
    notified_at: Mapped[datetime | None]  # set in the transaction that writes the stage's notices to the outbox


class CorrectedReport(Base):
    """A teacher's course report that a correction has changed. Later corrections inherit the row."""

    __tablename__ = "corrected_reports"

    release_id: Mapped[str] = mapped_column(ForeignKey("releases.id", ondelete="CASCADE"), primary_key=True)
    label: Mapped[str] = mapped_column(primary_key=True)
    course: Mapped[str] = mapped_column(primary_key=True)  # "" without a course column
    corrected_at: Mapped[datetime]


class ReleasedCommentGroup(Base):
    """A group of comments that a term's release shows.

    The texts are not copied, so review, retention and erasure apply to released comments too.
    """

    __tablename__ = "released_comment_groups"

    release_id: Mapped[str] = mapped_column(ForeignKey("releases.id", ondelete="CASCADE"), primary_key=True)
    group_id: Mapped[str] = mapped_column(
        ForeignKey("comment_groups.id", ondelete="CASCADE"), primary_key=True, index=True
    )


class ReleaseTarget(Base):
    """The link from a released report to the person whom it is about. Without one, no teacher reads the report."""

    __tablename__ = "release_targets"

    release_id: Mapped[str] = mapped_column(ForeignKey("releases.id", ondelete="CASCADE"), primary_key=True)
    label: Mapped[str] = mapped_column(primary_key=True)
    person_id: Mapped[str] = mapped_column(ForeignKey("people.id"), index=True)


class OpenedReport(Base):
    """The figures disclosed by an opened report. The row is retained after its data set is deleted."""

    __tablename__ = "opened_reports"

    release_id: Mapped[str] = mapped_column(primary_key=True)
    target: Mapped[str] = mapped_column(primary_key=True)
    dataset_id: Mapped[str]
    person_id: Mapped[str] = mapped_column(ForeignKey("people.id"), index=True)
    disclosure: Mapped[str]  # JSON


class Institution(Entity):
    """The institution's name and logo. The table has at most one row."""

    __tablename__ = "institution"

    name: Mapped[str]
    logo: Mapped[bytes | None]
