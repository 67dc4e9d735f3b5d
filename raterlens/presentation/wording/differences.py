"""Formatting of differences as "better" or "worse", because a sign is ambiguous where 1 is the best answer.

`direction` is 1 where a higher score is better, else -1. Values are on the questionnaire's scale.
"""

from raterlens.language import _
from raterlens.number_formats import format_number
from raterlens.presentation.wording.words import format_span
from raterlens.scoring.standing import SCORE_DIGITS


def format_difference(value: float, direction: int) -> str:
    """Return "better by 0.12", "worse by 0.12" or, if it rounds to zero, "no difference"."""
    gain = round(value * direction, SCORE_DIGITS)
    return _format_directed_difference(format_number(abs(gain), SCORE_DIGITS), gain > 0) if gain else _("no difference")


def format_difference_interval(lower: float, upper: float, direction: int) -> str:
    """Return "better by 0.05 to 0.30", or "worse by 0.10 to better by 0.30" if the rounded bounds include zero.

    If both `lower` and `upper` round to zero, return "no difference".
    """
    worst, best = sorted(round(bound * direction, SCORE_DIGITS) for bound in (lower, upper))
    if worst == best == 0:
        return format_difference(0, 1)
    # As in `classify_standing`, a bound that rounds to zero is on neither side.
    if worst <= 0 <= best:
        return format_span(format_difference(worst, 1), format_difference(best, 1))
    sizes = sorted((abs(worst), abs(best)))
    return _format_directed_difference(format_span(*(format_number(size, SCORE_DIGITS) for size in sizes)), best > 0)


def _format_directed_difference(size: str, is_better: bool) -> str:
    return (_("better by {size}") if is_better else _("worse by {size}")).format(size=size)
