"""List, search and read questionnaires."""

from collections import defaultdict
from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import ColumnElement, and_, distinct, exists, func, or_, select, true
from sqlalchemy.orm import Session

from raterlens.questionnaires import Catalog, Question
from raterlens_backend.pagination import Listing, ListPaging
from raterlens_backend.questionnaires.storage import load_questions, load_version_questions
from raterlens_backend.storage.questionnaire_tables import (
    ImportVersion,
    QuestionnaireRow,
    QuestionRow,
    VersionQuestion,
    VersionRow,
)
from raterlens_backend.storage.search import match_search, paginate_query, split_search
from raterlens_backend.storage.store import Store, find_row
from raterlens_backend.storage.tables import Dataset, Import


class QuestionnaireSummary(BaseModel):
    id: str
    name: str
    dataset_id: str
    dataset_name: str
    question_count: int  # over all versions
    version_count: int
    file_count: int


class VersionFile(BaseModel):
    id: str  # of the import
    filename: str
    created_at: datetime


class VersionView(BaseModel):
    number: int
    questions: list[str]  # names, in order
    files: list[VersionFile]


class QuestionView(Question):
    is_current: bool  # the version of the latest file has it
    shared_with: list[str]  # the names of the other questionnaires that have it


class QuestionnaireView(BaseModel):
    id: str
    name: str
    dataset_id: str
    dataset_name: str
    low_is_best: bool  # a reversed question runs the other way
    questions: list[QuestionView]  # those of the latest file first
    scales: dict[str, list[str]]  # all scales of the data set; empty if it has one unnamed scale
    versions: list[VersionView]


def list_questionnaires(store: Store, search: str, paging: ListPaging) -> Listing[QuestionnaireSummary]:
    """Return a page of questionnaires. Each word of `search` must be in a name, a scale or a question's text."""
    of_questionnaire = VersionRow.questionnaire_id == QuestionnaireRow.id
    counts = {
        "question_count": select(func.count(distinct(VersionQuestion.question_id))).join(VersionRow),
        "version_count": select(func.count(VersionRow.id)),
        "file_count": select(func.count(ImportVersion.import_id)).join(VersionRow),
    }
    query = (
        select(
            *(QuestionnaireRow.id, QuestionnaireRow.name, QuestionnaireRow.dataset_id),
            Dataset.name.label("dataset_name"),
            *(query.where(of_questionnaire).scalar_subquery().label(name) for name, query in counts.items()),
        )
        .join(Dataset)
        .where(and_(true(), *map(_match_word, split_search(search))))
        .order_by(Dataset.created_at.desc(), func.lower(QuestionnaireRow.name), QuestionnaireRow.id)
    )
    with store.transaction() as session:
        page = paginate_query(session, query, paging)
    rows = [QuestionnaireSummary.model_validate(row, from_attributes=True) for row in page.rows]
    return Listing(total=page.total, page=page.page, pages=page.pages, rows=rows)


def get_questionnaire(store: Store, questionnaire_id: str) -> QuestionnaireView:
    with store.transaction() as session:
        row = find_row(session, QuestionnaireRow, questionnaire_id)
        dataset = find_row(session, Dataset, row.dataset_id)
        questions, names = load_questions(session, dataset.id), load_version_questions(session, dataset.id)
        versions = _load_versions(session, row.id, names)
        others = select(VersionRow.id, QuestionnaireRow.name).join(QuestionnaireRow).order_by(QuestionnaireRow.name)
        others = others.where(QuestionnaireRow.dataset_id == dataset.id, QuestionnaireRow.id != row.id)
        users: dict[str, dict[str, None]] = defaultdict(dict)
        for version_id, other_name in session.execute(others):
            for name in names[version_id]:
                users[name][other_name] = None
    current = max(versions, key=lambda version: (version.files[-1].created_at, version.number)).questions
    all_names = dict.fromkeys([*current, *(name for version in versions for name in version.questions)])
    scales = {scale: list(items) for scale, items in Catalog(questions=questions).scales.items()}
    return QuestionnaireView(
        id=row.id,
        name=row.name,
        dataset_id=dataset.id,
        dataset_name=dataset.name,
        low_is_best=dataset.facts["scales"][0]["low_is_best"],
        questions=[
            QuestionView(**dict(questions[name]), is_current=name in current, shared_with=list(users[name]))
            for name in all_names
        ],
        scales=scales,
        versions=versions,
    )


def _load_versions(session: Session, questionnaire_id: str, names: dict[str, list[str]]) -> list[VersionView]:
    query = (
        select(VersionRow, Import.id, Import.filename, Import.created_at)
        .join(ImportVersion, ImportVersion.version_id == VersionRow.id)
        .join(Import)
        .where(VersionRow.questionnaire_id == questionnaire_id)
        .order_by(VersionRow.number, Import.created_at)
    )
    versions: dict[str, VersionView] = {}
    for row, import_id, filename, created_at in session.execute(query):
        version = versions.setdefault(row.id, VersionView(number=row.number, questions=names[row.id], files=[]))
        version.files.append(VersionFile(id=import_id, filename=filename, created_at=created_at))
    return list(versions.values())


def _match_word(word: str) -> ColumnElement[bool]:
    has_question = exists().where(
        VersionRow.questionnaire_id == QuestionnaireRow.id,
        VersionQuestion.version_id == VersionRow.id,
        VersionQuestion.question_id == QuestionRow.id,
        match_search(word, QuestionRow.name, QuestionRow.text, QuestionRow.scale),
    )
    return or_(match_search(word, QuestionnaireRow.name, Dataset.name), has_question)
