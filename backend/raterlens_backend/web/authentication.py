"""Steps shared by all sign-in methods."""

from fastapi import Request, Response

from raterlens_backend.accounts import credentials
from raterlens_backend.accounts.management import AccountView
from raterlens_backend.accounts.passwords import WrongPasswordError, check_password
from raterlens_backend.web.cookies import get_client, set_sign_in_cookies
from raterlens_backend.web.dependencies import AUTH, get_account_settings, get_store
from raterlens_backend.web.languages import LOCAL_PATH
from raterlens_backend.web.middleware.auditing import add_audit_event
from raterlens_backend.web.rendering import build_redirect


def authenticate_account(request: Request, email: str, password: str) -> AccountView:
    """Check the password and return the account, adding an audit event if the check fails."""
    settings = get_account_settings(request)
    try:
        return check_password(get_store(request), settings, email, password, get_client(request))
    except WrongPasswordError as error:
        if error.account_id:
            add_audit_event(request, "failed-sign-in", account=error.account_id)
        else:
            add_audit_event(request, "failed-sign-in")
        raise


def complete_sign_in(request: Request, account: AccountView, back: str = "/") -> Response:
    """Set the sign-in cookies and redirect to `back`, or to the home page if `back` is not a local page."""
    response = build_redirect(back if LOCAL_PATH.fullmatch(back) and not back.startswith(AUTH) else "/")
    end_sign_in(request)
    set_sign_in_cookies(request, response, account)
    add_audit_event(request, "sign-in", actor_id=account.id)
    return response


def end_sign_in(request: Request) -> None:
    if (caller := request.state.caller) and caller.credential.kind == "sign-in":
        credentials.delete_credential(get_store(request), caller.credential.id)
