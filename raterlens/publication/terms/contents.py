"""The types of a term's released content. No type has a field about a single rater, or a colleague's name.

All means and differences are in the questionnaire's numbers. `ReleasedScale.direction` tells which sign is better.
"""

from datetime import datetime
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from raterlens.data.facet_nouns import FacetNouns
from raterlens.data.mapping.question_mapping import QuestionKind
from raterlens.evaluation import Circumstance
from raterlens.evaluation.similar_groups import ComparisonLevel
from raterlens.language import _
from raterlens.publication.contents import Interval, RawMean, RoundedFloat, Standing, Withheld

SummaryKind = Literal["term", "course_type", "programme"]
FollowUpReason = Literal["low_score", "low_response_rate"]
# Relative to the latest earlier release of the term. Every report of a term's first release is "new".
ReportChangeKind = Literal["new", "changed", "unchanged"]


class FollowUpRule(BaseModel):
    """The thresholds at which an offering enters the follow-up list."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    probability: float = Field(0.9, ge=0.5, lt=1, description="The minimum probability of a score worse than `level`")
    level: float | None = Field(None, description="A number on the lead scale; by default its midpoint")
    min_response_rate: float = Field(0.25, ge=0, le=1, description="A lower response rate is followed up")


class ReleasedQuestion(BaseModel):
    """A question other than a comment. Without `labels` it has no categories, and its results are `NumberAnswers`."""

    name: str
    text: str  # the wording; the name if the questionnaire states none
    kind: QuestionKind
    is_about_teacher: bool  # if False, all teachers of a team get the same answers
    numbers: list[int] = []  # by category, ascending, as on the questionnaire; empty for unnumbered categories
    labels: list[str] = []  # by category; "" for one without a label
    best: Literal["lowest", "middle", "highest", None] = None  # the best of `numbers`
    is_reversed: bool = False  # whether the means of scales count its numbers mirrored


class ReleasedScale(BaseModel):
    name: str
    text: str = ""  # a single rating's wording, or else `name`; empty for the unnamed scale
    questions: list[str]
    worst: float
    best: float
    is_single_rating: bool = False
    is_fitted: bool = True  # if False, no report has an adjusted score on it
    removed_circumstances: list[str] = []  # the names of those that its adjusted scores remove

    @property
    def title(self) -> str:
        """The name for readers, in the current language."""
        return self.text or _("All questions")

    @property
    def direction(self) -> int:
        """1 if a higher number is better, else -1."""
        return 1 if self.best > self.worst else -1


class TermMetadata(BaseModel):
    """The properties of a term's release that every reader may see."""

    format_version: Literal[3] = 3
    title: str
    released_at: datetime
    words: FacetNouns
    simulated: bool
    minimum_raters: int  # 1 for named raters
    interval: float
    term: str | None  # None if the ratings have no terms
    terms: list[str]  # those that the adjusted scores use, in chronological order, ending with `term`
    questions: list[ReleasedQuestion]
    scales: list[ReleasedScale]
    lead_scale: str
    circumstances: list[Circumstance] = []  # those that any scale removes
    follow_up: FollowUpRule  # with its `level` set
    is_correction: bool = False  # whether the term has been released before

    @cached_property
    def questions_by_name(self) -> dict[str, ReleasedQuestion]:
        return {question.name: question for question in self.questions}

    @cached_property
    def scales_by_name(self) -> dict[str, ReleasedScale]:
        return {scale.name: scale for scale in self.scales}


class TermRecord(BaseModel):
    """The provenance of a term's release. For the office only, since a mapping may name excluded people."""

    evaluation: dict[str, Any]  # its options, data hash and package versions
    minimum_raters: int
    mappings: list[dict[str, Any]]  # by imported file


class CategoryAnswers(BaseModel):
    """The answers to a question with categories."""

    answers: int
    # By category of the question, without the `unfavourable` answers. None marks the categories of a background
    # question that are pooled, because one of them is rare. The pool has `answers` minus all counts.
    counts: list[int | None]
    # The size of a group of which all, or all but one, answered worse than the midpoint. It equals `answers`, unless
    # the group consists of the sheets that were added since an opened report.
    unfavourable: int = 0
    mean: RawMean | None = None  # of the numbers; None for unnumbered or pooled categories
    stands_since: datetime | None = None  # the time of the release from which the figure is retained


class NumberAnswers(BaseModel):
    """The answers to a question without categories."""

    answers: int
    mean: RoundedFloat
    quartiles: tuple[RoundedFloat, RoundedFloat, RoundedFloat] | None = None  # None for a background question
    stands_since: datetime | None = None


QuestionResult = CategoryAnswers | NumberAnswers | Withheld


class SimilarOfferings(BaseModel):
    """A comparison with the mean adjusted score of the group's offerings, without the reader's own results."""

    level: ComparisonLevel
    is_widened: bool  # whether a narrower group had too few teachers, or would reveal the results of too few
    teachers: int  # besides those of the reader's offering
    mean: RoundedFloat
    difference: Interval  # the offering minus `mean`
    standing: Standing
    stands_since: datetime | None = None  # the time of the release from which `mean` is retained


