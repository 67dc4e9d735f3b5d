"""API routes for questionnaires."""

from typing import Annotated

from fastapi import APIRouter, Query

from raterlens_backend.pagination import Listing
from raterlens_backend.questionnaires import editing, listing
from raterlens_backend.questionnaires.editing import QuestionnaireChanges
from raterlens_backend.questionnaires.listing import QuestionnaireSummary, QuestionnaireView
from raterlens_backend.table_pages import TablePaging
from raterlens_backend.web.dependencies import Id, Storage

router = APIRouter(prefix="/questionnaires")


@router.get("")
def list_questionnaires(store: Storage, query: Annotated[TablePaging, Query()]) -> Listing[QuestionnaireSummary]:
    """List the questionnaires of all data sets. `search` also matches their questions and scales."""
    return listing.list_questionnaires(store, query.search, query)


@router.get("/{questionnaire_id}")
def get_questionnaire(store: Storage, questionnaire_id: Id) -> QuestionnaireView:
    """Return a questionnaire with its questions and versions, and the scales of its data set."""
    return listing.get_questionnaire(store, questionnaire_id)


@router.patch("/{questionnaire_id}")
def edit_questionnaire(store: Storage, questionnaire_id: Id, changes: QuestionnaireChanges) -> QuestionnaireView:
    """Rename a questionnaire or scales, or change the text, labels, subject or scale of questions."""
    return editing.edit_questionnaire(store, questionnaire_id, changes)
