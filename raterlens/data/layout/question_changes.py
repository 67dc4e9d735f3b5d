"""Detection of added and removed questions when a saved mapping is applied to another file."""

from collections.abc import Sequence

from raterlens.data.cells import normalize_name
from raterlens.data.layout.group_resolution import rename_columns
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.problems import Choice, ImportLog, ImportProblem, format_list, format_option, quote_text
from raterlens.data.questions import build_entry_choice, build_list_choice, build_question
from raterlens.language import _


def drop_absent_columns(mapping: Mapping, expected: Sequence[str], names: Sequence[str], log: ImportLog) -> Mapping:
    """Return `mapping` without the `expected` items and columns that only an earlier file contained.

    Any other absent name is treated as a typo, which the import reports. If no item would remain, all absent names
    are treated as typos.
    """
    absent = find_absent_columns(mapping, expected, names)
    if not absent or any(columns and set(columns) <= set(absent) for columns in (mapping.items, mapping.rater_columns)):
        return mapping
    log.add_warning(lambda: _("This file lacks {names} of the mapping.").format(names=format_list(absent, len(absent))))
    return rename_columns(mapping, {name: [] for name in absent})


def find_absent_columns(mapping: Mapping, expected: Sequence[str], names: Sequence[str]) -> list[str]:
    """Return the `expected` names that are absent from `names` but known from an earlier file."""
    present = set(map(normalize_name, names))
    known = set(map(normalize_name, [*mapping.known_columns, *mapping.added_items]))
    absent = [name for name in dict.fromkeys(expected) if normalize_name(name) not in present]
    return [name for name in absent if mapping.is_saved or normalize_name(name) in known]


def find_new_columns(mapping: Mapping, names: Sequence[str], used_names: Sequence[str]) -> list[str]:
    """Return the `names` that are neither in `used_names` nor known to, ignored by or added to `mapping`."""
    known = set(
        map(normalize_name, [*used_names, *mapping.known_columns, *mapping.ignored_columns, *mapping.added_items])
    )
    return [name for name in names if normalize_name(name) not in known]


def report_new_columns(mapping: Mapping, new_names: Sequence[str], absent_names: Sequence[str], log: ImportLog) -> None:
    """Log a question about the role of each of `new_names`, which may be a rewording of one of `absent_names`."""
    if mapping.known_columns and mapping.rater_columns:
        log.problems += [_build_new_rater_problem(new_names, mapping)] if new_names else []
    elif mapping.known_columns:
        log.problems += [_build_new_item_problem(name, mapping, absent_names) for name in new_names]
    else:
        # A mapping without `known_columns` may have omitted these columns intentionally.
        report_unused_columns(new_names, log)


def report_unused_columns(names: Sequence[str], log: ImportLog) -> None:
    if names:
        log.add_warning(
            lambda: _("The mapping does not use {names}, which may hold answers.").format(
                names=format_list(names, len(names))
            ),
            "--add-item",
        )


def _build_new_item_problem(name: str, mapping: Mapping, absent_names: Sequence[str]) -> ImportProblem:
    choices = []
    for scale in mapping.scales or [""]:
        label = _("An item of the scale {scale}").format(scale=quote_text(scale)) if scale else _("An item")
        choices.append(
            Choice(label=label, change={"added_items": {name: scale}}, option=_format_add_option(name, scale))
        )
    for item in absent_names:
        label = _("The same question as {item}").format(item=quote_text(item))
        choices.append(build_entry_choice(label, "merged_columns", item, [name], "merge-columns"))
    choices.append(build_list_choice(_("Leave out"), "ignored_columns", [name], "ignore-columns"))
    message = _("The question {name} is new in this file").format(name=quote_text(name))
    prompt = _("What is {name} for?").format(name=quote_text(name))
    return build_question(message, _("Say what it is for:"), prompt, choices, value=name)


def _build_new_rater_problem(names: Sequence[str], mapping: Mapping) -> ImportProblem:
    choices = [
        build_list_choice(_("Answers of further raters"), "rater_columns", [*mapping.rater_columns, *names]),
        build_list_choice(_("Leave out"), "ignored_columns", names, "ignore-columns"),
    ]
    message = _("The columns {columns} are new in this file").format(columns=format_list(names))
    return build_question(message, _("Choose:"), _("What are they for?"), choices)


def _format_add_option(item: str, scale: str) -> str:
    """Format the `--add-item` option. It takes a single item, so commas are not quoted."""
    text = f"{item}={scale}" if scale or "=" in item else item
    return format_option("add-item", text.split(","))
