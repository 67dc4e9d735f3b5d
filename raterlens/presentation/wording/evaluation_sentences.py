"""Names and sentences about an evaluation's scores that the office's pages and the released reports share."""

import re
from collections.abc import Mapping, Sequence

from raterlens.data.cells import normalize_name
from raterlens.evaluation.summary import CLASS_SIZE, COURSE_TYPE
from raterlens.language import _
from raterlens.nouns import capitalize_first_letter
from raterlens.presentation.wording.words import join_phrases
from raterlens.scoring.standing import SCORE_DIGITS

MIN_EXPLAINED_DIFFERENCE = 0.05  # between an adjusted score and a raw mean, in points of the scale
MIN_RELATIVE_PART = 0.5  # of the largest part of an adjustment; a smaller part is not named as a reason
COMPULSORY_PATTERN = re.compile(
    r"(is )?(compulsory|mandatory|required|elective|(wahl)?pflicht\w*)( or| oder)?( elective| wahl\w*| course)?"
)
PRIOR_INTEREST_PATTERN = re.compile(r"^interesse?$|^interest$|\b(prior|previous|initial) interest\b|\bvorinteresse")


def format_column_name(name: str) -> str:
    """Return an identifier such as "course_level" as "Course level". A text with a space is returned unchanged."""
    return name if " " in name else capitalize_first_letter(name.replace("_", " ").strip()) or name


def quote_text(text: str) -> str:
    return _("“{text}”").format(text=text)


def format_circumstance(name: str, text: str = "") -> str:
    """Return the circumstance `name` as a phrase within a sentence. `text` is the wording of a background question."""
    if name in (CLASS_SIZE, COURSE_TYPE):
        return _("class size") if name == CLASS_SIZE else _("course type")
    key = " ".join(re.findall(r"[^\W_]+", normalize_name(text or name)))
    if COMPULSORY_PATTERN.fullmatch(key):
        return _("compulsory or elective status")
    if PRIOR_INTEREST_PATTERN.search(key):
        return _("prior interest")
    return quote_text(format_column_name(text or name))


def describe_circumstances(phrases: Sequence[str]) -> str:
    """Return the sentence that names the removed circumstances, from the results of `format_circumstance`."""
    if not phrases:
        return _("No circumstances, such as class size, were removed from the adjusted scores.")
    return _("The usual effect of these circumstances was removed from the adjusted scores: {names}.").format(
        names=join_phrases(phrases)
    )


def describe_adjustment(
    difference: float,
    direction: int,
    circumstances: float,
    which_questions: float,
    pooling: float,
    circumstance_parts: Mapping[str, float] | None = None,
) -> str:
    """Return the sentence that gives the main reasons why an offering's adjusted score differs from its raw mean.

    Parameters
    ----------
    difference
        The adjusted score minus the raw mean.
    direction
        1 if a higher number is better, else -1.
    circumstances, which_questions, pooling
        The parts of `difference`, as in `Evaluation.offering_scores`.
    circumstance_parts
        The split of `circumstances`, by the result of `format_circumstance`. The sentence names the main ones.

    Returns
    -------
    str
        The sentence, which has no numbers and names only parts with the sign of `difference`. It is empty if the
        absolute `difference` is below `MIN_EXPLAINED_DIFFERENCE`.
    """
    if round(abs(difference), SCORE_DIGITS) < MIN_EXPLAINED_DIFFERENCE:
        return ""
    is_better = difference * direction > 0
    shares = {phrase: part / difference for phrase, part in (circumstance_parts or {}).items()}
    names = join_phrases(_select_main_reasons(shares)) or _("the circumstances")
    removal = (
        _("it removes a disadvantage due to {names}") if is_better else _("it removes an advantage due to {names}")
    )
    parts = {
        removal.format(names=names): circumstances,
        _("it also covers questions of the scale that have no result in this course"): which_questions,
        _("answers are partly chance, so it leans towards what other courses or earlier terms suggest"): pooling,
    }
    reasons = _select_main_reasons({reason: part / difference for reason, part in parts.items()})
    message = (
        _("The adjusted score is better than the raw mean, mainly because {reasons}.")
        if is_better
        else _("The adjusted score is worse than the raw mean, mainly because {reasons}.")
    )
    return message.format(reasons=_(", and because ").join(reasons))


def _select_main_reasons(shares: Mapping[str, float]) -> list[str]:
    """Return the reasons with the largest share, or at least `MIN_RELATIVE_PART` of it, in the order of `shares`."""
    largest = max(shares.values(), default=0)
    return [reason for reason, share in shares.items() if share >= min(largest, MIN_RELATIVE_PART * largest)]


def describe_similar_offerings(group: str, is_widened: bool) -> str:
    """Return the sentences that define a comparison group.

    `group` is a `similar_group` of an evaluation or a `ComparisonLevel` of a release. Its name contains "type" and
    "department" for each property that the offerings share.
    """
    definition = {
        (True, True): _("Similar courses are those of the same type and department, taught by others."),
        (True, False): _("The comparison is with the courses of the same type in all departments, taught by others."),
        (False, True): _("The comparison is with the department's courses of all types, taught by others."),
        (False, False): _("The comparison is with courses of all types and departments, taught by others."),
    }["type" in group, "department" in group]
    reason = _("The group was widened, because a narrower one could reveal the results of a few colleagues.")
    return f"{definition} {reason}" if is_widened else definition


def describe_inseparable_scores() -> str:
    return _(
        "The ratings cannot separate the teacher from the course, so the scores may reflect the subject as much as "
        "the teaching."
    )


def describe_score_marks(has_reference_line: bool) -> str:
    """Return the legend of marks with a raw mean. The reference line is the mean of a comparison group."""
    legend = _("The dot is the adjusted score, the bar its interval, the ring the raw mean.")
    return " ".join([legend, *[_("The dashed line is the mean of the courses compared with.")] * has_reference_line])


def merge_sentences(sentences: Sequence[tuple[str, str]]) -> list[str]:
    """Return each distinct non-empty sentence of the (subject, sentence) pairs once.

    A sentence that does not apply to all subjects, such as scales or terms, is prefixed with those that it applies to.
    """
    subjects_by_sentence: dict[str, list[str]] = {}
    for subject, sentence in sentences:
        subjects_by_sentence.setdefault(sentence, []).append(subject)
    return [
        sentence if len(subjects_by_sentence) == 1 else f"{join_phrases(subjects)}: {sentence}"
        for sentence, subjects in subjects_by_sentence.items()
        if sentence
    ]
