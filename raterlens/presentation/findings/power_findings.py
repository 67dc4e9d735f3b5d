"""Findings on the sample size that a study needs, from simulated studies."""

from collections.abc import Iterator
from dataclasses import dataclass

from raterlens.language import _
from raterlens.number_formats import format_number, format_percent
from raterlens.presentation.findings.score_findings import Finding
from raterlens.presentation.wording.effect_phrases import format_effect_name
from raterlens.presentation.wording.words import Words, format_span
from raterlens.research.answers import Answers, EffectEstimate, EffectPower, Power, PowerScenario, get_interval_sign

REQUIRED_POWER = 0.8  # the customary power
RELIABILITY_TOLERANCE = 0.01  # between the requested and the attained reliability


@dataclass(frozen=True)
class PowerCurve:
    """One effect's power in every scenario that has a usable study."""

    effect: EffectEstimate
    points: list[tuple[PowerScenario, EffectPower]]

    @property
    def name(self) -> str:
        return format_effect_name(self.effect) if self.effect.quantity.covariate else _("Slope of the latent score")


def build_power_curves(power: Power, answers: Answers) -> list[PowerCurve]:
    """Return a curve per simulated covariate effect and score slope, but none for pupil covariates' main effects."""
    slopes = [each for each in answers.pupils.effects if each.quantity.times_score] if answers.pupils else []
    points = [(scenario, each) for scenario in power.scenarios for each in scenario.effects]
    curves = [
        PowerCurve(effect, [point for point in points if point[1].quantity == effect.quantity])
        for effect in (*answers.covariates, *slopes)
    ]
    return [curve for curve in curves if curve.points]


def build_power_finding(curve: PowerCurve, words: Words, interval: float) -> Finding:
    """Describe the smallest scenario that reaches `REQUIRED_POWER`, or else the one with the highest power.

    Scenarios are selected by `_compute_conservative_power`.
    """
    if sufficient := [point for point in curve.points if _compute_conservative_power(*point) >= REQUIRED_POWER]:
        scenario, estimate = min(sufficient, key=lambda point: (point[0].targets, point[0].reliability))
        headline = _("{effect}: a power of {enough} is first reached with {counted}.")
    else:
        scenario, estimate = max(
            curve.points, key=lambda point: (_compute_conservative_power(*point), point[0].targets)
        )
        headline = _("{effect}: no simulated design reaches a power of {enough}.")
    detail = _(
        "With {counted} and a reliability of {reliability}, {power} of {studies} simulated studies "
        "found this effect ({level} Monte Carlo interval {span})."
    )
    caveats = [_("This assumes that the fitted effect is the true one.")]
    if not get_interval_sign(curve.effect.estimate):
        caveats.append(_("Here even its direction is uncertain."))
    if estimate.lower < REQUIRED_POWER <= estimate.power:
        caveats.append(_("The true power may be lower. Simulate more studies before you settle on this size."))
    values = {
        "effect": curve.name,
        "enough": format_percent(REQUIRED_POWER),
        "counted": words.format_count(scenario.targets, "target"),
        "reliability": format_number(scenario.reliability, 2),
        "power": format_percent(estimate.power),
        "studies": format_number(scenario.replications),
        "level": format_percent(interval),
        "span": format_span(format_percent(estimate.lower), format_percent(estimate.upper)),
    }
    return Finding(headline.format(**values), detail.format(**values), " ".join(caveats))


def _compute_conservative_power(scenario: PowerScenario, estimate: EffectPower) -> float:
    """Return the power with excluded studies as non-detections, since uninformative studies fail most often."""
    return round(estimate.power * scenario.replications) / (scenario.replications + scenario.unsettled)


def list_power_notes(power: Power) -> Iterator[str]:
    attained = {scenario.wanted_reliability: scenario.reliability for scenario in power.scenarios}
    for requested, reliability in attained.items():
        if requested is not None and abs(requested - reliability) > RELIABILITY_TOLERANCE:
            yield _(
                "A reliability of {requested} is out of reach with these items. The studies were simulated at "
                "{reached} instead."
            ).format(requested=format_number(requested, 2), reached=format_number(reliability, 2))
    if excluded_count := sum(scenario.unsettled for scenario in power.scenarios):
        study_count = excluded_count + sum(scenario.replications for scenario in power.scenarios)
        yield _(
            "Simulated studies left out because their fit did not settle: {count} of {total}. That can "
            "flatter the power, so they count as misses when a size is named."
        ).format(count=format_number(excluded_count), total=format_number(study_count))
