"""Import, evaluate and release the simulated example faculty. An installation has at most one."""

from io import BytesIO
from typing import NamedTuple

from sqlalchemy import select

from raterlens.language import _
from raterlens.presentation import simulate_example_faculty
from raterlens_backend.datasets.uploads import delete_upload, receive_upload
from raterlens_backend.errors import ConflictError
from raterlens_backend.evaluations.configuration import change_settings
from raterlens_backend.evaluations.lifecycle import start_evaluation
from raterlens_backend.evaluations.settings import EvaluationSettings
from raterlens_backend.imports.importing import ImportRequest, import_upload
from raterlens_backend.jobs.queue import JobQueue
from raterlens_backend.publications.term_releases import TermReleaseRequest, release_term
from raterlens_backend.storage.record_tables import DatasetTerm
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Dataset, get_utc_now
from raterlens_backend.storage.term_records import get_term_ids
from raterlens_backend.terms.progress import TermProgress, get_term_progress


class ExampleState(NamedTuple):
    dataset_id: str
    terms: dict[str, TermProgress]  # by term id, earliest first

    @property
    def is_computing(self) -> bool:
        return any(term.step == "wait_for_scores" for term in self.terms.values())

    @property
    def releasable_ids(self) -> list[str]:
        """The ids of the up-to-date evaluations whose terms have no release, earliest first."""
        evaluations = [term.finished_evaluation for term in self.terms.values() if term.release is None]
        return [each.id for each in evaluations if each and not each.outdated]


def find_example_state(store: Store) -> ExampleState | None:
    """Return the state of the example faculty, which is the only simulated data with terms; None if there is none."""
    with store.transaction() as session:
        dataset_id = session.scalar(select(Dataset.id).join(DatasetTerm).where(Dataset.simulated).limit(1))
        if dataset_id is None:
            return None
        term_ids = get_term_ids(session, dataset_id).values()
    return ExampleState(dataset_id, {term_id: get_term_progress(store, dataset_id, term_id) for term_id in term_ids})


def open_example_faculty(queue: JobQueue) -> str:
    """Return the id of the example's latest term, after importing it and queueing its evaluations if necessary."""
    store = queue.store
    if example := find_example_state(store):
        return list(example.terms)[-1]
    faculty = simulate_example_faculty()
    upload = receive_upload(store, "example.csv", BytesIO(faculty.sheets.to_csv(index=False).encode()))
    try:
        request = ImportRequest(mapping=faculty.mapping, name=_("Example faculty"))
        dataset_id = import_upload(store, upload.id, request, is_simulated=True).id
    finally:
        delete_upload(store, upload.id)
    change_settings(queue, dataset_id, EvaluationSettings(removed_circumstances=faculty.mapping.covariates))
    with store.transaction() as session:
        term_ids = list(get_term_ids(session, dataset_id).values())
    for term_id in reversed(term_ids):
        start_evaluation(queue, dataset_id, term_id)
    return term_ids[-1]


def release_example_faculty(store: Store) -> str:
    """Release every evaluated term of the example that has no release. Return the latest release's id.

    Raise ConflictError while an evaluation is unfinished, or if no term has scores.
    """
    example = find_example_state(store)
    if example and not example.is_computing:
        for evaluation_id in example.releasable_ids:
            release_term(store, evaluation_id, TermReleaseRequest(deans_from=get_utc_now()))
        example = find_example_state(store)
        if example and (releases := [term.release for term in example.terms.values() if term.release]):
            return releases[-1].release_id
    raise ConflictError(_("The example faculty has no scores yet."))
