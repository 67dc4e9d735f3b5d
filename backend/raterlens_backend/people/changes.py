"""Plan a change of people in memory, and commit it in one transaction if its preview is still valid."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

import numpy as np
from pydantic import BaseModel
from sqlalchemy import delete
from sqlalchemy.orm import Session

from raterlens.analysis import Workspace
from raterlens.arrays import Flags
from raterlens.data import Facet, Ratings, load_ratings, merge_scales
from raterlens.language import _
from raterlens_backend.datasets.erasure import schedule_file_deletion
from raterlens_backend.datasets.management import DatasetView, get_dataset, load_remaining_ratings
from raterlens_backend.directory.names import Reference
from raterlens_backend.errors import ConflictError
from raterlens_backend.imports.revisions import Revision, revise_datasets
from raterlens_backend.people.footprints import AnalysisRow, Footprint, read_footprint
from raterlens_backend.people.previews import ChangePreview
from raterlens_backend.storage.name_records import lock_directory
from raterlens_backend.storage.record_cleanup import delete_unreferenced_records
from raterlens_backend.storage.store import Store, lock_row
from raterlens_backend.storage.tables import Dataset, Run


class OutdatedPreviewError(ConflictError):
    def __init__(self) -> None:
        super().__init__(_("Something has changed since the preview, so nothing was done. Check the preview again."))


@dataclass(frozen=True)
class LoadedDataset:
    view: DatasetView
    ratings: Ratings | None  # None if all sheets have expired

    def build_revision(self, ratings: Ratings) -> Revision:
        return Revision(self.view, ratings, merge_scales(self.view.named_scales, {}, ratings))


@dataclass(frozen=True)
class ChangePlan:
    """A change, with everything that it was derived from."""

    request: BaseModel | None
    footprint: Footprint
    datasets: list[LoadedDataset]  # all that the change reads or writes
    revisions: list[Revision]
    consequences: ChangePreview  # without a fingerprint

    @cached_property
    def preview(self) -> ChangePreview:
        inputs = (
            self.request and self.request.model_dump(exclude={"fingerprint"}),
            self.footprint,
            [(dataset.view.id, dataset.view.ratings_version) for dataset in self.datasets],
            self.consequences.model_dump(exclude={"notes"}),  # the notes depend on the language
        )
        return self.consequences.model_copy(update={"fingerprint": sha256(repr(inputs).encode()).hexdigest()})


@contextmanager
def commit_plan(store: Store, plan: ChangePlan, fingerprint: str) -> Iterator[Session]:
    """Yield the transaction that stores the revisions of `plan`, with its data sets and the directory locked.

    Raises OutdatedPreviewError unless `fingerprint` is that of `plan`, and its inputs are unchanged under the locks.
    """
    if fingerprint != plan.preview.fingerprint:
        raise OutdatedPreviewError
    with revise_datasets(store, plan.revisions) as session:
        revised_ids = {revision.snapshot.id for revision in plan.revisions}
        for view in (dataset.view for dataset in plan.datasets if dataset.view.id not in revised_ids):
            lock_row(session, Dataset, view.id)
            dataset = session.get(Dataset, view.id)
            if dataset is None or dataset.ratings_version != view.ratings_version:
                raise OutdatedPreviewError
        lock_directory(session)
        if read_footprint(session, [person.id for person in plan.footprint.people]) != plan.footprint:
            raise OutdatedPreviewError
        yield session
        if not plan.revisions:  # otherwise the update of their records does this
            delete_unreferenced_records(session)


def load_datasets(store: Store, dataset_ids: Iterable[str]) -> list[LoadedDataset]:
    views = (get_dataset(store, dataset_id) for dataset_id in sorted(set(dataset_ids)))
    return [LoadedDataset(view, load_remaining_ratings(store, view)) for view in views]


def match_labels(facet: Facet, labels: Collection[str]) -> Flags:
    """Return, per rating, whether its label in `facet` is one of `labels`."""
    return np.array([label in labels for label in facet.labels])[facet.codes]


def describe_datasets(revisions: Iterable[Revision]) -> list[Reference]:
    return [Reference.model_validate(revision.snapshot) for revision in revisions]


def list_revised_analyses(footprint: Footprint, revisions: Iterable[Revision]) -> list[AnalysisRow]:
    """Return the analyses of the revised data sets, and those of their evaluations that pool the people's sheets."""
    dataset_ids = {revision.snapshot.id for revision in revisions}
    return [
        analysis
        for analysis in footprint.analyses
        if analysis.dataset_id in dataset_ids
        and (analysis.kind == "analysis" or analysis.id in footprint.evaluation_ids)
    ]


def filter_analyses(
    store: Store, analyses: Iterable[AnalysisRow], predicate: Callable[[str, Ratings], bool]
) -> list[AnalysisRow]:
    """Return the `analyses` for whose data set id and copy of the ratings `predicate` is true."""
    matches = []
    for analysis in analyses:
        run = Run(id=analysis.id, dataset_id=analysis.dataset_id)
        paths = (
            store.directory.get_window_ratings_path(run),
            Workspace(store.directory.get_analysis_path(run)).ratings_path,
        )
        path = next((path for path in paths if path.exists()), None)
        if path and predicate(analysis.dataset_id, load_ratings(path)):
            matches.append(analysis)
    return matches


def delete_analyses(store: Store, session: Session, analysis_ids: Collection[str]) -> None:
    """Delete the analyses and evaluations with their jobs. Their files are removed by `erase_deleted_data`."""
    for analysis in session.scalars(delete(Run).where(Run.id.in_(analysis_ids)).returning(Run)).all():
        schedule_file_deletion(store, session, store.directory.get_analysis_path(analysis))
