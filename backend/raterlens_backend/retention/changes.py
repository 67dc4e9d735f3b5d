"""Preview and change the retention periods."""

from collections import defaultdict

from pydantic import BaseModel, Field
from sqlalchemy import func, select

from raterlens.language import _
from raterlens_backend.errors import ConflictError
from raterlens_backend.retention.periods import RETENTION_ROW_ID, OverdueFilters, RetentionPeriods, get_periods
from raterlens_backend.storage.comment_tables import CommentGroup, CommentText
from raterlens_backend.storage.record_tables import ImportPart
from raterlens_backend.storage.release_tables import Release
from raterlens_backend.storage.retention_tables import Retention
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Dataset, Import, Run


class RetentionChange(RetentionPeriods):
    delete_overdue: bool = Field(False, description="Confirms the deletion of what already exceeds the periods")


class OverdueCounts(BaseModel):
    """The data of one data set that exceed the periods."""

    dataset_id: str
    name: str
    comments: int = 0
    files: int = Field(0, description="The imports whose sheets expire")
    ratings: int = Field(0, description="In those imports. A team's sheet counts once per teacher")
    analyses: int = 0
    releases: int = 0


class RetentionPreview(BaseModel):
    datasets: list[OverdueCounts] = Field(description="Only those that would lose something")


def preview_periods(store: Store, periods: RetentionPeriods) -> RetentionPreview:
    """Count what the sweeper would delete now under `periods`. Nothing is changed."""
    overdue = OverdueFilters(periods)
    ratings = select(Import.dataset_id, func.sum(ImportPart.rating_count)).join(ImportPart)
    queries = {
        "comments": select(CommentGroup.dataset_id, func.count()).join(CommentText).where(overdue.comment_groups),
        "files": select(Import.dataset_id, func.count()).where(overdue.imports),
        "ratings": ratings.where(overdue.imports),
        "analyses": select(Run.dataset_id, func.count()).where(overdue.runs),
        "releases": select(Release.dataset_id, func.count()).where(overdue.releases),
    }
    counts: defaultdict[str, dict[str, int]] = defaultdict(dict)
    with store.transaction() as session:
        for kind, query in queries.items():
            for dataset_id, count in session.execute(query.group_by(query.selected_columns[0])):
                counts[dataset_id][kind] = count
        names = session.execute(select(Dataset.id, Dataset.name).where(Dataset.id.in_(counts)).order_by(Dataset.name))
        return RetentionPreview(
            datasets=[OverdueCounts(dataset_id=key, name=name, **counts[key]) for key, name in names]
        )


def change_periods(store: Store, change: RetentionChange) -> RetentionPeriods:
    """Store the periods of `change`, which the sweeper then enforces.

    Raises ConflictError if data already exceed them and `change.delete_overdue` is not set.
    """
    if not change.delete_overdue and preview_periods(store, change).datasets:
        raise ConflictError(_("These periods would delete data at once. Check the preview, and confirm the deletion."))
    with store.transaction() as session:
        session.merge(Retention(id=RETENTION_ROW_ID, **change.model_dump(exclude={"delete_overdue"})))
    return get_periods(store)
