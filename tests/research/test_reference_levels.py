"""The reference level is the earliest one, unless the options or a stored analysis specify another."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from raterlens.analysis import ModelInput, Options
from raterlens.data.ratings import Covariate, Facet
from raterlens.errors import InputError
from raterlens.presentation.wording.effect_phrases import format_level_comparison
from raterlens.research.effects import choose_compared_values, list_contrast_weights
from raterlens.research.examples import simulate_pupil_study, simulate_training_study
from raterlens.research.reference_levels import sort_levels

RATINGS = simulate_training_study(np.random.default_rng(1), lessons=12).ratings
IS_LATER = 1.0 * (RATINGS.occasion.codes >= 6)
ALPHABETICAL = replace(RATINGS, covariates=(Covariate("Phase", 1 - IS_LATER, ("after", "before")),))


@pytest.mark.parametrize(
    "levels",
    [
        "before|after",
        "pre|mid|post",
        "Pre-Test|Post-Test|Follow-up",
        "PreCoaching|PostCoaching",
        "vorher|nachher",
        "vor der Schulung|nach der Schulung",
        "Prätest|Posttest",
        "baseline|3 months|follow-up",
        "before treatment|after treatment",
        "no treatment|treatment",
        "control|coaching",
        "waitlist|treatment",
        "Kontrollgruppe|Experimentalgruppe",
        "no|yes",
        "nein|ja",
        "ohne Tutorium|mit Tutorium",
        "T1|T2|T10",
        "1|2|10",
        "20.03.2025|05.06.2025",
        "WS 24/25|SoSe 2025|WS 25/26",
    ],
)
def test_level_names_determine_the_order_for_every_stored_order(levels):
    expected = levels.split("|")
    for stored in permutations(expected):
        assert sort_levels(Covariate("x", np.arange(len(stored), dtype=float), stored)) == expected


@pytest.mark.parametrize("levels", [("Seminar", "Vorlesung"), ("Postdoc", "Professor"), ("b", "a")])
def test_level_names_without_implied_order_keep_the_stored_order(levels):
    by_target = Covariate("x", 1.0 * (RATINGS.target.codes % 2), levels)
    alternating = Covariate("x", 1.0 - RATINGS.occasion.codes % 2, levels)
    assert sort_levels(by_target, RATINGS) == sort_levels(alternating, RATINGS) == list(levels)


def test_occasions_determine_level_order_if_names_imply_none():
    method = Covariate("Method", 1 - IS_LATER, ("flipped", "lecture"))
    labels = [f"T{target}-L{lesson}" for target in range(20) for lesson in range(1, 13)]
    nested_lessons = Facet(12 * RATINGS.target.codes + RATINGS.occasion.codes, tuple(labels))
    dates = Facet(RATINGS.occasion.codes, tuple(f"{28 - month}.{month:02}.2025" for month in range(1, 13)))
    for ratings in (RATINGS, replace(RATINGS, occasion=nested_lessons), replace(RATINGS, occasion=dates)):
        assert sort_levels(method, ratings) == ["lecture", "flipped"]
    topics = Facet(RATINGS.occasion.codes, tuple("abcdefghijkl"))
    assert sort_levels(method, replace(RATINGS, occasion=topics)) == ["flipped", "lecture"]


@pytest.mark.parametrize("is_later", [IS_LATER, RATINGS.target.codes % 2], ids=["within", "between"])
def test_terms_determine_level_order_if_names_imply_none(is_later):
    ratings = replace(RATINGS, occasion=None, term=Facet(is_later.astype(int), ("WS 24/25", "SoSe 2025")))
    values = np.where(np.arange(ratings.size) % 7, 1.0 - is_later, np.nan)
    assert sort_levels(Covariate("Campus", values, ("east", "west")), ratings) == ["west", "east"]


def estimate_comparison(model_input):
    """Return both compared levels, and the effect on an outcome that is higher by 1 in later lessons."""
    predictors = model_input.build_posterior("gt-gpcm").predictors
    ((quantity, weights),) = list_contrast_weights(predictors)
    effect = weights @ np.linalg.lstsq(predictors.matrix, IS_LATER - IS_LATER.mean())[0]
    return *quantity.plus, *quantity.minus, round(effect, 6)


def test_the_default_and_a_chosen_reference_are_stored_in_the_options():
    model_input = ModelInput.from_options(ALPHABETICAL, Options(covariates=["Phase"]))
    assert model_input.options.reference_levels == {"Phase": "before"}
    assert estimate_comparison(model_input) == ("after", "before", 1)
    assert list(map(format_level_comparison, model_input.list_level_comparisons())) == [
        "Phase: “after” compared with “before”"
    ]
    chosen = ModelInput.from_options(ALPHABETICAL, Options(covariates=["Phase"], reference_levels={"Phase": "after"}))
    assert estimate_comparison(chosen) == ("before", "after", -1)


def test_stored_options_without_references_keep_the_first_level():
    stored = Options.model_validate_json('{"models": ["gt-gpcm"], "covariates": ["Phase"]}')
    assert estimate_comparison(ModelInput(ALPHABETICAL, stored)) == ("before", "after", -1)


@pytest.mark.parametrize(
    ("references", "message"), [({"Phase": "during"}, "no level 'during'"), ({"Room": "a"}, "'Room'")]
)
def test_unknown_reference_raises_input_error(references, message):
    with pytest.raises(InputError, match=message):
        ModelInput.from_options(ALPHABETICAL, Options(covariates=["Phase"], reference_levels=references))


def test_pupil_covariates_get_a_reference_level():
    study = simulate_pupil_study(np.random.default_rng(1))
    support = Covariate("Support", 1 - study.pupils.covariates[1].values, ("extra", "none"))
    pupils = replace(study.pupils, covariates=(support,))
    for references, expected in (({}, "extra"), ({"Support": "extra"}, "none")):
        model_input = ModelInput.from_options(study.ratings, Options(pupil_reference_levels=references), pupils)
        design = model_input.build_posterior("gt-gpcm").pupils
        assert design.predictors.names == [f"Support: {expected}"]
        has_level = support.values[np.argsort(pupils.target.codes, kind="stable")] == support.levels.index(expected)
        np.testing.assert_array_equal(design.predictors.matrix[:, 0] > 0, has_level)


@pytest.mark.parametrize(
    ("values", "expected"),
    [(IS_LATER, (0, 1)), (2023 + 3 * IS_LATER, (2023, 2026)), (10.0 + 3 * RATINGS.occasion.codes, (20, 30))],
)
def test_a_numeric_covariate_is_compared_at_two_values(values, expected):
    ratings = replace(RATINGS, covariates=(Covariate("x", values),))
    predictors = ModelInput.from_options(ratings, Options(covariates=["x"])).build_posterior("gt-gpcm").predictors
    ((quantity, _),) = list_contrast_weights(predictors)
    assert choose_compared_values(predictors, quantity) == expected


def test_notes_use_display_names_and_pupils_are_joined_by_id():
    study = simulate_pupil_study(np.random.default_rng(1))
    target = replace(study.ratings.target, names=tuple(f"Name {index}" for index in range(40)))
    outcome = np.where(study.pupils.target.codes == 3, np.nan, study.pupils.outcome.values)
    pupils = replace(study.pupils, outcome=Covariate("Posttest", outcome))
    model_input = ModelInput.from_options(replace(study.ratings, target=target), Options(), pupils)
    notes = " ".join(map(str, model_input.list_question_notes()))
    assert "702 of 720 pupils" in notes
    assert "1 (Name 3)" in notes
