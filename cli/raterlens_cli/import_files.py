"""`raterlens import`: review exports and lists together, and add them to a records directory."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer

from raterlens.errors import InputError
from raterlens_cli.arguments import JsonFlag, OptionalStrings, create_flag, create_option, read_file, validate_options
from raterlens_cli.mapping_options import MappingArguments, add_mapping_arguments

if TYPE_CHECKING:
    from raterlens.batches import BatchAnswers, BatchFile, BatchReview

PANEL = "Review"


@add_mapping_arguments
def import_files(
    files: Annotated[
        list[Path],
        typer.Argument(
            help="Exports, staff lists and course lists, or ZIP files or folders of them.", show_default=False
        ),
    ],
    mapping: MappingArguments,
    out: Annotated[Path, create_option("The folder of records: a new one, or one to add to.", "DIR", panel=PANEL)],
    answer: Annotated[
        OptionalStrings, create_option("Answers a question of the review.", "QUESTION=CHOICE", panel=PANEL)
    ] = None,
    exclude_file: Annotated[OptionalStrings, create_option("Leaves out a file.", "NAME", panel=PANEL)] = None,
    file_term: Annotated[
        OptionalStrings, create_option("The term of an export that has no term column.", "NAME=TERM", panel=PANEL)
    ] = None,
    file_kind: Annotated[
        OptionalStrings, create_option("A file's kind: export, staff_list or course_list.", "NAME=KIND", panel=PANEL)
    ] = None,
    answers_file: Annotated[
        Path | None, create_option("Answers, and edits of new questionnaires; options add to it.", "JSON", panel=PANEL)
    ] = None,
    dry_run: Annotated[bool, create_flag("--dry-run", "Print the review, and store nothing.", PANEL)] = False,
    as_json: JsonFlag = False,
) -> None:
    """Review a term's exports and lists together, and add them to a folder of records.

    While a question is open, the command prints an --answer for each choice, stores nothing and exits with status 2.
    """
    from raterlens.batches import BatchAnswers, expand_files, load_records, review_batch, save_records
    from raterlens_cli.review_text import format_review

    records = load_records(out, allow_empty=True)
    with TemporaryDirectory() as temporary_directory:
        batch = expand_files(files, Path(temporary_directory))
        answers = _read_answers(answers_file)
        answers.mapping |= validate_options(BatchAnswers, mapping=mapping.to_change()).mapping
        answers.choices |= dict(_split_entry(entry, "--answer", "direction=highest") for entry in answer or [])
        answers.excluded_files += [_find_file_id(batch, name) for name in exclude_file or []]
        for field, entries in (("term", file_term), ("kind", file_kind)):
            _update_file_answers(answers, batch, field, entries or [])
        result = review_batch(batch, records.to_known_records(), answers)
    review = result.review
    typer.echo(review.model_dump_json(indent=2) if as_json else format_review(review))
    if result.imported is None:
        raise InputError(
            f"Nothing was stored. {_describe_obstacles(review)}{_describe_unused_answers(review, answers)}"
        )
    # A mistyped answer would otherwise pass unnoticed where a bulk answer covers its question.
    if unused := _describe_unused_answers(review, answers):
        typer.echo(f"Warning:{unused}", err=True)
    if not dry_run:
        save_records(records.add_batch(result.imported), out)
    typer.echo("\nThe files can be imported." if dry_run else f"\nThe records are in {out}.", err=as_json)


def _read_answers(path: Path | None) -> "BatchAnswers":
    import json

    from raterlens.batches import BatchAnswers

    try:
        fields = json.loads(read_file(path, "answers file")) if path else {}
    except ValueError:
        fields = None
    if not isinstance(fields, dict):
        raise InputError(f"The answers file {path} is not a JSON object.")
    return validate_options(BatchAnswers, **fields)


def _update_file_answers(answers: "BatchAnswers", batch: Sequence["BatchFile"], field: str, entries: list[str]) -> None:
    """Set `field` of `FileAnswers` for each NAME=VALUE of `entries`."""
    from raterlens.batches import FileAnswers

    for entry in entries:
        name, value = _split_entry(entry, f"--file-{field}", f"export.csv={field.upper()}")
        file_id = _find_file_id(batch, name)
        fields: dict[str, Any] = dict(answers.files.get(file_id, FileAnswers())) | {field: value}
        answers.files[file_id] = validate_options(FileAnswers, **fields)


def _split_entry(entry: str, option_name: str, example: str) -> tuple[str, str]:
    key, equals, value = entry.partition("=")
    if not equals:
        raise InputError(f"{option_name} needs a value such as {example}, not {entry!r}.")
    return key, value


def _find_file_id(batch: Sequence["BatchFile"], name: str) -> str:
    """Return the id of the file that has `name` as its name, path or id."""
    from raterlens.data import format_list, normalize_text

    matches = [file.id for file in batch if normalize_text(name) in (file.name, file.id) or Path(name) == file.path]
    if len(matches) > 1:
        raise InputError(f"Several files are called {name!r}. Give one of their ids instead: {', '.join(matches)}.")
    if not matches:
        raise InputError(f"There is no file {name!r}. The files are {format_list((file.name for file in batch), 30)}.")
    return matches[0]


def _describe_obstacles(review: "BatchReview") -> str:
    sentences = []
    if count := len(review.open_questions):
        sentences.append(f"Open questions: {count}. Repeat the command with an --answer for each.")
    if any(file.problems for file in review.files):
        sentences.append("Correct the files that have problems, or leave them out (--exclude-file).")
    return " ".join([*sentences, *map(str, review.problems)])


def _describe_unused_answers(review: "BatchReview", answers: "BatchAnswers") -> str:
    used = {question.id: question.answer for question in review.questions}
    unused = [f"{key}={choice}" for key, choice in answers.choices.items() if used.get(key) != choice]
    return f" The review has no such question or choice: {', '.join(unused)}." if unused else ""
