"""The base class of the mappings for ratings and for pupils."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from raterlens.data.cells import normalize_answer, normalize_name
from raterlens.data.lexicon.number_parsing import DecimalMark
from raterlens.data.limits import MAX_COVARIATES
from raterlens.data.problems import quote_text
from raterlens.errors import InputError
from raterlens.formats import check_content_version
from raterlens.language import _
from raterlens.validation_messages import describe_validation_error

Separator = Literal[",", ";", "\t", "|"]
Columns = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
ADDITIVE = object()  # marks a field that `TableMapping.changed` merges instead of replacing


class TableMapping(BaseModel):
    """Mapping fields for any table. Column names are matched by `normalize_name`."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, use_attribute_docstrings=True)

    format_version: Literal[1] = 1
    """The version of this format. It may be left out."""
    target: Columns = Field(min_length=1)
    """The columns that identify who or what is rated. Several, such as first and last name, are joined."""

    covariates: list[str] = []
    """The columns that are stored as covariates.

    A column is read as numbers, also with a decimal comma or a common unit, or else as categories.
    """
    categorical: Annotated[list[str], ADDITIVE] = []
    """The covariates whose numbers name categories. They need not be listed in `covariates`."""
    missing: Annotated[list[str], ADDITIVE] = []
    """The codes that mean no answer, besides blank, NA and n/a.

    In a covariate of ratings they apply only where they look like codes, since 0 can be a valid value there.
    """
    column_missing: Annotated[dict[str, list[str]], ADDITIVE] = {}
    """The codes for no value, by covariate, enrolment or outcome column."""
    column_values: Annotated[dict[str, list[str]], ADDITIVE] = {}
    """The valid values that resemble such codes, by column."""
    decimal: DecimalMark | None = None
    """The decimal mark. It is required only if a number such as 1.234 is ambiguous."""

    exclude: dict[str, list[str]] = {}
    """The values whose rows are left out, by column.

    Qualtrics's previews, tests and spam are left out unless `Status` and `DistributionChannel` have empty lists.
    """
    drop_unidentified: bool = False
    """Whether to leave out rows without a target or rater, however many. Otherwise over a fifth stops the import."""

    sheet: str | None = None
    """The worksheet; by default the only one with the mapped columns."""
    encoding: Annotated[str, Field(pattern=r"^[\w -]*$")] | None = None
    """The text encoding, such as cp1250. UTF-8, UTF-16 and Western European text are detected."""
    separator: Separator | None = None
    """The separator of a text file; detected by default."""

    @classmethod
    def parse(cls, fields: dict[str, Any] | str | bytes) -> Self:
        """Validate a dict or a JSON document as a mapping. Raise `InputError` with a localized message if invalid."""
        try:
            return cls.model_validate(fields) if isinstance(fields, dict) else cls.model_validate_json(fields)
        except ValidationError as error:
            check_content_version(cls, error, _("The mapping"))
            causes = [
                ": ".join([*map(str, cause["loc"]), describe_validation_error(cause).rstrip(".")])
                for cause in error.errors()
            ]
            raise InputError(_("The mapping cannot be used: {causes}.").format(causes="; ".join(causes))) from None

    def changed(self, change: dict[str, Any]) -> Self:
        """Return a copy of the mapping with `change` applied.

        Parameters
        ----------
        change
            New values by field name, usually a `Choice.change`. No-answer codes, recodings, aliases and item
            options are merged with the current values, so that choices can be combined. Other fields are replaced.

        Returns
        -------
        TableMapping
            A validated mapping of the same class.

        Raises
        ------
        InputError
            If the resulting mapping is invalid.
        """
        fields = self.model_dump()
        for name, value in change.items():
            if name in fields and ADDITIVE in type(self).model_fields[name].metadata:
                fields[name] = _merge_values(fields[name], value)
            elif name == "item_options":
                for item, options in value.items():
                    current = fields[name].get(item, {})
                    additive_keys = [key for key in ("missing", "recode") if key in options]
                    merged = {key: _merge_values(current.get(key), options[key]) for key in additive_keys}
                    fields[name][item] = current | options | merged
            else:
                fields[name] = value
        return self.parse(fields)

    @property
    def roles(self) -> dict[str, list[str]]:
        """The column names of each mapped role."""
        return {"target": self.target}

    @property
    def id_columns(self) -> list[str]:
        return [column for columns in self.roles.values() for column in columns]

    @property
    def name_columns(self) -> list[str]:
        """The columns with the target's display name, if `target` is an id."""
        return []

    @property
    def required_id_columns(self) -> list[list[str]]:
        """Groups of id columns. A row is unidentified if all columns of any group are blank."""
        return [self.target]

    @property
    @abstractmethod
    def answer_columns(self) -> list[str]: ...

    @property
    def stated_answers(self) -> list[str]:
        """The labels and codes that the mapping declares for `answer_columns`."""
        return self.missing

    @property
    def background_columns(self) -> list[str]:
        """The columns with attributes such as covariates. They may overlap with `id_columns`."""
        return self.covariate_columns

    @property
    def detail_columns(self) -> list[str]:
        """The columns that describe an offering. They may also have another role."""
        return []

    @property
    def question_columns(self) -> list[str]:
        """The columns with answers that are not scored."""
        return []

    @property
    def private_columns(self) -> list[str]:
        """The columns that may hold comments, which no warning may quote."""
        return []

    @property
    def columns(self) -> list[str]:
        """The distinct names of all columns that the import reads."""
        names = [*self.id_columns, *self.answer_columns, *self.exclude, *self.background_columns]
        return list(dict.fromkeys(names))

    @property
    def covariate_columns(self) -> list[str]:
        names: dict[str, str] = {}
        for name in (*self.covariates, *self.categorical):
            names.setdefault(normalize_name(name), name)
        return list(names.values())

    def find_optional_columns(self, names: Sequence[str]) -> list[str]:
        """Return the unmapped columns among `names` that the import reads for its checks."""
        return []

    def get_missing_codes(self, column: str) -> set[str]:
        return _get_answer_keys(column, self.column_missing)

    def get_confirmed_values(self, column: str) -> set[str]:
        return _get_answer_keys(column, self.column_values)

    @staticmethod
    def _reject_duplicates(columns: list[str]) -> None:
        if duplicates := [name for name, count in Counter(columns).items() if count > 1]:
            message = _("{column} is used twice; give each column one role")
            raise ValueError(message.format(column=quote_text(duplicates[0])))

    def _reject_covariate_overlap(self, columns: list[str]) -> None:
        used_keys = set(map(normalize_name, columns))
        if conflicts := [name for name in self.covariate_columns if normalize_name(name) in used_keys]:
            message = _("{column} cannot also be a covariate, as it holds ids or answers")
            raise ValueError(message.format(column=quote_text(conflicts[0])))

    @model_validator(mode="after")
    def _check_covariates(self) -> Self:
        if (count := len(self.covariate_columns)) > MAX_COVARIATES:
            message = _("{count} covariates are more than the limit of {limit}")
            raise ValueError(message.format(count=count, limit=MAX_COVARIATES))
        return self


def _get_answer_keys(column: str, by_column: dict[str, list[str]]) -> set[str]:
    matches = (texts for name, texts in by_column.items() if normalize_name(name) == normalize_name(column))
    return {normalize_answer(text) for texts in matches for text in texts}


def _merge_values(current: Any, added: Any) -> Any:
    """Merge `added` into `current`: lists by union, dictionaries recursively by key, other values by replacement."""
    if isinstance(current, dict) and isinstance(added, dict):
        return current | {key: _merge_values(current.get(key), value) for key, value in added.items()}
    if isinstance(current, list) and isinstance(added, list):
        return current + [value for index, value in enumerate(added) if value not in current + added[:index]]
    return added
