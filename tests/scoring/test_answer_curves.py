"""Expected-answer curves against direct numerical integration."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from raterlens.data.ratings import Item
from raterlens.estimates import compute_quantiles
from raterlens.scoring.answer_curves import build_item_curves


def compute_expected_category(family: str, thresholds: np.ndarray, eta: np.ndarray) -> np.ndarray:
    steps = eta[..., None] - thresholds
    if family == "grm":
        return expit(steps).sum(axis=-1)
    return softmax(np.cumsum(np.insert(steps, 0, 0, axis=-1), axis=-1), axis=-1) @ np.arange(len(thresholds) + 1)


@pytest.mark.parametrize("family", ["grm", "gpcm"])
@pytest.mark.parametrize(("category_count", "spread"), [(2, 2), (5, 2), (11, 15)])
def test_curves_match_direct_integration(family, category_count, spread):
    rng = np.random.default_rng(1)
    thresholds, variances = np.sort(rng.normal(0, spread, (4, category_count - 1))), np.array([0, 0.01, 2, 30])
    item = Item("low is best", tuple(range(category_count, 0, -1)))
    padded = np.pad(thresholds, [(0, 0), (0, 1)], constant_values=np.inf)
    eta, nodes = np.linspace(-100, 100, 301), np.linspace(-6, 6, 201)
    actual = build_item_curves(family, item, padded, variances).evaluate(np.tile(eta[:, None], 4))
    for draw, variance in enumerate(variances):
        categories = compute_expected_category(family, thresholds[draw], eta[:, None] + np.sqrt(variance) * nodes)
        assert actual[:, draw] == pytest.approx(category_count - categories @ softmax(-(nodes**2) / 2), abs=4e-3)


@pytest.mark.parametrize("shape", [(1,), (7,), (20, 3), (9, 2, 4)])
def test_quantiles_match_numpy(shape):
    draws, probabilities = np.random.default_rng(1).normal(size=shape), np.array([0, 0.05, 0.5, 0.93, 1])
    draws.flat[10:11] = np.nan
    np.testing.assert_allclose(compute_quantiles(draws, probabilities), np.quantile(draws, probabilities, axis=0))
