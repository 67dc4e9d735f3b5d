"""Count and log requests by route pattern. The URL may contain a name or a secret, so it is never recorded."""

import logging
import time
from http import HTTPMethod

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from raterlens_backend.operations.metrics import REQUEST_SECONDS

log = logging.getLogger(__name__)


def instrument_requests(app: ASGIApp) -> ASGIApp:
    async def handle_request(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await app(scope, receive, send)
            return
        start_time, status = time.monotonic(), 500

        async def capture_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await app(scope, receive, capture_status)
        finally:
            seconds = time.monotonic() - start_time
            route = scope.get("state", {}).get("route")  # set by the guard; unlike FastAPI's, it includes the prefix
            labels = {
                "method": scope["method"] if scope["method"] in HTTPMethod.__members__ else "other",
                "route": route.path if route else "other",
                "status": status,
            }
            REQUEST_SECONDS.labels(**labels).observe(seconds)
            log.info("A request was answered.", extra=labels | {"seconds": round(seconds, 3)})

    return handle_request
