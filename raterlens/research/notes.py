"""The typed messages about the data of a research question."""

from typing import Literal

from raterlens.messages import Message


class MissingCovariateValues(Message):
    code: Literal["missing_covariate_values"] = "missing_covariate_values"
    covariate: str
    missing_count: int
    rating_count: int


class CoarseCovariate(Message):
    """The covariate varies only between the few levels of a random effect."""

    code: Literal["coarse_covariate"] = "coarse_covariate"
    covariate: str
    effect: str
    level_count: int


class AbsorbedEffect(Message):
    """The covariates span all levels of a random effect, so the model omits it."""

    code: Literal["absorbed_effect"] = "absorbed_effect"
    effect: str


class CovariateAdjustment(Message):
    """The covariates whose effects the adjusted scores remove, or retain."""

    code: Literal["covariates_removed", "covariates_retained"]
    covariates: list[str]


class CollinearCovariate(Message):
    code: Literal["collinear_covariate"] = "collinear_covariate"
    covariate: str
    r_squared: float  # of its regression on the other covariates


class RegressionSample(Message):
    code: Literal["regression_sample"] = "regression_sample"
    used_pupil_count: int
    pupil_count: int
    target_count: int


class UnmatchedPupils(Message):
    """Pupils who are excluded because their target has no ratings."""

    code: Literal["unmatched_pupils"] = "unmatched_pupils"
    pupil_count: int
    id_count: int
    sample_ids: list[str]


class PupilsWithoutOutcome(Message):
    code: Literal["pupils_without_outcome"] = "pupils_without_outcome"
    outcome: str
    pupil_count: int


class PupilsWithoutCovariate(Message):
    code: Literal["pupils_without_covariate"] = "pupils_without_covariate"
    pupil_count: int
    missing_counts: dict[str, int]  # by covariate


class TargetsWithoutPupils(Message):
    code: Literal["targets_without_pupils"] = "targets_without_pupils"
    target_count: int
    sample_names: list[str]


class SourceOverlap(Message):
    """The number of targets that both sources rated."""

    code: Literal["source_overlap", "small_source_overlap"]
    first: str
    second: str
    target_count: int


class SingleRatingSource(Message):
    """The source has one rating per target, which confounds its error with the target effect."""

    code: Literal["single_rating_source"] = "single_rating_source"
    source: str


QuestionNote = (
    MissingCovariateValues
    | CoarseCovariate
    | AbsorbedEffect
    | CovariateAdjustment
    | CollinearCovariate
    | RegressionSample
    | UnmatchedPupils
    | PupilsWithoutOutcome
    | PupilsWithoutCovariate
    | TargetsWithoutPupils
    | SourceOverlap
    | SingleRatingSource
)
