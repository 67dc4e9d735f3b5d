"""Edit a questionnaire's name, and the questions and scales that it shares with its data set."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints
from sqlalchemy import select
from sqlalchemy.orm import Session

from raterlens.data import (
    ALL_LANGUAGES_CONTEXT,
    MAX_COLUMNS,
    Mapping,
    QuestionSubject,
    normalize_answer,
    normalize_name,
    quote_text,
)
from raterlens.errors import InputError
from raterlens.language import _
from raterlens.questionnaires import Name, Text
from raterlens_backend.datasets.erasure import clear_caches
from raterlens_backend.datasets.management import (
    DatasetChangedError,
    DatasetMetadata,
    DatasetView,
    compute_dataset_metadata,
    get_dataset,
    load_dataset_ratings,
)
from raterlens_backend.errors import ConflictError
from raterlens_backend.questionnaires.listing import QuestionnaireView, QuestionView, get_questionnaire
from raterlens_backend.storage.questionnaire_records import update_questionnaires
from raterlens_backend.storage.questionnaire_tables import QuestionnaireRow, QuestionRow
from raterlens_backend.storage.store import Store, find_row, lock_row
from raterlens_backend.storage.tables import Dataset

MAX_LABEL_COUNT = 50
RequiredName = Annotated[Name, StringConstraints(min_length=1)]
Scales = dict[str, list[str]]


class QuestionChanges(BaseModel):
    """Changes to a question, which apply to every questionnaire that shares it. None keeps a value."""

    model_config = ConfigDict(extra="forbid")

    text: Annotated[Text, StringConstraints(min_length=1)] | None = None
    labels: Annotated[list[Name], Field(max_length=MAX_LABEL_COUNT)] | None = None  # lowest number first; "" for none
    about: QuestionSubject | None = None  # applies to later imports
    scale: Name | None = None  # a known or a new scale; "" makes the item a single rating


class QuestionnaireChanges(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: RequiredName | None = None
    questions: dict[str, QuestionChanges] = Field({}, max_length=MAX_COLUMNS)  # by question name
    scale_names: dict[str, RequiredName] = Field({}, max_length=MAX_COLUMNS)  # the new name by the current one


def edit_questionnaire(store: Store, questionnaire_id: str, changes: QuestionnaireChanges) -> QuestionnaireView:
    """Apply all of `changes` or none, and return the questionnaire.

    A change of scales reaches the data set and its saved mappings. Existing analyses keep their items.
    """
    view = get_questionnaire(store, questionnaire_id)
    snapshot = get_dataset(store, view.dataset_id)
    questions = {question.name: question for question in view.questions}
    for name, entry in changes.questions.items():
        _check_question_changes(questions.get(name), name, entry)
    scales = _compute_scales(view, changes)
    metadata = _check_scales(store, snapshot, scales) if scales != view.scales else None
    with store.transaction() as session:
        lock_row(session, Dataset, snapshot.id)
        dataset = find_row(session, Dataset, snapshot.id)
        stored_scales = DatasetMetadata.model_validate(dataset.facts).scales
        if dataset.ratings_version != snapshot.ratings_version or stored_scales != snapshot.scales:
            raise DatasetChangedError
        if changes.name:
            _rename_questionnaire(session, dataset, find_row(session, QuestionnaireRow, questionnaire_id), changes.name)
        for row in session.scalars(select(QuestionRow).where(QuestionRow.dataset_id == dataset.id)):
            if row.name in changes.questions:
                row.edits = row.edits | changes.questions[row.name].model_dump(exclude={"scale"}, exclude_none=True)
        if metadata:
            _store_scales(dataset, metadata, changes.scale_names)
        subjects = {name: entry.about for name, entry in changes.questions.items() if entry.about}
        for record in dataset.imports if metadata or subjects else ():
            record.mapping = _revise_mapping(record.mapping, record.report, scales if metadata else None, subjects)
        update_questionnaires(session, dataset.id)
    if metadata:
        clear_caches()
    return get_questionnaire(store, questionnaire_id)


def _check_question_changes(question: QuestionView | None, name: str, changes: QuestionChanges) -> None:
    if question is None:
        raise InputError(_("The questionnaire has no question {name}.").format(name=quote_text(name)))
    name = quote_text(question.text)
    if changes.scale and not question.is_scored:
        message = _("{name} is not scored, so it cannot be in a scale. To change its kind, import its files again.")
        raise InputError(message.format(name=name))
    if changes.about == "course" and question.is_per_teacher:
        message = _("{name} is answered for each teacher of a team, so it cannot be about the course.")
        raise InputError(message.format(name=name))
    if not changes.labels:
        return
    if question.kind in ("comment", "number", "choice"):
        raise InputError(_("{name} has no numbered categories to label.").format(name=name))
    low, high = question.scale_range or (1, len(changes.labels))
    if len(changes.labels) != high - low + 1:
        message = _("{name} runs from {low} to {high}, so it needs {count} labels. A label may be empty.")
        raise InputError(message.format(name=name, low=low, high=high, count=high - low + 1))
    keys = [normalize_answer(label) for label in changes.labels if label]
    if len(set(keys)) < len(keys):
        raise InputError(_("The labels of {name} must differ from each other.").format(name=name))


def _compute_scales(view: QuestionnaireView, changes: QuestionnaireChanges) -> Scales:
    """Return the data set's scales after `changes`. A question's scale may be given by its old or its new name."""
    for name in changes.scale_names.keys() - view.scales.keys():
        raise InputError(_("The data set has no scale {name}.").format(name=quote_text(name)))
    new_names = {name: changes.scale_names.get(name, name) for name in view.scales}
    if len(set(map(normalize_name, new_names.values()))) < len(new_names):
        raise InputError(_("Two scales cannot have the same name."))
    scales = {new_names[name]: list(items) for name, items in view.scales.items()}
    spellings = {normalize_name(name): new_name for name, new_name in new_names.items()}
    spellings |= {normalize_name(name): name for name in scales}
    for question, entry in changes.questions.items():
        if entry.scale is None:
            continue
        name = entry.scale and spellings.setdefault(normalize_name(entry.scale), entry.scale)
        if question not in scales.get(name, []):
            scales = {scale: [item for item in items if item != question] for scale, items in scales.items()}
            if name:
                scales.setdefault(name, []).append(question)
    if view.scales and not any(scales.values()):
        raise InputError(_("At least one question must stay in a scale."))
    return {name: items for name, items in scales.items() if items}


def _check_scales(store: Store, dataset: DatasetView, scales: Scales) -> DatasetMetadata:
    """Return the data set's metadata with the design check of `scales`, of which items without answers are omitted."""
    ratings = load_dataset_ratings(store, dataset)
    names = {normalize_name(item.name): item.name for item in ratings.items}
    rated = {
        name: tuple(names[key] for key in map(normalize_name, items) if key in names) for name, items in scales.items()
    }
    if not any(rated.values()):
        raise InputError(_("At least one question must stay in a scale."))
    return compute_dataset_metadata(ratings, {name: items for name, items in rated.items() if items})


