"""The types of all released content for teachers and deans. No type has a field about a single rater."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from raterlens.data.facet_nouns import FacetNouns
from raterlens.results.summary import RunRecord
from raterlens.scoring.standing import SCORE_DIGITS, Standing as Standing

# The mean of two targets would reveal each one's score to the other.
MIN_TARGET_COUNT = 3
# Further digits are within the estimation error, but would help to reconstruct individual answers.
RoundedFloat = Annotated[float, AfterValidator(lambda value: round(value, SCORE_DIGITS) + 0.0)]
WithholdingReason = Literal[
    "few_raters", "subtraction", "earlier_release", "later_release", "few_targets", "closed_term"
]
# A mask covers all answers of its course and term, those of offerings below the minimum, or those added since a report.
MaskExtent = Literal["all", "small_offerings", "added"]


class Withheld(BaseModel):
    """A placeholder for a withheld result. It has the reason and no numbers."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    withheld: WithholdingReason


class Interval(BaseModel):
    """A posterior mean with the bounds of its central interval."""

    value: RoundedFloat
    lower: RoundedFloat
    upper: RoundedFloat


class Bounds(BaseModel):
    """Bounds that replace a raw mean which includes the answers of an `UnfavourableGroup`."""

    lower: RoundedFloat
    upper: RoundedFloat


RawMean = RoundedFloat | Bounds


class OfferingKey(BaseModel):
    """A subset of a target's ratings by course and term. None means every course, or every term."""

    course: str | None = None
    term: str | None = None


class UnfavourableGroup(OfferingKey):
    """Answers to one item of which all, or all but one, are worse than the midpoint of its scale."""

    answers: int
    extent: MaskExtent = "all"


class GroupComparison(BaseModel):
    """A comparison with the mean adjusted score of the group's shown targets. "above" means rated better."""

    group: Literal["department", "institution"]
    mean: RoundedFloat
    difference: Interval
    standing: Standing


class Score(BaseModel):
    """The overall result of a target or a group."""

    ratings: int
    raw_mean: RawMean
    adjusted: Interval
    # The steps that sum to adjusted minus raw mean. None with a single rater, whose leniency they would reveal,
    # and if the raw mean is bounded or covers fewer ratings than the adjusted score.
    who_rated: RoundedFloat | None = None
    which_courses: RoundedFloat | None = None  # the effects of the courses and terms that were rated
    how_few: RoundedFloat | None = None
    circumstances: RoundedFloat | None = None  # only where the scores remove covariates
    response_rate: RoundedFloat | None = None
    comparison: GroupComparison | None = None


class PartScore(BaseModel):
    """The result of a target in one course or term."""

    ratings: int
    raw_mean: RawMean
    adjusted: Interval | None  # None if the model has no effect that distinguishes a target's courses or terms
    response_rate: RoundedFloat | None


class PartResult(BaseModel):
    """A course or a term of a target, with its result."""

    name: str
    result: PartScore | Withheld
    covered_terms: list[str] = []  # of a course's figures, in chronological order
    stands_since: datetime | None = None  # as in TargetReport, for this part only


class ExactDistribution(BaseModel):
    """The counts of the answers to one item."""

    counts: list[int]  # from the worst category to the best
    mean: RoundedFloat
    group_mean: RawMean | None = None  # of the group that the score is compared with


class BoundedDistribution(BaseModel):
    """The replacement for a distribution that includes the answers of an `UnfavourableGroup`."""

    answers: int
    unfavourable: list[UnfavourableGroup]  # empty for a department; its targets' reports list them
    other_counts: list[int] | None  # of the answers outside those groups; None if there are none
    mean: Bounds
    group_mean: RawMean | None = None


class ItemResult(BaseModel):
    name: str
    result: ExactDistribution | BoundedDistribution | Withheld


class TargetSummary(BaseModel):
    name: str  # the id, by which routes and accounts refer to the target
    display_name: str = Field(default_factory=lambda fields: fields["name"])
    department: str | None
    result: Score | Withheld
    covered_terms: list[str] = []  # of the raw mean and the items, in chronological order
    # The release time of retained figures. Too few sheets have changed since then for new figures to be shown.
    stands_since: datetime | None = None


class TargetReport(TargetSummary):
    items: list[ItemResult] = []
    courses: list[PartResult] = []
    terms: list[PartResult] = []  # in chronological order
    left_out: list[OfferingKey] = []  # excluded from all other raw figures; the adjusted score covers them

    def rename(self, name: str) -> None:
        """Make `name` the id and the display name."""
        self.name = self.display_name = name


class GroupReport(BaseModel):
    """The result of a department, or of the institution if `name` is None, from its shown targets only."""

    name: str | None
    result: Score | Withheld
    items: list[ItemResult] = []
    covered_terms: list[str] = []


class ReleasedItem(BaseModel):
    name: str
    scores: list[float]  # from the worst category to the best
    reversed: bool


class ReleaseMetadata(BaseModel):
    """The properties of a release that every reader may see."""

    format_version: Literal[1, 2] = 2
    title: str
    released_at: datetime
    words: FacetNouns
    simulated: bool
    minimum_raters: int  # 1 for named raters
    corrects_leniency: bool
    removed_covariates: list[str] = []
    model: str
    interval: float
    questions: list[ReleasedItem]
    facets: list[str] = []  # the roles that the ratings have
    terms: list[str] = []  # all that were analysed, in chronological order

    @property
    def low_is_best(self) -> bool:
        return self.questions[0].scores[0] > self.questions[0].scores[-1]

    @property
    def direction(self) -> int:
        return -1 if self.low_is_best else 1


class ReleaseRecord(RunRecord):
    """The provenance of a release. For the office only, since a mapping may name excluded people."""

    model: str
    minimum_raters: int
    mappings: list[dict[str, Any]]  # by imported file
