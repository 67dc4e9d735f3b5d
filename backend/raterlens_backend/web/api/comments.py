"""API routes for comments and their review."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from raterlens_backend.comments import listing, review, settings
from raterlens_backend.comments.listing import CommentQuery, CommentScope, CommentView
from raterlens_backend.comments.review import BulkApproval, CommentDecision, ReviewResult
from raterlens_backend.comments.settings import CommentSettings
from raterlens_backend.comments.visibility import ReviewCounts
from raterlens_backend.pagination import Listing
from raterlens_backend.web.dependencies import Id, Storage

router = APIRouter(prefix="/comments")


class UndoResult(BaseModel):
    count: int


@router.get("")
def list_comments(store: Storage, query: Annotated[CommentQuery, Query()]) -> Listing[CommentView]:
    """Search the comments. Their order is random but stable, and nothing links one to its sheet."""
    return listing.list_comments(store, query)


@router.get("/counts")
def count_comments(store: Storage, scope: Annotated[CommentScope, Query()]) -> ReviewCounts:
    """Count the matching comments that reach the minimum, by the state of their review."""
    return listing.count_comments(store, scope)


@router.get("/settings")
def get_comment_settings(store: Storage) -> CommentSettings:
    """Return the settings of the comment review, which hold for all terms."""
    return settings.load_comment_settings(store)


@router.patch("/settings")
def change_comment_settings(store: Storage, changes: CommentSettings) -> CommentSettings:
    """Change the given settings. They apply at once, also to reports that are already released."""
    return settings.change_comment_settings(store, changes)


@router.post("/approve")
def approve_comments(store: Storage, approval: BulkApproval) -> ReviewResult:
    """Approve all matching comments that are unreviewed and reach the minimum."""
    return review.approve_comments(store, approval)


@router.post("/changes/{change_id}/undo")
def undo_change(store: Storage, change_id: Id) -> UndoResult:
    """Undo a decision of the last seven days, for the comments that have had no later one."""
    return UndoResult(count=review.undo_change(store, change_id))


@router.post("/{comment_id}/review")
def review_comment(store: Storage, comment_id: Id, decision: CommentDecision) -> ReviewResult:
    """Approve, hide, edit or redact a comment. The original stays readable for the office."""
    return review.review_comment(store, comment_id, decision)
