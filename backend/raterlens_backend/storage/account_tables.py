"""Tables of accounts, credentials, rate limits, submissions and the audit log."""

from datetime import datetime
from typing import Literal

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from raterlens.language import Language
from raterlens_backend.storage.record_tables import Department, Person
from raterlens_backend.storage.tables import Base, Entity, Json
from raterlens_backend.viewers import Role

AccountState = Literal["invited", "active", "disabled", "removed"]
CredentialKind = Literal["sign-in", "token", "metrics-token", "setup-link", "password-link", "sign-in-link"]


class Account(Entity):
    __tablename__ = "accounts"

    email: Mapped[str] = mapped_column(unique=True)  # in lower case
    name: Mapped[str]
    role: Mapped[Role]
    person_id: Mapped[str | None] = mapped_column(ForeignKey("people.id"), index=True)
    # The `target` that the account was given. Later imports link this label to the person; it grants nothing itself.
    reserved_label: Mapped[str | None]
    password_hash: Mapped[str | None]
    subject: Mapped[str | None] = mapped_column(unique=True)  # OpenID Connect's issuer and subject
    language: Mapped[Language | None]  # of its e-mail; None until it is invited or signs in
    last_sign_in: Mapped[datetime | None]
    disabled_at: Mapped[datetime | None]
    removed_at: Mapped[datetime | None]  # The e-mail address is retained while the audit log refers to the account.

    person: Mapped[Person | None] = relationship(lazy="joined")
    departments: Mapped[list[Department]] = relationship(
        secondary="account_departments", lazy="selectin", order_by=Department.name
    )

    @property
    def target(self) -> str | None:
        return self.person.label if self.person else None

    @property
    def person_name(self) -> str | None:
        return self.person.name if self.person else None

    @property
    def units(self) -> list[str]:
        return [department.name for department in self.departments]

    @property
    def department_ids(self) -> list[str]:
        return [department.id for department in self.departments]

    @property
    def state(self) -> AccountState:
        if self.removed_at:
            return "removed"
        if self.disabled_at:
            return "disabled"
        return "active" if self.password_hash or self.subject else "invited"


class AccountDepartment(Base):
    """A department of a dean, who also reads the reports of its descendants."""

    __tablename__ = "account_departments"

    account_id: Mapped[str] = mapped_column(ForeignKey("accounts.id", ondelete="CASCADE"), primary_key=True)
    department_id: Mapped[str] = mapped_column(ForeignKey("departments.id"), primary_key=True, index=True)


class Credential(Entity):
    """A random secret that authenticates an account, sent as a cookie, a bearer token or a link."""

    __tablename__ = "credentials"

    # None for the link that creates the first admin.
    account_id: Mapped[str | None] = mapped_column(ForeignKey("accounts.id", ondelete="CASCADE"), index=True)
    kind: Mapped[CredentialKind]
    digest: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    expires_at: Mapped[datetime]
    last_used_at: Mapped[datetime | None]

    account: Mapped[Account | None] = relationship(lazy="joined")


class PasswordAttempt(Entity):
    """A failed or pending password check, with one row per rate-limit key (`allowance`)."""

    __tablename__ = "password_attempts"

    allowance: Mapped[str] = mapped_column(index=True)


class Submission(Entity):
    """A POST request with an idempotency key. Its id is a hash."""

    __tablename__ = "submissions"

    is_complete: Mapped[bool] = mapped_column(default=False)
    location: Mapped[str | None]  # the Location header, if the response was a redirect


class AuditEntry(Entity):
    """An audit event. It stores only random ids and constants, so it can be retained after its subject is deleted."""

    __tablename__ = "audit_entries"
    __table_args__ = (Index("ix_audit_entries_created_at", "created_at"),)

    action: Mapped[str]
    account_id: Mapped[str | None] = mapped_column(index=True)
    by_token: Mapped[bool]
    address: Mapped[str | None]
    route: Mapped[str | None]
    objects: Mapped[Json]
    role: Mapped[Role | None]
