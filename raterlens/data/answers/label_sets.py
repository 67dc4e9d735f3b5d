"""Sets of labels for numbered answers, and checks that the numbers follow the order of the labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from raterlens.data.answers.answer_questions import build_label_order_problem
from raterlens.data.answers.item_answers import ItemAnswers
from raterlens.data.cells import normalize_answer
from raterlens.data.lexicon.answer_labels import is_ideal_point_scale, propose_order, rank_labels
from raterlens.data.lexicon.valence import STRONG, get_valence
from raterlens.data.limits import MAX_CATEGORIES
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.problems import ImportProblem, quote_text
from raterlens.language import _

MIN_COMPLETE_LABEL_COUNT = 4


@dataclass
class LabelSet:
    """A group of items with the same labels for their numbers."""

    items: list[ItemAnswers]
    labels: dict[int, str]  # by number

    @property
    def ranks(self) -> list[int]:
        """The ranks of the recognized labels, by ascending number. A higher rank is more favourable."""
        labels = [label for _number, label in sorted(self.labels.items())]
        if ranks := rank_labels(labels):
            return ranks
        valences = [valence for valence in map(get_valence, labels) if valence is not None]
        signs = np.sign(valences).tolist()
        return signs if len({*signs}) > 1 else valences

    @property
    def direction(self) -> int | None:
        """The label direction: 1 if higher numbers are more favourable, -1 if lower ones are, None if unknown."""
        if len(self.labels) == 1:  # as in "Clarity (1 = very good)"
            ((number, label),) = self.labels.items()
            is_lowest = number <= 1 and all(min(item.counts) >= number for item in self.items)
            return -1 if is_lowest and (get_valence(label) or 0) >= STRONG else None
        steps = {1 if after > before else -1 for before, after in pairwise(self.ranks) if after != before}
        return steps.pop() if len(steps) == 1 else None

    @property
    def has_end_labels(self) -> bool:
        numbers = {*self.labels, *(number for item in self.items for number in item.counts)}
        end_labels = {normalize_answer(self.labels.get(end, "")) for end in (min(numbers), max(numbers))}
        return len(end_labels - {""}) == 2

    @property
    def has_irregular_codes(self) -> bool:
        """Whether the numbers are out of order or have gaps, e.g. after a question was edited in Qualtrics."""
        if self.direction is None:
            return len({*self.ranks}) > 1
        # Only SPSS lists unobserved categories, so only there does a gap indicate irregular numbering.
        is_complete = len(self.labels) >= MIN_COMPLETE_LABEL_COUNT and all(
            item.cells.column.value_labels and item.counts.keys() <= self.labels.keys() for item in self.items
        )
        steps = np.diff(sorted(self.labels)).tolist()
        return is_complete and steps != steps[::-1]

    def matches_labels(self, labels: dict[int, str]) -> bool:
        """Return whether `labels` are consistent with this set's labels, allowing for unobserved categories."""
        current, other = ({(n, normalize_answer(label)) for n, label in side.items()} for side in (self.labels, labels))
        pairs = current | other
        return current == other or (
            bool(current & other) and len(pairs) == len(dict(pairs)) == len({key for _number, key in pairs})
        )


def build_label_sets(items: Sequence[ItemAnswers]) -> list[LabelSet]:
    """Group the `items` that have labelled numbers by their labels, skipping ideal-point scales."""
    label_sets: list[LabelSet] = []
    for item in items:
        labels = item.get_number_labels()
        if not 0 < len(labels) <= MAX_CATEGORIES or is_ideal_point_scale(labels.values()):
            continue
        if matching_set := next((label_set for label_set in label_sets if label_set.matches_labels(labels)), None):
            matching_set.items.append(item)
            matching_set.labels |= labels
        else:
            label_sets.append(LabelSet([item], labels))
    return label_sets


def build_code_order_problem(label_set: LabelSet, items: Sequence[ItemAnswers], mapping: Mapping) -> ImportProblem:
    """Return the problem that asks for the order of an irregularly coded `label_set`. `items` lists all items."""
    pairs = sorted(label_set.labels.items())
    by_code = [label for _number, label in pairs]
    ranks = label_set.ranks
    by_code = by_code[::-1] if ranks[0] > ranks[-1] else by_code
    by_meaning = propose_order(by_code) or sorted(by_code, key=lambda label: get_valence(label) or 0)
    orders = [by_meaning] if by_meaning == by_code else [by_meaning, by_code]
    is_global = len(label_set.items) == len(items) and not mapping.low_is_best
    numbering = ", ".join(f"{number} = {quote_text(label)}" for number, label in pairs)
    message = _("The numbers do not count the labels in their order: {labels}").format(labels=numbering)
    return build_label_order_problem(message, label_set.items, by_meaning, orders, is_global)
