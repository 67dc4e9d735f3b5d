"""The pages that review comments. static/comment_review.js sends single decisions to the API instead."""

from functools import partial
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, urlencode

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import BaseModel, ValidationError

from raterlens_backend.comments import listing, review, settings
from raterlens_backend.comments.flagging import compile_flag_pattern, split_flagged_text
from raterlens_backend.comments.listing import CommentQuery, CommentScope, CommentView, OptionalId
from raterlens_backend.comments.review import BulkApproval, CommentDecision, ReviewResult
from raterlens_backend.comments.settings import CommentSettings
from raterlens_backend.storage.store import Store
from raterlens_backend.terms.answers import load_question_texts
from raterlens_backend.terms.filters import list_term_choices
from raterlens_backend.web.dependencies import FormQuery, Id, Storage
from raterlens_backend.web.forms.account_forms import FormText, render_form_error
from raterlens_backend.web.rendering import build_redirect, render_page

router = APIRouter(prefix="/comments")

PAGE_SIZE = 50
VIEW_FILTERS: dict[str, dict[str, object]] = {
    "unreviewed": {"state": "unreviewed", "reaches_minimum": True},
    "flagged": {"state": "unreviewed", "reaches_minimum": True, "is_flagged": True},
    "approved": {"state": "approved"},
    "hidden": {"state": "hidden"},
    "edited": {"is_edited": True},
    "all": {},
}


class ReviewPageQuery(FormQuery, CommentScope):
    view: Literal["unreviewed", "flagged", "approved", "hidden", "edited", "all"] = "unreviewed"
    after: OptionalId = None
    change_id: OptionalId = None  # of the decision that led to this page
    changed_count: int | None = None


class DecisionForm(BaseModel):
    decision: Literal["approve", "hide", "save", "restore"]
    text: str = ""
    expected_change_id: str = ""
    page_query: str = ""

    def build_decision(self) -> CommentDecision:
        fields: dict[str, dict[str, str | None]] = {
            "approve": {"state": "approved"},
            "hide": {"state": "hidden"},
            "save": {"state": "approved", "edited_text": self.text or " "},  # a blank text has a message of its own
            "restore": {"edited_text": None},
        }
        expected = {"expected_change_id": self.expected_change_id or None}
        return CommentDecision.model_validate(fields[self.decision] | expected)


@router.get("/review")
def show_review(request: Request, store: Storage, query: Annotated[ReviewPageQuery, Query()]) -> Response:
    scope = query.model_dump(include=set(CommentScope.model_fields), exclude_defaults=True)
    filters = scope | VIEW_FILTERS[query.view] | {"after": query.after, "size": PAGE_SIZE + 1}
    comments = listing.list_first_comments(store, CommentQuery.model_validate(filters))
    return render_page(
        request,
        "comments/review.html",
        query=query,
        scope=scope,
        page_query=urlencode(scope | {"view": query.view}),
        comments=comments[:PAGE_SIZE],
        has_more=len(comments) > PAGE_SIZE,
        counts=listing.count_comments(store, query),
        terms=list_term_choices(store),
        **_build_row_context(store, comments),
    )


@router.get("/{comment_id}/review")
def show_review_row(request: Request, store: Storage, comment_id: Id) -> Response:
    """Render one row of the list, with which the script replaces a changed row."""
    comment = listing.get_comment(store, comment_id)
    context = _build_row_context(store, [comment])
    return render_page(request, "comments/row.html", comment=comment, page_query="", **context)


@router.post("/{comment_id}/review")
def review_comment(store: Storage, comment_id: Id, form: Annotated[DecisionForm, Form()]) -> Response:
    return _redirect_to_review(form.page_query, review.review_comment(store, comment_id, form.build_decision()))


@router.post("/approve")
def approve_comments(store: Storage, scope: Annotated[CommentScope, Query()], page_query: FormText = "") -> Response:
    return _redirect_to_review(page_query, review.approve_comments(store, BulkApproval(**dict(scope))))


@router.post("/changes/{change_id}/undo")
def undo_change(store: Storage, change_id: Id, page_query: FormText = "") -> Response:
    review.undo_change(store, change_id)
    return _redirect_to_review(page_query)


@router.get("/settings")
def show_settings(request: Request, store: Storage, page_query: str = "") -> Response:
    return render_page(
        request, "comments/settings.html", form=settings.load_comment_settings(store), page_query=page_query
    )


@router.post("/settings")
def change_settings(
    request: Request,
    store: Storage,
    deans_may_read: Annotated[bool, Form()],
    requires_review: Annotated[bool, Form()] = False,
    flag_words: FormText = "",
    page_query: FormText = "",
) -> Response:
    words = flag_words.replace(",", "\n").replace(";", "\n").splitlines()
    form = {"requires_review": requires_review, "deans_may_read": deans_may_read, "flag_words": words}
    try:
        settings.change_comment_settings(store, CommentSettings.model_validate(form))
    except ValidationError as error:
        return render_form_error(request, error, "comments/settings.html", form=form, page_query=page_query)
    return _redirect_to_review(page_query)


def _build_row_context(store: Store, comments: list[CommentView]) -> dict[str, Any]:
    comment_settings = settings.load_comment_settings(store)
    return {
        "settings": comment_settings,
        "split_flagged": partial(split_flagged_text, compile_flag_pattern(comment_settings.flag_words)),
        "question_texts": load_question_texts(store, [comment.dataset_id for comment in comments]),
    }


def _redirect_to_review(page_query: str, result: ReviewResult | None = None) -> Response:
    change = {"change_id": result.change_id or "", "changed_count": result.count} if result else {}
    return build_redirect("/comments/review?" + urlencode(dict(parse_qsl(page_query)) | change))
