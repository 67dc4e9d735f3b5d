"""Map a verified OpenID Connect identity to an account."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from raterlens.language import _
from raterlens_backend.accounts.links import consume_link
from raterlens_backend.accounts.management import AccountView, find_account_by_email, revoke_access
from raterlens_backend.accounts.profiles import normalize_email
from raterlens_backend.accounts.settings import AccountSettings
from raterlens_backend.errors import ForbiddenError
from raterlens_backend.storage.account_tables import Account, Credential
from raterlens_backend.storage.store import Store

# Some providers encode Boolean claims as strings. Microsoft Entra ID has been seen to send xms_edov as "1".
TRUE_CLAIM_VALUES = (True, "true", "1")


class UnverifiedEmailError(ForbiddenError):
    """The subject has no account, and the provider has not verified its address `email`."""

    def __init__(self, email: str) -> None:
        message = _(
            "Your institution has not confirmed that {email} is your address. Open your invitation link instead, or "
            "ask the evaluation office for a new one."
        )
        super().__init__(message.format(email=email))
        self.email = email


def resolve_oidc_account(
    store: Store, settings: AccountSettings, claims: Mapping[str, Any], link: str | None
) -> AccountView:
    """Return the account for the ID token `claims`, optionally accepting the invitation `link`.

    The first sign-in binds an invited account to the provider's subject. Later sign-ins match by subject only, because
    an e-mail address can be reassigned to another person and a subject cannot. Raises ForbiddenError, or its subclass
    UnverifiedEmailError, with the cause and the remedy.
    """
    subject = f"{claims['iss']} {claims['sub']}"
    with store.transaction() as session:
        account = session.scalar(select(Account).filter_by(subject=subject))
        if link:
            invited = consume_link(session, link, "password-link")
            if account not in (None, invited):
                raise ForbiddenError(_("You already have another account here. Ask an admin to remove one."))
            account = invited
            revoke_access(session, account)
        elif account is None:
            account = _accept_email_invitation(session, settings, claims)
        if account.disabled_at:
            raise ForbiddenError(_("Your account is disabled. Ask the evaluation office."))
        account.subject = subject
    return AccountView.model_validate(account)


def _is_email_verified(settings: AccountSettings, claims: Mapping[str, Any]) -> bool:
    """Return the claim `email_verified`, else Microsoft Entra ID's `xms_edov`, else `settings.oidc_trust_email`."""
    return claims.get("email_verified", claims.get("xms_edov", settings.oidc_trust_email)) in TRUE_CLAIM_VALUES


def _accept_email_invitation(session: Session, settings: AccountSettings, claims: Mapping[str, Any]) -> Account:
    # `preferred_username` and `upn` are no fallback: they look like addresses, but no claim verifies them.
    if (email := normalize_email(str(claims.get("email", "")))) is None:
        message = _(
            "Your institution has sent no usable e-mail address for you. Open your invitation link instead, or ask "
            "the evaluation office for a new one."
        )
        raise ForbiddenError(message)
    # Some providers let users enter any address, so an unverified address could impersonate another user.
    if not _is_email_verified(settings, claims):
        raise UnverifiedEmailError(email)
    account = find_account_by_email(session, email)
    if account is None:
        message = _(
            "There is no account for {email} here. If you were invited under another address, open the link in that "
            "invitation. Otherwise ask the evaluation office for one."
        )
        raise ForbiddenError(message.format(email=email))
    if account.subject:
        message = _(
            "The account of {email} is tied to another user of your institution. If it is yours, ask the evaluation "
            "office for a new link."
        )
        raise ForbiddenError(message.format(email=email))
    # The invitation is accepted, so its link must no longer grant access to the account.
    session.execute(delete(Credential).filter_by(account_id=account.id, kind="password-link"))
    return account
