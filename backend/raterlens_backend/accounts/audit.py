"""The audit log. Entries store ids only; names are resolved when the log is read."""

import logging
import math
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import String, cast, func, or_, select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from raterlens_backend.errors import DiskFullError
from raterlens_backend.pagination import Listing, ListPaging
from raterlens_backend.storage.account_tables import Account, AuditEntry
from raterlens_backend.storage.release_tables import Release
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Dataset, Run
from raterlens_backend.viewers import Role

log = logging.getLogger(__name__)

AuditAction = Literal[
    "sign-in",
    "failed-sign-in",
    "sign-out",
    "upload",
    "import",
    "analysis",
    "release",
    "withdrawal",
    "opening",
    "download",
    "deletion",
    "invitation",
    "account-change",
    "account-disabled",
    "account-enabled",
    "link",
    "password",
    "token",
    "revocation",
    "dossier-link",
    "dossier-revocation",
    "refusal",
    "rename",
    "merge",
    "split",
    "erasure",
    "change",
]


class AuditEvent(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    action: AuditAction
    account_id: str | None = Field(
        None, description="The acting account; None for an anonymous client or the server itself"
    )
    by_token: bool = False
    address: str | None = None
    route: str | None = Field(None, description="The HTTP method and the path pattern")
    objects: dict[str, str] = Field({}, description="The random ids of the affected objects, by kind")
    role: Role | None = Field(None, description="The role assigned to an account")


class AuditEntryView(AuditEvent):
    id: str
    created_at: datetime
    names: dict[str, str] = Field({}, description="The names of the accounts and data sets that still exist, by id")


class AuditQuery(ListPaging):
    search: str = Field("", description="A substring of an e-mail address or of an id")
    action: AuditAction | None = None


def record_events(store: Store, events: Sequence[AuditEvent]) -> None:
    """Insert audit entries for `events`, or log them as errors if the database cannot be written."""
    try:
        with store.transaction() as session:
            for event in events:
                objects = event.objects | _find_parent_dataset(session, event.objects)
                session.add(AuditEntry(**event.model_dump(exclude={"objects"}), objects=objects))
    except (DiskFullError, OperationalError):
        # The action is already committed, and a full disk must not block the deletion that would free space.
        for event in events:
            log.error("The audit log could not take this entry: %s", event.model_dump_json())


def list_entries(store: Store, query: AuditQuery) -> Listing[AuditEntryView]:
    """Return one page of the audit entries that match `query`, newest first."""
    entries = select(AuditEntry).filter_by(action=query.action) if query.action else select(AuditEntry)
    if search_text := "".join(filter(str.isprintable, query.search)).strip().lower():
        objects = cast(AuditEntry.objects, String)
        is_involved = or_(AuditEntry.account_id == Account.id, objects.contains(Account.id))
        matching_accounts = select(Account.id).where(Account.email.contains(search_text, autoescape=True), is_involved)
        entries = entries.where(or_(matching_accounts.exists(), objects.contains(search_text, autoescape=True)))
    with store.transaction() as session:
        total = session.scalars(select(func.count()).select_from(entries.subquery())).one()
        start = min((query.page - 1) * query.size, total)
        page_query = entries.order_by(AuditEntry.created_at.desc(), AuditEntry.id).offset(start).limit(query.size)
        rows = [AuditEntryView.model_validate(entry) for entry in session.scalars(page_query)]
        ids = {object_id for row in rows for object_id in _list_event_ids(row)}
        accounts = select(Account.id, Account.email).where(Account.id.in_(ids))
        datasets = select(Dataset.id, Dataset.name).where(Dataset.id.in_(ids))
        names = {row[0]: row[1] for row in session.execute(accounts.union_all(datasets))}
    for row in rows:
        row.names = {object_id: names[object_id] for object_id in _list_event_ids(row) if object_id in names}
    return Listing(total=total, page=query.page, pages=math.ceil(total / query.size), rows=rows)


def _find_parent_dataset(session: Session, objects: dict[str, str]) -> dict[str, str]:
    """Return `{"dataset": id}` for the analysis, evaluation or release in `objects`, or {} if there is none.

    With this entry, a search by data set finds the event.
    """
    run = session.get(Run, run_id) if (run_id := objects.get("analysis") or objects.get("evaluation")) else None
    release = session.get(Release, objects["release"]) if "release" in objects else None
    return {"dataset": child.dataset_id} if (child := run or release) else {}


def _list_event_ids(event: AuditEvent) -> list[str]:
    return [*filter(None, [event.account_id]), *event.objects.values()]
