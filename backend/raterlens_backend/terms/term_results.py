"""The results of a term that need no model: totals, and the distribution of every question."""

from pydantic import BaseModel, Field

from raterlens.language import _
from raterlens.presentation import QuestionResult
from raterlens_backend.datasets.management import get_dataset
from raterlens_backend.directory.names import RecordId, Reference
from raterlens_backend.errors import NotFoundError
from raterlens_backend.questionnaires.storage import list_import_questionnaires
from raterlens_backend.storage.record_tables import Term
from raterlens_backend.storage.store import Store, find_row
from raterlens_backend.terms.answers import Mask, open_answers
from raterlens_backend.terms.progress import TermProgress, get_term_progress
from raterlens_backend.terms.totals import TermDataset, TermTotals, compute_term_totals, list_term_datasets


class TermSelection(BaseModel):
    dataset_id: RecordId | None = Field(None, description="By default the first of `datasets`")
    questionnaire_id: RecordId | None = Field(None, description="Count only this questionnaire's sheets in `questions`")


class TermQuestionnaire(Reference):
    sheet_count: int = Field(description="In this term, without expired sheets.")


class TermOverview(BaseModel):
    term: Reference
    datasets: list[TermDataset] = Field(description="All that have this term. Their figures are never added up.")
    dataset: TermDataset | None = Field(description="The one that is described; None if the term has no sheets.")
    progress: TermProgress | None = Field(description="None if the term has no sheets.")


class TermResults(TermOverview):
    totals: TermTotals
    questionnaires: list[TermQuestionnaire] = []
    questions: list[QuestionResult] = Field([], description="Those with an answer on a sheet that has not expired.")


def get_term_overview(store: Store, term_id: str, dataset_id: str | None) -> TermOverview:
    """Return the term's progress in `dataset_id`, or in its first data set for None.

    Raise NotFoundError if that data set has no sheets of the term.
    """
    with store.transaction() as session:
        term = Reference(id=term_id, name=find_row(session, Term, term_id).name)
        datasets = list_term_datasets(session, term_id)
    dataset = next((each for each in datasets if dataset_id in (None, each.id)), None)
    if dataset_id and dataset is None:
        raise NotFoundError(_("That data set has no sheets of this term."))
    progress = get_term_progress(store, dataset.id, term_id) if dataset else None
    return TermOverview(term=term, datasets=datasets, dataset=dataset, progress=progress)


def get_term_results(store: Store, term_id: str, selection: TermSelection) -> TermResults:
    """Return the term's results in one data set. Raise NotFoundError if `selection` names something that it lacks."""
    overview = get_term_overview(store, term_id, selection.dataset_id)
    with store.transaction() as session:
        results = TermResults(**dict(overview), totals=compute_term_totals(session, term_id, overview.dataset))
        if (dataset := overview.dataset) is None:
            return results
        questionnaires = list_import_questionnaires(session, dataset.id)
    if answers := open_answers(store, get_dataset(store, dataset.id), dataset.minimum_raters):
        masks: dict[str | None, Mask] = {None: answers.select_term(term_id)}
        for questionnaire_id, name, import_ids in questionnaires:
            mask = masks[None] & answers.select_imports(import_ids)
            if sheet_count := answers.ratings.count_sheets(mask):
                masks[questionnaire_id] = mask
                results.questionnaires.append(
                    TermQuestionnaire(id=questionnaire_id, name=name, sheet_count=sheet_count)
                )
        if selection.questionnaire_id not in masks:
            raise NotFoundError(_("That questionnaire has no sheets in this term."))
        results.questions = answers.describe(masks[selection.questionnaire_id])
    return results
