"""Detection of offerings whose sheets a replacement would assign to other targets."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from raterlens.arrays import Flags
from raterlens.data.identifiers import NOT_GIVEN
from raterlens.data.ratings import Ratings
from raterlens.data.sheets.offerings import get_row_labels
from raterlens.data.table import combine_codes, find_first_rows

CourseKey = tuple[str | None, str | None]  # the course and term labels; None without that facet


@dataclass(frozen=True)
class Reassignment:
    """A course and term whose replaced ratings have targets that the added file lacks there."""

    course: str | None
    term: str | None
    current_labels: list[str]  # the targets that lose their ratings
    added_labels: list[str]  # the file's targets without earlier ratings there; if there are none, all its targets
    has_new_targets: bool  # `added_labels` have no earlier ratings there

    @property
    def title(self) -> str:
        return ", ".join(filter(None, [self.course, self.term])) or NOT_GIVEN


def find_reassignments(earlier: Ratings, is_replaced: Flags, added: Ratings) -> list[Reassignment]:
    """Return the courses and terms of `added` that lack a target of the `earlier` ratings in `is_replaced`."""
    before, after = _group_targets(earlier), _group_targets(added)
    reassignments = []
    for key, labels in _group_targets(earlier.subset(is_replaced)).items():
        if key in after and (current := labels - after[key]):
            new = after[key] - before[key]
            reassignments.append(Reassignment(*key, sorted(current), sorted(new or after[key]), bool(new)))
    return sorted(reassignments, key=lambda reassignment: reassignment.title)


def match_target_rows(ratings: Ratings, reassignment: Reassignment, label: str) -> Flags:
    """Return a mask of the ratings of the target `label` in the course and term of `reassignment`."""
    pairs = ((ratings.target, label), (ratings.course, reassignment.course), (ratings.term, reassignment.term))
    masks = [np.equal(facet.codes, facet.labels.index(str(value))) for facet, value in pairs if facet]
    return np.asarray(np.logical_and.reduce(masks))


def _group_targets(ratings: Ratings) -> dict[CourseKey, set[str]]:
    facets = (ratings.course, ratings.term, ratings.target)
    rows = find_first_rows(combine_codes([facet.codes for facet in facets if facet]))
    groups = defaultdict(set)
    for course, term, target in zip(*(get_row_labels(facet, rows) for facet in facets), strict=True):
        groups[course, term].add(str(target))
    return groups
