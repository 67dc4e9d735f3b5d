"""The forms for a teacher's reply and for a follow-up entry. A rejected form keeps its text."""

from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import ValidationError

from raterlens.errors import InputError
from raterlens.language import _
from raterlens.number_formats import format_number
from raterlens.presentation import describe_follow_up_reasons
from raterlens_backend.errors import ConflictError
from raterlens_backend.publications import follow_ups, replies
from raterlens_backend.publications.follow_ups import MAX_NOTE_LENGTH, FollowUpRequest
from raterlens_backend.publications.replies import MAX_REPLY_LENGTH, ReplyRequest
from raterlens_backend.publications.term_reports import TermReports
from raterlens_backend.storage.store import Store
from raterlens_backend.web.api.report_annotations import SelectedCourse
from raterlens_backend.web.api.term_reports import CourseQuery
from raterlens_backend.web.dependencies import CurrentCaller, Id, Queue, Storage
from raterlens_backend.web.forms.account_forms import FormText, render_form_error
from raterlens_backend.web.pages.term_reports import CurrentTerm, build_course_url, format_course_query
from raterlens_backend.web.rendering import build_redirect, render_page

REPLY_TEMPLATE, FOLLOW_UP_TEMPLATE = "releases/reply.html", "releases/follow_up.html"

router = APIRouter(prefix="/term-reports/{release_id}")


@router.get("/reply")
def show_reply_form(request: Request, released: CurrentTerm, query: SelectedCourse) -> Response:
    return render_page(request, REPLY_TEMPLATE, **_build_reply_context(released, query))


@router.post("/reply")
def submit_reply(
    request: Request, queue: Queue, released: CurrentTerm, release_id: Id, query: SelectedCourse, text: FormText = ""
) -> Response:
    context = _build_reply_context(released, query) | {"text": text}
    try:
        if released.id != release_id:
            raise ConflictError(_("The report was corrected while you were writing. Read it again before you save."))
        replies.save_reply(queue, released, query.target, query.course, _parse_reply(text))
    except (InputError, ConflictError) as error:
        return render_form_error(request, error, REPLY_TEMPLATE, **context)
    return build_redirect(context["course_url"])


@router.post("/reply/delete")
def submit_reply_deletion(queue: Queue, released: CurrentTerm, query: SelectedCourse) -> Response:
    replies.delete_reply(queue, released, query.target, query.course)
    return build_redirect(_build_reply_context(released, query)["course_url"])


@router.get("/follow-up")
def show_follow_up_form(request: Request, store: Storage, released: CurrentTerm, query: SelectedCourse) -> Response:
    return render_page(request, FOLLOW_UP_TEMPLATE, **_build_follow_up_context(store, released, query))


@router.post("/follow-up")
def submit_follow_up(
    request: Request,
    store: Storage,
    caller: CurrentCaller,
    released: CurrentTerm,
    query: SelectedCourse,
    status: FormText = "",
    note: FormText = "",
    revision: FormText = "0",
) -> Response:
    try:
        body = FollowUpRequest.model_validate({"status": status, "note": note, "expected_revision": revision})
        follow_ups.save_follow_up(store, released, query.target, query.course, caller.account.id, body)
    except (ValidationError, ConflictError) as error:
        context = _build_follow_up_context(store, released, query) | {"status": status, "note": note}
        return render_form_error(request, error, FOLLOW_UP_TEMPLATE, **context)
    return build_redirect(f"/term-reports/{released.id}/offerings?follow_up=true#offerings")


def _parse_reply(text: str) -> str:
    try:
        return ReplyRequest(text=text).text
    except ValidationError:
        message = _("A reply must have between 1 and {count} characters.")
        raise InputError(message.format(count=format_number(MAX_REPLY_LENGTH))) from None


def _build_reply_context(released: TermReports, query: CourseQuery) -> dict[str, Any]:
    view = replies.read_own_course(released, query.target, query.course)
    return {
        "released": released,
        "course_query": format_course_query(view.report),
        "report": view.report,
        "course_url": build_course_url(released.id, view.report),
        "reply": view.reply,
        "text": view.reply.text if view.reply else "",
        "max_length": MAX_REPLY_LENGTH,
    }


def _build_follow_up_context(store: Store, released: TermReports, query: CourseQuery) -> dict[str, Any]:
    report, entry = follow_ups.read_follow_up(store, released, query.target, query.course)
    return {
        "released": released,
        "course_query": format_course_query(report),
        "report": report,
        "course_url": build_course_url(released.id, report),
        "reasons": describe_follow_up_reasons(released.about, report),
        "entry": entry,
        "status": entry.status,
        "note": entry.note,
        "status_labels": follow_ups.get_status_labels(),
        "max_length": MAX_NOTE_LENGTH,
    }
