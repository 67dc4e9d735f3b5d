"""The steps from the raw mean to the adjusted score, against simulated ratings whose effects are known."""

from dataclasses import replace

import numpy as np
import pytest

from raterlens.data.ratings import Item, Ratings
from raterlens.inference.quadrature.marginals import compute_marginals
from raterlens.language import speaking
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior
from raterlens.models.specification import MODELS
from raterlens.presentation.wording.adjustment_steps import describe_steps, round_steps
from raterlens.presentation.wording.words import Words
from raterlens.scoring.breakdown import compute_subject_adjustment
from raterlens.scoring.scores import Scorer, build_targets_table
from tests.reference_model import build_facet, compute_category_probabilities, draw_random_parameters

ITEMS = tuple(Item(f"q{index}", (5.0, 4.0, 3.0, 2.0, 1.0)) for index in range(3))
TARGET_COUNT, RATINGS_PER_CELL = 6, 400


def simulate_answers(rng, draw, position):
    """Return categories of shape (rating, item), drawn from the reference model."""
    eta = np.outer(position, draw.loadings[0])
    eta += np.outer(rng.normal(0, draw.sd_residual, len(position)), draw.loadings[2])
    cumulative_by_item = [
        compute_category_probabilities("grm", eta[:, k], draw.thresholds[0, k]).cumsum(axis=1)
        for k in range(len(ITEMS))
    ]
    return np.column_stack(
        [np.sum(rng.random((len(position), 1)) > cumulative[:, :-1], axis=1) for cumulative in cumulative_by_item]
    )


@pytest.mark.slow
@pytest.mark.parametrize("role", ["course", "term", "occasion"])
def test_adjustment_steps_match_simulated_mean_answers(role):
    """With 800 ratings per target, shrinkage is negligible, regardless of the difference between its two cells."""
    rng = np.random.default_rng(3)
    target, cell, _ = np.indices((TARGET_COUNT, 2, RATINGS_PER_CELL)).reshape(3, -1)
    # Each target has three of the eight raters, so that their leniency affects its raw mean.
    rater = (target + rng.integers(3, size=len(target))) % 8
    levels = build_facet(2 * target + cell if role == "course" else cell)
    placeholder = rng.integers(5, size=(len(target), len(ITEMS)))
    ratings = Ratings(placeholder, ITEMS, build_facet(target), build_facet(rater), **{role: levels})
    subject = "course" if role == "course" else f"target:{role}"
    posterior = Posterior.from_ratings(ratings, MODELS["gt-grm"], requested_effects=["rater", subject])
    draw, layout = draw_random_parameters(rng, posterior), posterior.layout
    effects = {
        effect.name: draw.effects[layout.get_level_slice(effect.name)][effect.codes] for effect in posterior.effects
    }
    ratings = replace(ratings, answers=simulate_answers(rng, draw, sum(effects.values())))

    def simulate_means(resampled):
        """Return the mean answer by target, with the effects named in `resampled` redrawn for each rating."""
        sds = dict(zip(layout.effect_names, draw.sd_effects, strict=True))
        position = np.tile(sum(values for name, values in effects.items() if name not in resampled), 50)
        position += sum(rng.normal(0, sds[name], len(position)) for name in resampled)
        scores = 5 - simulate_answers(rng, draw, position).mean(axis=1)
        return scores.reshape(50, TARGET_COUNT, -1).mean(axis=(0, 2))

    actual_raters, all_raters, long_run = map(simulate_means, ([], ["rater"], ["rater", subject]))
    scorer = Scorer(Posterior.from_ratings(ratings, MODELS["gt-grm"], requested_effects=["rater", subject]))
    draws = Parameters.stack([draw, draw])
    adjusted = scorer.compute_adjusted_scores(draws, scorer.compute_latent_scores(draws))
    decomposition = scorer.decompose_scores(draws, compute_marginals(scorer.posterior, draws, lambda _: None))
    which_courses = compute_subject_adjustment(scorer, draws, adjusted)
    table = build_targets_table(
        ratings, scorer.compute_latent_scores(draws), adjusted, decomposition, 0.9, which_courses
    )
    # 40,000 simulated ratings give each mean a standard error of about 0.005.
    np.testing.assert_allclose(table["which_courses"], long_run - all_raters, atol=0.025)
    np.testing.assert_allclose(table["who_rated"], all_raters - actual_raters, atol=0.025)
    np.testing.assert_allclose(table["how_few"], actual_raters - table["raw_mean"], atol=0.025)
    assert table["how_few"].abs().max() < 0.1 < 0.2 < table["which_courses"].abs().max()


def test_rounded_steps_sum_to_shown_difference():
    row = {"raw_mean": 1.134, "how_few": 0.024, "who_rated": 0.004, "which_courses": 0.454, "adjusted_mean": 1.616}
    steps = round_steps(row, ["how_few", "who_rated", "which_courses"])
    assert steps == {"how_few": 0.04, "who_rated": 0, "which_courses": 0.45}


def test_steps_are_described_only_if_design_has_them():
    assert list(describe_steps(Words(), True, {"target", "rater"}, [])) == ["how_few", "who_rated"]
    with speaking("de"):
        steps = describe_steps(Words(), False, {"term", "course"}, ["Größe"])
    assert [step.title for step in steps.values()][1:] == [
        "Was beantwortet wurde",
        "Umstände",
        "Welche Lehrveranstaltungen und Semester",
    ]
