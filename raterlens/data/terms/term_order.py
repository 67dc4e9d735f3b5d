"""Natural sorting of names, and chronological sorting and comparison of terms."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from raterlens.data.terms.level_words import rank_words
from raterlens.data.terms.term_names import (
    CONVENTIONS,
    GENERIC_WORDS,
    MONTH_NAMES,
    SEASONS,
    parse_term_name,
    split_tokens,
)

# The most likely order of seasons and months without a year. It is only proposed, never treated as certain.
_CALENDAR_WORDS = (
    *(SEASONS[name][0] for name in ("autumn", "winter semester", "winter", "spring", "summer semester")),
    SEASONS["summer"][0],
    *MONTH_NAMES,
)


def get_natural_sort_key(name: str) -> str:
    """Return a case-insensitive sort key that compares digit runs numerically: "Room 9" < "Room 10"."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name.casefold())


def sort_terms(terms: Iterable[str], stated_order: Sequence[str] = ()) -> list[str]:
    """Return the distinct `terms`, earliest first.

    Terms in `stated_order` keep that order. The others are inserted at the most likely position for their names.
    """
    names = set(terms)
    stated = [name for name in stated_order if name in names]
    if len(stated) == len(names):
        return stated
    convention = (find_conventions(names, stated_order) or CONVENTIONS)[0]
    return merge_orders(stated, sort_by_name(names, convention))


def merge_orders(primary: Sequence[str], secondary: Sequence[str]) -> list[str]:
    """Return `primary` with each additional term of `secondary` inserted after all its predecessors there."""
    merged, index = list(primary), 0
    primary_terms = set(primary)
    for term in secondary:
        if term in primary_terms:
            index = max(index, merged.index(term) + 1)
        else:
            merged.insert(index, term)
            index += 1
    return merged


def sort_by_name(terms: Iterable[str], convention: int) -> list[str]:
    """Return `terms` in their most likely chronological order under `convention`, one of `CONVENTIONS`."""
    parsed = {term: parse_term_name(term) for term in sorted(terms, key=lambda t: (get_natural_sort_key(t), t))}
    # Next to "W9", the 10 in "W10" is not a year.
    is_undated = not all(name.starts for name in parsed.values())
    if is_undated and len({split_tokens(term).words for term in parsed}) == 1:
        return sorted(parsed, key=lambda term: split_tokens(term).numbers)

    def get_sort_key(term: str) -> tuple[float, int, int, tuple[int, ...]]:
        name = parsed[term]
        start = (name.starts[convention] or name.bounds[0]) if name.starts else 0
        return (start, rank_words(term)[0], _rank_calendar_words(name.words), name.numbers if name.starts else ())

    return sorted(parsed, key=get_sort_key)


def find_conventions(terms: Iterable[str], stated_order: Sequence[str] = ()) -> list[int]:
    """Return the `CONVENTIONS` that are consistent with `terms` and `stated_order`, the most likely first."""
    names = [parse_term_name(term) for term in terms]

    def count_conflicts(convention: int) -> int:
        starts = [name.starts[convention] for name in names if name.starts]
        return starts.count(None) + len(starts) - len(set(starts))

    # If autumn or spring also occurs, winter is the first quarter of the year.
    has_quarters = any(name.season in ("autumn", "spring") for name in names)
    conflicts = {convention: count_conflicts(convention) for convention in CONVENTIONS}
    return [
        convention
        for convention in (CONVENTIONS[::-1] if has_quarters else CONVENTIONS)
        if conflicts[convention] == min(conflicts.values())
        and not any(is_earlier(second, first, [convention]) for first, second in pairwise(stated_order))
    ]


def has_certain_order(terms: Iterable[str]) -> bool:
    """Return whether the names of `terms` determine their chronological order."""
    order = sort_terms(terms)
    conventions = find_conventions(order)
    return all(is_earlier(first, second, conventions) for first, second in pairwise(order))


def is_earlier(first: str, second: str, conventions: Sequence[int] = CONVENTIONS) -> bool:
    """Return whether the names imply that `first` precedes `second` under all `conventions` (False if empty)."""
    a, b = parse_term_name(first), parse_term_name(second)
    if not conventions:
        return False
    if not (a.starts and b.starts):
        a, b = split_tokens(first), split_tokens(second)
    if a.kind != b.kind:
        return a.bounds[1] <= b.bounds[0]
    is_lower_part = a.words == b.words and _has_lower_numbers(a.numbers, b.numbers)
    if a.kind == "undated":
        return is_lower_part
    if a.kind == "numbered":
        is_same_series = (a.words, len(a.numbers)) == (b.words, len(b.numbers))
        return a.year < b.year - (not is_same_series) or (a.year == b.year and is_lower_part)
    starts = [(a.starts[convention] or 0, b.starts[convention] or 0) for convention in conventions]
    return all(0 < one < other or (one == other and is_lower_part) for one, other in starts)


def is_same_term(first: str, second: str) -> bool | None:
    """Return whether the names `first` and `second` denote the same term, or None if that is undetermined."""
    if first.casefold().replace(" ", "") == second.casefold().replace(" ", ""):
        return True
    a, b = parse_term_name(first), parse_term_name(second)
    if a.bounds[1] <= b.bounds[0] or b.bounds[1] <= a.bounds[0]:
        return False
    if a.kind != b.kind:
        return None
    if a.kind == "season":
        is_same_notation = (a.season, a.is_exact) == (b.season, b.is_exact)
        if not (a.starts == b.starts and (is_same_notation or (a.is_exact and b.is_exact))):
            return False if is_same_notation or a.possible_starts.isdisjoint(b.possible_starts) else None
    if a.words != b.words or len(a.numbers) != len(b.numbers):
        return None
    if a.kind == "numbered" and a.year == b.year and a.bounds != b.bounds:  # 2024 and 2024/25
        return None
    if a.kind == "undated" and a.numbers == b.numbers:  # "A" and "A+"
        return None
    return (a.starts, a.numbers) == (b.starts, b.numbers)


def is_likely_same_term(first: str, second: str) -> bool:
    """Return whether `first` and `second` probably but not certainly denote one term: "Winter 2024", "WS 24/25"."""
    if is_same_term(first, second) is not None:
        return False
    a, b = parse_term_name(first), parse_term_name(second)
    if a.starts and b.starts and a.kind != b.kind:
        return True
    if a.kind == "season" == b.kind:
        parts = [(name.words, name.numbers) for name in (a, b)]
        return parts[0] == parts[1] or ((), ()) in parts
    # "Term 1", "Semester 1" and "T1"
    is_generic = all(GENERIC_WORDS.fullmatch(word) or word in ("t", "s") for word in a.words + b.words)
    return (is_generic or a.words == b.words) and (a.year, a.numbers) == (b.year, b.numbers)


def parse_term_start(term: str) -> tuple[int, int] | None:
    """Return (year, month) for a name that consists of exactly an unambiguous season and year, else None."""
    name = parse_term_name(term)
    if name.kind != "season" or not name.is_exact or name.words or name.numbers:
        return None
    return name.year, SEASONS[name.season][1]


def _has_lower_numbers(first: Sequence[int], second: Sequence[int]) -> bool:
    """Return whether `first` is element-wise at most `second` and differs from it.

    The comparison is not lexicographic, because the significance of each number is unknown.
    """
    return len(first) == len(second) and first != second and all(map(int.__le__, first, second))


def _rank_calendar_words(words: Sequence[str]) -> int:
    ranked = enumerate(_CALENDAR_WORDS)
    return next((rank for rank, pattern in ranked if any(re.fullmatch(pattern, word) for word in words)), 0)
