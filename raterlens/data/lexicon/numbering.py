"""Splitting of a repeated column's name into stem and counter, e.g. "Q1_2" into "Q1" and "2"."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from raterlens.data.cells import normalize_name, normalize_text
from raterlens.data.lexicon.role_names import ID_ENDING, OBSERVER_WORDS, TARGET_WORDS, normalize_words


class NumberedName(NamedTuple):
    stem: str
    counter: str


class ColumnFamily(NamedTuple):
    """Columns with the same stem. A column whose name is the bare stem has an empty counter."""

    stem: str
    columns: dict[str, str]  # by counter, in file order


Numbering = Callable[[str], NumberedName | None]

# After these stems, a number distinguishes questions rather than repetitions of one question.
_GENERIC_STEM = re.compile(r"[^\W\d]?|item|question|frage|criterion|kriterium|var|variable|column")
_PERSON_NAME_STEM = re.compile(rf"|{ID_ENDING}|(first |last |full |vor|nach|sur)?name")
_ORDINALS = ("first|1st|erste[rn]?", "second|2nd|zweite[rn]?", "third|3rd|dritte[rn]?", "fourth|4th|vierte[rn]?")
_NAME_PARTICLES = frozenset({"al", "da", "de", "del", "den", "der", "di", "dos", "la", "ten", "van", "von", "zu"})
_SEPARATORS = " _:-\u2013"


def _split_by_pattern(pattern: str, name: str) -> NumberedName | None:
    match = re.fullmatch(pattern, name)
    if not match:
        return None
    stem = ((match.groupdict().get("start") or "") + match["stem"]).strip(_SEPARATORS)
    return NumberedName(stem, match["counter"]) if re.search(r"[^\W\d_]", stem) else None


def find_marker(words: str, name: str) -> re.Match[str] | None:
    """Search the column `name` for the pattern `words` followed by a counter, e.g. "[Teacher 2]" or "rater_B"."""
    counter = r"[ _.#-]?(?P<counter>\d{1,3}|(?<=[ _])[A-Z])"
    return re.search(rf"[\[(]?(?<![^\W_])(?P<word>(?i:{words})){counter}(?![^\W_])[\])]?", name)


def remove_marker(marker: re.Match[str]) -> str:
    before, after = marker.string[: marker.start()], marker.string[marker.end() :]
    return normalize_text(f"{before.rstrip(_SEPARATORS)} {after.lstrip(_SEPARATORS + '.')}")


def _split_at_marker(words: str, name: str) -> NumberedName | None:
    for counter, ordinal in enumerate(_ORDINALS, start=1):
        name = re.sub(rf"(?i)(?<![^\W_])(?:{ordinal})[ _]({words})(?![^\W_])", rf"\1 {counter}", name)
    if not (marker := find_marker(words, name)):
        return None
    stem = remove_marker(marker)
    if _PERSON_NAME_STEM.fullmatch(normalize_words(stem)):
        stem = normalize_text(f"{marker['word']} {stem}")
    return NumberedName(stem, marker["counter"])


split_duplicate = partial(_split_by_pattern, r"(?P<stem>.+) #(?P<counter>\d+)")
split_at_target = partial(_split_at_marker, TARGET_WORDS)
split_at_observer = partial(_split_at_marker, OBSERVER_WORDS)
# Q1.1 (pandas), Q1...5 (readr), Q1_2, Q1 2, Q1 (2)
split_suffix = partial(_split_by_pattern, r"(?P<stem>.+?)(?:\.\.\.|[ _.-]| ?[(\[])(?P<counter>\d{1,4})[)\]]?")
# Q1_B, Q1 (B)
split_letter = partial(_split_by_pattern, r"(?P<stem>.+?)(?:[ _.-]| ?[(\[])(?P<counter>[A-Z])[)\]]?")
# "Explains clearly2" (Microsoft Forms)
split_attached = partial(_split_by_pattern, r"(?P<stem>.*[^\d _-])(?<!\d\.)(?P<counter>\d{1,2})")
# 2_Q1 (Qualtrics), "2.1 Explains clearly" (evasys)
split_prefix = partial(_split_by_pattern, r"(?P<counter>\d{1,3}(?:\.\d{1,3})?)[_ .:)-]+(?P<stem>\D.*)")
# T2_Q1, Q2_1
split_first_number = partial(_split_by_pattern, r"(?P<start>[^\W\d_]{1,2})(?P<counter>\d{1,2})(?P<stem>[_. ].+)")
# Google Forms grids, in which a teacher's name is the counter: "Explains clearly [Ada Roth]", "Ada Roth [Clear]"
split_bracketed_counter = partial(_split_by_pattern, r"(?P<stem>.+?) ?\[(?P<counter>[^\[\]]+)\]")
split_bracketed_stem = partial(_split_by_pattern, r"(?P<counter>[^\[\]]+?) ?\[(?P<stem>.+)\]")

NUMBERINGS: tuple[Numbering, ...] = (
    split_duplicate,
    split_at_target,
    split_at_observer,
    split_suffix,
    split_letter,
    split_attached,
    split_prefix,
    split_first_number,
)


def has_target_markers(names: Iterable[str]) -> bool:
    """Return whether all `names` contain a target marker such as "[Teacher 2]"."""
    return all(map(split_at_target, names))


def is_full_name(text: str) -> bool:
    """Return whether `text` resembles "Ada Roth" or "Dr. Jan van Dyk": several words, capitalized but for particles."""
    words = [word for word in text.split() if word not in _NAME_PARTICLES]
    return 2 <= len(words) <= 6 and all(word[0].isupper() for word in words) and not re.search(r"[\d?!:]", text)


def get_stems(names: Iterable[str]) -> set[str]:
    numberings: tuple[Numbering, ...] = (*NUMBERINGS, split_bracketed_counter, split_bracketed_stem)
    return {split.stem for name in names for numbering in numberings if (split := numbering(name))}


def find_column_families(names: list[str], numbering: Numbering, min_size: int = 2) -> list[ColumnFamily]:
    """Group `names` by their stem under `numbering`, and return the families of at least `min_size` columns."""
    splits = {name: split for name in names if (split := numbering(name))}
    families = {normalize_name(split.stem): ColumnFamily(split.stem, {}) for split in reversed(splits.values())}
    for name in names:
        if (key := normalize_name(name)) in families:
            families[key].columns[""] = name
        if split := splits.get(name):
            families[normalize_name(split.stem)].columns[split.counter] = name
    return [
        family
        for family in sorted(families.values(), key=lambda family: names.index(next(iter(family.columns.values()))))
        if len(family.columns) >= min_size
        and (numbering is split_duplicate or not _GENERIC_STEM.fullmatch(normalize_words(family.stem)))
    ]
