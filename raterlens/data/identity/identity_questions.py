"""Questions about whether names denote the same person, individually and in bulk."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.problems import Choice, ImportLog, ImportProblem, format_list
from raterlens.data.questions import build_question
from raterlens.language import _
from raterlens.number_formats import format_number

MAX_QUESTION_COUNT = 100  # per import attempt; the bulk answer also covers the rest

BulkField = Literal["similar_names", "shared_names"]


@dataclass(frozen=True)
class IdentityQuestion:
    name: str
    message: str
    same: list[Choice]  # one choice per candidate person
    different: Choice
    is_likely_same: bool
    allows_bulk_merge: bool = True

    def get_bulk_choice(self, answer: str | None) -> Choice | None:
        if answer == "same":
            return self.same[0] if self.allows_bulk_merge and len(self.same) == 1 else None
        return self.different if answer else None


def resolve_questions(
    questions: Sequence[IdentityQuestion], field: BulkField, mapping: Mapping, log: ImportLog
) -> Mapping:
    """Return `mapping` with the bulk answer in `field` applied, and log the `questions` that remain unresolved."""
    answer = getattr(mapping, field)
    unanswered = [question for question in questions if not question.get_bulk_choice(answer)]
    column = mapping.target[0] if len(mapping.target) == 1 else None
    if answer is None and sum(bool(question.get_bulk_choice("same")) for question in unanswered) > 1:
        log.problems.append(_build_bulk_problem(unanswered, field, column))
    for question in unanswered[:MAX_QUESTION_COUNT]:
        same, different = question.same, [question.different]
        choices = same + different if question.is_likely_same else different + same
        location = {"column": column, "value": question.name}
        log.problems.append(
            build_question(question.message, _("Choose:"), _("Is this one person?"), choices, **location)
        )
    if answer == "same" and (merged := [question.name for question in questions if question.get_bulk_choice(answer)]):
        log.add_warning(lambda: _("Each of {names} was read as one person.").format(names=format_list(merged, 20)))
    return mapping.changed(_combine_changes(questions, answer)) if answer else mapping


def _combine_changes(questions: Sequence[IdentityQuestion], answer: str) -> dict[str, Any]:
    combined: dict[str, dict[str, Any]] = {}
    for choice in filter(None, (question.get_bulk_choice(answer) for question in questions)):
        for field, entries in choice.change.items():
            combined.setdefault(field, {}).update(entries)
    return combined


def _build_bulk_problem(questions: Sequence[IdentityQuestion], field: BulkField, column: str | None) -> ImportProblem:
    """Return the problem that offers one answer for all `questions`.

    Its changes list the names explicitly, so that a new name in a later file raises a question again.
    """
    questions = [question for question in questions if question.get_bulk_choice("same")]
    labels = {"same": _("One person in each case"), "different": _("Different people in each case")}
    choices = [
        Choice(label=label, change=_combine_changes(questions, answer), option=f"--{field.replace('_', '-')}={answer}")
        for answer, label in labels.items()
    ]
    if field == "similar_names":
        template = _("{count} spellings may belong to people who also occur under another: {names}")
    else:
        template = _("{count} names have more than one id or department: {names}")
    names = [question.name for question in questions]
    message = template.format(count=format_number(len(names)), names=format_list(names))
    prompt = _("What holds for all of these? An answer for a single one, below, takes precedence.")
    choices = choices if questions[0].is_likely_same else choices[::-1]
    return build_question(message, _("Answer for each below, or for all:"), prompt, choices, column=column)
