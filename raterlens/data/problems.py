"""Import errors, the questions that resolve them, and formatting helpers for their messages."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, Field, PrivateAttr

from raterlens.arrays import Ints
from raterlens.data.notes import Note
from raterlens.data.table import Column
from raterlens.errors import InputError
from raterlens.language import _, get_language
from raterlens.nouns import inflect_noun
from raterlens.number_formats import format_number

MAX_LISTED_PROBLEMS = 20
MAX_LISTED_CELLS = 10


# Command-line options are separate from the message text, and are excluded from API responses.
CommandOption = Annotated[str, Field(exclude=True)]


class Choice(BaseModel):
    label: str
    change: dict[str, Any]  # the argument of `Mapping.changed`
    option: CommandOption = ""  # the equivalent command-line option


class ImportQuestion(BaseModel):
    text: str
    choices: list[Choice]  # in descending order of likelihood
    labels_to_order: list[str] = []  # if not empty, the user may instead sort these into `Mapping.labels`
    other_choices: list[Choice] = []  # valid, but too numerous or too unlikely to list in a message


class ProblemCell(BaseModel):
    row: int  # 1-based, as in a spreadsheet
    column: str
    value: str

    def __str__(self) -> str:
        text = _("row {row}, column {column}: {value}")
        return text.format(row=self.row, column=quote_text(self.column), value=quote_text(self.value))


@dataclass(frozen=True, eq=False)
class CellGroup:
    """Cells of one column in ascending row order, stored as arrays because there may be millions."""

    column_name: str
    row_numbers: Ints
    column: Column  # same length as `row_numbers`


def group_cells(column: Column, row_numbers: Ints, indices: Ints, origins: Column | str) -> list[CellGroup]:
    """Group the cells at `indices` by source column. `origins` is that column's name, per cell or for all."""
    if isinstance(origins, str):
        parts = {origins: indices}
    else:
        names = origins.take_rows(indices)
        parts = {name: indices[names.match_predicate(name.__eq__)] for name in origins.values}
    # The rows of a sheet about several teachers repeat the cells about the course.
    parts = {name: part[np.diff(row_numbers[part], prepend=-1) != 0] for name, part in parts.items()}
    return [CellGroup(name, row_numbers[part], column.take_rows(part)) for name, part in parts.items() if len(part)]


class ImportProblem(BaseModel):
    message: str
    remedy: str
    option: CommandOption = ""  # the command-line option for the remedy
    row: int | None = None  # the first affected row; 1-based, as in a spreadsheet
    column: str | None = None
    value: str | None = None
    count: int = 1
    question: ImportQuestion | None = None
    cells: list[ProblemCell] = []  # the first `MAX_LISTED_CELLS` affected cells, by row
    _cell_groups: Sequence[CellGroup] = PrivateAttr(default=())

    def with_cells(self, groups: Sequence[CellGroup]) -> Self:
        """Return a copy whose location, count and cells are set from `groups`, which must contain at least one cell."""
        cells = [
            ProblemCell(row=row, column=group.column_name, value=group.column.get_text(index))
            for group in groups
            for index, row in enumerate(group.row_numbers[:MAX_LISTED_CELLS].tolist())
        ]
        cells = sorted(cells, key=lambda cell: cell.row)[:MAX_LISTED_CELLS]
        count = sum(len(group.row_numbers) for group in groups)
        problem = self.model_copy(update={**dict(cells[0]), "count": count, "cells": cells})
        problem._cell_groups = groups
        return problem

    @property
    def cell_groups(self) -> Sequence[CellGroup]:
        """All affected cells. They are not serialized."""
        return self._cell_groups

    @property
    def location(self) -> str:
        parts = [_("row {row}").format(row=self.row)] if self.row else []
        parts += [_("column {column}").format(column=quote_text(self.column))] if self.column else []
        parts += [_("{count} times in all").format(count=format_number(self.count))] if self.count > 1 else []
        return ", ".join(parts)

    def told(self, options: bool = False) -> str:
        """Format the message, location, remedy and choices, including command-line options if `options` is true."""
        text = f"{self.message} ({self.location})." if self.location else f"{self.message}."
        choices = self.question.choices if self.question else []
        lines = [f"{choice.label}: {choice.option}" if options else choice.label for choice in choices]
        if self.count > 1 and self.cells:
            cells = "; ".join([*map(str, self.cells), *["…"] * (self.count > len(self.cells))])
            lines.append(_("Cells: {cells}").format(cells=cells))
            lines += [_("All cells: --bad-cells=FILE")] * (options and self.count > len(self.cells))
        return "\n    ".join([f"{text} {insert_option(self.remedy, self.option * options)}", *lines])

    def __str__(self) -> str:
        return self.told()


