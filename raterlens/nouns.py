"""Inflection of the nouns for targets, raters and other facets in the current language."""

from typing import NamedTuple

from raterlens.language import get_language
from raterlens.number_formats import format_number

# (English singular, German singular, German plural). A lookup in either language returns the first matching row.
KNOWN_NOUNS = (
    ("teacher", "Lehrperson", "Lehrpersonen"),
    ("rater", "bewertende Person", "Bewertende"),
    ("observer", "beobachtende Person", "Beobachtende"),
    ("course", "Lehrveranstaltung", "Lehrveranstaltungen"),
    ("occasion", "Termin", "Termine"),
    ("term", "Semester", "Semester"),
    ("source", "Quelle", "Quellen"),
    ("department", "Fachbereich", "Fachbereiche"),
    ("item", "Item", "Items"),
    ("rating", "Bewertung", "Bewertungen"),
    ("answer", "Antwort", "Antworten"),
    ("target", "Bewertungsobjekt", "Bewertungsobjekte"),
    ("lecturer", "Lehrperson", "Lehrpersonen"),
    ("instructor", "Lehrperson", "Lehrpersonen"),
    ("professor", "Lehrperson", "Lehrpersonen"),
    ("teacher", "Lehrkraft", "Lehrkräfte"),
    ("teacher", "Lehrer", "Lehrer"),
    ("lecturer", "Dozent", "Dozenten"),
    ("professor", "Professor", "Professoren"),
    ("tutor", "Tutor", "Tutoren"),
    ("trainer", "Trainer", "Trainer"),
    ("coach", "Coach", "Coaches"),
    ("candidate", "Kandidat", "Kandidaten"),
    ("trainee", "Referendar", "Referendare"),
    ("person", "Person", "Personen"),
    ("course", "Kurs", "Kurse"),
    ("module", "Modul", "Module"),
    ("seminar", "Seminar", "Seminare"),
    ("class", "Klasse", "Klassen"),
    ("school", "Schule", "Schulen"),
    ("team", "Team", "Teams"),
    ("essay", "Aufsatz", "Aufsätze"),
    ("offering", "Veranstaltung", "Veranstaltungen"),
    ("comment", "Kommentar", "Kommentare"),
)


class Noun(NamedTuple):
    singular: str
    plural: str
    dative: str  # dative plural


def inflect_noun(word: str) -> Noun:
    """Return the inflected forms of `word` in the current language.

    A word outside `KNOWN_NOUNS` may specify its plural after a slash, as in "Werkstatt/Werkstätten". Otherwise the
    English plural is derived by rule, and a German word is left uninflected.
    """
    is_german = get_language() == "de"
    for english, german, german_plural in KNOWN_NOUNS:
        if word.casefold() in (english, german.casefold()):
            return _inflect_german_noun(german, german_plural) if is_german else _inflect_english_noun(english)
    singular, _, plural = (part.strip() for part in word.partition("/"))
    if len(plural) >= len(singular) > 0:  # excludes a gender suffix, as in "Dozent/in"
        return _inflect_german_noun(singular, plural) if is_german else Noun(singular, plural, plural)
    return Noun(word, word, word) if is_german else _inflect_english_noun(word)


def get_plural(word: str) -> str:
    return inflect_noun(word).plural


def format_count(count: int, word: str) -> str:
    """Return `count` followed by the singular or plural of `word`, in the current language."""
    return f"{format_number(count)} {inflect_noun(word).singular if count == 1 else inflect_noun(word).plural}"


def capitalize_first_letter(text: str) -> str:
    """Uppercase the first character. Unlike `str.capitalize`, preserve the case of the others."""
    return text[:1].upper() + text[1:]


def _inflect_english_noun(word: str) -> Noun:
    if word.endswith("y") and not word.endswith(("ay", "ey", "oy", "uy")):
        plural = word[:-1] + "ies"
    else:
        plural = word + ("es" if word.endswith(("s", "x", "ch", "sh")) else "s")
    return Noun(word, plural, plural)


def _inflect_german_noun(singular: str, plural: str) -> Noun:
    return Noun(singular, plural, plural + "n" * plural.endswith(("e", "er", "el")))
