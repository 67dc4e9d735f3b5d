"""Resolution of the questions about targets and terms, by their answers or provisionally by their suggestions."""

from collections.abc import Callable
from typing import Any, TypeVar

from raterlens.batches.questions import QuestionLog, get_choices, get_effective_answer
from raterlens.batches.review_types import Topic
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.data.notes import Note
from raterlens.data.problems import Choice, ImportFailed, ImportLog, ImportProblem

MAX_ROUND_COUNT = 100
Resolution = TypeVar("Resolution")


def resolve_identities(
    identify: Callable[[Mapping, ImportLog], Resolution],
    mapping: Mapping,
    questions: QuestionLog,
    topic: Topic,
    list_evidence: Callable[[ImportProblem], list[str]] = lambda _problem: [],
) -> tuple[Resolution, Mapping, list[Note]]:
    """Call `identify` until it logs no problem, and return its result, the changed `mapping` and the warnings.

    An open question is resolved by its suggestion, so that one review also shows the questions that follow from it.
    Raise `ImportFailed` if the choices do not resolve the problems.
    """
    for _round in range(MAX_ROUND_COUNT):
        log = ImportLog()
        resolution = identify(mapping, log)
        if not log.problems:
            return resolution, mapping, log.warnings
        changed = _apply_answers(log.problems, mapping, questions, topic, list_evidence)
        if changed == mapping:
            break
        mapping = changed
    raise ImportFailed(log.problems)


def _apply_answers(
    problems: list[ImportProblem],
    mapping: Mapping,
    questions: QuestionLog,
    topic: Topic,
    list_evidence: Callable[[ImportProblem], list[str]],
) -> Mapping:
    single_choices = [choice for problem in problems if problem.value for choice in get_choices(problem)]
    single_keys = set().union(*map(_get_keys, single_choices))
    bulk_answers: list[Choice] = []
    fields: dict[str, Any] = {}
    for problem in problems:  # a bulk question precedes the single ones that it covers
        question, choices = questions.add_problem(topic, problem, [f"{problem.message}.", *list_evidence(problem)])
        if topic == "people" and not problem.value:
            # Only the first single questions are listed, so the bulk question may be the only one about the others.
            question.is_optional = all(_get_keys(choice) <= single_keys for choice in choices.values())
            bulk_answers += [choices[question.answer]] if question.answer else []
            if question.is_optional:
                continue
        elif question.answer is None:
            implied = (key for key, choice in choices.items() if any(_implies(bulk, choice) for bulk in bulk_answers))
            question.answer = next(implied, None)
        for name, value in choices[get_effective_answer(question)].change.items():
            fields[name] = _merge_entries(fields.get(name, {}), value, problem.value) if name != "term_order" else value
    return mapping.changed(fields)


def _merge_entries(current: dict[str, Any], added: dict[str, Any], subject: str | None) -> dict[str, Any]:
    """Merge `added` into `current`. A question about `subject` does not revoke the alias of another name."""
    for key, value in added.items():
        if isinstance(value, dict):
            current[key] = current.get(key, {}) | value
        elif key != value or key == subject or key not in current:
            current[key] = value
    return current


def _get_keys(choice: Choice) -> set[tuple[str, str]]:
    return {(name, key) for name, entries in choice.change.items() for key in entries}


def _implies(bulk: Choice, choice: Choice) -> bool:
    return all(bulk.change.get(name, {}).get(key) == choice.change[name][key] for name, key in _get_keys(choice))
