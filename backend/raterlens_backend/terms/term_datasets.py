"""The data sets that hold an office's terms, as opposed to a study's ratings, and the releases of their terms."""

from sqlalchemy import exists, select

from raterlens_backend.publications.release_states import IS_CURRENT, list_release_states
from raterlens_backend.storage.record_tables import DatasetTerm, Term
from raterlens_backend.storage.release_tables import Release
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Dataset, Evaluation


def find_term_dataset_ids(store: Store) -> set[str]:
    """Return the ids of the data sets that have terms, and were imported from a batch or have an evaluation."""
    has_terms = exists().where(DatasetTerm.dataset_id == Dataset.id)
    is_evaluated = Dataset.id.in_(select(Evaluation.dataset_id))
    query = select(Dataset.id).where(has_terms, Dataset.last_batch_at.is_not(None) | is_evaluated)
    with store.transaction() as session:
        return set(session.scalars(query))


def get_term_names(store: Store, dataset_id: str) -> dict[str, str]:
    """Return the names of the data set's terms by term id, latest first."""
    query = select(Term.id, Term.name).join(DatasetTerm).where(DatasetTerm.dataset_id == dataset_id)
    with store.transaction() as session:
        return dict(session.execute(query.order_by(Term.position.desc())).all())


def get_current_release_ids(store: Store, dataset_id: str | None = None) -> dict[str | None, str]:
    """Return the id of each term's newest current release by term id. A `dataset_id` of None selects all data sets."""
    conditions = [Release.dataset_id == dataset_id] if dataset_id else []
    with store.transaction() as session:
        states = list_release_states(session, IS_CURRENT, *conditions)
    return {state.term_id: state.release_id for state in reversed(states)}
