"""Ordering of levels by English and German keywords, such as before/after or control/treatment."""

import re

# Each scale maps word patterns to ranks, and a name that matches none has rank 0. Earlier scales take precedence, so
# "before training" precedes "after no training". Within a scale, the first match applies.
PHASE_RANKS = {
    r"follow ?up|nach(erhebung|befragung|beobachtung)|katamnese|delayed|retention": 2,
    r"before|prior|earl(y|ier)|(pre|prä|prae)(test|training|intervention|messung)?|base ?line|initial|start"
    r"|begin\w*|vor(her|ab|test|messung|erhebung)?|davor|zuvor|früher|anfang\w*|ausgang\w*|eingang\w*": -1,
    r"after(wards?)?|later?|post(test|training|intervention|messung)?|end(line|e)?|final"
    r"|nach(her|test|messung)?|danach|später|abschluss\w*": 1,
}
WORD_RANK_SCALES = (
    PHASE_RANKS,
    {
        r"no|none|not|non|never|without|false|untrained|untreated"
        r"|nein|nicht|nie|kein\w*|ohne|falsch|ungeschult|unbehandelt": -1,
        r"yes|true|ja|wahr": 1,
    },
    {
        r"control\w*|ctrl|comparison|reference|placebo|usual|wait ?list\w*"
        r"|kontroll\w*|kg|vergleichs\w*|referenz\w*|warte\w*": -1,
        r"treat\w*|intervention\w*|experiment\w*|eg|behandlung\w*|versuchs\w*": 1,
    },
    {r"old|previous|first|alt|bisher\w*|erste\w?": -1, r"new|last|neu|letzte\w?": 1},
    {r"morning|morgens?|vormittags?": -1, r"afternoon|nachmittags?": 1, r"evening|abends?": 2},
    {r"low|small|niedrig|gering|klein": -1, r"high|large|hoch|gross": 1},
)


def rank_words(name: str) -> tuple[int, ...]:
    """Return a sort key with one rank per scale. The earlier or conventional reference level sorts first."""
    spaced = re.sub(r"(?<=[a-zäöü])(?=[A-Z])", " ", name)  # split camel case, as in "PreCoaching"
    text = " ".join(re.findall(r"[^\W\d_]+", spaced.casefold()))
    return tuple(
        next((rank for words, rank in scale.items() if re.search(rf"\b({words})\b", text)), 0)
        for scale in WORD_RANK_SCALES
    )
