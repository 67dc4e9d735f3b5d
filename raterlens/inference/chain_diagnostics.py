"""R-hat and effective sample size (Vehtari et al. 2021) of many quantities at once.

The values are ArviZ's. ArviZ loops over the quantities in Python, which takes a minute for ten thousand targets.
"""

from collections.abc import Iterator

import numpy as np
from scipy import fft
from scipy.special import ndtri

from raterlens.arrays import Floats

CHAIN_COUNT = 4
UNDEFINED_RHAT, UNDEFINED_ESS = 99, 1
BLOCK_CELL_COUNT = 2**16  # draws times columns; the temporary arrays of a block stay in the CPU cache


def compute_rhat_and_ess(values: Floats, chain_count: int = CHAIN_COUNT) -> tuple[Floats, Floats]:
    """Return the rank-normalised R-hat and the bulk ESS of each column of `values`, shape (draw, column).

    The draws are those of `chain_count` concatenated chains. An R-hat that is NaN or infinite becomes UNDEFINED_RHAT,
    and an ESS that is NaN becomes UNDEFINED_ESS. A column that holds a NaN has both.
    """
    rhat, ess = np.empty((2, values.shape[1]))
    for columns, chains in _iterate_split_chains(values, chain_count):
        bulk = _normalize_ranks(chains)
        tail = _normalize_ranks(np.abs(chains - np.median(chains, axis=(1, 2), keepdims=True)))
        rhat[columns], ess[columns] = np.fmax(_compute_rhat(bulk), _compute_rhat(tail)), _compute_ess(bulk)
    return np.nan_to_num(rhat, nan=UNDEFINED_RHAT, posinf=UNDEFINED_RHAT), np.nan_to_num(ess, nan=UNDEFINED_ESS)


def compute_within_chain_rhat_and_ess(values: Floats) -> tuple[float, float]:
    """Return the root mean square of each chain's own split R-hat, and the sum of their ESS.

    `values` has shape (draw of CHAIN_COUNT chains,). Differences between the chains affect neither figure. Without such
    differences, both have about the expectation of those of `compute_rhat_and_ess`, so the same limits apply.
    """
    rhat, ess = compute_rhat_and_ess(values.reshape(CHAIN_COUNT, -1).T, chain_count=1)
    return float(np.sqrt(np.mean(rhat**2))), float(ess.sum())


def compute_mean_ess(values: Floats) -> Floats:
    """Return the ESS for the mean of each column of `values`, shape (draw of CHAIN_COUNT chains, column)."""
    ess = np.empty(values.shape[1])
    for columns, chains in _iterate_split_chains(values):
        ess[columns] = _compute_ess(chains)
    return ess


def compute_bfmi(energy: Floats) -> Floats:
    """Return each chain's E-BFMI from the Hamiltonian `energy`, shape (chain, draw)."""
    return np.asarray(np.mean(np.diff(energy) ** 2, axis=1) / energy.var(axis=1, ddof=1))


def _iterate_split_chains(values: Floats, chain_count: int = CHAIN_COUNT) -> Iterator[tuple[slice, Floats]]:
    """Yield blocks of columns, each with its draws in double precision and of shape (column, half of a chain, draw)."""
    block_size, half = max(BLOCK_CELL_COUNT // max(len(values), 1), 1), len(values) // chain_count // 2
    for start in range(0, values.shape[1], block_size):
        columns = slice(start, start + block_size)
        chains = np.ascontiguousarray(values[:, columns].T, dtype=float).reshape(
            -1, chain_count, len(values) // chain_count
        )
        yield columns, np.hstack([chains[..., :half], chains[..., -half:]])


def _normalize_ranks(chains: Floats) -> Floats:
    """Replace each column's draws by the normal quantiles of their ranks. Ties get their mean rank."""
    flat = chains.reshape(len(chains), -1)
    size, order = flat.shape[1], flat.argsort(axis=1)
    ordered = np.take_along_axis(flat, order, axis=1)
    is_first = np.ones(flat.shape, dtype=bool)
    is_first[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(is_first)
    tie_counts = np.diff(starts, append=flat.size)
    quantiles = ndtri((np.arange(2 * size - 1) / 2 + 5 / 8) / (size + 1 / 4))  # by twice the rank, counted from 0
    by_rank = np.repeat(quantiles[2 * (starts % size) + tie_counts - 1], tie_counts).reshape(flat.shape)
    by_rank[np.isnan(ordered[:, -1])] = np.nan
    normalized = np.empty_like(flat)
    np.put_along_axis(normalized, order, by_rank, axis=1)
    return normalized.reshape(chains.shape)


def _compute_rhat(chains: Floats) -> Floats:
    between, within = chains.mean(axis=2).var(axis=1, ddof=1), chains.var(axis=2, ddof=1).mean(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(np.sqrt(between / within + 1 - 1 / chains.shape[2]))


def _compute_ess(chains: Floats) -> Floats:
    """Return the ESS by Geyer's initial monotone sequence. That of a constant column is the number of draws."""
    length, size, means = chains.shape[2], chains[0].size, chains.mean(axis=2)
    padded_length = fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(chains - means[..., None], padded_length)
    covariance = fft.irfft(np.mean(spectrum.real**2 + spectrum.imag**2, axis=1), padded_length)[:, :length] / length
    total_variance = covariance[:, :1] + means.var(axis=1, ddof=1, keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        correlation = 1 - (covariance[:, :1] * length / (length - 1) - covariance) / total_variance
    correlation[:, 0] = 1
    pair_count = max((length - 1) // 2, 1)
    even = correlation[:, : 2 * pair_count : 2]
    pairs = even + correlation[:, 1 : 2 * pair_count : 2]
    is_summed = np.logical_and.accumulate(pairs[:, :-1] > 0, axis=1)
    total = np.sum(np.minimum.accumulate(pairs[:, :-1], axis=1), axis=1, where=is_summed)
    # The first pair that is not summed contributes its even lag, unless both are negative.
    last = np.arange(len(chains)), is_summed.sum(axis=1)
    time = 2 * total - 1 + np.where(pairs[last] >= 0, even[last], np.maximum(even[last], 0))
    ess = np.where(np.isnan(total_variance[:, 0]), np.nan, size / np.maximum(time, 1 / np.log10(size)))
    return np.where(np.ptp(chains, axis=(1, 2)) < np.finfo(float).resolution, size, ess)
