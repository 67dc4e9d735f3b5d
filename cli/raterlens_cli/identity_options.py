"""Mapping options for the identities of targets and terms."""

import functools
from typing import Annotated, Any

from raterlens.errors import InputError
from raterlens_cli.arguments import OptionalString, OptionalStrings, create_option, parse_list

_create_option = functools.partial(create_option, panel="Identity")


def parse_identity_options(
    target_name: Annotated[
        OptionalString, _create_option("The name to show, if --target is an id.", "COL[+COL]")
    ] = None,
    ignore_id_column: Annotated[OptionalStrings, _create_option("Is not the targets' id.", "COL")] = None,
    same_target: Annotated[OptionalStrings, _create_option("One person; the first is kept.", "A,B,...")] = None,
    distinct_targets: Annotated[OptionalStrings, _create_option("Different people.", "A,B,...")] = None,
    similar_names: Annotated[
        OptionalString, _create_option("For all spellings that look like one person.", "same|different")
    ] = None,
    one_person: Annotated[OptionalStrings, _create_option("One person in these departments.", "NAME,DEPT,...")] = None,
    namesakes: Annotated[OptionalStrings, _create_option("Another person in each of these.", "NAME,DEPT,...")] = None,
    namesake_id: Annotated[OptionalStrings, _create_option("A name's id in one department.", "NAME,DEPT,ID")] = None,
    shared_names: Annotated[
        OptionalString, _create_option("For all names with several ids or departments.", "same|different")
    ] = None,
    same_term: Annotated[OptionalStrings, _create_option("One term; the first name is kept.", "A,B,...")] = None,
    distinct_terms: Annotated[OptionalStrings, _create_option("Different terms.", "A,B,...")] = None,
    term_order: Annotated[OptionalString, _create_option("The terms, earliest first.", "A,B,...")] = None,
    occasions: Annotated[
        OptionalString, _create_option("Whether L1 is each target's own occasion, or one for all.", "own|shared")
    ] = None,
) -> dict[str, Any]:
    """Return the fields of a mapping that these options set."""
    return {
        "target_name": target_name and parse_list(target_name, "+"),
        "ignored_id_columns": ignore_id_column,
        "target_aliases": _parse_aliases(same_target, distinct_targets, "--same-target"),
        "target_by_department": _parse_target_by_department(one_person, namesakes, namesake_id),
        "similar_names": similar_names,
        "shared_names": shared_names,
        "term_aliases": _parse_aliases(same_term, distinct_terms, "--same-term"),
        "term_order": term_order and parse_list(term_order),
        "occasions": occasions,
    }


def _parse_lists(entries: OptionalStrings, option_name: str, length: int | None = None) -> list[list[str]]:
    """Parse each entry as a list of exactly `length` values, or of at least two if `length` is None."""
    lists = [parse_list(entry) for entry in entries or []]
    for values in lists:
        if len(values) < 2 or len(values) != (length or len(values)):
            expected = length or "at least 2"
            raise InputError(f"{option_name} needs {expected} values separated by commas, not {values}.")
    return lists


def _parse_aliases(same: OptionalStrings, distinct: OptionalStrings, option_name: str) -> dict[str, str]:
    aliases = {label: label for entry in distinct or [] for label in parse_list(entry)}
    for label, *spellings in _parse_lists(same, option_name):
        aliases |= dict.fromkeys(spellings, label)
    return aliases


def _parse_target_by_department(
    one_person: OptionalStrings, namesakes: OptionalStrings, namesake_ids: OptionalStrings
) -> dict[str, dict[str, str]]:
    from raterlens.data import format_namesake_label

    labels: dict[str, dict[str, str]] = {}
    for name, *departments in _parse_lists(one_person, "--one-person"):
        labels.setdefault(name, {}).update(dict.fromkeys(departments, name))
    for name, *departments in _parse_lists(namesakes, "--namesakes"):
        for department in departments:
            labels.setdefault(name, {})[department] = format_namesake_label(name, department)
    for name, department, label in _parse_lists(namesake_ids, "--namesake-id", length=3):
        labels.setdefault(name, {})[department] = label
    return labels
