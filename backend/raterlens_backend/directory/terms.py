"""List, edit and order the institution's terms. Each edit also reaches the ratings of the data sets."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import exists, func, select, update
from sqlalchemy.orm import Session, aliased

from raterlens.data import NOT_GIVEN, Ratings, quote_text, relabel_terms, reorder_terms
from raterlens.errors import InputError
from raterlens.language import _
from raterlens_backend.directory import names
from raterlens_backend.directory.names import NameChanges, RecordId, RecordView, Reference, SearchQuery
from raterlens_backend.directory.relabelling import build_revisions, plan_relabelling
from raterlens_backend.errors import ConflictError
from raterlens_backend.imports.revisions import revise_datasets
from raterlens_backend.pagination import Listing
from raterlens_backend.storage.comment_tables import CommentGroup
from raterlens_backend.storage.listed_offerings import reconcile_listed_offerings
from raterlens_backend.storage.name_records import lock_directory
from raterlens_backend.storage.record_tables import DatasetTerm, Offering, Term
from raterlens_backend.storage.store import Store, find_row
from raterlens_backend.storage.tables import Dataset, Import
from raterlens_backend.storage.term_records import (
    get_dataset_term_orders,
    get_term_ids,
    list_term_rows,
    resolve_terms,
    set_term_positions,
)


class TermView(RecordView):
    position: int = Field(description="The index among all terms, from 0 for the earliest")
    sheet_count: int
    imported_spellings: list[str] = Field(description="Further names that the files of its data sets have used")


class TermOrder(BaseModel):
    model_config = ConfigDict(extra="forbid")

    term_ids: list[RecordId] = Field(description="All terms, earliest first")


def list_terms(store: Store, query: SearchQuery) -> Listing[TermView]:
    """Return one page of the terms that match `query`, latest first."""
    with store.transaction() as session:
        page = names.search_records(list_term_rows(session)[::-1], query)
        return Listing(total=page.total, page=page.page, pages=page.pages, rows=_build_views(session, page.rows))


def get_term(store: Store, term_id: str) -> TermView:
    with store.transaction() as session:
        return _build_views(session, [find_row(session, Term, term_id)])[0]


def list_conflicting_datasets(store: Store) -> list[Reference]:
    """Return the data sets whose ratings have their terms in another order than the directory."""
    with store.transaction() as session:
        ids = _find_conflicts(session, [term.id for term in list_term_rows(session)])
        datasets = select(Dataset.id, Dataset.name).where(Dataset.id.in_(ids)).order_by(Dataset.name)
        return [Reference.model_validate(row) for row in session.execute(datasets)]


def create_term(store: Store, name: str) -> TermView:
    """Add a term at the most likely position for its `name`. Raise ConflictError if it exists in any notation."""
    with store.transaction() as session:
        lock_directory(session)
        known = {term.id: term for term in list_term_rows(session)}
        term_id = resolve_terms(session, [name], distinct_from=None)[name]
        if term_id in known:
            raise ConflictError(_("This term exists already, as {name}.").format(name=quote_text(known[term_id].name)))
        session.get_one(Term, term_id).is_listed = True
    return get_term(store, term_id)


def change_term(store: Store, term_id: str, changes: NameChanges) -> TermView:
    with store.transaction() as session:
        is_renamed = changes.name not in (None, find_row(session, Term, term_id).name)
        labels = plan_relabelling(session, DatasetTerm.term_id, [term_id] if is_renamed else [], changes.name or "")
    with _revise_terms(store, labels, orders={}) as session:
        names.apply_name_changes(session, find_row(session, Term, term_id), changes)
    return get_term(store, term_id)


def count_shared_courses(store: Store, source_id: str, into_id: str) -> int:
    """Return the number of courses that have sheets of one data set in both terms, which a join would pool."""
    other = aliased(Offering)
    is_shared = exists().where(
        other.term_id == into_id, other.course == Offering.course, other.dataset_id == Offering.dataset_id
    )
    with store.transaction() as session:
        names.find_join_pair(session, Term, source_id, into_id)
        count = select(func.count(Offering.course.distinct())).where(Offering.term_id == source_id, is_shared)
        return session.scalars(count).one()


def join_terms(store: Store, source_id: str, into_id: str) -> TermView:
    """Make `source_id` a spelling of `into_id`, whose name and position its ratings and offerings get."""
    with store.transaction() as session:
        name = names.find_join_pair(session, Term, source_id, into_id)[1].name
        labels = plan_relabelling(session, DatasetTerm.term_id, [source_id, into_id], name)
        term_ids = [term.id for term in list_term_rows(session) if term.id != source_id]
        moved_ids = {dataset_id for dataset_id, order in get_dataset_term_orders(session).items() if source_id in order}
        orders = {key: _sort_labels(session, key, term_ids, {into_id: name}) for key in moved_ids}
    with _revise_terms(store, labels, orders) as session:
        names.join_records(session, *names.find_join_pair(session, Term, source_id, into_id))
        session.execute(update(CommentGroup).filter_by(term_id=source_id).values(term_id=into_id))
        reconcile_listed_offerings(session, [into_id])
    return get_term(store, into_id)


def move_term(store: Store, term_id: str, position: int) -> None:
    """Give the term the index `position` among all terms, or the nearest valid one."""
    with store.transaction() as session:
        term = find_row(session, Term, term_id)
        term_ids = [other.id for other in list_term_rows(session) if other is not term]
        dataset_ids = set(session.scalars(select(DatasetTerm.dataset_id).filter_by(term_id=term_id)))
    term_ids.insert(min(max(position, 0), len(term_ids)), term_id)
    set_term_order(store, term_ids, dataset_ids)


def set_term_order(store: Store, term_ids: list[str], dataset_ids: Collection[str] | None = None) -> None:
    """Order all terms as `term_ids`, earliest first, also in the data sets `dataset_ids`, or in all for None."""
    with store.transaction() as session:
        _find_all_terms(session, term_ids)
        changed_ids = [key for key in _find_conflicts(session, term_ids) if dataset_ids is None or key in dataset_ids]
        orders = {dataset_id: _sort_labels(session, dataset_id, term_ids, {}) for dataset_id in changed_ids}
    with _revise_terms(store, {}, orders) as session:
        set_term_positions(_find_all_terms(session, term_ids))


def _find_all_terms(session: Session, term_ids: list[str]) -> list[Term]:
    terms = {term.id: term for term in list_term_rows(session)}
    if sorted(term_ids) != sorted(terms):
        raise InputError(_("The order must list every term exactly once. A term may have been added or deleted."))
    return [terms[term_id] for term_id in term_ids]


def _find_conflicts(session: Session, term_ids: list[str]) -> list[str]:
    """Return the ids of the data sets whose order of terms contradicts `term_ids`."""
    indices = {term_id: index for index, term_id in enumerate(term_ids)}
    orders = get_dataset_term_orders(session)
    return [key for key, order in orders.items() if order != sorted(order, key=lambda term: indices.get(term, -1))]


def _sort_labels(session: Session, dataset_id: str, term_ids: list[str], new_labels: dict[str, str]) -> list[str]:
    """Return the data set's term labels in the order of `term_ids`. `new_labels` replaces the labels of term ids."""
    labels = defaultdict(list)
    for label, term_id in get_term_ids(session, dataset_id).items():
        labels[term_id].append(label)
    labels.update({term_id: [label] for term_id, label in new_labels.items()})
    return [label for term_id in term_ids for label in labels[term_id]]


