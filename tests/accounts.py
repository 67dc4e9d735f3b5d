"""Accounts and HTTP clients for tests. The password's hash uses minimal Argon2 costs."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cache

from fastapi.testclient import TestClient
from pwdlib.hashers.argon2 import Argon2Hasher
from sqlalchemy import select

from raterlens_backend.accounts.credentials import issue_credential
from raterlens_backend.accounts.management import get_account
from raterlens_backend.accounts.profiles import Profile
from raterlens_backend.accounts.scopes import open_scope_resolver
from raterlens_backend.storage.account_tables import Account, AuditEntry, Credential, PasswordAttempt
from raterlens_backend.storage.tables import Base, generate_id
from raterlens_backend.viewers import Viewer
from tests.server import ADMIN, API

PASSWORD = ADMIN["password"]


@dataclass(frozen=True)
class AccountCredentials:
    id: str
    email: str
    token: str
    token_id: str


def add_account(store, email: str, role: str, target: str | None = None, units=(), **record_ids) -> AccountCredentials:
    account = Account(id=generate_id(), email=email, password_hash=_hash_password())
    # Not validated, so that a test can have a teacher or a dean who reads nothing.
    profile = Profile.model_construct(role=role, target=target, units=list(units), **record_ids)
    with store.transaction() as session:
        with open_scope_resolver(session) as resolver:
            resolver.apply_profile(account, profile)
            session.add(account)
        session.flush()
        credential, token = issue_credential(session, account.id, "token", timedelta(days=1))
    return AccountCredentials(account.id, email, token, credential.id)


def create_viewer(store, role: str, **links) -> Viewer:
    """Return the viewer of a new account with `role`, and with `links` as for `add_account`."""
    return get_account(store, add_account(store, f"{generate_id()}@example.org", role, **links).id).viewer


def create_api_client(app, account: AccountCredentials) -> TestClient:
    return TestClient(app, base_url="http://localhost", headers={"Authorization": f"Bearer {account.token}"})


def create_browser_client(app, address: str = "192.0.2.1", url: str = "http://localhost") -> TestClient:
    """Return a client that stores cookies and sends a browser's same-origin headers."""
    headers = {"Accept": "text/html", "Origin": url}
    return TestClient(app, base_url=url, headers=headers, client=(address, 50000), follow_redirects=False)


def sign_in(client: TestClient, email: str, password: str = PASSWORD, **fields: str):
    return client.post(f"{API}/auth/sign-in", data={"email": email, "password": password} | fields)


def is_signed_in(client: TestClient) -> bool:
    return client.get(f"{API}/me").status_code == 200


def advance_time(store, **duration: float) -> None:
    """Simulate the passage of `duration` by backdating credentials, attempts, audit entries and removals."""
    with store.transaction() as session:
        for row in session.scalars(select(Credential)):
            row.expires_at -= timedelta(**duration)
        for table in (PasswordAttempt, AuditEntry):
            for row in session.scalars(select(table)):
                row.created_at -= timedelta(**duration)
        for row in session.scalars(select(Account).where(Account.removed_at.is_not(None))):
            row.removed_at -= timedelta(**duration)


def dump_database(store, *names: str) -> str:
    """Return the rows of the tables `names`, or of all tables, as text."""
    tables = [table for table in Base.metadata.sorted_tables if table.name in names or not names]
    with store.engine.connect() as connection:
        return str([connection.execute(select(table)).all() for table in tables])


@cache
def _hash_password() -> str:
    return Argon2Hasher(time_cost=1, memory_cost=8, parallelism=1).hash(PASSWORD)
