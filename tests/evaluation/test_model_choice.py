"""The model and the effects that an evaluation chooses for each design."""

import numpy as np
import pytest

from raterlens.evaluation.model_choice import EFFECTS, choose_model
from tests.data.test_design import build_crossed_codes, build_ratings

CELLS = build_crossed_codes(target=12, course=2, term=3, sheet=6)
SURVEY = {"target": CELLS["target"], "course": 2 * CELLS["target"] + CELLS["course"], "term": CELLS["term"]}
STUDENTS = np.random.default_rng(1).permutation(len(CELLS["sheet"])) // 3


@pytest.mark.parametrize("raters", [{}, {"rater": np.arange(len(STUDENTS))}])
def test_anonymous_survey_gets_gt_irt_without_a_rater_effect(raters):
    model, design = choose_model(build_ratings(**SURVEY, **raters), "gpcm")
    assert (model, set(design.effects)) == ("gt-gpcm", set(EFFECTS))


def test_linked_survey_gets_a_mixture_with_one_class():
    model, design = choose_model(build_ratings(**SURVEY, rater=STUDENTS), "gpcm")
    assert (model, set(design.mixture_effects)) == ("mix-gpcm-1", {*EFFECTS, "rater"})


@pytest.mark.parametrize("raters", [{}, {"rater": STUDENTS}])
def test_sources_get_gt_irt_with_a_source_effect(raters):
    model, design = choose_model(build_ratings(**SURVEY, **raters, source=CELLS["sheet"] % 2), "grm")
    assert model == "gt-grm"
    assert {*EFFECTS, "source", "target:source"} <= set(design.effects)


def test_observed_lessons_with_the_same_label_in_two_terms_have_separate_effects():
    model, design = choose_model(build_ratings(**build_crossed_codes(target=9, rater=3, occasion=2, term=2)), "grm")
    assert model == "gt-grm"
    assert {"rater", "target:rater", "term", "target:term", "target:occasion:term"} <= set(design.effects)


def test_one_lesson_per_term_keeps_the_term_effect_and_counts_as_error():
    cells = build_crossed_codes(target=9, rater=3, term=3)
    effects = choose_model(build_ratings(**cells, occasion=cells["term"]), "grm")[1].effects
    assert set(effects) == {"target", "rater", "term", "target:rater", "target:occasion", "rater:occasion"}
