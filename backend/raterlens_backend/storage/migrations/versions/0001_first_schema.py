"""Uploads, data sets, analyses and their jobs."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    _create_entity("uploads", *_required(filename=sa.String, sha256=sa.String, expires_at=TIME))
    _create_entity(
        "datasets",
        *_required(name=sa.String, target_word=sa.String, facts=sa.JSON),
        *_required(named_raters=sa.Boolean, simulated=sa.Boolean),
    )
    _create_entity(
        "imports",
        *_required(
            dataset_id=sa.String, filename=sa.String, sha256=sa.String, mapping=sa.JSON, report=sa.JSON
        ),
        sa.Column("upload_id", sa.String),
        _reference("imports", "dataset_id", "datasets", "CASCADE"),
        _reference("imports", "upload_id", "uploads", "SET NULL"),
        sa.Index("ix_imports_dataset_id", "dataset_id"),
    )
    _create_entity(
        "analyses",
        *_required(dataset_id=sa.String, options=sa.JSON, ratings=sa.Integer, state=sa.String),
        sa.Column("scale", sa.String),
        sa.Column("error", sa.String),
        sa.Column("started_at", TIME),
        sa.Column("ended_at", TIME),
        _reference("analyses", "dataset_id", "datasets", "CASCADE"),
        sa.Index("ix_analyses_dataset_id", "dataset_id"),
    )
    _create_entity(
        "jobs",
        *_required(analysis_id=sa.String, key=sa.String, step=sa.JSON, queue=sa.String, state=sa.String),
        *_required(attempt=sa.Integer, losses=sa.Integer, fraction=sa.Double),
        sa.Column("lease_until", TIME),
        sa.Column("outcome", sa.JSON),
        _reference("jobs", "analysis_id", "analyses", "CASCADE"),
        sa.UniqueConstraint("analysis_id", "key", name="uq_jobs_analysis_id_key"),
        sa.Index("ix_jobs_state", "state"),
    )
    op.create_table(
        "presences",
        *_required(name=sa.String, activity=sa.String, expires_at=TIME),
        sa.PrimaryKeyConstraint("name", name="pk_presences"),
    )


def _create_entity(table: str, *parts: sa.schema.SchemaItem) -> None:
    key = sa.PrimaryKeyConstraint("id", name=f"pk_{table}")
    op.create_table(table, *_required(id=sa.String, created_at=TIME), key, *parts)


def _required(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, column_type, nullable=False) for name, column_type in types.items()]


def _reference(table: str, column: str, parent: str, on_delete: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        [column], [f"{parent}.id"], name=f"fk_{table}_{column}", ondelete=on_delete
    )
