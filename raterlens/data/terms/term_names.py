"""Parsing of the time information in the name of a term."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

# "Winter 2024" may be at the end or the start of its year, and 03/04/2025 may be in March or April. A file uses one
# convention, so a name has one start per convention, and an order is certain if all conventions agree on it.
CONVENTIONS = (0, 1)
FIRST_YEAR = 1970  # pivot for two-digit years, so that 99 precedes 00

# By season: its word pattern, the month for sorting, and the months of the seasons that it may denote.
SEASONS = {
    "winter semester": (r"wintersem\w*|wise|ws", 10, (9, 10)),
    "summer semester": (r"sommersem\w*|sose|ss", 4, (2, 4)),
    "autumn": (r"autumn|fall|fa|herbst\w*|hw?s|automne|otono|autunno|michaelmas|ht|host\w*", 9, (9,)),
    "winter": (r"winter|wi|hiver|invierno|inverno", 10, (10,)),
    "spring": (r"spring|spr?|frue?h\w*|fss?|printemps|primavera|lent|hilary|vt|var(termin)?", 2, (2,)),
    "summer": (r"summer|sommer|su|ete|verano|easter|trinity", 4, (4,)),
}
_SEASON_LETTERS = {"w": "winter", "s": "summer semester", "f": "autumn"}
MONTH_NAMES = (
    *("jan(uary?)?", "feb(ruary?)?", "mar(ch|z)?|maerz|mrz", "apr(il)?", "ma[iy]", "jun[ei]?", "jul[iy]?"),
    *("aug(ust)?", "sep(t|tember)?", "o[ck]t(ober)?", "nov(ember)?", "de[cz](ember)?"),
)
GENERIC_WORDS = re.compile(r"term|sem(est(er|re))?|trimester|quart(er|al)|period[e]?|halbjahr|ay|of")
_ORDINALS = {
    word: number
    for words in ("i ii iii iv v vi", "first second third fourth", "erstes zweites drittes viertes")
    for number, word in enumerate(words.split(), start=1)
}
_ISO_DATE = re.compile(r"(?<!\d)(\d{4})([-./])(\d\d?)\2(\d\d?)(?!\d)")
_LOCAL_DATE = re.compile(r"(?<!\d)(\d\d?)([-./])(\d\d?)\2(\d{4}|\d\d)(?!\d)")
_YEAR_PAIR = re.compile(r"(?<!\d)((?:19|20)?\d\d)(\s?[/_\u2013-]\s?|\s?)((?:19|20)?\d\d)(?!\d)")
_FULL_YEAR = re.compile(r"(?<!\d)((?:19[7-9]|20\d)\d)(?=\d{0,4}(?!\d))")  # also matches the year in 20242
_SHORT_YEAR = re.compile(r"(?<!\d)(\d\d)(?!\d)")


@dataclass(frozen=True)
class TermName:
    """A parsed term name. Times are month indices: 12 * year + month number."""

    words: tuple[str, ...]  # excluding the season or month
    numbers: tuple[int, ...]  # excluding the year or date
    kind: Literal["season", "day", "month", "numbered", "undated"] = "undated"
    year: int = 0
    starts: tuple[float | None, ...] = ()  # per convention; None if the date is invalid under it
    bounds: tuple[float, float] = (float("-inf"), float("inf"))  # earliest start and latest end
    season: str = ""
    is_exact: bool = True  # false for a winter with a single year, and for "S"
    possible_starts: frozenset[int] = frozenset()  # of the seasons that the name may denote


@lru_cache(maxsize=4096)
def parse_term_name(name: str) -> TermName:
    """Parse a term `name` such as "WiSe 2024/25" into its year, season, date and remaining words and numbers."""
    text = _normalize_name(name)
    return _parse_date(text) or _parse_season(text) or _parse_month(text) or _parse_numbered_name(text)


def split_tokens(text: str) -> TermName:
    """Split `text` into words and numbers, and return them as an undated `TermName`."""
    tokens = re.findall(r"[0-9]{1,18}|[^\W0-9_]+", _normalize_name(text))
    tokens = [str(_ORDINALS.get(token, token)) for token in tokens]
    numbers = [token for token in tokens if token.isascii() and token.isdigit()]
    return TermName(tuple(token for token in tokens if token not in numbers), tuple(map(int, numbers)))


def _normalize_name(name: str) -> str:
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name)).casefold()
    text = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text)
    return re.sub(r"\b(winter|sommer)[ -]semester", r"\1semester", text)


def _tokenize_without_match(match: re.Match[str]) -> TermName:
    return split_tokens(f"{match.string[: match.start()]} {match.string[match.end() :]}")


def _expand_year(digits: str) -> int:
    return int(digits) if len(digits) == 4 else FIRST_YEAR + (int(digits) - FIRST_YEAR) % 100


def _split_year(text: str, has_season: bool) -> tuple[int, bool, TermName] | None:
    """Return (year, whether it starts a pair such as 2024/25, remaining tokens), or None without a year."""
    for pair in _YEAR_PAIR.finditer(text):
        is_consecutive = _expand_year(pair[3]) == _expand_year(pair[1]) + 1
        # Without a separator, 2425 is a pair only next to a season, and 2021 is always a year.
        if is_consecutive and (pair[2] or (has_season and pair[0] != "2021")):
            return _expand_year(pair[1]), True, _tokenize_without_match(pair)
    if year := _FULL_YEAR.search(text):
        return int(year[1]), False, _tokenize_without_match(year)
    if len(years := list(_SHORT_YEAR.finditer(text))) == 1:
        rest = _tokenize_without_match(years[0])
        # "Q1 25" and "24/2" have a year; "Term 12" and "Term 1 week 20" have none.
        if has_season or (len(rest.numbers) == 1 and len(rest.words) <= 1 and int(years[0][1]) > 12):
            return _expand_year(years[0][1]), False, rest
    return None


def _parse_date(text: str) -> TermName | None:
    if match := _ISO_DATE.search(text):
        year, month_day_pairs = int(match[1]), [(int(match[3]), int(match[4]))] * 2
    elif match := _LOCAL_DATE.search(text):
        year, day_first = _expand_year(match[4]), (int(match[3]), int(match[1]))
        month_day_pairs = [day_first if match[2] == "." else day_first[::-1], day_first]
    else:
        return None
    starts = tuple(
        12 * year + month + day / 32 if 1 <= month <= 12 and 1 <= day <= 31 else None for month, day in month_day_pairs
    )
    if not (valid := [start for start in starts if start]):
        return None
    bounds = (min(valid), max(valid) + 1 / 32)
    return replace(_tokenize_without_match(match), kind="day", year=year, starts=starts, bounds=bounds)


def _parse_month(text: str) -> TermName | None:
    has_year = re.search(r"\d{4}|[a-z] ?['\u2019-]\d\d", text)  # "March 25" is a day, not a year
    if not has_year or not (dated := _split_year(text, has_season=True)) or dated[1]:
        return None
    year, _is_pair, rest = dated
    for month, pattern in enumerate(MONTH_NAMES, start=1):
        if len(rest.words) == 1 and re.fullmatch(pattern, rest.words[0]):
            start = 12 * year + month
            return TermName((), rest.numbers, "month", year, (start, start), (start, start + 1))
    return None


def _parse_season(text: str) -> TermName | None:
    if not (dated := _split_year(text, has_season=True)):
        return None
    year, is_pair, rest = dated
    seasons = {word: name for word in rest.words for name in SEASONS if re.fullmatch(SEASONS[name][0], word)}
    if len(rest.words) == 1 and rest.words[0] in _SEASON_LETTERS and not rest.numbers:
        seasons = {rest.words[0]: _SEASON_LETTERS[rest.words[0]]}
    if not seasons:
        return None
    word, season = next(iter(seasons.items()))
    _pattern, month, possible_months = SEASONS[season]
    # The spring and summer of an academic year such as 2024/25 are in its second calendar year.
    year += is_pair and month < 9
    start = 12 * year + month
    starts, possible = (start, start), {12 * year + other for other in possible_months}
    is_ambiguous_winter = season.startswith("winter") and not is_pair
    if is_ambiguous_winter:
        possible.add(start - 12)
        if season == "winter":
            starts = (start, 12 * year + 1)
        elif f"{word}2021" in text:  # WS2021 may be 20/21
            starts = (start - 12, start)
    return TermName(
        words=tuple(other for other in rest.words if other != word and not GENERIC_WORDS.fullmatch(other)),
        numbers=rest.numbers,
        kind="season",
        year=year,
        starts=starts,
        bounds=(min(possible) - 1, start + 6),
        season=season,
        is_exact=not is_ambiguous_winter and word != "s",
        possible_starts=frozenset(possible),
    )


def _parse_numbered_name(text: str) -> TermName:
    """Parse a year with an index, such as "20242", "Q1 2025" or "2024/25 Term 2", or else an undated name."""
    if not (dated := _split_year(text, has_season=False)):
        return split_tokens(text)
    year, is_pair, rest = dated
    index = rest.numbers[0] if rest.numbers else 0
    # The month is an approximation that increases monotonically with the index.
    start = 12 * year + 8 * is_pair + 12 * index / (index + 1.5)
    # A single year may denote the academic year that ends or begins in it.
    first, last = (7, 21) if is_pair else (-5, 21)
    bounds = (12 * year + first, 12 * year + last)
    return replace(rest, kind="numbered", year=year, starts=(start, start), bounds=bounds)
