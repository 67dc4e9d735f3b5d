"""Parsing of locale-formatted numbers such as "1234.5", "1.234,5", "1 234" and "45 %"."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from raterlens.data.cells import normalize_name

DecimalMark = Literal[".", ","]

_NUMBER_PATTERNS = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d{{0,20}}|[1-9]\d{{0,2}}([{groups} ']\d{{3}}){{1,5}})"
        rf"([{mark}]\d*)?(e[+-]?\d{{1,2}})?"
    )
    for mark, groups in ((".", ","), (",", "."))
}


@dataclass(frozen=True)
class ParsedNumbers:
    values: dict[str, float]  # by text; non-numeric texts are omitted
    ambiguous: list[str]  # texts such as "1.234" whose value depends on an undetermined decimal mark


def parse_numbers(texts: Collection[str], decimal: str | None) -> ParsedNumbers:
    """Parse `texts`, the cells of one column, as numbers with the decimal mark `decimal`.

    If `decimal` is None, it is inferred from the texts that are valid with only one mark.
    """
    # Among unitless numbers, "45%" could mean 45 or 0.45, so a unit is accepted only if every number has it.
    for unit in ("", *"%€$£"):
        candidates = {
            text: by_mark for text in texts if (by_mark := _parse_by_decimal_mark(normalize_name(text), unit))
        }
        if candidates:
            break
    implied_marks = {mark for by_mark in candidates.values() if len(by_mark) == 1 for mark in by_mark}
    mark = decimal or (implied_marks.pop() if len(implied_marks) == 1 else "")
    return ParsedNumbers(
        values={text: by_mark.get(mark, next(iter(by_mark.values()))) for text, by_mark in candidates.items()},
        ambiguous=[] if mark else [text for text, by_mark in candidates.items() if len({*by_mark.values()}) > 1],
    )


def _parse_by_decimal_mark(key: str, unit: str) -> dict[str, float]:
    """Return the value of `key`, stripped of `unit`, for each decimal mark under which it is valid."""
    stripped = key.removeprefix(unit).removesuffix(unit).strip().replace("\N{EN DASH}", "-")
    return {
        mark: float(re.sub(rf"[^\de+{mark}-]", "", stripped).replace(",", "."))
        for mark, pattern in _NUMBER_PATTERNS.items()
        if pattern.fullmatch(stripped)
    }
