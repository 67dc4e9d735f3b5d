"""Respond with 404 if a row that a request has loaded is deleted concurrently.

The files of a deleted row can disappear at any time, so a handler can fail with any exception. The criterion is
therefore whether a loaded row no longer exists, not the exception type. Other failures propagate.
"""

import logging
from collections.abc import Collection
from contextvars import ContextVar

from fastapi import Request
from sqlalchemy import event, func, select
from sqlalchemy.orm import ORMExecuteState, Session
from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from raterlens.language import _
from raterlens_backend.errors import NotFoundError
from raterlens_backend.storage.release_tables import Release
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Analysis, Dataset, Entity, Evaluation, Import, Upload
from raterlens_backend.web.dependencies import get_store
from raterlens_backend.web.errors import build_error_response

log = logging.getLogger(__name__)

TABLES_WITH_FILES = (Upload, Dataset, Import, Analysis, Evaluation, Release)
MISSING_FILE_STATUSES = (409, 422)  # the library reports an unreadable file as invalid input


class LoadedRows:
    def __init__(self) -> None:
        self.tables_by_id: dict[str, type[Entity]] = {}
        self.has_deleted = False  # a failure after the request's own deletion is a real error

    def is_any_row_deleted(self, store: Store, row_ids: Collection[str]) -> bool:
        if self.has_deleted:
            return False
        with store.transaction() as session:
            for table in TABLES_WITH_FILES:
                ids = {row_id for row_id in row_ids if self.tables_by_id.get(row_id) is table}
                if ids and session.scalar(select(func.count(table.id)).where(table.id.in_(ids))) != len(ids):
                    return True
                # An upload's file is removed before the deletion of its row is committed.
                if table is Upload and not all((store.directory.uploads / row_id).exists() for row_id in ids):
                    return True
        return False


_loaded_rows: ContextVar[LoadedRows | None] = ContextVar("loaded_rows", default=None)


@event.listens_for(Session, "loaded_as_persistent")
def _track_load(_session: Session, row: object) -> None:
    if (loaded := _loaded_rows.get()) and isinstance(row, TABLES_WITH_FILES):
        loaded.tables_by_id[row.id] = type(row)


@event.listens_for(Session, "do_orm_execute")
def _track_delete(state: ORMExecuteState) -> None:
    if (loaded := _loaded_rows.get()) and state.is_delete:
        loaded.has_deleted |= any(mapper.class_ in TABLES_WITH_FILES for mapper in state.all_mappers)


@event.listens_for(Session, "persistent_to_deleted")
def _track_flushed_delete(_session: Session, row: object) -> None:
    if loaded := _loaded_rows.get():
        loaded.has_deleted |= isinstance(row, TABLES_WITH_FILES)


def detect_deletion_races(app: ASGIApp) -> ASGIApp:
    async def handle_request(scope: Scope, receive: Receive, send: Send) -> None:
        request, loaded = Request(scope), LoadedRows()
        start: Message | None = None
        is_sending = False

        async def is_any_row_deleted(row_ids: Collection[str]) -> bool:
            return bool(row_ids) and await run_in_threadpool(loaded.is_any_row_deleted, get_store(request), row_ids)

        def list_rows_to_check(status: int) -> Collection[str]:
            if status == 200 and request.method == "GET":
                # A successful response may lack the content of optional files that were deleted concurrently.
                return loaded.tables_by_id.keys() & request.path_params.values()
            return list(loaded.tables_by_id) if status in MISSING_FILE_STATUSES else ()

        async def send_checked_message(message: Message) -> None:
            nonlocal start, is_sending
            if message["type"] == "http.response.start":
                start = message  # deferred, because a file response opens its file after this message
                return
            if start and not is_sending:
                if await is_any_row_deleted(list_rows_to_check(start["status"])):
                    raise _ConcurrentDeletionError
                is_sending = True
                await send(start)
            await send(message)

        token = _loaded_rows.set(loaded)
        try:
            await app(scope, receive, send_checked_message)
        except Exception as error:
            if is_sending or not await is_any_row_deleted(list(loaded.tables_by_id)):
                raise
            log.info("A request raced a deletion.", exc_info=error)
            not_found = NotFoundError(_("Something that this request needs has just been deleted."))
            await build_error_response(request, not_found)(scope, receive, send)
        finally:
            _loaded_rows.reset(token)

    return handle_request


class _ConcurrentDeletionError(Exception):
    """Aborts a response that has not been sent yet."""
