"""Decide which comments readers get. Reports query them at each opening, so that a later decision applies at once."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, Select, false, func, select
from sqlalchemy.orm import Session

from raterlens.data import DEFAULT_MIN_RATERS
from raterlens_backend.comments.settings import read_comment_settings
from raterlens_backend.storage.comment_tables import CommentGroup, CommentSubject, CommentText
from raterlens_backend.storage.record_tables import ImportPart, Offering
from raterlens_backend.storage.tables import Dataset


@dataclass(frozen=True)
class ReviewCounts:
    """The numbers of comments on the blocks that reach the minimum."""

    unreviewed: int
    flagged: int  # of the unreviewed ones
    approved: int
    hidden: int
    pending: int  # those that no reader gets until they are reviewed
    requires_review: bool


def select_readable_comments(session: Session, *, for_dean: bool = False) -> Select[str, str, str, bool]:
    """Return the query of `group_id`, `question`, `text` and `is_edited` of the comments that readers may get.

    `text` is the edited text if there is one. The order is random but stable. The query joins `CommentGroup`, and the
    caller must restrict it to the groups that `select_releasable_groups` gives for the reader. With `for_dean` it is
    empty unless the settings let deans read comments.
    """
    settings = read_comment_settings(session)
    is_readable = CommentText.state == "approved"
    if not settings.requires_review:
        is_readable |= (CommentText.state == "unreviewed") & ~CommentText.is_flagged
    text = func.coalesce(CommentText.edited_text, CommentText.text).label("text")
    is_edited = CommentText.edited_text.is_not(None).label("is_edited")
    query = select(CommentText.group_id, CommentGroup.question, text, is_edited).join_from(CommentText, CommentGroup)
    return query.where(false() if for_dean and not settings.deans_may_read else is_readable).order_by(CommentText.id)


def select_releasable_groups(minimum: int | ColumnElement[int]) -> Select[str, str | None, str]:
    """Return the query of `group_id`, `offering_id` and `person_id` for each subject with `minimum` ratings or more.

    Ratings are counted per offering and teacher, over all imports. Named observers have no minimum. The query joins
    `CommentGroup`, `Offering` and `Dataset`, by whose columns the caller can restrict it.
    """
    rating_count = select(func.sum(ImportPart.rating_count)).where(
        ImportPart.offering_id == CommentGroup.offering_id, ImportPart.person_id == CommentSubject.person_id
    )
    return (
        select(CommentSubject.group_id, CommentGroup.offering_id, CommentSubject.person_id)
        .join_from(CommentSubject, CommentGroup)
        .join(Offering, Offering.id == CommentGroup.offering_id)
        .join(Dataset, Dataset.id == CommentGroup.dataset_id)
        .where(Dataset.named_raters | (rating_count.scalar_subquery() >= minimum))
    )


def select_reviewable_group_ids() -> Select[str]:
    """Return the query of the ids of the groups with a subject who reaches the current minimum of their data set."""
    minimum = func.coalesce(Dataset.evaluation_settings["minimum_raters"].as_integer(), DEFAULT_MIN_RATERS)
    return select_releasable_groups(minimum).with_only_columns(CommentSubject.group_id)


def count_review_states(session: Session, dataset_id: str | None, term_id: str | None) -> ReviewCounts:
    """Count the comments of a data set and term by review state. None stands for all data sets or all terms."""
    equalities = ((CommentGroup.dataset_id, dataset_id), (Offering.term_id, term_id))
    group_ids = select_reviewable_group_ids().where(*(column == value for column, value in equalities if value))
    return count_matching_comments(session, [CommentText.group_id.in_(group_ids)])


def count_matching_comments(session: Session, conditions: list[ColumnElement[bool]]) -> ReviewCounts:
    is_unreviewed = CommentText.state == "unreviewed"
    states = (
        is_unreviewed,
        is_unreviewed & CommentText.is_flagged,
        CommentText.state == "approved",
        CommentText.state == "hidden",
    )
    query = select(*(func.count().filter(each) for each in states)).where(*conditions)
    unreviewed, flagged, approved, hidden = list(session.execute(query).one())
    requires_review = read_comment_settings(session).requires_review
    pending = unreviewed if requires_review else flagged
    return ReviewCounts(unreviewed, flagged, approved, hidden, pending, requires_review)
