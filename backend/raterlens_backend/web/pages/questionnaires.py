"""The pages that list, show and edit questionnaires."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from raterlens.data import MAX_COLUMNS
from raterlens.errors import InputError
from raterlens_backend.datasets.management import DatasetChangedError
from raterlens_backend.errors import ConflictError
from raterlens_backend.questionnaires import editing, listing
from raterlens_backend.table_pages import TablePaging
from raterlens_backend.web.dependencies import Id, Storage
from raterlens_backend.web.forms.questionnaire_form import parse_questionnaire_changes
from raterlens_backend.web.rendering import build_redirect, render_page

router = APIRouter(prefix="/questionnaires")


async def _read_form(request: Request) -> dict[str, str]:
    return {name: str(value) for name, value in (await request.form()).items()}


@router.get("")
def show_questionnaires(request: Request, store: Storage, query: Annotated[TablePaging, Query()]) -> Response:
    page = listing.list_questionnaires(store, query.search, query)
    return render_page(request, "questionnaires/list.html", query=query, page=page)


@router.get("/{questionnaire_id}")
def show_questionnaire(request: Request, store: Storage, questionnaire_id: Id) -> Response:
    questionnaire = listing.get_questionnaire(store, questionnaire_id)
    return render_page(request, "questionnaires/questionnaire.html", questionnaire=questionnaire)


@router.get("/{questionnaire_id}/edit")
def show_questionnaire_form(request: Request, store: Storage, questionnaire_id: Id) -> Response:
    questionnaire = listing.get_questionnaire(store, questionnaire_id)
    return render_page(request, "questionnaires/edit.html", questionnaire=questionnaire, entered={}, error=None)


@router.post("/{questionnaire_id}/edit", form_limits={"max_fields": 2 * MAX_COLUMNS})
def submit_questionnaire(
    request: Request, store: Storage, questionnaire_id: Id, form_data: Annotated[dict[str, str], Depends(_read_form)]
) -> Response:
    try:
        editing.edit_questionnaire(store, questionnaire_id, parse_questionnaire_changes(form_data))
    except (InputError, ConflictError) as error:
        questionnaire = listing.get_questionnaire(store, questionnaire_id)
        # The entries belong to the rows that the page showed, which a concurrent import may have changed.
        entered = {} if isinstance(error, DatasetChangedError) else form_data
        response = render_page(
            request, "questionnaires/edit.html", questionnaire=questionnaire, entered=entered, error=str(error)
        )
        response.status_code = 409 if isinstance(error, ConflictError) else 422
        return response
    return build_redirect(f"/questionnaires/{questionnaire_id}")
