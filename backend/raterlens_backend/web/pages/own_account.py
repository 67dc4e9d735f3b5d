"""The page for the caller's password, sign-ins and tokens."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response

from raterlens.errors import InputError
from raterlens.language import _
from raterlens_backend.accounts import credentials, passwords
from raterlens_backend.accounts.credentials import SIGN_IN_KINDS, TOKEN_KINDS, TokenRequest
from raterlens_backend.errors import ForbiddenError, ThrottledError
from raterlens_backend.web.api import own_account as api
from raterlens_backend.web.dependencies import (
    AccountOptions,
    CurrentCaller,
    Id,
    Storage,
    get_account_settings,
    get_store,
    require_caller,
)
from raterlens_backend.web.forms.account_forms import FormText, render_form_error
from raterlens_backend.web.middleware.auditing import add_audit_event
from raterlens_backend.web.rendering import build_redirect, render_page

router = APIRouter(prefix="/me")


@router.get("")
def show_own_account(request: Request, changed: bool = False) -> Response:
    return render_page(request, "accounts/own.html", changed=changed, **_build_page_context(request))


@router.post("/password")
def change_password(
    request: Request,
    store: Storage,
    settings: AccountOptions,
    me: CurrentCaller,
    current: FormText = "",
    password: FormText = "",
    again: FormText = "",
) -> Response:
    try:
        if password != again:
            raise InputError(_("The two passwords differ."))
        api.change_password(request, store, settings, me, api.PasswordChange(current=current, new=password))
    except (InputError, ThrottledError) as error:
        return render_form_error(request, error, "accounts/own.html", **_build_page_context(request))
    return build_redirect("/me?changed=1")


@router.post("/tokens")
def create_token(
    request: Request, store: Storage, me: CurrentCaller, form: Annotated[TokenRequest, Form()]
) -> Response:
    # Otherwise a stolen token could be used to create one that survives its revocation.
    if me.credential.kind != "sign-in":
        raise ForbiddenError(_("A token cannot create another one."))
    token = credentials.create_token(store, me.account, form)
    add_audit_event(request, "token", credential=token.id)
    return render_page(request, "accounts/own.html", new_token=token, **_build_page_context(request))


@router.post("/credentials/{credential_id}/revoke")
def revoke_credential(request: Request, store: Storage, me: CurrentCaller, credential_id: Id) -> Response:
    api.revoke_own_credential(request, store, me, credential_id)
    return build_redirect("/me")


def _build_page_context(request: Request) -> dict[str, Any]:
    store, caller = get_store(request), require_caller(request)
    return {
        "current_caller": caller,
        "has_password": passwords.has_password(store, get_account_settings(request), caller.account.id),
        "min_password_length": passwords.MIN_PASSWORD_LENGTH,
        "sign_ins": credentials.list_credentials(store, caller.account.id, SIGN_IN_KINDS),
        "tokens": credentials.list_credentials(store, caller.account.id, TOKEN_KINDS),
    }
