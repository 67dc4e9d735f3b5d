"""Synchronize the tables of questionnaires with a data set's imports and scales."""

from collections.abc import Iterable
from itertools import count

from sqlalchemy import delete, exists, insert, select
from sqlalchemy.orm import Session

from raterlens.data import ImportReport, Mapping, normalize_name
from raterlens.questionnaires import Catalog, Question, Questionnaire, list_question_names
from raterlens_backend.storage.questionnaire_tables import (
    ImportVersion,
    QuestionnaireRow,
    QuestionRow,
    VersionQuestion,
    VersionRow,
)
from raterlens_backend.storage.tables import Dataset, Import, generate_id


def update_questionnaires(session: Session, dataset_id: str) -> None:
    """Derive the questions, questionnaires and versions of the data set from its imports and its scales.

    Ids, version numbers and edits are kept. Rows that no import uses are deleted. The caller must have locked or
    created the data set.
    """
    session.flush()
    stored_links = session.execute(
        select(ImportVersion.import_id, VersionRow, QuestionnaireRow)
        .join(VersionRow, VersionRow.id == ImportVersion.version_id)
        .join(QuestionnaireRow)
        .where(QuestionnaireRow.dataset_id == dataset_id)
    )
    links = {import_id: (version, questionnaire) for import_id, version, questionnaire in stored_links}
    imports = session.scalars(select(Import).where(Import.dataset_id == dataset_id).order_by(Import.created_at)).all()
    is_unused = ~exists().where(
        VersionRow.questionnaire_id == QuestionnaireRow.id, ImportVersion.version_id == VersionRow.id
    )
    unused_names = list(
        session.scalars(select(QuestionnaireRow.name).where(QuestionnaireRow.dataset_id == dataset_id, is_unused))
    )
    catalog, usage = Catalog(), []
    # Linked imports come first, so that a new one cannot take the name of a questionnaire that is replayed later.
    for record in sorted(imports, key=lambda record: record.id not in links):
        mapping, report = Mapping.model_validate(record.mapping), ImportReport.model_validate(record.report)
        name = links[record.id][1].name if record.id in links else catalog.choose_questionnaire_name(mapping, report)
        if unused_names and not (record.id in links or mapping.questionnaire or catalog.find_questionnaire(name)):
            name = unused_names.pop()  # the import has replaced the last file of that questionnaire
        catalog = catalog.add_import(mapping, report, name=name)
        usage.append((record.id, name, list_question_names(mapping, report)))

    question_ids = _store_questions(session, dataset_id, catalog.questions.values())
    questionnaire_ids = _store_questionnaires(session, dataset_id, catalog.questionnaires)
    in_dataset = VersionRow.questionnaire_id.in_(questionnaire_ids.values())
    stored_versions = session.scalars(select(VersionRow).where(in_dataset)).all()
    numbers = {
        key: count(max((row.number for row in stored_versions if row.questionnaire_id == key), default=0) + 1)
        for key in questionnaire_ids.values()
    }
    versions: dict[tuple[str, frozenset[str]], VersionRow] = {}
    version_ids, members = {}, {}
    for import_id, name, question_names in usage:
        questionnaire_id = questionnaire_ids[normalize_name(name)]
        member_ids = [question_ids[normalize_name(question)] for question in question_names]
        key = (questionnaire_id, frozenset(member_ids))
        if key not in versions:
            versions[key] = (
                links[import_id][0]
                if import_id in links
                else VersionRow(id=generate_id(), questionnaire_id=key[0], number=next(numbers[key[0]]))
            )
        version_ids[import_id], members[versions[key].id] = versions[key].id, member_ids
    session.add_all(versions.values())
    session.flush()
    session.execute(delete(VersionRow).where(in_dataset, VersionRow.id.not_in(members)))
    session.execute(delete(ImportVersion).where(ImportVersion.version_id.in_(members)))
    session.execute(delete(VersionQuestion).where(VersionQuestion.version_id.in_(members)))
    if imports:
        session.execute(insert(ImportVersion), [{"import_id": a, "version_id": b} for a, b in version_ids.items()])
        rows = [
            {"version_id": version_id, "question_id": question_id, "position": position}
            for version_id, member_ids in members.items()
            for position, question_id in enumerate(member_ids)
        ]
        session.execute(insert(VersionQuestion), rows)


def backfill_questionnaires(session: Session) -> None:
    """Create the questionnaires of the data sets that were stored before these tables existed."""
    is_unlinked = ~exists().where(ImportVersion.import_id == Import.id)
    for dataset_id in session.scalars(select(Import.dataset_id).where(is_unlinked).distinct()).all():
        update_questionnaires(session, dataset_id)


def _store_questions(session: Session, dataset_id: str, questions: Iterable[Question]) -> dict[str, str]:
    """Replace the data set's questions with `questions`, and return their ids by normalized name."""
    scales = session.get_one(Dataset, dataset_id).facts["scales"]
    scale_names = {normalize_name(item): scale["name"] for scale in scales for item in scale["items"]}
    rows = session.scalars(select(QuestionRow).where(QuestionRow.dataset_id == dataset_id))
    stored = {normalize_name(row.name): row for row in rows}
    positions = count(max((row.position for row in stored.values()), default=-1) + 1)
    ids = {}
    for question in questions:
        key = normalize_name(question.name)
        row = stored.pop(key, None) or QuestionRow(id=generate_id(), position=next(positions), edits={})
        fields = question.model_dump(mode="json") | row.edits | {"dataset_id": dataset_id}
        if question.is_per_teacher:
            fields["about"] = "teacher"
        # The data set's scales decide, except for an item without stored answers, which is in none of them.
        if key in scale_names:
            fields["scale"] = scale_names[key]
            fields["kind"] = "scale_item" if fields["scale"] else fields["kind"]
        elif question.is_scored and not scales[0]["name"]:
            fields["scale"] = None
        elif question.is_scored and not question.scale:
            fields["kind"] = "single_rating"
        for name, value in fields.items():
            setattr(row, name, value)
        session.add(row)
        ids[key] = row.id
    for row in stored.values():
        session.delete(row)
    return ids


def _store_questionnaires(session: Session, dataset_id: str, questionnaires: list[Questionnaire]) -> dict[str, str]:
    """Replace the data set's questionnaires with `questionnaires`, and return their ids by normalized name."""
    rows = session.scalars(select(QuestionnaireRow).where(QuestionnaireRow.dataset_id == dataset_id))
    stored = {normalize_name(row.name): row for row in rows}
    ids = {}
    for entry in questionnaires:
        key = normalize_name(entry.name)
        row = stored.pop(key, None) or QuestionnaireRow(
            id=generate_id(), dataset_id=dataset_id, name=entry.name, is_for_teams=entry.is_for_teams
        )
        session.add(row)
        ids[key] = row.id
    for row in stored.values():
        session.delete(row)
    session.flush()
    return ids
