"""API routes for the caller's account, password, sign-ins and tokens."""

from fastapi import APIRouter, Request
from pydantic import BaseModel

from raterlens_backend.accounts import credentials, passwords
from raterlens_backend.accounts.credentials import SIGN_IN_KINDS, TOKEN_KINDS, CredentialView
from raterlens_backend.accounts.management import AccountView
from raterlens_backend.pagination import Listing, paginate_items
from raterlens_backend.web.cookies import get_client
from raterlens_backend.web.dependencies import AccountOptions, CurrentCaller, Id, PagingQuery, Storage
from raterlens_backend.web.middleware.auditing import add_audit_event

router = APIRouter(prefix="/me")


class PasswordChange(BaseModel):
    current: str
    new: str


@router.get("")
def get_own_account(me: CurrentCaller) -> AccountView:
    """Return the caller's account."""
    return me.account


@router.put("/password", status_code=204)
def change_password(
    request: Request, store: Storage, settings: AccountOptions, me: CurrentCaller, change: PasswordChange
) -> None:
    """Change the password and revoke the account's other sign-ins. API tokens stay valid."""
    passwords.change_password(store, settings, me, change.current, change.new, get_client(request))
    add_audit_event(request, "password")


@router.get("/credentials")
def list_own_credentials(store: Storage, me: CurrentCaller, paging: PagingQuery) -> Listing[CredentialView]:
    """List the caller's sign-ins and API tokens."""
    return paginate_items(credentials.list_credentials(store, me.account.id, SIGN_IN_KINDS + TOKEN_KINDS), paging)


@router.delete("/credentials/{credential_id}", status_code=204)
def revoke_own_credential(request: Request, store: Storage, me: CurrentCaller, credential_id: Id) -> None:
    """Revoke one of the caller's sign-ins or API tokens."""
    credentials.revoke_credential(store, me.account.id, credential_id)
    add_audit_event(request, "revocation", credential=credential_id)
