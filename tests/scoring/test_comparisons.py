"""Probabilities and standings are relative to the mean of the adjusted scores."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from raterlens.data.ratings import Item
from raterlens.scoring.comparisons import add_standings
from raterlens.scoring.scores import ScoreDecomposition, build_targets_table
from tests.reference_model import build_facet, draw_random_ratings


@pytest.mark.parametrize(("shift", "direction"), [(2.0, 1), (2.0, -1), (-2.0, 1)])
def test_overall_and_department_standings_are_equal_for_single_department_near_scale_end(shift, direction):
    """Near an end of the scale, the score at the mean latent level is far from the mean of the scores."""
    rng = np.random.default_rng(1)
    ratings = draw_random_ratings(rng, [5], size=2000, target=80)
    items = (Item("q", (1.0, 2.0, 3.0, 4.0, 5.0)[::direction]),)
    ratings = replace(ratings, items=items, department=build_facet(np.zeros(ratings.size)))
    latent = rng.normal(0, 1.5, 80) + rng.normal(0, 0.2, (2000, 80))
    adjusted = 3 + direction * 2 * np.tanh((latent + shift) / 2)
    table = add_standings(
        build_targets_table(ratings, latent, adjusted, ScoreDecomposition(adjusted[0], None), 0.9), direction
    )
    shown_mean = table["adjusted_mean"].mean()
    assert table["standing"].tolist() == table["department_standing"].tolist()
    np.testing.assert_allclose(table["average_difference"], table["adjusted_mean"] - shown_mean, atol=1e-12)
    # The mean of 80 scores has a small posterior variance, so a comparison with its value gives similar results.
    against_value = np.mean((adjusted - shown_mean) * direction > 0, axis=0)
    np.testing.assert_allclose(table["p_above_average"], against_value, atol=0.02)
    against_latent_mean = np.mean(latent > latent.mean(axis=1, keepdims=True), axis=0)
    assert np.abs(against_latent_mean - against_value).max() > 0.5


def test_standing_uses_rounded_interval():
    lower, upper = [0.004, 0.006, -0.3, np.nan], [0.3, 0.3, -0.1, np.nan]
    table = pd.DataFrame(
        {"average_difference": 0.0, "average_difference_lower": lower, "average_difference_upper": upper}
    )
    assert add_standings(table, 1)["standing"].tolist() == ["unclear", "above", "below", None]
    assert add_standings(table, -1)["standing"].tolist() == ["unclear", "below", "above", None]
