"""`raterlens recover`: restore access to an account. It requires shell access to the data directory."""

from typing import Annotated

import typer

from raterlens.errors import InputError
from raterlens_cli.installation import DataDirectoryOption, open_store


def recover_account(
    email: Annotated[str, typer.Argument(help="The address of the account.")],
    sign_in: Annotated[
        bool, typer.Option("--sign-in", help="Sign in once, and keep the password and the tokens.")
    ] = False,
    url: Annotated[
        str, typer.Option(help="The server's address, unless RATERLENS_PUBLIC_URL is set.")
    ] = "http://127.0.0.1:8000",
    data_dir: DataDirectoryOption = None,
) -> None:
    """Print a one-time link that sets a new password for an account."""
    from raterlens_backend.accounts import audit, links, management
    from raterlens_backend.accounts.settings import AccountSettings

    store, settings = open_store(data_dir, must_exist=True), AccountSettings.from_environment()
    accounts = {account.email: account for account in management.list_all_accounts(store)}
    account = accounts.get(email.strip().lower())
    if account is None:
        admins = ", ".join(
            other.email for other in accounts.values() if other.role == "admin" and other.state != "disabled"
        )
        hint = f"The admins are {admins}." if admins else "Start the server: it prints a link for the first admin."
        raise InputError(f"There is no account {email!r} in {store.directory.root}. {hint}")
    if account.state == "disabled":
        raise InputError(f"The account {account.email} is disabled. An admin must enable it first.")
    url = settings.public_url or url
    if sign_in:
        link = links.create_sign_in_link(store, account.id, url)
    else:
        link = links.create_reset_link(store, settings, account.id, url)
    audit.record_events(store, [audit.AuditEvent(action="link", objects={"account": account.id})])
    typer.echo(f"Open this link before {link.expires_at:%Y-%m-%d %H:%M} UTC:\n{link.url}")
