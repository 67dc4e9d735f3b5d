"""Latent, adjusted and raw scores, against simulation."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from raterlens.data.ratings import Item
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior
from raterlens.models.specification import MODELS
from raterlens.reliability.components import apply_finite_population_sds
from raterlens.scoring.scores import ScoreDecomposition, Scorer, build_targets_table, compute_raw_means
from raterlens.tables import encode_csv, read_table, write_table
from tests.reference_model import (
    build_facet,
    compute_category_probabilities,
    draw_random_parameters,
    draw_random_ratings,
)


@pytest.mark.parametrize(("model", "sd_residual"), [("mix-grm-2", 1.0), ("mix-gpcm-3", 7.0), ("gt-gpcm", 0.01)])
@pytest.mark.slow
def test_adjusted_score_matches_mean_answer_of_simulated_raters(model, sd_residual):
    rng = np.random.default_rng(4)
    ratings = draw_random_ratings(rng, [5, 3, 5], course=4)
    # On these items 1 is best.
    ratings = replace(ratings, items=tuple(Item(item.name, item.scores[::-1]) for item in ratings.items))
    posterior = Posterior.from_ratings(ratings, MODELS[model], requested_effects=["rater", "course"])
    draw, levels, size = (draw_random_parameters(rng, posterior, sd_residual), np.array([-2.0, 0.3, 4.0]), 200_000)
    error_sd = np.sqrt(
        sum(sd**2 for name, sd in zip(posterior.layout.effect_names, draw.sd_effects, strict=True) if name != "target")
    )

    expected = np.zeros(len(levels))
    for share, thresholds, sd_rater in zip(draw.shares, draw.thresholds, draw.sd_rater, strict=True):
        noise = rng.normal(0, [error_sd, sd_rater, draw.sd_residual], (size, 3)) @ draw.loadings
        for k, item in enumerate(ratings.items):
            eta = np.add.outer(levels * draw.loadings[0, k], noise[:, k])
            expected += (
                share
                * (compute_category_probabilities(posterior.model.family, eta, thresholds[k]) @ item.scores).mean(
                    axis=1
                )
                / 3
            )
    actual = Scorer(posterior).compute_adjusted_scores(Parameters.stack([draw]), levels[None])[0]
    np.testing.assert_allclose(actual, expected, atol=0.01)
    assert actual[0] > actual[1] > actual[2]


def test_fixed_facet_interaction_is_part_of_score():
    rng = np.random.default_rng(5)
    posterior = Posterior.from_ratings(
        draw_random_ratings(rng, [3, 3], size=200, raters=0, occasion=3), MODELS["gt-grm"]
    )
    draws, layout = Parameters.stack([draw_random_parameters(rng, posterior)]), posterior.layout
    by_rating = draws.effects[0, layout.level[[layout.effect_names.index(t) for t in ("target", "target:occasion")]]]
    expected = pd.Series(by_rating.sum(axis=0)).groupby(posterior.ratings.target.codes[layout.row]).mean()
    np.testing.assert_allclose(Scorer(posterior, ["occasion"]).compute_latent_scores(draws)[0], expected)
    np.testing.assert_allclose(
        Scorer(posterior).compute_latent_scores(draws), draws.effects[:, layout.get_level_slice("target")]
    )


def test_raw_means_ignore_missing_answers():
    ratings = draw_random_ratings(np.random.default_rng(6), [5, 5, 3], missing=0.4)
    long = pd.DataFrame(np.where(ratings.answers < 0, np.nan, ratings.answers + 1), index=ratings.target.codes).stack()
    np.testing.assert_allclose(compute_raw_means(ratings), long.groupby(level=0).mean())


def test_targets_are_compared_within_department():
    ratings = draw_random_ratings(np.random.default_rng(7), [5], size=100, target=5)
    ratings = replace(ratings, department=build_facet(ratings.target.codes // 2))
    latent = np.tile([1.0, 2, 10, 9, 0], (20, 1))
    table = build_targets_table(ratings, latent, latent, ScoreDecomposition(latent[0], None), 0.9)
    np.testing.assert_array_equal(table["p_above_department"], [0, 1, 1, 0, np.nan])
    assert table["p_above_average"].tolist() == [0, 0, 1, 1, 0]


def test_ids_are_stored_as_text_and_escaped_in_csv(tmp_path):
    ids = ["007", "NA", "=1+1", "@x", "+49", "-7", "-2+3", "Müller, J."]
    write_table(pd.DataFrame({"target": ids, "score": -0.5}), tmp_path / "table")
    table = read_table(tmp_path / "table")
    assert table["target"].tolist() == ids
    expected = ["007", "NA", "'=1+1", "'@x", "'+49", "-7", "'-2+3", '"Müller, J."']
    assert encode_csv(table).decode().splitlines()[1:] == [f"{text},-0.5" for text in expected]


def test_headers_and_mixed_columns_are_escaped_in_csv():
    table = pd.DataFrame([["=1", None, True], [-2.5, "@x", False]], columns=["=a", "b", "b"])
    assert encode_csv(table).decode().splitlines() == ["'=a,b,b", "'=1,,True", "-2.5,'@x,False"]


def test_scores_are_invariant_to_shift_between_term_effects_and_thresholds():
    rng = np.random.default_rng(8)
    posterior = Posterior.from_ratings(
        draw_random_ratings(rng, [5, 5], size=100, raters=0, term=2), MODELS["mix-grm-1"]
    )
    draw, layout = draw_random_parameters(rng, posterior), posterior.layout
    # This draw has the same likelihood as the first, and two term levels do not identify their variance.
    effects, is_term = draw.effects.copy(), np.array(layout.effect_names) == "term"
    effects[layout.get_level_slice("term")] += 3
    thresholds = draw.thresholds + 3 * draw.loadings[0][:, None]
    shifted = replace(draw, effects=effects, thresholds=thresholds, sd_effects=np.where(is_term, 4, draw.sd_effects))
    scorer, draws = Scorer(posterior), Parameters.stack([draw, shifted])
    np.testing.assert_allclose(*apply_finite_population_sds(posterior, draws).sd_effects)
    np.testing.assert_allclose(*scorer.compute_adjusted_scores(draws, scorer.compute_latent_scores(draws)), atol=1e-3)
