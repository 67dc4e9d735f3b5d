"""Detection of mistyped answers, and suggestions for their correction."""

import difflib
import math
import re
from collections import Counter
from collections.abc import Sequence

from raterlens.data.cells import normalize_answer, parse_number
from raterlens.data.lexicon.answer_labels import find_label_scale, find_likeliest_scale
from raterlens.data.lexicon.valence import get_valence
from raterlens.data.limits import MAX_CATEGORIES

MIN_SIMILARITY = 0.75  # difflib's ratio
MAX_TYPO_SHARE = 0.05
MIN_KNOWN_SHARE = 0.75
MIN_LABEL_TO_TYPO_RATIO = 4
MAX_GUESS_COUNT = 3
_NON_LABEL_PATTERN = re.compile(r"#.*[!?]|[^;]+(; ?[^;]+)+")  # a spreadsheet error value, or multiple answers


def find_typos(counts: Counter[str]) -> set[str]:
    """Return the probable typos in `counts`, the frequencies of one item's text answers."""
    scale_labels = find_likeliest_scale(counts)
    known = [text for text in counts if normalize_answer(text) in scale_labels]
    is_mostly_known = sum(counts[text] for text in known) >= MIN_KNOWN_SHARE * counts.total()
    most_frequent = counts.most_common(MAX_CATEGORIES)

    def is_typo(text: str) -> bool:
        is_rare = counts[text] <= max(2, MAX_TYPO_SHARE * counts.total())
        # A valid label that the known scale lacks, such as "Mostly agree", may also be rare.
        if get_valence(text) is not None and find_label_scale([text]) is None:
            return False
        if is_rare and (is_mostly_known or _NON_LABEL_PATTERN.fullmatch(text)):
            return True
        frequent = [other for other, count in most_frequent if count >= MIN_LABEL_TO_TYPO_RATIO * counts[text]]
        return find_label_scale([text]) is None and any(
            _is_single_edit(normalize_answer(text), normalize_answer(label))
            for label in (*(scale_labels if known else ()), *frequent)
        )

    return {text for text in counts if text not in known and is_typo(text)}


def guess_answers(text: str, answers: Sequence[str]) -> list[str]:
    """Return the `answers` that `text` may be a typo for, in descending order of likelihood."""
    by_key = {normalize_answer(answer): answer for answer in answers}
    key = normalize_answer(text)
    candidates = [normalize_answer(candidate) for candidate in re.split(r"[;,/|]", key)] + re.findall(r"\d+", key)
    if (number := parse_number(text)) and number % 1:  # a value between two categories
        candidates = [str(math.floor(number)), str(math.ceil(number))]
    if re.fullmatch(r"-?(\d)\1*", key):  # a repeated digit, or a spurious minus sign
        candidates.append(key[-1])
    words = [other for other in by_key if not other.lstrip("-").isdecimal()]
    candidates += difflib.get_close_matches(key, words, n=1, cutoff=MIN_SIMILARITY)
    return [by_key[candidate] for candidate in dict.fromkeys(candidates) if candidate in by_key][:MAX_GUESS_COUNT]


def _is_single_edit(text: str, label: str) -> bool:
    """Return whether `text` differs from `label` by at most one inserted, deleted, replaced or transposed letter.

    A negating prefix such as "un" exceeds this distance.
    """
    if abs(len(text) - len(label)) > 1 or re.sub(r"\D", "", text) != re.sub(r"\D", "", label):
        return False
    matched_count = sum(block.size for block in difflib.SequenceMatcher(None, text, label).get_matching_blocks())
    return matched_count >= max(len(text), len(label), 4) - 1
