"""Carry an edit of terms or departments into the ratings of the data sets that have them."""

from collections.abc import Callable, Iterable

from sqlalchemy import select
from sqlalchemy.orm import InstrumentedAttribute, Session

from raterlens.data import Ratings
from raterlens_backend.datasets.management import get_dataset, load_remaining_ratings
from raterlens_backend.imports.revisions import Revision
from raterlens_backend.storage.store import Store


def plan_relabelling(
    session: Session, link_column: InstrumentedAttribute[str], record_ids: list[str], name: str
) -> dict[str, dict[str, str]]:
    """Return, by data set id, the mapping to `name` of each other label that denotes one of `record_ids`.

    `link_column` is the foreign key of `DatasetTerm` or `DatasetDepartment`.
    """
    link = link_column.class_
    links = select(link.dataset_id, link.label).where(link_column.in_(record_ids), link.label != name)
    labels: dict[str, dict[str, str]] = {}
    for dataset_id, label in session.execute(links):
        labels.setdefault(dataset_id, {})[label] = name
    return labels


def build_revisions(
    store: Store, dataset_ids: Iterable[str], transform: Callable[[str, Ratings], Ratings]
) -> list[Revision]:
    """Return a revision with `transform(dataset_id, ratings)` for each of `dataset_ids` that still has sheets."""
    datasets = [get_dataset(store, dataset_id) for dataset_id in dataset_ids]
    return [
        Revision(dataset, transform(dataset.id, ratings), dataset.named_scales)
        for dataset in datasets
        if (ratings := load_remaining_ratings(store, dataset)) is not None
    ]