def _rename_questionnaire(session: Session, dataset: Dataset, row: QuestionnaireRow, name: str) -> None:
    others = select(QuestionnaireRow.name).where(
        QuestionnaireRow.dataset_id == row.dataset_id, QuestionnaireRow.id != row.id
    )
    if normalize_name(name) in map(normalize_name, session.scalars(others)):
        raise ConflictError(_("The data set already has a questionnaire {name}.").format(name=quote_text(name)))
    for record in dataset.imports:
        if record.mapping.get("questionnaire") == row.name:
            record.mapping = record.mapping | {"questionnaire": name}
    row.name = name


def _store_scales(dataset: Dataset, metadata: DatasetMetadata, new_names: dict[str, str]) -> None:
    for analysis in dataset.analyses:
        facts = analysis.scale_facts or dataset.get_scale_facts(analysis.scale)
        analysis.scale = analysis.scale and new_names.get(analysis.scale, analysis.scale)
        analysis.scale_facts = facts | {"name": analysis.scale}
    dataset.facts = metadata.model_dump(context=ALL_LANGUAGES_CONTEXT)


def _revise_mapping(
    fields: dict[str, Any], report: dict[str, Any], scales: Scales | None, subjects: dict[str, QuestionSubject]
) -> dict[str, Any]:
    """Return the stored mapping `fields` with `scales`, unless None, and `subjects`, for later files to follow."""
    mapping = Mapping.model_validate(fields)
    items = {normalize_name(name): name for name in (*report["items"], *mapping.items)}
    names = items | {normalize_name(name): name for name in mapping.questions}
    questions: dict[str, dict[str, str]] = {
        names[key]: {"about": about} for name, about in subjects.items() if (key := normalize_name(name)) in names
    }
    if scales is None:
        return mapping.changed({"questions": questions}).model_dump(mode="json")
    members = {
        name: [items[key] for key in map(normalize_name, entry) if key in items] for name, entry in scales.items()
    }
    member_keys = {normalize_name(item) for entry in members.values() for item in entry}
    for key in items:
        questions.setdefault(names[key], {})["kind"] = "scale_item" if key in member_keys else "single_rating"
    # `added_items` would put an item back into the scale that it was added to.
    mapping = mapping.model_copy(update={"added_items": dict.fromkeys(mapping.added_items, "")})
    change = {"questions": questions, "scales": {name: entry for name, entry in members.items() if entry}}
    return mapping.changed(change).model_dump(mode="json")
