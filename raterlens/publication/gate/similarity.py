"""Test whether released and current answer counts come from the same sheets, and match their items.

If sheets were only added, or only removed, one vector of category counts dominates the other. Counts of separate
surveys do not: some answers must also be edited to turn one into the other. The test statistic is the number of those
edits, compared with its expectation for independent surveys.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import erf, gammaincc

from raterlens.arrays import Floats, Ints
from raterlens.data.cells import normalize_name
from raterlens.data.ratings import Item
from raterlens.publication.contents import ExactDistribution, ReleasedItem
from raterlens.publication.gate.disclosure import Disclosure

MAX_INDEPENDENT_ITEMS = 4  # the items of a scale correlate, so further ones add little evidence
MAX_SAMPLE_SIZE = 200  # the number of reports that are sampled to match items and terms


@dataclass(frozen=True)
class MatchEvidence:
    """The number of edits between two sets of counts, and its expectation under independence."""

    edits: float
    expected_edits: float  # if the two were separate surveys of the same targets

    def __add__(self, other: "MatchEvidence") -> "MatchEvidence":
        return MatchEvidence(self.edits + other.edits, self.expected_edits + other.expected_edits)

    def is_similar(self, max_ratio: float, max_p_value: float = 1.0) -> bool:
        """Return whether `edits` is at most `max_ratio` of its expectation, and significant at `max_p_value`.

        The p-value is a Poisson tail probability, which is conservative.
        """
        p_value = gammaincc(self.edits + 1, self.expected_edits)
        return bool(self.edits <= max_ratio * self.expected_edits and p_value <= max_p_value)

    @property
    def is_copy(self) -> bool:
        """Whether the evidence is strong enough to override a differing item or course name."""
        return self.is_similar(0.25, 0.05)


NO_EVIDENCE = MatchEvidence(0, 0)


@dataclass(frozen=True)
class ItemMap:
    """The mapping from a report's questions and categories to the current items and categories."""

    items: list[int | None]  # by question: the current item index, or None without a match
    categories: list[Ints]  # by question and released category: the current category index, or -1
    is_certain: bool = True  # False if there are too few answers to confirm the match of renamed items

    def convert_counts(self, counts: Ints) -> Ints:
        """Convert current `counts` of shape (..., item, category) to the released (..., question, category)."""
        converted = np.zeros((*counts.shape[:-2], len(self.items), max(map(len, self.categories))), dtype=int)
        for question, (item, categories) in enumerate(zip(self.items, self.categories, strict=True)):
            if item is not None:
                converted[..., question, : len(categories)] = counts[..., item, categories] * (categories >= 0)
        return converted

    def compare_counts(self, released: Ints, counts: Ints) -> MatchEvidence:
        """Compare one report's `released` (question, category) counts with current (item, category) `counts`."""
        return compare_counts(released, self.convert_counts(counts))


def compare_counts(released: Ints, current: Ints) -> MatchEvidence:
    """Compare two arrays of counts of shape (question, category), over the questions that both have answers to."""
    is_in_both = released.any(axis=1) & current.any(axis=1)
    weight = min(1, MAX_INDEPENDENT_ITEMS / max(is_in_both.sum(), 1))
    pair = released[is_in_both], current[is_in_both]
    return MatchEvidence(weight * count_edits(*pair).sum(), weight * _estimate_edits(*pair).sum())


def get_released_counts(disclosure: Disclosure) -> Ints:
    """Return the report's counts, shape (question, category); zero where no exact counts were shown."""
    counts = np.zeros(
        (len(disclosure.questions), max(len(question.scores) for question in disclosure.questions)), dtype=int
    )
    for question, distribution in disclosure.get_distributions().items():
        if isinstance(distribution, ExactDistribution):
            counts[question, : len(distribution.counts)] = distribution.counts
    return counts


