"""Load the stored questionnaires of a data set. `update_questionnaires` keeps them in step with its imports."""

from collections import defaultdict

from sqlalchemy import select
from sqlalchemy.orm import Session

from raterlens.data import Mapping
from raterlens.questionnaires import Catalog, Question, Questionnaire, QuestionnaireVersion
from raterlens_backend.storage.questionnaire_records import update_questionnaires as update_questionnaires
from raterlens_backend.storage.questionnaire_tables import (
    ImportVersion,
    QuestionnaireRow,
    QuestionRow,
    VersionQuestion,
    VersionRow,
)
from raterlens_backend.storage.record_tables import ImportPart, Offering
from raterlens_backend.storage.tables import Dataset, Import


def load_questions(session: Session, dataset_id: str) -> dict[str, Question]:
    """Return the questions of the data set by name, with their edits, in order of first use."""
    rows = session.scalars(
        select(QuestionRow).where(QuestionRow.dataset_id == dataset_id).order_by(QuestionRow.position)
    )
    return {row.name: Question.model_validate(row, from_attributes=True) for row in rows}


def list_import_questionnaires(session: Session, dataset_id: str) -> list[tuple[str, str, list[str]]]:
    """Return the id, the name and the import ids of each questionnaire of the data set, by name."""
    query = (
        select(QuestionnaireRow.id, QuestionnaireRow.name, ImportVersion.import_id)
        .select_from(ImportVersion)
        .join(VersionRow)
        .join(QuestionnaireRow)
        .where(QuestionnaireRow.dataset_id == dataset_id)
        .order_by(QuestionnaireRow.name)
    )
    import_ids = defaultdict(list)
    for questionnaire_id, name, import_id in session.execute(query):
        import_ids[questionnaire_id, name].append(import_id)
    return [(*key, ids) for key, ids in import_ids.items()]


def load_version_questions(session: Session, dataset_id: str) -> dict[str, list[str]]:
    """Return the question names, in order, by the id of each version of the data set's questionnaires."""
    query = select(VersionQuestion.version_id, QuestionRow.name).join(QuestionRow).order_by(VersionQuestion.position)
    names = defaultdict(list)
    for version_id, name in session.execute(query.where(QuestionRow.dataset_id == dataset_id)):
        names[version_id].append(name)
    return names


def load_catalog(session: Session, dataset_id: str | None) -> Catalog:
    """Return the catalog of the data set; an empty one if `dataset_id` is None or unknown."""
    dataset = session.get(Dataset, dataset_id) if dataset_id else None
    if dataset is None:
        return Catalog()
    names = load_version_questions(session, dataset.id)
    in_dataset = QuestionnaireRow.dataset_id == dataset.id
    links = select(ImportVersion).join(VersionRow).join(QuestionnaireRow).where(in_dataset)
    latest_mappings = dict(
        session.execute(
            links.join(Import).with_only_columns(VersionRow.id, Import.mapping).order_by(Import.created_at)
        ).all()
    )
    course_types = session.execute(
        links.join(ImportPart, ImportPart.import_id == ImportVersion.import_id)
        .join(Offering)
        .where(Offering.course_type.is_not(None))
        .with_only_columns(QuestionnaireRow.id, Offering.course_type)
        .distinct()
    ).all()
    questionnaires: dict[str, Questionnaire] = {}
    order = (QuestionnaireRow.created_at, QuestionnaireRow.name, VersionRow.number)
    for row, version in session.execute(
        select(QuestionnaireRow, VersionRow).join(VersionRow).where(in_dataset).order_by(*order)
    ):
        types = sorted(str(name) for key, name in course_types if key == row.id)
        entry = Questionnaire(name=row.name, is_for_teams=row.is_for_teams, course_types=types)
        mapping = Mapping.model_validate(latest_mappings[version.id])
        questionnaires.setdefault(row.id, entry).versions.append(
            QuestionnaireVersion(number=version.number, questions=names[version.id], mapping=mapping)
        )
    return Catalog(
        questions=load_questions(session, dataset.id),
        questionnaires=list(questionnaires.values()),
        low_is_best=dataset.facts["scales"][0]["low_is_best"],
    )
