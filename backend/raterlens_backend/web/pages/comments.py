"""The page that searches comments."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from raterlens_backend.comments.listing import CommentQuery, list_comments
from raterlens_backend.storage.store import Store
from raterlens_backend.terms.answers import load_question_texts
from raterlens_backend.terms.filters import list_term_choices
from raterlens_backend.web.dependencies import FormQuery, Storage
from raterlens_backend.web.rendering import render_page

router = APIRouter()


class CommentPageQuery(FormQuery, CommentQuery):
    pass


def build_comment_context(store: Store, query: CommentQuery) -> dict[str, Any]:
    """Return the template variables of one page of comments."""
    page = list_comments(store, query)
    question_texts = load_question_texts(store, [comment.dataset_id for comment in page.rows])
    return {"query": query, "page": page, "question_texts": question_texts}


@router.get("/comments")
def show_comments(request: Request, store: Storage, query: Annotated[CommentPageQuery, Query()]) -> Response:
    context = build_comment_context(store, query)
    return render_page(request, "terms/comments.html", terms=list_term_choices(store), **context)
