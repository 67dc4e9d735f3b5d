"""The term that the office is working on, and its next step."""

from typing import Literal, NamedTuple

from sqlalchemy import exists, func, select

from raterlens_backend.batches.listing import BatchSummary, find_standing_dataset_id
from raterlens_backend.storage.record_tables import Offering, Term
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Dataset
from raterlens_backend.terms.progress import TermProgress, TermStep, get_term_progress
from raterlens_backend.terms.totals import TermDataset, TermTotals, compute_term_totals, list_term_datasets

StepKind = TermStep | Literal["upload", "review", "wait_for_import"]


class CurrentTerm(NamedTuple):
    id: str
    name: str
    dataset: TermDataset | None  # None if the term has no sheets yet
    totals: TermTotals
    progress: TermProgress | None  # None if `dataset` is

    @property
    def is_complete(self) -> bool:
        return self.progress is not None and self.progress.step in ("released", "expired")


class NextStep(NamedTuple):
    kind: StepKind
    batch: BatchSummary | None = None


def find_current_term(store: Store) -> CurrentTerm | None:
    """Return the latest term of the standing data set or else of any real one; None if no term has such an offering.

    Once that term is released or has expired, return the next term that only a course list has, if any.
    """
    standing_id = find_standing_dataset_id(store)
    has_offering = exists().where(Offering.term_id == Term.id)
    is_announced = has_offering & ~has_offering.where(Offering.dataset_id.is_not(None))
    is_real = Offering.dataset_id.in_(select(Dataset.id).where(~Dataset.simulated))
    latest_first = select(Term).order_by(Term.position.desc()).limit(1)
    with store.transaction() as session:
        latest = (
            session.scalar(latest_first.where(has_offering.where(Offering.dataset_id == (standing_id or ""))))
            or session.scalar(latest_first.where(has_offering.where(is_real)))
            or session.scalar(latest_first.where(is_announced))
        )
        if latest is None:
            return None
        later = select(Term).where(Term.position > latest.position, is_announced).order_by(Term.position)
        following = session.scalar(later.limit(1))
    current = _build_current_term(store, latest)
    return _build_current_term(store, following) if following and current.is_complete else current


def choose_next_step(store: Store, term: CurrentTerm | None, open_batches: list[BatchSummary]) -> NextStep:
    """Return the step that the office should take next.

    The first of `open_batches` precedes the term's own step, unless it is idle and older than the last import.
    """
    with store.transaction() as session:
        last_import_time = session.scalar(select(func.max(Dataset.last_batch_at)))
    for batch in open_batches:
        if batch.is_unfinished or not last_import_time or batch.created_at > last_import_time:
            return NextStep("wait_for_import" if batch.is_unfinished else "review", batch)
    return NextStep(term.progress.step if term and term.progress else "upload")


def _build_current_term(store: Store, term: Term) -> CurrentTerm:
    with store.transaction() as session:
        dataset = next(iter(list_term_datasets(session, term.id)), None)
        totals = compute_term_totals(session, term.id, dataset)
    progress = get_term_progress(store, dataset.id, term.id) if dataset else None
    return CurrentTerm(term.id, term.name, dataset, totals, progress)
