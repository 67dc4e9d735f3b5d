"""Known answer labels, no-answer phrases and notations for coded answers."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from raterlens.data.cells import is_blank_answer, normalize_answer, normalize_name, normalize_text, parse_number
from raterlens.data.lexicon.valence import get_valence


def _parse_word_set(text: str) -> frozenset[str]:
    return frozenset(map(normalize_answer, text.split("|")))


SUMMARY_WORDS = _parse_word_set(
    "total|totals|grand total|sum|mean|average|summe|gesamt|gesamtergebnis|mittelwert|durchschnitt|moyenne"
)

_NO_ANSWER = _parse_word_set(
    "-|--|\u2013|.|?|n.a.|null|missing|no answer|not answered|no response|no opinion|not applicable"
    "|does not apply|don't know|do not know|i don't know|cannot say|can't say|cannot judge|unable to judge"
    "|not observed|prefer not to say|prefer not to answer|k.a.|k. a.|keine angabe|keine antwort|weiß nicht"
    "|weiß ich nicht|nicht beantwortet|nicht beurteilbar|kann ich nicht beurteilen|enthaltung|[bild]"
    "|no basis for judgment|no basis for judgement|not able to judge|can't judge|cannot assess"
    "|not rated|refused"
    "|dont know|weiss nicht|kann ich nicht sagen|nicht zu beurteilen|keine meinung|nicht bewertbar|entfällt"
    "|kein urteil|nicht anwendbar|nicht sinnvoll beantwortbar|nicht beobachtet|k.a|ka"
    "|sans réponse|ne sais pas|je ne sais pas|no sabe|no aplica|ns/nc"
)

# Besides `_NO_ANSWER`. "None" and "nothing" are not listed, because they answer "What could be better?".
_NO_COMMENT = _parse_word_set("no comment|no comments|kein kommentar|[image]|[freitextfeld]|d/a|nrp")
_FILLER = re.compile(r"[-\u2013\u2014\u2026.,?/\\_ ]*")
MAX_CODE_LENGTH = 8

# Labels from worst to best. Each scale is symmetric, so an observed label implies its opposite.
_LABEL_SCALES = (
    "Strongly disagree|Completely disagree > Disagree > Somewhat disagree|Slightly disagree"
    " > Neutral|Neither agree nor disagree|Neither disagree nor agree|Neither|Undecided"
    " > Somewhat agree|Slightly agree > Agree > Strongly agree|Completely agree",
    "Very dissatisfied|Extremely dissatisfied > Dissatisfied > Somewhat dissatisfied"
    " > Neutral|Neither satisfied nor dissatisfied > Somewhat satisfied > Satisfied"
    " > Very satisfied|Extremely satisfied",
    "Never > Almost never > Rarely|Seldom > Sometimes > Often > Almost always > Always",
    "Poor > Fair > Good > Very good > Excellent",
    "Very poor|Very bad > Poor|Bad > Fair|Average|Acceptable|Neutral > Good > Very good|Excellent",
    "Unsatisfactory > Basic > Proficient > Distinguished",
    "No|Nein|False > Yes|Ja|True",
    "-- > - > o|+/-|+-|± > + > ++",
    "stimme überhaupt nicht zu|stimme gar nicht zu > stimme nicht zu > stimme eher nicht zu"
    " > teils/teils|teils teils|teils-teils|weder noch|neutral|unentschieden"
    " > stimme eher zu > stimme zu > stimme voll zu|stimme voll und ganz zu|stimme völlig zu",
    "trifft überhaupt nicht zu|trifft gar nicht zu > trifft nicht zu > trifft eher nicht zu"
    " > teils/teils|teils teils|teils-teils|trifft teilweise zu|weder noch|neutral"
    " > trifft eher zu > trifft zu > trifft voll zu|trifft voll und ganz zu|trifft völlig zu",
    "ungenügend > mangelhaft > ausreichend > befriedigend > gut > sehr gut",
    "nie > selten > manchmal|gelegentlich > oft|häufig > immer",
    "Pas du tout d'accord > Pas d'accord > Plutôt pas d'accord > Neutre|Ni d'accord ni pas d'accord"
    " > Plutôt d'accord > D'accord > Tout à fait d'accord",
    "Totalmente en desacuerdo|Muy en desacuerdo > En desacuerdo > Neutral|Ni de acuerdo ni en desacuerdo"
    " > De acuerdo > Totalmente de acuerdo|Muy de acuerdo",
)
_SCALE_CATEGORIES = [[category.split("|") for category in scale.split(" > ")] for scale in _LABEL_SCALES]
_CATEGORY_INDICES = [
    {normalize_answer(word): index for index, category in enumerate(categories) for word in category}
    for categories in _SCALE_CATEGORIES
]

_CODED_ANSWERS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?:a|ao|l)(?P<number>\d{1,3})(?P<label>)",  # LimeSurvey: A4, AO04, L004
        r"[(\[]?(?P<number>[+-]?\d{1,2})(?: ?[-\u2013\u2014=:.)\]] ?| \(| )(?P<label>[^\W\d][^()]*)\)?",
        r"(?P<label>[^\W\d].*?) ?[(\[](?P<number>[+-]?\d{1,2})[)\]]",
        r"(?P<label>[^\W\d].*?) ?= ?(?P<number>[+-]?\d{1,2})",
    )
]
_ANCHOR_LABEL = r"(?P<label>[^\W\d][^\d,;:()\[\]\"\u2026]*)"
_HEADER_ANCHORS = (
    re.compile(rf"(?<![\w.])(?P<number>-?\d{{1,2}}) ?(?P<sign>[-=:\u2013]?) ?[\"']?{_ANCHOR_LABEL}"),
    re.compile(rf"(?:[^\d()]*\b(?:from|von) | ?(?:to|bis) )?{_ANCHOR_LABEL}\((?P<number>-?\d{{1,2}})(?P<sign>)\)"),
)
_ANCHOR_CONNECTOR = re.compile(r"( (to|and|bis|und)|[ './|\u2013-])+$")
_IDEAL_POINT_LABEL = re.compile(r"((much|far|a bit|somewhat|slightly|viel|etwas|eher) )?(too|zu|trop) \w+")


@dataclass(frozen=True)
class CodedAnswer:
    number: int
    label: str


def parse_coded_answer(text: str) -> CodedAnswer | None:
    """Parse an answer with an embedded number, such as "A4", "4 - Agree" or "Agree (4)". Return None otherwise."""
    normalized = normalize_text(text).replace("\u2212", "-")
    match = next(filter(None, (pattern.fullmatch(normalized) for pattern in _CODED_ANSWERS)), None)
    return CodedAnswer(int(match["number"]), match["label"].strip()) if match else None


def parse_header_labels(header: str) -> dict[int, str]:
    """Return the labels by number in a `header` such as "Clarity (1 = very good, 5 = very poor)".

    Without "=", text next to a number counts as a label only if it is recognized and there are at least two labels.
    """
    stated, recognized = {}, {}
    for anchor in (anchor for pattern in _HEADER_ANCHORS for anchor in pattern.finditer(header)):
        number, label = int(anchor["number"]), _ANCHOR_CONNECTOR.sub("", anchor["label"])
        if anchor["sign"] == "=":
            stated[number] = label
        elif get_valence(label) is not None:
            recognized[number] = label
    return recognized | stated if len(recognized | stated) > 1 else stated


def is_no_answer_label(text: str) -> bool:
    """Return whether `text` is a no-answer phrase, or several joined by "/" as in "Don't know / no answer"."""
    return any(
        all(is_blank_answer(part) or normalize_answer(part) in _NO_ANSWER for part in parts)
        for parts in ([text], text.split("/"))
    )


def is_empty_comment(text: str, codes: Collection[str] = ()) -> bool:
    """Return whether the free-text answer `text` is a filler such as "-", a no-answer phrase or one of `codes`."""
    if len(text) > MAX_CODE_LENGTH:
        # Full normalization would double the time of an import with many comments.
        key = text.casefold().replace("\u2019", "'").removesuffix(".")
    elif is_blank_answer(key := normalize_answer(text)):
        return True
    return key in codes or key in _NO_COMMENT or key in _NO_ANSWER or bool(_FILLER.fullmatch(text))


def is_possible_answer(text: str) -> bool:
    """Return whether `text` is a number, a coded answer, a known label or a no-answer phrase."""
    is_known_label = is_no_answer_label(text) or find_label_scale([text]) is not None
    is_coded = parse_coded_answer(text) is not None and len(parse_header_labels(text)) < 2
    return is_known_label or parse_number(text) is not None or is_coded


def is_ideal_point_scale(labels: Iterable[str]) -> bool:
    """Return whether at least two of `labels` match `_IDEAL_POINT_LABEL`, such as "too slow" and "too fast"."""
    return sum(bool(_IDEAL_POINT_LABEL.fullmatch(normalize_name(label))) for label in labels) >= 2


def find_label_scale(labels: Iterable[str]) -> int | None:
    """Return the index in `_LABEL_SCALES` of the first scale that contains all `labels`, or None."""
    keys = set(map(normalize_answer, labels))
    return next((scale_index for scale_index, indices in enumerate(_CATEGORY_INDICES) if keys <= indices.keys()), None)


def find_likeliest_scale(counts: Counter[str]) -> Collection[str]:
    """Return the normalized labels of the known scale that covers the most answers in `counts`."""
    keys = [(normalize_answer(text), count) for text, count in counts.items()]
    return max(_CATEGORY_INDICES, key=lambda indices: sum(count for key, count in keys if key in indices))


def rank_labels(labels: Collection[str]) -> list[int] | None:
    """Return each label's index, ascending from worst, in the known scale that contains all `labels`, or None."""
    scale_index = find_label_scale(labels)
    return (
        None if scale_index is None else [_CATEGORY_INDICES[scale_index][normalize_answer(label)] for label in labels]
    )


def propose_order(labels: Iterable[str]) -> list[str] | None:
    """Return `labels` from worst to best, completed by their unobserved opposites, or None if unrecognized."""
    spellings = {normalize_answer(label): label for label in labels}
    scale_index = find_label_scale(spellings)
    if scale_index is None:
        valences = {get_valence(label): label for label in spellings.values()}
        known = sorted(valence for valence in valences if valence is not None)
        # Without a known scale, unobserved labels cannot be inferred, so the valences must be symmetric.
        is_complete = len(known) == len(spellings) > 1 and known == [-valence for valence in reversed(known)]
        return [valences[valence] for valence in known] if is_complete else None
    categories = _SCALE_CATEGORIES[scale_index]
    observed = {_CATEGORY_INDICES[scale_index][key]: label for key, label in spellings.items()}
    if len(observed) < len(spellings):
        return None
    indices = sorted({*observed, *(len(categories) - 1 - index for index in observed)})
    return [observed.get(index, categories[index][0]) for index in indices] if len(indices) > 1 else None
