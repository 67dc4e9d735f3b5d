"""Options that map a file's columns, shared by every command that reads ratings."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from raterlens.errors import InputError
from raterlens_cli.answer_options import parse_answer_options
from raterlens_cli.arguments import (
    OptionalString,
    OptionalStrings,
    add_option_group,
    create_flag,
    create_option,
    parse_list,
    parse_list_options,
    read_file,
)
from raterlens_cli.identity_options import parse_identity_options
from raterlens_cli.layout_options import parse_layout_options, parse_values_by_column
from raterlens_cli.question_options import parse_question_options

if TYPE_CHECKING:
    from raterlens.data import Mapping

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t"}


@dataclass(frozen=True)
class MappingArguments:
    """The mapping options of a command line."""

    fields: dict[str, Any]  # of a `Mapping`
    mapping_file: Path | None

    def to_mapping(self) -> "Mapping":
        """Return the complete mapping. Raise `InputError` if the options do not give one."""
        from raterlens.data import Mapping

        if not self.mapping_file:
            if "target" not in self.fields:
                raise InputError(
                    "Name the column that says who was rated (--target), or a saved mapping (--mapping-file)."
                )
            return Mapping.parse(self.fields)
        saved = Mapping.parse(read_file(self.mapping_file, "mapping"))
        # Columns of a saved mapping may be absent from the file, but a column named on the command line may not.
        scale_items = (item for items in saved.scales.values() for item in items)
        names = {*saved.columns, *saved.items, *saved.unscored_questions, *scale_items}
        names_columns = not self.fields.keys().isdisjoint(
            ("items", "covariates", "categorical", "enrolment", "exclude")
        )
        is_saved = not names <= set(saved.known_columns) and not names_columns
        return saved.changed(self.fields | ({"is_saved": True} if is_saved else {}))

    def to_change(self) -> dict[str, Any]:
        """Return the fields that the options and the mapping file set, which need not be a complete mapping."""
        return self.to_mapping().model_dump(exclude_defaults=True) if self.mapping_file else self.fields


def add_mapping_arguments(command: Callable[..., None]) -> Callable[..., None]:
    """Add the mapping options to a Typer command, which receives `MappingArguments` as `mapping`."""

    @functools.wraps(command)
    def run_command(**arguments: Any) -> None:
        from raterlens.data import ImportFailed

        try:
            command(**arguments)
        except ImportFailed as error:
            raise InputError(error.told(options=True)) from None

    build = add_option_group(_parse_mapping_options, "answer_fields", parse_answer_options)
    build = add_option_group(build, "identity_fields", parse_identity_options)
    build = add_option_group(build, "layout_fields", parse_layout_options)
    build = add_option_group(build, "question_fields", parse_question_options)
    return add_option_group(run_command, "mapping", build)


def add_mapping_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the mapping options to a Typer command, which receives a complete `Mapping` as `mapping`."""

    @functools.wraps(command)
    def run_command(mapping: MappingArguments, **arguments: Any) -> None:
        command(mapping=mapping.to_mapping(), **arguments)

    return add_mapping_arguments(run_command)


_create_column_option = functools.partial(create_option, metavar="COL", panel="Columns")
_create_covariate_option = functools.partial(create_option, panel="Covariates")
_create_file_option = functools.partial(create_option, panel="File")


def _parse_mapping_options(
    answer_fields: dict[str, Any],
    identity_fields: dict[str, Any],
    layout_fields: dict[str, Any],
    question_fields: dict[str, Any],
    target: Annotated[
        OptionalString, _create_column_option("Who was rated; + joins columns.", metavar="COL[+COL]")
    ] = None,
    rater: Annotated[OptionalString, _create_column_option("Who rated; omit for anonymous surveys.")] = None,
    course: Annotated[OptionalString, _create_column_option("The course.")] = None,
    occasion: Annotated[OptionalString, _create_column_option("The lesson or task.")] = None,
    department: Annotated[OptionalString, _create_column_option("The target's department.")] = None,
    term: Annotated[OptionalString, _create_column_option("The term.")] = None,
    source: Annotated[OptionalString, _create_column_option("The kind of rater, such as peer or student.")] = None,
    enrolment: Annotated[OptionalString, _create_column_option("How many could have rated the course.")] = None,
    items: Annotated[
        OptionalStrings, _create_column_option("The item columns; in a long file, the items to keep.", metavar="A,B")
    ] = None,
    item_column: Annotated[OptionalString, _create_column_option("Long file: the column that names the item.")] = None,
    score_column: Annotated[OptionalString, _create_column_option("Long file: the column with the answer.")] = None,
    response_id: Annotated[
        OptionalString, _create_column_option("Numbers the sheets, if a sheet has a row per item or teacher.")
    ] = None,
    covariates: Annotated[OptionalStrings, _create_covariate_option("Columns to keep as covariates.", "A,B")] = None,
    categorical: Annotated[
        OptionalStrings, _create_covariate_option("Covariates whose numbers are categories.", "A,B")
    ] = None,
    column_missing: Annotated[
        OptionalStrings, _create_covariate_option("A column's codes for no value.", "COL=V,...")
    ] = None,
    column_values: Annotated[
        OptionalStrings, _create_covariate_option("What looks like such a code but is a value.", "COL=V,...")
    ] = None,
    decimal: Annotated[
        OptionalString, _create_covariate_option("The decimal mark, where 1.234 is ambiguous.", "CHAR")
    ] = None,
    exclude: Annotated[
        OptionalStrings, _create_file_option("Leave out the rows with these values.", "COL=V,...")
    ] = None,
    drop_unidentified: Annotated[
        bool, create_flag("--drop-unidentified", "Leave out rows without a target or rater, however many.", "File")
    ] = False,
    sheet: Annotated[OptionalString, _create_file_option("The workbook's sheet.", "NAME")] = None,
    encoding: Annotated[OptionalString, _create_file_option("If neither Unicode nor Western European.", "NAME")] = None,
    separator: Annotated[
        OptionalString, _create_file_option("One of , ; | tab, if it is not detected.", "CHAR")
    ] = None,
    mapping_file: Annotated[Path | None, _create_file_option("A saved mapping; options change it.", "JSON")] = None,
) -> MappingArguments:
    lists = {"items": items, "covariates": covariates, "categorical": categorical}
    fields = {
        "target": target and parse_list(target, "+"),
        "rater": rater,
        "course": course,
        "occasion": occasion,
        "department": department,
        "term": term,
        "source": source,
        "enrolment": enrolment,
        "item_column": item_column,
        "score_column": score_column,
        "response_id": response_id,
        **parse_list_options(lists),
        "exclude": parse_values_by_column(exclude),
        "column_missing": parse_values_by_column(column_missing),
        "column_values": parse_values_by_column(column_values),
        "decimal": decimal,
        "drop_unidentified": drop_unidentified,
        "sheet": sheet,
        "encoding": encoding,
        "separator": separator and SEPARATOR_NAMES.get(separator, separator),
    }
    fields |= answer_fields | identity_fields | layout_fields | question_fields
    return MappingArguments({name: value for name, value in fields.items() if value}, mapping_file)
