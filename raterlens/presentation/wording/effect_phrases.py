"""Phrases for an effect and its interval, in the current language."""

import math
from typing import Literal

from raterlens.estimates import Estimate
from raterlens.language import _
from raterlens.number_formats import format_compact, format_number, format_percent
from raterlens.presentation.wording.differences import format_difference, format_difference_interval
from raterlens.presentation.wording.words import format_span, join_phrases
from raterlens.research.answers import EffectEstimate, Estimand, get_interval_sign, round_to_preferred_number

# Ratings are better or worse. For a pupils' outcome, the favourable direction is unknown.
DifferenceScale = Literal["rating", "number"]


def choose_digit_count(estimate: Estimate) -> int:
    """Return the number of decimals, 0 to 6, that shows the interval width of `estimate` to two significant digits."""
    return min(max(1 - math.floor(math.log10(estimate.upper - estimate.lower or 1)), 0), 6)


def format_estimate_with_interval(estimate: Estimate, interval: float) -> str:
    return _("{value} ({level} interval {span})").format(
        value=format_number(estimate.median, 2),
        level=format_percent(interval),
        span=format_span(format_number(estimate.lower, 2), format_number(estimate.upper, 2)),
    )


def format_effect_size(estimate: Estimate, scale: DifferenceScale, digits: int = 2) -> tuple[str, str]:
    """Return the median and the interval in words, such as "better by 0.30" and "better by 0.10 to 0.50".

    Positive values are better, or higher. `digits` applies to the scale "number".
    """
    median, lower, upper = estimate.median, estimate.lower, estimate.upper
    if scale == "rating":
        value = format_difference(median, 1) if round(median, 2) else _("the same")
        return value, format_difference_interval(lower, upper, 1)

    def format_size(*values: float) -> str:
        sizes = [format_number(size, digits) for size in sorted(map(abs, values))]
        message = _("higher by {size}") if values[0] >= 0 else _("lower by {size}")
        return message.format(size=format_span(*sizes) if len(sizes) > 1 else sizes[0])

    bounds = (
        format_size(lower, upper)
        if get_interval_sign(estimate)
        else format_span(format_size(lower), format_size(upper))
    )
    return format_size(median), bounds


def describe_difference(estimate: Estimate, scale: DifferenceScale, interval: float, digits: int = 2) -> str:
    value, bounds = format_effect_size(estimate, scale, digits)
    return _("{value} ({level} interval: {span})").format(value=value, level=format_percent(interval), span=bounds)


def format_levels(names: tuple[str, ...]) -> str:
    return join_phrases([_("“{name}”").format(name=name) for name in names])


def get_covariate_increment(effect: EffectEstimate) -> float:
    """Return the change of a numeric covariate that `effect` is reported for; otherwise 1."""
    if effect.compared_values:
        return effect.compared_values[1] - effect.compared_values[0]
    return round_to_preferred_number(effect.step) if effect.quantity.covariate and not effect.quantity.plus else 1.0


def format_contrast_levels(effect: EffectEstimate) -> dict[str, str]:
    """Return the covariate's `name`, the compared side `plus` and the reference `minus`."""
    quantity = effect.quantity
    if quantity.plus:
        minus, plus = format_levels(quantity.minus), format_levels(quantity.plus)
    elif effect.compared_values:
        minus, plus = map(format_compact, effect.compared_values)
    else:  # format 1 stored no values
        minus, plus = "x", f"x + {format_compact(get_covariate_increment(effect))}"
    return {"name": str(quantity.covariate), "plus": plus, "minus": minus}


def format_comparison(name: str, plus: str, minus: str) -> str:
    return _("{name}: {plus} compared with {minus}").format(name=name, plus=plus, minus=minus)


def format_level_comparison(estimand: Estimand) -> str:
    """Return a phrase that names the covariate of `estimand` and the levels on both sides."""
    return format_comparison(str(estimand.covariate), format_levels(estimand.plus), format_levels(estimand.minus))


def format_effect_name(effect: EffectEstimate) -> str:
    if effect.quantity.covariate is None:
        return _("Rated better by one standard deviation")
    name = format_comparison(**format_contrast_levels(effect))
    return _("Change in the slope ({effect})").format(effect=name) if effect.quantity.times_score else name
