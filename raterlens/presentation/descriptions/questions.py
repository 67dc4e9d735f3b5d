"""The distributions of a questionnaire's questions, with their wording, and their grouping under headings."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from raterlens.data.cells import normalize_name
from raterlens.data.mapping.question_mapping import QuestionOptions, QuestionSubject
from raterlens.data.ratings import Item
from raterlens.data.sheets.distributions import QuestionDistribution
from raterlens.language import _


@dataclass(frozen=True, kw_only=True)
class QuestionResult(QuestionDistribution):
    """The answers to one question, in the questionnaire's own numbers and labels."""

    text: str
    about: QuestionSubject
    scale: str | None  # None if the question is in no named scale
    is_reversed: bool
    is_below_minimum: bool


class QuestionGroup(NamedTuple):
    heading: str
    questions: list[QuestionResult]
    is_scale: bool  # whether the group is `questions[0].scale`, which is None for a single unnamed scale


def describe_questions(
    distributions: Iterable[QuestionDistribution],
    options: Mapping[str, QuestionOptions],
    items: Iterable[Item],
    scales: Mapping[str, Sequence[str]],
    min_answer_count: int,
) -> list[QuestionResult]:
    """Add each question's wording, subject and scale to its distribution.

    Parameters
    ----------
    distributions
        The counted answers.
    options
        By question name. A question without an entry is about the teacher, and its name is its text.
    items
        The items of the ratings, which state whether a question is reversed.
    scales
        The item names by scale name.
    min_answer_count
        A question with fewer answers is marked as below the minimum.

    Returns
    -------
    list of QuestionResult
        The questions that have an answer, in the order of `distributions`.
    """
    options_by_key = {normalize_name(name): entry for name, entry in options.items()}
    scale_by_name = {name: scale for scale, names in scales.items() for name in names}
    reversed_names = {item.name for item in items if item.reversed}
    results = []
    for distribution in distributions:
        if not distribution.answer_count:
            continue
        entry = options_by_key.get(normalize_name(distribution.name), QuestionOptions())
        results.append(
            QuestionResult(
                **vars(distribution),
                text=entry.text or distribution.name,
                about="teacher" if distribution.is_per_teacher else entry.about,
                scale=scale_by_name.get(distribution.name),
                is_reversed=distribution.name in reversed_names,
                is_below_minimum=distribution.answer_count < min_answer_count,
            )
        )
    return results


def group_questions(questions: Sequence[QuestionResult]) -> list[QuestionGroup]:
    """Group questions for display.

    Parameters
    ----------
    questions
        Their order is kept within each group, and determines the order of the scales.

    Returns
    -------
    list of QuestionGroup
        The non-empty groups: each scale, the rated questions outside a named scale, the questions that are not
        scored, and the background questions.
    """
    groups = [
        QuestionGroup(scale, [question for question in questions if question.scale == scale], True)
        for scale in dict.fromkeys(question.scale for question in questions if question.scale)
    ]
    for heading, kinds in (
        (_("Rated questions"), ("scale_item",)),
        (_("Single ratings"), ("single_rating",)),
        (_("Questions that are not scored"), ("bipolar", "choice", "number")),
        (_("About those who answered"), ("background",)),
    ):
        if members := [question for question in questions if not question.scale and question.kind in kinds]:
            groups.append(QuestionGroup(heading, members, "scale_item" in kinds))
    return groups
