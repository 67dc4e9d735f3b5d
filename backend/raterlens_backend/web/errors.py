"""Convert exceptions to error responses: JSON for API requests, and an HTML page otherwise."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

import pydantic
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from raterlens.data import ImportFailed, ImportProblem
from raterlens.errors import InputError
from raterlens.language import _, speaking
from raterlens.validation_messages import describe_validation_error
from raterlens_backend.accounts.throttle import WINDOW_MINUTES
from raterlens_backend.errors import (
    ConflictError,
    DiskFullError,
    ForbiddenError,
    NotFoundError,
    NotSignedInError,
    ThrottledError,
    TooLargeError,
    is_database_unavailable,
    is_disk_full,
)
from raterlens_backend.web.dependencies import API, AUTH
from raterlens_backend.web.formatting import get_field_labels
from raterlens_backend.web.languages import select_language
from raterlens_backend.web.rendering import render_page

ERROR_STATUSES: dict[type[Exception], int] = {
    NotSignedInError: 401,
    ForbiddenError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    TooLargeError: 413,
    InputError: 422,
    ThrottledError: 429,
}
ERROR_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": str(60 * WINDOW_MINUTES)}}
VALIDATION_ERRORS = (RequestValidationError, pydantic.ValidationError)


class ErrorDetail(BaseModel):
    status: int
    message: str
    problems: list[ImportProblem] = []  # of a file that could not be read


class ErrorReply(BaseModel):
    error: ErrorDetail


def add_error_handlers(app: FastAPI) -> None:
    for exception_type in (*ERROR_STATUSES, *VALIDATION_ERRORS, HTTPException, Exception):
        app.add_exception_handler(exception_type, build_error_response)


def build_error_response(request: Request, exception: Exception) -> Response:
    # Handlers of unexpected exceptions run outside all middleware, so the language is selected again.
    with speaking(select_language(request)):
        return _render_error(request, exception)


def _render_error(request: Request, exception: Exception) -> Response:
    # Browsers navigate directly to sign-in pages and downloads under the API's path.
    is_page = not request.scope["path"].startswith(f"{API}/") or "text/html" in request.headers.get("accept", "")
    error = convert_exception(exception, is_page)
    headers = getattr(exception, "headers", None) or ERROR_HEADERS.get(error.status, {})
    if not is_page:
        return JSONResponse(ErrorReply(error=error).model_dump(mode="json"), error.status, headers)
    if error.status == HTTPStatus.UNAUTHORIZED:
        is_signing_in = request.scope["path"].startswith(f"{AUTH}/")
        response = render_page(request, "accounts/sign_in.html", error_message=error.message if is_signing_in else None)
    else:
        response = render_page(request, "error.html", error=error, phrase=HTTPStatus(error.status).phrase)
    response.status_code = error.status
    response.headers.update(headers)
    return response


def convert_exception(exception: Exception, is_page: bool) -> ErrorDetail:
    """Map `exception` to a status and a message. Invalid fields are named by their label if `is_page` is set."""
    if isinstance(exception, HTTPException):
        # FastAPI reports any failure to spool an upload as a malformed body.
        if isinstance(exception.__cause__, OSError) and is_disk_full(exception.__cause__):
            return convert_exception(DiskFullError(), is_page)
        return ErrorDetail(status=exception.status_code, message=exception.detail)
    if isinstance(exception, VALIDATION_ERRORS):
        labels = get_field_labels() if is_page else {}
        return ErrorDetail(status=422, message=_describe_invalid_fields(exception.errors(), labels))
    for exception_type, status in ERROR_STATUSES.items():
        if isinstance(exception, exception_type):
            problems = list(exception.problems) if isinstance(exception, ImportFailed) else []
            return ErrorDetail(status=status, message=str(exception), problems=problems)
    if is_database_unavailable(exception):
        return ErrorDetail(status=503, message=_("The database is not available just now. Try again in a minute."))
    return ErrorDetail(status=500, message=_("Something went wrong in Raterlens. The server's log has the details."))


def _describe_invalid_fields(errors: Sequence[Mapping[str, Any]], labels: Mapping[str, str]) -> str:
    sentences = []
    for error in errors:
        path = [str(part) for part in error["loc"] if part not in ("body", "query", "path")]
        field = next((labels[part] for part in path if part in labels), ".".join(path))
        sentences.append(f"{field}: {describe_validation_error(error)}" if field else describe_validation_error(error))
    return " ".join(dict.fromkeys(sentences))
