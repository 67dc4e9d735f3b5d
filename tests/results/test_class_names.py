"""Names of response classes, from constructed draws whose styles are known."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest
from scipy.optimize import brentq

from raterlens.models.parameters import Parameters
from raterlens.models.simulation import draw_answers
from raterlens.results.class_names import compute_class_traits, name_classes

FAMILIES = ("grm", "gpcm")


class Style(NamedTuple):
    share: float
    stretch: float = 1.0
    shift: float = 0.0  # positive is lenient
    middle: float = 0.0  # moves the two thresholds of the middle category apart, as a fraction of their distance


def build_draws(family, styles, category_counts=(5, 5, 5), easiness=0.0, noise=0.02, draw_count=40, seed=1):
    """Return draws of thresholds that are symmetric about -`easiness`. `noise` is the sd of shifts and stretches."""
    rng, shape = np.random.default_rng(seed), (draw_count, len(styles))
    thresholds = np.full((*shape, len(category_counts), max(category_counts) - 1), np.inf)
    for item, count in enumerate(category_counts):
        steps = (np.arange(count - 1) - (count - 2) / 2) * (8 if family == "grm" else 5) / count
        is_central = np.abs(steps) == np.abs(steps).min()
        for index, style in enumerate(styles):
            stretch = style.stretch * np.exp(rng.normal(0, noise, (draw_count, 1)))
            shift = style.shift + easiness + rng.normal(0, noise, (draw_count, 1))
            thresholds[:, index, item, : count - 1] = stretch * steps * (1 + style.middle * is_central) - shift
    return Parameters(
        shares=np.broadcast_to([style.share for style in styles], shape),
        thresholds=thresholds,
        loadings=np.ones((draw_count, 3, len(category_counts))),
        sd_effects=np.full((draw_count, 1), 0.7),
        sd_rater=np.full(shape, 0.7),
        sd_residual=np.full(draw_count, 0.8),
        effects=np.zeros((draw_count, 1)),
        population_mean=np.zeros(draw_count),
    )


def list_names(family, styles, **options):
    return [label.en for label in name_classes(family, build_draws(family, styles, **options))]


@pytest.mark.parametrize("easiness", [0, 2.5, -2.5])
@pytest.mark.parametrize("category_count", [4, 5, 7, 11])
@pytest.mark.parametrize("family", FAMILIES)
def test_stretch_is_named_extreme_and_shift_lenient_on_any_scale(family, category_count, easiness):
    options = {"category_counts": (category_count,) * 2, "easiness": easiness}
    stretched, shifted = [Style(0.4, stretch=0.5), Style(0.6)], [Style(0.5, shift=0.7), Style(0.5, shift=-0.7)]
    assert list_names(family, stretched, **options) == ["Extreme responders", "Moderate responders"]
    assert list_names(family, shifted, **options) == ["Lenient raters", "Harsh raters"]


@pytest.mark.parametrize("easiness", [0, 2.5])
@pytest.mark.parametrize("category_count", [5, 7, 11])
@pytest.mark.parametrize("family", FAMILIES)
def test_wide_middle_category_is_named_midpoint(family, category_count, easiness):
    styles = [Style(0.3, stretch=0.5), Style(0.4), Style(0.3, middle=1.6)]
    extreme, _, midpoint = list_names(family, styles, category_counts=(category_count,) * 2, easiness=easiness)
    assert (extreme, midpoint) == ("Extreme responders", "Midpoint responders")


@pytest.mark.parametrize(
    ("styles", "category_counts", "expected"),
    [
        ([Style(0.5, shift=1), Style(0.5, shift=-1)], (2, 2), ["Lenient raters", "Harsh raters"]),
        ([Style(0.5, stretch=0.2), Style(0.5)], (3, 3), ["Extreme responders", "Midpoint responders"]),
        ([Style(0.4, stretch=0.5), Style(0.6)], (2, 4, 5), ["Extreme responders", "Moderate responders"]),
        ([Style(0.92), Style(0.08, stretch=0.5)], (5,), ["Typical raters", "Extreme responders"]),
        ([Style(0.92), Style(0.08, shift=-1.5)], (5,), ["Typical raters", "Harsh raters"]),
        ([Style(0.5), Style(0.5, stretch=1.6, middle=1)], (5,), ["Full-range responders", "Midpoint responders"]),
        ([Style(0.5, middle=-0.8), Style(0.5, middle=0.5)], (5,), ["Decided responders", "Midpoint responders"]),
        (
            [Style(0.25, stretch=0.4, shift=1), Style(0.25, stretch=0.4, shift=-1), Style(0.5)],
            (5,),
            ["Lenient extreme responders", "Harsh extreme responders", "Moderate responders"],
        ),
        (
            [Style(0.2, stretch=0.2), Style(0.2, stretch=0.5), Style(0.6, stretch=1.2)],
            (5,),
            ["Extreme responders (more at the ends)", "Extreme responders (less at the ends)", "Moderate responders"],
        ),
    ],
)
def test_names_of_special_cases(styles, category_counts, expected):
    assert list_names("grm", styles, category_counts=category_counts) == expected


def test_reversed_partial_credit_thresholds_are_extreme_despite_their_variance():
    assert list_names("gpcm", [Style(0.3, stretch=-1.5), Style(0.7)])[0] == "Extreme responders"


def test_uncertain_difference_is_not_named():
    assert list_names("grm", [Style(0.4, stretch=0.7), Style(0.6)], noise=0.4, draw_count=200) == [
        "Raters without a clear style (smaller estimated share)",
        "Raters without a clear style (larger estimated share)",
    ]


def test_classes_that_differ_only_in_the_spread_of_leniency_are_qualified_by_it():
    draws = build_draws("grm", [Style(0.5), Style(0.5)])
    labels = name_classes("grm", replace(draws, sd_rater=draws.sd_rater * [0.5, 2]))
    assert [label.qualifier for label in labels] == ["uniform_leniency", "varied_leniency"]


@pytest.mark.parametrize("family", FAMILIES)
def test_traits_match_simulated_answers_at_the_neutral_level(family):
    draws = build_draws(family, [Style(0.4, 0.6, 0.5), Style(0.6, middle=0.5)], (5, 5), easiness=2, draw_count=1)
    spread = np.random.default_rng(2).normal(0, np.sqrt(0.7**2 + 0.7**2 + 0.8**2), (20_000, 1)) * np.ones(2)

    def simulate_answers(level, index):
        return draw_answers(np.random.default_rng(3), family, draws.thresholds[0, index], level + spread)

    traits = compute_class_traits(family, draws).values
    for index in range(2):
        neutral = brentq(lambda level, index=index: simulate_answers(level, index).mean() - 2, -6, 2, xtol=0.01)
        answers = simulate_answers(neutral, index)
        assert traits["ends"][0, index] == pytest.approx(np.isin(answers, [0, 4]).mean(), abs=0.01)
        assert traits["middle"][0, index] == pytest.approx(np.mean(answers == 2), abs=0.01)
        assert traits["mean_answer"][0, index] == pytest.approx(simulate_answers(0, index).mean() / 4, abs=0.01)


@pytest.mark.parametrize("seed", range(30))
def test_names_are_distinct_true_and_independent_of_class_order(seed):
    rng = np.random.default_rng(seed)
    family, class_count = FAMILIES[seed % 2], rng.integers(2, 4)
    styles = [
        Style(share, rng.choice([0.4, 1, 1.5]), rng.choice([-1, 0, 0, 1]), rng.choice([0, 0, 1.5]))
        for share in rng.dirichlet(np.full(class_count, 4))
    ]
    counts = tuple(rng.choice([2, 3, 4, 5, 7, 11], 2))
    draws = build_draws(family, styles, counts, rng.uniform(-3, 3), rng.choice([0.02, 0.3]), seed=seed)
    labels = name_classes(family, draws)
    assert len({label.en for label in labels}) == len({label.de for label in labels}) == class_count
    reordered = draws.permute_classes(np.broadcast_to(np.arange(class_count)[::-1], draws.shares.shape))
    assert [label.en for label in name_classes(family, reordered)] == [label.en for label in labels[::-1]]
    for label, style in zip(labels, styles, strict=True):
        assert label.code != "numbered_class"
        assert not label.code.startswith("lenient") or style.shift > min(each.shift for each in styles)
        assert not label.code.startswith("harsh") or style.shift < max(each.shift for each in styles)
        assert "midpoint" not in label.code or any(count % 2 for count in counts)
