"""The differences that a file raises, and the user's answers and edits."""

import hashlib
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, StringConstraints

from raterlens.data import QuestionKind, QuestionSubject

DIRECTION_KEY = "direction"
MAX_NAME_LENGTH = 100
MAX_TEXT_LENGTH = 1_000

Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_NAME_LENGTH, pattern=r"^\P{Cc}*$")]
Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_TEXT_LENGTH, pattern=r"^\P{Cc}*$")]
DifferenceKind = Literal["direction", "target", "questionnaire", "new", "reworded", "missing", "range"]


class DifferenceChoice(BaseModel):
    value: str
    label: str


class Difference(BaseModel):
    """Something about a file that only the user can decide."""

    key: str  # independent of the language, and equal for files with the same difference
    kind: DifferenceKind
    text: str
    choices: list[DifferenceChoice]  # the most likely one first
    answer: str | None = None  # the value of a choice; None while the difference is open


class QuestionEdit(BaseModel):
    """Changes to a proposed question. None keeps the proposal."""

    model_config = ConfigDict(extra="forbid")

    kind: QuestionKind | Literal["left_out"] | None = None
    about: QuestionSubject | None = None
    text: Text | None = None
    scale: Name | None = None  # "" makes a scale item a single rating
    is_negative: bool | None = None  # whether agreeing is bad
    is_covariate: bool | None = None  # applies to background questions


class QuestionnaireAnswers(BaseModel):
    """The user's decisions about the questionnaires of a batch of files."""

    model_config = ConfigDict(extra="forbid")

    choices: dict[str, str] = {}  # the value of a choice by `Difference.key`
    names: dict[str, Name] = {}  # the name of a new questionnaire by `Recognition.key`
    questions: dict[str, QuestionEdit] = {}  # by `ProposedQuestion.name`; only for questions that are new

    def resolve_difference(self, key: str, kind: DifferenceKind, text: str, labels: dict[str, str]) -> Difference:
        """Return a difference with the choices `labels`, by value. An answer that is no such value is ignored."""
        choices = [DifferenceChoice(value=value, label=label) for value, label in labels.items()]
        answer = self.choices.get(key)
        return Difference(key=key, kind=kind, text=text, choices=choices, answer=answer if answer in labels else None)


def build_key(prefix: str, *parts: str) -> str:
    """Return a key of `prefix` and a digest of `parts`, which is safe in form fields and on the command line."""
    return f"{prefix}-{hashlib.sha256(chr(0).join(parts).encode()).hexdigest()[:10]}"
