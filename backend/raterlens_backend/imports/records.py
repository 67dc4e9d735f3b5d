"""Query the offerings of each import, and apply the stored names of targets, terms and departments to a new one."""

from pydantic import BaseModel, ConfigDict
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from raterlens.batches import IdentityDecisions
from raterlens.data import Mapping, Ratings, build_sorted_facet
from raterlens_backend.pagination import Listing, ListPaging
from raterlens_backend.storage.record_tables import DatasetTerm, Department, ImportPart, Offering, Target, Term
from raterlens_backend.storage.search import paginate_query
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Dataset, Import
from raterlens_backend.storage.term_records import get_term_ids, list_term_rows


class OfferingView(BaseModel):
    """The ratings that one import contains for one teacher of an offering."""

    model_config = ConfigDict(from_attributes=True)

    offering_id: str
    person_id: str
    target: str
    name: str
    course: str | None
    term: str | None
    ratings: int


def list_offerings(store: Store, import_id: str, paging: ListPaging) -> Listing[OfferingView]:
    """Return one page of the offerings of an import, in chronological order of terms."""
    query = (
        select(
            ImportPart.offering_id,
            ImportPart.person_id,
            Target.label.label("target"),
            Target.name,
            Offering.course,
            Term.name.label("term"),
            ImportPart.rating_count.label("ratings"),
        )
        .join_from(ImportPart, Offering)
        .join(Target, (Target.person_id == ImportPart.person_id) & (Target.dataset_id == Offering.dataset_id))
        .outerjoin(Term, Term.id == Offering.term_id)
        .where(ImportPart.import_id == import_id)
        .order_by(Term.position, Target.name, Target.label, Offering.course)
    )
    with store.transaction() as session:
        page = paginate_query(session, query, paging)
    return Listing[OfferingView].model_validate(page, from_attributes=True)


def list_import_terms(store: Store, import_id: str) -> list[str]:
    """Return the names of the terms for which an import has ratings, earliest first."""
    term_ids = select(Offering.term_id).join(ImportPart).where(ImportPart.import_id == import_id)
    with store.transaction() as session:
        return list(session.scalars(select(Term.name).where(Term.id.in_(term_ids)).order_by(Term.position)))


def list_term_names(session: Session, dataset_id: str | None = None) -> list[str]:
    """Return the directory's terms, earliest first, each by its label in the data set `dataset_id` or else its name.

    The terms that only simulated data have are omitted, so that no import asks whether it has one of them.
    """
    labels = _get_term_labels(session, dataset_id)
    simulated = select(DatasetTerm.term_id).join(Dataset).group_by(DatasetTerm.term_id)
    simulated_ids = set(session.scalars(simulated.having(func.count().filter(~Dataset.simulated) == 0)))
    return [labels.get(term.id, term.name) for term in list_term_rows(session) if term.id not in simulated_ids]


def load_identity_decisions(session: Session, dataset_id: str | None) -> IdentityDecisions:
    """Return the aliases, namesakes and term order of a data set's imports, and the directory's spellings of terms.

    `dataset_id` is None for a new data set. The term order is empty unless an import or an edit has stated one.
    """
    decisions = IdentityDecisions()
    targets = select(Target.label, Target.spellings, Target.departments).where(Target.dataset_id == dataset_id)
    for label, spellings, namesakes in session.execute(targets.order_by(Target.label)):
        decisions.target_aliases.update(dict.fromkeys(spellings, label))
        for spelling, departments in namesakes.items():
            decisions.target_by_department.setdefault(spelling, {}).update(dict.fromkeys(departments, label))
    _add_department_spellings(session, dataset_id, decisions.target_by_department)
    links = session.scalars(select(DatasetTerm).filter_by(dataset_id=dataset_id).order_by(DatasetTerm.position)).all()
    labels, used_labels = _get_term_labels(session, dataset_id), {link.label for link in links}
    for term in list_term_rows(session):
        label = labels.get(term.id, term.name)
        aliases = (spelling for spelling in (term.name, *term.spellings) if spelling not in {label, *used_labels})
        decisions.term_aliases.update(dict.fromkeys(aliases, label) if term.spellings else {})
    decisions.term_aliases |= {spelling: link.label for link in links for spelling in link.spellings}
    stated_orders = session.scalars(select(Import.mapping["term_order"]).filter_by(dataset_id=dataset_id))
    decisions.term_order = [link.label for link in links] if any(stated_orders) else []
    return decisions


def apply_stored_identity_fields(
    store: Store, dataset_id: str | None, mapping: Mapping, revoked: Mapping | None = None
) -> Mapping:
    """Return `mapping` with the result of `load_identity_decisions`. Values in `mapping` take precedence.

    If the mapping `revoked` is given, its aliases and namesakes are omitted, and so is the stored term order.
    """
    with store.transaction() as session:
        stored = load_identity_decisions(session, dataset_id)
    decisions = stored.model_dump(exclude={"term_order"})
    for field, by_spelling in decisions.items():
        for spelling in getattr(revoked, field, ()):
            by_spelling.pop(spelling, None)
    for spelling, label in mapping.term_aliases.items():
        if decisions["term_aliases"].get(label) == spelling:  # the reverse alias, after a rename, would form a cycle
            del decisions["term_aliases"][label]
    if stored.term_order and not (mapping.term_order or revoked):
        mapping = mapping.changed({"term_order": stored.term_order})
    return Mapping.parse(mapping.model_dump() | decisions).changed(mapping.model_dump(include=set(decisions)))


def apply_department_names(session: Session, ratings: Ratings) -> Ratings:
    """Return `ratings` with the current name of each department that they call by another of its spellings."""
    departments = session.execute(select(Department.name, Department.spellings))
    names = {spelling: name for name, spellings in departments for spelling in spellings}
    return relabel_departments(ratings, names)


def relabel_departments(ratings: Ratings, labels: dict[str, str]) -> Ratings:
    """Rename or merge the departments of `ratings`. `labels` has the new label by old label."""
    if not ratings.department or labels.keys().isdisjoint(ratings.department.labels):
        return ratings
    new_labels = [labels.get(label, label) for label in ratings.department.labels]
    return ratings.with_facets({"department": build_sorted_facet(ratings.department.codes, new_labels)})


def _add_department_spellings(session: Session, dataset_id: str | None, labels: dict[str, dict[str, str]]) -> None:
    """Extend `labels`, the target label by name and department, to all spellings of renamed or joined departments.

    Otherwise a file with a department's old name would ask for each of its teachers whether they are a namesake.
    """
    rows = session.execute(select(Department.id, Department.name, Department.spellings))
    names_by_id = {department_id: [name, *spellings] for department_id, name, spellings in rows if spellings}
    if not names_by_id:
        return
    synonyms = {name: names for names in names_by_id.values() for name in names}
    for by_department in labels.values():
        for department, label in list(by_department.items()):
            for name in synonyms.get(department, ()):
                by_department.setdefault(name, label)
    taught = select(Target.label, Offering.department_id).select_from(Offering).join(ImportPart)
    taught = taught.join(Target, (Target.person_id == ImportPart.person_id) & (Target.dataset_id == dataset_id))
    taught = taught.where(Offering.dataset_id == dataset_id, Offering.department_id.in_(names_by_id))
    for label, department_id in session.execute(taught.distinct().order_by(Target.label, Offering.department_id)):
        for name in names_by_id[department_id or ""]:
            labels.setdefault(label, {}).setdefault(name, label)


def _get_term_labels(session: Session, dataset_id: str | None) -> dict[str, str]:
    return {term_id: label for label, term_id in get_term_ids(session, dataset_id).items()} if dataset_id else {}
