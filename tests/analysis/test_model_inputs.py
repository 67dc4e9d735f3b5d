"""Errors and notes that a research question's data cause before the fit."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from raterlens.analysis import ModelInput, Options
from raterlens.data.ratings import Covariate, Facet
from raterlens.errors import InputError
from raterlens.models.predictors import Predictors
from raterlens.presentation.messages.questions import describe_question_note
from raterlens.presentation.wording.words import Words
from raterlens.research.effects import list_contrast_weights
from raterlens.research.examples import simulate_pupil_study, simulate_source_study, simulate_training_study
from raterlens.research.questions import Contrast

TRAINING = simulate_training_study(np.random.default_rng(1)).ratings
PUPILS = simulate_pupil_study(np.random.default_rng(1))
SOURCES = simulate_source_study(np.random.default_rng(1)).ratings
BY_TEACHER = np.random.default_rng(2).normal(30, 8, 20)[TRAINING.target.codes]


def build_model_input(*covariates, **options):
    ratings = replace(TRAINING, covariates=(*TRAINING.covariates, *covariates))
    return ModelInput.from_options(ratings, Options(covariates=[each.name for each in ratings.covariates], **options))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.floats(0.01, 1000), st.floats(0, 0.3))
def test_contrast_weights_give_effects_in_covariate_units(seed, unit, missing_share):
    rng = np.random.default_rng(seed)
    size, room = unit * rng.normal(5, 1, 200), rng.integers(4, size=200)
    outcome = 3 / unit * size + np.array([1.0, 2.0, 4.0, 8.0])[room]
    missing = rng.random(200) < missing_share
    outcome[missing] += 3 / unit * (size[~missing].mean() - size[missing])
    covariates = [Covariate("size", np.where(missing, np.nan, size)), Covariate("room", 1.0 * room, tuple("abcd"))]
    predictors = Predictors.from_covariates(covariates, 200)
    coefficients = np.linalg.lstsq(predictors.matrix, outcome - outcome.mean())[0]

    def compute_effects(*contrasts):
        return [weights @ coefficients for _, weights in list_contrast_weights(predictors, contrasts)]

    assert compute_effects() == pytest.approx([3 / unit, 1, 3, 7])
    assert compute_effects(Contrast(covariate="room", plus=("c", "d"), minus=("a", "b")))[1:] == pytest.approx([4.5])


def test_collinearity_error_names_only_the_collinear_covariates():
    with pytest.raises(InputError, match="covariates size, seats say the same in all 360 rows"):
        build_model_input(Covariate("size", BY_TEACHER), Covariate("seats", 2 * BY_TEACHER + 1))


def test_nearly_collinear_and_missing_covariates_are_reported_with_counts():
    seats = BY_TEACHER + np.random.default_rng(3).normal(0, 1.5, 20)[TRAINING.target.codes]
    age = np.where(np.arange(360) < 17, np.nan, np.arange(360) % 7)
    model_input = build_model_input(Covariate("size", BY_TEACHER), Covariate("seats", seats), Covariate("age", age))
    notes = " ".join(map(str, model_input.list_question_notes()))
    assert "age is missing in 17 of 360 ratings" in notes
    assert "of size, so its own effect will be uncertain" in notes
    assert "of age, so" not in notes
    assert model_input.build_posterior("gt-gpcm").layout.size == 360


def test_target_with_missing_covariates_gets_zero_rows_and_no_extra_column():
    gap = np.where(TRAINING.target.codes == 3, np.nan, 0)
    kind = Covariate("kind", TRAINING.target.codes % 3 + gap, ("a", "b", "c"))
    predictors = build_model_input(Covariate("size", BY_TEACHER + gap), kind).build_posterior("gt-gpcm").predictors
    assert predictors.names == ["Phase: after", "size", "kind: b", "kind: c"]
    assert not predictors.matrix[np.isnan(gap), 1:].any()


def test_rater_level_covariate_is_always_removed_from_scores():
    experience = Covariate("experience", 1.0 * TRAINING.rater.codes, ("little", "some", "much"))
    model_input = build_model_input(experience, Covariate("size", BY_TEACHER))
    assert model_input.options.removed_covariates == ("experience",)
    assert "rater" in model_input.build_posterior("gt-gpcm").layout.effect_names
    # Each of these raters rates one teacher, so class size is also constant within each rater.
    nested_raters = Facet(TRAINING.target.codes * 3 + TRAINING.rater.codes, tuple(map(str, range(60))))
    ratings = replace(TRAINING, rater=nested_raters, covariates=(Covariate("size", BY_TEACHER),))
    assert ModelInput.from_options(ratings, Options(covariates=["size"])).options.removed_covariates == ()


def test_a_covariate_with_a_level_for_each_occasion_replaces_that_effect():
    lesson = Covariate("lesson", 1.0 * TRAINING.occasion.codes, TRAINING.occasion.labels)
    model_input = ModelInput.from_options(replace(TRAINING, covariates=(lesson,)), Options(covariates=["lesson"]))
    assert "occasion" not in model_input.build_posterior("gt-gpcm").layout.effect_names
    assert "target:occasion" in model_input.build_posterior("gt-gpcm").layout.effect_names
    assert "occasion" in build_model_input().build_posterior("gt-gpcm").layout.effect_names
    assert any("each level of occasion its own mean" in str(note) for note in model_input.list_question_notes())


@pytest.mark.parametrize(
    ("covariate", "options", "message"),
    [
        (Covariate("who", 1.0 * TRAINING.target.codes, TRAINING.target.labels), {}, "every target"),
        (Covariate("same", np.ones(360)), {}, "'same' does not vary: 360 rows"),
        (None, {"removed_covariates": ["size"]}, "only if it is a covariate"),
        (None, {"contrasts": [{"covariate": "Phase", "plus": ["x"], "minus": ["before"]}]}, "no level 'x'"),
        (None, {"contrasts": [{"covariate": "size", "plus": ["a"], "minus": ["b"]}]}, "categorical"),
        (None, {"interactions": ["Phase"]}, "need a table of pupils"),
        (None, {"power": {}, "models": ["gt-grm", "gt-gpcm"]}, "single model"),
        (None, {"models": ["sources-common-shared"]}, "on their own"),
    ],
)
def test_invalid_question_raises_input_error(covariate, options, message):
    with pytest.raises(InputError, match=message):
        build_model_input(*[covariate] * bool(covariate), **options)


def test_pupil_notes_count_every_excluded_pupil():
    pupils = PUPILS.pupils
    outcome, pretest = pupils.outcome.values.copy(), pupils.covariates[0].values.copy()
    outcome[[0, 1, 2, 3]], pretest[[3, 4, 5]] = np.nan, np.nan  # pupils 0 and 1 are of the unknown teachers
    pupils = replace(
        pupils,
        target=Facet(pupils.target.codes, ("teacher 1", "Nobody", *pupils.target.labels[2:])),
        outcome=replace(pupils.outcome, values=outcome),
        covariates=(replace(pupils.covariates[0], values=pretest), pupils.covariates[1]),
    )
    notes = ModelInput.from_options(PUPILS.ratings, Options(), pupils).list_question_notes()
    assert list(map(str, notes)) == [
        "The regression uses 680 of 720 pupils, with 38 targets.",
        "Pupils left out because their target was not rated: 36. Such ids: 2 (teacher 1, Nobody).",
        "Pupils left out because Posttest is missing: 2.",
        "Pupils left out because a covariate is missing: 2 (Pretest: 2).",
        "Rated targets without pupils in the regression: 2 (Teacher 01, Teacher 02). Their ratings are kept.",
    ]


def test_notes_use_the_data_sets_target_noun():
    model_input = ModelInput.from_options(PUPILS.ratings, Options(), PUPILS.pupils)
    assert describe_question_note(model_input.list_question_notes()[0], Words("coach")).endswith("with 40 coaches.")


def test_pupils_of_unrated_targets_raise_with_counts():
    unknown_targets = Facet(PUPILS.pupils.target.codes, tuple(map(str, range(40))))
    with pytest.raises(InputError, match="Of 720 pupils, 720 name a target that was not rated"):
        ModelInput.from_options(PUPILS.ratings, Options(), replace(PUPILS.pupils, target=unknown_targets))


def test_small_source_overlap_gives_a_note_or_an_error():
    def build_input_with_overlap(teachers):
        ratings = SOURCES.subset((SOURCES.source.codes != 1) | (SOURCES.target.codes < teachers))
        return ModelInput.from_options(ratings, Options(models=["sources-correlated-shared"]))

    assert "Students and Observers share only 12 targets" in build_input_with_overlap(12).list_question_notes()[0].en
    with pytest.raises(InputError, match="'Students' and 'Observers' share only 5 targets"):
        build_input_with_overlap(5)