@contextmanager
def _revise_terms(store: Store, labels: dict[str, dict[str, str]], orders: dict[str, list[str]]) -> Iterator[Session]:
    """Yield the transaction in which data sets get new term `labels` and `orders`, both keyed by data set id."""

    def transform(dataset_id: str, ratings: Ratings) -> Ratings:
        ratings = relabel_terms(ratings, labels.get(dataset_id, {}))
        if dataset_id not in orders:
            return ratings
        # The last part has effect only after a concurrent import, whose new terms keep their order.
        return reorder_terms(ratings, [NOT_GIVEN, *orders[dataset_id], *ratings.terms_in_time_order])

    revisions = build_revisions(store, labels.keys() | orders.keys(), transform)
    with revise_datasets(store, revisions) as session:
        lock_directory(session)
        yield session
        for revision in revisions:
            _update_mappings(session, revision.snapshot.id, revision.ratings, labels.get(revision.snapshot.id, {}))


def _update_mappings(session: Session, dataset_id: str, ratings: Ratings, labels: dict[str, str]) -> None:
    """Give the saved mappings the new `labels` and the order of `ratings`, so that reusing one undoes no edit."""
    order = [label for label in ratings.term_order if label != NOT_GIVEN]
    for record in session.scalars(select(Import).filter_by(dataset_id=dataset_id)):
        aliases = {key: labels.get(label, label) for key, label in record.mapping.get("term_aliases", {}).items()}
        record.mapping = record.mapping | {"term_order": order, "term_aliases": aliases}


def _build_views(session: Session, terms: Sequence[Term]) -> list[TermView]:
    ids = [term.id for term in terms]
    positions = {term.id: index for index, term in enumerate(list_term_rows(session))}
    sums = select(Offering.term_id, func.sum(Offering.sheet_count)).where(Offering.term_id.in_(ids))
    sheet_counts = dict(session.execute(sums.group_by(Offering.term_id)).all())
    spellings = defaultdict(set)
    for link in session.scalars(select(DatasetTerm).where(DatasetTerm.term_id.in_(ids))):
        spellings[link.term_id].update([link.label, *link.spellings])
    return [
        TermView(
            **fields,
            position=positions[term.id],
            sheet_count=sheet_counts.get(term.id, 0),
            imported_spellings=sorted(spellings[term.id] - {term.name, *term.spellings}),
        )
        for term, fields in zip(terms, names.describe_records(session, terms, Offering.term_id), strict=True)
    ]
