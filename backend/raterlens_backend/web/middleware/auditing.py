"""Derive audit events from routes and responses, so that handlers cannot omit them.

Every download, every successful write and every view of a term's released figures is logged, unless exempted here.
"""

import json
import re

from fastapi import Request
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Scope, Send

from raterlens_backend.accounts.audit import AuditAction, AuditEvent, record_events
from raterlens_backend.viewers import Role
from raterlens_backend.web.access_rules import METRICS_PATH
from raterlens_backend.web.dependencies import API, AUTH, get_store

# The action by the last segment of a route's path.
WRITE_ACTIONS: dict[str, AuditAction] = {
    "uploads": "upload",
    "import": "import",
    "analyses": "analysis",
    "evaluations": "analysis",
    "again": "analysis",
    "example": "analysis",
    "power": "analysis",
    "release": "release",
    "releases": "release",
    "withdraw": "withdrawal",
    "delete": "deletion",
}
READ_ONLY_POSTS = ("dstudy", "dry-run", "language", "shared")  # POST routes without side effects
INLINE_MEDIA_TYPES = ("", "text/html", "application/json", "image/png")  # downloads only if sent as attachments
MAPPING_PAGE_PATH = "/uploads/{upload_id}"  # an import only if it responds with a redirect
FIGURE_PATH_PATTERN = re.compile(f"({API})?/(term-reports/{{release_id}}/.+|dossiers/.+)")
CREATED_KINDS = {"upload": "upload", "import": "dataset", "analysis": "analysis", "release": "release"}
OBJECT_KINDS = {
    "uploads": "upload",
    "datasets": "dataset",
    "analyses": "analysis",
    "evaluations": "evaluation",
    "releases": "release",
}
# Other path parameters, such as a teacher or a file name, must not remain in the log after their data set is deleted.
RECORD_KINDS = ("person", "department", "term", "programme", "offering", "questionnaire", "batch")
ID_PARAMETERS = {f"{kind}_id": kind for kind in (*OBJECT_KINDS.values(), *RECORD_KINDS, "account", "credential")}
RANDOM_ID_PATTERN = "[0-9a-f]{16}"


def add_audit_event(
    request: Request, action: AuditAction, *, actor_id: str | None = None, role: Role | None = None, **objects: str
) -> None:
    """Log an explicit event instead of the inferred one. `actor_id` identifies an account that is signing in."""
    event = _build_event(request, action, objects)
    event.account_id, event.role = actor_id or event.account_id, role
    request.state.explicit_events.append(event)


def audit_requests(app: ASGIApp) -> ASGIApp:
    return lambda scope, receive, send: app(scope, receive, _wrap_send(scope, send))


def _wrap_send(scope: Scope, send: Send) -> Send:
    """Wrap `send` to delay the response until its audit events are written."""
    request = Request(scope)
    request.state.explicit_events, request.state.is_replay = [], False
    pending_start: list[Message] = []

    async def send_audited_message(message: Message) -> None:
        if message["type"] == "http.response.start":
            pending_start.append(message)
            return
        if pending_start:
            start = pending_start.pop()
            events = request.state.explicit_events or _infer_events(request, start, message.get("body", b""))
            request.state.audit_events = events
            if events:
                await run_in_threadpool(record_events, get_store(request), events)
            await send(start)
        await send(message)

    return send_audited_message


def _infer_events(request: Request, start: Message, body: bytes) -> list[AuditEvent]:
    # Anonymous requests are not logged, except for explicit events: failed sign-ins and shared dossiers.
    if request.state.route is None or request.state.caller is None or request.state.is_replay:
        return []
    status, headers = start["status"], Headers(raw=start["headers"])
    action = _infer_action(request.method, request.state.route.path, status, headers)
    if action is None:
        return []
    objects = {
        ID_PARAMETERS[name]: value
        for name, value in request.state.route_parameters.items()
        if name in ID_PARAMETERS and re.fullmatch(RANDOM_ID_PATTERN, value)
    }
    if location_match := re.match(f"/({'|'.join(OBJECT_KINDS)})/({RANDOM_ID_PATTERN})\\b", headers.get("location", "")):
        objects[OBJECT_KINDS[location_match[1]]] = location_match[2]
    is_json = _get_media_type(headers) == "application/json"
    if action in CREATED_KINDS and is_json and "id" in (payload := json.loads(body)):
        is_evaluation = request.state.route.path.endswith("/evaluations")
        objects["evaluation" if is_evaluation else CREATED_KINDS[action]] = payload["id"]
    return [_build_event(request, action, objects)]


def _infer_action(method: str, path: str, status: int, headers: Headers) -> AuditAction | None:
    last_segment = path.rpartition("/")[2]
    if status >= 400:
        return "refusal" if status == 403 else None
    if method == "HEAD" or last_segment in READ_ONLY_POSTS or path == METRICS_PATH or path.startswith(f"{AUTH}/"):
        return None
    if "content-disposition" in headers or _get_media_type(headers) not in INLINE_MEDIA_TYPES:
        return "download"
    if method == "GET":
        return "opening" if FIGURE_PATH_PATTERN.fullmatch(path) else None
    if path == MAPPING_PAGE_PATH:
        return "import" if "location" in headers else None
    return "deletion" if method == "DELETE" else WRITE_ACTIONS.get(last_segment, "change")


def _get_media_type(headers: Headers) -> str:
    return headers.get("content-type", "").partition(";")[0]


def _build_event(request: Request, action: AuditAction, objects: dict[str, str]) -> AuditEvent:
    caller = request.state.caller
    return AuditEvent(
        action=action,
        account_id=caller and caller.account.id,
        by_token=bool(caller and caller.credential.kind != "sign-in"),
        address=request.client.host if request.client else None,
        route=f"{request.method} {request.state.route.path}",
        objects=objects,
    )
