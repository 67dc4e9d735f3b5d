"""Invite people. The links are returned to the admin and, with SMTP settings, also sent by mail."""

from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

import pandas as pd
from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from raterlens.language import _, get_language
from raterlens.tables import encode_csv
from raterlens_backend.accounts.links import OneTimeLink, create_password_link
from raterlens_backend.accounts.management import AccountView
from raterlens_backend.accounts.profiles import MAX_LINE_LENGTH, Invitation, normalize_email
from raterlens_backend.accounts.scopes import ScopeResolver, open_scope_resolver
from raterlens_backend.accounts.settings import AccountSettings
from raterlens_backend.directory.account_links import load_account_links
from raterlens_backend.errors import ConflictError
from raterlens_backend.mail.outbox import queue_password_links
from raterlens_backend.storage.account_tables import Account
from raterlens_backend.storage.record_tables import Person
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import generate_id, get_utc_now


class InvitationResult(BaseModel):
    account: AccountView
    link: OneTimeLink | None = Field(description="None if the account already exists or was removed")
    warnings: list[str] = []
    is_mailed: bool = Field(False, description="Whether a message with a link of its own was queued")


def invite_person(
    store: Store, settings: AccountSettings, invitation: Invitation, base_url: str, send_mail: bool = True
) -> InvitationResult:
    """Invite one person.

    Unlike a bulk invitation, this reactivates a removed account, because the admin entered its address explicitly.
    """
    (result,) = invite_people(store, settings, [invitation], base_url, reopen_removed=True, send_mail=send_mail)
    if result.account.state == "disabled":
        raise ConflictError(
            _("The account of {email} is disabled. Enable it on its page.").format(email=invitation.email)
        )
    if result.link is None:
        raise ConflictError(_("{email} has an account already.").format(email=invitation.email))
    return result


def invite_people(
    store: Store,
    settings: AccountSettings,
    invitations: Sequence[Invitation],
    base_url: str,
    renew: bool = False,
    reopen_removed: bool = False,
    send_mail: bool = True,
) -> list[InvitationResult]:
    """Create an account and a link for each new e-mail address, leaving existing accounts unchanged.

    With `renew`, accounts whose invitation is pending get a new link. With `reopen_removed`, removed accounts are
    reactivated. With `send_mail` and SMTP settings, each account that gets a link also gets one by mail.
    """
    results, mail_settings = [], store.settings.mail_settings
    send_mail = send_mail and mail_settings.is_enabled
    try:
        with store.transaction() as session, open_scope_resolver(session) as resolver:
            accounts_by_email = {account.email: account for account in session.scalars(select(Account))}
            for invitation in invitations:
                account = accounts_by_email.get(invitation.email)
                needs_link = renew and account is not None and account.state == "invited"
                if account is None or (account.removed_at and reopen_removed):
                    account, needs_link = _create_or_reactivate_account(session, resolver, account, invitation), True
                    account.language, warnings = mail_settings.mail_language or get_language(), []
                else:
                    warnings = _list_existing_account_warnings(resolver, account, invitation)
                link = create_password_link(session, settings, account, base_url) if needs_link else None
                view = AccountView.model_validate(account)
                is_mailed = send_mail and needs_link
                results.append(InvitationResult(account=view, link=link, warnings=warnings, is_mailed=is_mailed))
            mailed_ids = [result.account.id for result in results if result.is_mailed]
            queue_password_links(session, "invitation", mailed_ids, timedelta(days=settings.invitation_days))
    except IntegrityError:
        raise ConflictError(_("Someone has just invited one of these people. Try again.")) from None
    account_links = load_account_links(store)
    for result in results:
        if result.account.state in ("invited", "active"):
            result.warnings += account_links.list_warnings(result.account)
    return results


def list_directory_invitations(store: Store, include_pending: bool = False) -> list[Invitation]:
    """Return a teacher's invitation for each listed person who has a valid e-mail address and no account.

    With `include_pending`, it also has the people whose account has that address and is still invited.
    An address that several listed people share is omitted, because its owner is unknown.
    """
    people = select(Person.id, Person.name, Person.email).where(Person.is_listed, Person.email.is_not(None))
    accounts = select(Account.person_id, Account.email, Account.password_hash.is_(None) & Account.subject.is_(None))
    with store.transaction() as session:
        rows = [(key, name, normalize_email(email or "")) for key, name, email in session.execute(people)]
        emails = {key: email for key, _name, email in rows}
        linked_ids = {
            key
            for key, email, is_pending in session.execute(accounts)
            if not (include_pending and is_pending and emails.get(key or "") == email)
        }
    email_counts = Counter(emails.values())
    return [
        Invitation(email=email, name=name[:MAX_LINE_LENGTH], role="teacher", person_id=key)
        for key, name, email in sorted(rows, key=lambda row: row[2] or "")
        if email and email_counts[email] == 1 and key not in linked_ids
    ]


def find_unconfirmed_person_ids(session: Session) -> set[str]:
    """Return the ids of the people whose address only an admin may invite."""
    return set(session.scalars(select(Person.id).where(Person.is_email_unconfirmed)))


def list_unconfirmed_invitations(store: Store, invitations: Sequence[Invitation]) -> list[Invitation]:
    """Return those of the directory's `invitations` whose address the admin should check."""
    with store.transaction() as session:
        person_ids = find_unconfirmed_person_ids(session)
    return [invitation for invitation in invitations if invitation.person_id in person_ids]


def format_links_csv(results: Sequence[InvitationResult]) -> bytes:
    """Return the links as CSV for a mail merge, with the BOM that Excel and Word need to detect UTF-8."""
    rows = [
        (result.account.email, result.account.name, result.account.role, link.url, str(link.expires_at.date()))
        for result in results
        if (link := result.link)
    ]
    return BOM_UTF8 + encode_csv(pd.DataFrame(rows, columns=["email", "name", "role", "link", "expires"]))


def _create_or_reactivate_account(
    session: Session, resolver: ScopeResolver, removed: Account | None, invitation: Invitation
) -> Account:
    account = removed or Account(id=generate_id(), email=invitation.email)
    account.created_at, account.removed_at, account.disabled_at = get_utc_now(), None, None
    resolver.apply_profile(account, invitation)
    session.add(account)
    return account


def _list_existing_account_warnings(resolver: ScopeResolver, account: Account, invitation: Invitation) -> list[str]:
    if account.state == "removed":
        return [_("This account was removed, and stays so. To reopen it, invite the person singly.")]
    if account.state == "disabled":
        return [_("This account is disabled, and stays so. You can enable it on its page.")]
    if resolver.matches_profile(account, invitation):
        return []
    return [_("This account exists with another role, teacher or department, and was left as it is.")]