class ImportFailed(InputError):  # noqa: N818 (the documented name)
    """An import failure, with all detected `problems`."""

    def __init__(self, problems: Sequence[ImportProblem]) -> None:
        super().__init__(problems)
        self.problems = list(problems)

    def told(self, options: bool = False) -> str:
        """Format the first `MAX_LISTED_PROBLEMS` problems, including command-line options if `options` is true."""
        if len(self.problems) == 1:
            return self.problems[0].told(options)
        heading = _("The file cannot be imported because of {count} problems:")
        lines = [problem.told(options) for problem in self.problems[:MAX_LISTED_PROBLEMS]]
        if (omitted_count := len(self.problems) - MAX_LISTED_PROBLEMS) > 0:
            lines.append(_("Further problems: {count}").format(count=format_number(omitted_count)))
        return "\n- ".join([heading.format(count=format_number(len(self.problems))), *lines])

    def __str__(self) -> str:
        return self.told()


class ImportLog:
    """Accumulator for the problems and warnings of one import, so that all are reported together."""

    def __init__(self, confidential: bool = False) -> None:
        self.confidential = confidential  # if true, warnings must not contain rater ids
        self.problems: list[ImportProblem] = []
        self.warnings: list[Note] = []

    def add_warning(self, render: Callable[[], str], option: str = "") -> None:
        self.warnings.append(Note.from_callable(render, option))

    def raise_for_problems(self) -> None:
        if self.problems:
            raise ImportFailed(self.problems)


def build_import_error(message: str, remedy: str, **fields: Any) -> ImportFailed:
    """Return an `ImportFailed` with a single problem. `fields` are further fields of `ImportProblem`."""
    return ImportFailed([ImportProblem(message=message, remedy=remedy, **fields)])


def insert_option(sentence: str, option: str) -> str:
    """Insert `option` in parentheses before the final punctuation mark of `sentence`."""
    return f"{sentence[:-1]} ({option}){sentence[-1]}" if option else sentence


def quote_text(text: object, max_length: int = 60) -> str:
    """Quote user input for a message, truncated to `max_length` and with control characters escaped."""
    full_text = str(text)
    escaped = repr(full_text if len(full_text) <= max_length else full_text[:max_length] + "…")
    return f"„{escaped[1:-1]}“" if get_language() == "de" else escaped


def format_list(texts: Iterable[object], max_count: int = 8) -> str:
    """Quote and join the first `max_count` of `texts`, followed by the number of omitted ones."""
    quoted = [quote_text(text) for text in texts]
    listed, omitted_count = ", ".join(quoted[:max_count]), len(quoted) - max_count
    if omitted_count > 0:
        return _("{first} and {count} more").format(first=listed, count=format_number(omitted_count))
    return listed


def translate_role(role: str) -> str:
    """Translate a role name, or an effect name such as "target:rater", to the current language."""
    return ":".join(_("target") if part == "target" else inflect_noun(part).singular for part in role.split(":"))


def format_option(name: str, values: Sequence[str], item: str | None = None) -> str:
    """Format the shell-quoted option `--name=values`, or `--name=item=values` if `item` is given."""
    joined = ",".join('"' + value.replace('"', '""') + '"' if "," in value else value for value in values)
    text = joined if item is None else f"{item}={joined}"
    printable = "".join(character if character.isprintable() else "?" for character in text)
    return f"--{name}={shlex.quote(printable)}"
