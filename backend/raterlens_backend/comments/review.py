"""Approve, hide, edit and redact comments, and undo those decisions."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import ColumnElement, delete, insert, literal, select, update
from sqlalchemy.orm import Session

from raterlens.errors import InputError
from raterlens.language import _
from raterlens_backend.comments.flagging import compile_flag_pattern
from raterlens_backend.comments.listing import CommentScope, OptionalId, build_scope_conditions
from raterlens_backend.comments.settings import read_comment_settings
from raterlens_backend.comments.stale_exports import delete_stale_exports
from raterlens_backend.errors import ConflictError, NotFoundError
from raterlens_backend.storage.comment_tables import CommentChange, CommentText, ReviewState
from raterlens_backend.storage.name_records import lock_directory
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import UtcTime, generate_id, get_utc_now

REDACTION_MARK = "[…]"
MAX_TEXT_LENGTH = 100_000
UNDO_PERIOD = timedelta(days=7)
REVIEW_COLUMNS = ("state", "edited_text", "change_id")

Text = Annotated[str, Field(min_length=1, max_length=MAX_TEXT_LENGTH)]


class CommentDecision(BaseModel):
    """Fields that are left out stay as they are."""

    model_config = ConfigDict(extra="forbid")

    state: ReviewState | None = None
    edited_text: Text | None = Field(None, description="What readers get. An explicit null restores the original")
    redact: list[Text] = Field([], max_length=100, description=f"Passages to replace by {REDACTION_MARK} everywhere")
    redact_flagged: bool = Field(False, description="Whether to redact the flag words")
    expected_change_id: OptionalId = Field(None, description="If given, 409 unless it is the comment's `change_id`")


class BulkApproval(CommentScope):
    model_config = ConfigDict(extra="forbid")  # a misspelt filter would approve everything

    include_flagged: bool = False


class ReviewResult(BaseModel):
    change_id: str | None = Field(description="Undoes the decision. None if no comment was affected")
    count: int


def review_comment(store: Store, comment_id: str, decision: CommentDecision) -> ReviewResult:
    with store.transaction() as session:
        lock_directory(session)  # excludes other decisions, and imports that replace the comment
        if (comment := session.get(CommentText, comment_id)) is None:
            raise NotFoundError(_("There is no such comment. Its file may have been replaced."))
        if "expected_change_id" in decision.model_fields_set and decision.expected_change_id != comment.change_id:
            raise ConflictError(_("This comment has been reviewed meanwhile. Look at it again."))
        values = {"state": decision.state or comment.state, "edited_text": _edit_text(session, comment, decision)}
        return _apply_change(session, [CommentText.id == comment_id], values)


def approve_comments(store: Store, approval: BulkApproval) -> ReviewResult:
    """Approve the unreviewed comments that match `approval` and reach the minimum. Hidden ones stay hidden."""
    conditions = [*build_scope_conditions(approval, reaches_minimum=True), CommentText.state == "unreviewed"]
    if not approval.include_flagged:
        conditions.append(~CommentText.is_flagged)
    with store.transaction() as session:
        lock_directory(session)
        return _apply_change(session, conditions, {"state": "approved"})


def undo_change(store: Store, change_id: str) -> int:
    """Revert the comments whose latest decision is `change_id`, and return their number."""
    previous_values = {name: getattr(CommentChange, name) for name in REVIEW_COLUMNS}
    is_latest = (CommentChange.comment_id == CommentText.id) & (CommentChange.id == CommentText.change_id)
    statement = update(CommentText).where(is_latest, CommentChange.id == change_id).values(previous_values)
    with store.transaction() as session:
        lock_directory(session)
        delete_stale_exports(session, CommentText.change_id == change_id)
        if count := session.connection().execute(statement).rowcount:
            return count
        if session.scalar(select(CommentChange.id).filter_by(id=change_id).limit(1)):
            raise ConflictError(_("This decision has been undone or changed already."))
        raise NotFoundError(_("This decision can no longer be undone."))


def delete_expired_changes(store: Store) -> None:
    with store.transaction() as session:
        session.execute(delete(CommentChange).where(CommentChange.created_at < get_utc_now() - UNDO_PERIOD))


def _edit_text(session: Session, comment: CommentText, decision: CommentDecision) -> str | None:
    """Return the comment's new `edited_text`, which is None if readers get the original."""
    edited_text = decision.edited_text if "edited_text" in decision.model_fields_set else comment.edited_text
    text = _normalize_comment(edited_text or comment.text)
    if passages := sorted(map(_normalize_comment, decision.redact), key=len, reverse=True):
        if not all(passage and passage in text for passage in passages):
            raise InputError(_("The passage to redact does not occur in the comment."))
        text = re.sub("|".join(map(re.escape, passages)), REDACTION_MARK, text)
    if decision.redact_flagged:
        text = compile_flag_pattern(read_comment_settings(session).flag_words).sub(REDACTION_MARK, text)
    if edited_text and not text:
        raise InputError(_("The edited comment is empty. Hide it instead."))
    return None if text == _normalize_comment(comment.text) else text


def _normalize_comment(text: str) -> str:
    """Return `text` without outer whitespace, the CR that forms add, and NUL, which PostgreSQL cannot store."""
    return re.sub("\r\n?", "\n", text).replace("\0", "").strip()


def _apply_change(
    session: Session, conditions: list[ColumnElement[bool]], values: dict[str, str | None]
) -> ReviewResult:
    """Record the current values of the comments that satisfy `conditions`, and then set `values`."""
    change_id = generate_id()
    current = select(literal(change_id), literal(get_utc_now(), UtcTime), CommentText.id)
    current = current.add_columns(*(getattr(CommentText, name) for name in REVIEW_COLUMNS)).where(*conditions)
    session.execute(insert(CommentChange).from_select(["id", "created_at", "comment_id", *REVIEW_COLUMNS], current))
    is_changed = CommentText.id.in_(select(CommentChange.comment_id).filter_by(id=change_id))
    statement = update(CommentText).where(is_changed).values(values | {"change_id": change_id})
    count = session.connection().execute(statement).rowcount
    delete_stale_exports(session, is_changed)
    return ReviewResult(change_id=change_id if count else None, count=count)
