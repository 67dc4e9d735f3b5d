"""The derivation of effects, the design check and its notes."""

from dataclasses import replace

import numpy as np
import pytest

from raterlens.analysis import Options
from raterlens.analysis.model_inputs import ModelInput
from raterlens.data import append_ratings, select_items
from raterlens.data.design import RatingDesign, check_design, derive_design, has_common_items
from raterlens.data.effects import derive_effects
from raterlens.errors import InputError
from raterlens.models.specification import MODELS
from tests.reference_model import build_facet, draw_random_ratings


def build_ratings(categories=(4, 4), **codes):
    size = len(codes["target"])
    ratings = draw_random_ratings(np.random.default_rng(0), list(categories), size=size, raters=0)
    return replace(ratings, **{name: build_facet(values) for name, values in codes.items()})


def build_crossed_codes(**sizes):
    return dict(zip(sizes, (axis.ravel() for axis in np.indices(tuple(sizes.values()))), strict=True))


def get_effect_names(ratings, requested=None):
    return {effect.name for effect in derive_effects(ratings, requested).included}


def get_design_notes(ratings, requested=None):
    return " ".join(check_design(ratings, requested).notes)


def test_crossed_design_has_all_effects_except_the_residual_interaction():
    ratings = build_ratings(**build_crossed_codes(target=9, rater=4, occasion=5))
    expected = {"target", "rater", "occasion", "target:rater", "target:occasion", "rater:occasion"}
    assert get_effect_names(ratings) == expected
    design = check_design(ratings)
    assert (design.kind, design.recommended_models) == ("observation", ("gt-gpcm", "gt-grm", "gt-pcm"))


def test_nested_facet_has_no_interaction_with_its_parent():
    cells = build_crossed_codes(target=9, course=2, sheet=6)
    ratings = build_ratings(target=cells["target"], course=2 * cells["target"] + cells["course"])
    assert {effect.name: effect.facets for effect in derive_effects(ratings).included} == {
        "target": {"target"},
        "course": {"target", "course"},
    }
    assert check_design(ratings).kind == "anonymous"
    assert "leniency cannot be corrected" in get_design_notes(ratings)


def test_linked_design_recommends_the_mixture_models():
    design = check_design(draw_random_ratings(np.random.default_rng(1), [5, 5], size=300, raters=100, target=40))
    assert design.kind == "linked"
    assert len(design.recommended_models) == 6
    assert all(MODELS[name].kind == "mix" for name in design.recommended_models)


@pytest.mark.parametrize(
    ("term_count", "course_count", "expected"),
    [
        (3, 2, {"target", "course", "term", "target:term", "course:term"}),
        (3, 1, {"target", "term", "target:term"}),
        (1, 2, {"target", "course"}),
    ],
)
def test_mixture_has_the_term_interactions_that_the_data_identify(term_count, course_count, expected):
    cells = build_crossed_codes(target=9, course=course_count, term=term_count, sheet=4)
    course = course_count * cells["target"] + cells["course"]
    design = derive_design(build_ratings(target=cells["target"], course=course, term=cells["term"]))
    assert set(design.mixture_effects) == expected
    assert design.mixture_omission is None


def test_design_with_many_targets_per_rater_is_an_observation_design():
    ratings = draw_random_ratings(np.random.default_rng(1), [5, 5], size=3000, raters=52, target=560)
    assert check_design(ratings).kind == "observation"


def test_rater_effect_is_excluded_with_one_rating_per_rater():
    ratings = build_ratings(target=np.arange(60) % 6, rater=np.arange(60))
    assert get_effect_names(ratings) == {"target"}
    assert check_design(ratings).kind == "anonymous"


def test_effects_with_the_same_grouping_are_merged_with_a_note():
    ratings = build_ratings(target=np.arange(60) % 6, course=np.arange(60) % 6)
    assert get_effect_names(ratings) == {"target"}
    assert "no effect for course: it groups the ratings just as target does" in get_design_notes(ratings)


def test_unidentified_requested_effect_is_excluded_with_a_note():
    ratings, requested = (
        build_ratings(**build_crossed_codes(target=9, rater=4)),
        ["rater", "rater:target", "residual"],
    )
    assert get_effect_names(ratings, requested) == {"target", "rater"}
    assert "no effect for target:rater: each of its levels has a single rating" in get_design_notes(ratings, requested)
    with pytest.raises(InputError, match="needs a column for 'occasion'"):
        derive_effects(ratings, ["target:occasion"])


def test_notes_count_repeated_ratings_and_connected_components():
    notes = get_design_notes(build_ratings(target=[0, 0, 0, 1, 1, 2, 2, 3, 3], rater=[0, 0, 1, 0, 1, 2, 3, 2, 3]))
    assert "by the same rater: 1." in notes
    assert "form 2 groups" in notes


