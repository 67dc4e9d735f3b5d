"""Detection of item numbering with an offset (4 to 8 for 1 to 5) or with gaps, as in Qualtrics exports."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from raterlens.data.answers.no_answer_codes import COMMON_SCALE_MAXIMA, DEFAULT_SCALE_MAX
from raterlens.data.answers.value_questions import COMMON_CODE_PATTERN
from raterlens.data.limits import MAX_CATEGORIES

# Unless the scale ends, the next number is expected to have at least this fraction of the count extrapolated from the
# ratio of the last two counts. Expected but absent answers are the evidence for an offset.
TAIL_FACTOR = 0.4
MIN_ABSENT_COUNT = 6.0
MIN_ABSENT_COUNT_AT_UNCOMMON_MAX = 2.0
MIN_ANSWER_COUNT = 10
# An item is far above the scale if this share of its answers exceeds the maximum, and its mean is higher by this many
# standard deviations.
MIN_SHARE_ABOVE = 0.2
MIN_STANDARD_DEVIATIONS = 1.5

Counts = Counter[int]  # frequency by number
Range = tuple[int, int]


@dataclass(frozen=True)
class NumberingShift:
    """The possible deviations of one item's numbering from its scale."""

    answer_range: Range  # range of the item's answers, excluding outliers
    offsets: list[int]  # candidates in descending order of likelihood; empty if no offset is detected
    skipped_scale: Range | None  # the range that the numbers would cover without their gaps


def find_numbering_shifts(item_counts: Sequence[Counts], stated_range: Range | None) -> list[NumberingShift]:
    """Return the numbering shift of each item, given the frequencies of items that share a scale or `stated_range`."""
    runs = list(map(_select_largest_run, item_counts))
    lowest = min(map(min, runs), default=0)
    # Without a stated range, the items with the lowest minimum define the reference scale.
    is_anchor = [max(run) <= stated_range[1] if stated_range else min(run) <= max(lowest, 0) for run in runs]
    reference = sum(compress(runs, is_anchor), Counts())
    low, high = stated_range or (min(reference), max(reference))
    offsets = [_find_offsets(run, reference, low, high, bool(stated_range)) for run in runs]
    if not stated_range and _is_scale_shifted(reference):
        offsets = [[offset + low - 1 for offset in item_offsets or [0]] for item_offsets in offsets]
    elif not stated_range and low == 0 and 2 * sum(1 in item_offsets for item_offsets in offsets) > len(runs):
        # Most items start at 1, so the offset applies to the others.
        offsets = [
            [-1] * anchor + [n - 1 for n in item_offsets if 1 not in item_offsets]
            for item_offsets, anchor in zip(offsets, is_anchor, strict=True)
        ]
    scale = (min(low, 1), high)
    shifts = []
    for counts, run, item_offsets in zip(item_counts, runs, offsets, strict=True):
        has_gaps = reference and _has_numbering_gaps(counts, reference, *scale)
        shifts.append(NumberingShift((min(run), max(run)), item_offsets, scale if has_gaps else None))
    return shifts


def _select_largest_run(counts: Counts) -> Counts:
    """Return the run of adjacent numbers in `counts` with the most answers, preferring runs of two or more numbers.

    A run may skip single unobserved numbers. Isolated codes and typos are outside it.
    """
    runs: list[Counts] = []
    for number in sorted(counts):
        is_adjacent = number - 1 in counts or (number - 2 in counts and number + 1 in counts)
        if not is_adjacent:
            runs.append(Counts())
        runs[-1][number] = counts[number]
    return max(runs, key=lambda run: (len(run) > 1, run.total()))


def _estimate_absent_count(counts: Counts, step: int) -> float:
    """Estimate how many answers a longer scale would have above (`step` = 1) or below (`step` = -1) `counts`."""
    end = max(counts) if step > 0 else min(counts)
    return TAIL_FACTOR * counts[end] * min(counts[end] / max(counts[end - step], 1), 1)


