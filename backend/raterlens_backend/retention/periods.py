"""Retention periods, and the conditions under which rows have exceeded them."""

from typing import Annotated, Any

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import ColumnElement, exists, false, select
from sqlalchemy.orm import QueryableAttribute

from raterlens_backend.storage.comment_tables import CommentGroup, HeldComment
from raterlens_backend.storage.release_tables import Release
from raterlens_backend.storage.retention_tables import Retention
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Dataset, Import, Run, get_utc_now

RETENTION_ROW_ID = "retention"
MAX_MONTHS = 1200
Months = Annotated[int, Field(ge=1, le=MAX_MONTHS)]


class RetentionPeriods(BaseModel):
    """The periods in calendar months. None retains the data indefinitely."""

    model_config = ConfigDict(from_attributes=True, extra="forbid")

    comment_months: Months | None = Field(None, description="Since the import of their file")
    sheet_months: Months | None = Field(None, description="Since the import of their file")
    release_months: Months | None = Field(None, description="Since the release")


class OverdueFilters:
    """SQL conditions for the rows that exceed `periods` at the time of construction."""

    def __init__(self, periods: RetentionPeriods) -> None:
        now = pd.Timestamp(get_utc_now())

        def is_older(timestamp: QueryableAttribute[Any], months: int | None) -> ColumnElement[bool]:
            return timestamp <= (now - pd.DateOffset(months=months)).to_pydatetime() if months else false()

        self.releases = is_older(Release.created_at, periods.release_months)
        self.imports = is_older(Import.created_at, periods.sheet_months) & Import.expired_at.is_(None)
        self.comment_groups = CommentGroup.import_id.in_(
            select(Import.id).where(is_older(Import.created_at, periods.comment_months))
        )
        self.held_comments = is_older(HeldComment.imported_at, periods.comment_months)
        # An analysis of a whole scale has a copy of the sheets imported before it, also of those replaced since.
        has_all_imports = (Run.kind == "analysis") & Run.oldest_import_at.is_(None)
        has_overdue_import = exists().where(
            self.imports, Import.dataset_id == Run.dataset_id, Import.created_at <= Run.created_at
        )
        has_real_data = Run.dataset_id.in_(select(Dataset.id).where(~Dataset.simulated))
        is_old = is_older(Run.created_at, periods.sheet_months) & has_real_data
        has_old_window = is_older(Run.oldest_import_at, periods.sheet_months)
        self.runs = (has_all_imports & (has_overdue_import | is_old)) | has_old_window


def get_periods(store: Store) -> RetentionPeriods:
    with store.transaction() as session:
        row = session.get(Retention, RETENTION_ROW_ID)
    return RetentionPeriods.model_validate(row) if row else RetentionPeriods()
