"""The page of retention periods."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from raterlens_backend.errors import ConflictError
from raterlens_backend.retention.changes import RetentionChange, change_periods, preview_periods
from raterlens_backend.retention.periods import MAX_MONTHS, RetentionPeriods, get_periods
from raterlens_backend.web.dependencies import FormQuery, Storage
from raterlens_backend.web.forms.account_forms import render_form_error
from raterlens_backend.web.rendering import build_redirect, render_page

router = APIRouter(prefix="/retention")


class PeriodsQuery(FormQuery, RetentionPeriods, extra="ignore"):
    pass


class ChangeForm(FormQuery, RetentionChange, extra="ignore"):
    pass


@router.get("")
def show_retention_periods(request: Request, store: Storage, saved: bool = False) -> Response:
    return render_page(
        request, "retention/periods.html", periods=get_periods(store), saved=saved, max_months=MAX_MONTHS
    )


@router.get("/preview")
def show_retention_preview(request: Request, store: Storage, periods: Annotated[PeriodsQuery, Query()]) -> Response:
    return render_page(request, "retention/preview.html", periods=periods, preview=preview_periods(store, periods))


@router.post("")
def change_retention_periods(request: Request, store: Storage, change: Annotated[ChangeForm, Form()]) -> Response:
    try:
        change_periods(store, change)
    except ConflictError as error:
        preview = preview_periods(store, change)
        return render_form_error(request, error, "retention/preview.html", periods=change, preview=preview)
    return build_redirect("/retention?saved=1")
