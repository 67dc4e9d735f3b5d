"""Execute a repeated POST request once, and replay the first response for each duplicate.

A request is identified by the hidden key of its form (web/form_keys.py) or by its Idempotency-Key header. The database
determines which request is first. Response bodies contain tokens, links and names, so they are cached in memory only.
"""

import hashlib
import hmac
import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Any, cast

import anyio
from fastapi import Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MultiDict
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from raterlens.errors import InputError
from raterlens.language import _
from raterlens_backend.accounts.submissions import claim_submission, complete_submission, release_submission
from raterlens_backend.errors import ConflictError
from raterlens_backend.storage.account_tables import Submission
from raterlens_backend.storage.tables import get_utc_now
from raterlens_backend.web.dependencies import API, get_store
from raterlens_backend.web.form_keys import FORM_KEY_FIELD, get_account_id
from raterlens_backend.web.rendering import build_redirect

KEY_HEADER = "Idempotency-Key"
REPLAY_HEADER = "Idempotent-Replayed"
FORM_MEDIA_TYPES = ("application/x-www-form-urlencoded", "multipart/form-data")
RESPONSE_MESSAGE_TYPES = ("http.response.start", "http.response.body")
POLL_INTERVAL_SECONDS = 0.1
EXECUTION_TIMEOUT = timedelta(minutes=5)  # how long duplicates wait for the first request
RESPONSE_LIFETIME = timedelta(hours=1)
MAX_RESPONSE_COUNT = 1000


@dataclass(frozen=True)
class CachedResponse:
    fingerprint: str
    status: int
    content_type: str
    body: bytes
    created_at: datetime


@cache  # so that erasure.clear_caches drops the responses when a data set is deleted
def _get_response_cache() -> dict[str, CachedResponse]:
    """Return the responses by submission id, oldest first."""
    return {}


def remove_expired_responses() -> None:
    responses = _get_response_cache()
    for submission_id, response in list(responses.items()):
        if len(responses) > MAX_RESPONSE_COUNT or response.created_at < get_utc_now() - RESPONSE_LIFETIME:
            responses.pop(submission_id, None)


class RepeatedRequestError(Exception):
    def __init__(self, response: Response) -> None:
        self.response = response


def replay_response(request: Request, error: Exception) -> Response:
    response = cast(RepeatedRequestError, error).response
    response.headers[REPLAY_HEADER] = "true"
    request.state.is_replay = True
    return response


async def reject_duplicate_request(request: Request) -> None:
    """Claim the request's submission, or raise RepeatedRequestError for a duplicate. Every route depends on this."""
    if request.method != "POST" or (identity := await _identify_submission(request)) is None:
        return
    submission_id, fingerprint = identity
    while submission := await run_in_threadpool(claim_submission, get_store(request), submission_id):
        if submission.is_complete:
            raise RepeatedRequestError(_get_first_response(submission, fingerprint))
        if submission.created_at < get_utc_now() - EXECUTION_TIMEOUT:
            raise ConflictError(_("This was submitted before and has not finished. Check whether it took effect."))
        await anyio.sleep(POLL_INTERVAL_SECONDS)
    request.state.submission = identity


def record_submission(app: ASGIApp) -> ASGIApp:
    """Complete or release the submission that `reject_duplicate_request` has claimed, then send the response."""

    async def handle_request(scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        request.state.submission = None
        messages: list[Message] = []

        async def buffer_message(message: Message) -> None:
            if request.state.submission and message["type"] in RESPONSE_MESSAGE_TYPES:
                messages.append(message)
            else:
                await send(message)

        try:
            await app(scope, receive, buffer_message)
        except Exception:
            if request.state.submission:
                await run_in_threadpool(release_submission, get_store(request), request.state.submission[0])
            raise
        if messages:
            await run_in_threadpool(_finalize_submission, request, *messages)
        for message in messages:
            await send(message)

    return handle_request


def _finalize_submission(request: Request, start: Message, *chunks: Message) -> None:
    store, (submission_id, fingerprint) = get_store(request), request.state.submission
    # Every successful write has an audit event. Rejected requests, dry runs and downloads may be repeated.
    if start["status"] >= 400 or all(event.action == "download" for event in request.state.audit_events):
        release_submission(store, submission_id)
        return
    headers, body = Headers(raw=start["headers"]), b"".join(chunk.get("body", b"") for chunk in chunks)
    if "location" not in headers:
        response = CachedResponse(fingerprint, start["status"], headers.get("content-type", ""), body, get_utc_now())
        _get_response_cache()[submission_id] = response
    complete_submission(store, submission_id, headers.get("location"))


def _get_first_response(submission: Submission, fingerprint: str) -> Response:
    if submission.location:
        return build_redirect(submission.location)
    cached = _get_response_cache().get(submission.id)
    if cached is None:
        raise ConflictError(_("This was submitted before and has been carried out. It was not repeated."))
    if not hmac.compare_digest(cached.fingerprint, fingerprint):
        raise InputError(_("This Idempotency-Key was used for a different request. Send a new key."))
    return Response(cached.body, cached.status, {"Content-Type": cached.content_type})


async def _identify_submission(request: Request) -> tuple[str, str] | None:
    """Return the submission's id and the fingerprint of its content, or None if the request has no key."""
    account_id = get_account_id(request)
    if request.scope["path"].startswith(f"{API}/"):
        if not (key := request.headers.get(KEY_HEADER)):
            return None
        # The client chooses the key, so it is scoped to the account or, if anonymous, to the IP address.
        scope = account_id or (request.client.host if request.client else "")
        return _compute_digest([scope, key]), await _compute_fingerprint(request)
    # Remove the key, because the handler's form model may forbid extra fields. FormData has no `pop`, but shares
    # MultiDict's storage.
    if not (form_key := MultiDict.pop(cast(Any, await request.form()), FORM_KEY_FIELD, None)):
        return None
    if not str(form_key).startswith(f"{account_id}."):
        raise ConflictError(_("This page was opened with another account. Open it again."))
    # A form that is edited and submitted again is a new submission.
    fingerprint = await _compute_fingerprint(request)
    return _compute_digest([str(form_key), fingerprint]), fingerprint


async def _compute_fingerprint(request: Request) -> str:
    """Hash the request's path, query and body.

    Forms are hashed by field, because the multipart boundary differs between duplicates.
    """
    parts = [request.scope["path"], request.scope["query_string"].hex()]
    if not request.headers.get("content-type", "").startswith(FORM_MEDIA_TYPES):
        return _compute_digest([*parts, hashlib.sha256(await request.body()).hexdigest()])
    for name, value in (await request.form()).multi_items():
        if isinstance(value, str):
            parts += [name, value]
        else:
            file_hash = await run_in_threadpool(hashlib.file_digest, cast(Any, value.file), "sha256")
            await value.seek(0)
            parts += [name, f"{value.filename} {file_hash.hexdigest()}"]
    return _compute_digest(parts)


def _compute_digest(parts: list[str]) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