class LastRun(BaseModel):
    """A comparison with the last run of the course, which the same teacher taught."""

    term: str
    adjusted: Interval  # estimated anew, so it can differ from the figure that was released for that term
    difference: Interval  # this term minus `adjusted`
    standing: Standing


class ScaleResult(BaseModel):
    """The result of an offering and teacher on one scale."""

    ratings: int  # the sheets that answer any of its shown questions
    raw_mean: RawMean
    adjusted: Interval | None = None  # None if the scale was not fitted, or a new score would reveal a correction
    is_team_result: bool = False  # whether all teachers of a team get this figure
    is_inseparable: bool = False  # whether the data cannot separate the teacher from the course
    # The parts of adjusted minus raw mean: the removed circumstances, the questions of the scale that the offering
    # lacks, and the rest, which is due to few answers and to what other terms and courses say. All are None if the raw
    # mean is bounded or covers other answers than `adjusted`.
    circumstances: RoundedFloat | None = None
    which_questions: RoundedFloat | None = None
    other_evidence: RoundedFloat | None = None
    circumstance_parts: dict[str, RoundedFloat] = {}  # the split of `circumstances`, by name
    probability_worse: RoundedFloat | None = None  # than the follow-up level; on the lead scale only
    similar: SimilarOfferings | Withheld | None = None  # None without `adjusted`
    # "colleague" if somebody else taught the last run. None if the window has no earlier run with enough answers.
    last_run: LastRun | Withheld | Literal["colleague"] | None = None
    stands_since: datetime | None = None  # set if too few sheets have changed since that release for a new figure


class OfferingOutline(BaseModel):
    """One offering and teacher without the questions' answers: a row of a dean's list."""

    id: str  # of the offering, within its release; the teachers of a team share it
    target: str
    display_name: str
    course: str | None
    title: str | None = None
    course_type: str | None = None
    department: str | None = None  # of the offering; access follows `TeacherReport.department`
    programmes: list[str] = []
    team_size: int = 1
    enrolment: int | None = None
    responses: int | None = None  # the number of sheets; None below the minimum
    response_rate: RoundedFloat | None = None  # None without `responses`, or if they exceed the enrolment
    withheld: Literal["few_raters", "earlier_release"] | None = None  # if set, the offering has no results
    scales: dict[str, ScaleResult | Withheld] = {}  # those that its sheets answer, in the order of the metadata
    follow_up: list[FollowUpReason] = []
    change: ReportChangeKind = "new"
    # Set if sheets have changed since that release, but too few for any new figure. The same holds for comments.
    stands_since: datetime | None = None


class CourseReport(OfferingOutline):
    """The report on one offering for one of its teachers."""

    questions: dict[str, QuestionResult] = {}  # those that its sheets answer, in the order of the metadata


class TrendPoint(BaseModel):
    term: str | None
    adjusted: Interval | Withheld  # the teacher's score in that term, without the effects of the courses
    stands_since: datetime | None = None  # set if it is quoted from that release, because of a small correction


class TeacherScale(BaseModel):
    """A teacher's scores on one scale, all from one evaluation except the points that state otherwise."""

    long_run: Interval
    trend: list[TrendPoint]  # the terms of the window with enough answers, in chronological order
    is_inseparable: bool = False
    stands_since: datetime | None = None


class TeacherReport(BaseModel):
    """All results of one teacher in a term's release. Reading any part of it opens the whole."""

    name: str  # the id, by which routes and accounts refer to the teacher
    display_name: str
    department: str | None  # the one with most of the teacher's sheets, whose dean reads all of this report
    offerings: list[CourseReport] = []  # sorted by course
    scales: dict[str, TeacherScale | Withheld] = {}
    change: ReportChangeKind = "new"

    def rename(self, name: str) -> None:
        """Make `name` the id and the display name, also in the offerings."""
        self.name = self.display_name = name
        for offering in self.offerings:
            offering.target = offering.display_name = name


class SummaryScore(BaseModel):
    """Means over the shown offerings of a group, each with the same weight."""

    offerings: int
    teachers: int
    raw_mean: RawMean
    adjusted_mean: RoundedFloat | None  # None if one of the offerings has no adjusted score
    stands_since: datetime | None = None  # set if too few teachers' results have changed since that release


class GroupSummary(BaseModel):
    """The results of the term, a course type or a programme, without names."""

    kind: SummaryKind
    name: str = ""  # of the course type or programme
    offerings: int  # all that were taught, including those with too few answers
    # Over the shown offerings with an enrolment. None if there are none, or if it would reveal too few teachers' rates.
    response_rate: RoundedFloat | None = None
    scales: dict[str, SummaryScore | Withheld] = {}
