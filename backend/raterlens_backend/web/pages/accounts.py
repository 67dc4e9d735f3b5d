"""The admin's pages: accounts, invitations and the audit log."""

from base64 import b64encode
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Request, Response, UploadFile
from pydantic import ValidationError

from raterlens.errors import InputError
from raterlens_backend.accounts import audit, credentials, management
from raterlens_backend.accounts.credentials import SIGN_IN_KINDS, TOKEN_KINDS
from raterlens_backend.accounts.profiles import FormProfile, Invitation
from raterlens_backend.directory.account_links import load_account_links
from raterlens_backend.directory.invitations import (
    InvitationResult,
    format_links_csv,
    list_directory_invitations,
    list_unconfirmed_invitations,
)
from raterlens_backend.directory.person_search import list_department_choices, search_people
from raterlens_backend.errors import ConflictError
from raterlens_backend.storage.store import Store
from raterlens_backend.web.api import accounts as api
from raterlens_backend.web.dependencies import AccountOptions, BaseUrl, FormQuery, Id, Storage
from raterlens_backend.web.forms.account_forms import ProfileForm, render_form_error
from raterlens_backend.web.rendering import build_redirect, render_page

router = APIRouter()

PostedProfile = Annotated[ProfileForm, Form()]
QueriedProfile = Annotated[ProfileForm, Query()]


class AccountFormQuery(FormQuery, management.AccountQuery):
    pass


class AuditFormQuery(FormQuery, audit.AuditQuery):
    pass


@router.get("/accounts")
def list_accounts(request: Request, store: Storage, query: Annotated[AccountFormQuery, Query()]) -> Response:
    page = management.list_accounts(store, query)
    return render_page(request, "accounts/list.html", page=page, query=query, account_links=load_account_links(store))


@router.get("/invitations")
def show_invitation_form(request: Request, store: Storage, form: QueriedProfile) -> Response:
    """Show the form, with the results of its search for a person. `?person_id=` preselects one."""
    context = _build_invitation_context(store, form)
    if form.person_id and context["choices"].people and not (form.email or form.name):
        person = context["choices"].people[0]
        form.email, form.name = person.email or "", person.name
    return render_page(request, "accounts/invite.html", **context)


@router.post("/accounts")
def invite_account(
    request: Request, store: Storage, settings: AccountOptions, base_url: BaseUrl, form: PostedProfile
) -> Response:
    try:
        invitation = Invitation.model_validate(form.parse_profile_fields())
        result = api.invite_account(request, store, settings, base_url, invitation, not form.skip_mail)
    except (ValidationError, ConflictError, InputError) as error:
        return _render_invitation_error(request, store, error, form)
    return _render_links(request, [result])


@router.post("/invitations")
def invite_from_file(
    request: Request,
    store: Storage,
    settings: AccountOptions,
    base_url: BaseUrl,
    file: UploadFile,
    renew: Annotated[bool, Form()] = False,
    skip_mail: Annotated[bool, Form()] = False,
) -> Response:
    try:
        results = api.invite_from_file(request, store, settings, base_url, file, renew, not skip_mail).invited
    except InputError as error:
        return _render_invitation_error(request, store, error, ProfileForm())
    return _render_links(request, results)


@router.post("/invitations/directory")
def invite_from_directory(
    request: Request,
    store: Storage,
    settings: AccountOptions,
    base_url: BaseUrl,
    renew: Annotated[bool, Form()] = False,
    skip_mail: Annotated[bool, Form()] = False,
) -> Response:
    results = api.invite_from_directory(request, store, settings, base_url, renew, not skip_mail).invited
    return _render_links(request, results)


@router.get("/accounts/{account_id}")
def show_account(request: Request, store: Storage, account_id: Id, form: QueriedProfile) -> Response:
    """Show the account. After a search for a person, the form has the unsaved values of the query."""
    context = _build_account_context(store, account_id, form if "target" in request.query_params else None)
    return render_page(request, "accounts/account.html", saved="saved" in request.query_params, **context)


@router.post("/accounts/{account_id}")
def change_account(request: Request, store: Storage, account_id: Id, form: PostedProfile) -> Response:
    try:
        api.change_account(request, store, account_id, FormProfile.model_validate(form.parse_profile_fields()))
    except (ValidationError, ConflictError, InputError) as error:
        return render_form_error(
            request, error, "accounts/account.html", **_build_account_context(store, account_id, form)
        )
    return build_redirect(f"/accounts/{account_id}?saved=1")


@router.post("/accounts/{account_id}/link")
def create_link(
    request: Request,
    store: Storage,
    settings: AccountOptions,
    base_url: BaseUrl,
    account_id: Id,
    send_mail: Annotated[bool, Form()] = False,
) -> Response:
    link = api.create_link(request, store, settings, base_url, account_id, send_mail)
    account = management.get_account(store, account_id)
    return _render_links(request, [InvitationResult(account=account, link=link, is_mailed=send_mail)])


@router.post("/accounts/{account_id}/revoke")
def revoke_credentials(request: Request, store: Storage, account_id: Id) -> Response:
    api.revoke_credentials(request, store, account_id)
    return build_redirect(f"/accounts/{account_id}")


@router.post("/accounts/{account_id}/disable")
def disable_account(request: Request, store: Storage, account_id: Id) -> Response:
    api.disable_account(request, store, account_id)
    return build_redirect(f"/accounts/{account_id}?saved=1")


@router.post("/accounts/{account_id}/enable")
def enable_account(request: Request, store: Storage, account_id: Id) -> Response:
    api.enable_account(request, store, account_id)
    return build_redirect(f"/accounts/{account_id}?saved=1")


@router.post("/accounts/{account_id}/delete")
def remove_account(store: Storage, account_id: Id) -> Response:
    management.remove_account(store, account_id)
    return build_redirect("/accounts")


@router.get("/audit-log")
def show_audit_log(request: Request, store: Storage, query: Annotated[AuditFormQuery, Query()]) -> Response:
    page = audit.list_entries(store, query)
    return render_page(request, "accounts/audit.html", page=page, query=query)


def _build_form_context(store: Store, form: ProfileForm) -> dict[str, Any]:
    choices = search_people(store, form.target, form.person_id)
    return {"form": form, "choices": choices, "departments": list_department_choices(store)}


def _build_account_context(store: Store, account_id: str, form: ProfileForm | None) -> dict[str, Any]:
    account = management.get_account(store, account_id)
    form = form or ProfileForm(
        name=account.name, role=account.role, person_id=account.person_id or "", department_ids=account.department_ids
    )
    return _build_form_context(store, form) | {
        "account": account,
        "account_links": load_account_links(store),
        "credentials": credentials.list_credentials(store, account_id, SIGN_IN_KINDS + TOKEN_KINDS),
    }


def _build_invitation_context(store: Store, form: ProfileForm) -> dict[str, Any]:
    invitations = list_directory_invitations(store)
    unconfirmed = list_unconfirmed_invitations(store, invitations)
    return _build_form_context(store, form) | {"uninvited_count": len(invitations), "unconfirmed": unconfirmed}


def _render_invitation_error(request: Request, store: Store, error: Exception, form: ProfileForm) -> Response:
    return render_form_error(request, error, "accounts/invite.html", **_build_invitation_context(store, form))


def _render_links(request: Request, results: list[InvitationResult]) -> Response:
    # The CSV file is embedded in the page, because the server does not store the links.
    csv_base64 = b64encode(format_links_csv(results)).decode()
    return render_page(request, "accounts/links.html", results=results, csv_base64=csv_base64)
