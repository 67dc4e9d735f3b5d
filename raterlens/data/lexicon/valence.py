"""Lexicon-based scoring of how favourable a label is, for labels outside the known scales."""

import re

from raterlens.data.cells import normalize_answer

NEUTRAL, WEAK, PLAIN, STRONG, EXTREME = range(5)


def _map_phrases_to_value(value: int, phrases: str) -> dict[str, int]:
    return dict.fromkeys(map(normalize_answer, phrases.split("|")), value)


_WHOLE_LABELS = (
    _map_phrases_to_value(EXTREME, "excellent|outstanding|exceptional|superb|best|ausgezeichnet|hervorragend|exzellent")
    | _map_phrases_to_value(STRONG, "always|immer|very much|a great deal|to a great extent|to a very great extent")
    | _map_phrases_to_value(STRONG, "extremely|completely|very|sehr|völlig|voll und ganz|in hohem maße")
    | _map_phrases_to_value(PLAIN, "yes|ja|above average|überdurchschnittlich")
    | _map_phrases_to_value(NEUTRAL, "neutral|undecided|average|medium|moderate|mixed|partly|teils/teils|teils teils")
    | _map_phrases_to_value(NEUTRAL, "teils-teils|teils, teils|teilweise|mittel|mittelmäßig|unentschieden")
    | _map_phrases_to_value(-PLAIN, "no|nein|below average|unterdurchschnittlich|mangelhaft|needs improvement")
    | _map_phrases_to_value(-STRONG, "never|nie|niemals|not at all|gar nicht|überhaupt nicht|ungenügend")
    | _map_phrases_to_value(-EXTREME, "terrible|awful|worst|unacceptable|miserabel")
)
_POSITIVE_STEMS = _map_phrases_to_value(
    1,
    "agree|agreement|satisfied|satisfactory|good|well|true|applies|apply|helpful|useful|effective|clear|likely"
    "|accurate|adequate|happy|positive|high|strong|zu|zutreffend|zufrieden|gut|hilfreich|nützlich|klar|richtig"
    "|zustimmung|einverstanden|verständlich|wahrscheinlich|positiv|hoch|groß|d'accord|satisfait|acuerdo",
)
_STEMS = (
    {prefix + stem: -1 for prefix in ("un", "dis", "in", "des") for stem in _POSITIVE_STEMS}
    | _POSITIVE_STEMS
    | _map_phrases_to_value(-1, "poor|poorly|bad|false|useless|negative|low|weak|schlecht|falsch|negativ|niedrig")
    | _map_phrases_to_value(-1, "gering|ablehnung|lehne")
)
_STRENGTHS = _map_phrases_to_value(
    STRONG,
    "strongly|very|completely|totally|fully|entirely|extremely|absolutely|definitely|highly|all|sehr|voll"
    "|volle|völlig|völlige|vollkommen|vollständig|ganz|gar|überhaupt|absolut|stark|starke|äußerst|tout|très"
    "|totalmente|muy",
) | _map_phrases_to_value(
    WEAK,
    "somewhat|slightly|rather|mostly|moderately|mildly|fairly|quite|tend|eher|etwas|ziemlich|überwiegend"
    "|weitgehend|größtenteils|plutôt",
)
_NEGATIONS = {"not", "don't", "doesn't", "nicht", "keine", "wenig", "weniger", "kaum", "pas"}
_STOP_WORDS = {"i", "do", "does", "at", "to", "ich", "stimme", "trifft", "und", "ab", "du", "à", "fait", "de", "en"}


def get_valence(label: str) -> int | None:
    """Return the valence of `label` from -4 (least favourable) to 4, or None if the lexicon cannot score it.

    Agreement and greater amounts count as favourable. The sign is reliable; the magnitude is approximate.
    """
    key = normalize_answer(label).strip("!() ")
    if key in _WHOLE_LABELS:
        return _WHOLE_LABELS[key]
    words = [word for word in re.findall(r"[\w']+", key) if word not in _STOP_WORDS]
    if words and words[0] in ("neither", "weder"):
        return NEUTRAL
    signs = [_STEMS[word] for word in words if word in _STEMS]
    strengths = [_STRENGTHS[word] for word in words if word in _STRENGTHS]
    negations = [word for word in words if word in _NEGATIONS]
    if len(signs) != 1 or 1 + len(strengths) + len(negations) < len(words):
        return None
    if negations and "very" in words:
        return -signs[0] * WEAK
    return signs[0] * (-1 if negations else 1) * max(strengths, default=PLAIN)
