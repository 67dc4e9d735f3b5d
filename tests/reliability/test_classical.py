"""Classical generalizability theory against published examples."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from raterlens.data.ratings import Item, Ratings
from raterlens.reliability.classical import classical_analysis
from raterlens.reliability.dstudy import Plan
from tests.reference_model import build_facet, draw_random_ratings

# Maps the reference's component names to those of classical_analysis.
NAMES = {
    "brennan_syn1_pxi": {"person": "target", "item": "item", "person x item": "residual"},
    "brennan_syn3_pxixo": {
        **{"person": "target", "i": "item", "o": "occasion", "person x i": "target:item"},
        **{"person x o": "rating", "i x o": "occasion:item", "person x i x o": "residual"},
    },
    "brennan_syn4_px_r_in_t": {
        **{"person": "target", "t": "occasion", "r:t": "rater"},
        **{"person x t": "target:occasion", "person x (r:t)": "residual"},
    },
}
ROLES = {"person": "target", "subject": "target", "o": "occasion", "t": "occasion", "r": "rater"}


def build_ratings(frame):
    """Return the ratings in the long table `frame`, which has a column Response and optionally one for the item."""
    ids = [column for column in frame if column in ROLES]
    item = [column for column in frame if column in ("item", "i")]
    wide = frame.pivot(index=ids, columns=item, values="Response") if item else frame.set_index(ids)
    items = tuple(Item(str(name), tuple(np.arange(11.0))) for name in wide)
    return Ratings(
        wide.to_numpy(), items, **{ROLES[name]: build_facet(wide.index.get_level_values(name)) for name in ids}
    )


@pytest.fixture
def gtheory_reference(shared):
    return json.loads((shared / "data/gtheory_reference.json").read_text())


def assert_matches_printed_value(actual, printed):
    digits = len(str(printed).split(".")[1])
    assert abs(actual - printed) <= 0.5001 * 10**-digits


@pytest.mark.parametrize(
    ("name", "suffix", "fixed"),
    [
        *((name, "", []) for name in NAMES),
        ("brennan_syn3_pxixo", "__i_fixed", ["item"]),
        ("brennan_syn4_px_r_in_t", "__t_fixed", ["occasion"]),
    ],
)
def test_variance_components_match_brennan(shared, gtheory_reference, name, suffix, fixed):
    actual = classical_analysis(build_ratings(pd.read_csv(shared / f"data/{name}.csv")), fixed)
    expected = gtheory_reference[name + suffix]
    assert set(actual.variance_components) == set(NAMES[name].values())
    for reference_name, component in NAMES[name].items():
        assert actual.variance_components[component] == pytest.approx(
            expected["variances"][reference_name], abs=0.00005001
        )
    assert_matches_printed_value(actual.reliability, expected["rho"]["person"])
    assert_matches_printed_value(actual.agreement, expected["phi"]["person"])


@pytest.mark.parametrize("items", [5, 10, 15, 20])
def test_d_study_matches_brennan(shared, gtheory_reference, items):
    study = classical_analysis(build_ratings(pd.read_csv(shared / "data/brennan_syn1_pxi.csv"))).dstudy
    actual = study.predict(Plan(counts={"item": items}))
    expected = gtheory_reference["brennan_syn1_pxi"]["d_study_by_n_items"][str(items)]
    # The printed coefficients follow from variances rounded to four decimals, which changes the third decimal
    # (0.6935 is printed as 0.693). So the same rounding is applied here.
    target = study.components[0].variance[0]
    errors = [round(target * (1 / estimate.mean - 1), 4) for estimate in (actual.reliability, actual.agreement)]
    assert [round(round(target, 4) / (round(target, 4) + error), 3) for error in errors] == expected


@pytest.mark.parametrize("judges_as", ["r", "item"])
def test_iccs_match_shrout_and_fleiss(shared, gtheory_reference, judges_as):
    frame = pd.read_csv(shared / "data/shrout_fleiss_1979.csv")
    actual = classical_analysis(build_ratings(frame.melt("subject", var_name=judges_as, value_name="Response")))
    assert actual.icc == pytest.approx(gtheory_reference["shrout_fleiss_1979"]["computed_here"], abs=5e-7)


def test_unbalanced_one_way_estimates_match_anova():
    ratings = draw_random_ratings(np.random.default_rng(0), [5], size=80, raters=0)
    ratings.answers[ratings.target.codes == 0] = 4
    y, n = ratings.compute_scores()[:, 0], ratings.target.counts
    means = np.bincount(ratings.target.codes, y) / n
    within = np.sum((y - means[ratings.target.codes]) ** 2) / (80 - len(n))
    between = n @ (means - y.mean()) ** 2 / (len(n) - 1)
    expected = {"target": (between - within) * (len(n) - 1) / (80 - n @ n / 80), "residual": within}
    actual = classical_analysis(ratings)
    assert actual.variance_components == pytest.approx(expected)
    assert set(actual.icc) == {"ICC1", "ICC1k"}


def test_classical_analysis_returns_none_for_one_answer_per_target():
    ratings = draw_random_ratings(np.random.default_rng(0), [5], size=40, raters=4)
    assert classical_analysis(replace(ratings, target=build_facet(np.arange(ratings.size)))) is None


def test_classical_analysis_returns_none_for_single_target():
    assert classical_analysis(draw_random_ratings(np.random.default_rng(0), [5, 5], target=1)) is None
