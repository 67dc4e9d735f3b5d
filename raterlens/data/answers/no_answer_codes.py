"""Detection of numbers that may be no-answer codes. The user decides each case; none is resolved automatically."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from raterlens.arrays import Ints
from raterlens.data.answers.end_categories import MIN_CONTRAST_RATING_COUNT, EndCategoryEvidence, compute_end_evidence
from raterlens.data.answers.item_answers import ItemAnswers
from raterlens.data.answers.value_questions import COMMON_CODE_PATTERN as COMMON_CODE_PATTERN, SuspectedCode
from raterlens.data.lexicon.answer_labels import is_no_answer_label
from raterlens.data.lexicon.valence import get_valence
from raterlens.data.notes import Note
from raterlens.data.problems import quote_text
from raterlens.language import _

DEFAULT_SCALE_MAX = 5
COMMON_SCALE_MAXIMA = (4, DEFAULT_SCALE_MAX, 7, 10)
MIN_SCALE_MAX = 3
Z_THRESHOLD = 3.0  # standard errors
# Minimum log odds of "no answer" for a question: for a common scale maximum, and for any other number.
MIN_LOG_ODDS_AT_COMMON_MAX = 3.0
MIN_LOG_ODDS = 2.0
MIN_LOG_ODDS_TO_WARN = 1.5
# A no-answer code rarely exceeds this share of the cells. Each additional percentage point requires more evidence.
MAX_USUAL_CODE_SHARE = 0.15
LOG_ODDS_PER_PERCENT = 0.3
# A true end category rarely has less than this fraction of its neighbour's frequency.
RARE_SHARE = 0.05
RARE_SHARE_AT_COMMON_MAX = 0.015
# An item's scale is assumed to end at a category with at least this many answers and none directly beyond it.
MIN_ENDPOINT_COUNT = 30


def find_suspected_codes(
    items: Sequence[ItemAnswers], numbers: Ints, targets: Ints, confirmed: Collection[int], warnings: list[Note]
) -> list[SuspectedCode]:
    """Return the possible no-answer codes in `items`, which share a scale without a stated range.

    `numbers` has shape (rating, item), and `targets` holds each rating's target code. Numbers in `confirmed` are
    accepted as categories. Weak evidence is appended to `warnings`.
    """
    counts = sum((item.counts for item in items), Counter[int]())
    reasons = dict.fromkeys(find_outliers(counts, confirmed), _("it lies apart from the other answers"))
    reasons |= {
        number: _("the header explains it as {label}").format(label=quote_text(label))
        for item in items
        for number, label in item.header_labels.items()
        if number not in confirmed and is_no_answer_label(label)
    }
    scale = sorted(counts.keys() - reasons.keys())
    # A label such as "Strongly agree" confirms that a number is a category.
    labelled = [n for item in items for n, text in item.get_number_labels().items() if get_valence(text) is not None]
    for endpoints, neighbour in _list_ambiguous_endpoints(scale):
        end = endpoints[0]
        if {*endpoints} & {*confirmed, *labelled, *reasons}:
            continue
        evidence = compute_end_evidence(numbers, targets, end, neighbour, [n for n in scale if n not in endpoints[1:]])
        if reason := _describe_code_evidence(endpoints, neighbour, evidence, counts, scale[-1], len(items)):
            reasons |= dict.fromkeys(endpoints, reason)
        elif _needs_warning(endpoints, evidence, scale[-1]) and not all(
            end in item.declared_categories for item in items
        ):
            warnings.append(_build_category_warning(end, scale))
    suspected = [SuspectedCode(n, item, reason) for n, reason in reasons.items() for item in items if n in item.counts]
    outliers = [code for item in items for code in _find_item_outliers(item, confirmed)]
    return suspected + [code for code in outliers if code.number not in reasons]


def find_out_of_range_numbers(item: ItemAnswers) -> list[SuspectedCode]:
    """Return the numbers of `item` that are outside its stated range."""
    if item.stated_range is None:
        return []
    low, high = item.stated_range
    reason = _("it is outside the scale from {low} to {high}").format(low=low, high=high)
    return [SuspectedCode(n, item, reason, may_be_category=False) for n in item.counts if not low <= n <= high]


def find_outliers(observed: Collection[int], confirmed: Collection[int] = ()) -> list[int]:
    """Return the `observed` numbers that are neither part of a contiguous scale nor `confirmed`.

    These are negative numbers, unless the scale is symmetric like -2 to 2, and numbers above a gap, like 9 after 5.
    """
    scale: list[int] = []
    for number in sorted(number for number in observed if number >= 0):
        gap = number - scale[-1] - 1 if scale else 0
        # A small file may have an unobserved category, in which case the scale continues directly after it.
        if number <= DEFAULT_SCALE_MAX or gap == 0 or (gap == 1 and number + 1 in observed) or number in confirmed:
            scale.append(number)
    scale_max = max(scale, default=0)
    if (
        0 < scale_max <= DEFAULT_SCALE_MAX
        and all(number in observed for number in range(-scale_max, 0))
        and (scale_max > 1 or 0 in observed)
    ):
        scale += range(-scale_max, 0)
    return sorted(set(observed) - set(scale) - set(confirmed))


def _list_ambiguous_endpoints(scale: list[int]) -> Iterator[tuple[list[int], int]]:
    """Yield (endpoints, neighbour): possible codes at an end of `scale`, innermost first, and the adjacent category.

    Survey tools code "no answer" as 0 or as the maximum plus 1, sometimes followed by "does not apply".
    """
    if len(scale) < 3:
        return
    if scale[0] == 0 and scale[-1] >= MIN_SCALE_MAX:
        yield [0], scale[1]
    if scale[-3] in COMMON_SCALE_MAXIMA:
        yield scale[-2:], scale[-3]
    if scale[-1] > MIN_SCALE_MAX:
        yield scale[-1:], scale[-2]


def _describe_code_evidence(
    endpoints: list[int],
    neighbour: int,
    evidence: EndCategoryEvidence,
    counts: Counter[int],
    scale_max: int,
    item_count: int,
) -> str | None:
    """Return the localized reason to suspect that `endpoints` are no-answer codes, or None if there is none."""
    contrasts = (evidence.from_other_items, evidence.from_other_ratings)
    # An extreme response style resembles "don't know" on the other items, so either source may confirm a category.
    if max(contrast.z_value for contrast in contrasts) > Z_THRESHOLD:
        return None
    is_usual = endpoints[-1] in COMMON_SCALE_MAXIMA or (endpoints == [0] and scale_max != DEFAULT_SCALE_MAX)
    log_odds = evidence.log_odds
    end_count = sum(counts[end] for end in endpoints)
    penalty = LOG_ODDS_PER_PERCENT * 100 * max(end_count / counts.total() - MAX_USUAL_CODE_SHARE, 0)
    min_log_odds = MIN_LOG_ODDS_AT_COMMON_MAX if is_usual or len(endpoints) > 1 else MIN_LOG_ODDS
    is_below = min(contrast.z_value for contrast in contrasts) < -Z_THRESHOLD
    # A single item has only one evidence source, which must be significant to question a common endpoint.
    is_weak = is_usual and item_count == 1 and not is_below
    if log_odds - penalty > min_log_odds and not is_weak:
        if is_below:
            return _("it goes with less extreme ratings than {neighbour} does").format(neighbour=neighbour)
        return _("it goes with average ratings, unlike a category beyond {neighbour}").format(neighbour=neighbour)
    is_common_code = endpoints in ([0], [DEFAULT_SCALE_MAX + 1]) and scale_max > MIN_SCALE_MAX
    rare_share = RARE_SHARE if is_common_code else RARE_SHARE_AT_COMMON_MAX
    if end_count < rare_share * counts[neighbour] and log_odds >= 0:
        return _("it is far rarer than {neighbour}").format(neighbour=neighbour)
    if endpoints == [0] and scale_max == DEFAULT_SCALE_MAX:
        # Many all-zero ratings suggest a scale from 0, unless the other ratings contain many 1s and no 0.
        is_used_alone = evidence.mixed_count == 0 and counts[neighbour] >= MIN_ENDPOINT_COUNT
        if evidence.uniform_count < MIN_CONTRAST_RATING_COUNT or is_used_alone or log_odds > 1:
            return _("the scale may run from 0 or from 1 to {top}").format(top=scale_max)
    return None


def _needs_warning(endpoints: list[int], evidence: EndCategoryEvidence, scale_max: int) -> bool:
    """Return whether `endpoints` is one number that is a common or probable code, and not confirmed by other items."""
    is_common_code = scale_max in ((DEFAULT_SCALE_MAX, DEFAULT_SCALE_MAX + 1) if endpoints == [0] else (6, 8, 11))
    is_inconclusive = evidence.from_other_items.z_value < Z_THRESHOLD
    return len(endpoints) == 1 and is_inconclusive and (is_common_code or evidence.log_odds > MIN_LOG_ODDS_TO_WARN)


def _build_category_warning(end: int, scale: list[int]) -> Note:
    return Note.from_callable(
        lambda: _(
            "{end} was read as a category of a scale from {low} to {high}. If it means no answer, declare it."
        ).format(end=end, low=min(scale[0], 1), high=scale[-1]),
        f"--missing {end}",
    )


def _find_item_outliers(item: ItemAnswers, confirmed: Collection[int]) -> list[SuspectedCode]:
    """Return the outliers within `item` alone, e.g. 9 on a five-point item in a scale with a ten-point item."""
    outliers = [number for number in find_outliers(item.counts, confirmed) if number > 0]
    scale_max = max((number for number in item.counts if number not in outliers), default=0)
    if item.counts[scale_max] < MIN_ENDPOINT_COUNT:
        return []
    return [SuspectedCode(number, item, _("it lies apart from the item's other answers")) for number in outliers]
