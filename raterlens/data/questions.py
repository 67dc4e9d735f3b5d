"""Builders for import questions, and for choices that pair a mapping change with its command-line option."""

from collections.abc import Sequence
from typing import Any

from raterlens.data.problems import Choice, ImportProblem, ImportQuestion, format_option


def build_question(message: str, remedy: str, prompt: str, choices: list[Choice], **location: Any) -> ImportProblem:
    """Return a problem whose question `prompt` offers `choices`. `location` may set its `column` and `value`."""
    question = ImportQuestion(text=prompt, choices=choices)
    return ImportProblem(message=message, remedy=remedy, question=question, **location)


def build_list_choice(label: str, field: str, values: Sequence[str], option_name: str = "") -> Choice:
    """Return the choice that sets the mapping's `field` to `values`. `option_name` defaults to the field's name."""
    option = format_option(option_name or field.replace("_", "-"), values)
    return Choice(label=label, change={field: list(values)}, option=option)


def build_entry_choice(label: str, field: str, key: str, values: Sequence[str], option_name: str = "") -> Choice:
    """Return the choice that adds `values` to the entry `key` of the mapping's dict `field`."""
    option = format_option(option_name or field.replace("_", "-"), values, key)
    return Choice(label=label, change={field: {key: list(values)}}, option=option)


def build_item_choice(label: str, items: Sequence[str], field: str, value: object, texts: Sequence[str]) -> Choice:
    """Return the choice that sets `field` in the `ItemOptions` of `items`. `texts` are the option's values."""
    option_name = "item-range" if field == "scale_range" else f"item-{field}"
    option = " ".join(format_option(option_name, texts, item) for item in items)
    return Choice(label=label, change={"item_options": {item: {field: value} for item in items}}, option=option)


def build_alias_choice(label: str, role: str, spelling: str, canonical: str) -> Choice:
    """Return the choice that reads `spelling` as `canonical`. `role` is "target" or "term"."""
    option = format_option(f"same-{role}", [canonical, spelling])
    return Choice(label=label, change={f"{role}_aliases": {spelling: canonical}}, option=option)


def build_distinct_choice(label: str, role: str, spellings: Sequence[str]) -> Choice:
    """Return the choice that confirms `spellings` as distinct. `role` is "target" or "term"."""
    option = format_option(f"distinct-{role}s", spellings)
    return Choice(label=label, change={f"{role}_aliases": {name: name for name in spellings}}, option=option)
