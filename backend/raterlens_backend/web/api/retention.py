"""API routes for retention periods."""

from typing import Annotated

from fastapi import APIRouter, Query

from raterlens_backend.retention import changes
from raterlens_backend.retention.changes import RetentionChange, RetentionPreview
from raterlens_backend.retention.periods import RetentionPeriods, get_periods
from raterlens_backend.web.dependencies import Storage

router = APIRouter(prefix="/retention")


@router.get("")
def get_retention_periods(store: Storage) -> RetentionPeriods:
    """Return the retention periods of comments, sheets and releases."""
    return get_periods(store)


@router.get("/preview")
def preview_retention_periods(store: Storage, periods: Annotated[RetentionPeriods, Query()]) -> RetentionPreview:
    """Count what these periods would delete now. An omitted period is unlimited."""
    return changes.preview_periods(store, periods)


@router.put("")
def change_retention_periods(store: Storage, change: RetentionChange) -> RetentionPeriods:
    """Replace all three periods. If data already exceed them, the status is 409 unless `delete_overdue` is set."""
    return changes.change_periods(store, change)
