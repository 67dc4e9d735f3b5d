"""Link term labels to the institution's terms, and keep those in an order that agrees with the data sets'."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from raterlens.data import NOT_GIVEN, Mapping, Ratings, is_same_term, sort_terms
from raterlens_backend.storage.bulk import insert_rows
from raterlens_backend.storage.name_records import get_ids_by_spelling
from raterlens_backend.storage.record_tables import DatasetTerm, Term
from raterlens_backend.storage.tables import generate_id

# Spellings are compared pairwise. A column with more distinct values than this contains dates or ids.
MAX_COMPARED_TERM_COUNT = 200


def get_term_ids(session: Session, dataset_id: str) -> dict[str, str]:
    """Return the term id of each term label of the data set's ratings, earliest first. NOT_GIVEN has none."""
    links = select(DatasetTerm.label, DatasetTerm.term_id).where(DatasetTerm.dataset_id == dataset_id)
    return dict(session.execute(links.order_by(DatasetTerm.position)).all())


def list_term_rows(session: Session) -> list[Term]:
    """Return all terms, earliest first."""
    return list(session.scalars(select(Term).order_by(Term.position, Term.id)))


def update_dataset_terms(
    session: Session, dataset_id: str, ratings: Ratings, mapping: Mapping | None
) -> dict[str, str]:
    """Link the term labels of `ratings` to terms, and return their ids by label.

    The links get the aliases of `mapping`, which is cumulative. Without it, they keep their spellings.
    """
    labels = [label for label in ratings.terms_in_time_order if label != NOT_GIVEN]
    previous_ids = get_term_ids(session, dataset_id)
    ids = {label: previous_ids[label] for label in labels if label in previous_ids}
    ids |= resolve_terms(session, [label for label in labels if label not in ids], distinct_from=ids.values())
    is_linked = DatasetTerm.dataset_id == dataset_id
    aliases: dict[str, list[str]] = defaultdict(list)
    if mapping:
        for spelling, label in mapping.term_aliases.items():
            aliases[ids.get(label, "")].append(spelling)
    else:
        for term_id, spellings in session.execute(select(DatasetTerm.term_id, DatasetTerm.spellings).where(is_linked)):
            aliases[term_id] += [spelling for spelling in spellings if spelling not in aliases[term_id]]
    session.execute(delete(DatasetTerm).where(is_linked))
    links = [
        {"dataset_id": dataset_id, "label": label, "term_id": ids[label], "position": index}
        | {"spellings": aliases[ids[label]]}
        for index, label in enumerate(labels)
    ]
    insert_rows(session, DatasetTerm, links)
    # An unchanged order must not undo an edit that has yet to reach this data set.
    if labels != list(previous_ids):
        _adopt_order(session, list(dict.fromkeys(ids[label] for label in labels)))
    return ids


def resolve_terms(session: Session, names: Sequence[str], distinct_from: Collection[str] | None) -> dict[str, str]:
    """Return the term id of each of `names`, inserting unknown terms at the most likely position for their names.

    A name matches a term's name or spelling, or else another notation of it, such as "WiSe 2024/25" for "WS 24/25".
    If `distinct_from` is not None, `names` are known to differ from each other and from the terms with these ids, and
    no notation is matched against that knowledge.
    """
    known_ids = get_ids_by_spelling(session, Term)
    ids = {name: known_ids[name] for name in names if name in known_ids}
    is_comparable = max(len(names), len(known_ids)) <= MAX_COMPARED_TERM_COUNT
    created = []
    for name in names:
        if name in ids:
            continue
        excluded = set() if distinct_from is None else {*distinct_from, *ids.values()}
        candidates = known_ids.items() if is_comparable else ()
        matches = {term_id for other, term_id in candidates if term_id not in excluded and is_same_term(name, other)}
        if len(matches) == 1:
            ids[name] = matches.pop()
        else:
            ids[name] = known_ids[name] = generate_id()
            created.append(Term(id=ids[name], name=name))
    if created:
        stored = list_term_rows(session)
        terms = {term.name: term for term in stored + created}
        set_term_positions(terms[name] for name in sort_terms(terms, [term.name for term in stored]))
        session.add_all(created)
        session.flush()
    return ids


def set_term_positions(terms: Iterable[Term]) -> None:
    for position, term in enumerate(terms):
        term.position = position


def get_dataset_term_orders(session: Session) -> dict[str, list[str]]:
    """Return the term ids of each data set that has terms, in the order of its ratings, by data set id."""
    orders: dict[str, list[str]] = defaultdict(list)
    links = select(DatasetTerm.dataset_id, DatasetTerm.term_id).order_by(DatasetTerm.position)
    for dataset_id, term_id in session.execute(links):
        orders[dataset_id].append(term_id)
    return orders


def _adopt_order(session: Session, term_ids: list[str]) -> None:
    """Reorder the terms so that `term_ids` ascend, unless that contradicts a data set that agrees with them now."""
    terms = list_term_rows(session)
    indices = {term.id: index for index, term in enumerate(terms)}
    adopted = [indices[term_id] for term_id in term_ids]
    if adopted == sorted(adopted):
        return
    orders = [[indices[term_id] for term_id in order] for order in get_dataset_term_orders(session).values()]
    sorter: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(indices.values(), ()))
    for order in [adopted, *(order for order in orders if order == sorted(order))]:
        for earlier, later in pairwise(dict.fromkeys(order)):
            sorter.add(later, earlier)
    try:
        sorter.prepare()
    except CycleError:  # The list of terms shows the conflict, and the office decides.
        return
    ready: list[int] = []
    ordered = []
    while sorter.is_active():
        for index in sorter.get_ready():
            heapq.heappush(ready, index)
        index = heapq.heappop(ready)
        ordered.append(terms[index])
        sorter.done(index)
    set_term_positions(ordered)
    session.flush()
