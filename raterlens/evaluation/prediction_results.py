"""The result of a prediction check: how well the earlier terms predict the evaluated term's raw course means.

Errors are root mean squares over offerings, in the questionnaire's points. No figure refers to a single teacher.
"""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from raterlens.formats import read_stored_json
from raterlens.messages import Message, StoredMessage

PREDICTION_FILE_NAME = "prediction.json"
# With fewer clusters, a cluster-robust standard error is unreliable.
MIN_TEACHER_COUNT = 10

# "raw_course": the teacher's earlier raw mean in the same course, or in all courses if the course is new.
# "raw_teacher": the teacher's earlier raw mean in all courses.
# "shrunken": the best linear prediction from the earlier raw means of the teacher's offerings.
Baseline = Literal["raw_course", "raw_teacher", "shrunken"]


class PredictionSkipped(Message):
    """The reason why a scale has no prediction check."""

    code: Literal["prediction_no_earlier_term", "prediction_few_teachers", "prediction_no_fit"]


class BaselineComparison(BaseModel):
    """A baseline's error, and the model's gain on it with a confidence interval that is clustered by teacher."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    error: float
    gain: float  # the baseline's error minus the model's; positive if the model predicts better
    gain_lower: float
    gain_upper: float

    @property
    def verdict(self) -> Literal["better", "worse", "unclear"]:
        """How the model compares with the baseline; "unclear" if the interval of `gain` includes 0."""
        return "better" if self.gain_lower > 0 else "worse" if self.gain_upper < 0 else "unclear"


class PredictionErrors(BaseModel):
    """The errors of the model and of each baseline, on the same offerings."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    offering_count: int  # a team's offering counts per teacher on a scale about the teacher
    teacher_count: int
    excluded_offering_count: int  # whose teacher or team has no earlier ratings on the scale
    error: float  # of the model
    sampling_error: float  # the part of every error that is due to the limited number of the term's answers
    baselines: dict[Baseline, BaselineComparison]


class ScalePrediction(BaseModel):
    """The prediction check of one scale. Exactly one of `errors` and `skip_reason` is None."""

    model_config = ConfigDict(frozen=True)

    scale: str
    errors: PredictionErrors | None = None
    skip_reason: StoredMessage | None = None


class PredictionCheck(BaseModel):
    """The prediction checks of all scales of an evaluation."""

    model_config = ConfigDict(frozen=True)

    format_version: Literal[1] = 1
    term: str | None  # the predicted term; None if the ratings have no terms
    earlier_terms: list[str]  # earliest first
    interval: float  # the confidence level of the gains' intervals
    scales: list[ScalePrediction]


def read_prediction_check(directory: Path) -> PredictionCheck:
    """Read the result in the output `directory` of a prediction step. Raise InputError if it is corrupt."""
    return read_stored_json(PredictionCheck, directory / PREDICTION_FILE_NAME)
