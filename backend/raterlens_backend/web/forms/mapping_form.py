"""The mapping screen's form, which holds all of the screen's state.

Rows are referenced by index, because browsers normalize line breaks in column names.
"""

from collections.abc import Iterable
from functools import reduce
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, Json, TypeAdapter

from raterlens.data import (
    IDENTITY_FIELDS,
    ROLES,
    Mapping,
    QuestionOptions,
    QuestionSubject,
    format_list,
    has_target_markers,
    normalize_name,
    quote_text,
    translate_role,
)
from raterlens.errors import InputError
from raterlens.language import _
from raterlens.nouns import capitalize_first_letter
from raterlens_backend.imports.importing import ImportDestination
from raterlens_backend.web.forms.identity_form import IdentityForm

MappingFields = dict[str, Any]  # the fields of a Mapping, not yet validated

DETAIL_ROLES = ("course_title", "course_type", "programme")
SINGLE_ROLES = (*ROLES[1:], "enrolment", *DETAIL_ROLES, "item_column", "score_column", "response_id")
# The role of a question is its kind, except that a scale item has the role "item".
SCORED_ROLES = ("item", "single_rating")
QUESTION_ROLES = (*SCORED_ROLES, "bipolar", "choice", "number", "background", "comment")
_CONTROLLED_FIELDS = (
    *SINGLE_ROLES,
    *("format_version", "target", "target_name", "covariates", "categorical", "items", "reverse", "scales"),
    *("missing", "labels", "scale_range", "low_is_best", "sheet", "rater_columns"),
    *("is_saved", "known_columns", "added_items", "ignored_columns"),
    *("questions", "questionnaire", "course_attributes"),
    *IDENTITY_FIELDS,
)
# The fields without a form control, which come from a proposal or from answers to import questions.
HIDDEN_FIELDS = tuple(name for name in Mapping.model_fields if name not in _CONTROLLED_FIELDS)
COVARIATE_ROLES = (
    "course",
    "occasion",
    "department",
    "term",
    "source",
    "enrolment",
    "course_type",
    "programme",
    "course_attribute",
    "background",
)
CUSTOM_ORDER = "own-order"
_FIELDS_ADAPTER = TypeAdapter(MappingFields)
_NAMES_ADAPTER = TypeAdapter(list[str])


def get_role_labels() -> dict[str, str]:
    """Return the translated label of each column role."""
    return {
        "": _("Leave out"),
        "item": _("Item (answers)"),
        "single_rating": _("Single rating"),
        "bipolar": _("Bipolar (the middle is best)"),
        "choice": _("Choice"),
        "number": _("Number"),
        "background": _("Background"),
        "comment": _("Comment"),
        "target": _("Who is rated"),
        "target_name": _("Name of who is rated"),
        "rater": _("Who rates"),
        "rater_column": _("Answers of one rater"),
        "course": capitalize_first_letter(translate_role("course")),
        "course_title": _("Title of the course"),
        "course_type": _("Type of the course"),
        "programme": _("Programme of the course"),
        "course_attribute": _("Attribute of the course"),
        "occasion": _("Occasion or lesson"),
        "department": capitalize_first_letter(translate_role("department")),
        "term": capitalize_first_letter(translate_role("term")),
        "source": _("Source (kind of rater)"),
        "enrolment": _("Number enrolled"),
        "covariate": _("Covariate"),
        "item_column": _("Long file: item name"),
        "score_column": _("Long file: score"),
        "response_id": _("Id of the sheet"),
    }


class MappingRow(BaseModel):
    """A column of the file or, in a long file, an item."""

    name: str
    role: str
    scale: str
    reverse: bool
    about: QuestionSubject | None = None  # None keeps the question's subject
    covariate: bool = False  # in addition to its role, such as occasion
    categorical: bool = False
    samples: list[str] = []  # distinct values of the first rows
    description: str = ""  # the question's text, where the file has one in addition to the header
    file_columns: list[str] = []  # the columns that the row represents; empty if absent from the file

    @property
    def is_separable(self) -> bool:
        return len(self.file_columns) > 1 and not has_target_markers(self.file_columns)


