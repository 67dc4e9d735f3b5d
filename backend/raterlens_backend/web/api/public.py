"""API routes that need no authentication."""

from typing import Literal

from fastapi import APIRouter, BackgroundTasks, Request
from pydantic import BaseModel

from raterlens_backend.accounts import credentials, links
from raterlens_backend.accounts.credentials import NewToken, TokenRequest
from raterlens_backend.accounts.links import LinkAcceptance
from raterlens_backend.accounts.management import AccountView
from raterlens_backend.accounts.profiles import Email
from raterlens_backend.accounts.throttle import throttle_reset_request
from raterlens_backend.jobs.heartbeats import WorkerStatus, get_worker_status
from raterlens_backend.mail.outbox import require_mail_settings
from raterlens_backend.mail.password_reset import queue_requested_reset
from raterlens_backend.web.authentication import authenticate_account
from raterlens_backend.web.cookies import get_client
from raterlens_backend.web.dependencies import AccountOptions, Storage
from raterlens_backend.web.middleware.auditing import add_audit_event

router = APIRouter()


class Health(BaseModel):
    status: Literal["ok"] = "ok"
    workers: WorkerStatus


class TokenByPassword(TokenRequest):
    email: str
    password: str


class ResetRequest(BaseModel):
    email: Email


@router.get("/health", name="health")
def get_health(store: Storage) -> Health:
    """Respond if the database is reachable. Analyses stay queued until `workers` is `working`."""
    return Health(workers=get_worker_status(store))


@router.post("/auth/tokens", status_code=201)
def create_token(request: Request, store: Storage, body: TokenByPassword) -> NewToken:
    """Exchange a password for an API token, which has the permissions of its account."""
    account = authenticate_account(request, body.email, body.password)
    token = credentials.create_token(store, account, body)
    add_audit_event(request, "token", actor_id=account.id, credential=token.id)
    return token


@router.post("/auth/password-resets", status_code=204)
def request_password_reset(
    request: Request, store: Storage, settings: AccountOptions, tasks: BackgroundTasks, body: ResetRequest
) -> None:
    """Ask for a link by mail that sets a new password. The reply does not say whether the address has an account."""
    require_mail_settings(store)
    throttle_reset_request(store, body.email, get_client(request))
    # The lookup follows the response, so that the response time does not reveal the account either.
    tasks.add_task(queue_requested_reset, store, settings, body.email)


@router.post("/auth/password")
def accept_link(request: Request, store: Storage, settings: AccountOptions, body: LinkAcceptance) -> AccountView:
    """Set a password with a setup, invitation or reset link."""
    account = links.accept_link(store, settings, body)
    add_audit_event(request, "password", actor_id=account.id)
    return account
