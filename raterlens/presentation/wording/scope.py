"""The wording of an analysis's scope: the direction of its scale and the terms that it covers."""

from collections.abc import Mapping, Sequence
from typing import Any

from raterlens.language import _
from raterlens.number_formats import format_compact, format_number
from raterlens.presentation.wording.words import join_phrases
from raterlens.results.summary import Summary
from raterlens.scoring.labels import TERM_SEPARATOR


def describe_scale_ends(numbers: Sequence[float]) -> str:
    """Return a sentence that names the best and the worst of `numbers`, which run from worst to best."""
    message = _("The best answer is {best}, and the worst is {worst}.")
    return message.format(best=format_number(numbers[-1]), worst=format_number(numbers[0]))


def describe_scope(summary: Summary) -> list[str]:
    """Return sentences on the best answer, the reversed items and the covered terms of `summary`."""
    ranges = {(min(numbers), max(numbers)) for numbers in summary.categories.values()}
    sentences = []
    if len(ranges) == 1:
        worst, best = map(format_compact, ranges.pop()[:: summary.direction])
        sentences.append(_("The best answer is {best}, and the worst is {worst}.").format(best=best, worst=worst))
    elif ranges:
        is_low = summary.low_is_best
        sentences.append(_("A lower number is better.") if is_low else _("A higher number is better."))
    if names := summary.reversed_items:
        message = _("Means over all items count these reversed items mirrored: {items}.")
        sentences.append(message.format(items=", ".join(names)))
    if summary.covered_terms:
        sentences.append(_("These results cover {terms}.").format(terms=join_phrases(summary.covered_terms)))
    return sentences


def describe_term_subset(row: Mapping[Any, Any], summary: Summary) -> str:
    """Return a note on the `covered_terms` of `row`, or "" if it has none or the same as `summary`."""
    terms = row.get("covered_terms")
    is_subset = terms and terms != TERM_SEPARATOR.join(summary.covered_terms)
    return _("Only {terms}").format(terms=terms) if is_subset else ""


def format_categories(numbers: Sequence[float]) -> list[str]:
    """Return a label for each of an item's `numbers`, which run from the worst answer to the best."""
    worst, *inner, best = map(format_compact, numbers)
    return [_("{number} (worst)").format(number=worst), *inner, _("{number} (best)").format(number=best)]


def describe_outdated_results() -> str:
    return _(
        "The data set's ratings have changed since this analysis was started. These results do not include "
        "that change. Run the analysis again."
    )
