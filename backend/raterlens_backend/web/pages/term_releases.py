"""Pages on which the office releases a term and manages its release. Readers' pages are in `term_reports`."""

from functools import partial
from typing import Annotated, Any

import pandas as pd
from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import BaseModel, ValidationError

from raterlens.errors import InputError
from raterlens.language import get_language
from raterlens.presentation import find_unrenderable_words, format_withholding
from raterlens.publication import WithheldResult
from raterlens_backend.errors import ConflictError
from raterlens_backend.mail.delivery_log import get_mail_status
from raterlens_backend.publications import pdf_exports, stages, term_releases
from raterlens_backend.publications.missing_accounts import count_teachers_without_account
from raterlens_backend.publications.releases import RecordedRelease, get_release
from raterlens_backend.publications.stages import StageTimes
from raterlens_backend.publications.term_candidates import TermCandidate
from raterlens_backend.publications.term_releases import TermReleaseRequest
from raterlens_backend.publications.term_reports import find_current_id
from raterlens_backend.storage.store import Store
from raterlens_backend.table_pages import TablePaging, paginate_table
from raterlens_backend.web.dependencies import FormQuery, Id, Queue, Storage
from raterlens_backend.web.forms.account_forms import render_form_error
from raterlens_backend.web.rendering import build_redirect, render_page

router = APIRouter()

PREVIEW_TEMPLATE, RELEASE_TEMPLATE = "releases/term_preview.html", "releases/term_release.html"


class WithheldQuery(FormQuery, TablePaging):
    pass


class StageForm(BaseModel):
    """Unvalidated days, so that an invalid form can be rendered again. An empty one stands for the default."""

    teachers_from: str = ""
    deans_from: str = ""


class ReleaseForm(StageForm):
    title: str = ""
    send_notices: bool = False


@router.get("/evaluations/{evaluation_id}/release")
def show_term_preview(
    request: Request, store: Storage, evaluation_id: Id, query: Annotated[WithheldQuery, Query()]
) -> Response:
    return render_page(request, PREVIEW_TEMPLATE, **_build_preview_context(store, evaluation_id, query, None))


@router.post("/evaluations/{evaluation_id}/release")
def release_term(request: Request, store: Storage, evaluation_id: Id, form: Annotated[ReleaseForm, Form()]) -> Response:
    try:
        release = term_releases.release_term(store, evaluation_id, TermReleaseRequest(**_get_filled_fields(form)))
    except (InputError, ConflictError, ValidationError) as error:
        context = _build_preview_context(store, evaluation_id, WithheldQuery(), form)
        return render_form_error(request, error, PREVIEW_TEMPLATE, **context)
    return build_redirect(f"/releases/{release.id}")


@router.post("/releases/{release_id}/stages")
def reschedule_stages(request: Request, store: Storage, release_id: Id, form: Annotated[StageForm, Form()]) -> Response:
    try:
        stages.reschedule_stages(store, release_id, StageTimes(**_get_filled_fields(form)))
    except (InputError, ValidationError) as error:
        if not (release := get_release(store, release_id)).term:
            raise
        return render_form_error(request, error, RELEASE_TEMPLATE, **_build_release_context(store, release))
    return build_redirect(f"/releases/{release_id}")


@router.post("/releases/{release_id}/course-pdfs")
def start_pdf_export(queue: Queue, release_id: Id) -> Response:
    pdf_exports.start_export(queue, release_id, get_language())
    return build_redirect(f"/releases/{release_id}#course-pdfs")


def render_term_release(request: Request, store: Store, release: RecordedRelease) -> Response:
    return render_page(request, RELEASE_TEMPLATE, **_build_release_context(store, release))


def _get_filled_fields(form: BaseModel) -> dict[str, Any]:
    return {name: value for name, value in form if value != ""}


def _build_release_context(store: Store, release: RecordedRelease) -> dict[str, Any]:
    return {
        "release": release,
        "current_id": find_current_id(store, release.id),
        "export": pdf_exports.find_export(store, release.id),
        "missing_account_count": count_teachers_without_account(store, release.id),
        "mail": get_mail_status(store, release.id),
    }


def _build_preview_context(
    store: Store, evaluation_id: str, query: WithheldQuery, form: ReleaseForm | None
) -> dict[str, Any]:
    """Return the variables of the preview. Without a submitted `form`, its fields have their defaults."""
    candidate = TermCandidate(store, evaluation_id)
    preview, origin = candidate.build_preview(), candidate.build_release_source()
    times = stages.resolve_stage_times(StageTimes(), candidate.current_release)
    days = {f"{audience}_from": time.date().isoformat() for audience, time in times.items()}
    withheld = pd.DataFrame(map(dict, preview.withheld), columns=list(WithheldResult.model_fields), dtype=object)
    gate = candidate.build_gate()
    return {
        "evaluation": candidate.evaluation,
        "preview": preview,
        "about": gate.about,
        "is_simulated": origin.simulated,
        "form": form or ReleaseForm(title=origin.title, send_notices=True, **days),
        "query": query,
        "page": paginate_table(withheld, "display_name", query, sort_key=withheld["kind"] != "offering"),
        "why": partial(format_withholding, gate.about),
        "without_font": find_unrenderable_words(" ".join(teacher.display_name for teacher in gate.teachers)),
    }
