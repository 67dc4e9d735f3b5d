"""Tables of comments. comments/storage.py synchronizes them with the ratings.

No column identifies an answer sheet, a rater, a row of the file or the time of insertion.
"""

from datetime import datetime
from typing import Literal

from sqlalchemy import JSON, ForeignKey, Index, false
from sqlalchemy.orm import Mapped, mapped_column

from raterlens_backend.storage.tables import Base, Entity

ReviewState = Literal["unreviewed", "approved", "hidden"]


class CommentGroup(Base):
    """The comments of one import that share their offering, question and subjects."""

    __tablename__ = "comment_groups"

    id: Mapped[str] = mapped_column(primary_key=True)
    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"), index=True)
    import_id: Mapped[str] = mapped_column(ForeignKey("imports.id", ondelete="CASCADE"), index=True)
    # None only within a revision, until update_comments finds the new offering by `term_id`, `course` and subjects.
    offering_id: Mapped[str | None] = mapped_column(ForeignKey("offerings.id", ondelete="SET NULL"), index=True)
    term_id: Mapped[str | None]
    course: Mapped[str | None]
    question: Mapped[str]


class CommentSubject(Base):
    """A person whom the comments of a group are about."""

    __tablename__ = "comment_subjects"

    group_id: Mapped[str] = mapped_column(ForeignKey("comment_groups.id", ondelete="CASCADE"), primary_key=True)
    person_id: Mapped[str] = mapped_column(ForeignKey("people.id"), primary_key=True, index=True)
    rating_count: Mapped[int]  # of the person's ImportPart at the last revision; a decrease means replaced sheets


class CommentText(Base):
    """One comment. Its id is random, and is also the sort key of every list."""

    __tablename__ = "comments"
    # It covers the counts and lists of the review, which then read no text.
    __table_args__ = (Index("ix_comments_review", "group_id", "state", "is_flagged", "id"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    group_id: Mapped[str] = mapped_column(ForeignKey("comment_groups.id", ondelete="CASCADE"), index=True)
    text: Mapped[str]
    search_text: Mapped[str]  # case-folded in Python, because SQLite's lower() converts only ASCII
    state: Mapped[ReviewState] = mapped_column(server_default="unreviewed")
    edited_text: Mapped[str | None]  # what readers get instead of `text`; None if it is not edited
    is_flagged: Mapped[bool] = mapped_column(server_default=false())  # whether `text` has one of the flag words
    change_id: Mapped[str | None]  # the latest `CommentChange`, which is the only one that can be undone


class CommentChange(Base):
    """The values that a comment had before a review decision. All rows of a bulk decision have the same `id`."""

    __tablename__ = "comment_changes"

    id: Mapped[str] = mapped_column(primary_key=True)
    comment_id: Mapped[str] = mapped_column(ForeignKey("comments.id", ondelete="CASCADE"), primary_key=True, index=True)
    created_at: Mapped[datetime]
    state: Mapped[ReviewState]
    edited_text: Mapped[str | None]
    change_id: Mapped[str | None]


class HeldComment(Base):
    """The keyed digests of a hidden or edited comment whose file was removed, for one of its subjects."""

    __tablename__ = "held_comments"

    id: Mapped[str] = mapped_column(primary_key=True)
    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"), index=True)
    # For erasure. It does not keep the person in the directory.
    person_id: Mapped[str | None] = mapped_column(ForeignKey("people.id", ondelete="SET NULL"), index=True)
    text_digest: Mapped[str]
    context_digest: Mapped[str]  # of the text, term, course and question
    imported_at: Mapped[datetime]  # of the removed file; the retention period of comments counts from it


class CommentSettingsRow(Entity):
    """The institution's settings for comments. The table has at most one row."""

    __tablename__ = "comment_settings"

    requires_review: Mapped[bool]
    deans_may_read: Mapped[bool]
    flag_words: Mapped[list[str]] = mapped_column(JSON)
