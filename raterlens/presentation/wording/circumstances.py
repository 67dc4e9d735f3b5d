"""The explanation of each circumstance, for the office that chooses which of them to remove."""

from raterlens.evaluation.summary import Circumstance
from raterlens.language import _
from raterlens.nouns import capitalize_first_letter
from raterlens.presentation.wording.evaluation_sentences import format_circumstance, quote_text


def format_circumstance_title(circumstance: Circumstance) -> str:
    """Return the name of `circumstance` as a label. A background question keeps its wording."""
    if circumstance.kind == "background":
        return quote_text(circumstance.text)
    return capitalize_first_letter(format_circumstance(circumstance.name, circumstance.text))


def explain_circumstance(circumstance: Circumstance) -> str:
    """Return a sentence on what removing `circumstance` does to the scores."""
    return {
        "class_size": _("Scores are computed as if all classes were equally large."),
        "course_type": _("Scores are computed as if lectures, seminars and other types were equally easy to teach."),
        "background": _("Scores are computed as if every class had answered this question alike."),
    }.get(circumstance.kind, _("Scores are computed as if this were the same in all offerings."))
