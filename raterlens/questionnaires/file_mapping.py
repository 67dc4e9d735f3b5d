"""Construction of a file's mapping from its questions, the proposal and the questionnaire's last mapping."""

from typing import Any

from raterlens.data import ROLES, Mapping, RatingsPreview, normalize_name
from raterlens.questionnaires.file_questions import ProposedQuestion

MappingFields = dict[str, Any]

_READ_OPTIONS = ("sheet", "encoding", "separator")
_SINGLE_ROLES = (*ROLES[1:], "enrolment", "course_title", "course_type", "programme", "response_id")
_LAYOUT_FIELDS = ("item_column", "score_column", "rater_columns")
# The answers to earlier import questions that hold for every file of a questionnaire.
_CARRIED_FIELDS = (
    *("missing", "not_missing", "recode", "column_missing", "column_values", "decimal", "ignore_label_order"),
    *("separate_columns", "ignored_id_columns", "occasions"),
)


def choose_roles(file: RatingsPreview, earlier: Mapping | None) -> MappingFields:
    """Return the role fields of a mapping: those of `earlier` whose columns `file` has, and else the proposed ones."""
    names = (*_READ_OPTIONS, *_SINGLE_ROLES, *_LAYOUT_FIELDS, "target", "target_name", "course_attributes")
    proposed = {name: file.proposal[name] for name in names if file.proposal.get(name)}
    if earlier is None:
        return proposed
    present = set(map(normalize_name, [*file.columns, *file.column_groups]))

    def select_present(columns: list[str]) -> list[str]:
        return [column for column in columns if normalize_name(column) in present]

    fields: MappingFields = {}
    for role in (*_SINGLE_ROLES, "item_column", "score_column"):
        if (column := getattr(earlier, role)) and select_present([column]):
            fields[role] = column
    if select_present(target_columns := [*earlier.target, *earlier.target_name]) == target_columns:
        fields |= {"target": earlier.target, "target_name": earlier.target_name}
        proposed.pop("target_name", None)
    fields |= {name: select_present(getattr(earlier, name)) for name in ("covariates", "categorical")}
    fields["exclude"] = {column: earlier.exclude[column] for column in select_present(list(earlier.exclude))}
    attributes = [*select_present(earlier.course_attributes), *proposed.pop("course_attributes", [])]
    fields["course_attributes"] = list({normalize_name(column): column for column in attributes}.values())
    # A facet that the earlier file had but did not use would make the two files' roles differ.
    unused_keys = set(map(normalize_name, earlier.known_columns)) - set(map(normalize_name, earlier.columns))
    used_keys = list_role_keys(fields)
    for role, value in proposed.items():
        keys = list_role_keys({role: value})
        if keys.isdisjoint(used_keys) and (role not in ROLES[1:] or keys.isdisjoint(unused_keys)):
            fields.setdefault(role, value)
    return fields


def list_role_keys(fields: MappingFields) -> set[str]:
    """Return the normalized names of the columns that have a role in `fields`, other than as a covariate."""
    names = (*_SINGLE_ROLES, *_LAYOUT_FIELDS, "target", "target_name", "course_attributes")
    values = [fields.get(name) or [] for name in names]
    return {normalize_name(column) for value in values for column in ([value] if isinstance(value, str) else value)}


def build_mapping(
    file: RatingsPreview,
    roles: MappingFields,
    questions: list[ProposedQuestion],
    earlier: Mapping | None,
    low_is_best: bool,
) -> Mapping:
    """Return the mapping of `file`. Raise `InputError` if it is invalid.

    `earlier` is the questionnaire's last mapping, if any, and `low_is_best` the direction of the data set.
    """
    used = [question for question in questions if not question.exclusion]
    items = [question for question in used if question.is_scored]
    fields = (earlier.model_dump(include=set(_CARRIED_FIELDS)) if earlier else {}) | roles
    scales = dict.fromkeys(item.scale for item in items if item.scale)
    is_reversed = {item.name: item.is_reversed != (low_is_best and _has_word_answers(item)) for item in items}
    fields |= {
        "missing": list(dict.fromkeys([*fields.get("missing", []), *file.proposal.get("missing", [])])),
        "low_is_best": low_is_best,
        "items": [item.name for item in items],
        "scales": {scale: [item.name for item in items if item.scale == scale] for scale in scales},
        "reverse": [name for name in is_reversed if is_reversed[name]],
        "keep_direction": [item.name for item in items if earlier and item.name in earlier.keep_direction],
        "questions": {question.name: _describe_question(question, earlier) for question in used},
        "item_options": {item.name: options for item in items if (options := _get_item_options(item, file, earlier))},
        "merged_columns": {entry.name: [entry.column] for entry in used if entry.name != entry.column},
        "ignored_columns": [question.column for question in questions if question.is_ignored],
        "known_columns": list(
            dict.fromkeys([*file.columns, *file.column_groups, *(entry.column for entry in questions)])
        ),
        "covariates": list(dict.fromkeys([*roles.get("covariates", []), *(q.name for q in used if q.is_covariate)])),
    }
    return Mapping.parse(fields)


def _has_word_answers(item: ProposedQuestion) -> bool:
    return bool(item.profile and item.profile.best_answer == "label")


def _describe_question(question: ProposedQuestion, earlier: Mapping | None) -> MappingFields:
    """Return the fields of `QuestionOptions`. An item's labels are only displayed, so the catalog keeps them."""
    fields: MappingFields = {"kind": question.kind, "about": question.about}
    # The file's own wording lets later files with that wording be recognised.
    text = question.text if question.is_new or not question.profile else question.profile.text
    fields["text"] = "" if text == question.name else text
    if not question.is_scored:
        # The cells may hold the labels, so those that read the earlier file take precedence over edited ones.
        coding = (earlier and not question.is_new and earlier.questions.get(question.name)) or question.options
        fields |= {"labels": coding.labels, "scale_range": coding.scale_range}
    return fields


def _get_item_options(item: ProposedQuestion, file: RatingsPreview, earlier: Mapping | None) -> MappingFields:
    """Return the fields of `ItemOptions`: the earlier ones, else the proposed labels, else the known range."""
    options = earlier.item_options[item.name].model_dump() if earlier and item.name in earlier.item_options else {}
    earlier_labels = earlier.get_item_options(item.name).labels if earlier and not item.is_new else []
    counts = item.profile.number_counts if item.profile else {}
    options |= {"labels": [], "scale_range": None}
    if _has_word_answers(item) or (earlier_labels and not counts):
        proposed = file.proposal.get("item_options", {}).get(item.column, file.proposal).get("labels", [])
        options["labels"] = earlier_labels or proposed
    elif earlier_labels and not (item.profile and item.profile.best_answer is None):
        options["labels"] = earlier_labels
    elif item.scale_range and not options.get("offset"):
        low, high = item.scale_range
        # A small file may lack an end category, and would otherwise get a narrower range.
        if all(low <= number <= high for number in counts):
            options["scale_range"] = item.scale_range
    return {name: value for name, value in options.items() if value or value == 0}
