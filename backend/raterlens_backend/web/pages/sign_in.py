"""Sign in with a password or a link, and sign out."""

from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, Form, Request, Response
from pydantic import ValidationError

from raterlens.errors import InputError
from raterlens.language import _
from raterlens_backend.accounts import links
from raterlens_backend.accounts.links import LinkAcceptance
from raterlens_backend.accounts.passwords import MIN_PASSWORD_LENGTH
from raterlens_backend.errors import ConflictError, NotSignedInError, ThrottledError
from raterlens_backend.web.api import public as api
from raterlens_backend.web.authentication import authenticate_account, complete_sign_in, end_sign_in
from raterlens_backend.web.cookies import clear_sign_in_cookie
from raterlens_backend.web.dependencies import AUTH, AccountOptions, Storage
from raterlens_backend.web.forms.account_forms import FormText, render_form_error
from raterlens_backend.web.middleware.auditing import add_audit_event
from raterlens_backend.web.opened_links import resolve_link, save_opened_link
from raterlens_backend.web.rendering import build_redirect, render_page

router = APIRouter(prefix=AUTH)


@router.get("/sign-in")
def show_sign_in_form(request: Request) -> Response:
    return render_page(request, "accounts/sign_in.html")


@router.post("/sign-in")
def submit_sign_in(request: Request, email: FormText = "", password: FormText = "", back: FormText = "/") -> Response:
    try:
        return complete_sign_in(request, authenticate_account(request, email, password), back)
    except (NotSignedInError, ThrottledError) as error:
        return render_form_error(request, error, "accounts/sign_in.html", email=email, back=back)


@router.post("/sign-out")
def submit_sign_out(request: Request) -> Response:
    response = build_redirect(f"{AUTH}/sign-in")
    if request.state.caller:
        end_sign_in(request)
        add_audit_event(request, "sign-out")
    clear_sign_in_cookie(request, response)
    request.session.clear()
    return response


@router.get("/reset")
def show_reset_form(request: Request, requested: bool = False) -> Response:
    return render_page(request, "accounts/reset.html", requested=requested)


@router.post("/reset")
def submit_reset_form(
    request: Request, store: Storage, settings: AccountOptions, tasks: BackgroundTasks, email: FormText = ""
) -> Response:
    try:
        api.request_password_reset(request, store, settings, tasks, api.ResetRequest(email=email))
    except (ValidationError, ConflictError, ThrottledError) as error:
        return render_form_error(request, error, "accounts/reset.html", email=email, requested=False)
    return build_redirect(f"{AUTH}/reset?requested=1")


@router.get("/link")
def show_link_page(request: Request) -> Response:
    """Render the page whose script posts the link's secret, which the browser does not send as a URL fragment."""
    return render_page(request, "accounts/link.html")


@router.post("/link")
def redeem_link(request: Request, store: Storage, link: Annotated[str, Form()]) -> Response:
    credential = links.find_link_credential(store, link)
    if credential.kind == "sign-in-link":
        return complete_sign_in(request, links.consume_sign_in_link(store, link))
    save_opened_link(request, credential.id, links.parse_link_secret(link))
    return build_redirect(f"{AUTH}/welcome?link_id={credential.id}")


@router.get("/welcome")
def show_welcome(request: Request, store: Storage, link_id: str | None = None) -> Response:
    context = _build_welcome_context(store, *resolve_link(request, link_id))
    return render_page(request, "accounts/welcome.html", **context)


@router.post("/welcome")
def accept_link(
    request: Request,
    store: Storage,
    settings: AccountOptions,
    password: FormText = "",
    again: FormText = "",
    email: Annotated[str | None, Form()] = None,
    name: FormText = "",
    link_id: Annotated[str | None, Form()] = None,
) -> Response:
    link_id, secret = resolve_link(request, link_id)
    context = _build_welcome_context(store, link_id, secret)
    try:
        if password != again:
            raise InputError(_("The two passwords differ."))
        acceptance = LinkAcceptance(link=secret, password=password, email=email, name=name)
        account = links.accept_link(store, settings, acceptance)
    except (InputError, ValidationError) as error:
        return render_form_error(request, error, "accounts/welcome.html", email=email, name=name, **context)
    add_audit_event(request, "password", actor_id=account.id)
    return complete_sign_in(request, account)


def _build_welcome_context(store: Storage, link_id: str, secret: str) -> dict[str, object]:
    account = links.find_link_credential(store, secret).account
    return {"account": account, "link_id": link_id, "min_password_length": MIN_PASSWORD_LENGTH}
