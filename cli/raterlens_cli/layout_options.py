"""Mapping options for repeated columns and changed questionnaires."""

import functools
from typing import Annotated, Any

from raterlens_cli.arguments import OptionalStrings, create_option, parse_assignment, parse_list, parse_list_options

_create_option = functools.partial(create_option, panel="Repeated and changed questions")


def parse_layout_options(
    rater_columns: Annotated[
        OptionalStrings, _create_option("Columns that each hold one rater's answers.", "A,B")
    ] = None,
    merge_columns: Annotated[OptionalStrings, _create_option("Columns that hold an item.", "ITEM=COL,...")] = None,
    separate_columns: Annotated[
        OptionalStrings, _create_option("Items whose repeated columns are different questions.", "A,B")
    ] = None,
    add_item: Annotated[OptionalStrings, _create_option("A new question, and its scale.", "ITEM[=SCALE]")] = None,
    ignore_columns: Annotated[OptionalStrings, _create_option("New questions to leave out.", "A,B")] = None,
) -> dict[str, Any]:
    """Return the fields of a mapping that these options set."""
    lists = {"rater_columns": rater_columns, "separate_columns": separate_columns, "ignored_columns": ignore_columns}
    # Split at the last equals sign, because a question's text may contain one: "Clear? (1 = no)=".
    added = [text.rpartition("=")[::2] if "=" in text else (text, "") for text in add_item or []]
    return {
        **parse_list_options(lists),
        "merged_columns": parse_values_by_column(merge_columns),
        "added_items": {item.strip(): scale.strip() for item, scale in added},
    }


def parse_values_by_column(entries: OptionalStrings) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for column, text in map(parse_assignment, entries or []):
        values.setdefault(column, []).extend(parse_list(text))
    return values
