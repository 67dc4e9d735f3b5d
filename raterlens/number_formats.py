"""Number formatting for the locale of the current language."""

import math
from functools import cache

from babel.numbers import get_decimal_symbol, get_group_symbol

from raterlens.language import Language, _, get_language

MINUS = "\N{MINUS SIGN}"
NO_VALUE = "\N{EN DASH}"


def format_number(value: float | None, digits: int = 0) -> str:
    """Format `value` with `digits` decimal places and digit grouping. None and NaN become `NO_VALUE`."""
    return _format_value(value, f"z,.{digits}f")


def format_compact(value: float | None) -> str:
    """Format `value` with up to 10 significant digits and no trailing zeros, e.g. a category score or an input."""
    return _format_value(value, "z,.10g")


def format_signed(value: float | None, digits: int = 2) -> str:
    """Format `value` with `digits` decimal places and an explicit sign, unless it rounds to zero."""
    is_zero = value is not None and round(value, digits) == 0
    return format_number(0, digits) if is_zero else _format_value(value, f"+,.{digits}f")


def format_percent(share: float | None, digits: int = 0) -> str:
    """Format the proportion `share` as a percentage with `digits` decimal places."""
    if share is None or math.isnan(share):
        return NO_VALUE
    return _("{number}%").format(number=format_number(100 * share, digits))


def format_probability(probability: float) -> str:
    """Format `probability` as a percentage, with "< 1%" and "> 99%" at the extremes.

    A Monte Carlo estimate from a finite number of draws cannot establish a probability of 0 or 1.
    """
    if probability > 0.99:
        return f"> {format_percent(0.99)}"
    return f"< {format_percent(0.01)}" if probability < 0.01 else format_percent(probability)


def _format_value(value: float | None, specification: str) -> str:
    if value is None or math.isnan(value):
        return NO_VALUE
    return format(value, specification).translate(_get_symbol_table(get_language()))


@cache
def _get_symbol_table(language: Language) -> dict[int, str]:
    return str.maketrans({".": get_decimal_symbol(language), ",": get_group_symbol(language), "-": MINUS})
