"""The collection of a batch's questions, in which equal questions about several files are one."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from raterlens.batches.review_types import BatchChoice, BatchQuestion, Topic
from raterlens.data.problems import Choice, ImportProblem, ImportQuestion

ID_DIGIT_COUNT = 8  # hexadecimal
MAX_EVIDENCE_LINES = 12


def compute_id(content: Any) -> str:
    """Return a short hash of the JSON-serialisable `content`."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:ID_DIGIT_COUNT]


def get_choices(problem: ImportProblem) -> list[Choice]:
    """Return all choices that resolve `problem`, the most likely first; none if it has no question."""
    return [*problem.question.choices, *problem.question.other_choices] if problem.question else []


class QuestionLog:
    """The questions of one review, with their answers."""

    def __init__(self, answers: dict[str, str]) -> None:
        self._answers = answers
        self._questions: dict[str, BatchQuestion] = {}
        self._choices: dict[str, dict[str, Choice]] = {}  # by question id and choice id

    @property
    def questions(self) -> list[BatchQuestion]:
        return list(self._questions.values())

    def add_question(
        self,
        topic: Topic,
        question_id: str,
        text: str,
        labels: dict[str, str],
        evidence: Sequence[str] = (),
        file_id: str | None = None,
    ) -> BatchQuestion:
        """Record a question, or extend the earlier one with the same `question_id`, and return it.

        `labels` has the label of each choice by its id, the suggestion first.
        """
        if question_id not in self._questions:
            answer = self._answers.get(question_id)
            self._questions[question_id] = BatchQuestion(
                id=question_id,
                topic=topic,
                text=text,
                choices=[BatchChoice(id=choice_id, label=label) for choice_id, label in labels.items()],
                answer=answer if answer in labels else None,
            )
        question = self._questions[question_id]
        question.evidence = list(dict.fromkeys([*question.evidence, *evidence]))[:MAX_EVIDENCE_LINES]
        question.file_ids = list(dict.fromkeys([*question.file_ids, *filter(None, [file_id])]))
        return question

    def add_problem(
        self, topic: Topic, problem: ImportProblem, evidence: Sequence[str], file_id: str | None = None
    ) -> tuple[BatchQuestion, dict[str, Choice]]:
        """Record the question of `problem`, and return it with its choices by id.

        Problems whose main choices make the same changes are one question, which has the choices of the first.
        """
        question = problem.question or ImportQuestion(text=problem.message, choices=[])
        question_id = f"{topic}-{compute_id(sorted(compute_id(choice.change) for choice in question.choices))}"
        choices = self._choices.setdefault(
            question_id, {compute_id(entry.change): entry for entry in get_choices(problem)}
        )
        labels = {choice_id: choice.label for choice_id, choice in choices.items()}
        recorded = self.add_question(topic, question_id, question.text, labels, evidence, file_id)
        recorded.has_cells |= bool(problem.cells)
        return recorded, choices


def get_effective_answer(question: BatchQuestion) -> str:
    """Return the id of the chosen choice of `question`, or of the suggested one while it is open."""
    return question.answer or question.choices[0].id