class MappingForm(ImportDestination, IdentityForm):
    model_config = ConfigDict(extra="ignore")  # extra fields are answers to import questions

    columns: Json[list[str]]
    long_items: Json[list[str]]
    target_order: Json[list[str]]
    name_order: Json[list[str]] = Field(default_factory=list)
    known_columns: Json[list[str]] = Field(default_factory=list)
    is_saved: bool = False
    questionnaire: str = ""
    questions: Json[dict[str, QuestionOptions]] = Field(default_factory=dict)  # as the page showed them
    about: tuple[QuestionSubject, ...] = ()
    role: tuple[str, ...] = ()  # one per column, then one per long item
    scale: tuple[str, ...] = ()
    reverse: tuple[int, ...] = ()
    covariate: tuple[int, ...] = ()
    categorical: tuple[int, ...] = ()
    separate: tuple[int, ...] = ()
    missing: str = ""
    labels: str = ""
    lowest: str = ""
    highest: str = ""
    low_is_best: bool | None = None  # None until the user has chosen
    sheet: str = ""
    kept: tuple[Json[MappingFields], ...] = ()

    action: str = "check"

    def parse_mapping_fields(self) -> MappingFields:
        """Convert the form to mapping fields without validating them."""
        columns, long_items = self._build_rows()
        fields: MappingFields = {role: next(iter(_list_names_with_role(columns, role)), None) for role in SINGLE_ROLES}
        rater_columns = _list_names_with_role(columns, "rater_column")
        item_rows = long_items if fields["item_column"] or rater_columns else columns
        items = [row for row in item_rows if row.role in SCORED_ROLES]
        scale_items = [row for row in items if row.role == "item"]
        if len(scale_items) < len(items) and not any(row.scale for row in scale_items):
            # An unnamed scale would include the single ratings.
            scale_items = [row.model_copy(update={"scale": _("Teaching quality")}) for row in scale_items]
        scales = dict.fromkeys(row.scale for row in scale_items if row.scale)
        questions = [row for row in columns + long_items if row.role in QUESTION_ROLES]
        questions = [row for row in questions if row.role not in SCORED_ROLES or row in items]
        covariates = [
            row for row in columns if row.role == "covariate" or (row.covariate and row.role in COVARIATE_ROLES)
        ]
        fields |= {
            "covariates": [row.name for row in covariates],
            "categorical": [row.name for row in covariates if row.categorical],
            "target": _preserve_order(_list_names_with_role(columns, "target"), self.target_order),
            "target_name": _preserve_order(_list_names_with_role(columns, "target_name"), self.name_order),
            "rater_columns": rater_columns,
            "course_attributes": _list_names_with_role(columns, "course_attribute"),
            "questionnaire": self.questionnaire,
            "questions": self._describe_questions(questions),
            "is_saved": self.is_saved,
            "known_columns": self.known_columns,
            "added_items": {},  # these now have form rows
            "ignored_columns": [],  # these are now in known_columns
            # An empty list means all items, including those of later files.
            "items": [] if long_items and all(row.role for row in long_items) else [row.name for row in items],
            "reverse": [row.name for row in items if row.reverse],
            "scales": {scale: [row.name for row in scale_items if row.scale == scale] for scale in scales},
            "missing": _split_lines(self.missing),
            "labels": _split_lines(self.labels),
            "scale_range": [self.lowest, self.highest] if self.lowest or self.highest else None,
            "low_is_best": bool(self.low_is_best),
            "sheet": self.sheet or None,
        }
        fields |= {name: value for hidden in self.kept for name, value in hidden.items() if name in HIDDEN_FIELDS}
        fields |= self.parse_identity_fields()
        if separate := [row.name for index, row in enumerate(columns) if index in self.separate]:
            fields["separate_columns"] = [*fields.get("separate_columns", []), *separate]
        if isinstance(options := fields.get("item_options"), dict):
            # Drop the labels and codes of columns that are no longer questions.
            row_keys = {normalize_name(row.name) for row in columns + long_items}
            dropped = row_keys.difference(normalize_name(row.name) for row in questions)
            fields["item_options"] = {item: options[item] for item in options if normalize_name(item) not in dropped}
        return fields

    def _describe_questions(self, rows: list[MappingRow]) -> MappingFields:
        """Return the fields of `QuestionOptions` by question, omitting the questions that have only defaults."""
        shown = {normalize_name(name): options for name, options in self.questions.items()}
        described = {}
        for row in rows:
            options = shown.get(normalize_name(row.name), QuestionOptions())
            kind = "scale_item" if row.role == "item" else row.role
            change: MappingFields = {"kind": kind, "about": row.about or options.about}
            if kind != options.kind:
                change |= {"labels": [], "scale_range": None}
            if (options := options.model_copy(update=change)) != QuestionOptions():
                described[row.name] = options.model_dump()
        return described

    def _build_rows(self) -> tuple[list[MappingRow], list[MappingRow]]:
        """Return the rows of the file's columns, and the rows of a long-format file's items."""
        entries = enumerate(zip(self.columns + self.long_items, self.role, self.scale, strict=False))
        rows = [
            MappingRow(
                name=name,
                role=role,
                scale=scale.strip(),
                reverse=index in self.reverse,
                about=self.about[index] if index < len(self.about) else None,
                covariate=index in self.covariate,
                categorical=index in self.categorical,
            )
            for index, (name, role, scale) in entries
        ]
        return rows[: len(self.columns)], rows[len(self.columns) :]

    def build_mapping(self, answers: Iterable[MappingFields]) -> Mapping:
        """Validate the form and return its mapping, with the changes in `answers` applied."""
        columns, long_items = self._build_rows()
        if not _list_names_with_role(columns, "target"):
            raise InputError(_("Choose the column that says who was rated."))
        for role in SINGLE_ROLES:
            if len(names := _list_names_with_role(columns, role)) > 1:
                message = _("Only one of the columns {columns} can be used as {role}.")
                raise InputError(message.format(columns=format_list(names), role=quote_text(get_role_labels()[role])))
        if not any(row.role in (*SCORED_ROLES, "score_column", "rater_column") for row in columns):
            raise InputError(_("Choose the columns that hold the answers."))
        # An empty list would mean all items.
        has_item_rows = any(row.role in ("item_column", "rater_column") for row in columns)
        if has_item_rows and long_items and not any(row.role in SCORED_ROLES for row in long_items):
            raise InputError(_("Use at least one of the items."))
        if bool(self.lowest) != bool(self.highest):
            raise InputError(_("Give both the lowest and the highest category, or neither."))
        return reduce(Mapping.changed, answers, Mapping.parse(self.parse_mapping_fields()))


