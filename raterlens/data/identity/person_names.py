"""Normalization and comparison of person names."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

_TRANSLITERATIONS = str.maketrans(
    {"ä": "ae", "ö": "oe", "ü": "ue", "æ": "ae", "ø": "oe", "œ": "oe", "å": "aa", "ł": "l", "đ": "d"}
    | {"\u0131": "i", "ð": "d", "þ": "th"}
    | dict.fromkeys("'`\u00b4\u2018\u2019\u02bc", "")
)
_ACCENT = re.compile("[\u0300-\u036f]")
_SEPARATOR = re.compile(r"[\s.,;_()\u2010-\u2015-]+")
# Makes ö, oe and o equivalent, but keeps Michael and Michal, or Bauer and Baur, distinct.
_DIGRAPH = re.compile(r"(?<=[aou])(?<![ae]u)e(?!l?\b)|(?<=a)a")
# Titles that are also names, such as "Phil", match only with a trailing period.
_TITLE = re.compile(
    r"\b(dr|dra|dres|prof|professor(in)?|pd|ph\.?d|[bm]\.?sc|mba|habil|mx)\b"
    r"|\b(apl|dipl|ing|jun(?=\.?[ -]*prof)|univ|priv|doz|mag|med|rer|nat|pol|phil|jur|em|hon|asst|assoc)\."
    r"|, ?m\.?a\.?$"
)
_SALUTATION = re.compile(r"^(mr|mrs|ms|miss|herr|frau|mme)\b")


@dataclass(frozen=True)
class PersonName:
    words: tuple[str, ...]  # given names first, without titles, case, accents and punctuation

    @classmethod
    def parse(cls, spelling: str, keep_accents: bool = False) -> "PersonName":
        """Parse a name such as "Quill, Dr. Ada". With `keep_accents`, Müller, Mueller and Muller differ."""
        if keep_accents:
            text = _TITLE.sub(" ", unicodedata.normalize("NFKC", spelling.lower().replace("\u2019", "'")))
        else:
            text = unicodedata.normalize("NFKC", spelling.casefold().translate(_TRANSLITERATIONS))
            text = _DIGRAPH.sub("", _TITLE.sub(" ", _ACCENT.sub("", unicodedata.normalize("NFD", text))))
        text = text.strip(" .,")
        surname, _comma, given_names = _SALUTATION.sub("", text).partition(",")
        words = [word for word in _SEPARATOR.split(f"{given_names} {surname}") if word]
        # Keep the salutation of a bare surname, so that Mr Smith and Mrs Smith differ.
        if len(words) == 1 and (salutation := _SALUTATION.match(text)):
            words = [f"{salutation[0]}.{words[0]}"]
        return cls(tuple(words) or (spelling,))

    @property
    def key(self) -> str:
        """A comparison key that is equal for the same words in the same order."""
        return "".join(self.words)

    @property
    def unordered_key(self) -> str:
        return " ".join(sorted(self.words))

    def is_abbreviation_of(self, other: "PersonName") -> bool:
        """Return whether this is `other` with initials for given names, or with omitted middle names or initials.

        A full middle name may be omitted only if the first given name is an initial.
        """
        given, other_given = self.words[:-1], other.words[:-1]
        return (
            self != other
            and self.words[-1] == other.words[-1]
            and 0 < len(given) <= len(other_given)
            and all(word in (full, full[0]) for word, full in zip(given, other_given, strict=False))
            and all(len(omitted) == 1 or len(given[0]) == 1 for omitted in other_given[len(given) :])
        )


def is_person_name(label: str) -> bool:
    """Return whether `label` resembles a person's name rather than an id ("T01", "AB") or an e-mail address."""
    if re.search(r"[\d@|]", label) or label.startswith("("):
        return False
    return sum(map(str.isalpha, label)) > 2 or (len(label) == 2 and (label.istitle() or not label.isascii()))


def find_abbreviations(names: Iterable[PersonName]) -> list[tuple[PersonName, PersonName]]:
    """Return (abbreviated, full) pairs for the abbreviated `names` that match exactly one full name."""
    buckets = defaultdict(list)
    for name in dict.fromkeys(names):
        buckets[name.words[0][0], name.words[-1]].append(name)
    pairs = []
    for bucket in buckets.values():
        with_initials = [name for name in bucket if any(len(word) == 1 for word in name.words[:-1])]
        for name in bucket:
            expansions = list(filter(name.is_abbreviation_of, bucket if name in with_initials else with_initials))
            maximal_expansions = [full for full in expansions if not any(map(full.is_abbreviation_of, expansions))]
            if len(maximal_expansions) == 1:
                pairs.append((name, maximal_expansions[0]))
    return pairs


def rank_spelling(spelling: str) -> tuple[bool, int, bool, bool, bool]:
    """Return a sort key under which the spelling that is most suitable for display sorts first."""
    lowered = spelling.casefold()
    return (
        bool(_TITLE.search(lowered) or _SALUTATION.match(lowered)),
        sum(len(word) == 1 for word in PersonName.parse(spelling).words[:1]),
        "," in spelling,
        spelling.islower() or any(word.isupper() and len(word) > 2 for word in spelling.split()),
        all(letter.isascii() for letter in spelling if letter.isalpha()),
    )
