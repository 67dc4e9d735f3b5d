"""Accounts and the audit log, for admins."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, UploadFile
from pydantic import BaseModel

from raterlens_backend.accounts import audit, credentials, links, management
from raterlens_backend.accounts.audit import AuditEntryView, AuditQuery
from raterlens_backend.accounts.credentials import SIGN_IN_KINDS, TOKEN_KINDS, CredentialView
from raterlens_backend.accounts.invitation_file import read_invitations
from raterlens_backend.accounts.links import OneTimeLink
from raterlens_backend.accounts.management import AccountQuery, AccountView
from raterlens_backend.accounts.profiles import Invitation, Profile
from raterlens_backend.directory import invitations
from raterlens_backend.directory.account_links import load_account_links
from raterlens_backend.directory.invitations import InvitationResult
from raterlens_backend.mail.password_reset import mail_password_link
from raterlens_backend.pagination import Listing, paginate_items
from raterlens_backend.web.dependencies import AccountOptions, BaseUrl, Id, PagingQuery, Storage
from raterlens_backend.web.middleware.auditing import add_audit_event

router = APIRouter()

SendMail = Annotated[
    bool, Query(description="Whether to send the invitations by mail, if the server has SMTP settings")
]


class CheckedAccount(AccountView):
    warnings: list[str]


class InvitedList(BaseModel):
    invited: list[InvitationResult]


@router.get("/accounts")
def list_accounts(store: Storage, query: Annotated[AccountQuery, Query()]) -> Listing[AccountView]:
    """List the accounts."""
    return management.list_accounts(store, query)


@router.post("/accounts", name="invite", status_code=201)
def invite_account(
    request: Request,
    store: Storage,
    settings: AccountOptions,
    base_url: BaseUrl,
    invitation: Invitation,
    send_mail: SendMail = True,
) -> InvitationResult:
    """Invite a person. Unless `is_mailed` is true, you must deliver the returned link."""
    result = invitations.invite_person(store, settings, invitation, base_url, send_mail)
    add_audit_event(request, "invitation", role=result.account.role, account=result.account.id)
    return result


@router.post("/invitations", status_code=201)
def invite_from_file(
    request: Request,
    store: Storage,
    settings: AccountOptions,
    base_url: BaseUrl,
    file: UploadFile,
    renew: bool = False,
    send_mail: SendMail = True,
) -> InvitedList:
    """Invite all people in a CSV or Excel file, or none if a row is invalid.

    `renew` replaces the links of unused accounts.
    """
    results = invitations.invite_people(
        store, settings, read_invitations(file.file), base_url, renew, send_mail=send_mail
    )
    return _audit_invitations(request, results)


@router.post("/invitations/directory", status_code=201)
def invite_from_directory(
    request: Request,
    store: Storage,
    settings: AccountOptions,
    base_url: BaseUrl,
    renew: bool = False,
    send_mail: SendMail = True,
) -> InvitedList:
    """Invite, as teachers, all listed people who have an e-mail address of their own and no account.

    `renew` replaces the links of their unused accounts.
    """
    listed = invitations.list_directory_invitations(store, renew)
    results = invitations.invite_people(store, settings, listed, base_url, renew, send_mail=send_mail)
    return _audit_invitations(request, results)


@router.get("/accounts/{account_id}")
def get_account(store: Storage, account_id: Id) -> CheckedAccount:
    """Return an account, with a warning if no data set has its teacher or department."""
    account = management.get_account(store, account_id)
    return CheckedAccount(warnings=load_account_links(store).list_warnings(account), **dict(account))


@router.put("/accounts/{account_id}")
def change_account(request: Request, store: Storage, account_id: Id, profile: Profile) -> CheckedAccount:
    """Replace an account's name, role, person and departments."""
    management.change_account(store, account_id, profile)
    add_audit_event(request, "account-change", role=profile.role, account=account_id)
    return get_account(store, account_id)


@router.delete("/accounts/{account_id}", status_code=204)
def remove_account(store: Storage, account_id: Id) -> None:
    """Remove an account, and revoke its sign-ins, API tokens and links."""
    management.remove_account(store, account_id)


@router.post("/accounts/{account_id}/disable")
def disable_account(request: Request, store: Storage, account_id: Id) -> AccountView:
    """Revoke the account's sign-ins, API tokens and links, and reject new ones until it is enabled."""
    account = management.set_account_disabled(store, account_id, is_disabled=True)
    add_audit_event(request, "account-disabled", account=account_id)
    return account


@router.post("/accounts/{account_id}/enable")
def enable_account(request: Request, store: Storage, account_id: Id) -> AccountView:
    """Enable the account, so that it can sign in again by password or through the institution's provider."""
    account = management.set_account_disabled(store, account_id, is_disabled=False)
    add_audit_event(request, "account-enabled", account=account_id)
    return account


@router.post("/accounts/{account_id}/link", name="new_link", status_code=201)
def create_link(
    request: Request,
    store: Storage,
    settings: AccountOptions,
    base_url: BaseUrl,
    account_id: Id,
    send_mail: bool = False,
) -> OneTimeLink:
    """Create a new invitation link, or a link that resets the password. `send_mail` needs SMTP settings."""
    link = (mail_password_link if send_mail else links.create_reset_link)(store, settings, account_id, base_url)
    add_audit_event(request, "link", account=account_id)
    return link


@router.get("/accounts/{account_id}/credentials")
def list_credentials(store: Storage, account_id: Id, paging: PagingQuery) -> Listing[CredentialView]:
    """List the account's sign-ins and API tokens."""
    account = management.get_account(store, account_id)
    return paginate_items(credentials.list_credentials(store, account.id, SIGN_IN_KINDS + TOKEN_KINDS), paging)


@router.delete("/accounts/{account_id}/credentials", status_code=204)
def revoke_credentials(request: Request, store: Storage, account_id: Id) -> None:
    """Revoke all of the account's sign-ins, API tokens and links."""
    credentials.revoke_all_credentials(store, account_id)
    add_audit_event(request, "revocation", account=account_id)


@router.get("/audit-log")
def read_audit_log(store: Storage, query: Annotated[AuditQuery, Query()]) -> Listing[AuditEntryView]:
    """List the audit entries, newest first."""
    return audit.list_entries(store, query)


def _audit_invitations(request: Request, results: list[InvitationResult]) -> InvitedList:
    for result in results:
        if result.link:
            add_audit_event(request, "invitation", role=result.account.role, account=result.account.id)
    return InvitedList(invited=results)
