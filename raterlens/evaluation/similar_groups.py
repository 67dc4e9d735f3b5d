"""The rule for similar offerings, which an evaluation and a release both apply."""

from collections import defaultdict
from collections.abc import Container, Hashable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from raterlens.arrays import Floats

# The offerings with the same course type and department, with the same of one of them, or all; narrowest first.
ComparisonLevel = Literal["type_and_department", "course_type", "department", "institution"]
# A summary's kind or a comparison's level, followed by the programme, course type or department that define it.
GroupKey = tuple[str, ...]
# A comparison with the same type, or with all offerings, shares its group with a summary.
WHOLE_TERM: GroupKey = ("term", "")
MIN_OTHER_TEACHER_COUNT = 3


class ComparedResult(NamedTuple):
    """One teacher's result in one offering, on one scale."""

    offering: Hashable
    target: Hashable
    groups: dict[ComparisonLevel, GroupKey]  # from `build_group_keys`
    is_team_result: bool  # whether all teachers of the offering have this figure


class SimilarGroup(NamedTuple):
    level: ComparisonLevel
    key: GroupKey
    is_widened: bool
    teacher_count: int  # besides those of the compared offering
    offering_count: int  # those with a result that is not the teacher's own


def build_group_keys(course_type: str | None, department: str | None) -> dict[ComparisonLevel, GroupKey]:
    """Return an offering's group at each level whose attributes are not None or empty, narrowest first."""
    groups: dict[ComparisonLevel, GroupKey] = {}
    if course_type and department:
        groups["type_and_department"] = ("type_and_department", course_type, department)
    if course_type:
        groups["course_type"] = ("course_type", course_type)
    if department:
        groups["department"] = ("department", department)
    return groups | {"institution": WHOLE_TERM}


class SimilarGroups:
    """The narrowest group of each of `results` that has MIN_OTHER_TEACHER_COUNT teachers besides its offering's.

    A group's mean gives each offering the same weight, which its results share, and omits the teacher's own results.
    It therefore tells the teacher no more than the mean of the whole group. Groups that are not in `admitted` are
    skipped; None admits all. `selected` has the group of each result, or None.
    """

    def __init__(self, results: Sequence[ComparedResult], admitted: Container[GroupKey] | None = None) -> None:
        self._results, self._admitted = results, admitted
        self._team_sizes: dict[Hashable, int] = defaultdict(int)
        self._teachers: dict[GroupKey, set[Hashable]] = defaultdict(set)
        self._offerings: dict[GroupKey, set[Hashable]] = defaultdict(set)
        self._members: dict[GroupKey, list[int]] = defaultdict(list)  # indices of `results`
        self._own_members: dict[tuple[Hashable, GroupKey], list[int]] = defaultdict(list)  # by target and group
        for index, result in enumerate(results):
            self._team_sizes[result.offering] += 1
            for key in result.groups.values():
                self._teachers[key].add(result.target)
                self._offerings[key].add(result.offering)
                self._members[key].append(index)
                self._own_members[result.target, key].append(index)
        self._weights = [1 / self._team_sizes[result.offering] for result in results]
        # The teacher's own part of an offering is all of it if the team shares one figure.
        self._own_weights = [
            1.0 if result.is_team_result else weight for result, weight in zip(results, self._weights, strict=True)
        ]
        self.selected = list(map(self._select_group, results))

    def count_other_teachers(self, offering: Hashable, key: GroupKey) -> int:
        """Return the number of teachers in the group `key`, besides those of its member `offering`."""
        return len(self._teachers[key]) - self._team_sizes[offering]

    def compute_means(self, values: Floats) -> Floats:
        """Return the mean of each result's group, or NaN without one. Both arrays have shape (result, draw)."""
        means = np.full_like(values, np.nan)
        if not (selected := {index: group.key for index, group in enumerate(self.selected) if group}):
            return means
        key_indices = {key: index for index, key in enumerate(dict.fromkeys(selected.values()))}
        rows = [key_indices[key] for key in selected.values()]
        members = _build_weight_matrix([self._members[key] for key in key_indices], self._weights)
        own_members = [self._own_members[self._results[index].target, key] for index, key in selected.items()]
        own = _build_weight_matrix(own_members, self._own_weights)
        totals = members.sum(axis=1)[rows] - own.sum(axis=1)
        sums = (members.astype(values.dtype) @ values)[rows] - own.astype(values.dtype) @ values
        means[list(selected)] = sums / totals[:, None].astype(values.dtype)
        return means

    def _select_group(self, result: ComparedResult) -> SimilarGroup | None:
        for index, (level, key) in enumerate(result.groups.items()):
            teacher_count = self.count_other_teachers(result.offering, key)
            if teacher_count >= MIN_OTHER_TEACHER_COUNT and (self._admitted is None or key in self._admitted):
                own_count = sum(self._own_weights[member] == 1 for member in self._own_members[result.target, key])
                if offering_count := len(self._offerings[key]) - own_count:
                    return SimilarGroup(level, key, index > 0, teacher_count, offering_count)
        return None


def _build_weight_matrix(rows: Sequence[Sequence[int]], weights: Sequence[float]) -> sparse.csr_array:
    """Return the matrix with a row for each list of column indices in `rows`, whose entries are from `weights`."""
    columns, offsets = np.array([index for row in rows for index in row]), np.cumsum([0, *map(len, rows)])
    return sparse.csr_array((np.array(weights)[columns], columns, offsets), shape=(len(rows), len(weights)))
