"""The mapping fields that describe a questionnaire's questions."""
# ruff: noqa: RUF012 (pydantic copies the defaults)

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from raterlens.data.cells import normalize_answer, normalize_name
from raterlens.data.limits import MAX_LEVELS, MAX_QUESTIONS
from raterlens.data.mapping.answer_mapping import AnswerMapping, ScaleRange
from raterlens.data.mapping.table_mapping import ADDITIVE
from raterlens.data.problems import quote_text
from raterlens.language import _

QuestionKind = Literal["scale_item", "single_rating", "bipolar", "choice", "number", "background", "comment"]
QuestionSubject = Literal["course", "teacher"]
SCORED_KINDS = ("scale_item", "single_rating")


class QuestionOptions(BaseModel):
    """The kind, subject and wording of one question."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, use_attribute_docstrings=True)

    kind: QuestionKind = "scale_item"
    """The kind of question.

    Scale items and single ratings are scored, and are listed in `Mapping.items`. Comments are returned apart from
    the ratings. The other kinds are stored in `Ratings.unscored`.
    """
    about: QuestionSubject = "teacher"  # the default never passes an answer on to a co-teacher
    """Whether a sheet answers the question once, or once per teacher. A question in blocks is always per teacher."""
    text: str = ""
    """The wording; empty if it is the question's name."""
    labels: list[str] = Field(default=[], max_length=MAX_LEVELS)
    """The label of each category, from the lowest number to the highest; "" for a category without one.

    A cell of an unscored question may hold the label or the number. For items they are only displayed.
    """
    scale_range: ScaleRange | None = None
    """The lowest and highest number of an unscored question; by default 1 to the number of `labels`."""

    @property
    def is_scored(self) -> bool:
        return self.kind in SCORED_KINDS

    @property
    def categories(self) -> dict[int, str]:
        """The label, or "", by category number; empty without `labels` and `scale_range`."""
        low, high = self.scale_range or (1, len(self.labels))
        return dict(zip(range(low, high + 1), self.labels or [""] * (high - low + 1), strict=True))

    @model_validator(mode="after")
    def _check_labels(self) -> Self:
        if self.labels and self.scale_range and len(self.labels) != self.scale_range[1] - self.scale_range[0] + 1:
            raise ValueError(_("there must be one label for each number of the range"))
        keys = [key for label in self.labels if (key := normalize_answer(label))]
        if len(set(keys)) < len(keys):
            raise ValueError(_("the labels of a question must differ from each other"))
        return self


class QuestionMapping(AnswerMapping):
    questionnaire: str = ""
    """The name of the file's questionnaire; empty unless it has been confirmed."""
    questions: Annotated[dict[str, QuestionOptions], ADDITIVE] = {}
    """The `QuestionOptions` by question name. An item without an entry is a scale item about the teacher."""
    shorten_comments: bool = False
    """Whether to truncate comments that exceed the length limit, instead of rejecting the file."""

    @property
    def unscored_questions(self) -> list[str]:
        """The names of the questions that are not items, including the comments."""
        return [name for name, options in self.questions.items() if not options.is_scored]

    @property
    def comment_questions(self) -> list[str]:
        return [name for name, options in self.questions.items() if options.kind == "comment"]

    @model_validator(mode="after")
    def _check_question_names(self) -> Self:
        if len(self.questions) > MAX_QUESTIONS:
            message = _("{count} questions are more than the limit of {limit}")
            raise ValueError(message.format(count=len(self.questions), limit=MAX_QUESTIONS))
        self._reject_duplicates(list(map(normalize_name, self.unscored_questions)))
        return self

    def _reject_unscored_overlap(self, columns: list[str], comment_columns: list[str]) -> None:
        """Raise `ValueError` if an unscored question is in `columns`, or a comment is in `comment_columns`."""
        for names, others in ((self.unscored_questions, columns), (self.comment_questions, comment_columns)):
            keys = set(map(normalize_name, others))
            if conflicts := [name for name in names if normalize_name(name) in keys]:
                message = _("{column} is used twice; give each column one role")
                raise ValueError(message.format(column=quote_text(conflicts[0])))
