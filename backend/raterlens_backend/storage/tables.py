"""The database schema. A change here needs a migration in migrations/versions."""

import secrets
from datetime import UTC, date, datetime
from typing import Any, Literal

from sqlalchemy import JSON, DateTime, Dialect, ForeignKey, MetaData, TypeDecorator, UniqueConstraint
from sqlalchemy.ext.hybrid import hybrid_property
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, registry, relationship
from sqlalchemy.types import BigInteger, String

Json = dict[str, Any]
AnalysisState = Literal["queued", "running", "finished", "failed", "cancelled"]
RunKind = Literal["analysis", "evaluation"]
JobState = Literal["queued", "running", "done", "cancelled"]
BatchState = Literal["open", "imported"]
WorkerActivity = Literal["installing", "compiling", "starting", "working"]
UNFINISHED_STATES = ("queued", "running")
ID_PATTERN = "^[0-9a-zA-Z]{1,32}$"  # accepted in id lookups


def get_utc_now() -> datetime:
    return datetime.now(UTC)


def generate_id() -> str:
    return secrets.token_hex(8)


class UtcTime(TypeDecorator[datetime]):
    """A UTC timestamp. SQLite drops the time zone, and PostgreSQL returns the connection's time zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)


class Base(DeclarativeBase):
    registry = registry(
        # Constraints need names for a later migration to change them.
        metadata=MetaData(
            naming_convention={
                "pk": "pk_%(table_name)s",
                "fk": "fk_%(table_name)s_%(column_0_name)s",
                "uq": "uq_%(table_name)s_%(column_0_N_name)s",
                "ix": "ix_%(table_name)s_%(column_0_name)s",
            }
        ),
        type_annotation_map={Json: JSON(none_as_null=True), datetime: UtcTime, Literal: String},
    )


class Entity(Base):
    __abstract__ = True

    id: Mapped[str] = mapped_column(primary_key=True, default=generate_id)
    created_at: Mapped[datetime] = mapped_column(default=get_utc_now)


class Upload(Entity):
    """An uploaded file. The row and the file are deleted together at `expires_at`."""

    __tablename__ = "uploads"

    filename: Mapped[str]
    sha256: Mapped[str]
    expires_at: Mapped[datetime]


class Dataset(Entity):
    """The ratings of one or more files."""

    __tablename__ = "datasets"

    name: Mapped[str]
    target_word: Mapped[str]
    named_raters: Mapped[bool]
    simulated: Mapped[bool] = mapped_column(default=False)
    facts: Mapped[Json]
    delete_on: Mapped[date | None]
    ratings_version: Mapped[str | None]  # changes whenever the imports change; None for simulated data
    last_batch_at: Mapped[datetime | None]  # the data set with the latest value is the standing one
    evaluation_settings: Mapped[Json | None]  # None until the office has chosen
    term_digests: Mapped[Json | None]  # see term_digests.py; None if the last revision predates them

    imports: Mapped[list["Import"]] = relationship(
        back_populates="dataset", order_by="Import.created_at", passive_deletes="all"
    )
    analyses: Mapped[list["Analysis"]] = relationship(
        back_populates="dataset", order_by="Analysis.created_at.desc()", passive_deletes="all"
    )

    def get_scale_facts(self, name: str | None) -> Json:
        scales: list[Json] = self.facts["scales"]
        return next(scale for scale in scales if scale["name"] == name)


class Deletion(Entity):
    """The id of a deleted data set or person, or a deleted path below `datasets`, retained until it is erased."""

    __tablename__ = "deletions"

    scrubbed: Mapped[bool] = mapped_column(default=False)  # whether the database files have been vacuumed


class Import(Entity):
    """The import of one file into a data set.

    It is retained after the upload expires, so that its mapping can be reused.
    """

    __tablename__ = "imports"

    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"), index=True)
    upload_id: Mapped[str | None] = mapped_column(ForeignKey("uploads.id", ondelete="SET NULL"))
    filename: Mapped[str]
    sha256: Mapped[str]
    mapping: Mapped[Json]
    report: Mapped[Json]
    expired_at: Mapped[datetime | None]  # when the retention period removed its sheets

    dataset: Mapped[Dataset] = relationship(back_populates="imports")


class Run(Entity):
    """An analysis or an evaluation: a workspace with a copy of ratings, and a job for each of its steps.

    Both kinds share one table. A query of a subclass returns only that kind, so a deletion must query this class.
    """

    __tablename__ = "analyses"
    __mapper_args__ = {"polymorphic_on": "kind", "with_polymorphic": "*"}  # noqa: RUF012

    kind: Mapped[RunKind] = mapped_column(server_default="analysis")
    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"), index=True)
    scale: Mapped[str | None]  # None for an evaluation, and for a data set without named scales
    options: Mapped[Json]  # the scheduler's input; empty until an evaluation is prepared
    ratings: Mapped[int]
    ratings_version: Mapped[str | None]  # the data set's ratings version when the workspace was created
    state: Mapped[AnalysisState] = mapped_column(default="queued")
    error: Mapped[str | None]
    started_at: Mapped[datetime | None]
    ended_at: Mapped[datetime | None]
    has_step_files: Mapped[bool] = mapped_column(default=True)
    # Of the oldest import in the workspace. None if that may be any import before `created_at`, or before preparation.
    oldest_import_at: Mapped[datetime | None]

    jobs: Mapped[list["Job"]] = relationship(
        foreign_keys="Job.analysis_id", order_by="Job.created_at", passive_deletes="all"
    )

    @hybrid_property
    def is_prepared(self) -> bool:
        """Whether the workspace exists."""
        return (self.kind == "analysis") | (self.ratings > 0)


class Analysis(Run):
    """The models of one scale."""

    __mapper_args__ = {"polymorphic_identity": "analysis"}  # noqa: RUF012

    scale_facts: Mapped[Json | None]  # The data set's facts at the start; None means its current facts.
    evaluation_id: Mapped[str | None]  # the evaluation whose scale it fits, which may have been deleted since

    dataset: Mapped[Dataset] = relationship(back_populates="analyses")


class Evaluation(Run):
    """The scores of all scales for one term. Its first job, the preparation, creates its workspace."""

    __mapper_args__ = {"polymorphic_identity": "evaluation"}  # noqa: RUF012

    # None if the data set has no terms. It is no foreign key, which would prevent the deletion of an unused term.
    term_id: Mapped[str | None]
    inputs: Mapped[Json | None]  # the `EvaluationInputs` at its preparation; None before
    prediction_check: Mapped[Json | None]


class Stacking(Entity):
    """The hierarchical stacking of a finished analysis by one set of covariates."""

    __tablename__ = "stackings"
    __table_args__ = (UniqueConstraint("analysis_id", "covariates"),)

    analysis_id: Mapped[str] = mapped_column(ForeignKey("analyses.id", ondelete="CASCADE"))
    covariates: Mapped[str]  # their sorted names, as a JSON array
    result: Mapped[Json | None]  # None until its job has succeeded

    job: Mapped["Job"] = relationship(passive_deletes="all", lazy="joined")


class Batch(Entity):
    """An upload of several files. It is deleted at `expires_at`; its imports are retained.

    Its answers and its review contain names, so they are stored as files, which backups omit.
    """

    __tablename__ = "batches"

    dataset_id: Mapped[str | None] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"))  # None: a new one
    state: Mapped[BatchState] = mapped_column(default="open")
    revision: Mapped[str]  # changes whenever a new review is requested
    term_label: Mapped[str | None]  # the latest term that was imported
    expires_at: Mapped[datetime]

    job: Mapped["Job | None"] = relationship(passive_deletes="all")
    uploads: Mapped[list[Upload]] = relationship(secondary="batch_files", order_by="BatchFile.position", viewonly=True)


class BatchFile(Base):
    """An upload that belongs to an open batch."""

    __tablename__ = "batch_files"

    upload_id: Mapped[str] = mapped_column(ForeignKey("uploads.id", ondelete="CASCADE"), primary_key=True)
    batch_id: Mapped[str] = mapped_column(ForeignKey("batches.id", ondelete="CASCADE"), index=True)
    position: Mapped[int]


class Job(Entity):
    """A unit of a worker's work: a step of a `Run` or, if `analysis_id` is None, a standalone job.

    A job is deleted with its owner, so each kind of owner has a foreign key here.
    """

    __tablename__ = "jobs"
    __table_args__ = (UniqueConstraint("analysis_id", "key"),)

    analysis_id: Mapped[str | None] = mapped_column(ForeignKey("analyses.id", ondelete="CASCADE"))
    batch_id: Mapped[str | None] = mapped_column(ForeignKey("batches.id", ondelete="CASCADE"), unique=True)
    # The owner of a standalone job. An evaluation's steps have its id in `analysis_id`.
    evaluation_id: Mapped[str | None] = mapped_column(ForeignKey("analyses.id", ondelete="CASCADE"), index=True)
    release_id: Mapped[str | None] = mapped_column(ForeignKey("releases.id", ondelete="CASCADE"), index=True)
    stacking_id: Mapped[str | None] = mapped_column(ForeignKey("stackings.id", ondelete="CASCADE"), index=True)
    key: Mapped[str]  # the key of the step, or the name of a standalone job's handler
    step: Mapped[Json]  # the step, or a standalone job's parameters
    queue: Mapped[str]
    state: Mapped[JobState] = mapped_column(default="queued", index=True)
    attempt: Mapped[int] = mapped_column(default=0)
    losses: Mapped[int] = mapped_column(default=0)  # failed attempts; a graceful shutdown does not count
    worker: Mapped[str | None]  # of the last attempt
    lease_until: Mapped[datetime | None]
    fraction: Mapped[float] = mapped_column(default=0.0)
    outcome: Mapped[Json | None]


class Heartbeat(Base):
    """The heartbeat of a worker, or of a server that is compiling the models for its workers."""

    __tablename__ = "presences"

    name: Mapped[str] = mapped_column(primary_key=True)
    activity: Mapped[WorkerActivity]
    memory_bytes: Mapped[int | None] = mapped_column(BigInteger)  # None until it is working
    queue_names: Mapped[list[str] | None] = mapped_column(JSON(none_as_null=True))  # None: all queues
    expires_at: Mapped[datetime]
