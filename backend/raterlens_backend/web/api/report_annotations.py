"""API routes for a teacher's reply to a course report, and for the entries of a follow-up list."""

from typing import Annotated

from fastapi import APIRouter, Query

from raterlens_backend.publications import follow_ups, replies
from raterlens_backend.publications.follow_ups import FollowUpRequest, FollowUpView
from raterlens_backend.publications.replies import ReplyRequest
from raterlens_backend.publications.report_annotations import ReplyView
from raterlens_backend.web.api.term_reports import CourseQuery, ReleasedTerm
from raterlens_backend.web.dependencies import CurrentCaller, Queue, Storage

router = APIRouter(prefix="/term-reports/{release_id}")

SelectedCourse = Annotated[CourseQuery, Query()]


@router.put("/reply")
def save_reply(queue: Queue, released: ReleasedTerm, query: SelectedCourse, body: ReplyRequest) -> ReplyView:
    """Write or replace your reply to your own course report. Every reader of the report gets it."""
    return replies.save_reply(queue, released, query.target, query.course, body.text)


@router.delete("/reply", status_code=204)
def delete_reply(queue: Queue, released: ReleasedTerm, query: SelectedCourse) -> None:
    """Delete your reply to your own course report."""
    replies.delete_reply(queue, released, query.target, query.course)


@router.get("/follow-up")
def get_follow_up(store: Storage, released: ReleasedTerm, query: SelectedCourse) -> FollowUpView:
    """Return the status and note of an offering on the follow-up list. For its deans and the office."""
    return follow_ups.read_follow_up(store, released, query.target, query.course)[1]


@router.put("/follow-up")
def save_follow_up(
    store: Storage, caller: CurrentCaller, released: ReleasedTerm, query: SelectedCourse, body: FollowUpRequest
) -> FollowUpView:
    """Save the status and note of a follow-up entry. With `expected_revision`, a concurrent change gives 409."""
    return follow_ups.save_follow_up(store, released, query.target, query.course, caller.account.id, body)
