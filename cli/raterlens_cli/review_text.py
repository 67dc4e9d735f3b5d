"""The review of a batch as text."""

import shlex
from collections import Counter
from collections.abc import Iterator

from raterlens.batches import BatchQuestion, BatchReview, FileReview
from raterlens.data import format_list, insert_option

SKIP_REASONS = {
    "excluded": "left out",
    "duplicate": "skipped, as it is a copy of another file",
    "imported_before": "skipped, as it was imported before",
    "unsupported": "skipped, as it is not a table",
}
MAX_LISTED_PROBLEMS = 20  # per file


def format_review(review: BatchReview) -> str:
    """Format `review`, with the option that gives each choice of each open question."""
    sections = {
        "Files": [f"{file.name}: {_describe_file(file, review)}" for file in review.files],
        "Questionnaires": list(_list_questionnaires(review)),
        "Terms": [
            f"{term.name}{' (new)' * term.is_new}: {term.offering_count:,} offerings, {term.sheet_count:,} sheets added"
            for term in review.terms
        ],
        "People": [*_count_people(review), *review.notes],
        "Warnings": list(_list_warnings(review)),
        "Problems": [
            f"{file.name}: {problem.told(options=True).replace(' --bad-cells=FILE', ' raterlens inspect --bad-cells')}"
            for file in review.files
            for problem in file.problems[:MAX_LISTED_PROBLEMS]
        ],
        "Answered": [_format_answered(question) for question in review.questions if question.answer],
        "Open questions (the figures above assume the suggestions)": [
            _format_open(question) for question in review.questions if question.answer is None and not review.is_ready
        ],
    }
    text = "\n\n".join("\n  ".join([title, *lines]) for title, lines in sections.items() if lines)
    # Names come from the files, and must not send control sequences to the terminal.
    return "".join(character if character.isprintable() or character == "\n" else "?" for character in text)


def _describe_file(file: FileReview, review: BatchReview) -> str:
    if file.skipped:
        return SKIP_REASONS[file.skipped]
    if file.problems:
        return "cannot be imported"
    if file.kind != "export":
        return f"{str(file.kind).replace('_', ' ')} of {file.row_count:,} entries"
    if file.report is None:
        return "export, not read until its questions are answered"
    names = [entry.name for entry in review.questionnaires if entry.key == file.questionnaire][:1]
    return ", ".join([*names, *file.terms, f"{file.row_count:,} sheets", f"{file.comment_count:,} comments"])


def _list_questionnaires(review: BatchReview) -> Iterator[str]:
    for entry in review.questionnaires:
        yield f"{entry.name}, version {entry.version}{' (new)' * (entry.is_new or entry.is_new_version)}"
        for question in entry.questions:
            if question.exclusion:
                yield f"  {question.column}: left out, {question.exclusion}"
            elif question.is_new:
                scale = f" of {question.scale!r}" if question.scale else ""
                kind, reversal = question.kind.replace("_", " "), ", reversed" * question.is_reversed
                yield f"  {question.text}: {kind}{scale}, about the {question.about}{reversal}"


def _count_people(review: BatchReview) -> list[str]:
    counts = Counter(person.status for person in review.people)
    parts = f"{counts['listed']:,} listed, {counts['known']:,} from earlier imports, {counts['new']:,} new"
    return [f"{counts.total():,} in all: {parts}"] if counts else []


def _list_warnings(review: BatchReview) -> Iterator[str]:
    names: dict[str, list[str]] = {}
    for file in review.files:
        for warning in file.warnings:
            names.setdefault(insert_option(warning, warning.option), []).append(file.name)
    return (f"{format_list(file_names, 3)}: {text}" for text, file_names in names.items())


def _format_answered(question: BatchQuestion) -> str:
    label = next(choice.label for choice in question.choices if choice.id == question.answer)
    subject = question.evidence[:1] if question.topic in ("people", "terms", "answers") else []
    return " ".join([*subject, question.text, label])


def _format_open(question: BatchQuestion) -> str:
    lines = [question.text + " (optional)" * question.is_optional, *question.evidence]
    for index, choice in enumerate(question.choices):
        option = f"--answer {shlex.quote(f'{question.id}={choice.id}')}"
        lines.append(f"{option}  {choice.label}{' (suggested)' * (index == 0)}")
    return "\n      ".join(lines)