def test_notes_report_irregular_items_and_straightlining():
    ratings = build_ratings([5] * 6, target=np.arange(200) % 10)
    level = np.arange(200) % 4
    answers = np.column_stack([level, level, level, level, 3 - level, 0 * level])
    answers[:60, 4], answers[:60, 5] = level[:60], -1
    notes = get_design_notes(replace(ratings, answers=answers))
    assert "Item q0: nobody chose 1 of its 5" in notes
    assert "Item q4 runs against" in notes
    assert "Item q3 runs against" not in notes
    assert "Item q5 has the same answer" in notes
    assert "30% of the ratings give the same answer to every item" in notes


@pytest.mark.parametrize(
    ("ratings", "options", "message"),
    [
        (build_ratings(target=np.zeros(30, int)), {}, "only one target"),
        (build_ratings(target=np.arange(30)), {}, "every target has a single rating"),
        (build_ratings([4], target=np.arange(30) % 5), {"models": ["mix-grm-2"]}, "Use mix-grm-1"),
        (build_ratings(target=np.arange(30) % 5), {"fixed_facets": ["rater"]}, "cannot be a fixed facet"),
    ],
)
def test_unidentified_model_raises_input_error(ratings, options, message):
    with pytest.raises(InputError, match=message):
        ModelInput.from_options(ratings, Options(**options))


def test_single_deviating_row_adds_no_effect():
    target = np.arange(900) % 30
    ratings = build_ratings(target=target, course=np.append(target[:-1], 99), rater=np.append(np.arange(899), 0))
    assert get_effect_names(ratings) == {"target"}
    assert check_design(ratings).kind == "anonymous"
    assert "almost as target does" in get_design_notes(ratings)


def test_design_with_sources_recommends_a_model_with_a_source_effect():
    ratings = draw_random_ratings(np.random.default_rng(1), [5, 5], size=300, raters=100, target=40)
    design = check_design(replace(ratings, source=build_facet(ratings.rater.codes < 10)))
    assert "source" in design.terms
    assert design.recommended_models[0] == "gt-gpcm"


def test_notes_report_an_omitted_rater_effect():
    assert "does not correct leniency" in get_design_notes(
        build_ratings(**build_crossed_codes(target=9, rater=4, occasion=3)), ["occasion"]
    )


def split_items(ratings, facet_codes, overlap_count=0):
    """Keep the answers to the last two items for odd `facet_codes`, and to the first two for even ones.

    The first `overlap_count` ratings with code 0 also get an answer to the third item.
    """
    answers = np.where((facet_codes % 2 == 1)[:, None] == [False, False, True, True], ratings.answers % 4, -1)
    answers[np.flatnonzero(facet_codes == 0)[:overlap_count], 2] = 0
    return replace(ratings, answers=answers)


@pytest.mark.parametrize("overlap_count", [0, 1])
def test_groups_of_targets_without_a_common_item_are_not_compared(overlap_count):
    target = np.arange(60) % 3
    ratings = split_items(build_ratings([4] * 4, target=target), target, overlap_count)
    with pytest.raises(InputError, match="2 groups without an item in common"):
        ModelInput.from_options(ratings, Options())
    assert "still hold" not in get_design_notes(ratings)
    assert has_common_items(select_items(ratings, ["q0", "q1"]))


def test_target_rated_on_both_item_sets_connects_the_sets():
    target = np.arange(60) % 3
    assert has_common_items(split_items(build_ratings([4] * 4, target=target), target, overlap_count=10))


def test_scale_of_appended_files_needs_a_common_item():
    ratings = build_ratings([4] * 3, target=np.arange(60) % 6)
    first = select_items(ratings.subset(ratings.target.codes < 3), ["q0", "q1"])
    both = append_ratings(first, select_items(ratings.subset(ratings.target.codes >= 3), ["q1", "q2"])).ratings
    assert has_common_items(both)
    assert not has_common_items(select_items(both, ["q0", "q2"]))


def test_notes_report_terms_without_a_common_item():
    cells = build_crossed_codes(target=5, term=2, sheet=6)
    ratings = split_items(build_ratings([4] * 4, target=cells["target"], term=cells["term"]), cells["term"])
    assert "Some terms have no item in common" in get_design_notes(ratings)


def test_stored_design_rebuilds_the_derived_effects_and_notes():
    ratings = build_ratings(**build_crossed_codes(target=9, rater=4, occasion=3))
    requested = ["occasion", "target:rater", "target:rater:occasion"]
    design = derive_design(ratings, requested)
    stored = RatingDesign.model_validate_json(design.model_dump_json())
    assert stored == design
    assert {"effect_excluded", "rater_effect_omitted"} < {note.code for note in stored.notes}
    assert "target:occasion" in stored.mixture_omission.effects
    for names, facets in ((requested, stored.effects), (None, stored.supported_effects)):
        expected = derive_effects(ratings, names).included
        for effect, reference in zip(stored.build_effects(ratings, facets), expected, strict=True):
            assert (effect.name, effect.facets) == (reference.name, reference.facets)
            np.testing.assert_array_equal(effect.codes, reference.codes)
