"""The wording of a D-study: why a facet's count is held, and the outcome of the search for the cheapest design."""

import math

from raterlens.language import _
from raterlens.messages import describe_message
from raterlens.nouns import inflect_noun
from raterlens.number_formats import format_number
from raterlens.presentation.wording.words import Words, format_per_unit, format_span, join_phrases
from raterlens.reliability.cheapest import FacetCount, SearchOutcome
from raterlens.reliability.facets import HoldReason
from raterlens.reliability.limitations import MAX_INTERVAL_WIDTH


@describe_message.register
def describe_hold_reason(message: HoldReason) -> str:
    return {
        "held_single": _("there is only one per {unit}, so the data do not show how much they differ."),
        "held_sources": _("the sources differ in kind and in their numbers of raters."),
        "held_unmodelled": _("the model leaves out how a score differs between them."),
    }[message.code].format(unit=inflect_noun(message.unit).singular)


@describe_message.register
def describe_search_outcome(message: SearchOutcome) -> str:
    words, estimate = Words(message.target_word, message.rater_word), message.estimate
    aims = {"reliability": _("a reliability of {value}"), "agreement": _("an agreement of {value}")}
    text = {
        "goal_unreachable": _("No design within reach gives {aim}; the best gives {best}."),
        "design_unreleasable": _(
            "No design with this number of {words.raters} could be released: that takes at least {minimum}, "
            "unless they are named observers."
        ),
        "design_cheapest": _("The cheapest design for {aim} has {design}, and gives {value} ({span})."),
        "design_unproven": _("A design for {aim} has {design}, and gives {value} ({span}). A cheaper one may exist."),
    }[message.code]
    if message.design and message.min_raters.count > 1:
        text += " " + _("Only designs with at least {minimum} count, since a release needs that many.")
    if message.design and estimate.upper - estimate.lower > MAX_INTERVAL_WIDTH:
        text += " " + _("These data determine too little to plan by: a very different size may be right.")
    return text.format(
        words=words,
        aim=aims[message.coefficient].format(value=format_number(message.goal, 2)),
        minimum=_format_facet_count(message.min_raters, words),
        # Rounded down, so that a value below the goal is never printed as the goal.
        best=format_number(math.floor(100 * estimate.median) / 100, 2),
        design=join_phrases([_format_facet_count(count, words) for count in message.design]),
        value=format_number(estimate.median, 2),
        span=format_span(format_number(estimate.lower, 2), format_number(estimate.upper, 2)),
    )


def _format_facet_count(count: FacetCount, words: Words) -> str:
    phrase = words.format_count(count.count, count.facet)
    return format_per_unit(phrase, words.format_facet(count.per)) if count.per else phrase
