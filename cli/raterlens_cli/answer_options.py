"""Mapping options that define how answers are interpreted."""

import functools
import re
from typing import Annotated, Any

from raterlens.errors import InputError
from raterlens_cli.arguments import (
    OptionalString,
    OptionalStrings,
    create_flag,
    create_option,
    parse_assignment,
    parse_list,
    parse_list_options,
)

_create_option = functools.partial(create_option, panel="Answers")


def parse_answer_options(
    missing: Annotated[OptionalStrings, _create_option("Codes that mean no answer.", "V,...")] = None,
    not_missing: Annotated[
        OptionalStrings, _create_option("Numbers that look like such codes but count.", "N,...")
    ] = None,
    labels: Annotated[OptionalStrings, _create_option("All answer labels in order.", "WORST,...,BEST")] = None,
    scale_range: Annotated[OptionalString, _create_option("The lowest and highest category.", "1..5")] = None,
    item_labels: Annotated[OptionalStrings, _create_option("One item's labels.", "ITEM=WORST,...")] = None,
    item_range: Annotated[OptionalStrings, _create_option("One item's range.", "ITEM=1..5")] = None,
    item_missing: Annotated[OptionalStrings, _create_option("One item's no-answer codes.", "ITEM=V,...")] = None,
    reverse: Annotated[OptionalStrings, _create_option("Items that run against the others.", "A,...")] = None,
    low_is_best: Annotated[bool, create_flag("--low-is-best", "The lowest number is the best.", "Answers")] = False,
    keep_direction: Annotated[
        OptionalStrings, _create_option("Items whose direction is right, even if it opposes the others.", "A,...")
    ] = None,
    ignore_label_order: Annotated[
        bool, create_flag("--ignore-label-order", "Take no order or direction from labelled numbers.", "Answers")
    ] = False,
    recode: Annotated[OptionalStrings, _create_option("What a mistyped answer stands for.", "VALUE=ANSWER,...")] = None,
    item_recode: Annotated[OptionalStrings, _create_option("The same for one item.", "ITEM=VALUE=ANSWER,...")] = None,
    item_offset: Annotated[OptionalStrings, _create_option("Subtract N from one item's numbers.", "ITEM=N")] = None,
) -> dict[str, Any]:
    """Return the fields of a mapping that these options set."""
    item_options: dict[str, dict[str, Any]] = {}
    for field, entries, parse in (
        ("labels", item_labels, parse_list),
        ("scale_range", item_range, parse_range),
        ("missing", item_missing, parse_list),
        ("recode", item_recode, _parse_recode),
        ("offset", item_offset, str.strip),
    ):
        for item, text in map(parse_assignment, entries or []):
            options, value = item_options.setdefault(item, {}), parse(text)
            # The option is repeated for each import question, so its values accumulate.
            if field == "missing":
                value = options.get(field, []) + value
            elif field == "recode":
                value = options.get(field, {}) | value
            options[field] = value
    lists = {
        "missing": missing,
        "not_missing": not_missing,
        "labels": labels,
        "reverse": reverse,
        "keep_direction": keep_direction,
    }
    return {
        **parse_list_options(lists),
        "scale_range": scale_range and parse_range(scale_range),
        "item_options": item_options,
        "low_is_best": low_is_best,
        "ignore_label_order": ignore_label_order,
        "recode": _parse_recode(",".join(recode or [])),
    }


def _parse_recode(text: str) -> dict[str, str]:
    """Parse VALUE=ANSWER entries, splitting at the last equals sign because a cell value may contain one."""
    entries = [entry.rpartition("=") for entry in parse_list(text)] if text else []
    if not all(value and answer for value, _, answer in entries):
        raise InputError(f"{text!r} should be a cell's value, an equals sign and an answer, like 44=4.")
    return {value: answer for value, _, answer in entries}


def parse_range(text: str) -> tuple[int, int]:
    if match := re.fullmatch(r"(-?\d{1,9})(?:\.\.|-)(-?\d{1,9})", text.strip()):
        return int(match[1]), int(match[2])
    raise InputError(f"{text!r} is no range. Write the lowest and highest category, like 1..5.")
