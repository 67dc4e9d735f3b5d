"""Sparse Cholesky factors with a fixed pattern, in Numba.

SciPy has no sparse Cholesky factorization, and its LU can neither reuse a pattern nor invert within one.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.linalg import splu

from raterlens.arrays import Floats, Ints
from raterlens.models.kernels import compile_kernel


class Pattern(NamedTuple):
    """The entries of a lower triangle, by column and then by ascending row. Each column starts with its diagonal."""

    start: Ints  # the index of each column's first entry, then the entry count
    row: Ints
    sparse_count: int  # the later columns are full, and form a packed triangle for LAPACK


def order_by_minimum_degree(graph: sparse.csr_array) -> Ints:
    """Return each node's index in an elimination order with little fill-in. `graph` is symmetric and positive."""
    degrees = np.diff(graph.indptr)
    # Nodes that touch a large part of the graph, such as terms, would make the ordering quadratic. They come last.
    is_dense = degrees > 10 * np.sqrt(len(degrees))
    inner = graph[~is_dense][:, ~is_dense]
    dominant = sparse.csc_array(inner + sparse.diags_array(inner.sum(axis=1)))
    indices = np.empty(len(degrees), dtype=np.int64)
    indices[~is_dense] = splu(dominant, "MMD_AT_PLUS_A", relax=1, panel_size=1, options={"SymmetricMode": True}).perm_c
    indices[is_dense] = np.arange(inner.shape[0], len(degrees))
    return indices


def find_factor_pattern(graph: sparse.csr_array) -> Pattern:
    """Return the pattern of the Cholesky factor of a matrix with the symmetric pattern `graph`."""
    indptr, indices = graph.indptr.astype(np.int64), graph.indices.astype(np.int64)
    counts = np.zeros(graph.shape[0], dtype=np.int64)
    _visit_factor_entries(indptr, indices, counts, np.empty(0, dtype=np.int64))
    start = np.append(0, np.cumsum(counts))
    rows = np.empty(start[-1], dtype=np.int64)
    _visit_factor_entries(indptr, indices, start[:-1].copy(), rows)
    tail_size = int(np.argmin(np.append(counts[::-1] == np.arange(1, len(counts) + 1), False)))
    return Pattern(start, rows, len(counts) - tail_size)


@compile_kernel
def _visit_factor_entries(indptr: Ints, indices: Ints, cursor: Ints, rows: Ints) -> None:
    """Advance each column's `cursor` once per entry, and store the entry's row there unless `rows` is empty.

    A row's entries are the paths in the elimination tree from the matrix's entries in that row up to the diagonal.
    """
    parent, visited = np.full(len(cursor), -1), np.full(len(cursor), -1)
    for i in range(len(cursor)):
        for entry in range(indptr[i], indptr[i + 1]):
            j = indices[entry]
            while j <= i and visited[j] != i:
                visited[j] = i
                if len(rows):
                    rows[cursor[j]] = i
                cursor[j] += 1
                if parent[j] < 0 and j < i:
                    parent[j] = i
                j = parent[j] if j < i else i


def factorize(pattern: Pattern, values: Floats) -> None:
    """Replace the lower triangle `values` of a positive definite matrix by its Cholesky factor."""
    _factorize_sparse_columns(pattern, values)
    values[pattern.start[pattern.sparse_count] :] = _transform_full_columns(lapack.dpotrf, pattern, values)


def invert_within_pattern(pattern: Pattern, factor: Floats) -> Floats:
    """Return the inverse matrix's entries in `pattern`."""
    inverse = np.zeros(len(factor))
    inverse[pattern.start[pattern.sparse_count] :] = _transform_full_columns(lapack.dpotri, pattern, factor)
    _invert_sparse_columns(pattern, factor, inverse)
    return inverse


def _transform_full_columns(routine: Callable[..., tuple[Floats, int]], pattern: Pattern, values: Floats) -> Floats:
    """Apply the LAPACK `routine` to the full columns, which courses that change teacher can make numerous."""
    size, packed = len(pattern.start) - 1 - pattern.sparse_count, values[pattern.start[pattern.sparse_count] :]
    result, status = routine(lapack.dtpttr(size, packed, uplo="L")[0], lower=True)
    if status:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    return np.asarray(lapack.dtrttp(result, uplo="L")[0])


@compile_kernel
def _factorize_sparse_columns(pattern: Pattern, values: Floats) -> None:
    start, row, sparse_count = pattern
    for j in range(sparse_count):
        diagonal = values[start[j]] = np.sqrt(values[start[j]])
        for a in range(start[j] + 1, start[j + 1]):
            values[a] /= diagonal
        for a in range(start[j] + 1, start[j + 1]):
            entry = start[row[a]]  # the rest of column j is a subset of this column
            for b in range(a, start[j + 1]):
                while row[entry] != row[b]:
                    entry += 1
                values[entry] -= values[a] * values[b]
                entry += 1


@compile_kernel
def _invert_sparse_columns(pattern: Pattern, factor: Floats, inverse: Floats) -> None:
    """Fill the sparse columns of `inverse` from the later ones, by Takahashi's recursion."""
    start, row, sparse_count = pattern
    for j in range(sparse_count - 1, -1, -1):
        first = start[j]
        for a in range(first + 1, start[j + 1]):
            entry = start[row[a]]
            total = factor[a] * inverse[entry]
            for b in range(a + 1, start[j + 1]):
                while row[entry] != row[b]:
                    entry += 1
                total += factor[b] * inverse[entry]
                inverse[b] -= factor[a] * inverse[entry]
            inverse[a] -= total
        total = 1 / factor[first]
        for a in range(first + 1, start[j + 1]):
            inverse[a] /= factor[first]
            total -= factor[a] * inverse[a]
        inverse[first] = total / factor[first]


@compile_kernel
def solve_lower(pattern: Pattern, factor: Floats, x: Floats) -> None:
    """Replace the matrix `x` by inverse(L) @ x."""
    start, row, _ = pattern
    for j in range(len(x)):
        scale = 1 / factor[start[j]]
        for k in range(x.shape[1]):
            x[j, k] *= scale
        for a in range(start[j] + 1, start[j + 1]):
            i, value = row[a], factor[a]
            for k in range(x.shape[1]):
                x[i, k] -= value * x[j, k]


@compile_kernel
def solve_upper(pattern: Pattern, factor: Floats, x: Floats) -> None:
    """Replace the matrix `x` by inverse(L.T) @ x."""
    start, row, _ = pattern
    for j in range(len(x) - 1, -1, -1):
        for a in range(start[j] + 1, start[j + 1]):
            i, value = row[a], factor[a]
            for k in range(x.shape[1]):
                x[j, k] -= value * x[i, k]
        scale = 1 / factor[start[j]]
        for k in range(x.shape[1]):
            x[j, k] *= scale
