"""The FastAPI application factory."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.routing import iter_route_contexts
from fastapi.staticfiles import StaticFiles
from starlette.middleware.sessions import SessionMiddleware

from raterlens_backend.accounts.expiry import EXPIRY_SECONDS, delete_expired_rows
from raterlens_backend.accounts.settings import AccountSettings
from raterlens_backend.comments.review import delete_expired_changes
from raterlens_backend.jobs.queue import JobQueue
from raterlens_backend.mail.delivery import run_mail_sender
from raterlens_backend.mail.delivery_log import delete_expired_mail
from raterlens_backend.operations.sweeper import run_sweeper
from raterlens_backend.periodic_tasks import run_periodic_tasks
from raterlens_backend.storage.temporary_files import redirect_temporary_files
from raterlens_backend.web import api, pages
from raterlens_backend.web.cookies import compute_cookie_prefix
from raterlens_backend.web.dependencies import AUTH
from raterlens_backend.web.errors import add_error_handlers
from raterlens_backend.web.middleware.guard import OPENAPI_PATH, Guard
from raterlens_backend.web.middleware.idempotency import (
    RepeatedRequestError,
    reject_duplicate_request,
    remove_expired_responses,
    replay_response,
)
from raterlens_backend.web.middleware.page_queue import queue_report_pages
from raterlens_backend.web.middleware.request_metrics import instrument_requests
from raterlens_backend.web.pages.oidc import create_oidc_client

SIGN_IN_TIMEOUT_SECONDS = 30 * 60


def create_app(queue: JobQueue, settings: AccountSettings | None = None) -> FastAPI:
    """Create the web application.

    Parameters
    ----------
    queue : JobQueue
        The job queue, whose store the application uses.
    settings : AccountSettings, optional
        Authentication settings. By default they are read from the environment.

    Returns
    -------
    FastAPI
        The application. Its lifespan runs the periodic maintenance tasks and sends mail.

    Raises
    ------
    InputError
        If the settings in the environment are invalid.
    """
    store, settings = queue.store, settings or AccountSettings.from_environment()
    expiry_tasks = (
        partial(delete_expired_rows, store, settings),
        partial(delete_expired_mail, store),
        partial(delete_expired_changes, store),
    )

    @asynccontextmanager
    async def manage_lifespan(_app: FastAPI) -> AsyncIterator[None]:
        with (
            redirect_temporary_files(store),
            run_sweeper(queue, remove_expired_responses),
            run_periodic_tasks(EXPIRY_SECONDS, *expiry_tasks),
            run_mail_sender(store, settings),
        ):
            yield

    app = FastAPI(
        title="Raterlens",
        version=version("raterlens"),
        openapi_url=OPENAPI_PATH,
        docs_url=None,  # these two pages load their scripts from other hosts
        redoc_url=None,
        lifespan=manage_lifespan,
        dependencies=[Depends(reject_duplicate_request)],
    )
    app.state.queue = queue
    app.state.account_settings = settings
    app.state.cookie_prefix = compute_cookie_prefix(store)
    app.state.provider = create_oidc_client(settings)
    app.include_router(api.router)
    app.include_router(pages.router)
    app.mount("/static/plotly", StaticFiles(packages=[("plotly", "package_data")]))
    app.mount("/static", StaticFiles(packages=[("raterlens_frontend", "static")]))
    add_error_handlers(app)
    app.add_exception_handler(RepeatedRequestError, replay_response)
    # Stores opened links and the OpenID Connect state, nonce and verifier between sign-in requests.
    app.add_middleware(
        SessionMiddleware,
        secret_key=store.directory.get_key("signing-in"),
        session_cookie=f"{app.state.cookie_prefix}_steps",
        max_age=SIGN_IN_TIMEOUT_SECONDS,
        path=AUTH,
        https_only=(settings.public_url or "").startswith("https://"),
    )
    # The lambda defers reading the route table until the first request.
    app.add_middleware(lambda inner: Guard(inner, list(iter_route_contexts(app.routes))))
    app.add_middleware(queue_report_pages)
    app.add_middleware(instrument_requests)
    return app
