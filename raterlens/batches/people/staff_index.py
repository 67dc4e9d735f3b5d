"""Lookup of listed people by id, by name and by similar name."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from raterlens.batches.records import StaffEntry
from raterlens.data.cells import normalize_name
from raterlens.data.identity.person_names import PersonName, is_person_name

MIN_TYPO_WORD_LENGTH = 4  # shorter words, such as Tim and Tom, differ by one letter too often
_DIPHTHONG = re.compile("[ae][iy]")  # Meier, Maier, Meyer and Mayer


def get_exact_key(name: str) -> tuple[str, ...]:
    """Return a key that ignores titles, case, punctuation and the form "Surname, Given name", but not accents."""
    return PersonName.parse(name, keep_accents=True).words


def get_id_key(staff_id: str) -> str:
    """Return a key that ignores case, and the leading zeros that spreadsheets drop from numbers."""
    key = normalize_name(staff_id)
    return key.lstrip("0") if key.isdigit() else key


def share_name_part(first: str, second: str) -> bool:
    """Return whether two names have a word in common, or one of them is no person's name."""
    if not (is_person_name(first) and is_person_name(second)):
        return True
    return not set(PersonName.parse(first).words).isdisjoint(PersonName.parse(second).words)


class StaffIndex:
    """An index of `entries`. Its methods return indices into them."""

    def __init__(self, entries: Sequence[StaffEntry]) -> None:
        self.entries = entries
        self._by_id: dict[str, list[int]] = defaultdict(list)
        self._by_name: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for index, entry in enumerate(entries):
            for key in {get_id_key(text) for text in (entry.staff_id, entry.email) if text}:
                self._by_id[key].append(index)
            for words in set(map(get_exact_key, [entry.name, *entry.spellings])):
                self._by_name[words].append(index)

    def find_by_id(self, text: str) -> list[int]:
        """Return the people whose staff id or e-mail address is `text`."""
        matches = self._by_id.get(get_id_key(text), [])
        return [index for index in matches if self.entries[index].staff_id == text] or matches

    def find_by_name(self, name: str) -> list[int]:
        """Return the people with exactly this `name` or confirmed spelling."""
        return self._by_name.get(get_exact_key(name), []) if self.entries else []

    def find_similar(self, name: str) -> list[int]:
        """Return the people whose name differs from `name` in accents, word order, one letter or omitted parts."""
        parsed = PersonName.parse(name)
        by_key, by_word = self._similarity_index
        matches = {index for key in _iterate_similarity_keys(parsed) for index, _name in by_key.get(key, ())}
        for word in parsed.words[1:] or parsed.words:
            candidates = by_word.get(word.rpartition(".")[2], ())  # a bare surname keeps its salutation
            matches.update(index for index, other in candidates if _is_partial_name(parsed, other))
        return sorted(matches)

    @cached_property
    def _similarity_index(self) -> tuple[dict[str, list[tuple[int, PersonName]]], ...]:
        by_key, by_word = defaultdict(list), defaultdict(list)
        for index, entry in enumerate(self.entries):
            for name in map(PersonName.parse, [entry.name, *entry.spellings]):
                for key in _iterate_similarity_keys(name):
                    by_key[key].append((index, name))
                for word in name.words[1:] or name.words:
                    by_word[word].append((index, name))
        return by_key, by_word


def _iterate_similarity_keys(name: PersonName) -> Iterator[str]:
    """Yield keys of which two names share one if they differ by one inserted, replaced or transposed letter."""
    yield name.key
    yield name.unordered_key
    yield _DIPHTHONG.sub("ei", name.key)
    for position, word in enumerate(name.words):
        if len(word) >= MIN_TYPO_WORD_LENGTH:
            before, after = "".join(name.words[:position]), "".join(name.words[position + 1 :])
            yield from (before + word[:index] + word[index + 1 :] + after for index in range(len(word)))


def _is_partial_name(first: PersonName, second: PersonName) -> bool:
    """Return whether one of two names with a common surname part is the other with omitted or abbreviated words."""
    short, full = sorted((first, second), key=lambda name: len(name.key))
    if len(first.words) == 1 or len(second.words) == 1:
        return True
    return short.is_abbreviation_of(full) or (short.words[0] == full.words[0] and set(short.words) <= set(full.words))
