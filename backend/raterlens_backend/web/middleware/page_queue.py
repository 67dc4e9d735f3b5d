"""Limit the number of report pages that are computed concurrently. Further requests wait in arrival order.

These pages are CPU-bound, so more threads add no throughput. They only compete for the GIL with the thread that holds
SQLite's write lock, which every page with figures needs for its audit entry.
"""

import re

from anyio import Semaphore
from anyio.lowlevel import RunVar
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_CONCURRENT_PAGES = 3  # above 1, so that one slow page or commit does not block all others
QUEUED_PATH_PATTERN = re.compile("/(reports|term-reports|dossiers)(/|$)")

_semaphore: RunVar[Semaphore] = RunVar("page_semaphore")  # one per event loop


def queue_report_pages(app: ASGIApp) -> ASGIApp:
    async def handle_request(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "GET" or not QUEUED_PATH_PATTERN.match(scope["path"]):
            await app(scope, receive, send)
            return
        messages: list[Message] = []

        async def buffer_message(message: Message) -> None:
            messages.append(message)

        async with _get_semaphore():
            await app(scope, receive, buffer_message)
        for message in messages:  # after the release, so that a slow client delays no other request
            await send(message)

    return handle_request


def _get_semaphore() -> Semaphore:
    if (semaphore := _semaphore.get(None)) is None:
        _semaphore.set(semaphore := Semaphore(MAX_CONCURRENT_PAGES))
    return semaphore
