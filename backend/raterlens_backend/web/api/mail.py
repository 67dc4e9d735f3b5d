"""API routes for the delivery log."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from raterlens_backend.accounts.profiles import RecordId
from raterlens_backend.mail import delivery_log, outbox
from raterlens_backend.mail.delivery_log import MailQuery, MailStatus, MailView
from raterlens_backend.pagination import Listing
from raterlens_backend.web.dependencies import CurrentCaller, Id, Storage

router = APIRouter(prefix="/mail")


class QueuedMail(BaseModel):
    count: int


@router.get("")
def list_mail(store: Storage, query: Annotated[MailQuery, Query()]) -> Listing[MailView]:
    """List the delivery log, newest first."""
    return delivery_log.list_mail(store, query)


@router.get("/status")
def get_mail_status(store: Storage, release_id: RecordId | None = None) -> MailStatus:
    """Return whether mail is set up, and the counts of the delivery log."""
    return delivery_log.get_mail_status(store, release_id)


@router.post("/test", status_code=202)
def send_test_mail(store: Storage, me: CurrentCaller) -> QueuedMail:
    """Queue a test message to your own address. The delivery log shows its outcome."""
    outbox.queue_test_mail(store, me.account.id)
    return QueuedMail(count=1)


@router.post("/retry", status_code=202)
def retry_all_mail(store: Storage, release_id: RecordId | None = None) -> QueuedMail:
    """Try all failed and postponed messages again now."""
    return QueuedMail(count=delivery_log.retry_all_mail(store, release_id))


@router.post("/{mail_id}/retry", status_code=202)
def retry_mail(store: Storage, mail_id: Id) -> QueuedMail:
    """Try one unsent message again now."""
    delivery_log.retry_mail(store, mail_id)
    return QueuedMail(count=1)
