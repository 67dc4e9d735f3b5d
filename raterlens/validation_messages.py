"""Localized messages for pydantic validation errors, whose built-in messages are English only."""

from collections.abc import Mapping
from typing import Any

from raterlens.language import _, get_language
from raterlens.number_formats import format_compact


def describe_validation_error(error: Mapping[str, Any]) -> str:
    """Return a localized message for one entry of `ValidationError.errors()`.

    The message omits the input value, which may be a secret.
    """
    error_type, context = error["type"], error.get("ctx", {})
    if error_type == "value_error":  # raised by this project's validators, so already localized
        return str(context["error"]).rstrip(".") + "."
    if template := _get_message_templates().get(error_type):
        return template.format(
            **{name: format_compact(limit) for name, limit in context.items() if isinstance(limit, int | float)}
        )
    return f"{error['msg']}." if get_language() == "en" else _("This value cannot be used.")


def _get_message_templates() -> dict[str, str]:
    return {
        "missing": _("This must be filled in."),
        "greater_than": _("This must be above {gt}."),
        "greater_than_equal": _("This must be at least {ge}."),
        "less_than": _("This must be below {lt}."),
        "less_than_equal": _("This must be at most {le}."),
        "string_too_long": _("This may have at most {max_length} characters."),
        "too_long": _("This may have at most {max_length} entries."),
        "string_pattern_mismatch": _("This does not have the form that is needed here."),
        **dict.fromkeys(("int_parsing", "int_from_float"), _("This must be a whole number.")),
        **dict.fromkeys(("float_parsing", "finite_number"), _("This must be a number.")),
        **dict.fromkeys(("date_parsing", "date_from_datetime_parsing"), _("Write the day as YYYY-MM-DD.")),
    }