def parse_answers(form_data: dict[str, str]) -> list[MappingFields]:
    """Return the mapping changes that the user selected. Question N has the radio buttons `answer-N`."""
    selected = {name.removeprefix("answer-"): value for name, value in form_data.items() if name.startswith("answer-")}
    return [
        _parse_custom_order(form_data, number) if value == CUSTOM_ORDER else _FIELDS_ADAPTER.validate_json(value)
        for number, value in selected.items()
    ]


def _parse_custom_order(form_data: dict[str, str], number: str) -> MappingFields:
    """Return the change for a custom label order, applied to the question's items, or to all if it lists none."""
    order = {"labels": _split_lines(form_data.get(f"order-{number}", ""))}
    items = _NAMES_ADAPTER.validate_json(form_data.get(f"order-items-{number}", "[]"))
    return {"item_options": dict.fromkeys(items, order)} if items else order | {"low_is_best": False}


def _list_names_with_role(rows: list[MappingRow], role: str) -> list[str]:
    return [row.name for row in rows if row.role == role]


def _preserve_order(names: list[str], previous: list[str]) -> list[str]:
    """Return `previous` if it has the same columns as `names`, else `names`. Their order determines joined ids."""
    return previous if set(map(normalize_name, names)) == set(map(normalize_name, previous)) else names


def _split_lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]
