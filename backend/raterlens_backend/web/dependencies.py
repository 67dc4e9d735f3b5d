"""FastAPI dependencies and shared parameter types."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Depends, Path, Query, Request
from pydantic import BaseModel, model_validator

from raterlens.language import _
from raterlens_backend.accounts.credentials import Caller
from raterlens_backend.accounts.settings import AccountSettings
from raterlens_backend.errors import NotSignedInError
from raterlens_backend.jobs.queue import JobQueue
from raterlens_backend.pagination import ListPaging
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import ID_PATTERN
from raterlens_backend.viewers import Viewer

API = "/api/v1"
AUTH = f"{API}/auth"


class ScaleListQuery(ListPaging):
    scale: str | None = None


class FormQuery(BaseModel):
    """Query parameters of a GET form. Blank fields, which browsers also submit, are dropped."""

    @model_validator(mode="before")
    @classmethod
    def _drop_blank_fields(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in fields.items() if value != ""}


def get_job_queue(request: Request) -> JobQueue:
    queue: JobQueue = request.app.state.queue
    return queue


def get_store(request: Request) -> Store:
    return get_job_queue(request).store


def get_account_settings(request: Request) -> AccountSettings:
    settings: AccountSettings = request.app.state.account_settings
    return settings


def get_base_url(request: Request) -> str:
    """Return the base URL for absolute links. The guard middleware has already validated the request's host."""
    return (get_account_settings(request).public_url or str(request.base_url)).rstrip("/")


def require_caller(request: Request) -> Caller:
    caller: Caller | None = request.state.caller
    if caller is None:
        raise NotSignedInError(_("Sign in, or send an API token as a bearer token."))
    return caller


def get_viewer(request: Request) -> Viewer:
    return require_caller(request).account.viewer


def _create_inline_dependency(getter: Callable[[Request], object]) -> Any:
    """Return a dependency that calls the non-blocking `getter` in the event loop, instead of in a worker thread."""

    async def call_getter(request: Request) -> object:
        return getter(request)

    return Depends(call_getter)


CurrentViewer = Annotated[Viewer, _create_inline_dependency(get_viewer)]
CurrentCaller = Annotated[Caller, _create_inline_dependency(require_caller)]
AccountOptions = Annotated[AccountSettings, _create_inline_dependency(get_account_settings)]
BaseUrl = Annotated[str, _create_inline_dependency(get_base_url)]
Queue = Annotated[JobQueue, _create_inline_dependency(get_job_queue)]
Storage = Annotated[Store, _create_inline_dependency(get_store)]
PagingQuery = Annotated[ListPaging, Query()]
Id = Annotated[str, Path(pattern=ID_PATTERN)]
