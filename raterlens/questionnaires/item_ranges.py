"""The ranges of items, as far as the leading rows of a file show them."""

from collections import Counter
from collections.abc import Sequence
from statistics import median_high

from raterlens.data import ColumnProfile
from raterlens.data.limits import MAX_CATEGORIES

# Fewer answers beyond the known range are left to the import, which reports typos and widens an unobserved end.
MIN_ANSWERS_BEYOND_RANGE = 5
# A range has shrunk if so many answers, and such a share of them, are in a category that no answer exceeds.
MIN_ANSWERS_AT_NEW_END = 30
MIN_SHARE_AT_NEW_END = 0.1


def estimate_ranges(profiles: Sequence[ColumnProfile]) -> dict[str, tuple[int, int]]:
    """Return the range by column of the items among `profiles` that have numeric answers.

    An item whose highest answer is rare may have an unobserved category above it, and gets the range of the others.
    """
    counts = {profile.name: profile.number_counts for profile in profiles if profile.number_counts}
    if not counts:
        return {}
    maxima = list(map(max, counts.values()))
    usual_maximum = max(maximum for maximum in maxima if maximum <= median_high(maxima) + 1)
    low = min(1, *map(min, counts.values()))
    ranges = {}
    for name, entry in counts.items():
        is_own_end = len(entry) > 1 and _has_frequent_maximum(entry)
        own_low = 1 if min(entry) == 1 and entry[1] >= MIN_ANSWERS_AT_NEW_END else low
        ranges[name] = (own_low, max(entry) if is_own_end else max(*entry, usual_maximum))
    return {name: (low, high) for name, (low, high) in ranges.items() if 0 < high - low < MAX_CATEGORIES}


def _has_frequent_maximum(counts: dict[int, int]) -> bool:
    return counts[max(counts)] >= max(MIN_ANSWERS_AT_NEW_END, MIN_SHARE_AT_NEW_END * sum(counts.values()))


def find_changed_ranges(profiles: list[ColumnProfile], known_range: tuple[int, int]) -> list[ColumnProfile]:
    """Return the `profiles` whose range is not `known_range`: all of them, if that holds for their pooled answers."""
    low, high = known_range

    def count_beyond(counts: dict[int, int]) -> int:
        return sum(count for number, count in counts.items() if not low <= number <= high)

    def has_shrunk(counts: dict[int, int]) -> bool:
        return max(counts) < high and _has_frequent_maximum(counts)

    pooled = sum((Counter(profile.number_counts) for profile in profiles), Counter[int]())
    widened = [profile for profile in profiles if count_beyond(profile.number_counts)]
    if has_shrunk(pooled) or (2 * len(widened) > len(profiles) and count_beyond(pooled) >= MIN_ANSWERS_BEYOND_RANGE):
        return profiles
    # One item of a few courses often lacks the last category, so only a range that is shorter by two counts.
    return [
        profile
        for profile in profiles
        if count_beyond(counts := profile.number_counts) >= MIN_ANSWERS_BEYOND_RANGE
        or (has_shrunk(counts) and max(counts) < high - 1)
    ]
