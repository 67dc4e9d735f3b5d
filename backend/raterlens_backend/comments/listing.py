"""Search and list comments, in an order that is random, stable and unrelated to their sheets."""

from collections import defaultdict
from collections.abc import Collection
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints
from sqlalchemy import ColumnElement, Select, select
from sqlalchemy.orm import Session

from raterlens.language import _
from raterlens_backend.comments.visibility import ReviewCounts, count_matching_comments, select_reviewable_group_ids
from raterlens_backend.errors import NotFoundError
from raterlens_backend.pagination import Listing, ListPaging
from raterlens_backend.storage.comment_tables import CommentGroup, CommentSubject, CommentText, ReviewState
from raterlens_backend.storage.record_tables import Offering, Person, Term
from raterlens_backend.storage.search import match_search, paginate_query, split_search
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import ID_PATTERN

OptionalId = Annotated[str, StringConstraints(pattern=ID_PATTERN)] | None


class CommentScope(BaseModel):
    search: str = Field("", description="Only comments whose text contains each of these words")
    teacher: str = Field("", description="Only comments about a person with these words in the name")
    course: str = Field("", description="Only offerings with these words in the code or title")
    term_id: OptionalId = None
    dataset_id: OptionalId = None
    offering_id: OptionalId = None
    person_id: OptionalId = None


class CommentQuery(CommentScope, ListPaging):
    state: ReviewState | None = None
    is_flagged: bool | None = None
    is_edited: bool | None = None
    reaches_minimum: bool | None = None
    after: OptionalId = Field(None, description="Only comments after this id, for paging while reviewing")


class CommentSubjectView(BaseModel):
    id: str
    name: str


class CommentView(BaseModel):
    id: str = Field(description="Random. Comments are sorted by it.")
    text: str = Field(description="The original: plain text, with line breaks.")
    edited_text: str | None = Field(description="What readers get instead of `text`.")
    state: ReviewState
    is_flagged: bool = Field(description="Whether `text` has a flag word.")
    reaches_minimum: bool = Field(description="If false, it needs no review and no reader gets it.")
    change_id: str | None = Field(description="The latest decision.")
    question: str = Field(description="The question's name in its data set.")
    about: list[CommentSubjectView]
    dataset_id: str
    offering_id: str
    course: str | None
    title: str | None
    term_id: str | None
    term: str | None


def list_comments(store: Store, query: CommentQuery) -> Listing[CommentView]:
    """Return one page of the comments that match all filters of `query`."""
    with store.transaction() as session:
        page = paginate_query(session, _select_comment_ids(query), query)
        rows = _read_comments(session, [row.id for row in page.rows])
    return Listing(total=page.total, page=page.page, pages=page.pages, rows=rows)


def list_first_comments(store: Store, query: CommentQuery) -> list[CommentView]:
    """Return the first `query.size` matching comments, without the cost of counting all of them."""
    with store.transaction() as session:
        return _read_comments(session, session.scalars(_select_comment_ids(query).limit(query.size)).all())


def _select_comment_ids(query: CommentQuery) -> Select[str]:
    equalities = (
        (CommentText.state, query.state),
        (CommentText.is_flagged, query.is_flagged),
        (CommentText.edited_text.is_not(None), query.is_edited),
    )
    conditions = build_scope_conditions(query, query.reaches_minimum)
    conditions += [column == value for column, value in equalities if value is not None]
    if query.after:
        conditions.append(CommentText.id > query.after)
    return select(CommentText.id).where(*conditions).order_by(CommentText.id)


def get_comment(store: Store, comment_id: str) -> CommentView:
    with store.transaction() as session:
        for comment in _read_comments(session, [comment_id]):
            return comment
    raise NotFoundError(_("There is no such comment. Its file may have been replaced."))


def count_comments(store: Store, scope: CommentScope) -> ReviewCounts:
    """Count the comments in `scope` that reach the minimum, by review state."""
    with store.transaction() as session:
        return count_matching_comments(session, build_scope_conditions(scope, reaches_minimum=True))


def build_scope_conditions(query: CommentScope, reaches_minimum: bool | None) -> list[ColumnElement[bool]]:
    """Return the conditions on `CommentText`. With None for `reaches_minimum`, the minimum is ignored."""
    equalities = (
        (Offering.term_id, query.term_id),
        (CommentGroup.dataset_id, query.dataset_id),
        (CommentGroup.offering_id, query.offering_id),
    )
    group_conditions: list[ColumnElement[bool]] = [column == value for column, value in equalities if value]
    subjects = select(CommentSubject.group_id).correlate(None)
    if query.person_id:
        group_conditions.append(CommentGroup.id.in_(subjects.filter_by(person_id=query.person_id)))
    if query.teacher:
        person_ids = select(Person.id).where(match_search(query.teacher, Person.name, Person.label))
        group_conditions.append(CommentGroup.id.in_(subjects.where(CommentSubject.person_id.in_(person_ids))))
    if query.course:
        group_conditions.append(match_search(query.course, Offering.course, Offering.title))
    conditions = [
        CommentText.search_text.contains(word.casefold(), autoescape=True) for word in split_search(query.search)
    ]
    if reaches_minimum is not None:
        is_reviewable = CommentText.group_id.in_(select_reviewable_group_ids().where(*group_conditions))
        conditions.append(is_reviewable if reaches_minimum else ~is_reviewable)
    if group_conditions and not reaches_minimum:
        conditions.append(CommentText.group_id.in_(select(CommentGroup.id).join(Offering).where(*group_conditions)))
    return conditions


def _read_comments(session: Session, ids: Collection[str]) -> list[CommentView]:
    query = (
        select(CommentText.id, CommentText.text, CommentText.group_id)
        .add_columns(CommentText.edited_text, CommentText.state, CommentText.is_flagged, CommentText.change_id)
        .add_columns(CommentGroup.question, CommentGroup.dataset_id, CommentGroup.offering_id)
        .add_columns(Offering.course, Offering.title, Offering.term_id, Term.name.label("term"))
        .join_from(CommentText, CommentGroup)
        .join(Offering, Offering.id == CommentGroup.offering_id)
        .outerjoin(Term, Term.id == Offering.term_id)
    )
    rows = session.execute(query.where(CommentText.id.in_(ids)).order_by(CommentText.id)).all()
    people = select(CommentSubject.group_id, Person.id, Person.name).join(Person).order_by(Person.name, Person.id)
    subjects = defaultdict(list)
    in_groups = CommentSubject.group_id.in_({row.group_id for row in rows})
    reviewable_ids = set(session.scalars(select_reviewable_group_ids().where(in_groups)))
    for group_id, person_id, name in session.execute(people.where(in_groups)):
        subjects[group_id].append(CommentSubjectView(id=person_id, name=name))
    return [
        CommentView(**row._asdict(), about=subjects[row.group_id], reaches_minimum=row.group_id in reviewable_ids)
        for row in rows
    ]
