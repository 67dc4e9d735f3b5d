"""The rule that classifies a score as better or worse than a reference, in both office and released reports."""

from typing import Literal

Standing = Literal["above", "unclear", "below"]  # "above" always means rated better
SCORE_DIGITS = 2  # decimal places of every displayed score


def classify_standing(lower: float, upper: float, direction: int) -> Standing:
    """Classify the interval of a difference on the questionnaire's scale.

    `direction` is 1 where a higher score is better, else -1. The bounds are rounded to SCORE_DIGITS, so that the
    classification is consistent with the displayed bounds.
    """
    if round(lower, SCORE_DIGITS) <= 0 <= round(upper, SCORE_DIGITS):
        return "unclear"
    return "above" if lower * direction > 0 else "below"
