"""Research findings for constructed estimates, including cases that a small fit does not produce."""

import numpy as np
import pytest

from raterlens.estimates import Estimate
from raterlens.presentation.figures.power_figures import plot_power_curve
from raterlens.presentation.findings.effect_findings import build_covariate_findings
from raterlens.presentation.findings.power_findings import PowerCurve, build_power_finding
from raterlens.presentation.wording.words import Words
from raterlens.research.answers import Answers, EffectEstimate, EffectPower, Estimand, PowerScenario
from raterlens.research.tables import build_research_tables


def make_estimate(centre, half_width):
    return Estimate(
        mean=centre, median=centre, lower=centre - half_width, upper=centre + half_width, sd=half_width / 1.6
    )


def make_covariate_effect(centre, half_width, step=1.0, scale=1, **quantity):
    estimate = make_estimate(centre, half_width)
    return EffectEstimate(
        quantity=Estimand(covariate="Size", **quantity),
        estimate=estimate,
        standardised=estimate,
        on_scale=make_estimate(scale * centre, half_width),
        p_positive=0.5,
        step=step,
    )


def list_findings(*effects):
    return list(build_covariate_findings(effects, Words(), 0.9))


def test_headline_has_direction_only_if_interval_excludes_zero():
    rng = np.random.default_rng(1)
    for centre, half_width in zip(rng.normal(size=100), rng.exponential(size=100), strict=True):
        (finding,) = list_findings(make_covariate_effect(centre, half_width))
        assert ("better" in finding.headline) == (centre > half_width)
        assert ("worse" in finding.headline) == (centre < -half_width)


def test_slope_finding_uses_rounded_increment_and_scale_direction():
    (finding,) = list_findings(make_covariate_effect(0.03, 0.01, step=9.7, scale=-1))
    assert finding.headline == "Ratings are better where Size is higher."
    assert "at x + 10 rather than at x, the mean answer is better by 0.30" in finding.detail
    assert "that is better by 0.30 (90% interval: better by 0.20 to 0.40)" in finding.detail


@pytest.mark.parametrize("scale", [1, -1], ids=["high_is_best", "low_is_best"])
@pytest.mark.parametrize(
    ("centre", "points", "chance"),
    [
        (0.3, "better by 0.30 (90% interval: better by 0.20 to 0.40)", "truly better"),
        (-0.3, "worse by 0.30 (90% interval: worse by 0.20 to 0.40)", "truly worse"),
        (-0.04, "worse by 0.04 (90% interval: worse by 0.14 to better by 0.06)", "truly worse"),
    ],
)
def test_contrast_finding_has_both_levels_and_direction(scale, centre, points, chance):
    effect = make_covariate_effect(centre, 0.1, scale=scale, plus=("after",), minus=("before",))
    effect.p_positive = 0.8 if centre > 0 else 0.2
    (finding,) = list_findings(effect)
    assert f"at “after” rather than at “before”, the mean answer is {points}" in finding.detail
    assert f"{chance} for “after” than for “before” is 80%" in finding.detail
    (row,) = build_research_tables(Answers(covariates=[effect]), None, True)["effects"].to_dict("records")
    assert (row["better_by"], row["on_scale"]) == (centre, scale * centre)
    assert row["finding"] == {0.3: "better", -0.3: "worse", -0.04: "unclear"}[centre]


def test_numeric_covariate_finding_has_compared_values():
    effect = make_covariate_effect(-0.2, 0.1, step=0.5, scale=-1).model_copy(update={"compared_values": (1.0, 2.0)})
    assert "With Size at 2 rather than at 1, the mean answer is worse by 0.20" in list_findings(effect)[0].detail


def test_many_level_contrasts_are_summarized_in_one_finding():
    (finding,) = list_findings(*(make_covariate_effect(n, 1.5, plus=(f"L{n}",), minus=("L",)) for n in range(5)))
    assert finding.headline == "Size: clear differences in 3 of 5 comparisons."
    assert finding.detail.startswith("With Size at “L4” rather than at “L”, the mean answer is better by 4.00")


@pytest.mark.parametrize(
    ("powers", "unsettled", "headline"),
    [
        ((0.3, 0.85, 1), 0, "with 40 teachers"),
        ((0.3, 0.85, 1), 5, "with 80 teachers"),
        ((0.1, 0.3, 0.7), 0, "no simulated design"),
    ],
)
def test_power_finding_reports_smallest_sufficient_size(powers, unsettled, headline):
    effect, points = make_covariate_effect(0.1, 0.2), []
    for size, power in zip((20, 40, 80), powers, strict=True):
        bounds = {"lower": power - 0.1, "upper": min(power + 0.1, 1)}
        effect_power = EffectPower(
            quantity=effect.quantity, assumed=0.1, power=power, mcse=0.05, mean_width=1, **bounds
        )
        counts = {"targets": size, "replications": 40, "unsettled": unsettled}
        points.append(
            (PowerScenario(wanted_reliability=None, reliability=0.7, effects=[effect_power], **counts), effect_power)
        )
    finding = build_power_finding(PowerCurve(effect, points), Words(), 0.9)
    assert headline in finding.headline
    assert "even its direction is uncertain" in finding.aside
    assert ("may be lower" in finding.aside) == ("40" in headline)
    (line,) = plot_power_curve(PowerCurve(effect, points), Words()).data
    assert (tuple(line.x), tuple(line.y)) == ((20, 40, 80), powers)
