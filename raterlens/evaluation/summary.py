"""The summary of an evaluation: everything in its stored results except the tables."""

from typing import Literal

from pydantic import BaseModel

from raterlens.estimates import Estimate
from raterlens.evaluation.options import EvaluationOptions
from raterlens.inference.accuracy import AccuracyResult
from raterlens.language import _
from raterlens.messages import StoredMessage
from raterlens.questionnaires import Question

CLASS_SIZE = "enrolment"  # the name of the circumstance that `Ratings.enrolment` provides
COURSE_TYPE = "course_type"


class Circumstance(BaseModel):
    """A variable whose effect an evaluation can remove from the scores."""

    name: str  # as in `EvaluationOptions.removed_circumstances`
    kind: Literal["class_size", "course_type", "covariate", "background", "attribute"]
    text: str  # a background question's wording, else `name`

    @property
    def title(self) -> str:
        """The name for readers, in the current language."""
        return {"class_size": _("Class size"), "course_type": _("Course type")}.get(self.kind, self.text)


class CircumstanceEffect(BaseModel):
    """A coefficient on the latent scale, where higher is better.

    It is per doubling of the class size, per unit of another number, or for `level` against `reference_level`.
    """

    circumstance: str
    level: str | None = None
    reference_level: str | None = None
    estimate: Estimate


class Scale(BaseModel):
    """A set of items that is scored together."""

    name: str  # the tables' `scale`
    kind: Literal["named", "unnamed", "single_rating"]
    text: str  # a single rating's wording, else `name`
    items: list[str]

    @property
    def title(self) -> str:
        """The name for readers, in the current language."""
        return _("All questions") if self.kind == "unnamed" else self.text


class FitSummary(BaseModel):
    """The results of a scale's fit that are not in the tables.

    A reliability is the expected squared correlation of the scores with the true values, among the teachers or
    offerings of the evaluated term. It is None for fewer than two.
    """

    reliability: float | None  # of the teachers' scores in the term
    long_run_reliability: float | None
    offering_reliability: float | None
    adjusted_mean: float  # over the term's offerings
    standard_deviations: dict[str, Estimate]  # by effect, and "residual" if the scale has several items
    circumstance_effects: list[CircumstanceEffect]


class ScaleSummary(Scale):
    """The outcome for one scale. Without `fit`, its rows have only raw figures, and `failure` gives the reason."""

    key: str  # of its steps, and in `Progress.models`
    direction: Literal[1, -1]  # -1 if a lower number is better
    lowest: float  # of the questionnaire's numbers
    highest: float
    rating_count: int  # in the model, over the whole window
    teacher_count: int  # with a figure in the evaluated term, as is `offering_count`
    offering_count: int
    withheld_count: int  # of its rows in `offering_scores`
    raw_mean: float | None  # over the term's offerings; None if all are withheld
    model: str | None  # None if the data allow no fit
    effects: list[str]
    removed_circumstances: list[str]  # those of the options that this scale's data support
    engine: str | None  # the last that ran
    accuracy: AccuracyResult | None  # of the quadrature engine, if it ran
    cpu_seconds: float
    fit: FitSummary | None
    failure: StoredMessage | None
    notes: list[StoredMessage]

    @property
    def midpoint(self) -> float:
        return (self.lowest + self.highest) / 2


class EvaluationSummary(BaseModel):
    format_version: Literal[1] = 1
    options: EvaluationOptions  # with the evaluated term, which is None only if the ratings have no terms
    terms: list[str]  # of the window, earliest first; empty if the ratings have no terms
    circumstances: list[Circumstance]  # those that `options` remove
    questions: dict[str, Question]  # by name: all that the window or the term's comments answer
    scales: list[ScaleSummary]  # those with an answer in the evaluated term
    lead_scale: str
    ratings_sha256: str  # of the window's ratings file
    versions: dict[str, str]  # of Raterlens and of the libraries that computed the fits, by name

    @property
    def term(self) -> str | None:
        return self.options.term

    def get_scale(self, name: str) -> ScaleSummary:
        """Return the scale `name`, or raise KeyError."""
        return {scale.name: scale for scale in self.scales}[name]
