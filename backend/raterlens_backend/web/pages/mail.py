"""The page of the delivery log."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from raterlens_backend.accounts.profiles import RecordId
from raterlens_backend.mail import delivery_log, outbox
from raterlens_backend.web.dependencies import CurrentCaller, FormQuery, Id, Storage
from raterlens_backend.web.rendering import build_redirect, render_page

router = APIRouter(prefix="/mail")


class MailPageQuery(FormQuery, delivery_log.MailQuery):
    pass


@router.get("")
def show_delivery_log(request: Request, store: Storage, query: Annotated[MailPageQuery, Query()]) -> Response:
    page, status = delivery_log.list_mail(store, query), delivery_log.get_mail_status(store, query.release_id)
    return render_page(request, "mail/log.html", page=page, query=query, status=status)


@router.post("/test")
def send_test_mail(store: Storage, me: CurrentCaller) -> Response:
    outbox.queue_test_mail(store, me.account.id)
    return build_redirect("/mail")


@router.post("/retry")
def retry_all_mail(store: Storage, release_id: RecordId | None = None) -> Response:
    delivery_log.retry_all_mail(store, release_id)
    return build_redirect(f"/mail?release_id={release_id}" if release_id else "/mail")


@router.post("/{mail_id}/retry")
def retry_mail(store: Storage, mail_id: Id) -> Response:
    delivery_log.retry_mail(store, mail_id)
    return build_redirect("/mail")