def count_edits(first: Ints, second: Ints) -> Ints:
    """Return the fewest answers that must be edited, not just added or removed, to turn `first` into `second`.

    The last axis is the category.
    """
    difference = first - second
    return np.asarray((np.abs(difference).sum(axis=-1) - np.abs(difference.sum(axis=-1))) // 2)


def _estimate_edits(first: Ints, second: Ints) -> Floats:
    """Return the expectation of `count_edits` for independent samples, by a normal approximation per category."""
    total, surplus = ((first + second).sum(axis=-1, keepdims=True), (first - second).sum(axis=-1, keepdims=True))
    share = (first + second) / total
    mean, sd = np.abs(surplus) * share, np.sqrt(total * share * (1 - share)) + 1e-9
    distance = sd * np.sqrt(2 / np.pi) * np.exp(-0.5 * (mean / sd) ** 2) + mean * erf(mean / sd / np.sqrt(2))
    return np.asarray(np.maximum(distance.sum(axis=-1) - np.abs(surplus[..., 0]), 0) / 2)


def match_items(
    questions: Sequence[ReleasedItem], items: Sequence[Item], pairs: Sequence[tuple[Ints, Ints]]
) -> ItemMap:
    """Match released `questions` to current `items` by name, unless the counts support another assignment.

    Each of `pairs` has one report's (question, category) counts and the current (item, category) counts.
    """
    pairs = pairs[:: -(-len(pairs) // MAX_SAMPLE_SIZE) or 1]
    indices = {normalize_name(item.name): index for index, item in enumerate(items)}
    name_matches = [indices.get(normalize_name(question.name)) for question in questions]

    def compute_evidence(item_map: ItemMap) -> MatchEvidence:
        return sum((item_map.compare_counts(*pair) for pair in pairs), NO_EVIDENCE)

    candidates = []
    # A reimport may correct an item's direction, which preserves the category numbers, or renumber the categories,
    # which preserves their order. Both mappings are tried.
    for by_number in (True, False):
        item_map = _build_item_map(questions, items, name_matches, by_number)
        evidence = compute_evidence(item_map)
        if None in name_matches or not evidence.is_copy or evidence.edits:
            assigned = _assign_items(questions, items, name_matches, pairs, by_number)
            renamed = [
                item if item != name_match else None for item, name_match in zip(assigned, name_matches, strict=True)
            ]
            renamed_evidence = compute_evidence(_build_item_map(questions, items, renamed, by_number))
            # Few or unanimous answers are weak evidence, but they make a late sheet easiest to isolate, so an
            # uncertain match is accepted.
            is_possible = not renamed_evidence.edits and len(questions) == len(items) and set(name_matches) == {None}
            if renamed_evidence.is_copy or is_possible:
                item_map = replace(
                    _build_item_map(questions, items, assigned, by_number), is_certain=renamed_evidence.is_copy
                )
                evidence = compute_evidence(item_map)
        candidates.append((evidence.edits - evidence.expected_edits / 2, item_map))
    return min(candidates, key=lambda candidate: candidate[0])[1]


def _assign_items(
    questions: Sequence[ReleasedItem],
    items: Sequence[Item],
    name_matches: Sequence[int | None],
    pairs: Sequence[tuple[Ints, Ints]],
    by_number: bool,
) -> list[int | None]:
    """Return the item index of each question in the assignment that minimises the L1 distance of the counts."""
    # Ties in the counts, as for a withheld item, are broken by the name and then by the item order.
    costs = np.abs(np.arange(len(questions))[:, None] - np.arange(len(items))) / 1000.0
    released, current = (np.array([pair[side] for pair in pairs]) for side in (0, 1))
    for index, question in enumerate(questions if pairs else []):
        question_counts = released[:, index, : len(question.scores)]
        item_counts = _build_item_map([question] * len(items), items, range(len(items)), by_number).convert_counts(
            current
        )
        costs[index] += (
            np.abs(item_counts - question_counts[:, None]).sum(axis=-1) * question_counts.any(axis=1, keepdims=True)
        ).sum(axis=0)
        costs[index] -= 0.5 * (np.arange(len(items)) == name_matches[index])
    assigned = dict(zip(*(side.tolist() for side in linear_sum_assignment(costs)), strict=True))
    return [assigned.get(index) for index in range(len(questions))]


def _build_item_map(
    questions: Sequence[ReleasedItem], items: Sequence[Item], indices: Sequence[int | None], by_number: bool
) -> ItemMap:
    """Map `questions` to the items at `indices`, and categories by their number if `by_number`, else by order."""

    def list_category_keys(scale: ReleasedItem | Item) -> list[float]:
        file_numbers = list(scale.scores[::-1] if scale.reversed else scale.scores)
        return file_numbers if by_number else list(range(len(file_numbers)))

    categories = []
    for question, index in zip(questions, indices, strict=True):
        current = [] if index is None else list_category_keys(items[index])
        categories.append(
            np.array([current.index(key) if key in current else -1 for key in list_category_keys(question)])
        )
    return ItemMap(list(indices), categories)
