"""Parsing of question headers: their numbering, their text, and what the text suggests about the question."""

import re

from raterlens.data.lexicon.role_names import TARGET_WORDS, normalize_words

_GENERIC_WORDS = "item|question|frage|criterion|kriterium|var|variable|column|spalte|rating|score"
_CODE = re.compile(
    rf"(?i)(?:(?:{_GENERIC_WORDS}|[a-z]{{1,3}})?[ _.-]?\d+[\W_]*)+[a-z]?\W*|[a-z]|(?:{_GENERIC_WORDS}) [a-z]"
)
# "1.1 Text", "3) Text", "Q3_1: Text", "G01Q01. Text". A plain number needs punctuation, unlike in "3 things I liked".
_NUMBER_PREFIX = re.compile(
    r"(?:\d{1,3}(?:\.\d{1,3})+[.:)]?|\d{1,3}[.:)]|(?:[A-Z]{1,2}\d{1,3}[._]?)+\d*[.:)]?)[ _-]+(?=\D)"
)
_NUMBERED_GROUPS = tuple(
    map(
        re.compile,
        (
            r"(?i)(?P<group>G\d+)Q\d+.*",  # LimeSurvey: G01Q01
            r"(?P<group>[^\W\d_]{0,8} ?\d{1,3})(?:[._]\d{1,3}(?!\d)|\[\w+\]|[a-z]\b).*",  # 1.1, Q3_1, Q3[SQ001], Q3a
        ),
    )
)
_NAMED_GROUPS = tuple(
    map(
        re.compile,
        (
            r"(?P<group>[^\W\d_][^\d]+?)[ _.-]?\d{1,3}[rR]?",  # structure_1; a trailing "r" marks a reversed item
            r"(?P<group>[^\[\]]+?) ?\[[^\[\]]+\]",  # a grid of Google Forms or LimeSurvey: Structure [Goals are clear]
        ),
    )
)
_OVERALL = re.compile(r"\b(overall|all in all|on the whole|insgesamt|alles in allem|gesamt\w*|global\w*|schulnote)\b")
_TEACHER = re.compile(rf"\b({TARGET_WORDS}|dozent\w*|kursleit\w+|teaching assistant|he|she)s?\b")
_COURSE = re.compile(
    r"\b(course|class|module|lectures?|seminar|lab|goals|objectives|structure|contents?|slides|materials?|readings?"
    r"|room|exams?|assignments?|pace|workload|difficulty|learn(ed|t|ing)|interest|overall"
    r"|\w*veranstaltung\w*|kurs\w*|modul\w*|vorlesung\w*|\w*ziele|aufbau|\w*inhalte?|folien|\w*material\w*|raum"
    r"|prüfung\w*|tempo|\w*aufwand|\w*stoff\w*|gelernt|\w*interesse)\b"
)
_COMMENT = re.compile(
    r"\b(comments?|remarks?|suggestions?|free text|open (answer|feedback|question)|anything else"
    r"|\w*kommentare?|anmerkung(en)?|bemerkung(en)?|anregung(en)?|\w*vorschläge|freitext\w*"
    r"|what (did|do) you (\w+ )?(dis)?like|what (could|should|would)|was (hat|gefiel|gefällt|könnte|sollte))\b"
)
_PERSONAL_DATA = re.compile(
    r"((your|ihre?|deine?|student|user|respondent|participant) )?"
    r"((first |last |full |sur|vor|nach|user)?name|e ?mail( ?add?resse?)?|login|token|ip( address)?|phone|telefon)"
    r"( optional| voluntary| freiwillig)?"
    r"|(\w+ ){0,2}(id|uuid|code|nr|(?<!yes )no|number|nummer)|matrikel\w*( nr)?|bogen|row|index"
    r"|(\w+ ){0,2}(date|timestamp|datum|zeitstempel|uhrzeit)( \w+)?|(submitted|created|started)( at| on)?"
)
_QUANTITY = re.compile(
    r"\b(how many|number of|hours|minutes|percent\w*|wie ?viele?|anzahl|\w*stunden|std|minuten|prozent|h (per|pro))\b"
)


def is_bare_code(text: str) -> bool:
    """Return whether `text` is only a code such as "Q1", "G01Q01" or "Item 3", which does not identify a question."""
    return len(text) <= 24 and _CODE.fullmatch(text) is not None


def get_question_text(header: str, description: str = "") -> str:
    """Return the wording of a question without its number: from `description` if not empty, else from `header`."""
    text = description or header
    prefix = None if is_bare_code(text) else _NUMBER_PREFIX.match(text)
    return text[prefix.end() :] if prefix else text


def find_numbered_group(header: str) -> str | None:
    """Return the group of a numbered `header`, such as "2" for "2.3 The goals are clear" or "Q3" for "Q3_1"."""
    return next((match["group"] for pattern in _NUMBERED_GROUPS if (match := pattern.fullmatch(header))), None)


def find_named_group(header: str) -> str | None:
    """Return the group of a `header` such as "structure_1" or "Structure [The goals are clear]", or None."""
    group = next((match["group"] for pattern in _NAMED_GROUPS if (match := pattern.fullmatch(header))), None)
    return None if not group or re.fullmatch(_GENERIC_WORDS, normalize_words(group)) else group.strip(" _.:-")


def is_overall_rating(text: str) -> bool:
    return _OVERALL.search(normalize_words(text)) is not None


def mentions_teacher(text: str) -> bool:
    return _TEACHER.search(normalize_words(text)) is not None


def mentions_course(text: str) -> bool:
    return _COURSE.search(normalize_words(text)) is not None


def is_comment_prompt(text: str) -> bool:
    return _COMMENT.search(normalize_words(text)) is not None


def is_identifier_name(text: str) -> bool:
    """Return whether the header `text` denotes a name, address, id or time, any of which could identify a rater."""
    return _PERSONAL_DATA.fullmatch(normalize_words(text)) is not None


def asks_for_quantity(text: str) -> bool:
    return _QUANTITY.search(normalize_words(text)) is not None
