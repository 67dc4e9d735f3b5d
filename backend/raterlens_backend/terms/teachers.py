"""List the teachers who were rated in a term."""

from sqlalchemy import func, select

from raterlens_backend.directory.names import RecordId, Reference, SearchQuery
from raterlens_backend.pagination import Listing
from raterlens_backend.storage.department_tree import select_department_tree
from raterlens_backend.storage.record_tables import Offering, OfferingTeacher, Person, Target
from raterlens_backend.storage.search import match_person, paginate_query
from raterlens_backend.storage.store import Store, find_row


class TeacherQuery(SearchQuery):
    department_id: RecordId | None = None  # of one of the teacher's offerings in the term, or its faculty


def list_rated_teachers(store: Store, dataset_id: str, term_id: str, query: TeacherQuery) -> Listing[Reference]:
    """Return one page of the teachers who have sheets in the term and match `query`, sorted by name."""
    rated = select(OfferingTeacher.person_id).join(Offering).where(OfferingTeacher.has_ratings)
    rated = rated.where(Offering.dataset_id == dataset_id, Offering.term_id == term_id)
    if query.department_id:
        rated = rated.where(Offering.department_id.in_(select_department_tree([query.department_id])))
    people = select(Person.id, Person.name).where(Person.id.in_(rated), match_person(query.search))
    with store.transaction() as session:
        page = paginate_query(session, people.order_by(func.lower(Person.name), Person.id), query)
    rows = [Reference(id=row.id, name=row.name) for row in page.rows]
    return Listing(total=page.total, page=page.page, pages=page.pages, rows=rows)


def get_teacher(store: Store, person_id: str) -> Reference:
    with store.transaction() as session:
        return Reference(id=person_id, name=find_row(session, Person, person_id).name)


def load_teacher_names(store: Store, dataset_id: str, labels: set[str]) -> dict[str, str]:
    """Return the display name of each of the data set's target `labels`."""
    query = select(Target.label, Person.name).join(Person).where(Target.dataset_id == dataset_id)
    with store.transaction() as session:
        return dict(session.execute(query.where(Target.label.in_(labels))).all())
