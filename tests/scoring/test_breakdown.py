"""Scores by course, term and department."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from raterlens.data.ratings import Item
from raterlens.models.parameters import Parameters
from raterlens.models.posterior import Posterior
from raterlens.models.specification import MODELS
from raterlens.scoring.breakdown import build_breakdown_tables
from raterlens.scoring.departments import build_department_columns, build_departments_table
from raterlens.scoring.scores import Scorer
from tests.fit_fixtures import simulate_anonymous_survey
from tests.reference_model import (
    build_facet,
    compute_category_probabilities,
    draw_random_parameters,
    draw_random_ratings,
)


def compute_single_draw_tables(ratings, model, fixed=(), terms=None):
    posterior = Posterior.from_ratings(ratings, MODELS[model], requested_effects=terms)
    draw, scorer = draw_random_parameters(np.random.default_rng(1), posterior), Scorer(posterior, fixed)
    draws = Parameters.stack([draw])
    overall = scorer.compute_adjusted_scores(draws, scorer.compute_latent_scores(draws))
    return build_breakdown_tables(scorer, draws, overall, 0.9), posterior, draw, overall[0]


@pytest.mark.slow
@pytest.mark.parametrize("fixed", [(), ("course",)])
@pytest.mark.parametrize("by", ["course", "term"])
def test_cell_score_matches_mean_answer_of_simulated_raters(by, fixed):
    ratings = simulate_anonymous_survey()
    ratings = replace(ratings, occasion=build_facet(np.arange(ratings.size) % 6))
    terms = ["course", "term", "target:term", "occasion"]
    tables, posterior, draw, _ = compute_single_draw_tables(ratings, "gt-grm", fixed, terms)
    layout, rng = posterior.layout, np.random.default_rng(2)
    is_occasion = np.array(layout.effect_names) == "occasion"
    subject_level = pd.Series(draw.effects[layout.level[~is_occasion]].sum(axis=0), index=layout.row).sort_index()
    cells = [ratings.target.codes, ratings.facets[by].codes]
    levels, index = np.unique(subject_level[ratings.target.codes < 3], return_inverse=True)
    noise = rng.normal(0, [*draw.sd_effects[is_occasion], draw.sd_residual], (100_000, 2)) @ draw.loadings[::2]
    expected = [
        compute_category_probabilities(
            "grm", np.add.outer(levels * draw.loadings[0, k], noise[:, k]), draw.thresholds[0, k]
        )
        @ item.scores
        for k, item in enumerate(ratings.items)
    ]
    by_rating = pd.Series(np.mean(expected, axis=(0, 2))[index])
    by_cell = by_rating.groupby([codes[: len(index)] for codes in cells]).mean()
    np.testing.assert_allclose(tables[by]["adjusted_mean"][: len(by_cell)], by_cell, atol=0.01)


def test_cells_without_separating_effect_have_no_adjusted_score():
    tables, *_ = compute_single_draw_tables(replace(simulate_anonymous_survey(), course=None), "gt-grm", terms=["term"])
    terms = tables["term"]
    assert terms["adjusted_mean"].isna().tolist() == terms["target"].duplicated(keep=False).tolist()
    assert terms["raw_mean"].notna().all()
    assert "course" not in tables


def test_term_scores_require_target_term_interaction_if_courses_span_terms():
    ratings = simulate_anonymous_survey()
    course = ratings.course.codes
    ratings = replace(ratings, course=build_facet(np.where(ratings.target.codes < 7, course // 2 * 2, course)))
    terms = compute_single_draw_tables(ratings, "gt-grm", terms=["course", "term"])[0]["term"]
    assert terms["adjusted_mean"].isna().tolist() == terms["target"].isin(ratings.target.labels[:7]).tolist()
    for model in ("gt-grm", "mix-grm-1"):
        assert compute_single_draw_tables(ratings, model)[0]["term"]["adjusted_mean"].notna().all()


def test_single_course_score_equals_overall_score():
    ratings = simulate_anonymous_survey()
    tables, *_, overall = compute_single_draw_tables(replace(ratings, course=ratings.target, term=None), "gt-grm")
    np.testing.assert_allclose(tables["course"]["adjusted_mean"], overall)


def test_fit_shrinks_course_scores_towards_target(anonymous_fit):
    results = anonymous_fit.open_results()
    courses = results.breakdown("gt-grm", "course")
    assert courses["ratings"].sum() == anonymous_fit.ratings.size
    assert courses.eval("adjusted_lower < adjusted_mean < adjusted_upper").all()
    spread = courses.groupby("target")[["raw_mean", "adjusted_mean"]].std().mean()
    assert 0.2 < spread["adjusted_mean"] / spread["raw_mean"] < 0.9
    assert results.departments("gt-grm")["targets"].tolist() == [8, 7, 1]


def test_department_comparison_is_mirrored_if_low_is_best():
    ratings = draw_random_ratings(np.random.default_rng(7), [5], size=100, target=5)
    items = (Item("q", (5.0, 4.0, 3.0, 2.0, 1.0)),)
    ratings = replace(ratings, items=items, department=build_facet(ratings.target.codes // 2))
    means = np.array([1.0, 2, 4, 3, 5])
    # A shift common to all scores widens a department's interval, but not that of a difference.
    adjusted = means + np.linspace(-1, 1, 101)[:, None]
    columns, table = (
        build_department_columns(ratings, adjusted, 0.9),
        build_departments_table(ratings, means, adjusted, 0.9),
    )
    np.testing.assert_allclose(columns["department_mean"], [1.5, 1.5, 3.5, 3.5, 5])
    np.testing.assert_allclose(columns["department_difference_upper"], [-0.5, 0.5, 0.5, -0.5, np.nan])
    np.testing.assert_array_equal(columns["p_above_department"], [1, 0, 0, 1, np.nan])
    np.testing.assert_allclose(table["adjusted_lower"], [0.6, 2.6, 4.1])
    np.testing.assert_allclose(table["average_difference_lower"], [-1.5, 0.5, 2])
    assert table["p_above_average"].tolist() == [1, 0, 0]
