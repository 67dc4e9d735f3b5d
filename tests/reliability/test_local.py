"""Coefficients for one target or one level of the scale, and their variance components."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, ndtri

from raterlens.data.ratings import Item, Ratings
from raterlens.inference.initialization import build_initial_parameters
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior
from raterlens.models.simulation import build_numbered_facet, simulate_survey
from raterlens.models.specification import MODELS
from raterlens.reliability.components import compute_variance_components
from raterlens.reliability.fitted import compute_reliability
from raterlens.scoring.scores import build_targets_table


def test_local_reliability_of_target_matches_normal_model():
    """With variances of 1 between targets and 4 within, n ratings have a reliability of n / (n + 4)."""
    rng, counts = np.random.default_rng(1), np.tile([1, 4, 16], 200)
    truth = counts / (counts + 4)
    means = np.sqrt(truth) * np.repeat(ndtri((np.arange(200) + 0.5) / 200), 3)
    # A common shift of all scores, which does not contribute to the relative error.
    shared = rng.normal(0, 2, (1000, 1))
    latent = means + np.sqrt(1 - truth) * rng.normal(size=(1000, 600)) + shared
    target = np.repeat(np.arange(600), counts)
    ratings = Ratings(
        rng.integers(2, size=(len(target), 1)), (Item("q", (0.0, 1.0)),), build_numbered_facet("T", target)
    )
    table = build_targets_table(ratings, latent, latent, (means, None), 0.9)
    assert table.groupby("ratings")["local_reliability"].mean().tolist() == pytest.approx([0.2, 0.5, 0.8], abs=0.01)


def test_local_coefficients_match_g_theory_with_local_information():
    """Four observers rate every target on six binary items, whose information is p (1 - p)."""
    rng, (target, rater) = np.random.default_rng(1), np.indices((12, 4)).reshape(2, -1)
    items, thresholds = tuple(Item(f"q{k}", (0.0, 1.0)) for k in range(6)), np.linspace(-2, 1, 6)
    ratings = Ratings(
        rng.integers(2, size=(48, 6)), items, build_numbered_facet("T", target), build_numbered_facet("O", rater)
    )
    posterior = Posterior.from_ratings(ratings, MODELS["gt-grm"])
    start = build_initial_parameters(posterior, 0, rng)
    point = replace(
        start,
        thresholds=thresholds[None, :, None],
        loadings=(start.loadings > 0).astype(float),
        sd_effects=np.array([{"target": 1.2, "rater": 0.9}[name] for name in posterior.layout.effect_names]),
        sd_residual=np.array(0.5),
        effects=0 * start.effects,
    )
    actual = compute_reliability(posterior, Parameters.stack([point]), [], 0.9)
    assert actual.local_scores == pytest.approx(1.2 * np.arange(-3, 4))
    for score, local in zip(actual.local_scores, actual.local, strict=True):
        p = expit(score + 0.5 * ndtri((np.arange(2000)[:, None] + 0.5) / 2000) - thresholds)
        noise = 1 / np.mean(1 / (0.25 + 1 / np.sum(p * (1 - p), axis=1)))
        assert local.reliability[0] == pytest.approx(1.44 / (1.44 + noise / 4), abs=0.003)
        assert local.agreement[0] == pytest.approx(1.44 / (1.44 + (noise + 0.81) / 4), abs=0.003)


@pytest.mark.parametrize("linked", [True, False])
def test_class_easiness_adds_to_rater_variance(linked):
    rng = np.random.default_rng(1)
    ratings = simulate_survey(rng, targets=8, raters=40, items=tuple("abc")).ratings
    posterior = Posterior.from_ratings(ratings if linked else replace(ratings, rater=None), MODELS["mix-grm-2"])
    shares, easiness, sds = np.array([0.3, 0.7]), np.array([2.5, 0.5]), np.array([0.4, 1.0])
    thresholds = np.broadcast_to(np.linspace(-2, 2, 4) - easiness[:, None, None], (2, 3, 4))
    point = replace(
        build_initial_parameters(posterior, 0, rng),
        shares=shares,
        thresholds=thresholds,
        sd_rater=sds,
        sd_residual=np.array(0.6),
    )
    actual = compute_variance_components(posterior, Parameters.stack([point]))
    drawn = rng.choice(2, 200_000, p=shares)
    if linked:
        assert actual["rater"][0] == pytest.approx(rng.normal(easiness[drawn], sds[drawn]).var(), rel=0.02)
        assert actual["residual"][0] == pytest.approx(0.36)
    else:
        assert actual["residual"][0] == pytest.approx(rng.normal(easiness[drawn], 0.6).var(), rel=0.02)
