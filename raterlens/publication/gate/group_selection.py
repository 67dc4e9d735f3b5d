"""Select groups of offerings so that no linear combination of their sums is about fewer than three teachers.

A combination is zero outside the rows S exactly if the hat matrix of the groups, restricted to S, has an eigenvalue
of 1. So the test is exact, and only teachers with a high leverage need it.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.lapack import dpotri
from scipy.sparse import csc_array

from raterlens.arrays import Flags, Floats, Ints
from raterlens.publication.contents import MIN_TARGET_COUNT

TOLERANCE = 1e-6
RIDGE = 1e-9  # makes the Gram matrix definite; a dependent group then has a pivot far below MIN_PIVOT
MIN_PIVOT = 1e-4


def select_groups(
    groups: Sequence[Sequence[int]], teachers: Sequence[Iterable[Hashable]], known_count: int = 0
) -> Flags:
    """Return which `groups` can be shown together, so that no combination covers only offerings of two teachers.

    Parameters
    ----------
    groups
        The row indices of each group, by descending priority. Of the groups in a combination, the last is excluded.
    teachers
        The teachers of each row, which is an offering.
    known_count
        The number of leading `groups` that have been disclosed already. They are never excluded.
    """
    if not groups:
        return np.zeros(0, dtype=bool)
    rows_by_teacher: dict[Hashable, list[int]] = {}
    for row, names in enumerate(teachers):
        for name in names:
            rows_by_teacher.setdefault(name, []).append(row)
    membership = _build_indicators(groups, len(teachers))
    teaching = _build_indicators(list(rows_by_teacher.values()), len(teachers))
    teacher_counts = ((teaching.T @ membership) > 0).sum(axis=0)
    is_admitted = np.asarray((teacher_counts == 0) | (teacher_counts >= MIN_TARGET_COUNT))
    is_admitted[:known_count] = True
    known = set(map(frozenset, groups[:known_count]))
    is_tested = (teacher_counts > 0) & [
        index < known_count or frozenset(rows) not in known for index, rows in enumerate(groups)
    ]
    while len(columns := np.flatnonzero(is_admitted & is_tested)) and columns[-1] >= known_count:
        search, excluded = _IsolationSearch(membership[:, columns], teaching), set[int]()
        # Every pair with an isolated teacher is isolated too, so pairs are only searched when no teacher is.
        for combinations in (search.find_single_teachers(), search.find_pairs()):
            for involved in (columns[combination].tolist() for combination in combinations):
                if involved[-1] >= known_count and excluded.isdisjoint(involved):
                    excluded.add(involved[-1])
            if excluded:
                break
        if not excluded:
            break
        is_admitted[list(excluded)] = False
    return is_admitted


def _build_indicators(columns: Sequence[Sequence[int]], row_count: int) -> csc_array:
    """Return a matrix of shape (row, column) that is 1 in the listed rows of each of `columns`."""
    rows = np.array([row for column in columns for row in column], dtype=np.int64)
    starts = np.cumsum([0, *map(len, columns)])
    return csc_array((np.ones(len(rows)), rows, starts), shape=(row_count, len(columns)))


class _IsolationSearch:
    """A search for combinations of the columns of `membership` that are zero outside a few columns of `teaching`.

    A combination is given as its columns, among the first linearly independent ones.
    """

    def __init__(self, membership: csc_array, teaching: csc_array) -> None:
        gram = (membership.T @ membership).toarray()
        pivots = np.diag(cholesky(gram + RIDGE * np.eye(len(gram)), check_finite=False)) ** 2
        self._basis = basis = np.flatnonzero(pivots > MIN_PIVOT)
        inverse = dpotri(cholesky(gram[np.ix_(basis, basis)], check_finite=False))[0]  # its upper triangle
        self._design = design = membership[:, basis].tocsr()
        self._influence = design @ (inverse + np.triu(inverse, 1).T)  # (row, basis column)
        rows = np.repeat(np.arange(design.shape[0]), np.diff(design.indptr))
        self._leverages: Floats = np.asarray(np.bincount(rows, self._influence[rows, design.indices], design.shape[0]))
        self._dense_design = design.astype(bool).toarray()
        self._rows_by_teacher = teaching.T

    def find_single_teachers(self) -> Iterator[Ints]:
        for teacher in self._select_teachers(self._leverages, 1):
            yield from self._find_combination(self._get_rows(teacher))

    def find_pairs(self) -> Iterator[Ints]:
        # The eigenvalues sum to the leverage, so one teacher of an isolated pair has at least half of 1.
        for teacher in self._select_teachers(self._leverages, 0.5):
            rows = self._get_rows(teacher)
            eigenvalues, coefficients = self._decompose_rows(rows)
            is_regular = eigenvalues > TOLERANCE
            # The leverages of the other rows once `rows` are removed.
            remaining = self._leverages + (self._design @ coefficients[:, is_regular]) ** 2 @ (
                1 / eigenvalues[is_regular]
            )
            remaining[rows] = 0
            for partner in self._select_teachers(remaining, 1):
                yield from self._find_combination(np.union1d(rows, self._get_rows(partner)))

    def _select_teachers(self, leverages: Floats, min_total: float) -> list[int]:
        return np.flatnonzero(self._rows_by_teacher @ leverages >= min_total - TOLERANCE).tolist()

    def _get_rows(self, teacher: int) -> Ints:
        start, end = self._rows_by_teacher.indptr[teacher : teacher + 2]
        return np.asarray(self._rows_by_teacher.indices[start:end])

    def _decompose_rows(self, rows: Ints) -> tuple[Floats, Floats]:
        """Return the eigenvalues of the identity minus the hat matrix on `rows`, and the coefficients for each."""
        influence = self._influence[rows]
        eigenvalues, eigenvectors = np.linalg.eigh(np.eye(len(rows)) - self._dense_design[rows] @ influence.T)
        return eigenvalues, influence.T @ eigenvectors

    def _find_combination(self, rows: Ints) -> Iterator[Ints]:
        """Yield the columns of the combinations that are zero outside `rows`, if there are any."""
        eigenvalues, coefficients = self._decompose_rows(rows)
        if (is_involved := (np.abs(coefficients[:, eigenvalues <= TOLERANCE]) > TOLERANCE).any(axis=1)).any():
            yield self._basis[is_involved]
