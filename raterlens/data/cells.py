"""Normalization and number parsing of cell text."""

import html
import math
import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime, time

_INVISIBLE = dict.fromkeys(map(ord, "\x00\x1a\u200b\u200e\u200f\u2060\ufeff"))
# Three digits after a point or comma may be a thousands group, so "1,000" must not be parsed as 1.
_NUMBER = re.compile(r"[+-]?\d{1,15}([.,](?!\d{3}$)\d*)?(e[+-]?\d{1,2})?|[+-]?\d\.000")
_ALWAYS_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "#null!"})


def format_cell(value: object) -> str:
    """Convert a typed cell value to its CSV text, e.g. a spreadsheet's 7.0 to "7" and NaN to ""."""
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.0f}" if value.is_integer() else str(value)
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return "" if value is None else str(value)


def normalize_text(text: str) -> str:
    """Return `text` in Unicode NFC, without invisible characters and with whitespace stripped and collapsed."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.split())


def normalize_lines(text: str) -> str:
    """Apply `normalize_text` to each line of `text`, keeping the line breaks and at most one consecutive blank line."""
    return re.sub(r"\n{3,}", "\n\n", "\n".join(map(normalize_text, text.splitlines()))).strip()


def is_plain_ascii(texts: Sequence[str]) -> bool:
    """Return whether all `texts` are printable ASCII without spaces, and so need no `normalize_text`.

    One check of the concatenation is faster than normalizing hundreds of thousands of ids individually.
    """
    joined = "".join(texts)
    return joined.isascii() and joined.isprintable() and " " not in joined


def normalize_name(text: str) -> str:
    """Return a comparison key for the column name or label `text`.

    HTML escapes are decoded, NFKC and case folding are applied, and whitespace is stripped and collapsed to one space.
    """
    if text.isascii() and text.isprintable() and "&" not in text:
        return " ".join(text.split()).lower()
    unescaped = unicodedata.normalize("NFKC", html.unescape(text))
    return normalize_text(unescaped).casefold().replace("\u2019", "'").replace("\u2212", "-")


def normalize_answer(text: str) -> str:
    """Return `normalize_name(text)` without a trailing period, or one notation for a number: "-9,0" gives "-9"."""
    number, key = parse_number(text), normalize_name(text)
    return (key.removesuffix(".") or key) if number is None else format_cell(number + 0.0)


def parse_number(text: str) -> float | None:
    """Parse `text` as a number with a decimal point or comma. Return None if it is invalid or ambiguous."""
    key = normalize_name(text)
    return float(key.replace(",", ".")) if _NUMBER.fullmatch(key) else None


def is_blank_answer(text: str) -> bool:
    """Return whether `text` is empty or a standard missing-value marker such as "NA"."""
    return normalize_name(text) in _ALWAYS_MISSING
