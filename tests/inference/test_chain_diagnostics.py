"""The vectorised diagnostics against ArviZ's."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter
from scipy.special import ndtri
from scipy.stats import rankdata

from raterlens.inference import chain_diagnostics
from raterlens.inference.chain_diagnostics import (
    CHAIN_COUNT,
    UNDEFINED_ESS,
    UNDEFINED_RHAT,
    compute_bfmi,
    compute_mean_ess,
    compute_rhat_and_ess,
    compute_within_chain_rhat_and_ess,
)


def simulate_chains(length):
    """Return draws of shape (column, chain, draw): autocorrelated, tied, shifted and differently scaled ones."""
    rng = np.random.default_rng(length)
    chains = np.stack([lfilter([1], [1, -rho], rng.normal(size=(CHAIN_COUNT, length))) for rho in (-0.9, 0, 0.5, 0.99)])
    offsets = np.arange(CHAIN_COUNT)[:, None]
    return np.concatenate([chains, chains.round(), chains + offsets, np.exp(chains / 9) * (1 + offsets)])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("length", [8, 15, 250, 601])
def test_diagnostics_equal_those_of_arviz(monkeypatch, length, dtype):
    monkeypatch.setattr(chain_diagnostics, "BLOCK_CELL_COUNT", 5 * CHAIN_COUNT * length)
    chains = simulate_chains(length).astype(dtype)
    values, chains = chains.reshape(len(chains), -1).T, chains.astype(float)
    rhat, ess = compute_rhat_and_ess(values)
    np.testing.assert_allclose(rhat, array_stats.rhat(chains), rtol=1e-9)
    np.testing.assert_allclose(ess, array_stats.ess(chains), rtol=1e-9)
    np.testing.assert_allclose(compute_mean_ess(values), array_stats.ess(chains, method="mean"), rtol=1e-9)
    np.testing.assert_allclose(compute_bfmi(chains[2]), array_stats.bfmi(chains[2]), rtol=1e-9)


def test_within_chain_diagnostics_combine_those_of_arviz_for_single_chains():
    for chains in simulate_chains(250)[-8:]:
        folded = np.abs(chains - np.median(chains, axis=1, keepdims=True))
        scores = [ndtri((rankdata(x, axis=1) - 3 / 8) / (250 + 1 / 4)) for x in (chains, folded)]
        # ArviZ's R-hat needs two chains, so it gets each chain's halves.
        rhat = np.max([array_stats.rhat(x.reshape(CHAIN_COUNT, 2, -1), method="identity") for x in scores], axis=0)
        expected = np.sqrt(np.mean(rhat**2)), array_stats.ess(chains[:, None]).sum()
        np.testing.assert_allclose(compute_within_chain_rhat_and_ess(chains.ravel()), expected, rtol=1e-9)


def test_stuck_chains_and_missing_values_fail_the_check():
    stuck = np.repeat(np.arange(CHAIN_COUNT), 100)
    with_nan = np.append(np.random.default_rng(0).normal(size=len(stuck) - 1), np.nan)
    rhat, ess = compute_rhat_and_ess(np.column_stack([stuck, with_nan]))
    assert rhat[0] >= UNDEFINED_RHAT
    assert ess[0] < 10
    assert (rhat[1], ess[1]) == (UNDEFINED_RHAT, UNDEFINED_ESS)


def test_no_columns_give_no_diagnostics():
    assert [len(each) for each in compute_rhat_and_ess(np.empty((400, 0)))] == [0, 0]
