"""The view model of the mapping screen: a mapping that is not yet confirmed."""

from dataclasses import dataclass, field

from raterlens.data import ImportQuestion, ImportReport, Mapping, RatingsPreview, normalize_answer, normalize_name
from raterlens_backend.imports.importing import DryRun, ImportDestination, SavedMapping
from raterlens_backend.web.forms.identity_form import IdentityForm
from raterlens_backend.web.forms.mapping_form import (
    HIDDEN_FIELDS,
    SCORED_ROLES,
    SINGLE_ROLES,
    MappingFields,
    MappingRow,
)


@dataclass
class MappingDraft:
    fields: MappingFields
    destination: ImportDestination
    low_is_best: bool | None = None  # None until the user has chosen
    listed_items: list[str] = field(default_factory=list)  # of a long-format file, including deselected ones
    based_on: SavedMapping | None = None
    dry_run: DryRun | None = None
    error: str | None = None

    @property
    def report(self) -> ImportReport | None:
        return self.dry_run.report if self.dry_run else None

    def list_long_items(self, file: RatingsPreview) -> list[str]:
        """Return the questions that are not columns of `file`; [] for a wide-format file."""
        column_keys = set(map(normalize_name, file.columns))
        known = [
            *self.listed_items,
            *self.fields.get("items", []),
            *(item for items in self.fields.get("scales", {}).values() for item in items),
            *(self.report.items if self.report else []),
            *(name for name in self.fields.get("questions", {}) if normalize_name(name) not in column_keys),
        ]
        return list(dict.fromkeys(known)) if _has_item_rows(self.fields) else []

    @property
    def known_columns(self) -> list[str]:
        return [*self.fields.get("known_columns", []), *self.fields.get("ignored_columns", [])]

    @property
    def identity_form(self) -> IdentityForm:
        return IdentityForm.from_mapping_fields(self.fields)

    @property
    def hidden_fields(self) -> MappingFields:
        """The non-empty HIDDEN_FIELDS, except `merged_columns` and `separate_columns`, which the column rows show."""
        names = [name for name in HIDDEN_FIELDS if name not in ("merged_columns", "separate_columns")]
        return {name: self.fields[name] for name in names if self.fields.get(name)}

    @property
    def may_have_numbers(self) -> bool:
        """Whether some item may have numeric answers, whose direction cannot be inferred, unlike that of labels."""
        if self.report is None:
            return True
        mapping = Mapping.parse(self.fields)
        return any(not mapping.get_item_options(item).labels for item in self.report.items)

    @property
    def is_ready(self) -> bool:
        if not (self.dry_run and self.report):
            return False
        is_direction_known = self.low_is_best is not None or not self.may_have_numbers
        return is_direction_known and not self.dry_run.needs_answer

    def get_column_rows(self, file: RatingsPreview) -> list[MappingRow]:
        """Return a row per column or group of repeated columns, then one per item that the file lacks."""
        roles = _get_roles(self.fields)
        groups = file.column_groups | _get_merged_columns(self.fields, file)
        separate = set(map(normalize_name, self.fields.get("separate_columns", [])))
        group_names = {column: name for name, columns in groups.items() for column in columns}
        rows: dict[str, MappingRow] = {}
        for column in file.columns:
            group = group_names.get(column, column)
            columns = groups.get(group, [column])
            # A mapping may also refer to a group by all of its columns, or use only some of them.
            member_roles = {roles.get(normalize_name(member)) for member in columns}
            is_split = len(member_roles) > 1 and normalize_name(group) not in roles
            name, columns = (column, [column]) if is_split or normalize_name(group) in separate else (group, columns)
            if name not in rows:
                reference = group if normalize_name(group) in roles else column
                cells = [row[file.columns.index(member)] for row in file.rows for member in columns]
                rows[name] = _build_mapping_row(self.fields, name, reference, roles)
                rows[name].samples = list(dict.fromkeys(filter(None, cells)))
                rows[name].description = file.descriptions.get(column, "")
                rows[name].file_columns = columns
        present = set(map(normalize_name, [*file.columns, *groups]))
        names = (
            [] if _has_item_rows(self.fields) else [*self.fields.get("items", []), *self.fields.get("questions", {})]
        )
        absent = [item for item in dict.fromkeys(names) if normalize_name(item) not in present]
        return [*rows.values(), *(_build_mapping_row(self.fields, item, item, roles) for item in absent)]

    def get_item_rows(self, file: RatingsPreview) -> list[MappingRow]:
        long_items = self.list_long_items(file)
        roles = {normalize_name(name): "item" for name in self.fields.get("items") or long_items}
        roles |= _get_question_roles(self.fields)
        return [_build_mapping_row(self.fields, name, name, roles) for name in long_items]

    def list_items_to_order(self, question: ImportQuestion, file: RatingsPreview) -> list[str]:
        """Return the items to which a custom label order applies. An empty list means all items."""
        if question.choices:
            return list(question.choices[0].change.get("item_options", {}))
        labels = set(map(normalize_answer, question.labels_to_order))
        uses_labels = {
            row.name: any(normalize_answer(cell) in labels for cell in row.samples)
            for row in self.get_column_rows(file)
            if row.role in SCORED_ROLES and row.samples
        }
        return [] if all(uses_labels.values()) else [item for item, is_used in uses_labels.items() if is_used]