def compute_mean(counts: Counts) -> float:
    """Return the mean of the numbers in `counts`, weighted by their frequencies."""
    return sum(number * count for number, count in counts.items()) / counts.total()


def _compute_standard_deviation(counts: Counts) -> float:
    return float(np.sqrt(np.cov(list(counts), fweights=list(counts.values()), ddof=0))) if counts else 0.0


def _find_offsets(counts: Counts, reference: Counts, low: int, high: int, is_stated: bool) -> list[int]:
    """Return the offsets that shift `counts` into the range `low` to `high`, in descending order of likelihood."""
    if counts.total() < MIN_ANSWER_COUNT or len(counts) < 2:
        return []
    if min(counts) <= low:
        # Only a stated range can start above an item's minimum, because an inferred range would include that minimum.
        is_below = max(counts) - high == min(counts) - low < 0
        return [min(counts) - low] if is_below and _estimate_absent_count(counts, 1) > MIN_ABSENT_COUNT else []
    count_above = sum(count for number, count in counts.items() if number > high)
    absent_below, absent_above = (_estimate_absent_count(counts, step) for step in (-1, 1))
    absent_in_reference = count_above if is_stated else min(count_above, _estimate_absent_count(reference, 1))
    # By offset, the expected number of answers in the categories that would be unobserved.
    absent = {
        offset: absent_below * (min(counts) - offset > min(low, 1)) + absent_above * (max(counts) - offset < high)
        for offset in range(max(max(counts) - high, 1), min(counts) - min(low, 1) + 1)
    }
    if not absent:
        return []
    evidence = absent_below + absent_in_reference - min(absent.values())
    is_uncommon_max = (
        count_above > 1 and max(counts) not in COMMON_SCALE_MAXIMA and (high in COMMON_SCALE_MAXIMA or max(counts) > 10)
    )
    difference = compute_mean(counts) - (compute_mean(reference) if reference else (low + high) / 2)
    is_far_above = (
        count_above > MIN_SHARE_ABOVE * counts.total()
        and difference > MIN_STANDARD_DEVIATIONS * _compute_standard_deviation(reference)
        and max(counts) > high + 1
    )
    # An item within the scale's range may only have a higher mean, so it requires twice the evidence.
    min_evidence = MIN_ABSENT_COUNT_AT_UNCOMMON_MAX if is_uncommon_max else MIN_ABSENT_COUNT * (1 if count_above else 2)
    if not is_far_above and evidence < min_evidence:
        return []
    return sorted(absent, key=lambda offset: absent[offset] + (offset - difference) ** 2)


def _is_scale_shifted(counts: Counts) -> bool:
    low, high = min(counts), max(counts)
    if low < 2 or high <= DEFAULT_SCALE_MAX or not 2 < len(counts) <= MAX_CATEGORIES:
        return False
    if low > max(COMMON_SCALE_MAXIMA) or _estimate_absent_count(counts, -1) > 2 * MIN_ABSENT_COUNT:
        return True
    return low > 3 and high > 7 and high not in COMMON_SCALE_MAXIMA and counts.total() >= 20 * MIN_ANSWER_COUNT


def _has_numbering_gaps(counts: Counts, reference: Counts, low: int, high: int) -> bool:
    """Return whether `counts` has as many categories as `low` to `high`, but with a gap and numbers above `high`."""
    numbers = sorted(counts)
    beyond = [number for number in numbers if number > high]
    return (
        len(numbers) == high - low + 1 <= numbers[-1] - numbers[0]
        and 1 < len(beyond) < len(numbers)
        and numbers[0] >= 0
        and not all(COMMON_CODE_PATTERN.fullmatch(str(number)) for number in beyond)
        and min(counts[number] for number in beyond) > 2
        and _estimate_absent_count(reference, 1) + _estimate_absent_count(reference, -1) > MIN_ABSENT_COUNT
    )
