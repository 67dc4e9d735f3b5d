"""The forms that edit a proposed questionnaire and a stored one.

Questions are referenced by index, with their names in a JSON field, because browsers normalize line breaks.
"""

from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from raterlens.errors import InputError
from raterlens.language import _
from raterlens.questionnaires import QuestionnaireAnswers
from raterlens.validation_messages import describe_validation_error
from raterlens_backend.questionnaires.editing import QuestionnaireChanges

_SHOWN_ADAPTER = TypeAdapter(list[tuple[str, dict[str, str | bool]]])
_PREFIX, _SHOWN_SUFFIX = "questionnaire-", "-shown"


def parse_questionnaire_edits(form_data: Mapping[str, str], earlier: QuestionnaireAnswers) -> QuestionnaireAnswers:
    """Return `earlier` with the changes that the user made in the editors of templates/questionnaires/review.html.

    Only fields that differ from what the page showed are edits, so that the others follow later answers.
    """
    answers = earlier.model_dump()
    try:
        for field in [name for name in form_data if name.startswith(_PREFIX) and name.endswith(_SHOWN_SUFFIX)]:
            prefix = field.removesuffix(_SHOWN_SUFFIX)
            for name, changes in _read_changes(form_data, prefix).items():
                answers["questions"][name] = answers["questions"].get(name, {}) | changes
            if (name := form_data.get(f"{prefix}-name", "")) != form_data.get(f"{prefix}-shown-name", ""):
                answers["names"][prefix.removeprefix(_PREFIX)] = name
        return QuestionnaireAnswers.model_validate(answers)
    except ValidationError as error:
        raise _build_input_error(error) from None


def parse_questionnaire_changes(form_data: Mapping[str, str]) -> QuestionnaireChanges:
    """Return the changes that the user made in templates/questionnaires/edit.html."""
    try:
        questions = _read_changes(form_data, "questions")
        for changes in questions.values():
            if "labels" in changes:
                changes["labels"] = _split_labels(changes["labels"])
        scale_names = {name: changes["name"] for name, changes in _read_changes(form_data, "scales").items()}
        return QuestionnaireChanges(name=form_data.get("name"), questions=questions, scale_names=scale_names)
    except ValidationError as error:
        raise _build_input_error(error) from None


def _read_changes(form_data: Mapping[str, str], prefix: str) -> dict[str, dict[str, Any]]:
    """Return by name the fields `prefix-INDEX-FIELD` whose values differ from those in the field `prefix-shown`."""
    changes: dict[str, dict[str, Any]] = {}
    shown = _SHOWN_ADAPTER.validate_json(form_data.get(prefix + _SHOWN_SUFFIX, "[]"))
    for index, (name, shown_values) in enumerate(shown):
        for field, shown_value in shown_values.items():
            key = f"{prefix}-{index}-{field}"
            value = key in form_data if isinstance(shown_value, bool) else form_data.get(key, shown_value)
            if value != shown_value:
                changes.setdefault(name, {})[field] = value
    return changes


def _split_labels(text: str) -> list[str]:
    """Return the labels in `text`, which are separated by "|"; [] if all are empty."""
    labels = [label.strip() for label in text.split("|")]
    return labels if any(labels) else []


def _build_input_error(error: ValidationError) -> InputError:
    cause = describe_validation_error(error.errors()[0]).rstrip(".")
    return InputError(_("The questionnaire cannot be changed like this: {cause}.").format(cause=cause))