def _has_item_rows(fields: MappingFields) -> bool:
    """Return whether the items differ from the file's columns, and therefore need separate form rows."""
    return bool(fields.get("item_column") or fields.get("rater_columns"))


def _get_merged_columns(fields: MappingFields, file: RatingsPreview) -> dict[str, list[str]]:
    """Return the file's columns of each item that the mapping takes from columns with other names."""
    merged = {}
    for item, names in fields.get("merged_columns", {}).items():
        keys = {normalize_name(member) for name in (item, *names) for member in file.column_groups.get(name, [name])}
        merged[item] = [column for column in file.columns if normalize_name(column) in keys]
    return {item: columns for item, columns in merged.items() if columns}


def _get_roles(fields: MappingFields) -> dict[str, str]:
    """Return the role by normalized column name, because a mapping's names may differ in case and whitespace."""
    columns = {
        "covariate": [*fields.get("covariates", []), *fields.get("categorical", [])],
        "course_attribute": fields.get("course_attributes", []),
        **{role: [fields[role]] for role in reversed(SINGLE_ROLES) if fields.get(role)},
        **{role: fields.get(role, []) for role in ("target_name", "target")},
        "rater_column": fields.get("rater_columns", []),
        "item": [] if _has_item_rows(fields) else fields.get("items", []),
    }
    roles = {normalize_name(name): role for role, names in columns.items() for name in names}
    return roles | _get_question_roles(fields)


def _get_question_roles(fields: MappingFields) -> dict[str, str]:
    """Return the role by normalized name of each question that is not a scale item."""
    kinds = {normalize_name(name): options["kind"] for name, options in fields.get("questions", {}).items()}
    return {key: kind for key, kind in kinds.items() if kind != "scale_item"}


def _build_mapping_row(fields: MappingFields, name: str, reference: str, roles: dict[str, str]) -> MappingRow:
    """Build the form row `name` from the entries that `fields` and `roles` have for the name `reference`."""
    key = normalize_name(reference)

    def is_listed_in(names: list[str]) -> bool:
        return key in map(normalize_name, names)

    is_categorical = is_listed_in(fields.get("categorical", []))
    questions = fields.get("questions", {})
    return MappingRow(
        about=next(
            (options["about"] for other, options in questions.items() if normalize_name(other) == key), "teacher"
        ),
        name=name,
        role=roles.get(key, ""),
        scale=next((scale for scale, items in fields.get("scales", {}).items() if is_listed_in(items)), ""),
        reverse=is_listed_in(fields.get("reverse", [])),
        covariate=is_categorical or is_listed_in(fields.get("covariates", [])),
        categorical=is_categorical,
    )
