"""Link the comments of a term to its release, and read those of a course report."""

from collections.abc import Collection, Sequence

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from raterlens.publication import OfferingOutline
from raterlens_backend.comments.visibility import select_readable_comments, select_releasable_groups
from raterlens_backend.publications.corrections import CourseKey
from raterlens_backend.publications.notices import get_teacher_ids
from raterlens_backend.storage.bulk import insert_rows
from raterlens_backend.storage.comment_tables import CommentGroup, CommentSubject
from raterlens_backend.storage.questionnaire_tables import QuestionRow
from raterlens_backend.storage.record_tables import Offering
from raterlens_backend.storage.release_tables import Release, ReleasedCommentGroup, ReleaseTarget, TermRelease


class ReleasedComment(BaseModel):
    question: str = Field(description="Its wording")
    text: str = Field(description="Plain text, with line breaks")
    is_edited: bool = Field(description="Whether the office has redacted it")


def link_comments(session: Session, release: Release, term_id: str | None, outlines: Sequence[OfferingOutline]) -> None:
    """Link the comment groups of the offerings that have results in `release`.

    A later import's comments are thus not shown. If an offering's earlier figures stand, it gets only the groups that
    an earlier release showed, because the others may be those of a few added sheets.
    """
    person_ids = get_teacher_ids(session, release.id)
    shown = {(person_ids[each.target], each.course): each for each in outlines if not each.withheld}
    query = select_releasable_groups(release.minimum_raters).add_columns(Offering.course)
    query = query.where(CommentGroup.dataset_id == release.dataset_id, Offering.term_id.is_not_distinct_from(term_id))
    group_ids, retained_ids = set[str](), set[str]()
    for row in session.execute(query):
        if outline := shown.get((row.person_id, row.course)):
            (retained_ids if outline.stands_since else group_ids).add(row.group_id)
    earlier = select(ReleasedCommentGroup.group_id).join(
        TermRelease, TermRelease.release_id == ReleasedCommentGroup.release_id
    )
    earlier_ids = set(session.scalars(earlier.where(TermRelease.term_id.is_not_distinct_from(term_id))))
    linked_ids = (group_ids - retained_ids) | (retained_ids & earlier_ids)
    insert_rows(session, ReleasedCommentGroup, [{"release_id": release.id, "group_id": key} for key in linked_ids])


def read_comments(
    session: Session, release_id: str, keys: Collection[CourseKey]
) -> dict[CourseKey, list[ReleasedComment]]:
    """Return the readable comments of the course reports `keys`, in a random but stable order.

    A report that a split has left without a person has none.
    """
    is_same_question = (QuestionRow.dataset_id == CommentGroup.dataset_id) & (QuestionRow.name == CommentGroup.question)
    # With a join instead, SQLite scans all groups of the release to find those of one teacher.
    is_released = select(ReleasedCommentGroup.group_id).filter_by(release_id=release_id, group_id=CommentGroup.id)
    query = (
        select_readable_comments(session)
        .add_columns(ReleaseTarget.label, CommentGroup.course, QuestionRow.text.label("wording"))
        .join(CommentSubject, CommentSubject.group_id == CommentGroup.id)
        .join(ReleaseTarget, ReleaseTarget.person_id == CommentSubject.person_id)
        .outerjoin(QuestionRow, is_same_question)
        .where(is_released.exists(), ReleaseTarget.release_id == release_id)
        .where(ReleaseTarget.label.in_({label for label, _course in keys}))
    )
    comments: dict[CourseKey, list[ReleasedComment]] = {key: [] for key in keys}
    for row in session.execute(query):
        if (key := (row.label, row.course or "")) in keys:
            comments[key].append(
                ReleasedComment(question=row.wording or row.question, text=row.text, is_edited=row.is_edited)
            )
    return comments
