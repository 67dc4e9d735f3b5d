"""The contents of a model's research.json, and of power.json."""

import math
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from raterlens.estimates import Estimate


def scale_estimate(estimate: Estimate, factor: float) -> Estimate:
    """Return the summary of the draws times `factor`, which may be negative."""
    lower, upper = sorted([estimate.lower * factor, estimate.upper * factor])
    mean, median, sd = estimate.mean * factor, estimate.median * factor, estimate.sd * abs(factor)
    return Estimate(mean=mean, median=median, lower=lower, upper=upper, sd=sd)


def get_interval_sign(estimate: Estimate) -> int:
    """Return 1 if the interval of `estimate` lies above zero, -1 if it lies below zero, else 0."""
    return (estimate.lower > 0) - (estimate.upper < 0)


def round_to_preferred_number(step: float) -> float:
    """Round `step` to 1, 2 or 5 times a power of ten, whichever is nearest on a log scale: 9.7 gives 10."""
    power = 10.0 ** math.floor(math.log10(step))
    return min((power * factor for factor in (1, 2, 5, 10)), key=lambda rounded: abs(math.log(rounded / step)))


class Estimand(BaseModel):
    """The covariate, levels and outcome that define an effect."""

    model_config = ConfigDict(frozen=True)

    outcome: str | None = None  # the name of the pupils' outcome; None for the latent score
    covariate: str | None = None  # None for the latent score's own slope
    plus: tuple[str, ...] = ()  # levels; both are empty for one unit of a numeric covariate
    minus: tuple[str, ...] = ()
    times_score: bool = False  # a slope per standard deviation of the targets, or its interaction with a covariate


class EffectEstimate(BaseModel):
    quantity: Estimand
    estimate: Estimate  # on the latent scale, where higher is better, or in the outcome's units
    standardised: Estimate  # in standard deviations of the targets, or of the outcome
    p_positive: float
    step: float = 1.0  # a numeric covariate's standard deviation, as the size of a typical change
    on_scale: Estimate | None = None  # effect on the latent score, in the questionnaire's points and direction
    from_sum_scores: Estimate | None = None  # effect on the outcome, with each target's raw mean as the predictor
    compared_values: tuple[float, float] | None = None  # of a numeric covariate: reference first
    better_by: Estimate | None = None  # on_scale, but positive where `plus` or a higher value is rated better

    @model_validator(mode="after")
    def _fill_better_by(self) -> Self:
        """Derive `better_by` for format 1, whose `on_scale` has the opposite sign where the lowest answer is best."""
        if self.on_scale and not self.better_by:
            is_mirrored = self.on_scale.median * self.estimate.median < 0
            self.better_by = scale_estimate(self.on_scale, -1 if is_mirrored else 1)
        return self


class PupilRegression(BaseModel):
    outcome: str
    pupils: int
    targets: int
    effects: list[EffectEstimate]  # the latent score's slope first
    sd_between: Estimate  # of classes, given all predictors
    sd_within: Estimate
    icc: Estimate
    explained_between: Estimate  # the latent score's share of the between-class variance, given the covariates


class SourceSummary(BaseModel):
    name: str
    ratings: int
    targets: int
    raw_mean: float
    mean: Estimate | None  # on the latent scale, from the average source; only with shared items
    standard_deviations: dict[str, Estimate]
    reliability: Estimate  # of this source alone
    agreement: Estimate
    loadings: list[float]  # by item, posterior means
    locations: list[float]


class ItemAgreement(BaseModel):
    correlation: float | None  # of two sources' posterior means over the items; None with too few items
    if_identical: float | None  # a true correlation of 1, attenuated by estimation error


class SourcePair(BaseModel):
    first: str
    second: str
    shared_targets: int
    correlation: Estimate | None  # of the target effects; None unless the model estimates it
    of_sum_scores: Estimate | None  # of the targets' raw means
    of_sum_scores_corrected: float | None  # disattenuated by the raw means' classical G-theory reliability
    loadings: ItemAgreement | None  # None with shared items
    locations: ItemAgreement | None
    # The mean difference of the shared targets' raw means, positive where the second source rates better.
    second_better_by: Estimate | None = None


class Dic(BaseModel):
    """The deviance information criterion, marginal over the residuals. Lower is better."""

    dic: float
    effective_parameters: float


class SourceComparison(BaseModel):
    items: list[str]
    sources: list[SourceSummary]
    pairs: list[SourcePair]
    dic: Dic


class Answers(BaseModel):
    format_version: Literal[1, 2] = 2
    covariates: list[EffectEstimate] = []
    removed_covariates: list[str] = []  # from the adjusted scores
    pupils: PupilRegression | None = None
    sources: SourceComparison | None = None


class EffectPower(BaseModel):
    quantity: Estimand
    assumed: float  # the value in the simulated studies, in the units of EffectEstimate.estimate
    power: float  # the share of intervals that exclude zero on the side of the assumed value
    mcse: float
    lower: float  # Wilson's interval, which keeps its coverage at a power near 0 or 1
    upper: float
    mean_width: float  # of the intervals


class PowerScenario(BaseModel):
    targets: int
    wanted_reliability: float | None
    reliability: float  # below `wanted_reliability` where item error alone makes that unattainable
    replications: int
    unsettled: int  # replications that are excluded because their short refit failed or mixed too slowly
    effects: list[EffectPower]


class Power(BaseModel):
    format_version: Literal[1] = 1
    model: str
    interval: float
    scenarios: list[PowerScenario]
