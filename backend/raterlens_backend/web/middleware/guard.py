"""Middleware that validates and authorizes every request, and adds security headers to every response."""

from fastapi import HTTPException, Request
from fastapi.routing import RouteContext
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.routing import Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from raterlens.language import _, speaking
from raterlens_backend.datasets.uploads import check_upload_size
from raterlens_backend.errors import TooLargeError
from raterlens_backend.web.access import check_host, check_origin, find_caller
from raterlens_backend.web.access_rules import MAX_FORM_BYTES, get_access_rules
from raterlens_backend.web.dependencies import API, require_caller
from raterlens_backend.web.errors import ERROR_STATUSES, build_error_response
from raterlens_backend.web.languages import select_language
from raterlens_backend.web.middleware.auditing import audit_requests
from raterlens_backend.web.middleware.deletion_races import detect_deletion_races
from raterlens_backend.web.middleware.idempotency import record_submission
from raterlens_backend.web.rendering import build_redirect

STATIC_PATH = "/static/"
OPENAPI_PATH = f"{API}/openapi.json"
CLIENT_ERRORS: tuple[type[Exception], ...] = (HTTPException, *ERROR_STATUSES)
READER_HOME_PATH = "/reports"
SECURITY_HEADERS = {
    # Plotly needs inline styles. Scripts are restricted to this server's files.
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
        "object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, routes: list[RouteContext]) -> None:
        self.app = app
        # Testing the literal prefix of a path is much faster than `route.matches`.
        self.routes = [((route.path or "").partition("{")[0], route) for route in routes]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        request = Request(scope)
        request.state.caller = request.state.route = None
        with speaking(select_language(request)):
            try:
                app = await self._authorize_request(request)
            except CLIENT_ERRORS as error:
                app = build_error_response(request, error)
            return await record_submission(audit_requests(app))(scope, receive, _add_security_headers(request, send))

    async def _authorize_request(self, request: Request) -> ASGIApp:
        """Authorize `request` without reading its body, and return the ASGI application that handles it."""
        path = request.scope["path"]
        check_host(request)
        if path.startswith(STATIC_PATH) or path == OPENAPI_PATH:
            return self.app
        caller = request.state.caller = await run_in_threadpool(find_caller, request)
        if caller and path == "/" and not caller.account.viewer.is_office:
            return build_redirect(READER_HOME_PATH)
        route = request.state.route = self._find_route(request)
        rules = get_access_rules(route)
        for rule in rules:
            await rule(request)
        check_origin(request)
        limit = min(rule.max_body_bytes for rule in rules)
        if (length := int(request.headers.get("content-length", 0))) > limit:
            check_upload_size(length - MAX_FORM_BYTES)
            raise TooLargeError(_("The request is too large."))
        # The middleware enforces the limit on bodies without a Content-Length header.
        return RequestBodyLimitMiddleware(detect_deletion_races(self.app), limit)

    def _find_route(self, request: Request) -> RouteContext:
        scope = dict(request.scope, method="GET" if request.method == "HEAD" else request.method)
        methods: set[str] = set()
        path = scope["path"]
        for route in (route for prefix, route in self.routes if path.startswith(prefix)):
            match, child_scope = route.matches(scope)
            if match == Match.FULL:
                request.state.route_parameters = child_scope.get("path_params", {})
                return route
            if match == Match.PARTIAL:
                methods |= route.methods or set()
        require_caller(request)  # do not reveal to anonymous clients which paths exist
        if methods:
            headers = {"Allow": ", ".join(sorted(methods))}
            raise HTTPException(405, _("This address does not take that method."), headers)
        raise HTTPException(404, _("There is nothing at this address."))


def _add_security_headers(request: Request, send: Send) -> Send:
    async def send_with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            headers.update(SECURITY_HEADERS)
            headers["Cache-Control"] = "no-cache" if request.scope["path"].startswith(STATIC_PATH) else "no-store"
        await send(message)

    return send_with_headers
