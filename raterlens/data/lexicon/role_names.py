"""Column name patterns for each role. They match the entire result of `normalize_words`."""

import re
from collections.abc import Iterable

from raterlens.data.cells import normalize_name

TARGET_WORDS = (
    r"teacher|instructor|instr|lecturer|professor|tutor|target|ratee|dozent(?:in|en| in)?|dozierende[rn]?"
    r"|lehrkraft|lehrperson|lehrende[rn]?|lehrer(?:in)?|enseignant|profesor|docente"
)
OBSERVER_WORDS = r"rater|observer|judge|evaluator|assessor|beobachter(?:in)?|beurteiler(?:in)?"
_STAFF_WORDS = r"staff(?: member)?|employee|emp|personnel|payroll|personal|personen|pers|mitarbeiter(?:in)?"

# Patterns in order of precedence. Each may be followed by `ID_ENDING` or "name".
ROLE_NAMES = {
    "target": TARGET_WORDS,
    "rater": rf"{OBSERVER_WORDS}|student|pupil|respondent|studierende",
    "course": r"course|class|module|section|kurs|lehrveranstaltung|veranstaltung|cours|curso",
    "occasion": r"occasion|lesson|task|visit|session|stunde",
    "department": r"department|dept|faculty|school|fachbereich|fakultät|institut",
    "term": r"term|semester|period|periode|year",
    "source": r"source|rater (type|role|group)",
    "enrolment": r"enroll?ment|enrolled|teilnehmerzahl|teilnehmendenzahl",
    "item_column": r"item|question|criterion|indicator|variable|frage|kriterium",
    "score_column": r"score|value|rating|answer|response|antwort|wert",
}
ID_ENDING = r" ?(?:id|code|number|num|no|nr|nummer|kennung|kürzel|key)"
_COURSE_PREFIX = rf"(?:{ROLE_NAMES['course']}|lv|modul)s? ?"
# By role, the patterns in order of precedence.
COURSE_DETAIL_NAMES = {
    "course_title": (rf"{_COURSE_PREFIX}(title|name|titel|bezeichnung)", ROLE_NAMES["course"]),
    "course_type": (rf"{_COURSE_PREFIX}(type|format|art|typ|form)", "type|format|art|typ", "questionnaire|fragebogen"),
    "programme": (r"((degree|study) )?program(me)?s?( name| of study)?|studieng(ang|änge)",),
}
COURSE_ATTRIBUTE_NAMES = (
    rf"({_COURSE_PREFIX})?(is )?(compulsory|mandatory|required|elective|(wahl)?pflicht\w*|level|credits?|ects|sws"
    r"|language|sprache|campus|standort|studienabschnitt|online|mode|modality)( (or )?(elective|wahl\w*|course))?"
)
RESPONSE_ID = rf"(response|submission|sheet|evaluation|antwort|bogen){ID_ENDING}"
TARGET_ID = rf"(?:(?:{TARGET_WORDS}) )?(?:{TARGET_WORDS}|{_STAFF_WORDS}){ID_ENDING}|id (?:{TARGET_WORDS})"
# A target id only if a name column exists and the values of both correspond.
AMBIGUOUS_TARGET_ID = rf"(?:faculty|person|user|net){ID_ENDING}|id"
# Never proposed as the id, because an address may change, but used to detect two people with the same name.
ACCOUNT_NAME = rf"(?:(?:{TARGET_WORDS}) ?)?(?:e ?mail(?: ?add?resse?)?|login|user ?name|kürzel)"
_PERSON_PREFIX = rf"(?:(?:{TARGET_WORDS}|{_STAFF_WORDS}) ?)?"
NAME_PARTS = (
    rf"{_PERSON_PREFIX}(first ?name|given ?name|vorname)",
    rf"{_PERSON_PREFIX}(last ?name|family ?name|surname|nachname)",
)
FULL_NAME = rf"{_PERSON_PREFIX}(full |display )?name"
ADDITIONAL_TARGET_PATTERN = (
    rf"(co|second|secondary|further|other|additional|sekundär|weitere) ?({TARGET_WORDS})s?( names?)?"
)


def normalize_words(text: str) -> str:
    return re.sub(r"[\W_]+", " ", normalize_name(text)).strip()


def match_names(pattern: str, names: Iterable[str]) -> list[str]:
    """Return the `names` whose normalized words match `pattern` entirely."""
    return [name for name in names if re.fullmatch(pattern, normalize_words(name))]


def get_role_pattern(role: str) -> str:
    """Return the column name pattern for `role`, including questions like "Which teacher are you rating?"."""
    words = ROLE_NAMES[role]
    question_pattern = rf"((please )?(select|choose)|which|who is|welche[rn]?|name of)( your| the)? ({words})\b.*"
    return rf"({words})({ID_ENDING}| ?name)?|{question_pattern}"


def is_target_name(name: str) -> bool:
    """Return whether the column `name` denotes the target, its id or a part of its name."""
    patterns = (get_role_pattern("target"), TARGET_ID, *NAME_PARTS)
    return any(match_names(pattern, [name]) for pattern in patterns)
